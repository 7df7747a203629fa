"""The moment that plain words mean, in local time, or why there is not exactly one."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

from toolrouter.dates.grammar import Said, TimeWords, pieces
from toolrouter.dates.numbers import in_digits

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
_LAST_NUMBER = re.compile(r"(?:^|\b(?:to|it|that) )(\d\d?)(?: instead)?\W*$", re.I)
_DAY = 86_400
_WAKING_HOUR = 7
_PERIOD_HOURS = {
    "am": range(12),
    "noon": range(11, 14),
    "pm": range(12, 18),
    "night": range(17, 24),
}


class Unclear(Exception):
    """Carries the name of the catalogue's sentence, in its table `time`, that says why."""


def understand(text: str, now: datetime) -> tuple[datetime, str]:
    """The coming moment, and the text without its time words. All times are naive and local.

    Each further line of the text corrects or completes the first.
    """
    first, *replies = text.split("\n")
    said, rest = _gather(first, strict=not replies)
    for reply in replies:
        newer = _reply(reply)
        if (span := said.get("span", 0)) > 0 and not span % _DAY:  # An hour leaves the day be.
            said["day"] = ("in", span // _DAY)
        stale = {"span"} | ({"day", "clock", "period", "within"} if "span" in newer else set())
        said = {key: value for key, value in said.items() if key not in stale} | newer
    return _coming(said, now), rest


def moved(due: datetime, text: str, now: datetime) -> datetime:
    """A moment with another day or time. What the words leave unsaid stays as it was."""
    said = _reply(text)
    if not said:
        raise Unclear("when")
    if "clock" not in said and "period" not in said and "span" not in said:
        said["clock"] = (due.hour, due.minute, 0, True)
    elif "clock" in said and "period" not in said and not said["clock"][3]:
        hours = _hours(said["clock"][0], None, padded=False)
        hour = min(hours, key=lambda h: (h < _WAKING_HOUR <= due.hour, abs(h - due.hour)))
        said["clock"] = (hour, *said["clock"][1:3], True)
    if due.date() > now.date() and not said.keys() & {"day", "span", "within"}:
        said["day"] = ("date", due.year, due.month, due.day)
    return _coming(said, now)


def split_at_time(text: str) -> tuple[str, str]:
    """What stands before the last run of time words, and the rest: "move the 3 pm one to", "4"."""
    starts = [hour.start()] if (hour := re.search(r"(?<!\S)\d\d?(?: instead)?\W*$", text)) else []
    for piece in reversed(pieces(text)):
        if not starts or piece.stop >= starts[-1] - 1:
            starts.append(piece.start)
    return (text[: min(starts)], text[min(starts) :]) if starts else (text, "")


def without_times(text: str) -> str:
    for piece in reversed(pieces(text, describing=True)):
        text = f"{text[: piece.start].rstrip()} {text[piece.stop :].lstrip()}"
    return text


def days_in(text: str, today: date) -> list[date]:
    """The days that a text names beyond doubt. One with no year is the next such day."""
    named = [piece for piece in pieces(text, describing=True) if "day" in piece.says]
    dates = [piece for piece in named if piece.says["day"][0] == "date"]
    found = []
    for piece in named:
        # In "Monday 11 January" the weekday belongs to the date.
        if piece.says["day"][0] == "weekday" and any(_adjoin(piece, other) for other in dates):
            continue
        with suppress(Unclear, ValueError):
            found += _days(piece.says["day"], today)[:1]
    return list(dict.fromkeys(found))


def hours_in(text: str) -> list[int]:
    """The hours of the parts of the day that a text names without a time: "in the evening"."""
    said = [piece.says for piece in pieces(text, describing=True)]
    if any("clock" in says for says in said):
        return []
    return [hour for says in said for hour in _PERIOD_HOURS.get(says.get("period", ""), ())]


def _adjoin(one: TimeWords, other: TimeWords) -> bool:
    return min(abs(one.start - other.stop), abs(other.start - one.stop)) <= 2


def clock_times_in(text: str) -> list[time]:
    """The times of day that a text may mean. "At 7" gives two."""
    found, period = [], None
    for piece in pieces(text, describing=True):
        period = piece.says.get("period", period)
        if clock := piece.says.get("clock"):
            hour, minute, shift, padded = clock
            minutes = [each * 60 + minute + shift for each in _hours(hour, period, padded)]
            found += [time(*divmod(each % 1440, 60)) for each in minutes if hour <= 24]
            period = None
    return found


def spell_day(day: date, say: Callable[..., str]) -> str:
    weekday = say("time.weekdays").split(",")[day.weekday()]
    month = say("time.months").split(",")[day.month - 1]
    return say("time.date", weekday=weekday, day=day.day, month=month, year=day.year)


def _reply(text: str) -> Said:
    """What an answer to "when?" says. There, a number at the end is an hour."""
    said = _gather(text, strict=True)[0]
    if "clock" not in said and (hour := _LAST_NUMBER.search(in_digits(text))):
        return _gather(f"{hour.string[: hour.start()]} at {hour[1]}", strict=True)[0] | said
    return said


def _coming(said: Said, now: datetime) -> datetime:
    try:
        moment = _moment(said, now) - timedelta(seconds=said.get("early", 0))
    except (ValueError, OverflowError):
        raise Unclear("unreal") from None
    if moment <= now:
        raise Unclear("past")
    return moment


def _gather(text: str, strict: bool) -> tuple[Said, str]:
    """The first day, clock and period that a line names. Later ones are part of what to do."""
    if strict and _REPEATING.search(text):
        raise Unclear("repeat")
    said: Said = {}
    rest, end = "", 0
    for piece in pieces(text):
        between = text[end : piece.start]
        if said and _ALTERNATIVE.fullmatch(between) and strict:
            raise Unclear("several")
        # In "It starts at 4, remind me at 3", the first time is not the reminder's.
        apart = _CLAUSE_END.search(text, end, piece.start)
        again = "clock" in said and piece.says.keys() & {"clock", "span"}
        asking = _ASKING.search(text)
        if strict and again and apart and asking and asking.start() > apart.start():
            raise Unclear("several")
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
                raise Unclear("several")
            if _ZONE.match(text, piece.stop):
                raise Unclear("zone")
        said |= piece.says
        rest, end = rest + between + " " * text[piece.start : piece.stop].isascii(), piece.stop
    return said, " ".join((rest + text[end:]).split())


def _moment(said: Said, now: datetime) -> datetime:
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
        raise Unclear("when")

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
        raise Unclear("half")
    if coming[0].timestamp() != coming[0].replace(fold=1).timestamp():
        raise Unclear("shift")
    return coming[0]


def _day_within(stretch: str, day: tuple[Any, ...] | None, today: date) -> tuple[Any, ...]:
    match stretch, day:
        case "next week", ("weekday", None, index):
            return "weekday", 1, index
        case "next month", ("date", 0, 0, number):
            following = today.replace(day=1) + timedelta(31)
            return "date", following.year, following.month, number
        case "next month" | "some days", ("weekday", None, index) if index < 5:
            raise Unclear("day")
    if not day:
        raise Unclear("day")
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
                raise Unclear("order")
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
