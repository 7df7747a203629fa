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
        self._reads = [tool for tool in self._tools if is_plain_read(tool)]
        self._found: dict[tuple[str, str], Tool | None] = {}
        self._consumers: dict[str, list[Tool]] = {}

    def find(self, tool: Tool, parameter: str) -> Tool | None:
        """The read that lists a parameter's values: declared by the owner, or found by its name."""
        if (tool.name, parameter) not in self._found:
            paired = [read for read in self._reads if any(_link_cues(tool, parameter, read))]
            self._found[tool.name, parameter] = max(
                paired,
                # The strongest cue wins, and then the read with the fewest required parameters.
                key=lambda read: (_link_cues(tool, parameter, read), -len(read.missing({}))),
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
                    any(_link_cues(tool, parameter, lookup))
                    and self.find(tool, parameter) is lookup
                    for parameter in tool.properties
                )
            ]
        return self._consumers[lookup.name]

    def visitor_lists(self, tool: Tool) -> list[Tool]:
        """The reads that list the visitor's own items, of the kinds that a tool takes or makes."""
        paired = [self.find(tool, parameter) for parameter in tool.properties]
        lists = []
        for read in self._reads:
            shares_noun = tool.writes and _stems(name_words(read.name)[-1]) & _stems(tool.name)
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


def is_plain_read(tool: Tool) -> bool:
    """Whether running it by mistake is harmless: it neither writes, sends nor takes a paste."""
    return not (tool.writes or tool.sensitive or tool.pasted)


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


def _link_cues(tool: Tool, parameter: str, read: Tool) -> tuple[bool, ...]:
    """Which signs say that the read lists the parameter's values, the strongest first."""
    if read is tool or not _may_take_item(tool, parameter):
        return ()
    if parameter in tool.lookups:
        return (tool.lookups[parameter] == read.name,)
    noun, identifies = item_noun(tool, parameter), is_identifier(tool, parameter)
    cues = (
        contains_token(tool.spec(parameter).get("description", ""), read.name),
        bool(noun & _stems(name_words(read.name)[-1])),
        identifies and bool(noun & _stems(read.name)),
        identifies and contains_token(f"{tool.description} {tool._notes}", read.name),
        identifies and bool(noun & _stems(read.description)),
    )
    # A read that must be given the item cannot be the one that lists it.
    needs_the_item = any(cues) and any(
        identify_same_kind(tool, parameter, read, needed) for needed in read.missing({})
    )
    return () if needs_the_item else cues


def _may_take_item(tool: Tool, parameter: str) -> bool:
    """Whether a parameter could take an item: it is no choice, date, address or switch."""
    spec = tool.spec(parameter)
    has_fixed_form = {"enum", "format"} & spec.keys() or is_contact(parameter)
    return not has_fixed_form and spec.get("type") in ("string", "integer", "array")


@lru_cache(maxsize=8192)
def _stems(text: str) -> frozenset[str]:
    return frozenset(content_terms(" ".join(name_words(text))))
