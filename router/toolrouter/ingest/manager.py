"""The sources of one index: storing their list and options, and refreshing them all."""

import logging
import shlex
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

from filelock import BaseFileLock, FileLock

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.choice import OPTIONS, Stored, choose, differs, read_stored
from toolrouter.ingest.outcomes import Outcome
from toolrouter.ingest.page_edits import PageEdits
from toolrouter.ingest.refresh import Refresh, check_patterns
from toolrouter.ingest.reports import RefreshTable, Report
from toolrouter.ingest.sources import is_same, read_outcomes
from toolrouter.ingest.threads import Stopped
from toolrouter.search import Search
from toolrouter.search.locations import is_address, locate
from toolrouter.search.patterns import matches, paths_of
from toolrouter.search.visibility import DEMO, PUT, Rules
from toolrouter.storage.store import Store

log = logging.getLogger(__name__)
_INTERRUPTED = "The refresh was interrupted. The earlier content stays in service."


class SourceManager:
    """All calls are blocking. All processes work from the list of sources stored in the index."""

    def __init__(self, settings: Settings, store: Store, search: Search) -> None:
        self._settings, self.store, self.search = settings, store, search
        self.refreshes, self.edits = RefreshTable(store), PageEdits(store)
        chosen = settings.run.chosen
        self.chosen = choose(settings, read_stored(self.folder)) if chosen is None else chosen
        self._sources_saved = False
        self._reconfigured: set[str] = set()  # Sources whose options have changed.
        self._dropped: list[Report] = []
        self.stop = Event()
        self.on_page: Callable[[str, Outcome], None] = lambda source, outcome: None
        self.on_stored: Callable[[], None] = lambda: None

    @property
    def folder(self) -> Path:
        return self.store.path.parent

    def sources(self) -> list[str]:
        return list(self._stored_options())

    def save_sources(self) -> None:
        """Store the chosen sources and their options, and remove the pages of any other source."""
        before = self._stored_options()
        self._sources_saved = True
        for source, options in self.chosen.items():
            if options != before.get(source):
                self.refreshes.save_options(source, options)
                self._reconfigured.add(source)
            self._log_remembered_patterns(source, options)
        removed = before.keys() - self.chosen.keys()
        for old in removed:
            # The same folder under a new name keeps its pages, vectors and withdrawals.
            if new := next((source for source in self.chosen if is_same(old, source)), None):
                self.search.rename_source(old, new)
        self._dropped += self._drop_all_but(list(self.chosen))
        if removed:
            self.refreshes.keep_only(list(self.chosen))
        if before and self._reconfigured:
            self.search.move_facts()

    def _log_remembered_patterns(self, source: str, options: Json) -> None:
        for key in ("exclude", "include"):
            if unstated := {*options.get(key, ())} - {*getattr(self._settings, key)}:
                advice = "To take one back: toolrouter index --lift PATTERN"
                log.info("%s %ss %s. %s", source, key, ", ".join(sorted(unstated)), advice)

    def open_read_only(self) -> None:
        """Leave the stored sources as they are, but hide the pages that these settings hide."""
        if differs(self.chosen, Stored(read_stored(self.folder).own)):
            log.warning(
                "The stored sources differ from the settings, and `refresh_minutes` is 0. "
                "Run `toolrouter index`."
            )
            self.search.visibility.unstored_options = self._chosen_options()
        self.drop_demo()
        self._sources_saved = True

    def drop_demo(self) -> None:
        if DEMO in {*self.sources(), *self.search.sources()}:
            self.refreshes.keep_only([source for source in self.sources() if source != DEMO])
            self._drop(DEMO)

    def settings_of(self, source: str) -> Settings:
        """The settings with the source's stored options in place of this process's own."""
        stored = self._stored_options().get(source)
        if stored is None:
            return self._settings
        fields = Settings.model_fields
        options = {name: stored.get(name, fields[name].get_default()) for name in OPTIONS}
        return self._settings.model_copy(update=options)

    def refresh(self, recent: float = 0) -> list[Report]:
        """Refresh every source, except sites that were read in the last `recent` seconds."""
        if not self._sources_saved:
            self.save_sources()
        warned = False
        while not self.stop.is_set():
            try:
                with self._lock().acquire(timeout=0.2):
                    return self._refresh_all(recent)
            except TimeoutError:
                if not warned:
                    log.warning("Another process is refreshing this index. Waiting for it.")
                warned = True
            except OSError as exc:
                raise ToolrouterError(
                    f"Cannot write to {self.folder}: {exc.strerror}. Check the disk's "
                    "free space, or set `refresh_minutes` to 0 to only read the index."
                ) from exc
        raise Stopped

    def reports(self) -> list[Report]:
        """The last report of each source, including one for a refresh that was interrupted."""
        interrupted: dict[str, float] = {}
        if self.refreshes.unfinished():
            with suppress(OSError), self._lock().acquire(timeout=0):
                interrupted = self.refreshes.unfinished()
        ended = [report for report in self.refreshes.reports() if report.source not in interrupted]
        return ended + [Report(source, when, _INTERRUPTED) for source, when in interrupted.items()]

    def _stored_options(self) -> dict[str, Json]:
        return self.search.visibility.stored_options()

    def _chosen_options(self) -> dict[str, Json]:
        """The chosen options, keyed by the names under which their sources are stored."""
        stored = self.sources()
        return {
            next((name for name in stored if is_same(name, source)), source): options
            for source, options in self.chosen.items()
        }

    def _lock(self) -> BaseFileLock:
        """The lock held for a whole refresh. The system releases it if its holder is killed."""
        return FileLock(self.folder / "refresh.lock")

    def _refresh_all(self, recent: float) -> list[Report]:
        sources = self.sources()
        for source in self.refreshes.unfinished().keys() & set(sources) - {DEMO}:
            log.warning("The last refresh of %s was interrupted. Starting over.", source)
        reports = [self._refresh(source) for source in sources if self._is_due(source, recent)]
        # A pattern that seemed mistyped in one source may have matched in a later one. The pages
        # that were held back for it are then read again.
        matched = self._matched_patterns()
        for number, report in enumerate(reports):
            if matched & report.mistyped.keys():
                reports[number] = self._refresh(report.source)
                reports[number].added += report.added
        sources = self.sources()  # Another process may have removed one meanwhile.
        dropped, self._dropped = self._dropped + self._drop_all_but(sources), []
        self.refreshes.keep_only(sources)
        self._drop_superseded_puts()
        for report in reports:
            rules = self.search.visibility.rules(report.source)
            unmatched = sorted({*rules.exclude, *rules.include} - matched)
            if unmatched and report.ok:
                report.warnings += [(text, "This pattern matches nothing.") for text in unmatched]
                self.refreshes.save_report(report)
        return reports + [report for report in dropped if report.source != DEMO]

    def _matched_patterns(self) -> set[str]:
        """The `include` and `exclude` patterns that have ever matched a page, in any source."""
        matched = {pattern for report in self.refreshes.reports() for pattern in report.matched}
        put = [path for url in self.search.stamps(PUT) for path in paths_of(url, url)]
        exclude = self.search.visibility.rules(PUT).exclude
        matched |= {pattern for pattern in exclude if matches([pattern], put, ignore_case=True)}
        return matched

    def _is_due(self, source: str, recent: float) -> bool:
        if not is_address(source) or source in {*self._reconfigured, *self.refreshes.unfinished()}:
            return True
        return not any(
            report.source == source and report.ok and 0 <= time.time() - report.finished < recent
            for report in self.refreshes.reports()
        )

    def _refresh(self, source: str) -> Report:
        report, settings = Report(source), self.settings_of(source)
        rules = self.search.visibility.rules(source)
        excluded: list[str] = []
        try:
            self.refreshes.mark_started(source)
            self._reconfigured.discard(source)
            excluded = self._drop_excluded(source, rules)
            refresh = Refresh(report, self.search)
            found = read_outcomes(source, settings, refresh.known, self.stop)
            found = self.edits.apply(source, found, refresh.known, settings)
            found = check_patterns(found, rules, self._matched_patterns(), report)
            refresh.run(self._with_progress(source, found), self.on_stored)
            self.search.purge()  # Erase the old text of the pages that changed.
        except ToolrouterError as exc:
            report.problem = str(exc)
        except sqlite3.Error as exc:
            report.problem = (
                f"Cannot write to {self.store.path}: {exc}. Check the disk's free space, "
                "and the database with `toolrouter doctor`."
            )
        if report.problem and source in self.search.sources():
            report.problem += " The earlier content stays in service."
        for pattern, page in report.mistyped.items():
            flag = "--exclude" if pattern in rules.exclude else "--include"
            report.is_refused = True
            report.problem = (
                f"The pattern `{pattern}` matches nothing, and nearly matches {page}. Correct it: "
                f"toolrouter index {flag} RIGHT_PATTERN --lift {shlex.quote(pattern)}"
            )
        report.removed = sorted([*report.removed, *excluded])
        report.finished = time.time()
        try:
            self.refreshes.save_report(report)
        except sqlite3.Error as exc:
            log.error("Could not save the report: %s. Check the disk's free space.", exc)
        return report

    def _with_progress(self, source: str, found: Iterable[Outcome]) -> Iterator[Outcome]:
        """Pass the outcomes on, reporting each. Raises `Stopped` when the service shuts down."""
        for outcome in found:
            if self.stop.is_set():
                break
            self.on_page(source, outcome)
            yield outcome
        if self.stop.is_set():
            raise Stopped

    def _drop_excluded(self, source: str, rules: Rules) -> list[str]:
        """Delete the excluded pages, even if the source is down. Search hides them already."""
        rows = self.store.db.execute("SELECT page, url FROM pages WHERE source = ?", [source])
        excluded = [page for page, url in rows if rules.refusal(page, url)]
        self.search.update(source, [], excluded)
        return excluded

    def _drop_superseded_puts(self) -> None:
        """Delete the publish hook's pages that a source now has.

        The index holds the only copy of such a page, so the location must match exactly.
        """
        put = {locate(url): url for url in self.search.stamps(PUT)}
        if not put:
            return
        sql = "SELECT url FROM pages WHERE source NOT IN (?, ?)"
        places = {locate(url) for (url,) in self.store.db.execute(sql, [PUT, DEMO])}
        hosts = {place.host for place in places}
        superseded = []
        for place, url in put.items():
            # If the index holds only one site, a URL with no host is on that site.
            if len(hosts) == 1 and "" in {place.host, *hosts}:
                place = place._replace(host=min(hosts))
            if place in places:
                superseded.append(url)
        self.search.update(PUT, [], superseded)

    def _drop_all_but(self, sources: list[str]) -> list[Report]:
        others = {*self.search.sources()} - {*sources, PUT}
        return [self._drop(source) for source in sorted(others)]

    def _drop(self, source: str) -> Report:
        pages = sorted(self.search.stamps(source))
        self.search.update(source, [], pages)
        return Report(source, time.time(), removed=pages)
