"""Checking a model's links and numbers against what it was given."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from itertools import chain, combinations, permutations, product

from toolrouter.agent.arithmetic import written_results
from toolrouter.agent.identifiers import contains_token
from toolrouter.agent.quantities import (
    CURRENCIES,
    Quantity,
    prepare,
    quantities_in,
    spelled_quantities_in,
    split_clock_times,
)
from toolrouter.language.dates.grammar import MONTHS, time_phrases
from toolrouter.language.dates.numbers import in_digits
from toolrouter.language.detection import language_of

_LINK = re.compile(
    r"(?:https?://|www\.)[!#-&*-;=?-Z_a-z~]+|(?<![\w.+-])[\w.+-]+@\w[\w.-]+|(?<=\]\()[^)\s]+"
    r"|(?<![\w.@-])[a-z\d][a-z\d.-]*\.(?:com|org|net|io|cn|example)\b(?:/[\w./-]*)?",
    re.IGNORECASE | re.ASCII,
)
_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)
_NUMBERING = re.compile(r"^[ \t#*]*\d{1,2}[.)、](?!\d)(?=\s*\S)|\[\d{1,2}\]", re.MULTILINE)
_CODE = re.compile(r"(?<![a-z\d])[a-z]+[-_]?\d[a-z\d]*(?:[-_.]?\d[a-z\d]*)*", re.ASCII)  # B501
# A count or a rate in a product, which the answer's own sum then has to bear out.
_FACTOR = re.compile(r"(?<![^\s(=+])(\d{1,2}) ?×(?! ?\d+ ?×)|× ?(\d{1,2}|0\.\d+)(?= ?[=)+])")
_IN_DIGITS = re.compile(r"\d[\d.,]* ?(?:thousand|million|billion|[千万亿])?")
_MONTH = re.compile(rf"\b(?:{'|'.join(MONTHS)})")
_MINUTES_PER_DAY = 1440
# With more numbers than this to pick from, some sum of them would match nearly any number.
_MAX_OPERANDS = 12
_MONTH_ENDS = (0, 28, 30, 31, -28, -30, -31)  # A span of days may cross one.
_DATE = re.compile(
    rf"\d{{4}}-\d\d-(\d\d)|\d月(\d\d?)|(\d\d?)\S{{0,2}} {_MONTH.pattern}"
    rf"|{_MONTH.pattern}\S* (\d\d?)\b"
)
_NUMBERED_MONTH = re.compile(r"(?<=\d[-/.])\d\d?(?!\d)|(?<!\d)\d\d?(?= ?月|[-/.]\d)")
_PERIODS = (7.0, 12.0, 52.0, 365.0)  # What turns a price for one period into that for another.


@dataclass(frozen=True)
class _Parsed:
    quantities: list[Quantity]
    operands: list[Quantity]  # Those that are no part of a date.
    times: frozenset[int]
    days: frozenset[int]  # Of the month, in its dates.
    months: frozenset[float]


class FactChecker:
    """Checks an answer sentence by sentence. All calls are blocking."""

    def __init__(
        self, results: Sequence[str], context: Sequence[str], question: str, rows: int = 0
    ) -> None:
        """`results` are this turn's. `context` is all else that the model could take facts from.

        `rows` is how many lines the tools listed. The model may count up to so many of them.
        """
        self._rows = rows
        self._written_results: list[float] = []  # Of the sums that the answer has written out.
        self._results, self._question = list(results), question
        self._texts = [*results, *context, question]
        self._stated: list[Quantity] = []  # So far in the answer, which later sums may build on.

    def problem(self, sentence: str) -> str:
        """The first link or number that no source supports, or else an empty text."""
        for link in _LINK.findall(sentence):
            if _bare_link(link) not in self._links:
                return f"link {link}"
        text = prepare(_NUMBERING.sub(" ", _LINK.sub(" ", _CODE_BLOCK.sub(" ", sentence))))
        # A code that a source has is removed. Any other is marked with "!", to be found below.
        text = _CODE.sub(lambda code: " " if self._has_code(code[0]) else f" {code[0]}!", text)
        language = language_of(sentence)
        text, problem = self._without_dates(text)
        if problem:
            return problem
        times, without_times = split_clock_times(text)
        for minutes in times:
            if not self._is_known_time(minutes):
                return f"time {min(minutes) // 60}:{min(minutes) % 60:02}"
        unknown = re.search(rf"({_CODE.pattern})!", without_times)
        if unknown and not quantities_in(unknown[1]):  # "EUR12" is an amount.
            return f"code {unknown[1]}"
        # A number in words counts only with a unit: "one" is as often a pronoun.
        in_words = _IN_DIGITS.sub(" ", without_times)
        spelled = quantities_in(split_clock_times(in_digits(in_words, language))[1])
        # A count, in words or beside a multiplication sign, is the working of a sum.
        factors = quantities_in(" ; ".join(map("".join, _FACTOR.findall(without_times))))
        self._stated += [*factors, *(count for count in spelled if not count.units)]
        self._written_results += written_results(without_times)
        claims = [claim for claim in quantities_in(without_times) if claim not in factors]
        claims += [claim for claim in spelled if claim.units and claim.values != {1}]
        return self._unsupported(list(dict.fromkeys(claims)))

    def _without_dates(self, text: str) -> tuple[str, str]:
        """The text without its dates, and what is wrong with one. A date is never a sum."""
        for phrase in reversed(time_phrases(text, describing=True)):
            kind, *parts = phrase.fields.get("day", ("",))
            if kind != "date":
                continue
            year, month, day = parts
            # The date may be a given one plus or minus a span, as in "14 days after 3 May".
            spans = _amounts([*self._stated, *quantities_in(text)], "time")
            spans += _amounts(_parse(self._question).operands, "time")
            starts = [
                day + sign * span + wrap
                for span in spans
                for sign in (1, -1)
                for wrap in _MONTH_ENDS
            ]
            sources = [_parse(source) for source in self._texts]
            known_days = {known for source in sources for known in source.days}
            known_months = {0, *(known for source in sources for known in source.months)}
            is_given = month in known_months and self._is_given(Quantity(frozenset([day])))
            if not is_given and not known_days.intersection(starts):
                return text, f"date {text[phrase.start : phrase.stop]}"
            text = f"{text[: phrase.start]} {year or ''} {text[phrase.stop :]}"
        return text, ""

    def _unsupported(self, claims: list[Quantity]) -> str:
        """Name the first number that is neither given nor can be calculated from given ones."""
        derived = [claim for claim in claims if not self._is_given(claim)]
        self._stated += [claim for claim in claims if claim not in derived]
        while derived:
            if not (solved := [claim for claim in derived if self._is_derived(claim)]):
                return f"number {min(derived[0].values):g}"
            self._stated += solved
            derived = [claim for claim in derived if claim not in solved]
        return ""

    @cached_property
    def _links(self) -> set[str]:
        links = {_bare_link(link) for text in self._texts for link in _LINK.findall(text)}
        paths = {
            path for text in self._texts for path in re.findall(r"(?<![\w/])/[\w./#?=-]+", text)
        }
        links |= set(map(_bare_link, paths))
        # A link may be shortened to its page or its host.
        return links | {re.split(mark, link)[0] for link in links for mark in ("#", r"(?<=.)/")}

    @cached_property
    def _given(self) -> list[Quantity]:
        return [quantity for text in self._texts for quantity in _parse(text).quantities]

    def _has_code(self, code: str) -> bool:
        return any(contains_token(text, code) or code in text.casefold() for text in self._texts)

    def _is_given(self, claim: Quantity) -> bool:
        if any(_agrees(claim, given) for given in self._given):
            return True
        # A table's cell or a JSON field has no unit beside it, so it supports any unit.
        operands = [operand for text in self._texts for operand in _parse(text).operands]
        is_given_bare = any(claim.values & given.values for given in operands if not given.units)
        return is_given_bare and not self._has_other_unit(claim)

    def _has_other_unit(self, claim: Quantity) -> bool:
        """Whether the number is given, and with a unit that the claim's may have replaced."""
        kinds = _kinds(claim)
        return any(claim.values & given.values and kinds & _kinds(given) for given in self._given)

    def _is_known_time(self, minutes: frozenset[int]) -> bool:
        known = {time for text in self._texts for time in _parse(text).times}
        hours = {value * 60 for given in self._given if not given.units for value in given.values}
        if minutes & known or any(time in hours or time - 12 * 60 in hours for time in minutes):
            return True
        spans = [span * _MINUTES_PER_DAY for span in _amounts(self._operands(), "time")]
        return any(
            _close(abs(time - start), span)
            for time, start, span in product(minutes, known, spans[:_MAX_OPERANDS])
        )

    def _operands(self) -> list[Quantity]:
        """The numbers that a calculation may use: first those in the answer or the question."""
        asked = _parse(self._question).operands
        found = [quantity for text in self._results for quantity in _parse(text).operands]
        return list(dict.fromkeys([*self._stated, *asked, *found]))

    def _is_derived(self, claim: Quantity) -> bool:
        """Whether it counts the listed rows, or follows from given numbers by simple arithmetic."""
        if not claim.units and any(value in range(self._rows + 1) for value in claim.values):
            return True
        for result, value in product(self._written_results, claim.values):
            if _close(result, value, rounded=True) and not self._has_other_unit(claim):
                return True
        in_view = list(dict.fromkeys([*self._stated, *_parse(self._question).operands]))
        in_view, operands = in_view[-_MAX_OPERANDS:], self._operands()
        if self._has_other_unit(claim):  # Probably a wrong unit, unless the answer shows its sum.
            operands = in_view
        for dimension, size in claim.units or {("", 1)}:
            if dimension == "percent":
                results = _shares(operands if len(operands) <= _MAX_OPERANDS else in_view)
            else:
                is_few = len(_amounts(operands, dimension)) <= _MAX_OPERANDS
                # Where the working is shown, the result has to follow from it.
                shows_working = bool(dimension) and len(_amounts(self._stated, dimension)) > 1
                amounts = operands if is_few and not shows_working else in_view
                results = _totals(dimension, amounts, in_view)
                if dimension and not shows_working:
                    results = chain(results, _balances(_amounts(amounts, dimension)))
            if dimension == "time":
                results = chain(results, self._durations())
            for result in results:
                if any(_close(result / size, value, rounded=True) for value in claim.values):
                    return True
        return False

    def _durations(self) -> list[float]:
        """In days, between two times of day or two dates."""
        parsed = [_parse(text) for text in (*self._results, self._question)]
        times = {time / _MINUTES_PER_DAY for text in parsed for time in text.times}
        days = {date.today().day, *(day for text in parsed for day in text.days)}
        few = [points for points in (times, days) if len(points) <= _MAX_OPERANDS]
        return [abs(a - b) for points in few for a, b in combinations(points, 2)]


