"""Pinned answers: sections that the owner wrote, each with its questions."""

import re
import threading
import time
from dataclasses import dataclass, replace

import orjson

from toolrouter.errors import Refusal
from toolrouter.language.detection import language_of
from toolrouter.language.text import normalize, words
from toolrouter.search import passages
from toolrouter.search.layout import Piece
from toolrouter.search.pages import Page, Section
from toolrouter.search.tables import CHANGED, PRIVATE_PINS, PUBLIC_PINS
from toolrouter.storage.store import Store

MAX_QUESTIONS, MAX_QUESTION_CHARS, MAX_ANSWER_CHARS = 50, 500, 8000
# A sign next to a digit is kept, since 1.5 is not 15.
_PUNCTUATION = re.compile(r"(?:[.,:]|-(?! ))(?!\d)|(?<!\d)[,:]|[?!;'\"“”。、¿¡]")
_TOKEN = re.compile(r"[a-z]+|\d+|\S")
_SCHEMA = """
CREATE TABLE IF NOT EXISTS pins (
  id INTEGER PRIMARY KEY AUTOINCREMENT, questions TEXT NOT NULL, answer TEXT NOT NULL,
  updated REAL NOT NULL, private INTEGER NOT NULL DEFAULT 0);
"""


@dataclass(frozen=True)
class Pin:
    id: int  # 0 until it is saved.
    questions: list[str]
    answer: str
    updated: float = 0.0
    private: bool = False  # Only signed-in visitors get it.


class PinConflict(Refusal):
    """Another pin has one of the questions already."""

    def __init__(self, other: Pin) -> None:
        super().__init__(409, "conflict", "Another pin already answers one of these wordings.")
        self.other = other


class Pins:
    """`all`, `exact` and `get` read from memory. The other methods block."""

    def __init__(self, store: Store, index_store: Store) -> None:
        """The stores differ when a command keeps a separate index (`settings.run.aside`)."""
        self._store, self._index_store = store, index_store
        store.define(_SCHEMA)
        self.all: list[Pin] = []  # The latest first.
        self._by_wording: dict[str, Pin] = {}
        self._version: tuple[float, ...] = ()
        self._lock = threading.RLock()  # A double click sends the form twice.

    def exact(self, text: str) -> Pin | None:
        """The pin with this very question, give or take letter case and punctuation."""
        return self._by_wording.get(wording_of(text)) if len(text) <= MAX_QUESTION_CHARS else None

    def get(self, key: int) -> Pin:
        if pin := next((pin for pin in self.all if pin.id == key), None):
            return pin
        raise Refusal(404, "unknown", "This pin is gone. Write a new one.")

    def save(self, pin: Pin) -> Pin:
        """Replace the pin with this one's id, or add it."""
        lines = dict.fromkeys(" ".join(line.split()) for line in pin.questions if line.strip())
        key, answer = pin.id, pin.answer.replace("\r\n", "\n").strip()
        pin = replace(pin, questions=list(lines), answer=answer, updated=time.time())
        _check(pin)
        with self._lock:
            self.reload()
            if key:
                self.get(key)
            for other in filter(None, map(self.exact, pin.questions)):
                if not key and pin == replace(other, id=0, updated=pin.updated):
                    return other
                if other.id != key:
                    raise PinConflict(other)
            row = [key or None, orjson.dumps(pin.questions).decode(), pin.answer, pin.updated]
            with self._store.db.conn as db:
                cursor = db.execute("REPLACE INTO pins VALUES (?, ?, ?, ?, ?)", [*row, pin.private])
            self.reload()
        return replace(pin, id=cursor.lastrowid or key)

    def delete(self, key: int) -> None:
        with self._store.db.conn as db:
            db.execute("DELETE FROM pins WHERE id = ?", [key])
        self.reload()

    def reload(self) -> None:
        """Update memory and the index with the pins that any process has saved."""
        with self._lock:
            db = self._store.db
            version = db.execute("SELECT count(*), max(updated) FROM pins").fetchone()
            if version == self._version:
                return
            pins = []
            for key, questions, answer, updated, private in db.execute(
                "SELECT * FROM pins ORDER BY updated DESC"
            ):
                pins.append(Pin(key, orjson.loads(questions), answer, updated, bool(private)))
            self.all = pins
            # Of two pins from an earlier release with one wording, the later is served.
            self._by_wording = {wording_of(q): pin for pin in pins[::-1] for q in pin.questions}
            self._index(pins)
            self._version = version

    def _index(self, pins: list[Pin]) -> None:
        """Keep one section for each pin. Its anchor is the pin's id and update time."""
        db = self._index_store.db.conn
        wanted = {f"{pin.id} {pin.updated}": pin for pin in pins}
        stored_anchors = "SELECT anchor FROM sections WHERE page < 0"
        if {anchor for (anchor,) in db.execute(stored_anchors)} == wanted.keys():
            return
        with db:
            db.execute(CHANGED)  # It takes the lock, so no other process comes between.
            stored = {anchor for (anchor,) in db.execute(stored_anchors)}
            hashes = []
            for anchor in stored - wanted.keys():
                hashes += passages.delete_sections(db, "page < 0 AND anchor = ?", anchor)
            for anchor in sorted(wanted.keys() - stored):
                pin = wanted[anchor]
                page = Page("", "", "", [], language=language_of(" ".join(pin.questions)))
                section = Section(pin.questions[:1], anchor, pin.answer)
                prepared = passages.prepare(page, section, [Piece(pin.answer)])
                key = PRIVATE_PINS if pin.private else PUBLIC_PINS
                [passage] = passages.insert_section(db, key, page, section, prepared)
                passages.add_questions(db, passage, pin.questions, page.language, by_owner=True)
            passages.drop_unused(db, hashes)


def wording_of(question: str) -> str:
    """Normalise a question for exact matching: ignore letter case, spacing and punctuation."""
    return " ".join(_TOKEN.findall(_PUNCTUATION.sub(" ", normalize(question))))


def check_question(question: str) -> None:
    if len(question) > MAX_QUESTION_CHARS:
        problem = f"A question takes up to {MAX_QUESTION_CHARS} characters. Shorten it."
        raise Refusal(400, "malformed", problem)
    if not words(question):
        raise Refusal(400, "malformed", "A question holds no letter or digit. Write it in words.")


def _check(pin: Pin) -> None:
    for question in pin.questions:
        check_question(question)
    if not pin.questions or not pin.answer:
        problem = "A pin needs a question and an answer. Fill in both."
    elif len(pin.questions) > MAX_QUESTIONS:
        problem = f"A pin takes up to {MAX_QUESTIONS} wordings. Remove some."
    elif len(pin.answer) > MAX_ANSWER_CHARS:
        problem = (
            f"The answer is over {MAX_ANSWER_CHARS:,} characters. Shorten it, or make it a page."
        )
    else:
        return
    raise Refusal(400, "malformed", problem)
