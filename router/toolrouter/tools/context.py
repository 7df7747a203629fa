"""The `Context` that a tool receives: the site's pages, the settings and a key-value store."""

from collections.abc import Iterator, MutableMapping
from dataclasses import replace
from typing import Any

import orjson

from toolrouter.config import Settings
from toolrouter.events import Ref
from toolrouter.question import Question
from toolrouter.search import Page, Search
from toolrouter.storage.store import Store

TABLES = """
CREATE TABLE IF NOT EXISTS tool_values (
    store TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (store, key));
-- `writer` is a value's sole author, or empty. Deleting a visitor deletes the values they wrote.
CREATE TABLE IF NOT EXISTS tool_writers (
    store TEXT NOT NULL, key TEXT NOT NULL, writer TEXT NOT NULL, PRIMARY KEY (store, key));
CREATE TRIGGER IF NOT EXISTS tool_value_deleted AFTER DELETE ON tool_values BEGIN
    DELETE FROM tool_writers WHERE store = old.store AND key = old.key;
END;
"""
# A value becomes shared when a second visitor writes it, or if its first writer is not known.
_RECORD_WRITER = """INSERT INTO tool_writers
    SELECT ?1, ?2, iif(EXISTS (SELECT 1 FROM tool_values WHERE store = ?1 AND key = ?2), '', ?3)
    WHERE true ON CONFLICT (store, key) DO UPDATE SET writer = '' WHERE writer != ?3"""
_UPSERT_VALUE = (
    "INSERT INTO tool_values VALUES (?1, ?2, ?3) ON CONFLICT (store, key) DO UPDATE SET value = ?3"
)


class ToolStore(MutableMapping[str, Any]):
    """A tool's JSON values under string keys, stored in SQLite."""

    def __init__(self, store: Store, name: str, question: Question | None = None) -> None:
        self._store = store
        self._name = name
        self._writer = ""
        if question and question.visitor:
            self._writer = question.person
        elif question and not question.owner:
            self._writer = question.session

    def _execute(self, statement: str, *values: str) -> list[Any]:
        """Run a statement whose first `?` is this store's name."""
        with self._store.db.conn as connection:
            return list(connection.execute(statement, (self._name, *values)))

    def __getitem__(self, key: str) -> Any:
        if rows := self._execute("SELECT value FROM tool_values WHERE store = ? AND key = ?", key):
            return orjson.loads(rows[0][0])
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        with self._store.db.conn as connection:
            connection.execute(_RECORD_WRITER, (self._name, key, self._writer))
            connection.execute(_UPSERT_VALUE, (self._name, key, orjson.dumps(value).decode()))

    def __delitem__(self, key: str) -> None:
        statement = "DELETE FROM tool_values WHERE store = ? AND key = ? RETURNING 1"
        if not self._execute(statement, key):
            raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (key for (key,) in self._execute("SELECT key FROM tool_values WHERE store = ?"))

    def __len__(self) -> int:
        return int(self._execute("SELECT count(*) FROM tool_values WHERE store = ?")[0][0])


class Context:
    """What a tool can use besides its arguments.

    The pages and the store are on disk, so use them from a plain `def`, which runs in a thread.
    """

    def __init__(
        self, question: Question, search: Search, store: ToolStore, settings: Settings
    ) -> None:
        self.question = question.text
        self.language = question.language
        self.store: MutableMapping[str, Any] = store
        self.say = question.say
        self._search = search
        self._settings = settings
        self._asker = replace(question.asker, history=(), language="")

    def pages(self, limit: int | None = None) -> list[Page]:
        """The site's pages, newest first: `page`, `url`, `title`, `date` and `language`."""
        with self._search.view(self._asker.signed_in) as view:
            return view.pages(limit)

    def search(self, q: str, k: int = 5) -> list[Ref]:
        """The `k` passages that match best."""
        return [hit.ref for hit in self._search.search(q, self._asker, k)]

    def setting(self, name: str) -> Any:
        """The value of one of the service's settings."""
        return getattr(self._settings, name)
