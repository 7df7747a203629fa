"""What a tool may know of the site, and keep for itself."""

from collections.abc import Iterator, MutableMapping
from dataclasses import replace
from typing import Any

import orjson

from toolrouter.config import Settings
from toolrouter.events import Ref
from toolrouter.question import Question
from toolrouter.search import Page, Search
from toolrouter.storage.store import Store

TABLE = """
CREATE TABLE IF NOT EXISTS tool_values (
    store TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (store, key));
-- The one visitor who wrote a value, with whom it is deleted. Empty once it is shared.
CREATE TABLE IF NOT EXISTS tool_writers (
    store TEXT NOT NULL, key TEXT NOT NULL, writer TEXT NOT NULL, PRIMARY KEY (store, key));
CREATE TRIGGER IF NOT EXISTS tool_value_deleted AFTER DELETE ON tool_values BEGIN
    DELETE FROM tool_writers WHERE store = old.store AND key = old.key;
END;
"""
_NOTE_WRITER = """INSERT INTO tool_writers
    SELECT ?1, ?2, iif(EXISTS (SELECT 1 FROM tool_values WHERE store = ?1 AND key = ?2), '', ?3)
    WHERE true ON CONFLICT (store, key) DO UPDATE SET writer = '' WHERE writer != ?3"""
_PUT = (
    "INSERT INTO tool_values VALUES (?1, ?2, ?3) ON CONFLICT (store, key) DO UPDATE SET value = ?3"
)


class Shelf(MutableMapping[str, Any]):
    """JSON values under string keys, kept in the SQLite file."""

    def __init__(self, store: Store, name: str, question: Question | None = None) -> None:
        self._store, self._name, self._writer = store, name, ""
        if question and question.visitor:
            self._writer = f"visitor:{question.visitor.id}"
        elif question and not question.owner:
            self._writer = question.session

    def _sql(self, statement: str, *values: str) -> list[Any]:
        with self._store.db.conn as connection:
            return list(connection.execute(statement, (self._name, *values)))

    def __getitem__(self, key: str) -> Any:
        if rows := self._sql("SELECT value FROM tool_values WHERE store = ? AND key = ?", key):
            return orjson.loads(rows[0][0])
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        with self._store.db.conn as connection:
            connection.execute(_NOTE_WRITER, (self._name, key, self._writer))
            connection.execute(_PUT, (self._name, key, orjson.dumps(value).decode()))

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
        self, question: Question, search: Search, store: Shelf, settings: Settings
    ) -> None:
        self.question = question.text
        self.language = question.language
        self.store: MutableMapping[str, Any] = store
        self.say = question.say
        self._search, self._settings = search, settings
        self._asker = replace(question.asker, history=(), language="")

    def pages(self, limit: int | None = None) -> list[Page]:
        """The site's pages, newest first: `page`, `url`, `title`, `date` and `language`."""
        with self._search.view(self._asker.signed_in) as view:
            return view.pages(limit)

    def search(self, q: str, k: int = 5) -> list[Ref]:
        """The passages that match best."""
        return [hit.ref for hit in self._search.search(q, self._asker, k)]

    def setting(self, name: str) -> Any:
        """The value of one of the service's settings."""
        return getattr(self._settings, name)