def _shares(operands: list[Quantity]) -> Iterator[float]:
    """The percentages that two like amounts, or two other percentages, can give."""
    percentages = _amounts(operands, "percent")
    yield from (100 - share for share in percentages)
    yield from (a + sign * b for a, b in permutations(percentages, 2) for sign in (1, -1))
    for a, b in _like_pairs(operands):
        for share in (a / b * 100, abs(a - b) / b * 100):
            yield from (share, round(share))


def _totals(dimension: str, operands: list[Quantity], in_view: list[Quantity]) -> Iterator[float]:
    """What a few steps of arithmetic on the operands can give, in one dimension."""
    amounts = _amounts(operands, dimension)
    if dimension and not amounts:  # A table's cell or a JSON field has no unit beside it.
        amounts = _amounts(operands, "")[:_MAX_OPERANDS]
    others = [quantity for quantity in in_view if dimension not in dict(quantity.units)]
    counts = {value for quantity in others for value in quantity.values if value}
    if any(quantity.per for quantity in operands) and dimension != "time":
        counts |= set(_PERIODS)
    factors = counts | {a * b for a, b in combinations(counts, 2)} if dimension else counts
    if dimension:  # Scaled, as a recipe for 12 is to 24.
        bare = _amounts(operands, "")[:_MAX_OPERANDS]
        factors |= {
            count / other for count in counts for other in bare if other and count % other == 0
        }
    else:
        yield from (a / b for a, b in _like_pairs(in_view))
    multiples = [amount * count for amount, count in product(amounts, counts)]
    yield from (amount * factor for amount, factor in product(amounts, factors))
    yield from (amount / count for amount, count in product(amounts, counts))
    yield from (abs(a - b) for a, b in combinations(amounts, 2))
    yield from (sum(some) for size in (2, 3) for some in combinations(amounts, size))
    yield from (sum(amounts), sum(amounts) / max(len(amounts), 1))
    if dimension:
        yield from (abs(a + sign * b) for a, b in product(multiples, amounts) for sign in (1, -1))
    for amount, percent in product([*amounts, *multiples], _amounts(operands, "percent")[:4]):
        yield from (amount * share / 100 for share in (percent, 100 + percent, 100 - percent))


