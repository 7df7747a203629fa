"""Keeping the index in step while the service runs."""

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
from toolrouter.ingest.library import Library
from toolrouter.ingest.reports import Report
from toolrouter.ingest.threads import detach
from toolrouter.search.pages import page_id
from toolrouter.search.visibility import DEMO
from toolrouter.status import Status

if TYPE_CHECKING:
    from toolrouter.ingest.editor import Editor

T = TypeVar("T")
log = logging.getLogger(__name__)
_POLL_SECONDS = 2  # Between checks of what other processes have done.
_RETRY_SECONDS = 300  # At most, until a failed refresh is tried again.
_MAX_LOGGED = 10  # Failed pages in the log.


class Indexer:
    def __init__(self, settings: Settings, library: Library, status: Status) -> None:
        self._status, self._library, self._search = status, library, library.search
        self._serving = serving_lock(self._library.folder)
        self._interval = settings.refresh_minutes * 60
        self._asked, self._changed = asyncio.Event(), asyncio.Event()
        self._failed_at = 0.0
        self._places: set[str] = set()
        status.demo = DEMO in self._library.chosen
        self.running = bool(self._interval) or status.demo
        # Whether the first refresh passes over a site that was read lately.
        self.trusts_recent = not settings.sources
        status.indexing = True

    def refresh_now(self) -> None:
        """Start a refresh and return at once. Call it on the event loop."""
        self._asked.set()
        self.running = self._status.indexing = True

    def reports(self) -> list[Report]:
        """The last report of each source, whichever process made it. Blocks."""
        return self._library.reports()

    async def put(self, fields: Json) -> Json:
        """Add, replace or re-read one page. Raises `Refusal`."""
        outcome = await asyncio.to_thread(lambda: self._editor().put(fields))
        self._status.searchable.set()
        self._changed.set()
        return outcome

    async def remove(self, url: str) -> bool:
        return await asyncio.to_thread(lambda: self._editor().remove(url))

    def withdrawn(self) -> dict[str, str]:
        """The name of each page that `remove` keeps out of the index, by its id. Blocks."""
        return {page_id(source, page): page for source, page in self._library.edits.withdrawn()}

    async def restore(self, id: str) -> None:
        """Undo the removal of the page with this id, and start a refresh that reads it."""
        edits = self._library.edits
        for source, page in await asyncio.to_thread(edits.withdrawn):
            if page_id(source, page) == id:
                await asyncio.to_thread(edits.keep_reading, source, page)
                self.refresh_now()

    def _editor(self) -> "Editor":
        from toolrouter.ingest.editor import Editor

        return Editor(self._library)

    async def open(self) -> None:
        """Before any question, so that none is answered from a source that was removed."""
        await asyncio.to_thread(self._library.adopt if self.running else self._library.only_read)
        await asyncio.to_thread(self._claim)
        await asyncio.to_thread(self._was_deployed)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def stored() -> None:
            if not self._library.stop.is_set():
                loop.call_soon_threadsafe(self._status.searchable.set)

        self._library.on_stored = stored
        try:
            if set(await asyncio.to_thread(self._search.sources)) - {DEMO}:
                self._status.searchable.set()
            await asyncio.gather(self._keep_words(), self._keep_vectors())
        finally:
            self._library.stop.set()
            self._serving.release(force=True)

    async def _keep_words(self) -> None:
        # A site that another process has just read is left alone.
        recent = self._interval / 2 if self.trusts_recent else 0
        while True:
            recent = 0 if self._asked.is_set() else recent
            self._asked.clear()
            ok = await self._refresh(recent) if self.running else True
            recent = self._interval / 2
            self._status.searchable.set()
            self.running = self._asked.is_set()
            self._changed.set()
            pause = self._interval if ok else min(self._interval, _RETRY_SECONDS)
            await _wait(self._asked, pause or None)
            self.running = self._status.indexing = True

    async def _refresh(self, recent: float) -> bool:
        try:
            reports = await _in_background(lambda: self._library.refresh(recent))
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

    async def _keep_vectors(self) -> None:
        while True:
            self._changed.clear()
            pause = _POLL_SECONDS
            try:
                await self._load_encoders()
                await self._catch_up()
                self._set_trouble("vectors", bool(self._search.loader.problem))
            except Exception as exc:
                log.error("Cannot store vectors: %s. Search goes by words meanwhile.", exc)
                self._set_trouble("vectors", True)
                pause = _RETRY_SECONDS
            if not self._changed.is_set():
                self._status.indexing = self.running
            await _wait(self._changed, pause)

    async def _load_encoders(self) -> None:
        """The pages say which are needed, so a first reading is waited for."""
        if self.running and not await asyncio.to_thread(self._search.count):
            return
        if self._search.loader.is_due():
            self._status.indexing = True
            # Not at low priority: threads that the models start would inherit it.
            await _in_background(self._search.load)

    async def _catch_up(self) -> None:
        """Embed what is pending, and take note of how other processes' refreshes went."""
        if await asyncio.to_thread(self._was_deployed) and self._interval:
            self.refresh_now()
        if self.running:
            return  # Words come first.
        pending, troubled = await asyncio.to_thread(self._poll)
        if not self.running:
            self._set_trouble("refresh", troubled)
        if pending:
            self._status.indexing = True
            await _in_background(self._embed)

    def _claim(self) -> None:
        """Show that the index is served. Another process may be doing so, until it ends."""
        with suppress(OSError):
            if not self._serving.is_locked and not self._library.stop.is_set():
                self._serving.acquire()

    def _was_deployed(self) -> bool:
        """Whether a link was repointed, or a missing folder came back, since the last look."""
        present = filter(os.path.exists, filter(os.path.isabs, self._library.sources()))
        before, self._places = self._places, {os.path.realpath(source) for source in present}
        return bool(self._places - before)

    def _poll(self) -> tuple[int, bool]:
        self._claim()
        sources = self._library.sources()
        reports = [report for report in self._library.ledger.reports() if report.source in sources]
        recovered = max((report.finished for report in reports), default=0) >= self._failed_at
        return self._search.pending(), not (recovered and all(report.ok for report in reports))

    def _embed(self) -> None:
        if sys.platform == "linux":  # Elsewhere this would slow the whole process.
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
        while not self._library.stop.is_set() and self._search.embed_some():
            pass

    def _set_trouble(self, name: str, troubled: bool) -> None:
        (self._status.troubles.add if troubled else self._status.troubles.discard)(name)


async def _wait(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def _in_background(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(detach(work))


def _log(report: Report) -> None:
    if report.source != DEMO and (report.added or report.changed or report.removed):
        log.info("%s", report.summary())
    if report.left_out and report.added:
        log.info("%d left out. `toolrouter index` names them, and why.", len(report.left_out))
    for page, reason in report.failed[:_MAX_LOGGED]:
        log.warning("Skipped: %r %s.", page, reason)
    if len(report.failed) > _MAX_LOGGED:
        log.warning("`toolrouter index` names all %d pages that failed.", len(report.failed))
    for name, warning in report.warnings[:_MAX_LOGGED]:
        log.warning("%r: %s", name, warning)
    if report.problem:
        log.error("Could not refresh %s. %s", report.source, report.problem)
