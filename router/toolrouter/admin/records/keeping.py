"""Writing, rating, expiring and deleting records."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from datetime import date

import orjson

from toolrouter.admin.records import opened
from toolrouter.admin.records.deleting import delete_belongings, expire_handovers, has_belongings
from toolrouter.admin.records.details import Packer, concealer, describe, is_gap, kind_of, pin_of
from toolrouter.admin.records.gaps import Grouper
from toolrouter.admin.records.outages import Watch
from toolrouter.admin.records.reading import find
from toolrouter.admin.records.tables import SCHEMA, WAITING
from toolrouter.admin.records.visitors import Pseudonyms
from toolrouter.config import Settings
from toolrouter.conversation import OWNER
from toolrouter.events import strings
from toolrouter.models import Model
from toolrouter.question import Question
from toolrouter.search.encoders import Embedder
from toolrouter.storage.conversations import Conversations
from toolrouter.storage.store import Database, Store

_BACKLOG = 2000  # Records that may wait for a stalled disk. Any beyond are dropped.
_BATCH = 500  # Rows deleted at once, so that other writers get their turn.
log = logging.getLogger(__name__)


@dataclass
class Footprint:
    """What is kept of one visitor."""

    names: list[str]  # The pseudonyms that they may have.
    id: str
    sessions: list[str]
    records: int
    latest: list[str]  # A few of their questions.
    has_belongings: bool


class Records:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        conversations: Conversations,
        model: Model,
        embedder: Callable[[], Embedder | None],
    ) -> None:
        store.define(SCHEMA)
        self._settings, self._store, self._conversations = settings, store, conversations
        self._model, self._embedder = model, embedder
        self.conceal = concealer(settings)
        self.pseudonyms = Pseudonyms(settings.data)
        self.outages = Watch(model, store, self.conceal)
        self._packer, self._grouper = Packer(), Grouper()
        self._room = threading.Semaphore(_BACKLOG)
        self._grouping = asyncio.Lock()

    def note_asker(self, question: Question) -> None:
        def write(db: Database) -> None:
            row = [question.session, self.pseudonyms.of(question.client), time.time()]
            db.conn.execute("REPLACE INTO askers VALUES (?, ?, ?)", row)

        if question.session and not question.owner:
            self._store.later(write)

    async def expire_askers(self) -> None:
        lifetime = self._settings.conversation_days * 86_400
        await self._store.sweep("DELETE FROM askers WHERE at < ?", lifetime)

    async def expire_handovers(self) -> None:
        lifetime = self._settings.conversation_days * 86_400
        while True:
            self._store.later(expire_handovers, time.time() - lifetime)
            await asyncio.sleep(3600)

    def keep(self, question: Question) -> None:
        """Queue an ended question. All the work happens in the store's thread."""
        now, seconds = time.time(), time.monotonic() - question.started
        degraded = self.outages.touches(question, now)
        if not self._room.acquire(blocking=False):
            log.warning("Answer %s is not recorded, since the disk is not keeping up.", question.id)
            return
        ended = copy(question)
        ended.events, ended.trace = question.events[:], question.trace[:]
        writing = self._store.later(self.write, ended, now, seconds, degraded)
        writing.add_done_callback(lambda _: self._room.release())

    def write(
        self, db: Database, question: Question, at: float, seconds: float, degraded: bool = False
    ) -> None:
        kind = kind_of(question)
        row = {
            "id": question.id,
            "at": at,
            "day": date.fromtimestamp(at).toordinal(),
            "session": question.session,
            "visitor": self.pseudonyms.of(question.client),
            "question": self.conceal(question.text),
            "kind": kind,
            "seconds": round(seconds, 4),
            "gap": WAITING if is_gap(question) else None,
            "pin": pin_of(question),
            "degraded": degraded,
        }
        details = self.conceal(describe(question) | {"model": self._model.name})
        sql = f"INSERT INTO records ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        number = db.conn.execute(sql, [*row.values()]).lastrowid or 0
        self._packer.put(db, number, details)
        if question.channel:
            db.conn.execute("INSERT INTO record_channels VALUES (?, ?)", [number, question.channel])

    async def rate(self, id: str, helpful: bool, comment: str) -> bool:
        """Whether the answer is known. Queued, so that it follows the record's own write."""

        def update(db: Database) -> bool:
            changed = db.conn.execute(
                "UPDATE records SET helpful = ?1, comment = iif(?2 = '', comment, ?2), gap = CASE "
                "WHEN NOT ?1 THEN ifnull(gap, ?3) WHEN kind = 'declined' THEN gap END "
                "WHERE id = ?4",
                [helpful, self.conceal(comment), WAITING, id],
            )
            return bool(changed.rowcount)

        return await asyncio.wrap_future(self._store.later(update))

    async def note_opened(self, id: str, url: str) -> bool:
        """Whether the answer is known. Raises `Refusal` if it offered no such section."""
        await self._store.flush()
        return await self._store.run(opened.add, id, self.conceal(url))

    async def delete_conversation(self, session: str) -> int:
        """Delete its records and what the assistant recalls of it. Returns how many records."""
        await self._conversations.delete(session)
        await self._store.run(delete_belongings, [session])
        return await self._wipe("session = ?", session)

    async def delete_visitor(self, who: str) -> int:
        """The same for all that a visitor asked."""
        found = await self.footprint(who)
        for session in found.sessions:
            await self._conversations.delete(session)
        await self._store.run(delete_belongings, found.sessions, found.id)
        return await self._wipe("visitor IN (?,?,?)", *found.names)

    async def footprint(self, who: str) -> Footprint:
        """Given a visitor's id, address or pseudonym."""
        conversations, signed_in = self._conversations, f"visitor:{who}"
        await self._store.flush()

        def identify(db: Database) -> tuple[list[str], set[str], list[str]]:
            names = [who, self.pseudonyms.of(who), self.pseudonyms.of(signed_in)]
            theirs = "WHERE visitor IN (?1, ?2, ?3)"
            sql = f"SELECT session FROM records {theirs} UNION SELECT session FROM askers {theirs}"
            sessions = {session for (session,) in db.execute(sql, names)}
            sql = f"SELECT substr(question, 1, 300) FROM records {theirs} ORDER BY number DESC"
            return names, sessions, [question for (question,) in db.execute(sql, names)]

        names, sessions, asked = await self._store.run(identify)
        # A pseudonym does not give the id away, but the visitor's conversations do.
        found = [await conversations.load(session) for session in sessions]
        people = (each.person for each in found if each and each.person.startswith("visitor:"))
        signed_in = next(people, signed_in)
        sessions |= {each.id for each in await conversations.recent(signed_in, 100_000)}
        id = signed_in.removeprefix("visitor:")
        belongs = await self._store.run(has_belongings, id)
        return Footprint(names, id, [*sessions], len(asked), asked[:5], belongs)

    async def erase(self, holds: Callable[[str], bool]) -> int:
        """Delete each of the owner's records in which some text, prompts included, `holds`."""

        def choose(db: Database) -> list[int]:
            owned = find(db, -1, detailed=True, visitor=OWNER)
            return [each.number for each in owned if any(map(holds, strings(vars(each))))]

        await self._store.flush()
        numbers = orjson.dumps(await self._store.run(choose)).decode()
        return await self._delete("number IN (SELECT value FROM json_each(?))", numbers)

    async def _wipe(self, where: str, *values: object) -> int:
        deleted = await self._delete(where, *values)
        await self._store.empty_log()  # Other tables' rows went too, even if no record did.
        return deleted

    async def _delete(self, where: str, *values: object) -> int:
        chosen = f"SELECT number FROM records WHERE {where} LIMIT {_BATCH}"

        def some(db: Database) -> int:
            deleted = db.conn.execute(f"DELETE FROM records WHERE number IN ({chosen})", values)
            return int(deleted.rowcount)

        total = 0
        while count := await asyncio.wrap_future(self._store.later(some)):
            total += count
            # Beside a long reader the log would grow with every batch, so the next one waits.
            while not await self._store.empty_log() and count == _BATCH:  # noqa: ASYNC110
                await asyncio.sleep(2)
        return total

    async def expire(self) -> None:
        lifetime = self._settings.record_days * 86_400
        while True:
            before = time.time() - lifetime
            self._store.later(_drop_outages, before)
            try:
                await self._delete("at < ?", before)
            except sqlite3.Error:
                log.warning("Old records could not be deleted. They will be tried again.")
            await asyncio.sleep(min(600, max(lifetime / 4, 0.1)))

    async def group(self, seconds: float = 0.1) -> bool:
        """Sort waiting questions into gaps for about so long, and say whether there were any."""
        embedder = self._embedder()
        async with self._grouping:
            return await self._store.run(self._grouper.group_some, embedder, seconds)

    async def keep_grouping(self) -> None:
        began = time.monotonic()
        while True:
            # Just after launch the embedder is still loading, and words alone would group worse.
            loading = self._settings.embedder != "none" and not self._embedder()
            try:
                busy = not (loading and time.monotonic() < began + 60) and await self.group()
            except sqlite3.Error as exc:
                busy = False
                log.debug("Gaps could not be grouped: %s", exc)
            await asyncio.sleep(0.1 if busy else 2)


def _drop_outages(db: Database, before: float) -> None:
    db.conn.execute("DELETE FROM outages WHERE seen < ?", [before])
