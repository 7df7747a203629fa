"""Removing what a browser never shows, while keeping what a click or a script reveals."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, SelectolaxError
from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest.formats.dom import attribute, check_deadline, is_question, remove
from toolrouter.ingest.formats.visual import PANELS

_HIDING_CLASSES = ".hidden, .hide, .d-none, .is-hidden"
_AT_SOME_WIDTH = re.compile(r":(?:block|flex|grid|inline|table)|\bd-(?:sm|md|lg|xx?l)-")
_MAX_NOTICE_LENGTH = 200
_PANEL_NAME = re.compile(
    r"(?i)(?<![a-z])(?:tabs?|tabcontent|panel?|collaps\w*|accordion|answer|faq|toggle|more|less|slider?"
    r"|spoiler|expand\w*|carousel|dropdown-list|monthly|yearly|annual(?:ly)?)(?![a-z])"
)
_PANEL_GROUP_NAME = re.compile(
    r"(?i)(?:^| )(?:[\w-]*tabs|tab-?content|slides|slider|carousel)(?: |$)"
)
_TARGET_ATTRIBUTES = (
    "aria-controls",
    "data-target",
    "data-bs-target",
    "data-tab",
    "href",
    "onclick",
)
_CONTROLS = "[aria-controls], [data-target], [data-bs-target], [data-tab], [href^='#'], [onclick]"

StyleLoader = Callable[[str], str]  # From a link's `href` to the sheet, or to nothing.

_HIDING_STYLE = re.compile(
    r"(?i)(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))"
)
# Not `visibility`, by which page builders hold text back until it scrolls into view.
_RELEVANT_DECLARATION = re.compile(r"(?<![\w-])display\s*:[^;]*|line-through")
_NAME = re.compile(r"[.#][\w-]+")
# A state that a click or a script brings about, as opposed to one that the server wrote.
_DYNAMIC_STATE = re.compile(
    r"(?i)[\[~+]|:(?!not|first|last|nth)|active|open|show|visible|expand|selected|current|\bjs\b"
)
_MAX_SHEETS = 50


def show_streamed(tree: LexborHTMLParser) -> None:
    """React sends late parts at the page's end, and a script swaps each for its placeholder."""
    while block := tree.css_first('[hidden][id^="S:"]'):
        check_deadline()
        number = re.sub(r"\W", "", (block.id or "")[2:])
        del block.attrs["hidden"], block.attrs["id"]
        if place := tree.css_first(f'template:is([id="B:{number}"], [id="P:{number}"])'):
            if place.id == f"B:{number}":
                remove(_fallback(place))
            place.replace_with(block)
            block.decompose()


def _fallback(place: Node) -> list[Node]:
    nodes: list[Node] = []
    node = place.next
    while node and node.html != "<!--/$-->":
        nodes.append(node)
        node = node.next
    return nodes if node else []


def remove_hidden(tree: LexborHTMLParser, load_style: StyleLoader | None = None) -> None:
    """Remove what is hidden for good, and mark what a style sheet strikes out."""
    hidden_by_sheet, struck = _apply_style_sheets(tree, load_style)
    for node in struck:
        node.attrs["style"] = f"{attribute(node, 'style')};text-decoration:line-through"
    hidden = tree.css("body [hidden]:not([hidden=until-found])")
    hidden += [
        node for node in tree.css("body [style]") if _HIDING_STYLE.search(attribute(node, "style"))
    ]
    # Scripts overrule a sheet so often that it is believed only for text as short as a notice.
    by_class = [node for node in hidden_by_sheet if _is_a_notice(node)]
    by_class += tree.css(f"body :is({_HIDING_CLASSES})")
    hidden += [node for node in by_class if not _AT_SOME_WIDTH.search(attribute(node, "class"))]
    if not hidden:
        return
    panels = {panel.mem_id for panel in tree.css(f"{PANELS}, [data-entry], [role=region]")}
    references = (
        attribute(control, name) for control in tree.css(_CONTROLS) for name in _TARGET_ATTRIBUTES
    )
    targets = set(re.findall(r"[\w:-]+", " ".join(references)))

    def opens(node: Node) -> bool:
        return node.mem_id in panels or node.id in targets or _looks_like_a_panel(node)

    remove([node for node in hidden if not any(map(opens, _with_wrappers(node)))])


def _is_a_notice(node: Node) -> bool:
    is_overruled = "display" in attribute(node, "style") or node.tag in ("html", "body")
    return not is_overruled and len(node.text(strip=True)) < _MAX_NOTICE_LENGTH


def _with_wrappers(node: Node) -> Iterator[Node]:
    """The element, and those around it that hold nothing else: any may be the panel that opens."""
    yield node
    while (parent := node.parent) and not any(
        child.mem_id != node.mem_id and child.text(strip=True)
        for child in parent.iter(include_text=True)
    ):
        yield (node := parent)


