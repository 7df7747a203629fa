"""The site's own words around a passage: whole units, under their heading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from toolrouter.events import Ref
from toolrouter.knowledge import layout, passages
from toolrouter.knowledge.lexicon import Query
from toolrouter.knowledge.passages import Passage
from toolrouter.knowledge.words import indexed_terms
from toolrouter.language import clip, width
from toolrouter.store import Store

SHORT, LONG = 500, 1300  # Widths of a quote: for a fact, and for a procedure or a survey.
PARAGRAPH = 820  # For one that answers in two places.
CLOSE = 2.0  # A passage of the same section that scores within this answers as well.
NAMED = 0.15  # The share of a question that a heading holds, if the question names it.
ASKED_BY_HEADING = 0.9
REACH = 60  # Passages on each side that are looked at.
SNIPPET_TOKENS = 75


@dataclass
class Excerpt:
    """What is shown of one section."""

    best: Passage
    section: list[Passage]  # With its subsections, as far as `REACH` goes.
    taken: list[Passage]

    @property
    def ref(self) -> Ref:
        return replace(self.best.ref, snippet=snippet(self.best.piece.text))

    @property
    def cut(self) -> bool:
        """Whether it stops within a procedure, a list, code or an endless paragraph."""
        unit = {*_unit(self.best, self.section)}
        kind, long = self.best.piece.kind, sum(width(each.piece.text) for each in unit) > 2 * LONG
        return kind != "table" and (kind != "prose" or long) and not unit <= {*self.taken}

    @property
    def terms(self) -> str:
        return "".join(each.heading_terms + each.text_terms for each in self.taken)

    def add(self, more: Sequence[Passage], room: float) -> bool:
        taken = sorted({*self.taken, *more}, key=lambda each: each.id)
        if fits := width(joined(taken)) <= room:
            self.taken = taken
        return fits

    def fill(self, more: Sequence[Passage], room: float) -> None:
        """Add these outwards from the best passage, what follows it first, and leave no gap."""
        for side in (1, -1):
            onward = [each for each in more[::side] if (each.id - self.best.id) * side > 0]
            all(self.add(list(unit), room) for _, unit in groupby(onward, _unit_key))

    def lines(self, query: Query) -> dict[str, float]:
        """The best passage's sentences or lines, each with its share of the question."""
        piece, language = self.best.piece, self.best.language
        body = piece.text[piece.repeated :]
        lines = layout.sentences(body) if piece.kind == "prose" else body.split("\n")
        lines = lines[2:] if piece.text.startswith("|") and not piece.repeated else lines
        lines = [each for each in lines if not each.rstrip().endswith((":", "："))]
        return {each: query.share(f" {' '.join(indexed_terms(each, language))} ") for each in lines}

    def text(self) -> str:
        return joined(self.taken)


def excerpt(store: Store, ranked: Sequence[Passage], broad: bool) -> Excerpt:
    """Around the first of the ranked passages. A `broad` question is given more."""
    best = ranked[0]
    near = _near(store, best)
    found = Excerpt(best, _below(near, best, len(best.headings)), [best])
    unit, kind = _unit(best, found.section), best.piece.kind
    room = LONG if broad else SHORT
    whole = found.add(unit, LONG if kind in ("steps", "code") else room)
    # Rows are much alike, so one that holds less of the question is another thing's.
    least = best.shares[0] - 0.001 if kind == "table" else 0
    close = [e.id for e in ranked[1:] if e.score > best.score - CLOSE and e.shares[0] >= least]
    rivals = [each for key in close for each in near if each.id == key]
    for rival in (each for each in rivals if each in found.section):
        if not found.add(_unit(rival, found.section), room):
            found.add([rival], max(room, PARAGRAPH if rival in unit and kind == "prose" else 0))
    if not whole and kind != "table":
        for side in (1, -1):
            onward = [each for each in unit[::side] if (each.id - best.id) * side > 0]
            all(found.add([each], LONG if kind in ("steps", "code") else room) for each in onward)
    # Where no one section stands out from its siblings, they are the steps or items of one answer.
    family = _below(near, best, max(len(best.headings) - 1, 0))
    if (
        broad
        and kind in ("prose", "list")
        and any(each in family and each not in found.section for each in rivals)
    ):
        found.add(family, LONG)
    if whole:
        found.fill(found.section, room)
    return found


