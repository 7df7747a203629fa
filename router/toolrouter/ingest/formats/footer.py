"""A business's contact details, address and hours, from a page's footer and JSON-LD."""

import re
from functools import lru_cache
from urllib.parse import unquote

from selectolax.lexbor import LexborNode as Node

from toolrouter.events import Json
from toolrouter.ingest.formats.dom import attribute, one_line, parse_tree, remove, selector_outside
from toolrouter.ingest.formats.json_ld import describe_business
from toolrouter.ingest.formats.outline import Heading, Label, join_labels, read_blocks

_FOOTER = "footer, [role=contentinfo], #footer, .footer, .site-footer, [data-elementor-type=footer]"
_FOOTERS = selector_outside(_FOOTER, f"{_FOOTER}, article, blockquote, main")
_CONTACT = 'a:is([href^="tel:" i], [href^="mailto:" i])'
_SCHEMES = {"tel": "Phone", "mailto": "Email"}
_FOOTER_NOISE = "form, button, label, [class*=updated i], [class*=last-edit i]"
_YEAR_OR_VERSION = re.compile(r"\b(?:19|20)\d\d\b|\bv?\d+\.\d(?:\.\d+)?\b")
_MAX_BLOCK_LENGTH = 2000


def read_business_facts(body: Node, objects: list[Json]) -> str:
    """The business's contact details, address and hours, as Markdown."""
    markup = [node.html for node in body.css(_FOOTERS)]
    markup += [f"<p>{link.html}</p>" for link in body.css(f"header:not(article *) {_CONTACT}")]
    blocks = [*_read_footer("".join(filter(None, markup))), *map(describe_business, objects)]
    blocks = [block for block in blocks if 0 < len(block) < _MAX_BLOCK_LENGTH]
    return "\n\n".join(dict.fromkeys(blocks))


@lru_cache(maxsize=8)  # The pages of a site share their footer.
def _read_footer(markup: str) -> list[str]:
    body = parse_tree(markup).body
    if body is None:
        return []
    remove([*body.css(_FOOTER_NOISE), *filter(_is_navigation, body.css("a[href]"))])
    for link in body.css(_CONTACT):
        _label_contact(link)
    texts: list[str] = []
    heading = ""  # It is kept only if some text follows it.
    for block in read_blocks(body):
        if isinstance(block, Heading):
            heading = block.text
        elif _is_informative(block):
            texts += [Label(heading), block] if heading else [block]
            heading = ""
    if not _has_facts(" ".join(texts)):
        return []
    return [re.sub(r"(?: [|·•/])+$", "", text) for text in join_labels(texts)]


def _has_facts(text: str) -> bool:
    """Whether it has a number or an e-mail address, unlike a slogan or a credit."""
    return bool(re.search(r"[\d@]", _YEAR_OR_VERSION.sub("", text)))


def _is_informative(text: str) -> bool:
    return _has_facts(text) if "©" in text else _has_words(text)


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _is_navigation(link: Node) -> bool:
    """Whether a footer's link is neither a contact, a street address nor part of a sentence."""
    if attribute(link, "href").lower().startswith(("tel:", "mailto:")):
        return False
    if "map" in attribute(link, "href") and re.search(r"\d", link.text()):
        return False
    beside = (node.text() for node in (link.prev, link.next) if node and node.is_text_node)
    return not any(map(_has_words, beside))


def _label_contact(link: Node) -> None:
    """Make a phone or e-mail link's text show both its kind and its target."""
    scheme, _, target = unquote(attribute(link, "href")).partition("?")[0].partition(":")
    shown = one_line(link.text())
    if not re.search(r"@|\d\d", shown):
        link.replace_with(f"{shown or _SCHEMES.get(scheme.lower())}: {target} ")
    elif not (link.prev and link.prev.text().rstrip().endswith((":", "："))):
        link.insert_before(f" {_SCHEMES.get(scheme.lower())}: ")
