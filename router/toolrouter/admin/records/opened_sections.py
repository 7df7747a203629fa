"""The related sections that visitors opened. They change nothing until the owner accepts one."""

from toolrouter.admin.records.queries import find
from toolrouter.errors import Refusal
from toolrouter.events import Json
from toolrouter.storage.store import Database

_MAX_LISTED = 30
_REF_FIELDS = ("url", "page", "title", "heading", "snippet")


def add(db: Database, answer_id: str, url: str) -> bool:
    """Record that a section which this answer offered was opened. False if the id is unknown."""
    records = find(db, 1, detailed=True, id=answer_id)
    if not records:
        return False
    # Sections without an anchor share a URL, so there may be several.
    offered = [ref for ref in records[0].details.get("related", ()) if ref["url"] == url]
    if not offered:
        raise Refusal(400, "malformed", "`opened` must be the `url` of a ref in `related`.")
    if url:  # A pin has none, and is not a section that the owner could choose.
        rows = [[records[0].number, *(ref[name] for name in _REF_FIELDS)] for ref in offered]
        db.conn.executemany("INSERT OR IGNORE INTO opened_sections VALUES (?, ?, ?, ?, ?, ?)", rows)
    return True


def most_opened(db: Database, question: str | None = None) -> list[Json]:
    """Pairs of a question and a section, those opened by most visitors first.

    If `question` is given, only its pairs are returned.
    """
    rows = db.execute(
        f"SELECT question, count(DISTINCT visitor), {', '.join(_REF_FIELDS)} "
        "FROM opened_sections CROSS JOIN records USING (number) "
        "WHERE question = ifnull(?, question) GROUP BY question, url, heading "
        "ORDER BY 2 DESC, max(number) DESC LIMIT ?",
        [question, _MAX_LISTED],
    )
    return [dict(zip(("question", "visitors", *_REF_FIELDS), row, strict=True)) for row in rows]


def dismiss(db: Database, question: str, url: str = "") -> None:
    """Take a question off the list, with the section at this URL or else with all of them."""
    rows = db.execute(
        "SELECT opened_sections.rowid, question FROM opened_sections JOIN records USING (number) "
        "WHERE ?1 IN ('', url)",
        [url],
    ).fetchall()
    # Compared word by word, since a form sends each line break as CRLF.
    row_ids = [(row_id,) for row_id, asked in rows if asked.split() == question.split()]
    db.conn.executemany("DELETE FROM opened_sections WHERE rowid = ?", row_ids)
