"""The date and time, here or in any zone."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from toolrouter import Context, Result, ToolError, tool
from toolrouter.language.dates.times import format_date

# Everyday names that the time zone database does not use.
_ALIASES = {
    "Asia/Shanghai": "beijing, china, shenzhen, 北京, 上海, 中国, 深圳, 广州, 杭州",
    "Asia/Hong_Kong": "香港",
    "Asia/Taipei": "taiwan, 台北",
    "Asia/Tokyo": "jst, 东京, 日本",
    "Asia/Seoul": "korea, 首尔, 韩国",
    "Asia/Singapore": "新加坡",
    "Asia/Kolkata": "india, delhi, new delhi, mumbai, 印度",
    "Asia/Dubai": "迪拜",
    "Australia/Sydney": "悉尼",
    "Europe/London": "uk, england, bst, 伦敦, 英国",
    "Europe/Paris": "france, cest, 巴黎, 法国",
    "Europe/Berlin": "germany, 柏林, 德国",
    "Europe/Moscow": "莫斯科",
    "America/New_York": "est, edt, eastern, boston, 纽约",
    "America/Chicago": "cdt, central, 芝加哥",
    "America/Denver": "mst, mdt, mountain",
    "America/Los_Angeles": "pst, pdt, pacific, san francisco, seattle, 洛杉矶, 旧金山",
}
_OFFSET = re.compile(r"(?:utc|gmt)?\s*([+-])(0?\d|1[0-4])(?::?([0-5]\d))?")


@tool(
    examples=[
        "What time is it?",
        "What time is it now in Tokyo?",
        "What is today's date?",
        "What day of the week is it today?",
        "Current date and time in UTC",
        "Which day is it now?",
        "现在几点？",
        "伦敦现在几点了？",
        "今天是几号？",
        "今天星期几？",
        "现在的日期和时间",
    ]
)
def current_time(context: Context, zone: str = "") -> Result:
    """Tell the current date and time, here or in a city or time zone."""
    now = datetime.now().astimezone(_time_zone(zone, context))
    place = getattr(now.tzinfo, "key", None) or now.tzname()
    date = format_date(now, context.say)
    return Result(context.say("time.now", clock=f"{now:%H:%M}", date=date, place=place), final=True)


def _time_zone(zone: str, context: Context) -> tzinfo | None:
    """The zone of a name or a UTC offset. None is the server's own."""
    name = re.sub(r"\s*(time ?zone|time|时间)$", "", zone.strip().lower().replace("_", " "))
    if name in ("", "local", "here", "now", "today", "本地"):
        return None
    if offset := _OFFSET.fullmatch(name):
        delta = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(delta if offset[1] == "+" else -delta)
    # Small models get the city right and the continent wrong, or add the country.
    for candidate in (name, name.rpartition("/")[2], name.partition(",")[0]):
        if candidate in _zones():
            return ZoneInfo(_zones()[candidate])
    raise ToolError(context.say("time.no_zone", zone=zone))


@cache
def _zones() -> dict[str, str]:
    """IANA keys by lower-case city, key and alias."""
    keys = {key.lower().replace("_", " "): key for key in sorted(available_timezones())}
    cities = {name.rpartition("/")[2]: key for name, key in keys.items()}
    aliases = {name: key for key, names in _ALIASES.items() for name in names.split(", ")}
    return cities | keys | aliases