def _looks_like_a_panel(node: Node) -> bool:
    check_deadline()
    names = " ".join(attribute(node, name) for name in ("id", "class", "data-testid"))
    if _PANEL_NAME.search(names) or node.css_first("main, h1"):
        return True
    if node.tag == "dd" or (
        node.parent and _PANEL_GROUP_NAME.search(attribute(node.parent, "class"))
    ):
        return True
    before = node.prev
    while before and not before.is_element_node:
        before = before.prev
    if before is None:
        return False
    is_a_switch = before.css_first("[aria-expanded]:not([aria-controls])") is not None
    return (
        is_a_switch or is_question(before) or bool(_PANEL_NAME.search(attribute(before, "onclick")))
    )


class _CssRule(NamedTuple):
    selector: str
    effect: str  # "hide", "show", "strike", or "reveal" for what shows in some state or width.
    priority: tuple[bool, int, int]  # `!important`, then specificity.
    names: frozenset[str]  # Classes and ids without which it cannot match.
    subject: str  # The last of them.


def _apply_style_sheets(
    tree: LexborHTMLParser, load: StyleLoader | None
) -> tuple[list[Node], list[Node]]:
    """The elements that are hidden, and those that are struck out."""
    rules: list[_CssRule] = []
    for source in tree.css("style, link[rel~=stylesheet i][href]")[:_MAX_SHEETS]:
        is_conditional = "width" in attribute(source, "media")
        # A sheet for print that a script switches over is the usual way to load one late.
        if source.attrs.get("media") != "print" or "onload" in source.attrs:
            href = source.attrs.get("href")
            rules += _parse_sheet(load(href) if href and load else source.text(), is_conditional)
    revealed = {rule.subject for rule in rules if rule.effect == "reveal"}
    subjects = {rule.subject for rule in rules if rule.effect in ("hide", "strike")}
    present = _names_in(tree) if subjects else set()
    rules = [rule for rule in rules if rule.effect != "reveal" and rule.names <= present]
    hiding = [rule for rule in rules if rule.effect == "hide" and rule.subject not in revealed]
    hidden = {node.mem_id: node for rule in hiding for node in _select(tree, rule)}
    # The cascade: of the rules that match an element, the last in order of priority decides.
    names = {name for node in hidden.values() for name in _names_of(node)} - revealed
    contested = [rule for rule in rules if rule.subject in names and rule.effect != "strike"]
    effects: dict[int, str] = {}
    for rule in sorted(contested, key=lambda rule: rule.priority):
        effects |= {node.mem_id: rule.effect for node in _select(tree, rule)}
    stay_hidden = [
        node
        for key, node in hidden.items()
        if effects.get(key) != "show" and revealed.isdisjoint(_names_of(node))
    ]
    striking = [rule for rule in rules if rule.effect == "strike"]
    return stay_hidden, [node for rule in striking for node in _select(tree, rule)]


def _names_of(node: Node) -> list[str]:
    return [f"#{node.id}", *(f".{name}" for name in attribute(node, "class").split())]


def _names_in(tree: LexborHTMLParser) -> set[str]:
    classes = " ".join({node.attrs["class"] or "" for node in tree.css("[class]")})
    return {f".{name}" for name in classes.split()} | {f"#{node.id}" for node in tree.css("[id]")}


def _select(tree: LexborHTMLParser, rule: _CssRule) -> list[Node]:
    check_deadline()
    with suppress(SelectolaxError):  # A browser, too, ignores a selector that it does not know.
        return tree.css(rule.selector)
    return []


@lru_cache(maxsize=_MAX_SHEETS)  # The pages of a site share their sheets.
def _parse_sheet(sheet: str, is_conditional: bool) -> list[_CssRule]:
    rules: list[_CssRule] = []
    blocks: list[str] = []  # The selectors and at-rules that are open.
    for piece in re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", sheet).split("}"):
        *opened, declarations = piece.split("{")
        blocks += opened
        if opened and ("display" in piece or "line-through" in piece):
            is_nested = is_conditional or any("@layer" not in block for block in blocks[:-1])
            rules += _parse_rule(opened[-1].rpartition(";")[2], declarations, is_nested)
        del blocks[-1:]
    return rules


def _parse_rule(selectors: str, declarations: str, is_conditional: bool) -> Iterator[_CssRule]:
    relevant = ";".join(_RELEVANT_DECLARATION.findall(declarations))
    for selector in re.split(r",(?![^(]{0,200}\))", selectors) if relevant else ():
        names = _NAME.findall(re.sub(r"\([^()]*\)", "", selector))
        if not names:
            continue
        is_dynamic = is_conditional or (
            selector.strip() != names[0] and _DYNAMIC_STATE.search(selector)
        )
        if "line-through" in relevant:
            effect = "strike"
        elif _HIDING_STYLE.search(relevant):
            effect = "hide"
        else:
            effect = "reveal" if is_dynamic else "show"
        if effect == "reveal" or not is_dynamic:
            priority = ("important" in relevant, selector.count("#"), selector.count("."))
            yield _CssRule(selector.strip(), effect, priority, frozenset(names), names[-1])
