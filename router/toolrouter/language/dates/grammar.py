"""Finding date and time phrases in English and Chinese. `times` resolves them to moments.

`dateparser` is no substitute: it reads under a third of our test cases correctly, and guesses
where the user has to be asked.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolrouter.language.dates.numbers import in_digits_with_offsets
from toolrouter.language.detection import simplified
from toolrouter.language.text import content_terms

# What a phrase says, under any of these keys:
#   clock   a `Clock`
#   period  a part of the day: "am", "noon", "pm" or "night"
#   span    seconds from now
#   early   seconds before the time, as in "10 minutes before 3pm"
#   within  a range of days: "next week", "next month" or "some days"
#   day     a `Day`
TimeFields = dict[str, Any]
# One of these. A year or month of 0, or weeks of None, means that it was not stated.
#   ("in", days from today)
#   ("weekday", weeks from this one, index from Monday)
#   ("date", year, month, day)
#   ("either", year, 3, 4) for 3/4, where either number may be the month
Day = tuple[Any, ...]

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# By the first character of a unit.
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SECONDS |= {"秒": 1, "分": 60, "刻": 900, "小": 3600, "钟": 3600, "天": 86_400}
_SECONDS |= dict.fromkeys("周星礼", 604_800)
_AMOUNTS = {"a": 1, "an": 1, "half a": 0.5, "half an": 0.5, "半": 0.5, "a couple of": 2}
_MINUTES = {"half": 30, "quarter": 15, "半": 30, "1刻": 15, "3刻": 45}
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1, "day after tomorrow": 2}
_DAYS |= {"前": -2, "昨": -1, "今": 0, "明": 1, "后": 2, "大后": 3}
_DAYS |= dict.fromkeys(("tmrw", "tmr", "tmw", "tomorow", "tommorow", "tommorrow"), 1)
_WEEKS = {"last": -1, "next": 1, "上": -1, "这": 0, "本": 0, "下": 1, "下下": 2}
_PERIODS = dict.fromkeys(("a", "morning", "凌晨", "清晨", "早上", "早晨", "上午", "早"), "am")
_PERIODS |= dict.fromkeys(("noon", "midday", "中午"), "noon")
_PERIODS |= dict.fromkeys(("p", "afternoon", "下午", "傍晚"), "pm")
_PERIODS |= dict.fromkeys(("evening", "night", "tonight", "midnight"), "night")
_PERIODS |= dict.fromkeys(("晚上", "夜里", "半夜", "深夜", "晚"), "night")

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    r"sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
# "Sat" and "sun" are words too, so a short name counts only after "on" or before a time.
_WEEKDAY = (
    r"(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|weds|thu(?:rs?)?|fri|"
    r"(?:(?<=on )|(?<=this )|(?<=next ))(?:wed|sat|sun)|(?:wed|sat|sun)(?=\.?,? (?:at )?\d))\b\.?"
)
_PERIOD = "(morning|afternoon|evening|night)"
_ON = r"(?:\bon\s+)?"
_ORDINAL = r"(?:st|nd|rd|th)"
_MERIDIEM = r"([ap])\.?m\b\.?"
_YEAR = r"(?P<year>\d{4})"
_MONTH_NUMBER = r"(?P<month>\d\d?)"
_DAY = r"(?P<day>\d\d?)"
_HOUR = r"(?P<hour>\d\d?)"
_MINUTE = r"(?P<minute>\d\d)"
_FOR = r"(?:(?<=reminder )|(?<=alarm )|(?<=timer ))for\s+"
_AT = rf"(?:\b(?:at|by|around|before)\s+|@\s*|{_FOR})"
_SPAN = (
    r"(half an?|a couple of|an?|\d{1,6}(?:\.\d+)?)( and a half)?[\s-]*"
    r"(sec(?:ond)?s?|min(?:ute)?s?|hours?|hrs?|days?|weeks?|[smh])(?![a-z])( and a half)?"
)
_SPANS = rf"(?:{_SPAN}(?:,? and |,? )?){{1,4}}"
_ZH_SPAN = r"(半|\d{1,6}(?:\.\d+)?)\s*个?(半)?(秒钟?|分钟?|刻钟|小时|钟头|天|周|星期|礼拜)(半)?"
_ZH_SPANS = rf"(?:{_ZH_SPAN}\s*){{1,4}}"
# In "the 5pm train" or "明天的会议", the time only describes a thing, unlike in "a 5pm alarm".
_DESCRIBES_BEFORE = re.compile(r"\b(?:the|an?|my|our|for|about|from|until|good)\s+$")
_DESCRIBES_AFTER = re.compile(r"['’]s\b|的(?!闹钟|提醒|时候|[早上中下晚])|[茶饭班餐]")
_SETS_ALARM = re.compile(rf"{_FOR}$|^\s*(?:reminder|alarm|timer)\b")
# After a verb, "一点" is "a little" and not one o'clock.
_A_LITTLE = re.compile(r"(?<=[^我在到成午上晨天晚早日号夜里一二三四五六十\s，,])一点$")
_TO_ASCII_LOWER = str.maketrans(
    "０１２３４５６７８９：ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789:abcdefghijklmnopqrstuvwxyz"
)


class Clock(NamedTuple):
    hour: int
    minute: int = 0
    offset: int = 0  # Minutes to add, as for "ten past" and "a quarter to".
    is_24_hour: bool = False  # It has a leading zero, as in "08:00".


@dataclass(frozen=True)
class TimePhrase:
    start: int
    stop: int
    fields: TimeFields


def _span(match: re.Match[str]) -> TimeFields:
    parts = re.findall(_SPAN if match[0].isascii() else _ZH_SPAN, match[0])
    seconds = 0.0
    for count, half, unit, half_after in parts:
        amount = (_AMOUNTS.get(count) or float(count)) + (0.5 if half or half_after else 0)
        seconds += amount * _SECONDS[unit[0]]
    return {"span": -seconds if match[0].endswith(("ago", "前")) else seconds}


def _lead_time(match: re.Match[str]) -> TimeFields:
    return {"early": abs(_span(match)["span"])}


def _hours_and_minutes(match: re.Match[str]) -> TimeFields:
    return {"span": int(match["hour"]) * 3600 + int(match["minute"]) * 60}


def _date(match: re.Match[str]) -> TimeFields:
    groups = match.groupdict()
    month = groups.get("month", "0")
    month_number = MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    return {"day": ("date", int(groups.get("year") or 0), month_number, int(match["day"]))}


def _slashed_date(match: re.Match[str]) -> TimeFields:
    return {"day": ("either", int(match["year"] or 0), int(match[1]), int(match[2]))}


def _relative_day(match: re.Match[str]) -> TimeFields:
    days = next((_DAYS[word] for word in match.groups() if word in _DAYS), 0)
    return {"day": ("in", days)} | _period(match)


def _weekday(match: re.Match[str]) -> TimeFields:
    name = match["weekday"] or "7"  # Chinese numbers each weekday but Sunday.
    index = int(name) - 1 if name.isdigit() else _WEEKDAYS.index(name[:3])
    return {"day": ("weekday", _WEEKS.get(match["week"]), index)} | _period(match)


def _clock(match: re.Match[str]) -> TimeFields:
    groups = match.groupdict()
    hour = groups.get("hour", "12")  # "Noon" and "midnight" have no number.
    offset = _minutes(groups.get("offset"))
    if groups.get("direction") != "past":
        offset = -offset
    clock = Clock(int(hour), _minutes(groups.get("minute")), offset, hour.startswith("0"))
    return {"clock": clock} | _period(match)


def _bare_hour(match: re.Match[str]) -> TimeFields:
    """Between two content words a number is a count, as in "aim at 5 goals"."""
    before = re.search(r"[a-z]+ $", match.string[: match.start()][-30:])
    after = re.match(r" [a-z]+", match.string[match.end() :])
    is_count = before and after and content_terms(before[0]) and content_terms(after[0])
    return {} if is_count else _clock(match)


def _minutes(words: str | None) -> int:
    return _MINUTES.get(words or "") or int(words or 0)


def _period(match: re.Match[str]) -> TimeFields:
    for word in match.groups():
        if word in _PERIODS:
            return {"period": _PERIODS[word]}
    return {}


# Each pattern with its parser. They run in order, on lower-case text with its numbers in digits,
# and each masks what it matched from the later ones.
_RULES: dict[str, Callable[[re.Match[str]], TimeFields]] = {
    # "remind me 10 minutes before", "提前10分钟提醒我"
    rf"(?<=me ){_SPANS}(?:before|early|earlier|ahead)\b|"
    rf"(?:提前|(?<=[点半分])前){_ZH_SPANS}(?=提醒|叫我)": _lead_time,
    # "in 1h30"
    rf"\bin {_HOUR} ?(?:h|hours?) ?(?P<minute>[0-5]\d)\b"
    r"(?! ?(?:m|min\w*|s|sec\w*)\b)": _hours_and_minutes,
    # "10 minutes from now"
    rf"(?:\b(?:in|after)\s+)?\b{_SPANS}\s*(?:from now|later|ago)\b": _span,
    # "in 2 hours", "a 5 minute timer"
    rf"(?:\b(?:in|after)\s+|{_FOR}|(?<=timer )){_SPANS}|\b{_SPANS}(?=timer)": _span,
    # "make it 20 minutes", "改成20分钟"
    rf"(?:^|(?<=it )|(?<=that )){_SPANS}$|(?:^|(?<=成)){_ZH_SPANS}$": _span,
    # "20分钟后", "过5分钟"
    rf"{_ZH_SPANS}(?:[以之]?[后前]|(?=的?(?:计时|闹钟)))|过{_ZH_SPANS}后?": _span,
    # "2026-05-01"
    rf"(?:\b(?:on|at)\s+)?(?<!\d){_YEAR}[-/.]{_MONTH_NUMBER}[-/.]{_DAY}(?!\d)t?": _date,
    # "March 20th"
    rf"{_ON}\b{_MONTH} (?:the )?{_DAY}{_ORDINAL}?\b(?![:.]\d|\s*{_MERIDIEM})"
    rf"(?:,? {_YEAR})?": _date,
    # "20 March"
    rf"{_ON}(?:\bthe )?(?<![:\d])\b{_DAY}{_ORDINAL}? (?:of )?{_MONTH}(?:,? {_YEAR})?": _date,
    # "on the 2nd"
    rf"(?:\b(?:on )?the |(?<=day )){_DAY}{_ORDINAL}\b(?! (?:floor|one)\b)": _date,
    # "3月20日"
    rf"(?:{_YEAR} ?年 ?)?{_MONTH_NUMBER} ?月 ?{_DAY}(?: ?[日号]|\b(?!点))": _date,
    # "10号下午", "改到12号". Before a noun it is a number, as in "3号球场".
    rf"(?<![a-z\d]){_DAY}号(?=[早上中下晚凌的呢有吧\d\s，。？,?]|提醒|$)": _date,
    # "25/3"
    rf"{_ON}(?<![\d/])(\d\d?)/(\d\d?)(?:/{_YEAR})?(?![\d/])": _slashed_date,
    # "tomorrow morning", "tonight", "明早"
    rf"\b(?:the (?=day))?({'|'.join(filter(str.isascii, _DAYS))})\b"
    rf"(?: {_PERIOD}\b)?": _relative_day,
    rf"\b(tonight)\b|\bthis {_PERIOD}\b": _relative_day,
    r"(大后|[前昨今明后])(?:天|日|儿个?)|([昨今明])([早晚])上?": _relative_day,
    # "next Monday evening", "下周1"
    rf"{_ON}\b(?:(?P<week>this|next|last) )?{_WEEKDAY}(?: {_PERIOD}\b)?": _weekday,
    r"(?:(?P<week>下下|[上这本下])个?)?(?:周|星期|礼拜)(?:(?P<weekday>[1-7])|[日天])": _weekday,
    # Ranges of days. If they were ignored, the time beside them would be taken as today's.
    r"\b(?:of )?next week\b|下个?(?:周|星期|礼拜)(?!末)": lambda _: {"within": "next week"},
    r"\b(?:of )?next month\b|(?<!下)下个?月(?![底初中末])": lambda _: {"within": "next month"},
    r"\b(?:next (?:year|weekend)|(?:this|(?:on|at|over) the) weekend|"
    r"in (?:\w+ ){1,3}(?:months?|years?|fortnight)|in (?:a few|several) (?:days|weeks)|"
    r"on (?:christmas|easter|thanksgiving|halloween|new year|my birthday)|"
    rf"in {_MONTH}|(?:at )?the end of (?:the|this) (?:week|month|year))|"
    r"[这本下]*个?(?:周末|月[底初末]|月中(?!午))|下下个?月|[明后]年|元旦|春节|除夕|国庆|中秋|圣诞|"
    r"(?:\d{1,4}|[半几])个?[月年][以之]?后|过几天": lambda _: {"within": "some days"},
    # "half past 4", "a quarter to 5"
    rf"{_AT}?\b(?:a )?(?P<offset>half|quarter|\d\d?)(?: minutes)? "
    r"(?P<direction>past|(?:(?<=quarter )|(?<=at 5 )|(?<=at [12][05] )|(?<=minutes ))to) "
    rf"{_HOUR}\b\s*(?:{_MERIDIEM})?": _clock,
    # "3.30pm"
    rf"{_AT}?(?<![\d:.]){_HOUR}(?:[:. ]{_MINUTE})?\s*(?:o['’]?clock\s*)?{_MERIDIEM}": _clock,
    # "15:45"
    rf"{_AT}?(?<![\d:]){_HOUR}:{_MINUTE}(?::\d\d)?(?!\d)": _clock,
    # "3 o'clock", "noon"
    rf"{_AT}?\b{_HOUR}\s*(?:o['’]?\s?clock|sharp)\b": _clock,
    rf"{_AT}?\b(?:12 )?(noon|midday|midnight)\b": _clock,
    # "at 3"
    rf"{_AT}{_HOUR}(?:[.h ]{_MINUTE})?(?![\w%]| of\b| \w+ (?:street|road|avenue)\b)": _bare_hour,
    # "3点半", "差10分3点"
    rf"(?:差(?P<offset>1刻|\d\d?)分?)?(?<!\d){_HOUR}\s*[点时]"
    r"(?:钟|整|(?P<minute>半|[13]刻|\d\d|\d(?=分))分?)?": _clock,
    # "in the evening", "下午", or "pm" alone as a reply
    rf"\b(?:in the|at) {_PERIOD}\b|^{_PERIOD}\W*$|^([ap])\.?m\W*$|"
    r"(凌晨|清晨|早上|早晨|上午|中午|下午|傍晚|晚上|夜里|半夜|深夜)": _period,
}


def time_phrases(text: str, describing: bool = False) -> list[TimePhrase]:
    """The time phrases of a text, in order.

    With `describing`, also those that only describe a thing, as in "the 5pm train".
    """
    normalized, offsets = in_digits_with_offsets(simplified(text).translate(_TO_ASCII_LOWER))
    masked, phrases = normalized, []
    for pattern, parse in _RULES.items():
        for match in re.finditer(pattern, masked, re.ASCII):
            start, stop = match.span()
            masked = masked[:start] + "\0" * (stop - start) + masked[stop:]
            if _A_LITTLE.search(text[max(0, offsets[start] - 1) : offsets[stop]]):
                continue
            if not describing and _describes_a_thing(normalized, start, stop):
                continue
            if fields := parse(match):
                phrases.append(TimePhrase(offsets[start], offsets[stop], fields))
    return sorted(phrases, key=lambda phrase: phrase.start)


def _describes_a_thing(text: str, start: int, stop: int) -> bool:
    before, after = text[max(0, start - 16) : start], text[stop : stop + 16]
    if _SETS_ALARM.search(before) or _SETS_ALARM.search(after):
        return False
    return bool(_DESCRIBES_BEFORE.search(before) or _DESCRIBES_AFTER.match(after))
