"""All the sources of one index: which they are, and refreshing them together."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Event
from typing import TYPE_CHECKING

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.ingest.outcomes import Outcome
from toolrouter.ingest.refresh import Refresh
from toolrouter.ingest.reports import Ledger, Report
from toolrouter.ingest.sources import DEMO, is_address, outcomes, settle
from toolrouter.ingest.threads import Stopped
from toolrouter.knowledge import Knowledge
from toolrouter.store import Store

if TYPE_CHECKING:
    from filelock import BaseFileLock

log = logging.getLogger(__name__)
_INTERRUPTED = "The refresh was interrupted. The earlier content stays in service."
# Remembered with a source, so that a bare `toolrouter ask` does not bring back excluded pages.
_OPTIONS = {
    *("include", "exclude", "public_url", "url_style"),
    *("max_pages", "max_page_mb", "crawl_delay"),
}


class Library:
    """Every method blocks."""

    def __init__(self, settings: Settings, store: Store, knowledge: Knowledge) -> None:
        self._settings, self._store, self._knowledge = settings, store, knowledge
        self._given = list(dict.fromkeys(settle(source) for source in settings.sources))
        self.ledger = Ledger(store)
        self.stop = Event()
        self.on_page: Callable[[str, Outcome], None] = lambda source, outcome: None
        self.on_stored: Callable[[], None] = lambda: None

    def sources(self) -> list[str]:
        """Those in the settings, else those of the last run, else the demo."""
        chosen = self._given or list(self.ledger.remembered())
        return chosen or ([] if self._settings.is_personal else [DEMO])

    def refresh(self, recent: float = 0) -> list[Report]:
        """Refresh each source, but for sites that were read in the last `recent` seconds."""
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
                    f"Cannot write to {self._store.path.parent}: {exc.strerror}. Check the disk's "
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

    def _lock(self) -> "BaseFileLock":
        """Held for a whole refresh. The system frees it when its holder is killed."""
        from filelock import FileLock

        return FileLock(self._store.path.with_name("refresh.lock"))

    def _refresh_all(self, recent: float) -> list[Report]:
        sources = self.sources()
        for source in self.ledger.unfinished().keys() & set(sources) - {DEMO}:
            log.warning("The last refresh of %s was interrupted. Starting over.", source)
        if DEMO not in sources:
            self._drop(DEMO)  # Even if the real source fails, its visitors must not get the demo.
        reports = [self._refresh(source) for source in sources if self._is_due(source, recent)]
        if all(report.ok for report in reports):
            earlier = [source for source in self._knowledge.sources() if source not in sources]
            reports += [self._drop(source) for source in earlier if self._given]
            self.ledger.keep_only(sources)
        return reports

    def _options(self, source: str) -> dict[str, object]:
        stated = self._settings.model_dump(include=_OPTIONS & self._settings.model_fields_set)
        return stated if self._given else self.ledger.remembered().get(source, {}) | stated

    def _is_due(self, source: str, recent: float) -> bool:
        if not is_address(source) or self._options(source) != self.ledger.remembered().get(source):
            return True
        if source in self.ledger.unfinished():
            return True
        last = next((each for each in self.ledger.reports() if each.source == source), None)
        return not (last and last.ok and 0 <= time.time() - last.finished < recent)

    def _refresh(self, source: str) -> Report:
        report, options = Report(source), self._options(source)
        refresh = Refresh(report, self._knowledge)

        def watched() -> Iterator[Outcome]:
            settings = self._settings.model_copy(update=options)
            for outcome in outcomes(source, settings, refresh.known, self.stop):
                if self.stop.is_set():
                    break
                self.on_page(source, outcome)
                yield outcome
            if self.stop.is_set():
                raise Stopped

        def stored() -> None:
            if source != DEMO:
                self.ledger.remember(source, options)
            self.on_stored()

        try:
            self.ledger.begin(source)
            refresh.run(watched(), stored)
        except ToolrouterError as exc:
            report.problem = str(exc)
        except sqlite3.Error as exc:
            report.problem = (
                f"Cannot write to {self._store.path}: {exc}. Check the disk's free space."
            )
        if report.problem and refresh.known:
            report.problem += " The earlier content stays in service."
        report.finished = time.time()
        try:
            self.ledger.record(report)
        except sqlite3.Error as exc:
            log.error("Could not keep the report: %s. Check the disk's free space.", exc)
        return report

    def _drop(self, source: str) -> Report:
        pages = sorted(self._knowledge.stamps(source))
        self._knowledge.update(source, [], pages)
        return Report(source, time.time(), removed=pages)
