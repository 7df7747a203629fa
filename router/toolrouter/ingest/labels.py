"""Keeping text with the label that gives it its meaning: a tab's name, a term, a price's item."""

import re
from collections.abc import Iterable
from typing import TypeVar

from selectolax.lexbor import LexborNode as Node

from toolrouter.ingest import clock

T = TypeVar("T")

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
AMOUNT = re.compile(r"[A-Z]{0,2}[$€£¥￥₹]\s?\d[\d.,]*|\d[\d.,]{0,20}\s?[$€£元円]")
_PRICE = re.compile(rf"(?:~~.*~~ )?(?:\w+ )?(?:{AMOUNT.pattern})(?: ?/ ?\w+| \w+ \w+| \w+)?")
_SHORT = 60  # Characters of a label.


class Label(str):
    """Text that belongs with the block after it."""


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
    around = panels[0].parent
    for _ in range(3):
        if around is None:
            break
        clock.check()
        if tabs := list({tab.mem_id: tab for tab in around.css(_TABS)}.values()):
            return _in_order(tabs, panels) if len(tabs) == len(panels) else []
        around = around.parent
    return []


def _in_order(tabs: list[Node], panels: list[Node]) -> list[Node]:
    """Tabs that name their panels need not stand in the same order."""
    named = {
        (tab.attributes.get(name) or "").lstrip("#"): tab
        for tab in tabs
        for name in ("aria-controls", "data-bs-target", "href")
    }
    found = [named[panel.id] for panel in panels if panel.id and panel.id in named]
    return found if len(found) == len(tabs) else tabs


def with_labels(blocks: Iterable[str | T]) -> list[str | T]:
    """The blocks of one element, with each label and each bare price joined to its neighbour."""
    joined: list[str | T] = []
    for block in blocks:
        last = joined[-1] if joined else None
        if not isinstance(block, str) or not isinstance(last, str) or not is_prose(last):
            joined.append(block)
        elif isinstance(last, Label):
            label = last if last.endswith((*":：.!?。！？",)) else f"{last}:"
            joined[-1:] = [f"{label} {block}"] if is_prose(block) else [label, block]
        elif max(len(last), len(block)) > _SHORT or not is_prose(block):
            joined.append(block)
        elif _PRICE.fullmatch(last):
            joined[-1] = f"{last} {block}"
        elif _PRICE.fullmatch(block) and not re.search(r"[$€£¥￥₹元円.。]", last):
            joined[-1] = f"{last.rstrip(':：')}: {block}"
        else:
            joined.append(block)
    return joined


def is_prose(block: str) -> bool:
    return not re.match(r"```|\| |- |\d+\. ", block)
