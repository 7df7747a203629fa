"""Synthetic sections: the site's description, its contact details, and page summaries."""

import tomllib
from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from toolrouter.language.catalogue import Catalogue
from toolrouter.language.detection import clip, primary, width
from toolrouter.language.text import content_words, split_sentences
from toolrouter.search import layout, passages
from toolrouter.search.pages import Page, Section, path_of
from toolrouter.search.view import read_sections
from toolrouter.storage.store import Store

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder, Floats

MIN_SUMMARY_SIMILARITY = 0.8  # To one of the ways to ask for a summary of the visitor's page.


def insert_site_sections(store: Store, keys: list[int]) -> None:
    """Index each language's description and contact details, from the pages with these keys."""
    rows = store.db.execute(
        "SELECT id, url, title, language, description, facts FROM pages "
        "WHERE id IN (SELECT value FROM json_each(?)) "
        "ORDER BY length(replace(url, 'index.', '')), url",
        [orjson.dumps(keys).decode()],
    )
    by_language: dict[str, dict[int, Page]] = defaultdict(dict)
    for key, url, title, language, description, facts in rows:
        page = Page("", url, title, [], language=language, description=description, facts=facts)
        by_language[language][key] = page
    for language, pages in by_language.items():
        if key := _front_page(pages):
            pages[key].sections = read_sections(store, key)
            description = summary(pages[key], layout.WIDTH, outline=False)
            _insert(store, key, pages[key], Section([], "", description), "description")
        if key := _contact_page(pages):
            heading = Catalogue().say("site.contact", language)
            _insert(store, key, pages[key], Section([heading], "", pages[key].facts), "contact")


def asks_for_summary(text: str, language: str, embedder: "Embedder | None") -> bool:
    """Whether the message asks what the visitor's own page says."""
    if width(text) > 80:
        return False
    if embedder and embedder.reads(text):
        similarities = embedder.similarity(_summary_vectors(embedder), embedder.encode(text).vector)
        return bool(similarities.max() >= MIN_SUMMARY_SIMILARITY)
    asked = content_words(text, language)
    return any(asked == content_words(known, language) for known in _questions("page", language))


def summary(page: Page, room: int, outline: bool) -> str:
    """A page's description and opening, then its headings, each with its first sentence."""
    openings = (_first_paragraph(section.text) for section in page.sections)
    opening = next(filter(None, openings), "")
    text = "\n\n".join(dict.fromkeys(filter(None, [page.description, opening])))
    if not outline and width(text) > room / 2:
        return text
    lines = ""
    for section in page.sections:
        if len(section.headings) != 1:
            continue
        sentence = "".join(split_sentences(_first_paragraph(section.text))[:1]).strip()
        line = f"\n- {section.headings[0]}"
        if sentence not in text and sentence.count("“") == sentence.count("”"):
            line += f": {clip(sentence, 40)}"
        if width(text + lines + line) > room:
            break
        lines += line
    return f"{text}\n{lines}".strip()


def _front_page(pages: dict[int, Page]) -> int | None:
    """The page with the shortest address, if most of the others lie below it."""
    key = min(pages, key=lambda key: len(path_of(pages[key].url)))
    start = f"{path_of(pages[key].url)}/"
    below = sum(path_of(page.url).startswith(start) for page in pages.values())
    return key if below * 2 >= len(pages) - 1 and (below or start == "/") else None


def _contact_page(pages: dict[int, Page]) -> int | None:
    """The first page whose `facts` include the site's commonest, usually those of its footer."""
    counts: dict[str, int] = defaultdict(int)
    for page in pages.values():
        counts[page.facts] += bool(page.facts)
    usual = max(counts, key=lambda facts: (counts[facts], len(facts)))
    return next((key for key, page in pages.items() if usual and usual in page.facts), None)


def _insert(store: Store, key: int, page: Page, section: Section, kind: str) -> None:
    if not section.text:
        return
    db = store.db.conn
    pieces = [layout.Piece(section.text)]
    if width(section.text) > 2 * layout.WIDTH:
        pieces = layout.passages(section.text)
    ids = passages.insert_section(db, key, page, section, passages.prepare(page, section, pieces))
    sql = "UPDATE sections SET anchor = NULL WHERE id = (SELECT section FROM passages WHERE id = ?)"
    db.execute(sql, ids[:1])
    passages.add_questions(db, ids[0], _questions(kind, page.language), page.language)


def _first_paragraph(text: str) -> str:
    """A section's first block, if that is prose."""
    pieces = layout.passages(text[: layout.WIDTH * 10])
    block = pieces[0].text.partition("\n\n")[0] if pieces else ""
    return "" if block.startswith(("```", "|", "- ", "* ", "1. ")) else block


def _questions(kind: str, language: str) -> list[str]:
    by_language = _read_questions()[kind]
    return by_language.get(primary(language), by_language["en"])


@cache
def _read_questions() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


@lru_cache(maxsize=2)
def _summary_vectors(embedder: "Embedder") -> "Floats":
    texts = [text for texts in _read_questions()["page"].values() for text in texts]
    return embedder.embed([text for text in texts if embedder.multilingual or text.isascii()])
