"""Separating a page's main content from the menus, notices and teasers around it."""

import re
from functools import lru_cache

from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest.formats.dom import (
    HEADINGS,
    attribute,
    check_deadline,
    is_question,
    one_line,
)
from toolrouter.ingest.formats.visual import MONEY

# Selectors for the main content, the most specific first.
_MAIN = (
    "[itemprop=articleBody], .md-content__inner, .theme-doc-markdown, .mw-parser-output",
    "main, [role=main]",
    "#main-content, #content, #main, .main-content",
    "article",
)
_BOILERPLATE = (
    "nav:not(.w-dropdown-list:not(:has(a))), "  # Webflow keeps a collapsed answer in a `nav`.
    "dialog, [role=navigation], [role=banner], [role=contentinfo], [role=search], "
    "[role=dialog], [role=alertdialog], [role=menu], [role=complementary], [data-nosnippet], "
    ":is(.sr-only, .visually-hidden, .screen-reader-text):not(td *), "
    "footer:not(blockquote footer), "
    "div[class*=language-] > span.lang, .line-numbers-wrapper, "
    "[data-elementor-type=header], [data-elementor-type=footer], [data-elementor-type=popup], "
    "td.linenos, td.gutter, span.linenos, .lnt, .ln, .rouge-gutter"
)
_WITH_CLASS_OR_ID = (
    ":is(div, section, aside, ul, p, a, span, form, table):is([class], [id]):not(pre *)"
)
_BOILERPLATE_NAME = re.compile(
    r"(?i)(?:(?:site|page|post|main|top|left|right|sphinx|md|wy|js|cc)[-_]?)?"
    r"(?:nav|navbar|navigation|nav(?:header|footer)|menu|sidebar|footer|breadcrumbs?|toc|pager"
    r"|pagination|share|sharing|related|comments|newsletter|skip|ads|advert|advertisement)"
    r"(?:[-_]?(?:bar|wrap|wrapper|container|area|links?|list|nav|menu|buttons|posts))?"
)
# A class that merely contains one of these words counts only if the element is mostly links.
_BOILERPLATE_WORD = re.compile(
    r"(?i)(?<![a-z])(?:nav|menu|sidebar|footer|breadcrumb|widget|share|social|related|recommend"
    r"|tags|prev|next|pagina)"
)
_CONSENT_NAME = re.compile(r"(?i)cookie|consent|gdpr|onetrust|cmplz|didomi|iubenda|\bcc-window")
_CONTROLS = "button, [role=button], [type=button], a[href='#'], a[class*=btn], a[class*=button]"
_CONSENT_TEXT = re.compile(
    r"(?i)\b(?:accept|agree|got it|(?:we|site|website) uses?)\b|同意|接受|使用"
)


def find_teasers(body: Node, title: str) -> list[Node]:
    """Find excerpts of other posts, which search would cite in place of the posts themselves."""
    found = []
    for article in body.css("article"):
        if len(article.css("article")) > 1 or not article.css_first("time"):
            check_deadline()
            continue
        heading = article.css_first(HEADINGS)
        link = heading.css_first('a[rel~=bookmark], a[href]:not([href*="//"])') if heading else None
        leads_away = link is not None and "#" not in (link.attributes.get("href") or "#")
        if link and leads_away and one_line(link.text()) not in title:
            found.append(article)
    return found if len(found) > 1 else []


def find_main(body: Node) -> Node:
    """The element that holds the page's content, or else the body."""
    for selector in _MAIN:
        found = body.css(selector)
        if not found or not (size := text_length(found[0])):
            continue
        if len(found[0].css(selector)) != len(found):  # Several stand side by side.
            continue
        # The later selectors may match a teaser, so they need a third of the page's prose.
        if selector in _MAIN[:2] or size * 3 > text_length(body) - _link_text_length(body):
            return found[0]
    return body


def text_length(node: Node) -> int:
    check_deadline()
    return len(node.text(strip=True))


def _link_text_length(node: Node) -> int:
    return sum(text_length(link) for link in node.css("a[href]"))


