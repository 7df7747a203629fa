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
_RESPONSIVE_CLASS = re.compile(r":(?:block|flex|grid|inline|table)|\bd-(?:sm|md|lg|xx?l)-")
_MAX_NOTICE_LENGTH = 200  # Longer text is kept even if a style sheet hides it.
_PANEL_NAME = re.compile(
    r"(?i)(?<![a-z])(?:tabs?|tabcontent|panel?|collaps\w*|accordion|answer|faq|toggle|more|less|slider?"
    r"|spoiler|expand\w*|carousel|dropdown-list|monthly|yearly|annual(?:ly)?)(?![a-z])"
)
_PANEL_GROUP_NAME = re.compile(
    r"(?i)(?:^| )(?:[\w-]*tabs|tab-?content|slides|slider|carousel)(?: |$)"
)
# The attributes by which a control names the element that it opens.
_TARGET_ATTRS = ("aria-controls", "data-target", "data-bs-target", "data-tab", "href", "onclick")
_CONTROLS = "[aria-controls], [data-target], [data-bs-target], [data-tab], [href^='#'], [onclick]"

StyleLoader = Callable[[str], str]  # Returns the style sheet at an `href`, or an empty string.

_HIDING_STYLE = re.compile(
    r"(?i)(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))"
)
# `visibility` is ignored in style sheets, since page builders use it for entrance animations.
_RELEVANT_DECLARATION = re.compile(r"(?<![\w-])display\s*:[^;]*|line-through")
_NAME = re.compile(r"[.#][\w-]+")
# A selector that depends on a state which a click or a script sets.
_DYNAMIC_STATE = re.compile(
    r"(?i)[\[~+]|:(?!not|first|last|nth)|active|open|show|visible|expand|selected|current|\bjs\b"
)
_MAX_SHEETS = 50


def insert_streamed_html(tree: LexborHTMLParser) -> None:
    """Move the parts that React streams at a page's end into place, as its script would."""
    while block := tree.css_first('[hidden][id^="S:"]'):
        check_deadline()
        number = re.sub(r"\W", "", (block.id or "")[2:])
        del block.attrs["hidden"], block.attrs["id"]
        if placeholder := tree.css_first(f'template:is([id="B:{number}"], [id="P:{number}"])'):
            if placeholder.id == f"B:{number}":
                remove(_suspense_fallback(placeholder))
            placeholder.replace_with(block)
            block.decompose()


def _suspense_fallback(placeholder: Node) -> list[Node]:
    nodes: list[Node] = []
    node = placeholder.next
    while node and node.html != "<!--/$-->":
        nodes.append(node)
        node = node.next
    return nodes if node else []


def remove_hidden(tree: LexborHTMLParser, load_style: StyleLoader | None = None) -> None:
    """Remove the elements that no visitor can reveal, and mark those that CSS strikes out."""
    hidden_by_sheet, struck = _apply_css(tree, _read_css_rules(tree, load_style))
    for node in struck:
        node.attrs["style"] = f"{attribute(node, 'style')};text-decoration:line-through"
    hidden = tree.css("body [hidden]:not([hidden=until-found])")
    styled = tree.css("body [style]")
    hidden += [node for node in styled if _HIDING_STYLE.search(attribute(node, "style"))]
    # Scripts often override a style sheet, so it is trusted only for short text such as a badge.
    by_class = [node for node in hidden_by_sheet if _is_short_notice(node)]
    by_class += tree.css(f"body :is({_HIDING_CLASSES})")
    hidden += [node for node in by_class if not _RESPONSIVE_CLASS.search(attribute(node, "class"))]
    if not hidden:
        return
    panels = {panel.mem_id for panel in tree.css(f"{PANELS}, [data-entry], [role=region]")}
    controls = tree.css(_CONTROLS)
    references = (attribute(control, name) for control in controls for name in _TARGET_ATTRS)
    targets = set(re.findall(r"[\w:-]+", " ".join(references)))

    def can_open(node: Node) -> bool:
        return node.mem_id in panels or node.id in targets or _looks_like_panel(node)

    remove([node for node in hidden if not any(map(can_open, _with_wrappers(node)))])


