"""An HTML page: its main content, and what it says about itself."""

import re
from datetime import date, timedelta
from functools import lru_cache

from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from toolrouter.events import Json
from toolrouter.ingest import clock
from toolrouter.ingest.dates import iso_date
from toolrouter.ingest.facts import read_facts, structured_data
from toolrouter.ingest.hidden import remove_hidden, show_streamed
from toolrouter.ingest.labels import AMOUNT, mark_labels
from toolrouter.ingest.outcomes import LOGIN, Document
from toolrouter.ingest.outline import (
    HEADINGS,
    asks,
    is_title,
    one_line,
    outline,
    parse_tree,
    read_blocks,
    remove,
)
from toolrouter.ingest.products import describe_offers, offers_of, remove_false_badges
from toolrouter.ingest.styles import StyleLoader
from toolrouter.ingest.visual import reveal_emails

# Where sites and generators put their content, the most exact first.
_MAIN = (
    "[itemprop=articleBody], .md-content__inner, .theme-doc-markdown, .mw-parser-output",
    "main, [role=main]",
    "#main-content, #content, #main, .main-content",
    "article",
)
_FURNITURE = (
    "nav, dialog, [role=navigation], [role=banner], [role=contentinfo], [role=search], "
    "[role=dialog], [role=alertdialog], [role=menu], [role=complementary], [data-nosnippet], "
    ":is(.sr-only, .visually-hidden, .screen-reader-text):not(td *), "
    "footer:not(blockquote footer), "
    "div[class*=language-] > span.lang, .line-numbers-wrapper, "
    "[data-elementor-type=header], [data-elementor-type=footer], [data-elementor-type=popup], "
    "td.linenos, td.gutter, span.linenos, .lnt, .ln, .rouge-gutter"
)
_FURNITURE_NAME = re.compile(
    r"(?i)(?:(?:site|page|post|main|top|left|right|sphinx|md|wy|js|cc)[-_]?)?"
    r"(?:nav|navbar|navigation|nav(?:header|footer)|menu|sidebar|footer|breadcrumbs?|toc|pager"
    r"|pagination|share|sharing|related|comments|newsletter|skip|ads|advert|advertisement)"
    r"(?:[-_]?(?:bar|wrap|wrapper|container|area|links?|list|nav|menu|buttons|posts))?"
)
# Within a longer name these words are only a hint, which a wealth of links confirms.
_FURNITURE_WORD = re.compile(
    r"(?i)(?<![a-z])(?:nav|menu|sidebar|footer|breadcrumb|widget|share|social|related|recommend"
    r"|tags|prev|next|pagina)"
)
_CONSENT_NAME = re.compile(r"(?i)cookie|consent|gdpr|onetrust|cmplz|didomi|iubenda|\bcc-window")
_CONTROLS = "button, [role=button], [type=button], a[href='#'], a[class*=btn], a[class*=button]"
_CONSENT_TEXT = re.compile(
    r"(?i)\b(?:accept|agree|got it|(?:we|site|website) uses?)\b|同意|接受|使用"
)
_PUBLISHED = (
    'meta[property="article:published_time"], meta[itemprop=datePublished], meta[name=date i], '
    'meta[name="dc.date" i], meta[name=pubdate]'
)
_POST = (
    'meta[property="og:type"][content=article], [itemtype$=Article], [itemtype$=BlogPosting], '
    ".hentry, .h-entry, .post, .post-content, .post-body, .article-content, .article-body"
)
# A link with one of these attributes changes something on the site, so it is never followed.
_ACTS = (
    "[data-method]:not([data-method=get i]), [data-turbo-method]:not([data-turbo-method=get i]), "
    "[data-confirm], [data-turbo-confirm], [onclick*=confirm i], [onclick*=submit i], "
    + ", ".join(
        f"[hx-{verb}], [data-hx-{verb}]" for verb in ("post", "put", "patch", "delete", "confirm")
    )
)
_LINKS = f":is(a, area, link[rel~=alternate i][hreflang])[href]:not([rel~=nofollow i], {_ACTS})"
# A time in running text is that of an event or a revision.
_TIMES = (
    "time[datetime]:not(aside *, nav *, body > footer *, td *, "
    ":is(p, li):not([class], article *, header *, [class*=meta] *) > *)"
)
# Characters of markup. A small page has nothing to trim, and a huge one would take too long.
_ARTICLE_SIZES = range(3000, 500_000)
_NOT_SHOWN = "script, style, noscript, template"
# What sets a page in `noscript` apart from a notice that asks for JavaScript.
_LONGEST_NOTICE, _PAGE_PARTS = 600, "main, [role=main], article, [itemprop], h1 + ul a[href]"
_PLACEHOLDER = re.compile(
    r"(?i)\W*(?:loading|please wait|加载中|正在加载)\W*|.*(?:enable|启用|开启)\s*javascript.*"
)


