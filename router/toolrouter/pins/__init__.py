"""Pinned answers: the owner's own words, served at once and with no model."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import asdict

import orjson

from toolrouter.errors import Refusal
from toolrouter.events import Done
from toolrouter.pins.matching import MAX_WORDING, Match, Matcher, Pin
from toolrouter.pins.wording import read
from toolrouter.question import Question
from toolrouter.said import Said
from toolrouter.service import Service
from toolrouter.store import Database

MAX_WORDINGS, MAX_ANSWER = 50, 8000
_TABLE = """
CREATE TABLE IF NOT EXISTS pins (
  id INTEGER PRIMARY KEY AUTOINCREMENT, questions TEXT NOT NULL, answer TEXT NOT NULL,
  updated REAL NOT NULL);
"""
log = logging.getLogger(__name__)


def install(service: Service) -> "Pins":
    service.store.define(_TABLE)
    pins = Pins(service)
    service.openers.append(pins.reload)
    service.jobs.append(pins.watch)
    return pins


class Pins:
    def __init__(self, service: Service) -> None:
        self._store, self._knowledge = service.store, service.knowledge
        self._matcher = Matcher([])
        self._version: tuple[float, ...] = ()
        self._reloading = asyncio.Lock()

    @property
    def all(self) -> list[Pin]:
        """The latest first."""
        return self._matcher.pins

    async def pinned(self, question: Question, said: Said) -> Done | None:
        if not (match := await self.match(question.text.strip(), question.history)):
            return None
        facts = asdict(match) | {"pin": match.pin.id}
        question.note("pin", **facts)
        return Done(match.pin.answer, "pinned")

    async def match(self, text: str, history: object = None) -> Match | None:
        if not self.all or len(text) > MAX_WORDING:
            return None
        embedder, reranker = self._knowledge.embedder, self._knowledge.reranker
        return await asyncio.to_thread(self._matcher.match, text, embedder, bool(history), reranker)

    async def save(self, questions: Iterable[str], answer: str, id: int | None = None) -> None:
        """Add a pin, or replace the one with this `id`."""
        wordings = list(dict.fromkeys(" ".join(q.split()) for q in questions if q.strip()))
        answer = answer.replace("\r\n", "\n").strip()
        if problem := _problem(wordings, answer):
            raise Refusal(400, "malformed", problem)
        row = [id, orjson.dumps(wordings).decode(), answer, time.time()]
        await self._store.run(lambda db: db.conn.execute("REPLACE INTO pins VALUES (?,?,?,?)", row))
        await self.reload()

    async def delete(self, id: int) -> None:
        await self._store.run(lambda db: db.conn.execute("DELETE FROM pins WHERE id = ?", [id]))
        await self.reload()

    async def reload(self) -> None:
        async with self._reloading:
            await self._store.run(self._reload)

    async def watch(self) -> None:
        """Pick up other processes' pins, and embed new wordings before a visitor needs them."""
        while True:
            await asyncio.sleep(1)
            try:
                await self.reload()
            except sqlite3.Error as exc:
                log.debug("The pins could not be read again: %s", exc)
            if self.all and (embedder := self._knowledge.embedder):
                await asyncio.to_thread(self._matcher.vectors, embedder)

    def _reload(self, db: Database) -> None:
        version = db.execute("SELECT count(*), max(updated) FROM pins").fetchone()
        if version != self._version:
            rows = db.execute("SELECT * FROM pins ORDER BY updated DESC")
            pins = [Pin(id, orjson.loads(questions), *rest) for id, questions, *rest in rows]
            self._matcher, self._version = Matcher(pins, self._matcher), version


def _problem(wordings: list[str], answer: str) -> str:
    if not wordings or not answer:
        return "A pin needs a question and an answer. Fill in both."
    if len(wordings) > MAX_WORDINGS or max(map(len, wordings)) > MAX_WORDING:
        return f"A pin takes up to {MAX_WORDINGS} wordings of {MAX_WORDING} characters each."
    if len(answer) > MAX_ANSWER:
        return f"The answer is over {MAX_ANSWER:,} characters. Shorten it, or make it a page."
    if not all(read(wording).verbatim for wording in wordings):
        return "A question holds no letter or digit. Write it in words."
    return ""
