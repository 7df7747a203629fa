"""Settling a call's arguments, so that none is a guess."""

import re
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from toolrouter.actions.evidence import Evidence, Lookup
from toolrouter.actions.identifiers import Mention, keys_in, leaves, mentions
from toolrouter.actions.intent import name_terms, vocabulary, with_synonyms, words
from toolrouter.actions.spellings import is_phone, phones, respellings
from toolrouter.errors import ToolError
from toolrouter.events import Json
from toolrouter.knowledge.words import content_terms, terms
from toolrouter.registry.schema import check, coerce
from toolrouter.registry.tool import Tool

# An argument so named says nothing of what it identifies: the tool's name does.
_BARE = frozenset(terms("id number no num code ref reference 编号 号码"))
_IDENTIFYING = _BARE | frozenset(terms("email phone contact sku"))
_COUNTS = frozenset(terms("quantity qty count"))
# "The last one" may as well be the latest, which a list often has first.
ORDINALS = {r"\bfirst\b|第一": 0, r"\bsecond\b|第二": 1, r"\bthird\b|第三": 2}


@dataclass
class Doubt:
    """An argument that the visitor has to give."""

    name: str
    choices: list[Mention] = field(default_factory=list)


def fitted(tool: Tool, name: str, value: Any) -> Any:
    """The value as the parameter wants it, or None if it does not fit."""
    schema = {"properties": {name: tool.parameters["properties"].get(name, {})}}
    try:
        return check({name: value}, schema).get(name)
    except ToolError:
        return None


def is_identifier(tool: Tool, name: str) -> bool:
    """Whether the parameter takes an identifier, whatever value the model has put there."""
    if tool.identifiers is not None:
        return name in tool.identifiers
    spec = tool.parameters["properties"].get(name, {})
    free = "enum" not in spec and spec.get("type") != "boolean"
    return free and bool(_IDENTIFYING.intersection(name_terms(name)[-1:]))