def find_boilerplate(main: Node) -> list[Node]:
    """Find the menus, footers, notices and controls within the main content."""
    main_length = text_length(main)
    found = main.css(_BOILERPLATE)
    found += [node for node in main.css("button, label") if _is_control(node)]
    for node in filter(_has_boilerplate_name, main.css(_WITH_CLASS_OR_ID)):
        # A wrapper around nearly all the text may have a class such as `has-sidebar`.
        size = text_length(node)
        if size < main_length * 0.9 or _link_text_length(node) > size * 0.9:
            found.append(node)
    if main.tag == "body":
        outer = main.css(":is(header, aside, #header, .header):not(article *, section *)")
        found += [node for node in outer if not _holds_the_title(node)]
        footers = main.css(":is(div, p):is(.foot, #foot, .copyright, #copyright):not(section *)")
        found += [node for node in footers if not node.css_first("h1, h2, h3")]
        found += [node for node in main.css("body > *, div > :is(div, ul)") if _is_menu(node)]
    return [node for node in found if node.mem_id != main.mem_id]


def _is_control(node: Node) -> bool:
    """Whether a button or label is only a control, and not a collapsed question or a tab."""
    opens = {"aria-expanded", "aria-controls"} & node.attributes.keys() and text_length(node) > 15
    is_tab = node.tag == "label" and not (node.parent and node.parent.tag == "form")
    return not (opens or is_tab or _is_in_heading(node) or is_question(node))


@lru_cache(maxsize=4096)  # A site uses the same few classes on every page.
def _has_boilerplate_word(names: str) -> bool:
    hinted = _CONSENT_NAME.search(names) or _BOILERPLATE_WORD.search(names)
    return bool(hinted) or any(map(_BOILERPLATE_NAME.fullmatch, names.split()))


def _has_boilerplate_name(node: Node) -> bool:
    if not _has_boilerplate_word(f"{node.attributes.get('class')} {node.id}"):
        return False
    names = attribute(node, "class").split()
    if node.id and not _is_named_after_its_heading(node):
        names.append(node.id)
    if any(_CONSENT_NAME.search(name) for name in names):
        return text_length(node) < 1500 and _asks_for_consent(node)
    # `menu` may be a restaurant's, so it counts only if it is mostly links.
    if any(_BOILERPLATE_NAME.fullmatch(name) and name[:4].lower() != "menu" for name in names):
        return not _is_in_heading(node) and not _holds_the_title(node)
    is_hinted = node.tag not in ("a", "span") and _BOILERPLATE_WORD.search(" ".join(names))
    if not is_hinted or node.css_first("h1, pre"):
        return False
    return _link_text_length(node) * 2 > text_length(node)


def _is_in_heading(node: Node) -> bool:
    return node.parent is not None and node.parent.tag in HEADINGS.split(", ")


def _is_named_after_its_heading(node: Node) -> bool:
    """Whether its id is a chapter's anchor, as in a manual's chapter on navigation or cookies."""
    heading = node.css_first(HEADINGS) if node.tag in ("div", "section") else None
    if heading is None or (node.id or "").lower() == "comments":
        return node.tag in ("section", "span", "a") or "section" in attribute(node, "class")
    return re.sub(r"[\W_]", "", heading.text().lower()) == re.sub(r"[\W_]", "", node.id or "")


def _asks_for_consent(node: Node) -> bool:
    """Whether it is a cookie notice. One that shows a price is a shop selling cookies."""
    text = node.text(separator=" ")
    if node.css_first("h1") or MONEY.search(text):
        return False
    return bool(node.css_first(_CONTROLS) or _CONSENT_TEXT.search(text))


def _holds_the_title(node: Node) -> bool:
    """Whether it has the page's only h1. An h1 that links to another page is the site's name."""
    heading = node.css_first("h1")
    if heading is None or heading.css_first('a[href]:not([href^="#"])'):
        return False
    check_deadline()
    return len(node.parser.css("h1")) == 1


def _is_menu(node: Node) -> bool:
    """Whether nearly all its text is in three or more short links."""
    links = node.css("a[href]")
    if len(links) < 3 or node.css_first("h1, pre"):
        return False
    return text_length(node) * 0.8 < sum(map(text_length, links)) < len(links) * 30
