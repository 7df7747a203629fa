"""`Records`, which writes, rates, groups, expires and deletes the records of answers."""

import asyncio
import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

import orjson

from toolrouter.admin.records import details, opened_sections, outages, related_rows
from toolrouter.admin.records.grouping import Grouper
from toolrouter.admin.records.pseudonyms import Pseudonyms
from toolrouter.admin.records.queries import find
from toolrouter.admin.records.redaction import Redactor
from toolrouter.admin.records.schema import SCHEMA, UNGROUPED
from toolrouter.config import Settings
from toolrouter.conversation import OWNER
from toolrouter.events import strings
from toolrouter.models import Model
from toolrouter.question import Question
from toolrouter.storage.conversations import Conversations
from toolrouter.storage.store import Database, Store

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder  # It loads onnxruntime.

_MAX_QUEUED = 2000  # Records that may wait for a stalled disk. Any beyond are dropped.
_DELETE_BATCH = 500  # Rows deleted at once, so that other writers get their turn.
_EMBEDDER_WAIT_SECONDS = 60
_DAY_SECONDS = 86_400
log = logging.getLogger(__name__)


@dataclass
class VisitorData:
    """What is stored about one visitor."""

    pseudonyms: list[str]  # Every value that may stand for them in a `visitor` column.
    id: str
    sessions: list[str]
    record_count: int
    latest_questions: list[str]
    has_related_rows: bool  # Actions, handovers or values that tools stored.


