"""Bringing the index in step with one source."""

import time
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator

from toolrouter.config import Settings
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.outcomes import (
    EDITION,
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
from toolrouter.search.locations import is_address
from toolrouter.search.patterns import matches, nearly_matches, paths_of
from toolrouter.search.visibility import Rules
from toolrouter.storage.store import Store

_BATCH_PAGES, _BATCH_SECONDS = 200, 1.0
_MANY_MISSING = 6
_MAX_LEFT_OUT = 1000  # Pages that a report names.
_MAX_UNCONFIRMED_DAYS = 7  # After which a page that cannot be read is no longer quoted.
_FAILURE_KEYS = ("unconfirmed", "vanished", "emptied")  # Added to a stamp by failed reads.


class Refresh:
    """Applies one source's outcomes to the index, unless they look like an outage.

    The first refresh is stored in batches, so that search works early. Any other is stored at its
    end, all or nothing. Pages that are no longer public are removed whatever else happens.
    """

    def __init__(self, report: Report, search: Search) -> None:
        self._report, self._search = report, search
        self.known = search.stamps(report.source)
        self._many_failures = max(3, len(self.known) // 20)
        self._to_store: list[Page] = []
        self._new_stamps: dict[str, Json] = {}
        self._confirmed: set[str] = set()
        self._kept_despite_failure: set[str] = set()
        self._lost: dict[str, str] = {}  # Pages that were readable and are not, with the reason.
        self._not_found: dict[str, str] = {}  # Likewise, for those that are still linked.
        self._withdrawn: set[str] = set()
        self._absent: dict[str, str] = {}  # By page: "vanished" or "emptied".

    def run(self, outcomes: Iterable[Outcome], on_stored: Callable[[], None]) -> None:
        """Fill in the report. Raises `ToolrouterError` if the source seems to be down."""
        try:
            try:
                self._read(outcomes, on_stored)
            finally:
                self._withdraw_absent()
            self._check_for_outage()
        except ToolrouterError as exc:
            self._report.is_refused = isinstance(exc, SettingsError)
            self._report.unchanged, self._to_store, self._new_stamps = 0, [], {}
            self._store(self._withdrawn | self._expired(self.known.keys() - self._withdrawn))
            raise
        staying = self._kept_despite_failure - self._withdrawn - self._confirmed
        self._store((self.known.keys() - self._confirmed - staying) | self._expired(staying))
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
        report, page, old = self._report, outcome.page, self.known.get(outcome.page)
        match outcome:
            case Page(stamp=stamp) | Unchanged(stamp=stamp):
                self._confirmed.add(page)
                report.warnings += [(page, warning) for warning in stamp.get("warnings", ())]
                if isinstance(outcome, Page) and not (old and _is_same_content(old, stamp)):
                    self._to_store.append(outcome)
                    return
                report.unchanged += 1
                if _without_failures(stamp) != old:
                    self._new_stamps[page] = _without_failures(stamp)
            case Failed(reason=reason):
                report.failed.append((page, reason))
                if old is not None:
                    self._record_failure(outcome)
            case Vanished():
                self._absent[page] = "vanished"
            case Gone() if old is None:  # A known page is just removed.
                report.dead_links.append(page)
            case Gone(reason=reason, suspicious=True):
                self._not_found[page] = reason
            case Skipped(reason=reason, suspicious=suspicious):
                if len(report.left_out) < _MAX_LEFT_OUT:
                    report.left_out.append((page, reason))
                if old is not None and suspicious:
                    self._lost[page] = reason
                elif old is not None:
                    self._withdrawn.add(page)

    def _record_failure(self, failure: Failed) -> None:
        self._lost[failure.page] = failure.reason
        if failure.temporary:
            self._kept_despite_failure.add(failure.page)
        if failure.emptied:
            self._absent[failure.page] = "emptied"
        if failure.outdated:
            self._report.problem = f"{failure.page} can no longer be read: it {failure.reason}."

    def _absent_pages(self, how: str) -> tuple[set[str], set[str]]:
        """Those that are absent in this way now, and those that were at the last refresh."""
        now = {page for page in self._absent if self._absent[page] == how}
        return now, {page for page, stamp in self.known.items() if how in stamp}

    def _withdraw_absent(self) -> None:
        """Remove absent pages. Where a deploy may be the cause, two refreshes must agree."""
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
            raise ToolrouterError(f"No page could be read. {_describe_failures(causes)}")
        if vanished := self._absent_pages("vanished")[0] - self._withdrawn:
            raise ToolrouterError(
                f"{len(vanished)} of {total} files are missing, as in the middle "
                "of a deploy. They go if the next refresh finds the same."
            )
        # On a site of two, a notice on both pages reads as one changed page and one copy of it.
        has_copy = any(page in lost for page, _ in report.left_out)
        is_notice = len(self._confirmed) == len(self._to_store) == 1 and has_copy
        outage = f"{len(lost)} of {total} pages can no longer be read. "
        if is_notice or (len(lost) >= 2 and len(lost) * 2 > total):
            raise ToolrouterError(outage + _describe_failures(lost.items()))
        # Copies do not count here, since a few pages may rightly have been merged.
        failed = {page: reason for page, reason in report.failed if page in lost}
        if len(failed) >= self._many_failures:
            report.problem = outage + _describe_failures(failed.items())
            self._kept_despite_failure.update(failed)

    def _expired(self, staying: set[str]) -> set[str]:
        """Note since when each of these pages has gone unconfirmed, and return the stale ones."""
        now, expired = time.time(), set()
        for page in staying:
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
                self._to_store.remove(largest := max(self._to_store, key=_size))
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
    reasons = dict(failures)
    if not reasons:
        return "Check the source, and the settings `include` and `exclude`."
    [(reason, _)] = Counter(reasons.values()).most_common(1)
    example = next(page for page in reasons if reasons[page] == reason)
    return f"For one, {example} {reason}."


def check_patterns(
    outcomes: Iterable[Outcome], rules: Rules, matched: set[str], report: Report
) -> Iterator[Outcome]:
    """Pass the outcomes on, but for pages that an unmatched `exclude` may have been meant for.

    `matched` has the patterns that are known to match a page. The report gets those that do here.
    """
    report.matched = sorted(matched & {*rules.exclude, *rules.include})
    unmatched = {*rules.exclude, *rules.include} - matched
    held: list[tuple[Outcome, set[str]]] = []
    for outcome in outcomes:
        suspects: set[str] = set()
        if unmatched and not isinstance(outcome, Vanished):
            paths = paths_of(outcome.page, getattr(outcome, "url", ""))
            found = {text for text in unmatched if matches([text], paths, text in rules.exclude)}
            report.matched += found
            unmatched -= found
            # A slip in `exclude` lets a page in, and one in `include` keeps it out.
            candidates = rules.exclude if isinstance(outcome, Page | Unchanged) else rules.include
            suspects = unmatched.intersection(candidates)
            suspects = {text for text in suspects if nearly_matches(text, paths, report.source)}
        if suspects:
            held.append((outcome, suspects))
        else:
            yield outcome
    for outcome, suspects in held:
        for pattern in sorted(suspects & unmatched):
            report.mistyped.setdefault(pattern, outcome.page)
            if pattern in rules.exclude:
                outcome = Skipped(outcome.page, f"may be what `{pattern}` is meant to exclude")
        yield outcome


class Edits:
    """The pages of a source that the owner withdrew, or had read again, one by one.

    In `page_edits`, a row with a fingerprint is a withdrawal. Any other page is to be read.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def withdraw(self, source: str, page: str, content: str | None, edition: int | None) -> None:
        """Keep the page out for as long as its text has the fingerprint `content`."""
        self._write("REPLACE INTO page_edits VALUES (?, ?, ?, ?)", source, page, content, edition)

    def keep_reading(self, source: str, page: str) -> None:
        """Read the page at each refresh, though no link or sitemap leads to it."""
        self.withdraw(source, page, None, None)

    def withdrawn(self) -> list[tuple[str, str]]:
        """The source and name of each page that is being kept out."""
        return self._store.db.execute(
            "SELECT source, page FROM page_edits WHERE removed IS NOT NULL "
            "AND source IN (SELECT source FROM refreshes) "
            "AND (source, page) NOT IN (SELECT source, page FROM pages) ORDER BY 1, 2"
        ).fetchall()

    def apply(
        self, source: str, outcomes: Iterable[Outcome], indexed: Container[str], settings: Settings
    ) -> Iterator[Outcome]:
        """A source's outcomes, less what was withdrawn and with what its crawl does not reach."""
        sql = "SELECT page, removed FROM page_edits WHERE source = ?"
        unseen = dict(self._store.db.execute(sql, [source]).fetchall())
        for outcome in outcomes:
            if outcome.page in unseen:
                del unseen[outcome.page]
                yield self._apply(source, outcome, indexed)
            else:
                yield outcome
        for page, removed in unseen.items():
            if is_address(source) and not removed:
                from toolrouter.ingest.crawl.crawler import read_page

                yield self._apply(source, read_page(page, settings), indexed)

    def _apply(self, source: str, outcome: Outcome, indexed: Container[str]) -> Outcome:
        page, where = outcome.page, "WHERE source = ? AND page = ?"
        sql = f"SELECT removed, edition FROM page_edits {where}"
        removed, edition = self._store.db.execute(sql, [source, page]).fetchone() or (None, None)
        if not removed and isinstance(outcome, Gone | Skipped):
            self._write(f"DELETE FROM page_edits {where}", source, page)
        if not removed or not isinstance(outcome, Page | Unchanged):
            return outcome
        if edition != EDITION and page not in indexed:
            # An upgrade may extract other text from the same page, which is no change of the page.
            removed = outcome.stamp["content"]
            self.withdraw(source, page, removed, EDITION)
        if removed == outcome.stamp["content"]:
            return Skipped(page, "was removed, and stays out until it changes")
        return outcome

    def _write(self, statement: str, *values: object) -> None:
        with self._store.db.conn as db:
            db.execute(statement, values)