def _is_short_notice(node: Node) -> bool:
    is_overruled = "display" in attribute(node, "style") or node.tag in ("html", "body")
    return not is_overruled and len(node.text(strip=True)) < _MAX_NOTICE_LENGTH


def _with_wrappers(node: Node) -> Iterator[Node]:
    """The element and its ancestors that hold no other text. Any of them may be the panel."""
    yield node
    while (parent := node.parent) and not any(
        child.mem_id != node.mem_id and child.text(strip=True)
        for child in parent.iter(include_text=True)
    ):
        yield (node := parent)


def _looks_like_panel(node: Node) -> bool:
    """Whether its name, its parent or the element before it suggests that a click opens it."""
    check_deadline()
    names = " ".join(attribute(node, name) for name in ("id", "class", "data-testid"))
    if _PANEL_NAME.search(names) or node.tag == "dd" or node.css_first("main, h1"):
        return True
    if node.parent and _PANEL_GROUP_NAME.search(attribute(node.parent, "class")):
        return True
    before = node.prev
    while before and not before.is_element_node:
        before = before.prev
    if before is None:
        return False
    if before.css_first("[aria-expanded]:not([aria-controls])") or is_question(before):
        return True
    return bool(_PANEL_NAME.search(attribute(before, "onclick")))


class _CssRule(NamedTuple):
    selector: str
    effect: str  # "hide", "show", "strike", or "reveal" (shown in some state or at some width).
    priority: tuple[bool, int, int]  # `!important`, then specificity.
    names: frozenset[str]  # The classes and ids in the selector.
    subject: str  # The last of those, which names the element that is styled.


def _read_css_rules(tree: LexborHTMLParser, load_style: StyleLoader | None) -> list[_CssRule]:
    rules: list[_CssRule] = []
    for source in tree.css("style, link[rel~=stylesheet i][href]")[:_MAX_SHEETS]:
        # `media=print` with `onload` is the usual way to load a screen's style sheet late.
        if source.attrs.get("media") != "print" or "onload" in source.attrs:
            href = source.attrs.get("href")
            sheet = load_style(href) if href and load_style else source.text()
            rules += _parse_sheet(sheet, "width" in attribute(source, "media"))
    return rules


def _apply_css(tree: LexborHTMLParser, rules: list[_CssRule]) -> tuple[list[Node], list[Node]]:
    """Return the elements that the rules hide, and those that they strike out."""
    if not any(rule.effect in ("hide", "strike") for rule in rules):
        return [], []
    revealed = {rule.subject for rule in rules if rule.effect == "reveal"}
    present = _names_in(tree)  # Most of a theme's rules cannot match, and are not worth running.
    rules = [rule for rule in rules if rule.effect != "reveal" and rule.names <= present]
    hiding = [rule for rule in rules if rule.effect == "hide" and rule.subject not in revealed]
    hidden = {node.mem_id: node for rule in hiding for node in _select(tree, rule)}
    # The cascade: of the rules that match an element, the one with the highest priority wins.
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
    """The rules that hide, show or strike text. `is_conditional` is for a sheet's media query."""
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
    if not relevant:
        return
    for selector in re.split(r",(?![^(]{0,200}\))", selectors):
        names = _NAME.findall(re.sub(r"\([^()]*\)", "", selector))
        if not names:
            continue
        is_compound = selector.strip() != names[0]
        is_dynamic = is_conditional or (is_compound and _DYNAMIC_STATE.search(selector))
        if "line-through" in relevant:
            effect = "strike"
        elif _HIDING_STYLE.search(relevant):
            effect = "hide"
        else:
            effect = "reveal" if is_dynamic else "show"
        if effect == "reveal" or not is_dynamic:
            priority = ("important" in relevant, selector.count("#"), selector.count("."))
            yield _CssRule(selector.strip(), effect, priority, frozenset(names), names[-1])
