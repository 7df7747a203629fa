"""The first page: how many questions, how they ended, how fast, how they were rated."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date

from starlette.responses import Response

from toolrouter.admin.console import sections
from toolrouter.admin.console.visit import Visit
from toolrouter.admin.records import outages
from toolrouter.storage.store import Database

_PERIODS = (7, 30, 90)


@dataclass
class Period:
    """A day, or all the days shown."""

    label: str
    counts: Counter[str] = field(default_factory=Counter)  # By kind, and by rating.
    total: int = 0
    median: float | None = None
    slow: float | None = None  # The 95th percentile.


async def overview(visit: Visit) -> Response:
    length = asked if (asked := visit.number("days")) in _PERIODS else 30
    store, model = visit.parts.store, visit.parts.model
    days, whole = await store.run(_figures, length)
    ratings = [day.counts["helpful"] + day.counts["unhelpful"] for day in days]
    return await visit.show(
        "overview",
        periods=_PERIODS,
        days=days,
        whole=whole,
        tops={
            "questions": _round_up(max(2, *(day.total for day in days))),
            "ratings": _round_up(max(2, *ratings)),
            "seconds": _round_up(max(0.01, *(day.slow or 0 for day in days))),
        },
        outages=await store.run(outages.recent),
        model=visit.records.conceal({k: getattr(model, k) for k in ("name", "state", "problem")}),
        downloaded=model.downloaded,
        embedder_problem=visit.records.conceal(visit.parts.search.loader.problem),
        gone=sum(correction.is_gone for correction in await sections.listed(visit)),
        troubles=sorted(visit.parts.status.troubles),
    )


def _figures(db: Database, length: int) -> tuple[list[Period], Period]:
    last = date.today().toordinal()
    first = last - length + 1
    days: dict[int, Period] = defaultdict(lambda: Period(""))
    whole = Period("")
    for day, kind, helpful, count in db.execute(
        "SELECT day, kind, helpful, count(*) FROM records WHERE day BETWEEN ? AND ? "
        "GROUP BY 1, 2, 3",
        [first, last],
    ):
        for period in (days[day], whole):
            period.total += count
            period.counts[kind] += count
            period.counts[{1: "helpful", 0: "unhelpful"}.get(helpful, "unrated")] += count
    _time(db, whole, "INDEXED BY records_by_pace WHERE day BETWEEN ? AND ?", first, last)
    for day in range(first, last + 1):
        days[day].label = date.fromordinal(day).isoformat()
        _time(db, days[day], "WHERE day = ?", day)
    return [days[day] for day in range(first, last + 1)], whole


def _time(db: Database, period: Period, which: str, *values: int) -> None:
    """Percentiles, by stepping down an index that is already in order."""
    sql = f"SELECT seconds FROM records {which} ORDER BY seconds DESC LIMIT 1 OFFSET ?"
    rows = [db.execute(sql, [*values, period.total // part]).fetchone() for part in (2, 20)]
    period.median, period.slow = (row[0] if row else None for row in rows)


def _round_up(value: float) -> float:
    """The top of an axis: a round number whose half is round too."""
    unit: float = 10 ** math.floor(math.log10(value))
    return next(
        step * unit for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if _fits(step * unit, value)
    )


def _fits(top: float, value: float) -> bool:
    return top >= value and (value < 2 or top % 2 == 0)