def read_html(html: str, load_style: StyleLoader | None = None) -> Document:
    tree = parse_tree(html)
    _show_noscript(tree)
    show_streamed(tree)
    reveal_emails(tree)
    objects = structured_data(tree)
    document = _metadata(tree, objects)
    if tree.body is None:
        return document
    is_a_post = bool(document.date or tree.css_first(_POST))
    mark_labels(tree.body)
    remove_hidden(tree, load_style)
    remove(tree.css(_NOT_SHOWN))
    heading = tree.css_first("h1")
    first = one_line(heading.text()).rstrip("¶# ") if heading else ""
    document.facts = read_facts(tree.body, objects)
    has_password = tree.css_first("input[type=password]") is not None
    teasers = _teasers(tree.body, document.title)
    remove(teasers)
    main = _main(tree.body)
    remove(_furniture(main))
    offers = offers_of(objects)
    remove_false_badges(main, offers)
    blocks = read_blocks(main)
    # On a shop's or a manual's page, what lies around the prose is content too.
    if is_a_post and len(source := main.html or "") in _ARTICLE_SIZES:
        from toolrouter.ingest.article import trim

        blocks = trim(blocks, source)
    if blocks and (offer := describe_offers(offers, document.language)):
        titles = [index for index, block in enumerate(blocks) if is_title(block)]
        blocks.insert(titles[0] + 1 if titles else 0, offer)
    title, document.sections = outline(blocks)
    # An h1 outside the content is either the page's title or the site's name.
    outside = first if document.title.startswith(first) else ""
    document.title = title or outside or document.title
    if document.scripted and all(
        len(section.text) < 200 and _PLACEHOLDER.fullmatch(section.text)
        for section in document.sections
    ):
        document.sections = []
    if has_password and _is_only_a_login(main, document):
        document.unlisted = LOGIN
    if teasers and not document.sections:
        document.unlisted = "only lists other pages"
    return document


def _is_only_a_login(main: Node, document: Document) -> bool:
    size = sum(len(section.text) for section in document.sections)
    field = main.css_first("input[type=password]:not(header *, aside *, nav *)")
    return size < _LONGEST_NOTICE and (field is not None or not size)


def _show_noscript(tree: LexborHTMLParser) -> None:
    """Some forums keep the whole page, links included, in `noscript`. Then that is the body."""
    markup = max((node.text() for node in tree.css("noscript")), key=len, default="")
    if tree.body is None or "<" not in markup:
        return
    inner = parse_tree(markup).body
    size = _shown(inner) if inner else 0
    is_a_page = inner and (size > _LONGEST_NOTICE or inner.css_first(_PAGE_PARTS))
    if is_a_page and size > _shown(tree.body):
        tree.body.inner_html = markup


def _shown(body: Node) -> int:
    return _size(body) - sum(map(_size, body.css(_NOT_SHOWN)))


def _metadata(tree: LexborHTMLParser, objects: list[Json]) -> Document:
    def values(selector: str, attribute: str) -> list[str]:
        return [(node.attributes.get(attribute) or "").strip() for node in tree.css(selector)]

    def value(selector: str, attribute: str) -> str:
        return next(iter(values(selector, attribute)), "")

    def stated(key: str) -> list[str]:
        return list(dict.fromkeys(item[key] for item in objects if isinstance(item.get(key), str)))

    title = tree.css_first("head title")
    document = Document(
        one_line(title.text()) if title else "",
        [],
        date=iso_date(
            value(_PUBLISHED, "content")
            or _only(stated("datePublished"))
            or _only(values(_TIMES, "datetime"))
            or value("article:only-of-type time[datetime]", "datetime")
        ),
        description=one_line(
            value("meta[name=description i]", "content")
            or value('meta[property="og:description"]', "content")
            or next(iter(stated("description")), "")
        ),
        language=value("html", "lang"),
        canonical=value("head link[rel~=canonical i]", "href"),
        twin=value('link[rel~=alternate i][type="text/markdown" i]', "href"),
        base=value("base[href]", "href"),
        links=values(_LINKS, "href"),
        scripted=tree.css_first("script") is not None,
    )
    if document.date > str(date.today() + timedelta(days=1)):  # It may be tomorrow at the site.
        document.date = ""
    document.links += values("frame[src]", "src")
    refresh = value("meta[http-equiv=refresh i]", "content")
    if target := re.match(r"(?i)\d\s*[;,]\s*url\s*=\s*['\"]?([^'\"]+)", refresh):
        document.redirect = target[1]
    for rules in values("meta[name=robots i], meta[name=toolrouter i]", "content"):
        obey(document, rules)
    return document


def obey(document: Document, rules: str) -> None:
    """Apply the rules of a robots tag or header."""
    words = set(re.split(r"\s*,\s*|(?<!:)\s+", rules.lower().strip()))
    if words & {"noindex", "none"}:
        document.unlisted = "is marked noindex"
    if words & {"nofollow", "none"}:
        document.links = []


def _only(values: list[str]) -> str:
    """A page with several dates is a list of posts, and has none of its own."""
    return values[0] if len(values) == 1 else ""


