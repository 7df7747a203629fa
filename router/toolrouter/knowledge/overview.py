"""Answers about a whole page or the whole site, which no passage holds."""

import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from toolrouter.events import Ref, Result
from toolrouter.knowledge import layout
from toolrouter.knowledge.pages import Page, path_of
from toolrouter.knowledge.quoting import LONG, SHORT, snippet
from toolrouter.knowledge.words import content_words, words
from toolrouter.language import clip, primary, width

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Embedder, Floats

SAME, LIKELY = 0.85, 0.62  # Likeness to an example: enough, and enough where no passage answers.


def asked_for(q: str, language: str, embedder: "Embedder | None") -> tuple[str, float]:
    """`site` or `page`, and how like the nearest example the question is."""
    if width(q) > 80:
        return "site", 0.0
    kinds, texts = zip(*_examples(), strict=True)
    if embedder and embedder.reads(q):
        cosines = _vectors(embedder) @ embedder.embed([q])[0]
        # The multilingual embedder finds all short questions somewhat alike.
        alike = (cosines.clip(0) ** (1.7 if embedder.multilingual else 1)).tolist()
    else:
        said = words(q), content_words(q, language) or None
        alike = [float(words(t) == said[0] or content_words(t, language) == said[1]) for t in texts]
    likeness, kind = max(zip(alike, kinds, strict=True))
    return kind, likeness


def home(pages: list[Page], language: str) -> Page | None:
    """The page that most of the others lie below, in the visitor's language if there is one."""
    own = [page for page in pages if primary(page.language) == primary(language)] or pages
    first = min(own, key=lambda page: len(path_of(page.url)), default=None)
    start = f"{path_of(first.url)}/" if first else ""
    below = sum(path_of(page.url).startswith(start) for page in own)
    return first if below * 2 >= len(own) - 1 else None


def described(page: Page, outline: bool) -> Result:
    """Its description and opening, and with `outline` each heading with its first sentence."""
    opening = next((text for section in page.sections if (text := _prose(section.text))), "")
    text = "\n\n".join(dict.fromkeys(filter(None, [page.description, opening])))
    lines = [""]
    for section in (each for each in page.sections if len(each.headings) == 1):
        first = "".join(layout.sentences(_prose(section.text))[:1]).strip()
        first = "" if first in text or first.count("“") > first.count("”") else first
        lines.append(f"- {section.headings[0]}" + (f": {clip(first, 40)}" if first else ""))
        if not (outline or width(text) < SHORT / 2) or width(text + "".join(lines)) > LONG:
            lines.pop()
            break
    ref = Ref(page.title, page.url, snippet(text), page.page, page.title, page.date)
    return Result(f"## {page.title}\n\n{text}\n{chr(10).join(lines)}".strip(), [ref])


def _prose(text: str) -> str:
    found = layout.passages(text[: LONG * 4])
    block = found[0].text.partition("\n\n")[0] if found else ""
    return "" if block.startswith(("```", "|", "- ", "* ", "1. ")) else block


@cache
def _examples() -> list[tuple[str, str]]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [(kind, text) for kind, texts in tables.items() for text in texts]


@lru_cache(maxsize=2)
def _vectors(embedder: "Embedder") -> "Floats":
    texts = [text for _, text in _examples()]
    readable = [[embedder.multilingual or text.isascii()] for text in texts]
    vectors: Floats = embedder.embed(texts) * readable
    return vectors
