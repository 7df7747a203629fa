"""What a tool may know of the site, and keep for itself."""

from collections.abc import Iterator, MutableMapping
from typing import Any

import orjson

from toolrouter.config import Settings
from toolrouter.events import Ref
from toolrouter.knowledge import Knowledge, Page
from toolrouter.question import Question
from toolrouter.store import Store

TABLE = """CREATE TABLE IF NOT EXISTS tool_values (
    store TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (store, key))"""


class Shelf(MutableMapping[str, Any]):
    """JSON values under string keys, kept in the SQLite file."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name

    def _sql(self, statement: str, *values: str) -> list[Any]:
        with self._store.db.conn as connection:
            return list(connection.execute(statement, (self._name, *values)))

    def __getitem__(self, key: str) -> Any:
        if rows := self._sql("SELECT value FROM tool_values WHERE store = ? AND key = ?", key):
            return orjson.loads(rows[0][0])
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        self._sql("REPLACE INTO tool_values VALUES (?, ?, ?)", key, orjson.dumps(value).decode())

    def __delitem__(self, key: str) -> None:
        if not self._sql("DELETE FROM tool_values WHERE store = ? AND key = ? RETURNING 1", key):
            raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (row[0] for row in self._sql("SELECT key FROM tool_values WHERE store = ?"))

    def __len__(self) -> int:
        return int(self._sql("SELECT count(*) FROM tool_values WHERE store = ?")[0][0])


class Context:
    """Its pages and store are on disk, so use it from a plain `def`, which runs in a thread."""

    def __init__(
        self, question: Question, knowledge: Knowledge, store: Shelf, settings: Settings
    ) -> None:
        self.question = question.text
        self.language = question.language
        self.store: MutableMapping[str, Any] = store
        self.say = question.say
        self._knowledge, self._settings = knowledge, settings

    def pages(self, limit: int | None = None) -> list[Page]:
        """The site's pages, newest first: `page`, `url`, `title`, `date` and `language`."""
        return self._knowledge.pages(limit)

    def search(self, q: str, k: int = 5) -> list[Ref]:
        """The passages that match best."""
        return [hit.ref for hit in self._knowledge.search(q, k=k)]

    def setting(self, name: str) -> Any:
        """The value of one of the service's settings."""
        return getattr(self._settings, name)
