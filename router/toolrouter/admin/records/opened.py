"""The related sections that visitors opened. They change nothing until the owner accepts one."""

from toolrouter.admin.records.reading import find
from toolrouter.errors import Refusal
from toolrouter.events import Json
from toolrouter.storage.store import Database

_LISTED = 30
_FIELDS = ("url", "page", "title", "heading", "snippet")


def add(db: Database, answer_id: str, url: str) -> bool:
    """Whether the answer is known. Only a section that it offered can be opened."""
    records = find(db, 1, detailed=True, id=answer_id)
    if not records:
        return False
    offered = [ref for ref in records[0].details.get("related", ()) if ref["url"] == url]
    if not offered:
        raise Refusal(400, "malformed", "`opened` must be the `url` of a ref in `related`.")
    # Sections without an anchor share an address, so the owner is shown each of them.
    rows = [[records[0].number, *(ref[name] for name in _FIELDS)] for ref in offered if url]
    db.conn.executemany("INSERT OR IGNORE INTO opened_sections VALUES (?, ?, ?, ?, ?, ?)", rows)
    return True


def listed(db: Database) -> list[Json]:
    """Each question with a section that its askers opened, by how many of them did."""
    rows = db.execute(
        f"SELECT question, count(DISTINCT visitor), {', '.join(_FIELDS)} "
        "FROM opened_sections JOIN records USING (number) GROUP BY question, url, heading "
        "ORDER BY 2 DESC, max(number) DESC LIMIT ?",
        [_LISTED],
    )
    return [dict(zip(("question", "visitors", *_FIELDS), row, strict=True)) for row in rows]


def dismiss(db: Database, question: str, url: str = "") -> None:
    """Take a question off the list: with this section, or with any."""
    rows = db.execute(
        "SELECT opened_sections.rowid, question FROM opened_sections JOIN records USING (number) "
        "WHERE ?1 IN ('', url)",
        [url],
    )
    # A form sends each line break as CRLF, whatever the question held.
    done = [(key,) for key, asked in rows.fetchall() if asked.split() == question.split()]
    db.conn.executemany("DELETE FROM opened_sections WHERE rowid = ?", done)
