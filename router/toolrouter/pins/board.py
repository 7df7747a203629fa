"""The stored pins, and when a visitor is given one."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

import orjson

from toolrouter.errors import Refusal
from toolrouter.events import Done
from toolrouter.knowledge.meaning import Pair
from toolrouter.knowledge.words import words
from toolrouter.pins.matching import MAX_WORDING, Pin, PinMatch, PinMatcher, read
from toolrouter.question import Question
from toolrouter.service import Service
from toolrouter.store import Database

if TYPE_CHECKING:
    from toolrouter.knowledge.vectors import Vectors

MAX_WORDINGS, MAX_ANSWER = 50, 8000
_TERSE = 2  # With more terms than this, a question holds its own subject.
_TABLES = """
CREATE TABLE IF NOT EXISTS pins (
  id INTEGER PRIMARY KEY AUTOINCREMENT, questions TEXT NOT NULL, answer TEXT NOT NULL,
  updated REAL NOT NULL);
CREATE TABLE IF NOT EXISTS pin_vectors (
  id INTEGER PRIMARY KEY AUTOINCREMENT, hash INTEGER, embedder TEXT, vector BLOB,
  UNIQUE (hash, embedder));
"""
log = logging.getLogger(__name__)


class Pins:
    def __init__(self, service: Service) -> None:
        self._store, self._meaning = service.store, service.knowledge.meaning
        self._matcher = PinMatcher([])
        self._version: tuple[float, ...] = ()
        self._vectors: dict[str, Vectors] = {}  # By embedder.
        self._reloading, self._saving = asyncio.Lock(), asyncio.Lock()
        self._store.define(_TABLES)
        service.openers.append(self.reload)
        service.jobs.append(self.watch)

    @property
    def all(self) -> list[Pin]:
        """The latest first."""
        return self._matcher.pins

    def sure(self, text: str) -> PinMatch | None:
        return self._matcher.sure(text)

    async def matches(self, text: str, language: str) -> list[PinMatch]:
        """The sure one, or else the near ones."""
        if sure := self.sure(text):
            return [sure]
        pair = self._meaning.pair_for(language)
        vectors = self._vectors_of(pair) if pair else None
        return await asyncio.to_thread(self._matcher.nearest, text, vectors)

    async def pinned(self, question: Question) -> Done | None:
        if not (match := self.sure(question.text.strip())):
            return None
        question.note("pin", **asdict(match) | {"pin": match.pin.id})
        return Done(match.pin.answer, "pinned")

    async def save(self, questions: Iterable[str], answer: str, id: int = 0) -> tuple[Pin, Pin]:
        """Replace the pin with this `id`, or else edit one with the same question, or add one.

        Returns the pin as it was, which is empty if it is new, and as it is.
        """
        wordings = list(dict.fromkeys(" ".join(q.split()) for q in questions if q.strip()))
        answer = answer.replace("\r\n", "\n").strip()
        async with self._saving:  # A double click sends the form twice.
            await self.reload()
            _check(wordings, answer)
            was = self.get(id) if id else self._asking(wordings)
            wordings = wordings if id else list(dict.fromkeys(was.questions + wordings))
            _check(wordings, answer)
            row = [was.id or None, orjson.dumps(wordings).decode(), answer, time.time()]
            await self._store.run(lambda db: db.execute("REPLACE INTO pins VALUES (?,?,?,?)", row))
            await self.reload()
        await self.embed_some()
        return was, Pin(was.id, wordings, answer)

    def get(self, id: int) -> Pin:
        if pin := next((pin for pin in self.all if pin.id == id), None):
            return pin
        raise Refusal(404, "unknown", "This pin is gone. Write a new one.")

    def _asking(self, wordings: list[str]) -> Pin:
        typed = {read(text).keys[0] for text in wordings}
        matches = filter(None, map(self.sure, wordings))
        return next((m.pin for m in matches if read(m.wording).keys[0] in typed), Pin(0, [], ""))

    async def delete(self, id: int) -> None:
        await self._store.run(lambda db: db.conn.execute("DELETE FROM pins WHERE id = ?", [id]))
        await self.reload()

    async def reload(self) -> None:
        async with self._reloading:
            await self._store.run(self._reload)

    async def embed_some(self) -> int:
        """Give a few more wordings their vectors, and return how many."""
        texts, pairs = self._matcher.texts, self._meaning.pairs.values()
        return await asyncio.to_thread(sum, (self._vectors_of(pair).keep(texts) for pair in pairs))

    async def watch(self) -> None:
        """Pick up other processes' pins, and embed wordings before a visitor needs them."""
        while True:
            try:
                await self.reload()
                if await self.embed_some():
                    continue
            except sqlite3.Error as exc:
                log.debug("The pins could not be read again: %s", exc)
            await asyncio.sleep(1)

    def _vectors_of(self, pair: Pair) -> "Vectors":
        from toolrouter.knowledge.vectors import Vectors

        fresh = Vectors(self._store, pair.embedder, "pin_vectors")
        return self._vectors.setdefault(pair.embedder.name, fresh)

    def _reload(self, db: Database) -> None:
        version = db.execute("SELECT count(*), max(updated) FROM pins").fetchone()
        if version != self._version:
            rows = db.execute("SELECT * FROM pins ORDER BY updated DESC")
            pins = [Pin(id, orjson.loads(questions), *rest) for id, questions, *rest in rows]
            self._matcher, self._version = PinMatcher(pins), version


def _check(wordings: list[str], answer: str) -> None:
    if not wordings or not answer:
        problem = "A pin needs a question and an answer. Fill in both."
    elif len(wordings) > MAX_WORDINGS or max(map(len, wordings)) > MAX_WORDING:
        problem = f"A pin takes up to {MAX_WORDINGS} wordings of {MAX_WORDING} characters each."
    elif len(answer) > MAX_ANSWER:
        problem = f"The answer is over {MAX_ANSWER:,} characters. Shorten it, or make it a page."
    elif not all(map(words, wordings)):
        problem = "A question holds no letter or digit. Write it in words."
    else:
        return
    raise Refusal(400, "malformed", problem)
