"""Elements that a browser does not show, told from those that a click or a script reveals."""

import re

from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest import clock
from toolrouter.ingest.labels import PANELS
from toolrouter.ingest.outline import asks, remove

_STYLE = re.compile(r"(?i)(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse))")
_CLASSES = ".hidden, .hide, .d-none, .is-hidden"
_AT_SOME_WIDTH = re.compile(r":(?:block|flex|grid|inline|table)|\bd-(?:sm|md|lg|xx?l)-")
_LONGEST_NOTICE = 200
_SIMPLE = re.compile(r"\w*[.#][A-Za-z][\w-]*")
_PANEL_NAME = re.compile(
    r"(?i)(?<![a-z])(?:tabs?|tabcontent|panel?|collaps\w*|accordion|answer|faq|toggle|more|less|slider?"
    r"|spoiler|expand\w*)(?![a-z])"
)
_SET_NAME = re.compile(r"(?i)(?:^| )(?:[\w-]*tabs|tab-?content|slides|slider|carousel)(?: |$)")
_POINTERS = ("aria-controls", "data-target", "data-bs-target", "data-tab", "href", "onclick")
_CONTROLS = "[aria-controls], [data-target], [data-bs-target], [data-tab], [href^='#'], [onclick]"


def show_streamed(tree: LexborHTMLParser) -> None:
    """React sends late parts at the page's end, and a script swaps each for its placeholder."""
    while block := tree.css_first('[hidden][id^="S:"]'):
        clock.check()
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


def remove_hidden(tree: LexborHTMLParser) -> None:
    found = tree.css("body [hidden]:not([hidden=until-found])")
    found += [each for each in tree.css("body [style]") if _STYLE.search(_value(each, "style"))]
    named = tree.css(f"body :is({_CLASSES})")
    if selectors := _hiding_selectors(tree):
        # Other sheets and scripts overrule these so often that only a notice's length is believed.
        styled = tree.css(f"body :is({', '.join(selectors)})")
        named += [each for each in styled if len(each.text(strip=True)) < _LONGEST_NOTICE]
    found += [each for each in named if not _AT_SOME_WIDTH.search(_value(each, "class"))]
    if found:
        panels = {panel.mem_id for panel in tree.css(f"{PANELS}, [data-entry], [role=region]")}
        pointers = (_value(each, name) for each in tree.css(_CONTROLS) for name in _POINTERS)
        targets = set(re.findall(r"[\w:-]+", " ".join(pointers)))
        closed = [each for each in found if each.mem_id not in panels and each.id not in targets]
        remove([each for each in closed if not _may_open(each)])


def _hiding_selectors(tree: LexborHTMLParser) -> list[str]:
    """Names that the page's own style sheet hides, and that none of its other rules shows."""
    hides: set[str] = set()
    shows: set[str] = set()
    for sheet in tree.css("style:not([media])"):
        depth = 0
        for rule in re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", sheet.text()).split("}"):
            *openers, declarations = rule.split("{")
            depth += len(openers)
            if (
                openers
                and re.search("display|visibility", declarations)
                and not _STYLE.search(declarations)
            ):
                shows.update(re.findall(r"[.#][\w-]+", openers[-1]))
            elif openers and depth == 1 and _STYLE.search(declarations):
                hides.update(each.strip() for each in openers[-1].split(","))
            depth = max(depth - 1, 0)
    return [each for each in hides if _SIMPLE.fullmatch(each) and each not in shows]


def _may_open(node: Node) -> bool:
    clock.check()
    names = " ".join(_value(node, name) for name in ("id", "class", "data-testid"))
    if _PANEL_NAME.search(names) or node.css_first("main, h1"):
        return True
    if node.tag == "dd" or (node.parent and _SET_NAME.search(_value(node.parent, "class"))):
        return True
    before = node.prev
    while before and not before.is_element_node:
        before = before.prev
    if before is None:
        return False
    is_a_switch = before.css_first("[aria-expanded]:not([aria-controls])") is not None
    return is_a_switch or asks(before) or bool(_PANEL_NAME.search(_value(before, "onclick")))


def _value(node: Node, name: str) -> str:
    return node.attributes.get(name) or ""
