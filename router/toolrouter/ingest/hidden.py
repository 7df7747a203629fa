"""Elements that a browser does not show, told from those that a click or a script reveals."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest import clock
from toolrouter.ingest.labels import PANELS
from toolrouter.ingest.outline import asks, remove
from toolrouter.ingest.styles import HIDES, StyleLoader, styled_elements

_CLASSES = ".hidden, .hide, .d-none, .is-hidden"
_AT_SOME_WIDTH = re.compile(r":(?:block|flex|grid|inline|table)|\bd-(?:sm|md|lg|xx?l)-")
_LONGEST_NOTICE = 200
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


def remove_hidden(tree: LexborHTMLParser, load_style: StyleLoader | None = None) -> None:
    """Remove what is hidden for good, and mark what a style sheet strikes out."""
    hidden_by_sheet, struck = styled_elements(tree, load_style)
    for node in struck:
        node.attrs["style"] = f"{_value(node, 'style')};text-decoration:line-through"
    hidden = tree.css("body [hidden]:not([hidden=until-found])")
    hidden += [node for node in tree.css("body [style]") if HIDES.search(_value(node, "style"))]
    # Scripts overrule a sheet so often that it is believed only for text as short as a notice.
    by_class = [node for node in hidden_by_sheet if _is_a_notice(node)]
    by_class += tree.css(f"body :is({_CLASSES})")
    hidden += [node for node in by_class if not _AT_SOME_WIDTH.search(_value(node, "class"))]
    if not hidden:
        return
    panels = {panel.mem_id for panel in tree.css(f"{PANELS}, [data-entry], [role=region]")}
    pointers = (_value(control, name) for control in tree.css(_CONTROLS) for name in _POINTERS)
    targets = set(re.findall(r"[\w:-]+", " ".join(pointers)))

    def opens(node: Node) -> bool:
        return node.mem_id in panels or node.id in targets or _may_open(node)

    remove([node for node in hidden if not any(map(opens, _with_wrappers(node)))])


def _is_a_notice(node: Node) -> bool:
    is_overruled = "display" in _value(node, "style") or node.tag in ("html", "body")
    return not is_overruled and len(node.text(strip=True)) < _LONGEST_NOTICE


def _with_wrappers(node: Node) -> Iterator[Node]:
    """The element, and those around it that hold nothing else: any may be the panel that opens."""
    yield node
    while (parent := node.parent) and not any(
        child.mem_id != node.mem_id and child.text(strip=True)
        for child in parent.iter(include_text=True)
    ):
        yield (node := parent)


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
