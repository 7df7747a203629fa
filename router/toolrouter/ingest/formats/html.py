"""Reading an HTML page: its main content, its links and its metadata."""

import re
from datetime import date, timedelta

from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from toolrouter.events import Json
from toolrouter.ingest.formats import json_ld
from toolrouter.ingest.formats.boilerplate import (
    find_boilerplate,
    find_main,
    find_teasers,
    text_length,
)
from toolrouter.ingest.formats.dates import iso_date
from toolrouter.ingest.formats.dom import (
    attribute,
    one_line,
    parse_tree,
    remove,
)
from toolrouter.ingest.formats.footer import read_business_facts
from toolrouter.ingest.formats.hidden import StyleLoader, insert_streamed_html, remove_hidden
from toolrouter.ingest.formats.outline import Block, LinkList, is_title, read_blocks, split_sections
from toolrouter.ingest.formats.visual import decode_emails, mark_labels
from toolrouter.ingest.outcomes import NEEDS_LOGIN, ONLY_LISTS_PAGES, Document

_PUBLISHED = (
    'meta[property="article:published_time"], meta[itemprop=datePublished], meta[name=date i], '
    'meta[name="dc.date" i], meta[name=pubdate]'
)
_POST = (
    'meta[property="og:type"][content=article], [itemtype$=Article], [itemtype$=BlogPosting], '
    ".hentry, .h-entry, .post, .post-content, .post-body, .article-content, .article-body"
)
# A link with one of these attributes changes something on the site, so it is never followed.
_ACTIONS = (
    "[data-method]:not([data-method=get i]), [data-turbo-method]:not([data-turbo-method=get i]), "
    "[data-confirm], [data-turbo-confirm], [onclick*=confirm i], [onclick*=submit i], "
    "[hx-post], [hx-put], [hx-patch], [hx-delete], [hx-confirm], "
    "[data-hx-post], [data-hx-put], [data-hx-patch], [data-hx-delete], [data-hx-confirm]"
)
# Scripts that might render content: all but the widget's and JSON-LD.
_OTHER_SCRIPTS = 'script:not([src*="agent/widget.js"]):not([type="application/ld+json"])'
_LINKS = f":is(a, area, link[rel~=alternate i][hreflang])[href]:not([rel~=nofollow i], {_ACTIONS})"
# A `time` that may be the publication date. One within running text dates something else.
_TIMES = (
    "time[datetime]:not(aside *, nav *, body > footer *, td *, "
    ":is(p, li):not([class], article *, header *, [class*=meta] *) > *)"
)
# A shorter page has no boilerplate worth trimming, and a longer one takes too long.
_TRIMMED_HTML_LENGTHS = range(3000, 500_000)
_NOT_SHOWN = "script, style, noscript, template"
# Content in `noscript` is a page, not a request for JavaScript, if it is long or has these parts.
_MAX_NOTICE_LENGTH, _PAGE_PARTS = 600, "main, [role=main], article, [itemprop], h1 + ul a[href]"
_LOADING_NOTICE = re.compile(
    r"(?i)\W*(?:loading|please wait|加载中|正在加载)\W*|.*(?:enable|启用|开启)\s*javascript.*"
)


def read_html(html: str, load_style: StyleLoader | None = None) -> Document:
    tree = parse_tree(html)
    _use_noscript_page(tree)
    insert_streamed_html(tree)
    decode_emails(tree)
    objects = json_ld.read_objects(tree)
    document = _read_metadata(tree, objects)
    if tree.body is None:
        return document
    is_post = bool(document.date or tree.css_first(_POST))
    mark_labels(tree.body)
    remove_hidden(tree, load_style)
    remove(tree.css(_NOT_SHOWN))

    # These are read first, since they may lie in the boilerplate that is removed next.
    h1 = tree.css_first("h1")
    h1_text = one_line(h1.text()).rstrip("¶# ") if h1 else ""
    document.facts = read_business_facts(tree.body, objects)
    has_password = tree.css_first("input[type=password]") is not None
    teasers = find_teasers(tree.body, document.title)
    remove(teasers)
    main = find_main(tree.body)
    remove(find_boilerplate(main))

    blocks = _content_blocks(main, json_ld.product_offers(objects), is_post, document.language)
    document.has_link_list = any(isinstance(block, LinkList) for block in blocks)
    title, document.sections = split_sections(blocks)
    # An h1 outside the content is the page's title if `<title>` agrees, or else the site's name.
    outer_title = h1_text if document.title.startswith(h1_text) else ""
    document.title = title or outer_title or document.title
    if document.has_scripts and all(
        _is_loading_notice(section.text) for section in document.sections
    ):
        document.sections = []
    if has_password and _is_login_page(main, document):
        document.unlisted = NEEDS_LOGIN
    if teasers and not document.sections:
        document.unlisted = ONLY_LISTS_PAGES
    return document


