"""The Overview page: what awaits review, token use, and the figures of the last days."""

import asyncio
import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import date

from starlette.responses import Response

from toolrouter.admin.console.pages.corrections import list_corrections
from toolrouter.admin.console.pages.gaps import group_latest
from toolrouter.admin.console.parts import Parts
from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.admin.records import gaps, opened_sections, outages
from toolrouter.storage.store import Database

_PERIODS = (7, 30, 90)  # Days.
_RATINGS = {1: "helpful", 0: "unhelpful", None: "unrated"}


@dataclass
class Stats:
    """The figures of one day, or of the whole period."""

    label: str
    counts: Counter[str] = field(default_factory=Counter)  # By kind, and by rating.
    total: int = 0
    median: float | None = None  # Seconds to answer.
    p95: float | None = None


async def show(request: ConsoleRequest) -> Response:
    parts, length = request.parts, request.number("days")
    model, redact = parts.model, parts.records.redact
    to_review = await _to_review(parts)
    days, period = await parts.store.run(_stats, length if length in _PERIODS else 30)
    ratings = [day.counts["helpful"] + day.counts["unhelpful"] for day in days]
    return await request.render(
        "overview",
        to_review=to_review,
        budget=parts.budget,
        periods=_PERIODS,
        days=days,
        period=period,
        axis_tops={
            "questions": _axis_top(max(2, *(day.total for day in days))),
            "ratings": _axis_top(max(2, *ratings)),
            "seconds": _axis_top(max(0.01, *(day.p95 or 0 for day in days))),
        },
        outages=await parts.store.run(outages.recent),
        model=redact({"name": model.name, "state": model.state, "problem": model.problem}),
        downloaded=model.downloaded,
        embedder_problem=redact(parts.search.loader.problem),
        troubles=sorted(parts.status.troubles),
    )


async def _to_review(parts: Parts) -> dict[str, int]:
    """How many things of each kind wait for the owner."""
    await group_latest(parts)
    gap_count, _ = await parts.store.run(gaps.count)
    if not parts.indexer:
        return {"gaps": gap_count}
    corrections = await asyncio.to_thread(list_corrections, parts.search)
    reports = await asyncio.to_thread(parts.indexer.reports)
    return {
        "gaps": gap_count,
        "opened": len(await parts.store.run(opened_sections.most_opened)),
        "gone": sum(correction.is_gone for correction in corrections),
        "failed": sum(len(report.failed) for report in reports),
    }


def _stats(db: Database, length: int) -> tuple[list[Stats], Stats]:
    """The figures of each of the last `length` days, and of all of them together."""
    last = date.today().toordinal()
    first = last - length + 1
    days = {day: Stats(date.fromordinal(day).isoformat()) for day in range(first, last + 1)}
    period = Stats("")
    rows = db.execute(
        "SELECT day, kind, helpful, count(*) FROM records WHERE day BETWEEN ? AND ? "
        "GROUP BY 1, 2, 3",
        [first, last],
    )
    for day, kind, helpful, count in rows:
        for stats in (days[day], period):
            stats.total += count
            stats.counts[kind] += count
            stats.counts[_RATINGS[helpful]] += count
    _add_latency(db, period, "INDEXED BY records_by_pace WHERE day BETWEEN ? AND ?", first, last)
    for day, stats in days.items():
        _add_latency(db, stats, "WHERE day = ?", day)
    return list(days.values()), period


def _add_latency(db: Database, stats: Stats, clause: str, *values: int) -> None:
    """Read the percentiles from an index that is sorted by time taken."""
    sql = f"SELECT seconds FROM records {clause} ORDER BY seconds DESC LIMIT 1 OFFSET ?"

    def nth_slowest(offset: int) -> float | None:
        row = db.execute(sql, [*values, offset]).fetchone()
        return row[0] if row else None

    stats.median, stats.p95 = nth_slowest(stats.total // 2), nth_slowest(stats.total // 20)


def _axis_top(value: float) -> float:
    """The smallest round number that is at least the value, and whose half is round too."""
    unit: float = 10 ** math.floor(math.log10(value))
    tops = [step * unit for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10)]
    return next(top for top in tops if top >= value and (value < 2 or top % 2 == 0))