def _balances(amounts: list[float]) -> Iterator[float]:
    """What is left of some amounts when another is taken off."""
    yield from (a + b - c for a, b, c in permutations(amounts[:6], 3))
    yield from (abs(sum(amounts) - 2 * amount) for amount in amounts)


def _like_pairs(operands: list[Quantity]) -> Iterator[tuple[float, float]]:
    for first, second in permutations(operands, 2):
        if first.units == second.units:
            yield from ((a, b) for a, b in product(first.values, second.values) if b)


def _amounts(quantities: list[Quantity], dimension: str) -> list[float]:
    """The values in a dimension, in its base unit. The empty dimension is that of bare numbers."""
    amounts = []
    for quantity in quantities:
        sizes = dict(quantity.units or {("", 1)})
        if dimension in sizes:
            amounts += [value * sizes[dimension] for value in quantity.values]
    return list(dict.fromkeys(amounts))


def _agrees(claim: Quantity, given: Quantity) -> bool:
    if not claim.units:
        return bool(claim.values & given.values)
    if claim.per and given.per and claim.per != given.per:
        return False
    return any(
        _close(value * size, other * other_size)
        for (dimension, size), (other_dimension, other_size) in product(claim.units, given.units)
        if dimension == other_dimension
        for value, other in product(claim.values, given.values)
    )


