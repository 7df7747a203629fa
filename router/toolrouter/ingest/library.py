"""All the sources of one index: which they are, and refreshing them together."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

from filelock import BaseFileLock, FileLock

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.ingest.choice import OPTIONS, Stored, choose, differs, read_stored
from toolrouter.ingest.edits import Edits
from toolrouter.ingest.outcomes import Outcome
from toolrouter.ingest.patterns import excludes_page, is_excluded
from toolrouter.ingest.refresh import Refresh
from toolrouter.ingest.reports import Report, ReportBook
from toolrouter.ingest.sources import (
    DEMO,
    PUT,
    is_address,
    is_same,
    is_same_link,
    link_path,
    outcomes,
)
from toolrouter.ingest.threads import Stopped
from toolrouter.knowledge import Knowledge
from toolrouter.store import Store

log = logging.getLogger(__name__)
_INTERRUPTED = "The refresh was interrupted. The earlier content stays in service."


class Library:
    """Every method blocks. The stored list of sources is the one that all processes go by."""

    def __init__(self, settings: Settings, store: Store, knowledge: Knowledge) -> None:
        self._settings, self.store, self.knowledge = settings, store, knowledge
        self.ledger, self.edits = ReportBook(store), Edits(store)
        chosen = settings.run.chosen
        self.chosen = choose(settings, read_stored(self.folder)) if chosen is None else chosen
        self._adopted = False
        self._altered: set[str] = set()  # Sources to read again, since their options are new.
        self._dropped: list[Report] = []
        self._excluded: dict[str, list[str]] = {}  # Pages that went before their source was read.
        self.stop = Event()
        self.on_page: Callable[[str, Outcome], None] = lambda source, outcome: None
        self.on_stored: Callable[[], None] = lambda: None

    @property
    def folder(self) -> Path:
        return self.store.path.parent

    def sources(self) -> list[str]:
        return list(self.ledger.remembered())

    def adopt(self) -> None:
        """Make the chosen sources the index's. The pages of any other go at once."""
        before, self._adopted = self.ledger.remembered(), True
        for source, options in self.chosen.items():
            if options != before.get(source):
                self.ledger.remember(source, options)
                self._altered.add(source)
                self._withdraw_excluded(source)
            if unstated := {*options.get("exclude", ())} - {*self._settings.exclude}:
                log.info(
                    "%s still excludes %s. To publish one: toolrouter index --lift PATTERN",
                    *(source, ", ".join(sorted(unstated))),
                )
        if before.keys() - self.chosen.keys():
            self.ledger.keep_only(list(self.chosen))
        # A folder that only has a new name stays until it is read, and so keeps its vectors.
        renamed = [old for old in before if any(is_same(old, new) for new in self.chosen)]
        self._dropped += self._drop_all_but([*self.chosen, *renamed])

    def _withdraw_excluded(self, source: str) -> None:
        """Without waiting for the source, which may be slow or out of reach."""
        settings, sql = self.settings_of(source), "SELECT page, url FROM pages WHERE source = ?"
        self._excluded[source] = [
            page
            for page, url in self.store.db.execute(sql, [source]).fetchall()
            if excludes_page(settings, url)
            or (not is_address(page) and is_excluded(settings, f"/{page}"))
        ]
        self.knowledge.update(source, [], self._excluded[source])

    def only_read(self) -> None:
        """Leave the index to `toolrouter index`, but for the demo, which no site may show."""
        stored = read_stored(self.folder)
        if differs(self.chosen, Stored(stored.own)):
            log.warning(
                "The index is not as the settings ask, and `refresh_minutes` is 0. "
                "Run `toolrouter index`."
            )
        self.drop_demo()
        self._adopted = True

    def drop_demo(self) -> None:
        if DEMO in {*self.sources(), *self.knowledge.sources()}:
            self.ledger.keep_only([source for source in self.sources() if source != DEMO])
            self._drop(DEMO)

    def settings_of(self, source: str) -> Settings:
        """With the source's stored options, whatever this process was started with."""
        usual = {name: Settings.model_fields[name].get_default() for name in OPTIONS}
        stored = self.ledger.remembered().get(source)
        if stored is None:
            return self._settings
        return self._settings.model_copy(
            update={name: stored.get(name, usual[name]) for name in usual}
        )

    def refresh(self, recent: float = 0) -> list[Report]:
        """Refresh each source, but for sites that were read in the last `recent` seconds."""
        if not self._adopted:
            self.adopt()
        told = False
        while not self.stop.is_set():
            try:
                with self._lock().acquire(timeout=0.2):
                    return self._refresh_all(recent)
            except TimeoutError:
                if not told:
                    log.warning("Another process is refreshing this index. Waiting for it.")
                told = True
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

    def _lock(self) -> BaseFileLock:
        """Held for a whole refresh. The system frees it when its holder is killed."""
        return FileLock(self.folder / "refresh.lock")

    def _refresh_all(self, recent: float) -> list[Report]:
        sources = self.sources()
        for source in self.ledger.unfinished().keys() & set(sources) - {DEMO}:
            log.warning("The last refresh of %s was interrupted. Starting over.", source)
        reports = [self._refresh(source) for source in sources if self._is_due(source, recent)]
        sources = self.sources()  # Another process may have removed one meanwhile.
        dropped, self._dropped = self._dropped + self._drop_all_but(sources), []
        self.ledger.keep_only(sources)
        self._prefer_sources()
        return reports + [report for report in dropped if report.source != DEMO]

    def _is_due(self, source: str, recent: float) -> bool:
        if not is_address(source) or source in self._altered or source in self.ledger.unfinished():
            return True
        last = next((each for each in self.ledger.reports() if each.source == source), None)
        return not (last and last.ok and 0 <= time.time() - last.finished < recent)

    def _refresh(self, source: str) -> Report:
        report, settings = Report(source), self.settings_of(source)
        refresh = Refresh(report, self.knowledge)

        def watched() -> Iterator[Outcome]:
            found = outcomes(source, settings, refresh.known, self.stop)
            for outcome in self.edits.applied(source, found, settings):
                if self.stop.is_set():
                    break
                self.on_page(source, outcome)
                yield outcome
            if self.stop.is_set():
                raise Stopped

        try:
            self.ledger.begin(source)
            self._altered.discard(source)
            refresh.run(watched(), self.on_stored)
            self.knowledge.purge()  # Of the earlier words of pages that changed, or were put.
        except ToolrouterError as exc:
            report.problem = str(exc)
        except sqlite3.Error as exc:
            report.problem = (
                f"Cannot write to {self.store.path}: {exc}. Check the disk's free space, "
                "and the database with `toolrouter doctor`."
            )
        if report.problem and refresh.known:
            report.problem += " The earlier content stays in service."
        report.removed = sorted([*report.removed, *self._excluded.pop(source, ())])
        report.finished = time.time()
        try:
            self.ledger.record(report)
        except sqlite3.Error as exc:
            log.error("Could not keep the report: %s. Check the disk's free space.", exc)
        return report

    def _drop_all_but(self, sources: list[str]) -> list[Report]:
        others = {*self.knowledge.sources()} - {*sources, PUT}
        return [self._drop(source) for source in sorted(others)]

    def _prefer_sources(self) -> None:
        """A page that was put goes, once a source has one at its address."""
        put = {link_path(url): url for url in self.knowledge.stamps(PUT)}
        sql = "SELECT url FROM pages WHERE source NOT IN (?, ?)"
        urls = self.store.db.execute(sql, [PUT, DEMO]).fetchall() if put else []
        pairs = [(url, put[link_path(url)]) for (url,) in urls if link_path(url) in put]
        self.knowledge.update(PUT, [], [own for url, own in pairs if is_same_link(url, own)])

    def _drop(self, source: str) -> Report:
        pages = sorted(self.knowledge.stamps(source))
        self.knowledge.update(source, [], pages)
        return Report(source, time.time(), removed=pages)