def from_the_top(store: Store, query: Query, ranked: list[Passage]) -> list[Passage]:
    """Where the question is a section's heading, the answer begins where the section does."""
    best = ranked[0]
    heading = indexed_terms(best.ref.heading, best.language)
    if best.piece.kind == "table" or query.share(f" {' '.join(heading)} ") < ASKED_BY_HEADING:
        return ranked
    top = next(each for each in _near(store, best) if each.section == best.section)
    if top is best:
        return ranked
    return [replace(top, shares=best.shares, score=best.score), *ranked]


def counterpart(query: Query, ranked: Sequence[Passage], shown: Excerpt) -> Passage | None:
    """In a comparison, the section that is named after what the first says nothing of."""
    named = query.share(shown.best.heading_terms)
    for each in ranked[1:4]:
        adds = query.share(shown.terms + each.heading_terms) - query.share(shown.terms)
        siblings = each.headings[:-1] == shown.best.headings[:-1]
        if siblings and min(adds, named) > NAMED and each.score > shown.best.score - 2 * CLOSE:
            return each
    return None


def whole_section(store: Store, best: Passage, room: int) -> Excerpt:
    found = Excerpt(best, _below(_near(store, best), best, len(best.headings)), [best])
    found.add(_unit(best, found.section), room)
    found.fill(found.section, room)
    return found


def joined(taken: Sequence[Passage]) -> str:
    """Passages in the page's order, each section under its heading."""
    parts: list[str] = []
    for _, group in groupby(taken, lambda each: each.section):
        first, *rest = group
        piece, last = first.piece, first
        for each in rest:
            rows = each.piece.kind == "table" and _unit_key(each) == _unit_key(last)
            follows = each.id == last.id + 1 or (rows and each.piece.repeated)
            # A list, steps or code with a part left out must not pass for the whole.
            within = _unit_key(each) == _unit_key(last) or each.piece.kind != "table"
            gap = "…\n\n" * (within and each.piece.kind != "prose")
            piece = piece.plus(each.piece if follows else layout.Piece(gap + each.piece.text))
            last = each
        heading = f"### {first.ref.heading}" if parts else f"## {label(first)}"
        parts.append(f"{heading}\n\n{piece.text}")
    return "\n\n".join(parts)


def label(passage: Passage) -> str:
    """Its heading, after the one above unless that adds nothing: "Pro" alone says little."""
    *_, above, own = [
        "",
        *{h.casefold(): h for h in [passage.ref.title, *passage.headings]}.values(),
    ]
    text = f"{above} › {own}" if above and width(above + own) < 70 else clip(own, 60)
    return f"{text} ({passage.ref.date[:10]})" if passage.ref.date else text


def mark(query: Query, found: Excerpt) -> str:
    """The one sentence or line that holds most of the question, unless it is all that is shown."""
    # What the heading says is true of every line below it.
    rest = {t: r for t, r in query.rarity.items() if f" {t} " not in found.best.heading_terms}
    shares = found.lines(replace(query, rarity=rest))
    best = max(shares, key=shares.__getitem__, default="")
    stands_out = shares.get(best) and [*shares.values()].count(shares[best]) == 1
    if not stands_out or (len(shares) == 1 and len(found.taken) == 1):
        return ""
    return re.sub(r"^\s*(?:[-*]|\d+[.)]) ", "", best).strip()


def snippet(text: str) -> str:
    return clip(passages.plain(text), SNIPPET_TOKENS)


def _near(store: Store, best: Passage) -> list[Passage]:
    where = "passages.page = ? AND passages.id BETWEEN ? AND ?"
    near = passages.read(store, where, best.page, best.id - REACH, best.id + REACH)
    return [best if each.id == best.id else each for each in near]


def _below(near: list[Passage], best: Passage, depth: int) -> list[Passage]:
    """The run of passages around the best that share its first so many headings."""
    runs = groupby(near, lambda each: each.headings[:depth] == best.headings[:depth])
    return next(run for _, group in runs if best in (run := list(group)))


def _unit(passage: Passage, section: Sequence[Passage]) -> list[Passage]:
    return [each for each in section if _unit_key(each) == _unit_key(passage)]


def _unit_key(passage: Passage) -> tuple[int, int]:
    return passage.section, passage.piece.unit
