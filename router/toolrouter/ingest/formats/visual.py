"""Turning visual cues into text: icons, struck prices, raised cents and the names of tabs."""

import base64
import re
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest.formats.dom import attribute, check_deadline
from toolrouter.language.detection import HAN

_STRUCK = "del, s, strike, [style*=line-through], .line-through, .text-decoration-line-through"
_OLD_PRICE = re.compile(
    r"(?i)(?:old|was|origin(?:al)?|market)[-_]*price|price[-_]*(?:old|was)|compare[-_]*(?:at|price)"
)
_MAY_BE_CENTS = ":is(sup, small, span, em, [class*=cents], [class*=fraction]):not(code *)"
_CENTS = re.compile(r"(?i)cents?\b|decimal|fraction")
_CURRENCY = "(?:[$€£¥￥₹元]|CHF|EUR|USD|kr|zł|Kč|lei)"
_WHOLE_AMOUNT = re.compile(r"(?<![\d.,:])\d+(?:[,.]\d{3})*\Z")
_ICONS = (
    "svg, i[class]:empty, span[class*=icon]:empty, [class*=material-icons], "
    "[class*=material-symbols], img:is([src$='.svg'], [src*=icon i], td > :only-child)"
)
_TICK = re.compile(r"(?i)(?<![a-z])(?:check(?:mark)?|tick|yes|done|dui(?:hao)?)(?![a-z])")
_CROSS = re.compile(
    r"(?i)(?<![a-z])(?:times|close|cross|x-?mark|cancel|cuo(?:hao)?)(?![a-z])|[/_-]no[.\"]"
    r"|(?:fa|bi|lucide|icon|feather)-(?:x|minus|dash|ban|remove|(?:circle|square)-x)\b"
)
# Where the texts of two elements would run together, as 10³ would into 103: a selector, the two
# characters that meet, and the separator to put between them.
_SEPARATORS = (
    ("sup", re.compile(r"\d[\d−-]"), "^"),
    (
        ":is(span, a) + :is(span, a):not(pre *, code *)",
        re.compile(f"[a-z)）{HAN}][A-Z0-9$€£¥￥]"),
        " ",
    ),
)

PANELS = (
    "[role=tabpanel], .tab-pane, .tab-panel, .tabbed-block, .sd-tab-content, .book-tabs-content, "
    ".tabbed-set:not(.tabbed-alternate) > .tabbed-content, .vp-code-group > .blocks > div"
)
_TABS = (
    "[role=tab], [data-toggle=tab], [data-bs-toggle=tab], .tabbed-labels > label, "
    ":is(.tabbed-set, .sd-tab-set, .book-tabs, .tabs) > :is(label, button)"
)
_TITLES = (
    ".admonition-title, .custom-block-title, .markdown-alert-title, .starlight-aside__title, "
    ".alert-heading, .code-block-caption, .highlight > .filename, [class*=admonitionHeading], "
    "[class*=codeBlockTitle]"
)
MONEY = re.compile(r"[A-Z]{0,2}[$€£¥￥₹]\s?\d[\d.,]*|\d[\d.,]{0,20}\s?[$€£元円]")


def decode_emails(root: LexborHTMLParser) -> None:
    """Decode the e-mail addresses that Cloudflare and Joomla obfuscate, as their scripts do."""
    for node in root.css("[data-cfemail], a[href*='/email-protection#'], joomla-hidden-mail"):
        with suppress(ValueError):
            if node.tag == "joomla-hidden-mail":
                node.replace_with(base64.b64decode(attribute(node, "text")).decode())
                continue
            encoded = attribute(node, "data-cfemail") or attribute(node, "href").partition("#")[2]
            key, *scrambled = bytes.fromhex(encoded)
            address = bytes(byte ^ key for byte in scrambled).decode()
            node.attrs["href"] = f"mailto:{address}"
            if "data-cfemail" in node.attrs:
                _set_text(node, address)


def rewrite_visual_cues(root: Node) -> None:
    """Rewrite icons, raised cents and struck prices as text, and separate adjoining words."""
    _icons_to_text(root)
    _join_cents(root)
    _mark_struck(root)
    for selector, boundary, mark in _SEPARATORS:
        for node in root.css(selector):
            check_deadline()
            if node.prev and boundary.fullmatch(node.prev.text()[-1:] + node.text()[:1]):
                node.insert_before(mark)


def _icons_to_text(root: Node) -> None:
    """Replace icons with text in tables and lists, where they show which plan has a feature."""
    for cell in root.css(f"td:has({_ICONS}, img[alt], [aria-label])"):
        check_deadline()
        if name := _icon_cell_text(cell):
            _set_text(cell, name)
    for icon in root.css(f":is({_ICONS}):is(li *, td *):not(a *, button *, summary *)"):
        # A tick can be dropped, but without its cross a feature would read as included.
        if _tick_or_cross(icon) == "✗" and not _text_beside(icon) and _text_beside(icon, "next"):
            _set_text(icon, "")
            icon.insert_before("✗ ")