def _teasers(body: Node, title: str) -> list[Node]:
    """A blog's lists repeat its posts, and would be cited in their place."""
    found = []
    for article in body.css("article"):
        if len(article.css("article")) > 1 or not article.css_first("time"):
            clock.check()
            continue
        heading = article.css_first(HEADINGS)
        link = heading.css_first('a[rel~=bookmark], a[href]:not([href*="//"])') if heading else None
        leads_away = link is not None and "#" not in (link.attributes.get("href") or "#")
        if link and leads_away and one_line(link.text()) not in title:
            found.append(article)
    return found if len(found) > 1 else []


def _main(body: Node) -> Node:
    for selector in _MAIN:
        found = body.css(selector)
        if not found or not (size := _size(found[0])):
            continue
        holds_the_others = len(found[0].css(selector)) == len(found)
        # Only `main` is sure. An article, say, may be one teaser beside the real text.
        if holds_the_others and (selector in _MAIN[:2] or size * 3 > _size(body) - _linked(body)):
            return found[0]
    return body


def _size(node: Node) -> int:
    clock.check()
    return len(node.text(strip=True))


def _linked(node: Node) -> int:
    return sum(_size(link) for link in node.css("a[href]"))


def _furniture(main: Node) -> list[Node]:
    """Menus, footers, notices and the like."""
    whole = _size(main)
    found = main.css(_FURNITURE)
    found += [node for node in main.css("button, label") if _is_a_control(node)]
    named = main.css(
        ":is(div, section, aside, ul, p, a, span, form, table):is([class], [id]):not(pre *)"
    )
    # A wrapper around the whole page may well be named after the sidebar beside it.
    found += [
        node
        for node in filter(_is_named_furniture, named)
        if (size := _size(node)) < whole * 0.9 or _linked(node) > size * 0.9
    ]
    if main.tag == "body":
        outer = main.css(":is(header, aside, #header, .header):not(article *, section *)")
        found += [node for node in outer if not _holds_the_title(node)]
        feet = main.css(":is(div, p):is(.foot, #foot, .copyright, #copyright):not(section *)")
        found += [node for node in feet if not node.css_first("h1, h2, h3")]
        found += [node for node in main.css("body > *, div > :is(div, ul)") if _is_a_menu(node)]
    return [node for node in found if node.mem_id != main.mem_id]


def _is_a_control(node: Node) -> bool:
    """A button may also be the question of a collapsed answer."""
    opens = {"aria-expanded", "aria-controls"} & node.attributes.keys() and _size(node) > 15
    is_a_tab = node.tag == "label" and not (node.parent and node.parent.tag == "form")
    return not (opens or is_a_tab or _is_in_a_heading(node) or asks(node))


@lru_cache(maxsize=4096)  # A site uses the same few classes on every page.
def _may_be_furniture(names: str) -> bool:
    hinted = _CONSENT_NAME.search(names) or _FURNITURE_WORD.search(names)
    return bool(hinted) or any(map(_FURNITURE_NAME.fullmatch, names.split()))


def _is_named_furniture(node: Node) -> bool:
    if not _may_be_furniture(f"{node.attributes.get('class')} {node.id}"):
        return False
    names = (node.attributes.get("class") or "").split()
    if node.id and not _is_named_after_its_heading(node):
        names.append(node.id)
    if any(_CONSENT_NAME.search(name) for name in names):
        return _size(node) < 1500 and _asks_for_consent(node)
    # A restaurant's menu is content, and differs from a site's in having few links.
    if any(_FURNITURE_NAME.fullmatch(name) and name[:4].lower() != "menu" for name in names):
        return not _is_in_a_heading(node) and not _holds_the_title(node)
    is_hinted = node.tag not in ("a", "span") and _FURNITURE_WORD.search(" ".join(names))
    return bool(is_hinted) and _linked(node) * 2 > _size(node) and not node.css_first("h1, pre")


def _is_in_a_heading(node: Node) -> bool:
    return node.parent is not None and node.parent.tag in HEADINGS.split(", ")


def _is_named_after_its_heading(node: Node) -> bool:
    """A manual's chapter on navigation, comments or cookies has just such an id."""
    heading = node.css_first(HEADINGS) if node.tag in ("div", "section") else None
    if heading is None or (node.id or "").lower() == "comments":
        return node.tag in ("section", "span", "a") or "section" in str(
            node.attributes.get("class")
        )
    return re.sub(r"[\W_]", "", heading.text().lower()) == re.sub(r"[\W_]", "", node.id or "")


def _asks_for_consent(node: Node) -> bool:
    """Something to press shows it in any language. A bakery's cookies have a price."""
    text = node.text(separator=" ")
    if node.css_first("h1") or AMOUNT.search(text):
        return False
    return bool(node.css_first(_CONTROLS) or _CONSENT_TEXT.search(text))


def _holds_the_title(node: Node) -> bool:
    """An h1 that links to the home page is the site's name."""
    heading = node.css_first("h1")
    if heading is None or heading.css_first('a[href]:not([href^="#"])'):
        return False
    clock.check()
    return len(node.parser.css("h1")) == 1


def _is_a_menu(node: Node) -> bool:
    links = node.css("a[href]")
    if len(links) < 3 or node.css_first("h1, pre"):
        return False
    return _size(node) * 0.8 < sum(map(_size, links)) < len(links) * 30
