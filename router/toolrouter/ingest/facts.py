"""What a page says about the business behind it: contact details, address and hours."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from html import unescape
from typing import Any
from urllib.parse import unquote

import orjson
from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from toolrouter.events import Json
from toolrouter.ingest.labels import Label, with_labels
from toolrouter.ingest.outline import Heading, one_line, outside, parse_tree, read_blocks, remove

_FOOTER = "footer, [role=contentinfo], #footer, .footer, .site-footer, [data-elementor-type=footer]"
_FOOTERS = outside(_FOOTER, f"{_FOOTER}, article, blockquote, main")
_CONTACT = 'a:is([href^="tel:" i], [href^="mailto:" i])'
_SCHEMES = {"tel": "Phone", "mailto": "Email"}
_NO_FACTS = "form, button, label, [class*=updated i], [class*=last-edit i]"
_YEAR_OR_VERSION = re.compile(r"\b(?:19|20)\d\d\b|\bv?\d+\.\d(?:\.\d+)?\b")
_LONGEST = 2000
_PROPERTIES = {
    "telephone": "Phone",
    "faxNumber": "Fax",
    "email": "Email",
    "address": "Address",
    "openingHours": "Opening hours",
    "openingHoursSpecification": "Opening hours",
}
_ADDRESS = ("streetAddress", "addressLocality", "addressRegion", "postalCode", "addressCountry")
# Where a site describes itself. An event's venue and a review's author are somebody else.
_OWN = ("@graph", "publisher", "provider", "mainEntity", "contactPoint", "department")


def structured_data(tree: LexborHTMLParser) -> list[Json]:
    """The objects of the page's JSON-LD."""
    found: list[Json] = []
    for script in tree.css('script[type="application/ld+json"]'):
        with suppress(orjson.JSONDecodeError):
            found += _objects(orjson.loads(script.text()))
    return found


def _objects(value: Any) -> Iterator[Json]:
    for item in as_list(value):
        if isinstance(item, dict):
            yield item
            for key in _OWN:
                yield from _objects(item.get(key))


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def read_facts(body: Node, objects: list[Json]) -> str:
    markup = [node.html for node in body.css(_FOOTERS)]
    markup += [f"<p>{link.html}</p>" for link in body.css(f"header:not(article *) {_CONTACT}")]
    blocks = [*_footer("".join(filter(None, markup))), *map(_described, objects)]
    return "\n\n".join(dict.fromkeys(block for block in blocks if 0 < len(block) < _LONGEST))


@lru_cache(maxsize=8)  # Every page of a site has the same.
def _footer(markup: str) -> list[str]:
    body = parse_tree(markup).body
    if body is None:
        return []
    remove([*body.css(_NO_FACTS), *filter(_is_navigation, body.css("a[href]"))])
    for link in body.css(_CONTACT):
        _spell_out(link)
    blocks = [block for block in read_blocks(body) if isinstance(block, Heading) or _is_news(block)]
    texts = [
        block if isinstance(block, str) else Label(block.text)
        for block, following in zip(blocks, [*blocks[1:], None], strict=False)
        if isinstance(block, str) or (block.text and isinstance(following, str))
    ]
    has_facts = _has_facts(" ".join(texts))
    return [re.sub(r"(?: [|·•/])+$", "", text) for text in with_labels(texts)] if has_facts else []


def _has_facts(text: str) -> bool:
    """With no number and no email address, it is a slogan or a credit."""
    return bool(re.search(r"[\d@]", _YEAR_OR_VERSION.sub("", text)))


def _is_news(text: str) -> bool:
    return _has_facts(text) if "©" in text else _says(text)


def _says(text: str) -> bool:
    return any(map(str.isalnum, text))


def _is_navigation(link: Node) -> bool:
    """A link stays where it is a contact, an address that opens a map, or part of a sentence."""
    if (link.attributes.get("href") or "").lower().startswith(("tel:", "mailto:")):
        return False
    if "map" in (link.attributes.get("href") or "") and re.search(r"\d", link.text()):
        return False
    beside = (node.text() for node in (link.prev, link.next) if node and node.is_text_node)
    return not any(map(_says, beside))


def _spell_out(link: Node) -> None:
    scheme, _, target = unquote(link.attributes.get("href") or "").partition("?")[0].partition(":")
    shown = one_line(link.text())
    if not re.search(r"@|\d\d", shown):
        link.replace_with(f"{shown or _SCHEMES.get(scheme.lower())}: {target} ")
    elif not (link.prev and link.prev.text().rstrip().endswith((":", "："))):
        link.insert_before(f" {_SCHEMES.get(scheme.lower())}: ")


def _described(thing: Json) -> str:
    lines = [
        f"- {label}: {text}"
        for key, label in _PROPERTIES.items()
        if (text := "; ".join(filter(None, map(as_text, as_list(thing.get(key))))))
    ]
    name = as_text(thing.get("name") or thing.get("contactType"))
    return "\n".join([f"- Name: {name}"] * bool(name) + lines) if lines else ""


def as_text(value: Any) -> str:
    if not isinstance(value, dict):
        return one_line(unescape(str(value or ""))).removeprefix("mailto:")
    if "opens" in value:
        days = ", ".join(as_text(day).rpartition("/")[2] for day in as_list(value.get("dayOfWeek")))
        dates = "–".join(
            as_text(value[key]) for key in ("validFrom", "validThrough") if key in value
        )
        opens, closes = (as_text(value.get(key))[:5] for key in ("opens", "closes"))
        return one_line(f"{days} {dates} {'closed' if opens == closes else f'{opens}–{closes}'}")
    parts = [as_text(value[key]) for key in _ADDRESS if value.get(key)]
    return ", ".join(parts) or as_text(value.get("name"))