def _icon_cell_text(cell: Node) -> str:
    """The text for a cell that holds only icons, or an empty string for any other cell."""
    icon, text = cell.css_first(_ICONS), cell.text(strip=True)
    is_ligature = icon and text.isidentifier() and text == icon.text(strip=True)  # An icon font.
    if text and not is_ligature:
        return ""
    labels = [
        node.attrs.get("aria-label") or node.attrs.get("alt") or node.attrs.get("title")
        for node in cell.css("[aria-label], [alt], [title]")
    ]
    name = " ".join(dict.fromkeys(filter(None, labels))) or (icon and _tick_or_cross(icon))
    return name or text or ("[icon]" if icon and icon.tag != "img" else "")


def _set_text(node: Node, text: str) -> None:
    for child in list(node.iter(include_text=True)):
        child.remove(recursive=False)
    node.insert_child(text)


def _tick_or_cross(icon: Node) -> str:
    """Classify an icon by its name, which may be in a class, a file name or its text."""
    markup = (icon.html or "")[:600]
    is_tick, is_cross = _TICK.search(markup), _CROSS.search(markup)
    if bool(is_tick) == bool(is_cross):
        return ""
    return "✓" if is_tick else "✗"


def _text_nodes(node: Node) -> list[Node]:
    """The text nodes within that are not blank."""
    inner = node.traverse(include_text=True)
    return [text for text in inner if text.is_text_node and text.text().strip()]


def _text_beside(node: Node, side: str = "prev") -> Node | None:
    """The nearest text before or after the element, within the same cell or list item."""
    for _ in range(8):
        if node.tag in ("td", "li") or node.parent is None:
            break
        sibling = getattr(node, side)
        if sibling and (texts := _text_nodes(sibling)):
            return texts[-1 if side == "prev" else 0]
        node = sibling or node.parent
    return None


def _join_cents(root: Node) -> None:
    """Insert the decimal point before raised cents, or $24⁹⁹ would read as $2499."""
    for node in root.css(_MAY_BE_CENTS):
        cents = node.text(deep=False).strip()
        if len(cents) != 2 or not cents.isdecimal() or not (before := _text_beside(node)):
            continue
        check_deadline()
        is_named = _CENTS.search(attribute(node, "class"))
        text = before.text().rstrip() if is_named else before.text()
        whole = _WHOLE_AMOUNT.search(text[-20:])
        ancestor = node.parent and (node.parent.parent or node.parent)
        if whole and ancestor:
            digits = re.escape(whole[0] + cents)
            price = rf"{_CURRENCY}\s?{digits}|{digits}\s?{_CURRENCY}"
            if re.search(price, ancestor.text(strip=True)):
                before.replace_with(text + ("," if "." in whole[0] else ".") + cents)
                _set_text(node, "")


def _mark_struck(root: Node) -> None:
    """Put `~~` around struck text, such as a price that no longer holds."""
    named = root.css("[class*=price i], [class*=compare i]")
    for node in [*root.css(_STRUCK), *filter(_is_old_price, named)]:
        check_deadline()
        texts, before = _text_nodes(node), _text_beside(node)
        is_marked = "~~" in node.text() or (before is not None and before.text() == "~~")
        if texts and not is_marked:
            texts[0].insert_before("~~")
            texts[-1].insert_after("~~")


def _is_old_price(node: Node) -> bool:
    """Whether it has a class like `old-price`, and a second price beside it to confirm that."""
    if not node.parent or not _OLD_PRICE.search(attribute(node, "class")):
        return False
    own, beside = (set(MONEY.findall(part.text())) for part in (node, node.parent))
    return len(own) == 1 and len(beside) == 2


def mark_labels(root: Node) -> None:
    """Move the name of each tab to its panel, as `data-entry`, and mark the titles of notes."""
    for title in root.css(_TITLES):
        title.attrs["data-label"] = "true"
    groups: dict[int, list[Node]] = {}
    for panel in root.css(PANELS):
        if panel.parent:
            groups.setdefault(panel.parent.mem_id, []).append(panel)
    for group in reversed(groups.values()):  # Inner sets first, so that their tabs are gone.
        panels = list({panel.mem_id: panel for panel in group}.values())
        for tab, panel in zip(_tabs_of(panels), panels, strict=False):
            panel.attrs["data-entry"] = tab.text()
            tab.remove(recursive=False)


def _tabs_of(panels: list[Node]) -> list[Node]:
    """The nearest set of tabs above these panels, if it has one for each."""
    ancestor = panels[0].parent
    for _ in range(3):
        if ancestor is None:
            break
        check_deadline()
        if tabs := list({tab.mem_id: tab for tab in ancestor.css(_TABS)}.values()):
            return _in_panel_order(tabs, panels) if len(tabs) == len(panels) else []
        ancestor = ancestor.parent
    return []


def _in_panel_order(tabs: list[Node], panels: list[Node]) -> list[Node]:
    """Order the tabs like their panels, if each tab names its panel."""
    named = {
        attribute(tab, name).lstrip("#"): tab
        for tab in tabs
        for name in ("aria-controls", "data-bs-target", "href")
    }
    found = [named[panel.id] for panel in panels if panel.id and panel.id in named]
    return found if len(found) == len(tabs) else tabs
