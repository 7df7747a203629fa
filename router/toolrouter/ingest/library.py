"""All the sources of one index: which they are, and refreshing them together."""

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
from toolrouter.ingest.refresh import Edits, Refresh, check_patterns
from toolrouter.ingest.reports import Report, ReportBook
from toolrouter.ingest.sources import is_same, read_outcomes
from toolrouter.ingest.threads import Stopped
from toolrouter.search import Search
from toolrouter.search.locations import is_address, locate
from toolrouter.search.patterns import matches, paths_of
from toolrouter.search.visibility import DEMO, PUT, Rules
from toolrouter.storage.store import Store

log = logging.getLogger(__name__)
_INTERRUPTED = "The refresh was interrupted. The earlier content stays in service."


class Library:
    """Every method blocks. The stored list of sources is the one that all processes go by."""

    def __init__(self, settings: Settings, store: Store, search: Search) -> None:
        self._settings, self.store, self.search = settings, store, search
        self.ledger, self.edits = ReportBook(store), Edits(store)
        chosen = settings.run.chosen
        self.chosen = choose(settings, read_stored(self.folder)) if chosen is None else chosen
        self._adopted = False
        self._altered: set[str] = set()  # Sources to read again, since their options are new.
        self._dropped: list[Report] = []
        self.stop = Event()
        self.on_page: Callable[[str, Outcome], None] = lambda source, outcome: None
        self.on_stored: Callable[[], None] = lambda: None

    @property
    def folder(self) -> Path:
        return self.store.path.parent

    def sources(self) -> list[str]:
        return list(self._options())

    def adopt(self) -> None:
        """Make the chosen sources and options the index's. Any other source goes at once."""
        before, self._adopted = self._options(), True
        for source, options in self.chosen.items():
            if options != before.get(source):
                self.ledger.remember(source, options)
                self._altered.add(source)
            for key in ("exclude", "include"):
                if unstated := {*options.get(key, ())} - {*getattr(self._settings, key)}:
                    advice = "To take one back: toolrouter index --lift PATTERN"
                    log.info("%s %ss %s. %s", source, key, ", ".join(sorted(unstated)), advice)
        for old in before.keys() - self.chosen.keys():
            # A folder that only has a new name keeps its pages, vectors and withdrawals.
            if new := next((source for source in self.chosen if is_same(old, source)), None):
                self.search.rename_source(old, new)
        self._dropped += self._drop_all_but(list(self.chosen))
        if before.keys() - self.chosen.keys():
            self.ledger.keep_only(list(self.chosen))
        if before and self._altered:
            self.search.move_facts()

    def only_read(self) -> None:
        """Leave the index to `toolrouter index`, yet show nothing that these settings hide."""
        if differs(self.chosen, Stored(read_stored(self.folder).own)):
            log.warning(
                "The index is not as the settings ask, and `refresh_minutes` is 0. "
                "Run `toolrouter index`."
            )
            self.search.visibility.unstored_options = self._options_as_chosen()
        self.drop_demo()
        self._adopted = True

    def drop_demo(self) -> None:
        if DEMO in {*self.sources(), *self.search.sources()}:
            self.ledger.keep_only([source for source in self.sources() if source != DEMO])
            self._drop(DEMO)

    def settings_of(self, source: str) -> Settings:
        """With the source's stored options, whatever this process was started with."""
        stored = self._options().get(source)
        if stored is None:
            return self._settings
        defaults = {name: Settings.model_fields[name].get_default() for name in OPTIONS}
        options = {name: stored.get(name, default) for name, default in defaults.items()}
        return self._settings.model_copy(update=options)

    def refresh(self, recent: float = 0) -> list[Report]:
        """Refresh each source, but for sites that were read in the last `recent` seconds."""
        if not self._adopted:
            self.adopt()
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
        """The last of each source. A refresh that was cut off has one made for it."""
        cut_off: dict[str, float] = {}
        if self.ledger.unfinished():
            with suppress(OSError), self._lock().acquire(timeout=0):
                cut_off = self.ledger.unfinished()
        ended = [report for report in self.ledger.reports() if report.source not in cut_off]
        return ended + [Report(source, when, _INTERRUPTED) for source, when in cut_off.items()]

    def _options(self) -> dict[str, Json]:
        return self.search.visibility.stored_options()

    def _options_as_chosen(self) -> dict[str, Json]:
        """The chosen options, under the names by which the index knows their sources."""
        stored = self.sources()
        return {
            next((name for name in stored if is_same(name, source)), source): options
            for source, options in self.chosen.items()
        }

    def _lock(self) -> BaseFileLock:
        """Held for a whole refresh. The system frees it when its holder is killed."""
        return FileLock(self.folder / "refresh.lock")

    def _refresh_all(self, recent: float) -> list[Report]:
        sources = self.sources()
        for source in self.ledger.unfinished().keys() & set(sources) - {DEMO}:
            log.warning("The last refresh of %s was interrupted. Starting over.", source)
        reports = [self._refresh(source) for source in sources if self._is_due(source, recent)]
        # A pattern that seemed mistyped in one source may have been meant for a later one.
        matched = self._matched_patterns()
        for number, report in enumerate(reports):
            if matched & report.mistyped.keys():
                reports[number] = self._refresh(report.source)
                reports[number].added += report.added
        sources = self.sources()  # Another process may have removed one meanwhile.
        dropped, self._dropped = self._dropped + self._drop_all_but(sources), []
        self.ledger.keep_only(sources)
        self._drop_superseded_puts()
        for report in reports:
            rules = self.search.visibility.rules(report.source)
            unmatched = {*rules.exclude, *rules.include} - matched if report.ok else set()
            report.warnings += [
                (text, "This pattern matches nothing.") for text in sorted(unmatched)
            ]
            if unmatched:
                self.ledger.record(report)
        return reports + [report for report in dropped if report.source != DEMO]

    def _matched_patterns(self) -> set[str]:
        matched = {pattern for report in self.ledger.reports() for pattern in report.matched}
        put = [path for url in self.search.stamps(PUT) for path in paths_of(url, url)]
        exclude = self.search.visibility.rules(PUT).exclude
        return matched | {pattern for pattern in exclude if matches([pattern], put, True)}

    def _is_due(self, source: str, recent: float) -> bool:
        if not is_address(source) or source in self._altered or source in self.ledger.unfinished():
            return True
        last = self.ledger.report_of(source)
        return not (last.finished and last.ok and 0 <= time.time() - last.finished < recent)

    def _refresh(self, source: str) -> Report:
        report, settings = Report(source), self.settings_of(source)
        rules = self.search.visibility.rules(source)
        excluded: list[str] = []
        try:
            self.ledger.begin(source)
            self._altered.discard(source)
            excluded = self._drop_excluded(source, rules)
            refresh = Refresh(report, self.search)
            found = read_outcomes(source, settings, refresh.known, self.stop)
            found = self.edits.apply(source, found, refresh.known, settings)
            found = check_patterns(found, rules, self._matched_patterns(), report)
            refresh.run(self._watch(source, found), self.on_stored)
            self.search.purge()  # Of the earlier words of pages that changed, or were put.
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
            self.ledger.record(report)
        except sqlite3.Error as exc:
            log.error("Could not keep the report: %s. Check the disk's free space.", exc)
        return report

    def _watch(self, source: str, found: Iterable[Outcome]) -> Iterator[Outcome]:
        """Report progress, and end the refresh when the service closes."""
        for outcome in found:
            if self.stop.is_set():
                break
            self.on_page(source, outcome)
            yield outcome
        if self.stop.is_set():
            raise Stopped

    def _drop_excluded(self, source: str, rules: Rules) -> list[str]:
        """Nobody sees them already. This erases them, even if the source is out of reach."""
        rows = self.store.db.execute("SELECT page, url FROM pages WHERE source = ?", [source])
        excluded = [page for page, url in rows if rules.refusal(page, url)]
        self.search.update(source, [], excluded)
        return excluded

    def _drop_superseded_puts(self) -> None:
        """A page that was put has no other copy, so it goes only if a source surely has it now."""
        put = {locate(url): url for url in self.search.stamps(PUT)}
        if not put:
            return
        sql = "SELECT url FROM pages WHERE source NOT IN (?, ?)"
        places = {locate(url) for (url,) in self.store.db.execute(sql, [PUT, DEMO])}
        hosts = {place.host for place in places}
        superseded = []
        for place, url in put.items():
            # Where the index holds one site, a link with no host is on that site.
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
