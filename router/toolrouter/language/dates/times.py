"""Resolving time phrases to local dates and times."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import product

from toolrouter.language.dates.grammar import Clock, Day, TimeFields, TimePhrase, time_phrases
from toolrouter.language.dates.numbers import in_digits

_ALTERNATIVE = re.compile(r"\s*(?:or|and|或者?|还是|和|到|至|[-~、])\s*", re.I)
_ANOTHER_NUMBER = re.compile(r"\s*(?:or\s+|[-~]\s*)\d", re.I)
_ZONE = re.compile(r"\s*(?:UTC|GMT|[ECMP][SD]?T|CES?T|BST|JST|IST|Z)\b|[+-]\d\d:\d\d")
_REPEATING = re.compile(
    r"\bevery\s+(?:\d+ |other )?(?:\w*day|morning|evening|night|week|month|year|hour|minute)|"
    r"\b(?:daily|weekly|hourly)\s*(?:$|at\b|to\b)|每个?(?:天|日|晚|周|星期|月|年|小时|隔)",
    re.I,
)
_CLAUSE_END = re.compile(r"[,.;!] |[，。；！]")
_REMIND = re.compile(r"remind|提醒|叫我", re.I)
_STATEMENT = re.compile(r"(?:^\W*|\bme )that\b|\b(?:is|are|was|were|will be)\b", re.I)
_LAST_NUMBER = re.compile(r"(?:^|\b(?:to|it|that) )(\d\d?)(?: instead)?\W*$", re.I)
_DAY_SECONDS = 86_400
_WAKING_HOUR = 7
_PERIOD_HOURS = {"am": (0, 12), "noon": (11, 14), "pm": (12, 18), "night": (17, 24)}


class UnclearTime(Exception):
    """The text names no single future time. The message is a key of the catalogue's `[time]`."""