class Arguments:
    """One call's arguments. `values` holds the settled ones, and `doubts` the rest."""

    def __init__(
        self, tool: Tool, given: Json, evidence: Evidence, text: str, tools: dict[str, Tool]
    ) -> None:
        self._tool, self._evidence, self._text, self._tools = tool, evidence, text, tools
        self._specs: Json = tool.parameters["properties"]
        self._required = list(tool.parameters.get("required", ()))
        self._given: Json = coerce(given, tool.parameters | {"additionalProperties": False})
        self.values: Json = {}
        self.doubts: list[Doubt] = []

    def settle(self, trusted: bool, mend: bool = True) -> None:
        """`trusted` values were settled before, or given by the visitor when asked.

        To `mend` is to replace an invented identifier by the one just looked up, without asking.
        """
        for name, value in self._given.items():
            value = fitted(self._tool, name, value)
            if value not in (None, "", []) and (trusted or self._is_grounded(name, value)):
                self.values[name] = value
        for name in list(self.values) if not trusted else ():
            if len(rivals := self._rivals(name)) > 1:
                del self.values[name]
                self._choose(name, rivals)
        doubted = {doubt.name for doubt in self.doubts}
        # An optional guess is dropped, unless the visitor gave a value that nothing uses,
        # or asked to change that very thing.
        optional = self._given if self._spare() else filter(self._is_named, self._given)
        wanted = [*self._required, *optional]
        missing = [n for n in dict.fromkeys(wanted) if n not in self.values.keys() | doubted]
        for name in missing:
            self._supply(name, len(missing) == 1 and not trusted, mend)
        if not self.doubts:
            self._check_types()

    def _is_named(self, name: str) -> bool:
        said, named = with_synonyms(words(self._text)), set(name_terms(name)) - _BARE
        return self._tool.writes and not self.values and bool(named) and named <= said

    def _is_grounded(self, name: str, value: Any) -> bool:
        spec, named = self._specs.get(name, {}), self._tool.identifiers
        listed = any("enum" in each or "const" in each for each in (spec, *spec.get("anyOf", ())))
        if (listed or value == spec.get("default")) if named is None else name not in named:
            return True
        known = self._evidence.known
        if not is_identifier(self._tool, name):
            counts = bool(_COUNTS.intersection(name_terms(name)))
            known = known.union(*(respellings(text, counts) for text in self._evidence.words))
        known = known.union(*map(phones, self._evidence.words))
        for leaf in leaves(value):
            if keys := keys_in(leaf):
                if not (keys <= known or is_phone(leaf, known)):
                    return False
            # Asked for a number that it lacks, a small model writes "it" or "order number".
            elif is_identifier(self._tool, name) and not (
                set(content_terms(leaf)) - vocabulary(self._tool) and self._evidence.holds(leaf)
            ):
                return False
        return True

    def _rivals(self, name: str) -> list[Mention]:
        """What the visitor may equally have meant, where the model picked from the past."""
        value, named = self.values[name], self._tool.identifiers
        own = [each for leaf in leaves(value) for each in mentions(leaf)]
        exempt = named is not None and name not in named
        if len(own) != 1 or exempt or "enum" in self._specs.get(name, {}):
            return []
        (mine,), evidence = own, self._evidence
        if mine.key not in evidence.known or any(each.key == mine.key for each in evidence.said):
            return []
        if newer := [each for each in self._spare() if each.resembles(mine)]:
            return _distinct([*newer, mine])
        if not self._tool.writes:
            return []
        looked_up = self._looked_up(name)
        if any(each.key == mine.key for each in looked_up):
            return looked_up
        for others in (*(each.mentions for each in evidence.lookups[::-1]), evidence.said_before):
            if source := next((each for each in others if each.key == mine.key), None):
                return _distinct([*looked_up, *filter(source.resembles, others)])
        return _distinct([*looked_up, mine])

    def _supply(self, name: str, alone: bool, mend: bool) -> None:
        """Fill in what the model left out or invented, if there is only one thing it can be."""
        kind = self._specs.get(name, {}).get("type")
        if not (is_identifier(self._tool, name) or kind in ("integer", "number")):
            self.doubts.append(Doubt(name))
            return
        spare = [each for each in self._spare() if fitted(self._tool, name, each.text) is not None]
        labels = self._labels(name) | _BARE
        # A short number with no label, as in "2 days ago", is seldom an identifier.
        likely = [each for each in spare if each.label & labels or (alone and len(each.key) > 2)]
        choices = likely or ([] if spare else self._looked_up(name))
        if not (choices or spare or self._evidence.failed):
            before = [each for each in self._evidence.said_before if each.label & labels]
            self.doubts.append(Doubt(name, _distinct(before)))
        elif keys_in(self._given.get(name)) and (likely or not mend):
            self.doubts.append(Doubt(name, choices))  # The model read the message otherwise.
        else:
            self._choose(name, choices)

    def _choose(self, name: str, choices: list[Mention]) -> None:
        if len(choices) > 1:
            choices = described(self._text, choices, self._tool) or choices
        value = fitted(self._tool, name, choices[0].text) if len(choices) == 1 else None
        if value is None:
            self.doubts.append(Doubt(name, choices))
        else:
            self.values[name] = value

    def _spare(self) -> list[Mention]:
        """The identifiers in the visitor's message that no argument has taken."""
        taken = keys_in(self.values)
        return _distinct([each for each in self._evidence.said if each.key not in taken])

    def _looked_up(self, name: str) -> list[Mention]:
        """The values for this parameter in the latest lookup about the same subject."""
        labels, taken = self._labels(name), keys_in(self.values | {name: None})
        for lookup in self._evidence.lookups[::-1]:
            found = [each for each in lookup.mentions if each.label & labels]
            if is_identifier(self._tool, name) and self._is_related(lookup):
                asked = [each for leaf in leaves(lookup.args.get(name)) for each in mentions(leaf)]
                asked = [each for each in asked if each.key not in lookup.guessed]
                bare = [each for each in lookup.mentions if each.label and each.label <= _BARE]
                found = asked or found or bare
            if found := [each for each in found if each.key not in taken]:
                return _distinct(found)
        return []

    def _labels(self, name: str) -> set[str]:
        """The words that stand before such a value, as "order" does."""
        about = self._specs.get(name, {}).get("description", "")
        labels = set(name_terms(name)) | set(content_terms(about))
        if set(name_terms(name)) <= _BARE:
            labels |= set(name_terms(self._tool.name)[1:])
        return labels - _BARE

    def _is_related(self, lookup: Lookup) -> bool:
        other = self._tools.get(lookup.tool)
        about = set(content_terms(" ".join(name_terms(self._tool.name)[1:]))) - _BARE
        return bool(other and (other is self._tool or about & vocabulary(other)))

    def _check_types(self) -> None:
        """A date that is no date must not get as far as the visitor's approval."""
        try:
            self._tool.typed(self.values)
        except ValidationError as exc:
            name = str(exc.errors()[0]["loc"][0])
            self.values.pop(name, None)
            self.doubts.append(Doubt(name))


def described(text: str, choices: list[Mention], tool: Tool) -> list[Mention]:
    """The choices whose lines have words of the text that others lack, as "the mug" does.

    Failing that, the one that the text names by its place.
    """
    said = set(content_terms(text)) - vocabulary(tool)
    shared = [len(said.intersection(content_terms(each.line))) for each in choices]
    places = [at for word, at in ORDINALS.items() if re.search(word, text, re.IGNORECASE)]
    by_place = [choices[at] for at in places if at < len(choices)]
    return [
        each for each, n in zip(choices, shared, strict=True) if n == max(shared) > 0
    ] or by_place


def _distinct(found: list[Mention]) -> list[Mention]:
    first: dict[str, Mention] = {}
    for each in found:
        first.setdefault(each.key, each)
    return list(first.values())
