"""Applying one source's outcomes to the index, and telling deletions from an outage."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.outcomes import (
    OUT_OF_MEMORY,
    Failed,
    Gone,
    Missing,
    Outcome,
    Skipped,
    Unchanged,
)
from toolrouter.ingest.reports import Report
from toolrouter.search import Page, Search
from toolrouter.search.patterns import matches, nearly_matches, paths_of
from toolrouter.search.visibility import Rules

_BATCH_PAGES, _BATCH_SECONDS = 200, 1.0
_MANY_MISSING = 6  # Fewer missing pages than this are never taken for a broken deploy.
_MAX_LEFT_OUT = 1000  # The most skipped pages that a report lists.
_MAX_UNCONFIRMED_DAYS = 7  # A page that cannot be read for this long is removed.
_FAILURE_KEYS = ("unconfirmed", "vanished", "emptied")  # Added to a stamp by failed reads.


class Refresh:
    """One refresh of one source.

    The first refresh is stored in batches, so that search works early. Later ones are stored at the
    end, all or nothing. Pages that are no longer public are removed even if it fails.
    """

    def __init__(self, report: Report, search: Search) -> None:
        self._report, self._search = report, search
        self.known = search.stamps(report.source)
        self._many_failures = max(3, len(self.known) // 20)  # This many suggest an outage.
        self._to_store: list[Page] = []
        self._new_stamps: dict[str, Json] = {}
        self._confirmed: set[str] = set()  # Read successfully, whether changed or not.
        self._kept_despite_failure: set[str] = set()
        self._unreadable: dict[str, str] = {}  # Indexed pages that now fail, with reasons.
        self._not_found: dict[str, str] = {}  # Indexed pages that are still linked but answer 404.
        self._to_remove: set[str] = set()  # Removed even if the refresh fails.
        self._absent: dict[str, str] = {}  # Page: "vanished" for a missing file, or "emptied".

    def run(self, outcomes: Iterable[Outcome], on_stored: Callable[[], None]) -> None:
        """Store the outcomes and fill in the report. Raises `ToolrouterError` on an outage."""
        try:
            try:
                self._read(outcomes, on_stored)
            finally:
                self._remove_absent()
            self._check_for_outage()
        except ToolrouterError as exc:
            self._report.is_refused = isinstance(exc, SettingsError)
            self._report.unchanged, self._to_store, self._new_stamps = 0, [], {}
            expired = self._mark_unconfirmed(self.known.keys() - self._to_remove)
            self._store(self._to_remove | expired)
            raise
        kept = self._kept_despite_failure - self._to_remove - self._confirmed
        deleted = self.known.keys() - self._confirmed - kept
        expired = self._mark_unconfirmed(kept)
        self._store(deleted | expired)
        on_stored()

    def _read(self, outcomes: Iterable[Outcome], on_stored: Callable[[], None]) -> None:
        due = time.monotonic() + _BATCH_SECONDS
        for outcome in outcomes:
            self._record(outcome)
            is_due = len(self._to_store) >= _BATCH_PAGES or time.monotonic() > due
            if not self.known and self._to_store and is_due:
                self._store(set())
                on_stored()
                due = time.monotonic() + _BATCH_SECONDS

    def _record(self, outcome: Outcome) -> None:
        match outcome:
            case Page() | Unchanged():
                self._record_success(outcome)
            case Failed():
                self._record_failure(outcome)
            case Skipped():
                self._record_skip(outcome)
            case Missing(page):
                self._absent[page] = "vanished"
            case Gone(page) if page not in self.known:
                self._report.dead_links.append(page)
            case Gone(page, reason, may_be_outage=True):
                self._not_found[page] = reason

    def _record_success(self, outcome: Page | Unchanged) -> None:
        page, stamp, old = outcome.page, outcome.stamp, self.known.get(outcome.page)
        self._confirmed.add(page)
        self._report.warnings += [(page, warning) for warning in stamp.get("warnings", ())]
        if isinstance(outcome, Page) and not (old and _is_same_content(old, stamp)):
            self._to_store.append(outcome)
            return
        self._report.unchanged += 1
        if _without_failures(stamp) != old:
            self._new_stamps[page] = _without_failures(stamp)

    def _record_skip(self, skip: Skipped) -> None:
        if len(self._report.left_out) < _MAX_LEFT_OUT:
            self._report.left_out.append((skip.page, skip.reason))
        if skip.page in self.known and skip.may_be_outage:
            self._unreadable[skip.page] = skip.reason
        elif skip.page in self.known:
            self._to_remove.add(skip.page)

    def _record_failure(self, failure: Failed) -> None:
        self._report.failed.append((failure.page, failure.reason))
        if failure.page not in self.known:
            return
        self._unreadable[failure.page] = failure.reason
        if failure.temporary:
            self._kept_despite_failure.add(failure.page)
        if failure.emptied:
            self._absent[failure.page] = "emptied"
        if failure.outdated:
            self._report.problem = f"{failure.page} can no longer be read: it {failure.reason}."

    def _absent_pages(self, how: str) -> tuple[set[str], set[str]]:
        """The pages that are "vanished" or "emptied" now, and those that were last time."""
        now = {page for page in self._absent if self._absent[page] == how}
        return now, {page for page, stamp in self.known.items() if how in stamp}

    def _remove_absent(self) -> None:
        """Remove missing and emptied pages. If a deploy may be the cause, wait one refresh."""
        vanished, before = self._absent_pages("vanished")
        are_few = len(vanished) < max(_MANY_MISSING, len(self.known) / 5)
        if (are_few and self._confirmed) or vanished == before:
            self._to_remove |= vanished
        emptied, before = self._absent_pages("emptied")
        if len(emptied) < self._many_failures:
            self._to_remove |= emptied & before

    def _check_for_outage(self) -> None:
        """Raise `ToolrouterError` if the failures look like an outage, not a few bad pages."""
        report, total = self._report, len(self.known)
        if len(self._not_found) >= _MANY_MISSING:  # So many 404s may mean a broken deploy.
            self._unreadable |= self._not_found
        unreadable = self._unreadable
        for page in self._to_remove:
            unreadable.pop(page, None)
        all_removed_on_purpose = self.known and self.known.keys() <= self._to_remove
        if not self._confirmed and not all_removed_on_purpose:
            dead_links = [(page, "is not found") for page in report.dead_links]
            causes = report.failed or report.left_out or dead_links
            raise ToolrouterError(f"No page could be read. {_describe_failures(causes)}")
        if vanished := self._absent_pages("vanished")[0] - self._to_remove:
            raise ToolrouterError(
                f"{len(vanished)} of {total} files are missing, as in the middle "
                "of a deploy. They go if the next refresh finds the same."
            )
        # A maintenance notice on a two-page site looks like one changed page and a duplicate of it.
        has_copy = any(page in unreadable for page, _ in report.left_out)
        is_maintenance_notice = len(self._confirmed) == len(self._to_store) == 1 and has_copy
        outage = f"{len(unreadable)} of {total} pages can no longer be read. "
        if is_maintenance_notice or (len(unreadable) >= 2 and len(unreadable) * 2 > total):
            raise ToolrouterError(outage + _describe_failures(unreadable.items()))
        # Duplicates do not count as failures here, since the owner may have merged some pages.
        failed = {page: reason for page, reason in report.failed if page in unreadable}
        if len(failed) >= self._many_failures:
            report.problem = outage + _describe_failures(failed.items())
            self._kept_despite_failure.update(failed)

    def _mark_unconfirmed(self, kept: set[str]) -> set[str]:
        """Stamp each page with when it first failed, and return those that failed for too long."""
        now, expired = time.time(), set()
        for page in kept:
            old = self.known[page]
            stamp = _without_failures(old)
            if page not in self._confirmed:
                stamp["unconfirmed"] = old.get("unconfirmed", now)
            if page in self._absent:
                stamp[self._absent[page]] = True
            if now - stamp.get("unconfirmed", now) > _MAX_UNCONFIRMED_DAYS * 86_400:
                expired.add(page)
            elif stamp != old:
                self._new_stamps[page] = stamp
        return expired

    def _store(self, removed: set[str]) -> None:
        """Write the pending changes. If memory runs out, leave out the largest page and retry."""
        report = self._report
        while self._to_store or removed or self._new_stamps:
            try:
                self._search.update(
                    report.source, self._to_store, sorted(removed), self._new_stamps
                )
                break
            except MemoryError:
                if not self._to_store:
                    raise
                largest = max(self._to_store, key=_size)
                self._to_store.remove(largest)
                report.failed.append((largest.page, OUT_OF_MEMORY))
        for page in self._to_store:
            (report.changed if page.page in self.known else report.added).append(page.page)
        report.removed, self._to_store = sorted(removed), []


def _size(page: Page) -> int:
    return sum(len(section.text) for section in page.sections)


def _without_failures(stamp: Json) -> Json:
    return {key: value for key, value in stamp.items() if key not in _FAILURE_KEYS}


def _is_same_content(old: Json, new: Json) -> bool:
    same_text = old.get("content") == new["content"] and old.get("facts") == new["facts"]
    return same_text and bool(old.get("private")) == bool(new.get("private"))


def _describe_failures(failures: Iterable[tuple[str, str]]) -> str:
    """Name one page that failed for the most common reason."""
    reasons = dict(failures)
    if not reasons:
        return "Check the source, and the settings `include` and `exclude`."
    [(reason, _)] = Counter(reasons.values()).most_common(1)
    example = next(page for page in reasons if reasons[page] == reason)
    return f"For one, {example} {reason}."


def check_patterns(
    outcomes: Iterable[Outcome], rules: Rules, matched: set[str], report: Report
) -> Iterator[Outcome]:
    """Pass the outcomes on, but skip pages that a mistyped `exclude` may have been meant for.

    A pattern is mistyped if it matches no page and nearly matches one. `matched` has the patterns
    that have matched before. Fills in the report's `matched` and `mistyped`.
    """
    report.matched = sorted(matched & {*rules.exclude, *rules.include})
    unmatched = {*rules.exclude, *rules.include} - matched
    held: list[tuple[Outcome, set[str]]] = []  # Until it is known which patterns match later pages.
    for outcome in outcomes:
        if not unmatched or isinstance(outcome, Missing):
            yield outcome
            continue
        paths = paths_of(outcome.page, getattr(outcome, "url", ""))
        for pattern in sorted(unmatched):
            if matches([pattern], paths, ignore_case=pattern in rules.exclude):
                report.matched.append(pattern)
                unmatched.remove(pattern)
        # A typo in `exclude` lets a page in, and one in `include` keeps a page out.
        patterns = rules.exclude if isinstance(outcome, Page | Unchanged) else rules.include
        near_misses = {
            pattern
            for pattern in unmatched.intersection(patterns)
            if nearly_matches(pattern, paths, report.source)
        }
        if near_misses:
            held.append((outcome, near_misses))
        else:
            yield outcome
    for outcome, near_misses in held:
        for pattern in sorted(near_misses & unmatched):
            report.mistyped.setdefault(pattern, outcome.page)
            if pattern in rules.exclude:
                outcome = Skipped(outcome.page, f"may be what `{pattern}` is meant to exclude")
        yield outcome