def _kinds(quantity: Quantity) -> set[str]:
    return {"money" if name in CURRENCIES else name for name, _ in quantity.units}


def _close(result: float, claimed: float, rounded: bool = False) -> bool:
    if rounded and claimed != int(claimed):
        return round(result, len(str(claimed).partition(".")[2])) == claimed
    return math.isclose(result, claimed, rel_tol=1e-6)


@lru_cache(maxsize=256)
def _parse(text: str) -> _Parsed:
    prepared = prepare(_NUMBERING.sub(" ", _LINK.sub(" ", text)))
    language = language_of(text)
    times, rest = split_clock_times(prepared)
    spelled_times, _ = split_clock_times(in_digits(prepared, language))
    months = {MONTHS.index(name) + 1.0 for name in _MONTH.findall(prepared)}  # "1月" for January
    undated = _DATE.sub(" ", rest)
    operands = [*quantities_in(undated), *spelled_quantities_in(undated, language)]
    date_parts = quantities_in(" ".join(found[0] for found in _DATE.finditer(rest)))
    date_parts += [Quantity(frozenset([month])) for month in months]
    return _Parsed(
        quantities=list(dict.fromkeys([*operands, *date_parts])),
        operands=list(dict.fromkeys(operands)),
        times=frozenset().union(*times, *spelled_times),
        days=frozenset(int("".join(parts)) for parts in _DATE.findall(rest)),
        months=frozenset([*months, *map(float, _NUMBERED_MONTH.findall(prepared))]),
    )


def _bare_link(link: str) -> str:
    return re.sub(r"^(?:https?://|mailto:|tel:)?(?:www\.)?", "", link.lower()).rstrip(".,;:!?/*")
