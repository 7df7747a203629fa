"""What a page's style sheets do to its text: hide it, or strike it out."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, SelectolaxError
from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest import clock

StyleLoader = Callable[[str], str]  # From a link's `href` to the sheet, or to nothing.

HIDES = re.compile(r"(?i)(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))")
_RELEVANT = re.compile(r"(?<![\w-])(?:display|visibility)\s*:[^;]*|line-through")
_NAME = re.compile(r"[.#][\w-]+")
# A state that a click or a script brings about, as opposed to one that the server wrote.
_STATE = re.compile(
    r"(?i)[\[~+]|:(?!not|first|last|nth)|active|open|show|visible|expand|selected|current|\bjs\b"
)
_MOST_SHEETS = 50


class Rule(NamedTuple):
    selector: str
    effect: str  # "hide", "show", "strike", or "reveal" for what shows in some state or width.
    priority: tuple[bool, int, int]  # `!important`, then specificity.
    names: frozenset[str]  # Classes and ids without which it cannot match.
    subject: str  # The last of them.


def styled_elements(
    tree: LexborHTMLParser, load: StyleLoader | None
) -> tuple[list[Node], list[Node]]:
    """The elements that are hidden, and those that are struck out."""
    rules: list[Rule] = []
    for source in tree.css("style, link[rel~=stylesheet i][href]")[:_MOST_SHEETS]:
        is_conditional = "width" in (source.attrs.get("media") or "")
        # A sheet for print that a script switches over is the usual way to load one late.
        if source.attrs.get("media") != "print" or "onload" in source.attrs:
            href = source.attrs.get("href")
            rules += _parse(load(href) if href and load else source.text(), is_conditional)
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
    return [f"#{node.id}", *(f".{name}" for name in (node.attrs.get("class") or "").split())]


def _names_in(tree: LexborHTMLParser) -> set[str]:
    classes = " ".join({node.attrs["class"] or "" for node in tree.css("[class]")})
    return {f".{name}" for name in classes.split()} | {f"#{node.id}" for node in tree.css("[id]")}


def _select(tree: LexborHTMLParser, rule: Rule) -> list[Node]:
    clock.check()
    with suppress(SelectolaxError):  # A browser, too, ignores a selector that it does not know.
        return tree.css(rule.selector)
    return []


@lru_cache(maxsize=_MOST_SHEETS)  # The pages of a site share their sheets.
def _parse(sheet: str, is_conditional: bool) -> list[Rule]:
    rules: list[Rule] = []
    blocks: list[str] = []  # The selectors and at-rules that are open.
    for piece in re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", sheet).split("}"):
        *opened, declarations = piece.split("{")
        blocks += opened
        if opened and ("display" in piece or "visibility" in piece or "line-through" in piece):
            is_nested = is_conditional or any("@layer" not in block for block in blocks[:-1])
            rules += _rules(opened[-1].rpartition(";")[2], declarations, is_nested)
        del blocks[-1:]
    return rules


def _rules(selectors: str, declarations: str, is_conditional: bool) -> Iterator[Rule]:
    relevant = ";".join(_RELEVANT.findall(declarations))
    for selector in re.split(r",(?![^(]{0,200}\))", selectors) if relevant else ():
        names = _NAME.findall(re.sub(r"\([^()]*\)", "", selector))
        if not names:
            continue
        varies = is_conditional or (selector.strip() != names[0] and _STATE.search(selector))
        if "line-through" in relevant:
            effect = "strike"
        elif HIDES.search(relevant):
            effect = "hide"
        else:
            effect = "reveal" if varies else "show"
        if effect == "reveal" or not varies:
            priority = ("important" in relevant, selector.count("#"), selector.count("."))
            yield Rule(selector.strip(), effect, priority, frozenset(names), names[-1])
