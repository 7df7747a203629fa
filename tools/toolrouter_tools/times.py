"""The moment that plain words mean, in local time, or why there is not exactly one."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

from toolrouter import ToolError
from toolrouter_tools.bilingual import refusal, say
from toolrouter_tools.time_words import CHINESE_WEEKDAYS, MONTHS, WEEKDAYS, pieces

_NARROW = str.maketrans("０１２３４５６７８９：", "0123456789:")
_ALTERNATIVE = re.compile(r"\s*(?:or|and|或者?|还是|和|到|至|[-~、])\s*", re.I)
_OPEN_CHOICE = re.compile(r"\s*(?:or\s+|[-~]\s*)\d", re.I)
_ZONE = re.compile(r"\s*(?:UTC|GMT|[ECMP][SD]?T|CES?T|BST|JST|IST|Z)\b|[+-]\d\d:\d\d")
_REPEATING = re.compile(
    r"\bevery\s+(?:\d+ |other )?(?:\w*day|morning|evening|night|week|month|year|hour|minute)|"
    r"\b(?:daily|weekly|hourly)\s*(?:$|at\b|to\b)|每个?(?:天|日|晚|周|星期|月|年|小时|隔)",
    re.I,
)
_CLAUSE_END = re.compile(r"[,.;!] |[，。；！]")
_ASKING = re.compile(r"remind|提醒|叫我", re.I)
_STATEMENT = re.compile(r"(?:^\W*|\bme )that\b|\b(?:is|are|was|were|will be)\b", re.I)
_DAY = 86_400
_WAKING_HOUR = 7
_TROUBLES = {
    "when": (
        "At what time? Say, for example, “at 3 pm” or “in 20 minutes”.",
        "几点提醒？可以说“下午三点”或“二十分钟后”。",
    ),
    "day": ("On which date? Say, for example, “on 4 March”.", "哪一天？可以说“3月4日”。"),
    "several": ("That names more than one time. Which one?", "这里有不止一个时间，要哪一个？"),
    "half": ("That could be morning or evening. Is it am or pm?", "是上午还是晚上？"),
    "order": (
        "That date could be day/month or month/day. Name the month, as in “4 March”.",
        "分不清哪个是月、哪个是日，请写成“3月4日”这样。",
    ),
    "unreal": ("There is no such date or time. Give another.", "没有这个日期或时间，请换一个。"),
    "shift": (
        "The clocks change then, so that time comes twice or never. Give another.",
        "那时正好切换夏令时，这个时间不唯一或不存在，请换一个。",
    ),
    "zone": ("Give the time by this computer's clock, with no zone.", "请用本机时间，不要带时区。"),
    "repeat": (
        "A reminder fires once and cannot repeat. Ask for one day and time.",
        "提醒只响一次，不能重复。请指定某一天的某个时间。",
    ),
}


class _Unclear(Exception):
    """Carries a key of `_TROUBLES`."""


def names_time(text: str) -> bool:
    return bool(pieces(text.translate(_NARROW)))


def understand(text: str, now: datetime, language: str) -> tuple[datetime, str]:
    """The moment, and the text without its time words. Both `now` and it are naive local times.

    Each further line of the text corrects or completes the first.
    """
    first, *replies = text.translate(_NARROW).split("\n")
    try:
        said, rest = _gather(first, strict=not replies)
        for reply in replies:
            newer = _gather(reply, strict=True)[0]
            if (span := said.get("span", 0)) > 0 and not span % _DAY:  # An hour leaves the day be.
                said["day"] = ("in", span // _DAY)
            stale = {"span"} | ({"day", "clock", "period", "within"} if "span" in newer else set())
            said = {key: value for key, value in said.items() if key not in stale} | newer
        moment = _moment(said, now) - timedelta(seconds=said.get("early", 0))
    except _Unclear as unclear:
        raise refusal(language, *_TROUBLES[unclear.args[0]]) from None
    except (ValueError, OverflowError):
        raise refusal(language, *_TROUBLES["unreal"]) from None
    if moment <= now:
        when = spell(moment, language)
        raise ToolError(
            say(
                language,
                f"{when} is in the past. Give a later time.",
                f"{when}已经过去了，请换个时间。",
            )
        )
    return moment, rest


def spell(moment: datetime, language: str) -> str:
    clock = f"{moment:%H:%M}"
    if language == "zh":
        weekday = CHINESE_WEEKDAYS[moment.weekday()]
        return f"{moment.year}年{moment.month}月{moment.day}日（周{weekday}）{clock}"
    day = f"{WEEKDAYS[moment.weekday()]} {moment.day} {MONTHS[moment.month - 1]} {moment.year}"
    return f"{day} at {clock}"


def _gather(text: str, strict: bool) -> tuple[dict[str, Any], str]:
    """The first day, clock and period that a line names. Later ones are part of what to do."""
    if strict and _REPEATING.search(text):
        raise _Unclear("repeat")
    said: dict[str, Any] = {}
    rest, end = "", 0
    for piece in pieces(text):
        between = text[end : piece.start]
        if said and _ALTERNATIVE.fullmatch(between) and strict:
            raise _Unclear("several")
        # In "It starts at 4, remind me at 3", the first time is not the reminder's.
        apart = _CLAUSE_END.search(text, end, piece.start)
        again = "clock" in said and piece.says.keys() & {"clock", "span"}
        asking = _ASKING.search(text)
        if strict and again and apart and asking and asking.start() > apart.start():
            raise _Unclear("several")
        settled = said.get("span", 0) % _DAY or ("span" in piece.says and "clock" in said)
        # In "三点提醒我晚上吃药", the evening is when to take it.
        stray = "clock" in said and between.strip() and not text[piece.start].isascii()
        stray = stray and "early" not in piece.says
        # In "at 5 that the meeting is on Friday", the day is part of the message.
        told = (
            said.keys() & {"clock", "span"}
            and "early" not in piece.says
            and _STATEMENT.search(between)
        )
        if said.keys() & piece.says.keys() or settled or stray or told:
            continue
        if strict and "clock" in piece.says:
            if _OPEN_CHOICE.match(text, piece.stop) and not _ZONE.match(text, piece.stop):
                raise _Unclear("several")
            if _ZONE.match(text, piece.stop):
                raise _Unclear("zone")
        said |= piece.says
        rest, end = rest + between + " " * text[piece.start : piece.stop].isascii(), piece.stop
    return said, " ".join((rest + text[end:]).split())


def _moment(said: dict[str, Any], now: datetime) -> datetime:
    if "span" in said:
        if said["span"] % _DAY:  # Elapsed time, which a change of the clocks does not alter.
            return datetime.fromtimestamp(now.timestamp() + said["span"])
        if not said.keys() & {"clock", "period"}:
            return now + timedelta(seconds=said["span"])
        said = said | {"day": ("in", said["span"] // _DAY)}
    if "within" in said:
        said = said | {"day": _day_within(said["within"], said.get("day"), now.date())}
    if said.get("period") == "noon":
        said = {"clock": (12, 0, 0, False)} | said
    if "clock" not in said:
        raise _Unclear("when")

    hour, minute, shift, padded = said["clock"]
    if hour > 24 or minute > 59:
        raise ValueError
    hours = _hours(hour, said.get("period"), padded)
    moments = [
        datetime.combine(day, time()) + timedelta(hours=each, minutes=minute + shift)
        for day in _days(said.get("day"), now.date())
        for each in hours
    ]
    if len(hours) > 1:  # A bare "3" is not the small hours, unless they are about to come.
        soon = timedelta(hours=3)
        moments = [m for m in moments if m.hour >= _WAKING_HOUR or now < m <= now + soon]
    coming = [moment for moment in moments if moment > now]
    if not coming:
        return moments[-1]
    if [m.date() for m in coming].count(coming[0].date()) > 1 and (
        "day" in said and coming[0].date() != now.date()
    ):
        raise _Unclear("half")
    if coming[0].timestamp() != coming[0].replace(fold=1).timestamp():
        raise _Unclear("shift")
    return coming[0]


def _day_within(stretch: str, day: tuple[Any, ...] | None, today: date) -> tuple[Any, ...]:
    match stretch, day:
        case "next week", ("weekday", None, index):
            return "weekday", 1, index
        case "next month", ("date", 0, 0, number):
            following = today.replace(day=1) + timedelta(31)
            return "date", following.year, following.month, number
        case "next month" | "some days", ("weekday", None, index) if index < 5:
            raise _Unclear("day")
    if not day:
        raise _Unclear("day")
    return day


def _hours(hour: int, period: str | None, padded: bool) -> list[int]:
    """The hours after the day's midnight that the words may mean."""
    if hour > 12:
        return [hour]
    if period == "night":  # It runs on past midnight.
        return [hour % 12 + (24 if hour % 12 < 5 else 12)]
    if period == "noon":
        return [hour if hour > 9 else hour + 12]
    if period:
        return [hour % 12 + (12 if period == "pm" else 0)]
    return [hour] if padded or hour == 0 else [hour % 12, hour % 12 + 12]


def _days(day: tuple[Any, ...] | None, today: date) -> list[date]:
    """The dates that the words may mean, earliest first."""
    match day:
        case ("in", days):
            return [today + timedelta(days)]
        case ("weekday", None, index):
            first = today + timedelta((index - today.weekday()) % 7)
            return [first, first + timedelta(7)]
        case ("weekday", weeks, index):
            return [today + timedelta(index - today.weekday() + 7 * weeks)]
        case ("either", year, one, other):
            if one != other and max(one, other) <= 12:
                raise _Unclear("order")
            return _days(("date", year, min(one, other), max(one, other)), today)
        case ("date", year, month, number):
            return [_next_date(year, month, number, today)]
    return [today + timedelta(days) for days in (-1, 0, 1)]


def _next_date(year: int, month: int, number: int, today: date) -> date:
    if year:
        return date(year, month, number)
    for each_year in (today.year, today.year + 1):
        for each_month in [month] if month else range(1, 13):
            with suppress(ValueError):
                if (found := date(each_year, each_month, number)) >= today:
                    return found
    raise ValueError
