"""When the model was down, and how many questions that affected."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from toolrouter.models import Model
from toolrouter.question import Question
from toolrouter.storage.store import Database, Store

# An open outage is saved this often, so that it can be given an end if the process is killed.
_HEARTBEAT_SECONDS = 30
_STREAK_SECONDS = 300  # Failures that are further apart belong to different streaks.


@dataclass
class Outage:
    id: int
    began: float
    ended: float | None
    problem: str
    questions: int


class OutageTracker:
    def __init__(self, model: Model, store: Store, redact: Callable[[str], str]) -> None:
        self._model, self._store, self._redact = model, store, redact
        self._began = 0.0  # Of the open outage, or 0 if there is none.
        self._last_saved = 0.0
        # The model counts as down only after a streak of failures, and the outage dates from the
        # first of them.
        self._first_failure = self._last_failure = 0.0

    async def run(self) -> None:
        try:
            while True:
                self._check(time.time())
                await asyncio.sleep(0.25)
        finally:
            self._end(time.time())

    def observe(self, question: Question, now: float) -> bool:
        """Take note of an ended question, and return whether it went without a working model."""
        notes = {note["what"]: note for note in question.trace}
        fallback = notes.get("fallback", {})
        model_answered = "model" in notes and not fallback
        if model_answered or now - self._last_failure > _STREAK_SECONDS:
            self._first_failure = 0.0
        if fallback.get("called"):
            self._first_failure = self._first_failure or now
            self._last_failure = now
        was_down = bool(self._began)
        self._check(now)
        return was_down or bool(self._began or fallback)

    def _check(self, now: float) -> None:
        is_restarting = self._began and self._model.state == "loading"
        if self._model.state != "down" and not is_restarting:
            self._end(now)
        elif now - self._last_saved > _HEARTBEAT_SECONDS:
            if not self._began:
                in_streak = self._first_failure and now - self._last_failure < _STREAK_SECONDS
                self._began = self._first_failure if in_streak else now
            self._last_saved = now
            self._store.later(_save, self._began, now, None, self._redact(self._model.problem))

    def _end(self, now: float) -> None:
        if self._began:
            self._store.later(_save, self._began, now, now, "")
            self._began = self._last_saved = self._first_failure = 0.0


def recent(db: Database, limit: int = 50) -> list[Outage]:
    """The latest outages. One whose process was killed is ended at its last heartbeat."""
    stale = [time.time() - 3 * _HEARTBEAT_SECONDS]
    # Check first, since even an UPDATE that matches no row waits for the write lock.
    if db.execute("SELECT 1 FROM outages WHERE ended IS NULL AND seen < ?", stale).fetchone():
        db.execute("UPDATE outages SET ended = seen WHERE ended IS NULL AND seen < ?", stale)
    rows = db.execute(
        "SELECT id, began, ended, problem, (SELECT count(*) FROM records WHERE degraded "
        "AND at BETWEEN began AND ifnull(ended, 9e99)) FROM outages ORDER BY began DESC LIMIT ?",
        [limit],
    )
    return [Outage(*row) for row in rows]


def expire(db: Database, before: float) -> None:
    db.conn.execute("DELETE FROM outages WHERE seen < ?", [before])


def _save(db: Database, began: float, seen: float, ended: float | None, problem: str) -> None:
    sql = "UPDATE outages SET seen = ?, ended = ? WHERE began = ?"
    if not db.conn.execute(sql, [seen, ended, began]).rowcount:
        db.conn.execute("INSERT INTO outages VALUES (NULL,?,?,?,?)", [began, seen, ended, problem])
