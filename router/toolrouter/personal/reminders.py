"""Firing the reminders that the bundled tools keep: once each, and only to someone who is there."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable
from datetime import datetime

from toolrouter.catalogue import Catalogue
from toolrouter.events import Done, Json
from toolrouter.registry.context import Shelf
from toolrouter.store import Store

LATE = 60  # Seconds past its time.
log = logging.getLogger(__name__)


class Reminders:
    def __init__(self, store: Store, catalogue: Catalogue) -> None:
        self._shelf, self._catalogue = Shelf(store, "reminders"), catalogue

    async def deliver(self, send: Callable[[Done], Awaitable[None]]) -> None:
        """Send those that are due. Call it often, since a timer would sleep with the laptop."""
        try:
            due = await asyncio.to_thread(self._due)
            for key, reminder in due:
                # Once claimed it must be sent or put back, even if the caller goes away.
                await asyncio.shield(self._fire(key, reminder, send))
        except sqlite3.Error as exc:
            log.warning("Reminders could not be read, and will be tried again: %s", exc)

    def _due(self) -> list[tuple[str, Json]]:
        kept = [(key, each) for key in self._shelf if (each := self._shelf.get(key))]
        return sorted((p for p in kept if p[1]["due"] <= time.time()), key=lambda p: p[1]["due"])

    async def _fire(
        self, key: str, reminder: Json, send: Callable[[Done], Awaitable[None]]
    ) -> None:
        try:  # The deletion succeeds for one receiver only, in whichever process.
            await asyncio.to_thread(self._shelf.__delitem__, key)
        except KeyError:
            return
        try:
            await send(_event(key, reminder, self._catalogue))
        except BaseException:
            await asyncio.to_thread(self._shelf.__setitem__, key, reminder)
            raise


def _event(key: str, reminder: Json, catalogue: Catalogue) -> Done:
    due = datetime.fromtimestamp(reminder["due"]).astimezone()
    late = time.time() - reminder["due"] > LATE
    what = reminder["text"] or catalogue.say("reminders.blank", reminder["language"])
    sentence = "reminders.late" if late else "reminders.due"
    text = catalogue.say(sentence, reminder["language"], text=what, due=f"{due:%Y-%m-%d %H:%M}")
    about = {"id": key, "due": due.isoformat(timespec="seconds"), "late": late}
    return Done(text, "quoted", reminder=about)