def _content_blocks(main: Node, offers: list[Json], is_post: bool, language: str) -> list[Block]:
    json_ld.remove_false_badges(main, offers)
    blocks = read_blocks(main)
    # Only a post is trimmed: on a shop's or a manual's page, what surrounds the prose is content.
    if is_post and len(source := main.html or "") in _TRIMMED_HTML_LENGTHS:
        from toolrouter.ingest.formats.article import trim  # trafilatura is slow to load.

        blocks = trim(blocks, source)
    if blocks and (summary := json_ld.describe_offers(offers, language)):
        after_title = next((n + 1 for n, block in enumerate(blocks) if is_title(block)), 0)
        blocks.insert(after_title, summary)
    return blocks


def _is_loading_notice(text: str) -> bool:
    return len(text) < 200 and bool(_LOADING_NOTICE.fullmatch(text))


def _is_login_page(main: Node, document: Document) -> bool:
    size = sum(len(section.text) for section in document.sections)
    field = main.css_first("input[type=password]:not(header *, aside *, nav *)")
    return size < _MAX_NOTICE_LENGTH and (field is not None or not size)


def _use_noscript_page(tree: LexborHTMLParser) -> None:
    """Some forums put the whole page in `noscript`. If so, make that the body."""
    markup = max((node.text() for node in tree.css("noscript")), key=len, default="")
    if tree.body is None or "<" not in markup:
        return
    inner = parse_tree(markup).body
    size = _visible_length(inner) if inner else 0
    is_page = inner and (size > _MAX_NOTICE_LENGTH or inner.css_first(_PAGE_PARTS))
    if is_page and size > _visible_length(tree.body):
        tree.body.inner_html = markup


def _visible_length(body: Node) -> int:
    return text_length(body) - sum(map(text_length, body.css(_NOT_SHOWN)))


def _read_metadata(tree: LexborHTMLParser, objects: list[Json]) -> Document:
    def values(selector: str, name: str) -> list[str]:
        return [attribute(node, name).strip() for node in tree.css(selector)]

    def value(selector: str, name: str) -> str:
        return next(iter(values(selector, name)), "")

    def json_ld_values(key: str) -> list[str]:
        return list(dict.fromkeys(item[key] for item in objects if isinstance(item.get(key), str)))

    title = tree.css_first("head title")
    document = Document(
        one_line(title.text()) if title else "",
        [],
        date=iso_date(
            value(_PUBLISHED, "content")
            or _single(json_ld_values("datePublished"))
            or _single(values(_TIMES, "datetime"))
            or value("article:only-of-type time[datetime]", "datetime")
        ),
        description=one_line(
            value("meta[name=description i]", "content")
            or value('meta[property="og:description"]', "content")
            or next(iter(json_ld_values("description")), "")
        ),
        language=value("html", "lang"),
        canonical=value("head link[rel~=canonical i]", "href"),
        markdown_url=value('link[rel~=alternate i][type="text/markdown" i]', "href"),
        base=value("base[href]", "href"),
        links=values(_LINKS, "href"),
        has_scripts=tree.css_first(_OTHER_SCRIPTS) is not None,
    )
    # A day's margin allows for time zones.
    if document.date > str(date.today() + timedelta(days=1)):
        document.date = ""
    document.links += values("frame[src]", "src")
    refresh = value("meta[http-equiv=refresh i]", "content")
    if target := re.match(r"(?i)\d\s*[;,]\s*url\s*=\s*['\"]?([^'\"]+)", refresh):
        document.redirect = target[1]
    for rules in values("meta[name=robots i], meta[name=toolrouter i]", "content"):
        apply_robots_rules(document, rules)
    return document


def apply_robots_rules(document: Document, rules: str) -> None:
    """Apply the rules of a robots tag or header."""
    words = set(re.split(r"\s*,\s*|(?<!:)\s+", rules.lower().strip()))
    if words & {"noindex", "none"}:
        document.unlisted = "is marked noindex"
    if words & {"nofollow", "none"}:
        document.links = []


def _single(values: list[str]) -> str:
    """The only value. A page with several dates lists posts, and has no date of its own."""
    return values[0] if len(values) == 1 else ""
