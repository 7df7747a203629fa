"""Bringing the index in step with one source."""

import time
from collections import Counter
from collections.abc import Callable, Iterable

from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.outcomes import (
    OUT_OF_MEMORY,
    Failed,
    Gone,
    Outcome,
    Skipped,
    Unchanged,
    Vanished,
)
from toolrouter.ingest.reports import Report
from toolrouter.search import Page, Search

_BATCH_PAGES, _BATCH_SECONDS = 200, 1.0
_MANY_MISSING = 6
_MOST_LEFT_OUT = 1000  # Named in a report.
DAYS_UNCONFIRMED = 7  # After which a page that cannot be read is no longer quoted.
_DOUBTS = ("unconfirmed", "vanished", "emptied")  # What a stamp notes of failed readings.


class Refresh:
    """A first reading is stored in batches, so that search works early.

    Any other is stored at its end, all or nothing. Withdrawn pages go whatever else happens.
    """

    def __init__(self, report: Report, search: Search) -> None:
        self._report, self._search = report, search
        self.known = search.stamps(report.source)
        self._many_failures = max(3, len(self.known) // 20)
        self._fresh: list[Page] = []
        self._restamped: dict[str, Json] = {}
        self._confirmed: set[str] = set()
        self._excused: set[str] = set()  # Pages that failed, and keep their earlier text.
        self._lost: dict[str, str] = {}  # Pages that were readable and are not, with the reason.
        self._not_found: dict[str, str] = {}  # Likewise, for those that are still linked.
        self._withdrawn: set[str] = set()
        self._absent: dict[str, str] = {}  # By page: "vanished" or "emptied".

    def run(self, outcomes: Iterable[Outcome], on_stored: Callable[[], None]) -> None:
        """Fill in the report. Raises `ToolrouterError` where the source cannot be believed."""
        try:
            try:
                self._read(outcomes, on_stored)
            finally:
                self._withdraw_absent()
            self._check_for_outage()
        except ToolrouterError as exc:
            self._report.is_refused = isinstance(exc, SettingsError)
            self._report.unchanged, self._fresh, self._restamped = 0, [], {}
            self._store(self._withdrawn | self._overdue(self.known.keys() - self._withdrawn))
            raise
        staying = self._excused - self._withdrawn - self._confirmed
        self._store((self.known.keys() - self._confirmed - staying) | self._overdue(staying))
        on_stored()

    def _read(self, outcomes: Iterable[Outcome], on_stored: Callable[[], None]) -> None:
        due = time.monotonic() + _BATCH_SECONDS
        for outcome in outcomes:
            self._take(outcome)
            is_due = len(self._fresh) >= _BATCH_PAGES or time.monotonic() > due
            if not self.known and self._fresh and is_due:
                self._store(set())
                on_stored()
                due = time.monotonic() + _BATCH_SECONDS

    def _take(self, outcome: Outcome) -> None:
        report, page, old = self._report, outcome.page, self.known.get(outcome.page)
        match outcome:
            case Page(stamp=stamp) | Unchanged(stamp=stamp):
                self._confirmed.add(page)
                report.warnings += [(page, warning) for warning in stamp.get("warnings", ())]
                if isinstance(outcome, Page) and not (old and _reads_the_same(old, stamp)):
                    self._fresh.append(outcome)
                    return
                report.unchanged += 1
                if _without_doubts(stamp) != old:
                    self._restamped[page] = _without_doubts(stamp)
            case Failed(reason=reason):
                report.failed.append((page, reason))
                if old is not None:
                    self._take_failure(outcome)
            case Vanished():
                self._absent[page] = "vanished"
            case Gone() if old is None:  # A known page is just removed.
                report.dead_links.append(page)
            case Gone(reason=reason, suspicious=True):
                self._not_found[page] = reason
            case Skipped(reason=reason, suspicious=suspicious):
                if len(report.left_out) < _MOST_LEFT_OUT:
                    report.left_out.append((page, reason))
                if old is not None and suspicious:
                    self._lost[page] = reason
                elif old is not None:
                    self._withdrawn.add(page)

    def _take_failure(self, failure: Failed) -> None:
        self._lost[failure.page] = failure.reason
        if failure.temporary:
            self._excused.add(failure.page)
        if failure.emptied:
            self._absent[failure.page] = "emptied"
        if failure.outdated:
            self._report.problem = f"{failure.page} can no longer be read: it {failure.reason}."

    def _absent_pages(self, how: str) -> tuple[set[str], set[str]]:
        """Those that are absent in this way now, and those that were at the last refresh."""
        now = {page for page in self._absent if self._absent[page] == how}
        return now, {page for page, stamp in self.known.items() if how in stamp}

    def _withdraw_absent(self) -> None:
        """Loss that may be a deploy or a broken template counts once two refreshes agree on it."""
        vanished, before = self._absent_pages("vanished")
        are_few = len(vanished) < max(_MANY_MISSING, len(self.known) / 5)
        if (are_few and self._confirmed) or vanished == before:
            self._withdrawn |= vanished
        emptied, before = self._absent_pages("emptied")
        if len(emptied) < self._many_failures:
            self._withdrawn |= emptied & before

    def _check_for_outage(self) -> None:
        """Tell an outage from a few bad pages."""
        report, total = self._report, len(self.known)
        if len(self._not_found) >= _MANY_MISSING:  # A broken deploy, if it is most of the site.
            self._lost |= self._not_found
        lost = {page: why for page, why in self._lost.items() if page not in self._withdrawn}
        if not self._confirmed and not (self.known and self.known.keys() <= self._withdrawn):
            dead_links = [(page, "is not found") for page in report.dead_links]
            causes = report.failed or report.left_out or dead_links
            raise ToolrouterError(f"No page could be read. {_commonest(causes)}")
        if vanished := self._absent_pages("vanished")[0] - self._withdrawn:
            raise ToolrouterError(
                f"{len(vanished)} of {total} files are missing, as in the middle "
                "of a deploy. They go if the next refresh finds the same."
            )
        # On a site of two, a notice on both pages reads as one changed page and one copy of it.
        has_copy = any(page in lost for page, _ in report.left_out)
        is_notice = len(self._confirmed) == len(self._fresh) == 1 and has_copy
        outage = f"{len(lost)} of {total} pages can no longer be read. "
        if is_notice or (len(lost) >= 2 and len(lost) * 2 > total):
            raise ToolrouterError(outage + _commonest(lost.items()))
        # Copies do not count here, since a few pages may rightly have been merged.
        failed = {page: reason for page, reason in report.failed if page in lost}
        if len(failed) >= self._many_failures:
            report.problem = outage + _commonest(failed.items())
            self._excused.update(failed)

    def _overdue(self, staying: set[str]) -> set[str]:
        """Note since when each of these pages has gone unconfirmed, and return the stale ones."""
        now, overdue = time.time(), set()
        for page in staying:
            old = self.known[page]
            stamp = _without_doubts(old)
            if page not in self._confirmed:
                stamp["unconfirmed"] = old.get("unconfirmed", now)
            if page in self._absent:
                stamp[self._absent[page]] = True
            if now - stamp.get("unconfirmed", now) > DAYS_UNCONFIRMED * 86_400:
                overdue.add(page)
            elif stamp != old:
                self._restamped[page] = stamp
        return overdue

    def _store(self, removed: set[str]) -> None:
        report = self._report
        while self._fresh or removed or self._restamped:
            try:
                self._search.update(report.source, self._fresh, sorted(removed), self._restamped)
                break
            except MemoryError:
                if not self._fresh:
                    raise
                self._fresh.remove(largest := max(self._fresh, key=_size))
                report.failed.append((largest.page, OUT_OF_MEMORY))
        for page in self._fresh:
            (report.changed if page.page in self.known else report.added).append(page.page)
        report.removed, self._fresh = sorted(removed), []


def _size(page: Page) -> int:
    return sum(len(section.text) for section in page.sections)


def _without_doubts(stamp: Json) -> Json:
    return {key: value for key, value in stamp.items() if key not in _DOUBTS}


def _reads_the_same(old: Json, new: Json) -> bool:
    same_text = old.get("content") == new["content"] and old.get("facts") == new["facts"]
    return same_text and bool(old.get("private")) == bool(new.get("private"))


def _commonest(failures: Iterable[tuple[str, str]]) -> str:
    reasons = dict(failures)
    if not reasons:
        return "Check the source, and the settings `include` and `exclude`."
    [(reason, _)] = Counter(reasons.values()).most_common(1)
    example = next(page for page in reasons if reasons[page] == reason)
    return f"For one, {example} {reason}."
