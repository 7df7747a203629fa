"""When the model was down, and how many questions that touched."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from toolrouter.models import Model
from toolrouter.question import Question
from toolrouter.storage.store import Database, Store

_HEARTBEAT = 30  # Seconds between signs of life, which date the end if the process is killed.


@dataclass
class Outage:
    id: int
    began: float
    ended: float | None
    problem: str
    questions: int


class Watch:
    def __init__(self, model: Model, store: Store, conceal: Callable[[str], str]) -> None:
        self._model, self._store, self._conceal = model, store, conceal
        self._began = self._seen = 0.0
        self._failing_since = 0.0  # A model is declared down only after a few failures.
        self._last_failure = 0.0

    def touches(self, question: Question, now: float) -> bool:
        """Whether the model failed this ended question, or was down while it ran."""
        notes = {note["what"]: note for note in question.trace}
        fallback = notes.get("fallback", {})
        if now - self._last_failure > 300 or ("model" in notes and not fallback):
            self._failing_since = 0.0
        if fallback.get("called"):
            self._failing_since, self._last_failure = self._failing_since or now, now
        down = bool(self._began)
        self.look(now)
        return down or bool(self._began or fallback)

    def look(self, now: float) -> None:
        # An engine that restarts is `loading` for a while, and is not back yet.
        if self._model.state != "down" and not (self._began and self._model.state == "loading"):
            self.close(now)
        elif now - self._seen > _HEARTBEAT:
            recent = now - self._last_failure < 300
            self._began, self._seen = self._began or (recent and self._failing_since) or now, now
            self._store.later(_note, self._began, now, None, self._conceal(self._model.problem))

    def close(self, now: float) -> None:
        if self._began:
            self._store.later(_note, self._began, now, now, "")
            self._began = self._seen = self._failing_since = 0.0

    async def run(self) -> None:
        try:
            while True:
                self.look(time.time())
                await asyncio.sleep(0.25)
        finally:
            self.close(time.time())


def _note(db: Database, began: float, seen: float, ended: float | None, problem: str) -> None:
    sql = "UPDATE outages SET seen = ?, ended = ? WHERE began = ?"
    if not db.conn.execute(sql, [seen, ended, began]).rowcount:
        db.conn.execute("INSERT INTO outages VALUES (NULL,?,?,?,?)", [began, seen, ended, problem])


def recent(db: Database, limit: int = 50) -> list[Outage]:
    """The latest first. One whose process died has ended when it was last seen."""
    stale = [time.time() - 3 * _HEARTBEAT]
    if db.execute("SELECT 1 FROM outages WHERE ended IS NULL AND seen < ?", stale).fetchone():
        db.execute("UPDATE outages SET ended = seen WHERE ended IS NULL AND seen < ?", stale)
    rows = db.execute(
        "SELECT id, began, ended, problem, (SELECT count(*) FROM records WHERE degraded "
        "AND at BETWEEN began AND ifnull(ended, 9e99)) FROM outages ORDER BY began DESC LIMIT ?",
        [limit],
    )
    return [Outage(*row) for row in rows]
