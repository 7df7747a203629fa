"""Bringing the index in step with one source."""

import time
from collections import Counter
from collections.abc import Callable, Iterable

from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.outcomes import Failed, Gone, Outcome, Skipped, Unchanged, Vanished
from toolrouter.ingest.reports import Report
from toolrouter.search import Page, Search

_BATCH_PAGES, _BATCH_SECONDS = 200, 1.0
_MANY_MISSING = 6
_MOST_LEFT_OUT = 1000  # Named in a report.
DAYS_UNCONFIRMED = 7  # After which a page that cannot be read is no longer quoted.


class Refresh:
    """A first reading is stored in batches, so that search works early. Any other is stored at
    its end, all or nothing, but for what was withdrawn: that goes whatever else happens."""

    def __init__(self, report: Report, knowledge: Search) -> None:
        self._report, self._knowledge = report, knowledge
        self.known = knowledge.stamps(report.source)
        self._fresh: list[Page] = []
        self._restamped: dict[str, Json] = {}
        self._staying: set[str] = set()
        self._lost: dict[str, str] = {}  # Pages that were readable and are not, with the reason.
        self._missing: dict[str, str] = {}  # Likewise, for those still linked but not found.
        self._left_out: set[str] = set()
        self._withdrawn: set[str] = set()
        self._vanished: set[str] = set()
        self._confirmed: set[str] = set()

    def run(self, outcomes: Iterable[Outcome], stored: Callable[[], None]) -> None:
        """Fill in the report. Raises `ToolrouterError` where the source cannot be believed."""
        try:
            self._read(outcomes, stored)
            self._judge()
        except ToolrouterError as exc:
            self._report.is_refused = isinstance(exc, SettingsError)
            self._fresh, self._restamped = [], {}
            self._report.unchanged = 0
            self._store(self._withdrawn | self._overdue(self.known.keys() - self._withdrawn))
            raise
        overdue = self._overdue(self._staying - self._confirmed)
        self._store((self.known.keys() - self._staying) | overdue)
        stored()

    def _read(self, outcomes: Iterable[Outcome], stored: Callable[[], None]) -> None:
        due = time.monotonic() + _BATCH_SECONDS
        for outcome in outcomes:
            self._take(outcome)
            is_due = len(self._fresh) >= _BATCH_PAGES or time.monotonic() > due
            if not self.known and self._fresh and is_due:
                self._store(set())
                stored()
                due = time.monotonic() + _BATCH_SECONDS

    def _take(self, outcome: Outcome) -> None:
        page, old = outcome.page, self.known.get(outcome.page)
        match outcome:
            case Failed(_, reason, temporary, outdated):
                self._report.failed.append((page, reason))
                if old is not None:
                    self._lost[page] = reason
                    self._staying.update([page] if temporary else [])
                    if outdated:
                        self._report.problem = f"{page} can no longer be read: it {reason}."
            case Vanished():
                self._vanished.add(page)
            case Gone() if old is None:  # A known page is just removed.
                self._report.dead_links.append(page)
            case Gone(_, reason, suspicious=True):
                self._missing[page] = reason
            case Skipped(_, reason, suspicious):
                self._left_out.add(page)
                if len(self._report.left_out) < _MOST_LEFT_OUT:
                    self._report.left_out.append((page, reason))
                if old is not None and suspicious:
                    self._lost[page] = reason
                elif old is not None:
                    self._withdrawn.add(page)
            case Page(stamp=stamp) if not old or not _reads_the_same(old, stamp):
                self._fresh.append(outcome)
                self._confirmed.add(page)
                self._staying.add(page)
            case Page(stamp=stamp) | Unchanged(stamp=stamp):
                self._report.unchanged += 1
                self._staying.add(page)
                self._confirmed.add(page)
                if (stamp := _without_doubts(stamp)) != old:
                    self._restamped[page] = stamp

    def _judge(self) -> None:
        """Tell an outage from a few bad pages."""
        if len(self._missing) >= _MANY_MISSING:  # A broken deployment, if it is most of the site.
            self._lost |= self._missing
        report, lost = self._report, len(self._lost)
        readable = len(self._fresh) + len(report.added) + report.unchanged
        if not readable and not (self.known and self.known.keys() <= self._withdrawn):
            causes = (
                report.failed
                or report.left_out
                or [(each, "is not found") for each in report.dead_links]
            )
            raise ToolrouterError(f"No page could be read. {_commonest(causes)}")
        if self._may_be_mid_deploy():
            raise ToolrouterError(
                f"{len(self._vanished)} of {len(self.known)} files are missing, as in the middle "
                "of a deploy. They go if the next refresh finds the same."
            )
        # On a site of two, a notice on both pages reads as one changed page and one copy of it.
        is_notice = readable == len(self._fresh) == 1 and self._left_out & self._lost.keys()
        outage = f"{lost} of {len(self.known)} pages can no longer be read. "
        if is_notice or (lost >= 2 and lost * 2 > len(self.known)):
            raise ToolrouterError(outage + _commonest(self._lost.items()))
        # Copies aside: a few pages may rightly have been merged.
        failed = [(page, reason) for page, reason in report.failed if page in self._lost]
        if len(failed) >= max(3, len(self.known) // 20):
            report.problem = outage + _commonest(failed)
            self._staying.update(page for page, _ in failed)

    def _may_be_mid_deploy(self) -> bool:
        is_large = len(self._vanished) >= max(_MANY_MISSING, len(self.known) / 5)
        before = {page for page, stamp in self.known.items() if "vanished" in stamp}
        return is_large and self._vanished != before

    def _overdue(self, kept: set[str]) -> set[str]:
        """Note since when each page that stays has gone unconfirmed, and give the stale ones."""
        now, overdue = time.time(), set()
        for page in kept & self.known.keys():
            old = self.known[page]
            stamp = _without_doubts(old)
            if page not in self._confirmed:
                stamp["unconfirmed"] = old.get("unconfirmed", now)
                stamp |= {"vanished": True} if page in self._vanished else {}
            if now - stamp.get("unconfirmed", now) > DAYS_UNCONFIRMED * 86_400:
                overdue.add(page)
            elif stamp != old:
                self._restamped[page] = stamp
        return overdue

    def _store(self, removed: set[str]) -> None:
        report = self._report
        if self._fresh or removed or self._restamped:
            self._knowledge.update(report.source, self._fresh, sorted(removed), self._restamped)
        for page in self._fresh:
            (report.changed if page.page in self.known else report.added).append(page.page)
        report.removed, self._fresh = sorted(removed), []
        for name in removed:
            del self.known[name]


def _without_doubts(stamp: Json) -> Json:
    return {key: value for key, value in stamp.items() if key not in ("unconfirmed", "vanished")}


def _reads_the_same(old: Json, new: Json) -> bool:
    return all(old.get(key) == new[key] for key in ("content", "facts")) and bool(
        old.get("private")
    ) == bool(new.get("private"))


def _commonest(failures: Iterable[tuple[str, str]]) -> str:
    reasons = dict(failures)
    if not reasons:
        return "Check the source, and the settings `include` and `exclude`."
    [(reason, _)] = Counter(reasons.values()).most_common(1)
    example = next(page for page in reasons if reasons[page] == reason)
    return f"For one, {example} {reason}."
