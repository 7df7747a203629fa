"""Refreshing the index and embedding its passages in the background, while the service runs."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.choice import serving_lock
from toolrouter.ingest.manager import SourceManager
from toolrouter.ingest.reports import Report
from toolrouter.ingest.threads import run_in_daemon_thread
from toolrouter.search.pages import page_id
from toolrouter.search.visibility import DEMO
from toolrouter.status import Status

if TYPE_CHECKING:
    from toolrouter.ingest.editor import Editor

T = TypeVar("T")
log = logging.getLogger(__name__)
_POLL_SECONDS = 2  # Between checks for work that other processes have left.
_RETRY_SECONDS = 300  # The longest wait before a failed refresh is tried again.
_MAX_LOGGED = 10  # The most failed pages, or warnings, that one refresh logs.


class Indexer:
    def __init__(self, settings: Settings, manager: SourceManager, status: Status) -> None:
        self._status, self._manager, self._search = status, manager, manager.search
        self._serving_lock = serving_lock(self._manager.folder)
        self._interval = settings.refresh_minutes * 60
        self._refresh_requested, self._changed = asyncio.Event(), asyncio.Event()
        self._failed_at = 0.0
        self._resolved_paths: set[str] = set()
        status.demo = DEMO in self._manager.chosen
        self.running = bool(self._interval) or status.demo  # A refresh is due or under way.
        if settings.sources:  # Crawl a site that is named at start-up, even if it was just read.
            self._refresh_requested.set()
        status.indexing = True

    def refresh_now(self) -> None:
        """Start a refresh and return at once. Call it on the event loop."""
        self._refresh_requested.set()
        self.running = self._status.indexing = True

    def reports(self) -> list[Report]:
        """The last report of each source, whichever process made it. Blocking."""
        return self._manager.reports()

    async def put(self, fields: Json) -> Json:
        """Add, replace or re-read one page. Raises `Refusal`."""
        outcome = await asyncio.to_thread(lambda: self._editor().put(fields))
        self._status.searchable.set()
        self._changed.set()
        return outcome

    async def remove(self, url: str) -> bool:
        return await asyncio.to_thread(lambda: self._editor().remove(url))

    def withdrawn(self) -> dict[str, str]:
        """The name of each page that `remove` keeps out of the index, by its id. Blocking."""
        return {page_id(source, page): page for source, page in self._manager.edits.withdrawn()}

    async def restore(self, id: str) -> None:
        """Undo the removal of the page with this id, and start a refresh that reads it."""
        edits = self._manager.edits
        for source, page in await asyncio.to_thread(edits.withdrawn):
            if page_id(source, page) == id:
                await asyncio.to_thread(edits.keep_reading, source, page)
                self.refresh_now()

    def _editor(self) -> "Editor":
        from toolrouter.ingest.editor import Editor  # It loads the parsers of every format.

        return Editor(self._manager)

    async def open(self) -> None:
        """Apply the chosen sources before serving, so that no answer comes from a removed one."""
        prepare = self._manager.save_sources if self.running else self._manager.open_read_only
        await asyncio.to_thread(prepare)
        await asyncio.to_thread(self._take_serving_lock)
        await asyncio.to_thread(self._detect_deploy)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def on_stored() -> None:
            if not self._manager.stop.is_set():
                loop.call_soon_threadsafe(self._status.searchable.set)

        self._manager.on_stored = on_stored
        try:
            if set(await asyncio.to_thread(self._search.sources)) - {DEMO}:
                self._status.searchable.set()
            await asyncio.gather(self._refresh_loop(), self._embedding_loop())
        finally:
            self._manager.stop.set()
            self._serving_lock.release(force=True)

    async def _refresh_loop(self) -> None:
        while True:
            # Unless requested to refresh, skip a site that another process has just crawled.
            recent = 0 if self._refresh_requested.is_set() else self._interval / 2
            self._refresh_requested.clear()
            ok = await self._refresh(recent) if self.running else True
            self._status.searchable.set()
            self.running = self._refresh_requested.is_set()
            self._changed.set()
            pause = self._interval if ok else min(self._interval, _RETRY_SECONDS)
            await _wait(self._refresh_requested, pause or None)
            self.running = self._status.indexing = True

    async def _refresh(self, recent: float) -> bool:
        try:
            reports = await _in_background(lambda: self._manager.refresh(recent))
        except Exception as exc:
            log.error("The refresh failed: %r", exc, exc_info=not isinstance(exc, ToolrouterError))
            ok = False
        else:
            for report in reports:
                _log(report)
            ok = all(report.ok for report in reports)
        self._failed_at = 0 if ok else time.time()
        self._set_trouble("refresh", not ok)
        return ok

    async def _embedding_loop(self) -> None:
        while True:
            self._changed.clear()
            pause = _POLL_SECONDS
            try:
                await self._load_encoders()
                await self._catch_up()
                self._set_trouble("vectors", bool(self._search.loader.problem))
            except Exception as exc:
                log.error("Cannot store vectors: %s. Keyword search still works.", exc)
                self._set_trouble("vectors", True)
                pause = _RETRY_SECONDS
            if not self._changed.is_set():
                self._status.indexing = self.running
            await _wait(self._changed, pause)

    async def _load_encoders(self) -> None:
        """Load the encoders once there are pages, whose languages decide which are needed."""
        if self.running and not await asyncio.to_thread(self._search.count):
            return
        if self._search.loader.is_due():
            self._status.indexing = True
            # This runs at normal priority, because the encoders' threads inherit it.
            await _in_background(self._search.load)

    async def _catch_up(self) -> None:
        """Refresh after a deploy, update the health status, and embed any new passages."""
        if await asyncio.to_thread(self._detect_deploy) and self._interval:
            self.refresh_now()
        if self.running:
            return  # Embedding waits, so that keyword search has the new pages sooner.
        pending, is_failing = await asyncio.to_thread(self._poll)
        if not self.running:
            self._set_trouble("refresh", is_failing)
        if pending:
            self._status.indexing = True
            await _in_background(self._embed)

    def _take_serving_lock(self) -> None:
        """Mark the index as being served. If another process holds the lock, try again later."""
        with suppress(OSError):
            if not self._serving_lock.is_locked and not self._manager.stop.is_set():
                self._serving_lock.acquire()

    def _detect_deploy(self) -> bool:
        """Whether a source's symbolic link was repointed or its folder came back."""
        paths = [source for source in self._manager.sources() if os.path.isabs(source)]
        before = self._resolved_paths
        self._resolved_paths = {os.path.realpath(path) for path in paths if os.path.exists(path)}
        return bool(self._resolved_paths - before)

    def _poll(self) -> tuple[int, bool]:
        """Return how many passages await embedding, and whether refreshes are failing."""
        self._take_serving_lock()
        sources, reports = self._manager.sources(), self._manager.refreshes.reports()
        reports = [report for report in reports if report.source in sources]
        recovered = max((report.finished for report in reports), default=0) >= self._failed_at
        return self._search.pending(), not (recovered and all(report.ok for report in reports))

    def _embed(self) -> None:
        if sys.platform == "linux":  # On other systems it would slow the whole process.
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
        while not self._manager.stop.is_set() and self._search.embed_some():
            pass

    def _set_trouble(self, name: str, is_failing: bool) -> None:
        if is_failing:
            self._status.troubles.add(name)
        else:
            self._status.troubles.discard(name)


async def _wait(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def _in_background(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(run_in_daemon_thread(work))


def _log(report: Report) -> None:
    if report.source != DEMO and (report.added or report.changed or report.removed):
        log.info("%s", report.summary())
    if report.left_out and report.added:
        log.info("Pages left out: %d. `toolrouter index` lists them.", len(report.left_out))
    for page, reason in report.failed[:_MAX_LOGGED]:
        log.warning("Skipped: %r %s.", page, reason)
    if len(report.failed) > _MAX_LOGGED:
        log.warning("`toolrouter index` lists all %d pages that failed.", len(report.failed))
    for name, warning in report.warnings[:_MAX_LOGGED]:
        log.warning("%r: %s", name, warning)
    if report.problem:
        log.error("Could not refresh %s. %s", report.source, report.problem)
