"""Finding the words that name a time, in English and Chinese. `times` works out what they mean."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
CHINESE_WEEKDAYS = "一二三四五六日"
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
_VALUES = {word: n for n, word in enumerate(_SMALL.split())} | _TENS
_DIGITS = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "〇": 0}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SECONDS |= {"秒": 1, "分": 60, "刻": 900, "小": 3600, "钟": 3600, "天": 86_400}
_SECONDS |= dict.fromkeys("周星礼", 604_800)
_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1, "day after tomorrow": 2}
_DAYS |= {"前": -2, "昨": -1, "今": 0, "明": 1, "后": 2, "大后": 3}
_DAYS |= dict.fromkeys(("tmrw", "tmr", "tmw", "tomorow", "tommorow", "tommorrow"), 1)
_WEEKS = {"last": -1, "next": 1, "上": -1, "这": 0, "本": 0, "下": 1, "下下": 2}
_PERIODS = {
    "am": "a|morning|凌晨|清晨|早上|早晨|上午|早",
    "noon": "中午",
    "pm": "p|afternoon|下午|傍晚",
    "night": "evening|night|tonight|晚上|夜里|半夜|深夜|晚",
}

_WORD = rf"(?:(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_SMALL.split()[1:10])}))?|" + (
    "|".join(reversed(_SMALL.split())) + r")\b"
)
_N = rf"(?:\d{{1,2}}(?!\d)|{_WORD})"
_HAN_N = r"(?:\d{1,4}|[零〇一二两三四五六七八九十]{1,3})"
_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    r"sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
# "Sat" and "sun" are words too, so a short name counts only where a day would stand.
_WEEKDAY = (
    rf"({'|'.join(WEEKDAYS)}|(?:mon|tues?|thu(?:rs?)?|fri)|"
    r"(?:(?<=on )|(?<=this )|(?<=next ))(?:wed|sat|sun)|(?:wed|sat|sun)(?=\.?,? (?:at )?\d))\b\.?"
)
_TH = r"(?:st|nd|rd|th)"
_AT = r"(?:\b(?:at|by|around|before)\s+|@\s*)"
_MERIDIEM = r"[ap]\.?m\b\.?"
_SPAN = (
    rf"(half an?|a couple(?: of)?|an?|\d{{1,6}}(?:\.\d+)?|{_WORD})( and a half)?\s*"
    r"(sec(?:ond)?s?|min(?:ute)?s?|hours?|hrs?|days?|weeks?|[smh])(?![a-z])( and a half)?"
)
_SPANS = rf"(?:{_SPAN}(?:,? and |,? )?){{1,4}}"
_HAN_SPAN = (
    rf"(半|\d{{1,6}}\.\d+|{_HAN_N})\s*个?(半)?(秒钟?|分钟?|刻钟|小时|钟头|天|周|星期|礼拜)(半)?"
)
_HAN_SPANS = rf"(?:{_HAN_SPAN}\s*){{1,4}}"
# In "the 5pm train" or "明天的会议", the time describes a thing.
_DESCRIBES_BEFORE = re.compile(r"\b(?:the|an?|my|our|for|about|from|until|good)\s+$", re.I)
_DESCRIBES_AFTER = re.compile(r"['’]s\b|的(?!闹钟|提醒|时候|[早上中下晚])|[茶饭班餐]")
# "一点" is also "a little".
_A_LITTLE = re.compile(r"(?<=[^我在午上晨天晚早日号夜里一二三四五六十\s，,])一点$")


@dataclass(frozen=True)
class Piece:
    """Some words of a text, and what they say: a `span`, `day`, `clock`, `period` and so on."""

    start: int
    stop: int
    says: dict[str, Any]


def number(text: str | None) -> int:
    text = (text or "0").lower()
    if text.isdecimal():
        return int(text)
    if text.isascii():
        return sum(_VALUES[word] for word in re.split("[ -]", text))
    tens, ten, ones = text.rpartition("十")
    return (_DIGITS.get(tens, 1) * 10 if ten else 0) + int(
        "".join(str(_DIGITS[digit]) for digit in ones) or 0
    )


def _span(match: re.Match[str]) -> dict[str, Any]:
    seconds = 0.0
    for count, half, unit, half_after in re.findall(
        _SPAN if match[0].isascii() else _HAN_SPAN, match[0].lower()
    ):
        amount = {"a": 1, "an": 1, "half a": 0.5, "half an": 0.5, "半": 0.5}.get(count)
        amount = 2 if "couple" in count else amount
        amount = amount or (float(count) if "." in count else number(count))
        seconds += (amount + 0.5 * bool(half or half_after)) * _SECONDS[unit[0]]
    return {"span": -seconds if match[0].lower().endswith(("ago", "前")) else seconds}


def _clock(hour: str, minute: str | None = None, shift: int = 0) -> dict[str, Any]:
    """The hour, the minute, minutes to add, and whether a zero marks the 24-hour clock."""
    return {"clock": (number(hour), number(minute), shift, hour.startswith("0"))}


def _period(word: str | None) -> dict[str, Any]:
    word = (word or "").lower()
    names = [name for name, words in _PERIODS.items() if word in words.split("|")]
    return {"period": names[0]} if names else {}


def _past_or_to(match: re.Match[str]) -> dict[str, Any]:
    minutes = {"half": 30, "quarter": 15}.get(match[1].lower()) or number(match[1])
    shift = -minutes if match[2].lower() == "to" else minutes
    return _clock(match[3], shift=shift) | _period((match[4] or " ")[0])


def _chinese_clock(match: re.Match[str]) -> dict[str, Any]:
    quarters = {"半": 30, "一刻": 15, "三刻": 45}
    early = quarters.get(match[1]) or number(match[1])
    return _clock(match[2], match[4], quarters.get(match[3], 0) - early)


def _date(year: str | None, month: str | None, day: str) -> dict[str, Any]:
    named = month and month[:3].title()
    index = MONTHS.index(named) + 1 if named in MONTHS else number(month)
    return {"day": ("date", number(year), index, number(day))}


def _weekday(week: str | None, index: int) -> dict[str, Any]:
    return {"day": ("weekday", _WEEKS.get((week or "").lower()), index)}


# Tried in this order, and words that one has taken are not offered to the next.
_READERS: dict[str, Callable[[re.Match[str]], dict[str, Any]]] = {
    rf"(?<=me ){_SPANS}(?:before|early|earlier|ahead)\b|"
    rf"(?:提前|(?<=[点半分])前){_HAN_SPANS}(?=提醒|叫我)": lambda m: {
        "early": abs(_span(m)["span"])
    },
    r"\bin (\d\d?) ?(?:h|hours?) ?([0-5]\d)\b(?! ?(?:m|min\w*|s|sec\w*)\b)": lambda m: {
        "span": int(m[1]) * 3600 + int(m[2]) * 60
    },
    rf"\b(?:in|after)\s+{_SPANS}|\b{_SPANS}\s*(?:from now|later|ago)\b": _span,
    rf"{_HAN_SPANS}[以之]?后|过{_HAN_SPANS}后?|{_HAN_SPANS}[以之]?前": _span,
    r"(?:\bon\s+)?(?<!\d)(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)T?": lambda m: _date(*m.groups()),
    rf"(?:\bon\s+)?\b{_MONTH} (?:the )?(\d\d?){_TH}?\b(?![:.]\d|\s*{_MERIDIEM})(?:,? (\d{{4}}))?": (
        lambda m: _date(m[3], m[1], m[2])
    ),
    rf"(?:\bon\s+)?(?:\bthe )?(?<![:\d])\b(\d\d?){_TH}? (?:of )?{_MONTH}(?:,? (\d{{4}}))?": (
        lambda m: _date(m[3], m[2], m[1])
    ),
    rf"\bon the (\d\d?){_TH}\b(?! floor)": lambda m: _date(None, None, m[1]),
    rf"(?:(\d{{4}})年)?({_HAN_N})月({_HAN_N})[日号]": lambda m: _date(*m.groups()),
    rf"({_HAN_N})号(?=[早上中下晚凌\d\s]|提醒|{_HAN_N}点)": lambda m: _date(None, None, m[1]),
    r"(?:\bon\s+)?(?<![\d/])(\d\d?)/(\d\d?)(?:/(\d{4}))?(?![\d/])": lambda m: {
        "day": ("either", number(m[3]), int(m[1]), int(m[2]))
    },
    rf"\b(?:the )?(day after tomorrow)\b|\b({'|'.join(filter(str.isascii, _DAYS))})\b"
    r"(?: (morning|afternoon|evening|night)\b)?": (
        lambda m: {"day": ("in", _DAYS[(m[1] or m[2]).lower()])} | _period(m[3])
    ),
    r"\b(tonight)\b|\bthis (morning|afternoon|evening)\b": (
        lambda m: {"day": ("in", 0)} | _period(m[1] or m[2])
    ),
    r"(大后|[前昨今明后])(?:天|日|儿个?)|([昨今明])([早晚])上?": (
        lambda m: {"day": ("in", _DAYS[m[1] or m[2]])} | _period(m[3])
    ),
    rf"(?:\bon\s+)?\b(?:(this|next|last) )?{_WEEKDAY}"
    r"(?: (morning|afternoon|evening|night)\b)?": (
        lambda m: _weekday(m[1], [d[:3] for d in WEEKDAYS].index(m[2][:3].title())) | _period(m[3])
    ),
    r"(?:(下下|[上这本下])个?)?(?:周|星期|礼拜)([一二三四五六日天1-7])": (
        lambda m: _weekday(m[1], 6 if m[2] in "日天" else number(m[2]) - 1)
    ),
    # Left unread, any of these would put the reminder on today.
    r"\b(?:of )?next week\b|下个?(?:周|星期|礼拜)(?!末)": lambda m: {"within": "next week"},
    r"\b(?:of )?next month\b|(?<!下)下个?月(?![底初中末])": lambda m: {"within": "next month"},
    r"\b(?:next (?:year|weekend)|(?:this|(?:on|at|over) the) weekend|"
    r"in (?:\w+ ){1,3}(?:months?|years?|fortnight)|in (?:a few|several) (?:days|weeks)|"
    r"on (?:christmas|easter|thanksgiving|halloween|new year|my birthday)|"
    rf"in {_MONTH}|(?:at )?the end of (?:the|this) (?:week|month|year))|"
    rf"[这本下]*个?(?:周末|月[底初末]|月中(?!午))|下下个?月|[明后]年|元旦|春节|除夕|国庆|中秋|圣诞|"
    rf"(?:{_HAN_N}|[半几])个?[月年][以之]?后|过几天": (lambda m: {"within": "some days"}),
    rf"{_AT}?\b(?:a )?(half|quarter|{_N})(?: minutes)? (past|(?<=quarter )to|(?<=ten )to|"
    rf"(?<=five )to|(?<=twenty )to|(?<=minutes )to) ({_N})\s*({_MERIDIEM})?": _past_or_to,
    rf"{_AT}?(?<![\d:.])({_N})(?:[:. ](\d\d|{_WORD}))?\s*(?:o['’]?clock\s*)?({_MERIDIEM})": (
        lambda m: _clock(m[1], m[2]) | _period(m[3][0])
    ),
    rf"{_AT}?(?<![\d:])(\d\d?):(\d\d)(?::\d\d)?(?!\d)": lambda m: _clock(m[1], m[2]),
    rf"{_AT}?\b({_N})\s*o['’]?\s?clock\b": lambda m: _clock(m[1]),
    rf"{_AT}?\b(?:12 )?(noon|midday|midnight)\b": (
        lambda m: _clock("12") | _period("night" if m[1].lower() == "midnight" else "中午")
    ),
    rf"{_AT}({_N})(?:[.h ](\d\d(?!\d)|{_WORD}))?(?![\w%]| \w+ (?:street|road|avenue)\b)": (
        lambda m: _clock(m[1], m[2])
    ),
    rf"(?:差(一刻|{_HAN_N})分?)?({_HAN_N})\s*[点时](?:钟|整|(半|一刻|三刻)|"
    rf"((?:{_HAN_N}(?=分)|\d\d|"
    r"[零二三四五]?十[一二三四五六七八九]?|零[一二三四五六七八九]))分?)?": _chinese_clock,
    r"\b(?:in the|at) (morning|afternoon|evening|night)\b|^(morning|afternoon|evening)\W*$|"
    r"^([ap])\.?m\W*$|(凌晨|清晨|早上|早晨|上午|中午|下午|傍晚|晚上|夜里|半夜|深夜)": (
        lambda m: _period(m[m.lastindex or 0])
    ),
}


def pieces(text: str) -> list[Piece]:
    """The time words of a text, in order."""
    return sorted(_read(text), key=lambda piece: piece.start)


def _read(text: str) -> Iterator[Piece]:
    left = text
    for pattern, reader in _READERS.items():
        for match in re.finditer(pattern, left, re.I | re.A):
            start, stop = match.span()
            left = left[:start] + "\0" * (stop - start) + left[stop:]
            if not (
                _DESCRIBES_BEFORE.search(text[max(0, start - 8) : start])
                or _DESCRIBES_AFTER.match(text, stop)
                or _A_LITTLE.search(text[max(0, start - 1) : stop])
            ):
                yield Piece(start, stop, reader(match))