def parse_time(text: str, now: datetime) -> tuple[datetime, str]:
    """Return the future moment that a text names, and the text without its time words.

    Each further line of the text corrects or completes the first. Times are naive and local.
    """
    first, *replies = text.split("\n")
    fields, rest = _parse_line(first, strict=not replies)
    for reply in replies:
        newer = _parse_reply(reply)
        span = fields.pop("span", 0)
        if "span" in newer:
            fields = {key: value for key, value in fields.items() if key == "early"}
        elif span > 0 and not span % _DAY_SECONDS:  # After "in two days", "at 7" keeps that day.
            fields["day"] = ("in", span // _DAY_SECONDS)
        fields |= newer
    return _resolve_future(fields, now), rest


def reschedule(due: datetime, text: str, now: datetime) -> datetime:
    """Move `due` to the last day or time that the text names, keeping what it does not state."""
    fields = _parse_reply(_from_last_time(text.rpartition("\n")[2]))
    if not fields:
        raise UnclearTime("when")
    clock = fields.get("clock")
    if not fields.keys() & {"clock", "period", "span"}:
        fields["clock"] = Clock(due.hour, due.minute, is_24_hour=True)
    elif clock and "period" not in fields:
        # Without am or pm, take the hour nearest to the old one, but never move into the night.
        hours = _candidate_hours(clock, None)
        if due.hour >= _WAKING_HOUR:
            hours = [hour for hour in hours if hour >= _WAKING_HOUR] or hours
        hour = min(hours, key=lambda candidate: abs(candidate - due.hour))
        fields["clock"] = clock._replace(hour=hour, is_24_hour=True)
    if due.date() > now.date() and not fields.keys() & {"day", "span", "within"}:
        fields["day"] = ("date", due.year, due.month, due.day)
    return _resolve_future(fields, now)


def without_times(text: str) -> str:
    """The text with a space in place of each time phrase."""
    for phrase in reversed(time_phrases(text, describing=True)):
        text = f"{text[: phrase.start].rstrip()} {text[phrase.stop :].lstrip()}"
    return text


def days_in(text: str, today: date) -> list[date]:
    """The days that a text names unambiguously. One with no year is the next such day."""
    phrases = [phrase for phrase in time_phrases(text, describing=True) if "day" in phrase.fields]
    dates = [phrase for phrase in phrases if phrase.fields["day"][0] == "date"]
    found = []
    for phrase in phrases:
        day = phrase.fields["day"]
        # In "Monday 11 January" the weekday belongs to the date.
        if day[0] == "weekday" and any(_are_adjacent(phrase, other) for other in dates):
            continue
        with suppress(UnclearTime, ValueError):
            found.append(_candidate_days(day, today)[0])
    return list(dict.fromkeys(found))


def hours_in(text: str) -> list[int]:
    """The hours that "in the evening" and the like cover. Empty if the text has a clock time."""
    phrases = time_phrases(text, describing=True)
    if any("clock" in phrase.fields for phrase in phrases):
        return []
    periods = [phrase.fields["period"] for phrase in phrases if "period" in phrase.fields]
    return [hour for period in periods for hour in range(*_PERIOD_HOURS[period])]


def _are_adjacent(one: TimePhrase, other: TimePhrase) -> bool:
    return min(abs(one.start - other.stop), abs(other.start - one.stop)) <= 2


def clock_times_in(text: str) -> list[time]:
    """The times of day that a text may mean. "At 7" gives two."""
    found, period = [], None
    for phrase in time_phrases(text, describing=True):
        period = phrase.fields.get("period", period)
        if clock := phrase.fields.get("clock"):
            for hour in _candidate_hours(clock, period) if clock.hour <= 24 else ():
                minutes = (hour * 60 + clock.minute + clock.offset) % (24 * 60)
                found.append(time(*divmod(minutes, 60)))
            period = None
    return found


def format_date(day: date, say: Callable[..., str]) -> str:
    weekday = say("time.weekdays").split(",")[day.weekday()]
    month = say("time.months").split(",")[day.month - 1]
    return say("time.date", weekday=weekday, day=day.day, month=month, year=day.year)


def _from_last_time(text: str) -> str:
    """The text from its last run of time words: "4 pm" in "move the 3 pm one to 4 pm"."""
    bare_hour = re.search(r"(?<!\S)\d\d?(?: instead)?\W*$", text)
    starts = [bare_hour.start()] if bare_hour else []
    for phrase in reversed(time_phrases(text)):
        if not starts or phrase.stop >= starts[-1] - 1:
            starts.append(phrase.start)
    return text[min(starts) :] if starts else ""


def _parse_reply(text: str) -> TimeFields:
    """Parse an answer to "when?", in which a bare number at the end is an hour."""
    fields = _parse_line(text, strict=True)[0]
    if "clock" not in fields and (hour := _LAST_NUMBER.search(in_digits(text))):
        reworded = f"{hour.string[: hour.start()]} at {hour[1]}"
        return _parse_line(reworded, strict=True)[0] | fields
    return fields


def _resolve_future(fields: TimeFields, now: datetime) -> datetime:
    try:
        moment = _resolve(fields, now) - timedelta(seconds=fields.get("early", 0))
    except (ValueError, OverflowError):
        raise UnclearTime("unreal") from None
    if moment <= now:
        raise UnclearTime("past")
    return moment


def _parse_line(text: str, strict: bool) -> tuple[TimeFields, str]:
    """The first day, clock and period that a line names, and the line without them.

    With `strict`, a line that does not name exactly one local time is refused.
    """
    if strict and _REPEATING.search(text):
        raise UnclearTime("repeat")
    fields: TimeFields = {}
    rest, end = "", 0
    for phrase in time_phrases(text):
        if strict and fields and _is_second_time(text, end, phrase, fields):
            raise UnclearTime("several")
        if _is_in_subject(text, end, phrase, fields):
            continue
        if strict and "clock" in phrase.fields:
            if _ZONE.match(text, phrase.stop):
                raise UnclearTime("zone")
            if _ANOTHER_NUMBER.match(text, phrase.stop):  # As in "at 3 or 4".
                raise UnclearTime("several")
        fields |= phrase.fields
        gap = " " if text[phrase.start : phrase.stop].isascii() else ""
        rest += text[end : phrase.start] + gap
        end = phrase.stop
    return fields, " ".join((rest + text[end:]).split())


def _is_second_time(text: str, end: int, phrase: TimePhrase, fields: TimeFields) -> bool:
    """Whether the phrase competes with the `fields`, which were parsed from `text[:end]`.

    It does in "at 3 or at 4", and in "It starts at 4, remind me at 3".
    """
    if _ALTERNATIVE.fullmatch(text, end, phrase.start):
        return True
    is_another = "clock" in fields and bool(phrase.fields.keys() & {"clock", "span"})
    clause_end, remind = _CLAUSE_END.search(text, end, phrase.start), _REMIND.search(text)
    return bool(is_another and clause_end and remind and remind.start() > clause_end.start())


def _is_in_subject(text: str, end: int, phrase: TimePhrase, fields: TimeFields) -> bool:
    """Whether the phrase belongs to a reminder's subject, given the `fields` of `text[:end]`."""
    has_exact_span = fields.get("span", 0) % _DAY_SECONDS != 0
    is_span_after_clock = "span" in phrase.fields and "clock" in fields
    if has_exact_span or is_span_after_clock or fields.keys() & phrase.fields.keys():
        return True
    if "early" in phrase.fields:
        return False
    between = text[end : phrase.start]
    if "clock" in fields and between.strip() and not text[phrase.start].isascii():
        return True  # In "三点提醒我晚上吃药", the evening is when to take the medicine.
    # In "at 5 that the meeting is on Friday", the day is the meeting's.
    return bool(fields.keys() & {"clock", "span"} and _STATEMENT.search(between))


def _resolve(fields: TimeFields, now: datetime) -> datetime:
    day = fields.get("day")
    if "span" in fields:
        span = fields["span"]
        if span % _DAY_SECONDS:  # Elapsed time, which daylight saving must not change.
            return datetime.fromtimestamp(now.timestamp() + span)
        if not fields.keys() & {"clock", "period"}:
            return now + timedelta(seconds=span)
        day = ("in", span // _DAY_SECONDS)
    if "within" in fields:
        day = _day_within(fields["within"], day, now.date())
    period = fields.get("period")
    clock = fields.get("clock", Clock(12) if period == "noon" else None)
    if not clock:
        raise UnclearTime("when")
    if clock.hour > 24 or clock.minute > 59:
        raise UnclearTime("unreal")
    return _next_occurrence(clock, period, day, now)


def _next_occurrence(clock: Clock, period: str | None, day: Day | None, now: datetime) -> datetime:
    """The first moment after `now` that the words may mean, or the latest if all have passed."""
    hours, minutes = _candidate_hours(clock, period), clock.minute + clock.offset
    moments = [
        datetime.combine(candidate, time()) + timedelta(hours=hour, minutes=minutes)
        for candidate in _candidate_days(day, now.date())
        for hour in hours
    ]
    if len(hours) > 1:  # A bare "3" is not 3 am, unless that is soon.
        soon = now + timedelta(hours=3)
        moments = [
            moment for moment in moments if moment.hour >= _WAKING_HOUR or now < moment <= soon
        ]
    future = [moment for moment in moments if moment > now]
    if not future:
        return moments[-1]
    first, *later = future
    fits_am_and_pm = any(moment.date() == first.date() for moment in later)
    if day and first.date() != now.date() and fits_am_and_pm:
        raise UnclearTime("half")
    if first.timestamp() != first.replace(fold=1).timestamp():
        raise UnclearTime("shift")  # Daylight saving skips or repeats this time.
    return first


def _day_within(days: str, day: Day | None, today: date) -> Day:
    """Place a day in a range of days, as in "next week on Friday"."""
    match days, day:
        case "next week", ("weekday", None, index):
            return "weekday", 1, index
        case "next month", ("date", 0, 0, number):
            following = today.replace(day=1) + timedelta(31)
            return "date", following.year, following.month, number
        case "next month" | "some days", ("weekday", None, index) if index < 5:
            raise UnclearTime("day")
    if not day:
        raise UnclearTime("day")
    return day


def _candidate_hours(clock: Clock, period: str | None) -> list[int]:
    """The hours after the day's midnight that the words may mean."""
    hour = clock.hour
    if hour > 12:
        return [hour]
    if period == "night":  # "Tonight at 1" is after midnight.
        return [hour % 12 + (24 if hour % 12 < 5 else 12)]
    if period == "noon":
        return [hour if hour > 9 else hour + 12]
    if period:
        return [hour % 12 + (12 if period == "pm" else 0)]
    return [hour] if clock.is_24_hour or hour == 0 else [hour % 12, hour % 12 + 12]


def _candidate_days(day: Day | None, today: date) -> list[date]:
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
                raise UnclearTime("order")
            return _candidate_days(("date", year, min(one, other), max(one, other)), today)
        case ("date", year, month, number):
            return [_next_date(year, month, number, today)]
    return [today + timedelta(days) for days in (-1, 0, 1)]


def _next_date(year: int, month: int, number: int, today: date) -> date:
    """The next date with this day number. A year or month of 0 matches any."""
    if year:
        return date(year, month, number)
    months = [month] if month else range(1, 13)
    for year_and_month in product((today.year, today.year + 1), months):
        with suppress(ValueError):  # Not every month has the day.
            if (found := date(*year_and_month, number)) >= today:
                return found
    raise ValueError
