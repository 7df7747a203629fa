"""Firing the reminders that the bundled tools keep: once each, and only to someone who is there."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable
from datetime import datetime

from toolrouter.events import Done, Json
from toolrouter.language.catalogue import Catalogue
from toolrouter.storage.store import Store
from toolrouter.tools.context import ToolStore

_LATE_SECONDS = 60
Send = Callable[[Done], Awaitable[None]]
log = logging.getLogger(__name__)


class Reminders:
    def __init__(self, store: Store, catalogue: Catalogue) -> None:
        self._reminders, self._catalogue = ToolStore(store, "reminders"), catalogue

    async def deliver(self, send: Send) -> None:
        """Send those that are due. Call it often, since a timer would sleep with the laptop."""
        try:
            for key, reminder in await asyncio.to_thread(self._due):
                # Once claimed it must be sent or put back, even if the caller goes away.
                await asyncio.shield(self._fire(key, reminder, send))
        except sqlite3.Error as exc:
            log.warning("Reminders could not be read, and will be tried again: %s", exc)

    def _due(self) -> list[tuple[str, Json]]:
        due = []
        for key in self._reminders:
            reminder = self._reminders.get(key)  # Another process may have fired it meanwhile.
            if reminder and reminder["due"] <= time.time():
                due.append((key, reminder))
        return sorted(due, key=lambda pair: pair[1]["due"])

    async def _fire(self, key: str, reminder: Json, send: Send) -> None:
        try:  # The deletion succeeds for one receiver only, in whichever process.
            await asyncio.to_thread(self._reminders.__delitem__, key)
        except KeyError:
            return
        try:
            await send(self._event(key, reminder))
        except BaseException:
            await asyncio.to_thread(self._reminders.__setitem__, key, reminder)
            raise

    def _event(self, key: str, reminder: Json) -> Done:
        say, language = self._catalogue.say, reminder["language"]
        due = datetime.fromtimestamp(reminder["due"]).astimezone()
        is_late = time.time() - reminder["due"] > _LATE_SECONDS
        subject = reminder["text"] or say("reminders.blank", language)
        sentence = "reminders.late" if is_late else "reminders.due"
        text = say(sentence, language, text=subject, due=f"{due:%Y-%m-%d %H:%M}")
        details = {"id": key, "due": due.isoformat(timespec="seconds"), "late": is_late}
        return Done(text, "quoted", reminder=details)
