"""Gaps: groups of similar questions whose answers were declined, low-confidence or downvoted."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from toolrouter.admin.records.schema import UNGROUPED
from toolrouter.storage.store import Database

_WORDINGS_SHOWN = 8
_COMMENTS_SHOWN = 3


class Wording(NamedTuple):
    text: str
    times: int
    answer_id: str  # Of the latest answer to it.


@dataclass
class Gap:
    number: int
    asked: int
    downvoted: int
    last_asked: float
    wordings: list[Wording]  # The most frequent first.
    comments: list[str]


def count(db: Database) -> tuple[int, int]:
    """How many gaps there are, and how many questions are not grouped yet."""
    (gaps,) = db.execute("SELECT count(DISTINCT gap) FROM records WHERE gap > 0").fetchone()
    (ungrouped,) = db.execute("SELECT count(*) FROM records WHERE gap = ?", [UNGROUPED]).fetchone()
    return gaps, ungrouped


def most_frequent(db: Database, limit: int, offset: int = 0) -> list[Gap]:
    rows = db.execute(
        "SELECT gap, count(*), total(helpful = 0), max(at) FROM records "
        "WHERE gap > 0 GROUP BY gap ORDER BY 2 DESC, 4 DESC LIMIT ? OFFSET ?",
        [limit, offset],
    ).fetchall()
    return [
        Gap(number, asked, int(downvoted), last_asked, *_wordings_and_comments(db, number))
        for number, asked, downvoted, last_asked in rows
    ]


def other_wordings(db: Database, question: str) -> list[str]:
    """The most frequent other wordings in this question's gap."""
    sql = "SELECT gap FROM records WHERE gap > 0 AND question = ? LIMIT 1"
    if not (row := db.execute(sql, [question]).fetchone()):
        return []
    wordings, _ = _wordings_and_comments(db, row[0])
    return [wording.text for wording in wordings if wording.text != question]


def dismiss(db: Database, gap: int, until: float) -> None:
    """Take a gap's questions up to this time off the list. A later one brings the gap back."""
    db.execute("UPDATE records SET gap = NULL WHERE gap = ? AND at <= ?", [gap, until])


def resolve(db: Database, wordings: list[str]) -> None:
    """Take these questions off the list, whichever gaps they are in."""
    # Compared word by word, since a form sends each line break as CRLF.
    resolved = {tuple(wording.split()) for wording in wordings}
    rows = db.execute("SELECT number, question FROM records WHERE gap IS NOT NULL").fetchall()
    numbers = [(number,) for number, question in rows if tuple(question.split()) in resolved]
    db.conn.executemany("UPDATE records SET gap = NULL WHERE number = ?", numbers)


def _wordings_and_comments(db: Database, gap: int) -> tuple[list[Wording], list[str]]:
    sql = "SELECT question, id, comment FROM records WHERE gap = ? ORDER BY at DESC LIMIT 500"
    rows = db.execute(sql, [gap]).fetchall()
    latest_answer = {question: answer_id for question, answer_id, _ in reversed(rows)}
    counts = Counter(question for question, _, _ in rows).most_common(_WORDINGS_SHOWN)
    wordings = [Wording(question, times, latest_answer[question]) for question, times in counts]
    comments = list(dict.fromkeys(comment for _, _, comment in rows if comment))
    return wordings, comments[:_COMMENTS_SHOWN]
