"""The grammar of dates and clock times, in English and Chinese. `times` works out what they mean.

`dateparser` is no substitute: it reads under a third of the cases in our tests rightly, and
guesses where a person has to be asked.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from toolrouter.language.dates.numbers import in_digits_with_offsets
from toolrouter.language.detection import simplified
from toolrouter.language.text import content_terms

# `clock`: a `Clock`. `period`: a key of `_PERIODS`. `span`: seconds from now. `early`: seconds
# before the time. `within`: a range of days, such as "next week". `day`: one of ("in", days),
# ("weekday", weeks ahead, index), ("date", year, month, day) and ("either", year, 3, 4) for 3/4.
TimeFields = dict[str, Any]
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SECONDS |= {"秒": 1, "分": 60, "刻": 900, "小": 3600, "钟": 3600, "天": 86_400}
_SECONDS |= dict.fromkeys("周星礼", 604_800)
_AMOUNTS = {"a": 1, "an": 1, "half a": 0.5, "half an": 0.5, "半": 0.5, "a couple of": 2}
_MINUTES = {"half": 30, "quarter": 15, "半": 30, "1刻": 15, "3刻": 45}
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1, "day after tomorrow": 2}
_DAYS |= {"前": -2, "昨": -1, "今": 0, "明": 1, "后": 2, "大后": 3}
_DAYS |= dict.fromkeys(("tmrw", "tmr", "tmw", "tomorow", "tommorow", "tommorrow"), 1)
_WEEKS = {"last": -1, "next": 1, "上": -1, "这": 0, "本": 0, "下": 1, "下下": 2}
_PERIODS = {
    "am": "a|morning|凌晨|清晨|早上|早晨|上午|早",
    "noon": "noon|midday|中午",
    "pm": "p|afternoon|下午|傍晚",
    "night": "evening|night|tonight|midnight|晚上|夜里|半夜|深夜|晚",
}

_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    r"sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
# "Sat" and "sun" are words too, so a short name counts only where a day would stand.
_WEEKDAY = (
    r"((?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|weds|thu(?:rs?)?|fri|"
    r"(?:(?<=on )|(?<=this )|(?<=next ))(?:wed|sat|sun)|(?:wed|sat|sun)(?=\.?,? (?:at )?\d))\b\.?"
)
_PART = "(morning|afternoon|evening|night)"
_ON, _TH, _MERIDIEM = r"(?:\bon\s+)?", r"(?:st|nd|rd|th)", r"[ap]\.?m\b\.?"
_FOR = r"(?:(?<=reminder )|(?<=alarm )|(?<=timer ))for\s+"
_AT = rf"(?:\b(?:at|by|around|before)\s+|@\s*|{_FOR})"
_SPAN = (
    r"(half an?|a couple of|an?|\d{1,6}(?:\.\d+)?)( and a half)?[\s-]*"
    r"(sec(?:ond)?s?|min(?:ute)?s?|hours?|hrs?|days?|weeks?|[smh])(?![a-z])( and a half)?"
)
_SPANS = rf"(?:{_SPAN}(?:,? and |,? )?){{1,4}}"
_HAN_SPAN = r"(半|\d{1,6}(?:\.\d+)?)\s*个?(半)?(秒钟?|分钟?|刻钟|小时|钟头|天|周|星期|礼拜)(半)?"
_HAN_SPANS = rf"(?:{_HAN_SPAN}\s*){{1,4}}"
# In "the 5pm train" or "明天的会议", the time describes a thing. In "a 5pm alarm" it is meant.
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
    is_24_hour: bool = False  # As a leading zero shows.


@dataclass(frozen=True)
class TimePhrase:
    start: int
    stop: int
    says: TimeFields


def _span(match: re.Match[str]) -> TimeFields:
    parts = re.findall(_SPAN if match[0].isascii() else _HAN_SPAN, match[0])
    seconds = 0.0
    for count, half, unit, half_after in parts:
        amount = (_AMOUNTS.get(count) or float(count)) + (0.5 if half or half_after else 0)
        seconds += amount * _SECONDS[unit[0]]
    return {"span": -seconds if match[0].endswith(("ago", "前")) else seconds}


def _clock(hour: str, minute: str | None = None, offset: int = 0) -> TimeFields:
    return {"clock": Clock(int(hour), _minutes(minute), offset, hour.startswith("0"))}


def _minutes(words: str | None) -> int:
    return _MINUTES.get(words or "") or int(words or 0)


def _period(word: str | None) -> TimeFields:
    names = [name for name, words in _PERIODS.items() if word in words.split("|")]
    return {"period": names[0]} if names else {}


def _date(year: str | None, month: str | None, day: str) -> TimeFields:
    index = MONTHS.index(month[:3]) + 1 if month and month.isalpha() else int(month or 0)
    return {"day": ("date", int(year or 0), index, int(day))}


def _bare_hour(match: re.Match[str]) -> TimeFields:
    """Between two content words a number is a count, as in "aim at 5 goals"."""
    before = re.search(r"[a-z]+ $", match.string[: match.start()][-30:])
    after = re.match(r" [a-z]+", match.string[match.end() :])
    is_count = before and after and content_terms(before[0]) and content_terms(after[0])
    return {} if is_count else _clock(match[1], match[2])


# Durations, then days, then times of day. Each pattern hides what it matched from the later ones.
_PARSERS: dict[str, Callable[[re.Match[str]], TimeFields]] = {
    rf"(?<=me ){_SPANS}(?:before|early|earlier|ahead)\b|"
    rf"(?:提前|(?<=[点半分])前){_HAN_SPANS}(?=提醒|叫我)": lambda m: {
        "early": abs(_span(m)["span"])
    },
    r"\bin (\d\d?) ?(?:h|hours?) ?([0-5]\d)\b(?! ?(?:m|min\w*|s|sec\w*)\b)": lambda m: {
        "span": int(m[1]) * 3600 + int(m[2]) * 60
    },
    rf"(?:\b(?:in|after)\s+)?\b{_SPANS}\s*(?:from now|later|ago)\b": _span,
    rf"(?:\b(?:in|after)\s+|{_FOR}|(?<=timer )){_SPANS}|\b{_SPANS}(?=timer)": _span,
    rf"(?:^|(?<=it )|(?<=that )){_SPANS}$|(?:^|(?<=成)){_HAN_SPANS}$": _span,
    rf"{_HAN_SPANS}(?:[以之]?[后前]|(?=的?(?:计时|闹钟)))|过{_HAN_SPANS}后?": _span,
    r"(?:\b(?:on|at)\s+)?(?<!\d)(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)t?": (
        lambda m: _date(*m.groups())
    ),
    rf"{_ON}\b{_MONTH} (?:the )?(\d\d?){_TH}?\b(?![:.]\d|\s*{_MERIDIEM})(?:,? (\d{{4}}))?": (
        lambda m: _date(m[3], m[1], m[2])
    ),
    rf"{_ON}(?:\bthe )?(?<![:\d])\b(\d\d?){_TH}? (?:of )?{_MONTH}(?:,? (\d{{4}}))?": (
        lambda m: _date(m[3], m[2], m[1])
    ),
    rf"(?:\b(?:on )?the |(?<=day ))(\d\d?){_TH}\b(?! (?:floor|one)\b)": lambda m: _date(
        None, None, m[1]
    ),
    r"(?:(\d{4}) ?年 ?)?(\d\d?) ?月 ?(\d\d?)(?: ?[日号]|\b(?!点))": lambda m: _date(*m.groups()),
    r"(\d\d?)号(?=[早上中下晚凌\d\s]|提醒)": lambda m: _date(None, None, m[1]),
    rf"{_ON}(?<![\d/])(\d\d?)/(\d\d?)(?:/(\d{{4}}))?(?![\d/])": lambda m: {
        "day": ("either", int(m[3] or 0), int(m[1]), int(m[2]))
    },
    rf"\b(?:the (?=day))?({'|'.join(filter(str.isascii, _DAYS))})\b(?: {_PART}\b)?": (
        lambda m: {"day": ("in", _DAYS[m[1]])} | _period(m[2])
    ),
    rf"\b(tonight)\b|\bthis {_PART}\b": lambda m: {"day": ("in", 0)} | _period(m[1] or m[2]),
    r"(大后|[前昨今明后])(?:天|日|儿个?)|([昨今明])([早晚])上?": (
        lambda m: {"day": ("in", _DAYS[m[1] or m[2]])} | _period(m[3])
    ),
    rf"{_ON}\b(?:(this|next|last) )?{_WEEKDAY}(?: {_PART}\b)?": (
        lambda m: {"day": ("weekday", _WEEKS.get(m[1]), _WEEKDAYS.index(m[2][:3]))} | _period(m[3])
    ),
    r"(?:(下下|[上这本下])个?)?(?:周|星期|礼拜)(?:([1-7])|[日天])": lambda m: {
        "day": ("weekday", _WEEKS.get(m[1]), int(m[2] or 7) - 1)
    },
    # These name no single day. If they were ignored, the time would be taken as today's.
    r"\b(?:of )?next week\b|下个?(?:周|星期|礼拜)(?!末)": lambda m: {"within": "next week"},
    r"\b(?:of )?next month\b|(?<!下)下个?月(?![底初中末])": lambda m: {"within": "next month"},
    r"\b(?:next (?:year|weekend)|(?:this|(?:on|at|over) the) weekend|"
    r"in (?:\w+ ){1,3}(?:months?|years?|fortnight)|in (?:a few|several) (?:days|weeks)|"
    r"on (?:christmas|easter|thanksgiving|halloween|new year|my birthday)|"
    rf"in {_MONTH}|(?:at )?the end of (?:the|this) (?:week|month|year))|"
    r"[这本下]*个?(?:周末|月[底初末]|月中(?!午))|下下个?月|[明后]年|元旦|春节|除夕|国庆|中秋|圣诞|"
    r"(?:\d{1,4}|[半几])个?[月年][以之]?后|过几天": (lambda m: {"within": "some days"}),
    rf"{_AT}?\b(?:a )?(half|quarter|\d\d?)(?: minutes)? "
    rf"(past|(?:(?<=quarter )|(?<=at 5 )|(?<=at [12][05] )|(?<=minutes ))to) "
    rf"(\d\d?)\b\s*({_MERIDIEM})?": lambda m: (
        _clock(m[3], offset=_minutes(m[1]) * (-1 if m[2] == "to" else 1))
        | _period(m[4] and m[4][0])
    ),
    rf"{_AT}?(?<![\d:.])(\d\d?)(?:[:. ](\d\d))?\s*(?:o['’]?clock\s*)?({_MERIDIEM})": (
        lambda m: _clock(m[1], m[2]) | _period(m[3][0])
    ),
    rf"{_AT}?(?<![\d:])(\d\d?):(\d\d)(?::\d\d)?(?!\d)": lambda m: _clock(m[1], m[2]),
    rf"{_AT}?\b(\d\d?)\s*(?:o['’]?\s?clock|sharp)\b": lambda m: _clock(m[1]),
    rf"{_AT}?\b(?:12 )?(noon|midday|midnight)\b": lambda m: _clock("12") | _period(m[1]),
    rf"{_AT}(\d\d?)(?:[.h ](\d\d))?(?![\w%]| of\b| \w+ (?:street|road|avenue)\b)": _bare_hour,
    r"(?:差(1刻|\d\d?)分?)?(?<!\d)(\d\d?)\s*[点时](?:钟|整|(半|[13]刻|\d\d|\d(?=分))分?)?": (
        lambda m: _clock(m[2], m[3], -_minutes(m[1]))
    ),
    rf"\b(?:in the|at) {_PART}\b|^{_PART}\W*$|^([ap])\.?m\W*$|"
    r"(凌晨|清晨|早上|早晨|上午|中午|下午|傍晚|晚上|夜里|半夜|深夜)": (
        lambda m: _period(m[m.lastindex or 0])
    ),
}


def pieces(text: str, describing: bool = False) -> list[TimePhrase]:
    """The time phrases of a text, in order. With `describing`, also that of "the 5pm train"."""
    plain, offsets = in_digits_with_offsets(simplified(text).translate(_TO_ASCII_LOWER))
    unread, phrases = plain, []
    for pattern, parse in _PARSERS.items():
        for match in re.finditer(pattern, unread, re.ASCII):
            start, stop = match.span()
            unread = unread[:start] + "\0" * (stop - start) + unread[stop:]
            if _A_LITTLE.search(text[max(0, offsets[start] - 1) : offsets[stop]]):
                continue
            if (describing or not _describes(plain, start, stop)) and (fields := parse(match)):
                phrases.append(TimePhrase(offsets[start], offsets[stop], fields))
    return sorted(phrases, key=lambda phrase: phrase.start)


def _describes(text: str, start: int, stop: int) -> bool:
    before, after = text[max(0, start - 16) : start], text[stop : stop + 16]
    if _SETS_ALARM.search(before) or _SETS_ALARM.search(after):
        return False
    return bool(_DESCRIBES_BEFORE.search(before) or _DESCRIBES_AFTER.match(after))