class Records:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        conversations: Conversations,
        model: Model,
        embedder: Callable[[], "Embedder | None"],
    ) -> None:
        store.define(SCHEMA)
        self._settings, self._store, self._conversations = settings, store, conversations
        self._model, self._embedder = model, embedder
        self.redact = Redactor(settings)
        self.outages = outages.OutageTracker(model, store, self.redact)
        self._pseudonyms = Pseudonyms(settings.data)
        self._details = details.DetailsWriter()
        self._queue_space = threading.Semaphore(_MAX_QUEUED)
        self._grouper, self._grouping_lock = Grouper(), asyncio.Lock()

    def add(self, question: Question) -> None:
        """Queue the record of an ended question. All the work happens in the store's thread."""
        now, seconds = time.time(), time.monotonic() - question.started
        degraded = self.outages.observe(question, now)
        if not self._queue_space.acquire(blocking=False):
            log.warning("Answer %s is not recorded, since the disk is not keeping up.", question.id)
            return
        snapshot = copy(question)
        snapshot.events, snapshot.trace = question.events[:], question.trace[:]
        writing = self._store.later(self.write, snapshot, now, seconds, degraded)
        writing.add_done_callback(lambda _: self._queue_space.release())

    def write(
        self, db: Database, question: Question, at: float, seconds: float, degraded: bool
    ) -> None:
        row = {
            "id": question.id,
            "at": at,
            "day": date.fromtimestamp(at).toordinal(),
            "session": question.session,
            "visitor": self._pseudonyms.of(question.client),
            "question": self.redact(question.text),
            "kind": details.kind_of(question),
            "seconds": round(seconds, 4),
            "gap": UNGROUPED if details.is_gap(question) else None,
            "pin": details.pin_of(question),
            "degraded": degraded,
        }
        described = self.redact(details.describe(question) | {"model": self._model.name})
        sql = f"INSERT INTO records ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        number = db.conn.execute(sql, [*row.values()]).lastrowid or 0
        self._details.write(db, number, described)
        if question.channel:
            db.conn.execute("INSERT INTO record_channels VALUES (?, ?)", [number, question.channel])

    def note_asker(self, question: Question) -> None:
        """Store whose conversation this is, so that it can be deleted even with records off."""

        def write(db: Database) -> None:
            row = [question.session, self._pseudonyms.of(question.client), time.time()]
            db.conn.execute("REPLACE INTO askers VALUES (?, ?, ?)", row)

        if question.session and not question.owner:
            self._store.later(write)

    async def rate(self, id: str, helpful: bool, comment: str) -> bool:
        """Store a rating. False if the id is unknown.

        "Not helpful" adds the question to the gaps. "Helpful" removes it, unless it was declined.
        """

        def update(db: Database) -> bool:
            updated = db.conn.execute(
                "UPDATE records SET helpful = :helpful, "
                "comment = iif(:comment = '', comment, :comment), gap = CASE "
                f"WHEN NOT :helpful THEN ifnull(gap, {UNGROUPED}) "
                "WHEN kind = 'declined' THEN gap END WHERE id = :id",
                {"helpful": helpful, "comment": self.redact(comment), "id": id},
            )
            return bool(updated.rowcount)

        # Queued, so that it comes after the record's own write.
        return await asyncio.wrap_future(self._store.later(update))

    async def note_opened(self, id: str, url: str) -> bool:
        """Store that a related section was opened. False if the id is unknown."""
        await self._store.flush()
        return await self._store.run(opened_sections.add, id, self.redact(url))

    async def group(self, seconds: float = 0.1) -> bool:
        """Group questions into gaps for about this long. False if there were none to group."""
        embedder = self._embedder()
        async with self._grouping_lock:
            return await self._store.run(self._grouper.group_batch, embedder, seconds)

    async def group_in_background(self) -> None:
        # Wait for an embedder that is still loading, since grouping by word overlap is worse.
        wait_until = time.monotonic() + _EMBEDDER_WAIT_SECONDS
        while True:
            is_loading = self._settings.embedder != "none" and not self._embedder()
            found_some = False
            if not is_loading or time.monotonic() >= wait_until:
                try:
                    found_some = await self.group()
                except sqlite3.Error as exc:
                    log.debug("Gaps could not be grouped: %s", exc)
            await asyncio.sleep(0.1 if found_some else 2)

    async def expire(self) -> None:
        """Keep deleting the records and outages that are older than `record_days`."""
        lifetime = self._settings.record_days * _DAY_SECONDS
        while True:
            before = time.time() - lifetime
            self._store.later(outages.expire, before)
            try:
                await self._delete_where("at < ?", before)
            except sqlite3.Error:
                log.warning("Old records could not be deleted. They will be tried again.")
            await asyncio.sleep(min(600, max(lifetime / 4, 0.1)))

    async def expire_askers(self) -> None:
        lifetime = self._settings.conversation_days * _DAY_SECONDS
        await self._store.sweep("DELETE FROM askers WHERE at < ?", lifetime)

    async def expire_handovers(self) -> None:
        lifetime = self._settings.conversation_days * _DAY_SECONDS
        while True:
            self._store.later(related_rows.expire_handovers, time.time() - lifetime)
            await asyncio.sleep(3600)

    async def visitor_data(self, who: str) -> VisitorData:
        """Find what is stored about the visitor with this id, address or pseudonym."""
        person = f"visitor:{who}"
        await self._store.flush()

        def read(db: Database) -> tuple[list[str], set[str], list[str]]:
            pseudonyms = [who, self._pseudonyms.of(who), self._pseudonyms.of(person)]
            where = "WHERE visitor IN (?1, ?2, ?3)"
            sql = f"SELECT session FROM records {where} UNION SELECT session FROM askers {where}"
            sessions = {session for (session,) in db.execute(sql, pseudonyms)}
            sql = f"SELECT substr(question, 1, 300) FROM records {where} ORDER BY number DESC"
            return pseudonyms, sessions, [question for (question,) in db.execute(sql, pseudonyms)]

        pseudonyms, sessions, questions = await self._store.run(read)
        # A pseudonym does not reveal a signed-in visitor's id, but their conversations do.
        for session in sessions:
            conversation = await self._conversations.load(session)
            if conversation and conversation.person.startswith("visitor:"):
                person = conversation.person
                break
        theirs = await self._conversations.recent(person, 100_000)
        sessions |= {conversation.id for conversation in theirs}
        id = person.removeprefix("visitor:")
        has_rows = await self._store.run(related_rows.has_related_rows, id)
        return VisitorData(pseudonyms, id, [*sessions], len(questions), questions[:5], has_rows)

    async def delete_visitor(self, who: str) -> int:
        """Delete everything that is stored about a visitor. Returns the number of records."""
        data = await self.visitor_data(who)
        for session in data.sessions:
            await self._conversations.delete(session)
        await self._store.run(related_rows.delete_related_rows, data.sessions, data.id)
        deleted = await self._delete_where("visitor IN (?, ?, ?)", *data.pseudonyms)
        await self._store.empty_log()  # Deleted rows stay in the write-ahead log until then.
        return deleted

    async def delete_conversation(self, session: str) -> int:
        """Delete a conversation with its records and actions. Returns the number of records."""
        await self._conversations.delete(session)
        await self._store.run(related_rows.delete_related_rows, [session])
        deleted = await self._delete_where("session = ?", session)
        await self._store.empty_log()
        return deleted

    async def erase(self, matches: Callable[[str], bool]) -> int:
        """Delete each of the owner's own records in which any text matches, prompts included."""

        def matching_numbers(db: Database) -> list[int]:
            records = find(db, -1, detailed=True, visitor=OWNER)
            return [record.number for record in records if any(map(matches, strings(vars(record))))]

        await self._store.flush()
        numbers = orjson.dumps(await self._store.run(matching_numbers)).decode()
        return await self._delete_where("number IN (SELECT value FROM json_each(?))", numbers)

    async def _delete_where(self, condition: str, *values: object) -> int:
        batch = f"SELECT number FROM records WHERE {condition} LIMIT {_DELETE_BATCH}"

        def delete_batch(db: Database) -> int:
            deleted = db.conn.execute(f"DELETE FROM records WHERE number IN ({batch})", values)
            return int(deleted.rowcount)

        total = 0
        while count := await asyncio.wrap_future(self._store.later(delete_batch)):
            total += count
            # While a long read holds the write-ahead log open, each batch would make it grow.
            while not await self._store.empty_log() and count == _DELETE_BATCH:  # noqa: ASYNC110
                await asyncio.sleep(2)
        return total
