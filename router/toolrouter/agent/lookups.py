"""Pairing each parameter that takes an item with the tool that lists such items."""

from collections.abc import Iterable
from functools import lru_cache

from toolrouter.agent.identifiers import (
    IDENTIFIER_WORDS,
    contains_token,
    is_contact,
    is_named_like_identifier,
    name_words,
)
from toolrouter.language.text import content_terms
from toolrouter.tools.tool import Tool


class Lookups:
    """Finds lookups: `list_orders` is the lookup for the `order_id` of `cancel_order`."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = [tool for tool in tools if tool.is_site_tool]
        self._reads = [tool for tool in self._tools if tool.is_plain_read]
        self._found: dict[tuple[str, str], Tool | None] = {}
        self._consumers: dict[str, list[Tool]] = {}

    def find(self, tool: Tool, parameter: str) -> Tool | None:
        """The read that lists a parameter's values: declared by the owner, or found by its name."""
        if (tool.name, parameter) not in self._found:
            cues = _link_cues(tool, parameter, self._reads)
            # The strongest cue wins, and then the read with the fewest required parameters.
            self._found[tool.name, parameter] = max(
                (read for read in self._reads if read.name in cues),
                key=lambda read: (cues[read.name], -len(read.missing({}))),
                default=None,
            )
        return self._found[tool.name, parameter]

    def takes_item(self, tool: Tool, parameter: str) -> bool:
        return is_identifier(tool, parameter) or bool(self.find(tool, parameter))

    def consumers_of(self, lookup: Tool) -> list[Tool]:
        """The tools that take the items which a lookup lists."""
        if lookup.name not in self._consumers:
            self._consumers[lookup.name] = [
                tool
                for tool in self._tools
                if any(
                    _link_cues(tool, parameter, [lookup]) and self.find(tool, parameter) is lookup
                    for parameter in tool.properties
                )
            ]
        return self._consumers[lookup.name]

    def visitor_lists(self, tool: Tool) -> list[Tool]:
        """The reads that list the visitor's own items, of the kinds that a tool takes or makes."""
        paired = [self.find(tool, parameter) for parameter in tool.properties]
        lists = []
        for read in self._reads:
            shares_noun = tool.writes and _last_stems(read.name) & _stems(tool.name)
            if read.needs_visitor and read is not tool and (read in paired or shares_noun):
                lists.append(read)
        return lists

    def detail_for(self, tool: Tool, parameter: str) -> Tool | None:
        """The read that shows a single item of the parameter's kind, such as `get_order`."""
        for read in self._reads:
            required = read.missing({})
            takes_one_value = read is not tool and len(required) == 1
            if takes_one_value and identify_same_kind(tool, parameter, read, required[0]):
                return read
        return None


def item_noun(tool: Tool, parameter: str) -> frozenset[str]:
    """The stems of what a parameter identifies: "booking" for `booking_id`.

    A bare `id` or `number` takes them from its tool's name.
    """
    words = [
        word for word in name_words(parameter) if word.removesuffix("s") not in IDENTIFIER_WORDS
    ]
    return _stems(" ".join(words) or tool.name)


def is_identifier(tool: Tool, parameter: str) -> bool:
    declared = parameter in tool.lookups or parameter in (tool.identifiers or ())
    return _may_take_item(tool, parameter) and (declared or is_named_like_identifier(parameter))


def identify_same_kind(tool: Tool, parameter: str, other: Tool, other_parameter: str) -> bool:
    shared = item_noun(tool, parameter) & item_noun(other, other_parameter)
    return bool(shared) and (is_identifier(other, other_parameter) or parameter == other_parameter)


def _link_cues(tool: Tool, parameter: str, reads: list[Tool]) -> dict[str, tuple[bool, ...]]:
    """For each read that may list the parameter's values, the signs of that, strongest first."""
    if not _may_take_item(tool, parameter):
        return {}
    if parameter in tool.lookups:
        declared = tool.lookups[parameter]
        return {read.name: (True,) for read in reads if read.name == declared != tool.name}
    noun, identifies = item_noun(tool, parameter), is_identifier(tool, parameter)
    described = tool.spec(parameter).get("description", "")
    found: dict[str, tuple[bool, ...]] = {}
    for read in reads:
        cues = (
            bool(described) and contains_token(described, read.name),
            bool(noun & _last_stems(read.name)),
            identifies and bool(noun & _stems(read.name)),
            identifies and contains_token(f"{tool.description} {tool._notes}", read.name),
            identifies and bool(noun & _stems(read.description)),
        )
        if read is tool or not any(cues):
            continue
        # A read that needs such an item itself looks one up, and lists none.
        if not any(identify_same_kind(tool, parameter, read, name) for name in read.missing({})):
            found[read.name] = cues
    return found


def _may_take_item(tool: Tool, parameter: str) -> bool:
    """Whether a parameter could take an item: it is no choice, date, address or switch."""
    spec = tool.spec(parameter)
    has_fixed_form = {"enum", "format"} & spec.keys() or is_contact(parameter)
    return not has_fixed_form and spec.get("type") in ("string", "integer", "array")


@lru_cache(maxsize=8192)
def _stems(text: str) -> frozenset[str]:
    return frozenset(content_terms(" ".join(name_words(text))))


@lru_cache(maxsize=8192)
def _last_stems(name: str) -> frozenset[str]:
    """The stems of a name's last word: "booking" for `my_bookings`."""
    return _stems(name_words(name)[-1])
