"""The report of a refresh, and the table that stores each source's options and last report."""

import time
from dataclasses import dataclass, field

import orjson

from toolrouter.storage.store import Store


@dataclass
class Report:
    source: str
    finished: float = 0.0  # Seconds since the epoch.
    problem: str = ""  # Why the refresh failed as a whole.
    is_refused: bool = False  # The problem lies in the settings or the site's configuration.
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: int = 0
    failed: list[tuple[str, str]] = field(default_factory=list)  # Pages, with reasons.
    left_out: list[tuple[str, str]] = field(default_factory=list)  # Skipped pages, with reasons.
    dead_links: list[str] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)  # About pages or patterns.
    matched: list[str] = field(default_factory=list)  # Patterns that have ever matched a page.
    mistyped: dict[str, str] = field(default_factory=dict)  # The page that each nearly matches.

    @property
    def ok(self) -> bool:
        return not self.problem

    def summary(self) -> str:
        dead_links = f" Dead links: {len(self.dead_links)}." if self.dead_links else ""
        return (
            f"{self.source}: {len(self.added)} added, {len(self.changed)} changed, "
            f"{len(self.removed)} removed, {self.unchanged} unchanged, {len(self.failed)} failed."
        ) + dead_links


class RefreshTable:
    """The `refreshes` table: each source's options, its last report, and when a refresh began."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def reports(self) -> list[Report]:
        rows = self._store.db.execute("SELECT report FROM refreshes WHERE report != '' ORDER BY 1")
        return [Report(**orjson.loads(report)) for (report,) in rows]

    def unfinished(self) -> dict[str, float]:
        """The start time, by source, of each refresh that is running or was interrupted."""
        rows = self._store.db.execute("SELECT source, started FROM refreshes WHERE started > 0")
        return dict(rows.fetchall())

    def mark_started(self, source: str) -> None:
        self._set(source, "started", time.time())

    def save_report(self, report: Report) -> None:
        self._set(report.source, "report", report)
        self._set(report.source, "started", 0)

    def save_options(self, source: str, options: dict[str, object]) -> None:
        self._set(source, "options", options)

    def keep_only(self, sources: list[str]) -> None:
        with self._store.db.conn as db:
            db.execute(
                "DELETE FROM refreshes WHERE source NOT IN (SELECT value FROM json_each(?))",
                [orjson.dumps(sources).decode()],
            )

    def _set(self, source: str, column: str, value: object) -> None:
        with self._store.db.conn as db:
            db.execute(
                f"INSERT INTO refreshes (source, {column}) VALUES (?1, ?2) "
                f"ON CONFLICT (source) DO UPDATE SET {column} = ?2",
                [source, orjson.dumps(value).decode()],
            )
