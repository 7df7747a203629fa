"""The part of a section to show: whole passages around the best one, under their heading."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import NamedTuple

import orjson

from toolrouter.events import Ref
from toolrouter.language.detection import clip, width
from toolrouter.language.text import split_sentences
from toolrouter.search.layout import Piece, plain
from toolrouter.search.lexicon import coverage
from toolrouter.search.passages import Passage, indexed_terms
from toolrouter.search.view import View

# Characters of an excerpt: the usual limit, and that for a long paragraph or a procedure.
USUAL_CHARS, MAX_CHARS = 560, 1400
MAX_NEIGHBOURS = 30  # Passages that are read on each side of the best one.
SNIPPET_TOKENS = 75


class Part(NamedTuple):
    """A passage, with only what showing it takes."""

    id: int
    section: int
    headings: list[str]
    piece: Piece

    @property
    def unit(self) -> tuple[int, int]:
        return self.section, self.piece.unit


@dataclass
class Excerpt:
    best: Passage
    parts: list[Part]  # Those of its section and subsections, as far as `MAX_NEIGHBOURS` goes.
    taken: list[Part]  # The parts that are shown.

    @property
    def is_partial(self) -> bool:
        """Whether it shows only a part of a list, a procedure or code."""
        return self._continues(self.taken[0], -1) or self._continues(self.taken[-1], 1)

    def add(self, parts: Sequence[Part], room: int) -> bool:
        """Add these parts if the excerpt stays within `room` characters, and return whether so."""
        taken = sorted({part.id: part for part in (*self.taken, *parts)}.values())
        if fits := len(self._join(taken)) <= room:
            self.taken = taken
        return fits

    def body(self) -> str:
        return self._join(self.taken)

    def text(self) -> str:
        return f"## {label(self.best)}\n\n{self.body()}"

    def _join(self, taken: list[Part]) -> str:
        blocks = []
        for section, group in groupby(taken, lambda part: part.section):
            last, *rest = group
            piece = last.piece
            if section != self.best.section and last.headings != self.best.headings:
                blocks.append(f"### {last.headings[-1]}")
            for part in rest:
                if part.id == last.id + 1 or (
                    part.piece.kind == "table" and part.unit == last.unit
                ):
                    piece = piece.plus(part.piece)
                else:
                    piece = piece.plus(Piece(f"…\n\n{part.piece.text}"))
                last = part
            blocks.append(piece.text)
        # A list, a procedure or code with an end left out must not pass for the whole.
        if self._continues(taken[0], -1):
            blocks.insert(0, "…")
        if self._continues(taken[-1], 1):
            blocks.append("…")
        return "\n\n".join(blocks)

    def _continues(self, part: Part, step: int) -> bool:
        """Whether the part's list, procedure or code goes on before (-1) or after (1) it."""
        if part.piece.kind in ("prose", "table"):
            return False
        return any(other.id == part.id + step and other.unit == part.unit for other in self.parts)


def answer(view: View, best: Passage, long: int = MAX_CHARS) -> Excerpt:
    """The excerpt to quote: the passage's whole paragraph or procedure, and what fits around it."""
    found = _start(view, best)
    kind, heading = best.piece.kind, len(label(best))
    unit = [part for part in found.parts if part.unit == found.taken[0].unit]
    has_unit = found.add(unit, (long if kind in ("prose", "steps") else USUAL_CHARS) - heading)
    if has_unit or kind != "table":  # A table row's neighbours are about other things.
        _grow(found, (long if kind == "steps" else USUAL_CHARS) - heading)
    return found


def section(view: View, best: Passage, room: int, shown: Collection[int] = ()) -> Excerpt:
    """As much of the passage's section as fits. What was `shown` is left out of a long one."""
    found = _start(view, best)
    if not found.add(found.parts, room):
        _grow(found, room, shown)
    return found


def label(passage: Passage) -> str:
    """An excerpt's heading, with its parent if both fit, since "Pro" alone says little."""
    titles = {title.casefold(): title for title in [passage.ref.title, *passage.headings]}
    *_, above, own = ["", *titles.values()]
    text = f"{above} › {own}" if above and width(above + own) < 70 else clip(own, 60)
    return f"{text} ({passage.ref.date[:10]})" if passage.ref.date else text


def lines_of(passage: Passage) -> list[str]:
    """A passage's sentences, or its rows, items or lines of code."""
    piece = passage.piece
    body = piece.text[piece.repeated :]
    lines = split_sentences(body) if piece.kind == "prose" else body.split("\n")
    if piece.text.startswith("|") and not piece.repeated:
        lines = lines[2:]  # The header and its rule.
    return [line.strip() for line in lines if plain(line)]


def best_line(passage: Passage, idf: dict[str, float]) -> str:
    """The one line that holds most of the question, or nothing if none stands out."""
    # What the heading says is true of every line below it.
    sought = {term: w for term, w in idf.items() if f" {term} " not in passage.heading_terms}
    shares = {}
    for line in lines_of(passage):
        if not line.endswith((":", "：")):
            shares[line] = coverage(sought, f" {' '.join(indexed_terms(line, passage.language))} ")
    best = max(shares, key=shares.__getitem__, default="")
    if not shares.get(best) or list(shares.values()).count(shares[best]) > 1:
        return ""
    return re.sub(r"^(?:[-*]|\d+[.)]) ", "", best)


def ref_to(passage: Passage, line: str = "") -> Ref:
    return replace(passage.ref, snippet=clip(plain(line or passage.piece.text), SNIPPET_TOKENS))


def _start(view: View, best: Passage) -> Excerpt:
    """An excerpt that shows only the best passage, with its neighbours loaded."""
    rows = view.store.db.execute(
        "SELECT passages.id, section, headings, passages.text, kind, unit, joint, repeated "
        "FROM passages JOIN sections ON sections.id = section WHERE passages.id BETWEEN ? AND ? "
        "AND +passages.page = ? AND (section = ?4 OR section > ?4 AND anchor IS NOT NULL AND ?5) "
        "ORDER BY passages.id",
        [
            best.id - MAX_NEIGHBOURS,
            best.id + MAX_NEIGHBOURS,
            best.page,
            best.section,
            bool(best.headings),
        ],
    )
    near = (Part(row[0], row[1], orjson.loads(row[2]), Piece(*row[3:])) for row in rows)
    depth = len(best.headings)
    if best.pin:  # Its heading is the wording that matched, and not the stored one.
        parts = [part for part in near if part.id == best.id]
    else:
        parts = list(takewhile(lambda part: part.headings[:depth] == best.headings, near))
    return Excerpt(best, parts, [part for part in parts if part.id == best.id])


def _grow(found: Excerpt, room: int, shown: Collection[int] = ()) -> None:
    """Add the best passage's neighbours on both sides in turn, and leave no gap."""
    start = next(n for n, part in enumerate(found.parts) if part.id == found.best.id)
    sides = [iter(found.parts[start + 1 :]), reversed(found.parts[:start])]
    while sides:
        side = sides.pop(0)
        part = next(side, None)
        if part and part.id not in shown and found.add([part], room):
            sides.append(side)
