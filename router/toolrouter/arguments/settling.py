"""Checking the model's arguments against what is known, so that none is a guess."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from toolrouter import glossary
from toolrouter.arguments import filling
from toolrouter.arguments.identifiers import NUMBER, decimals, holds, keys_in, leaves, normal
from toolrouter.arguments.spellings import is_phone, phones, respellings
from toolrouter.events import Call, Json
from toolrouter.question import Question
from toolrouter.registry import SEARCH
from toolrouter.registry.schema import coerce
from toolrouter.registry.tool import Tool
from toolrouter.text import content_terms

if TYPE_CHECKING:
    from toolrouter.said import Said

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?:\d\d")
_SCALES = {"%": "0.01", "percent": "0.01", "k": "1e3", "万": "1e4", "million": "1e6"}
_SCALED = re.compile(rf"({NUMBER.pattern}) ?({glossary.either(_SCALES)})")
_COUNTS = ("quantity", "qty", "count")


def settle(
    call: Call,
    tool: Tool,
    question: Question,
    said: "Said",
    strict: bool,
    known: Json | None = None,
) -> tuple[Call, list[str]]:
    """The call without its guesses, and the arguments that the visitor still has to give.

    A tool that only reads public things may be given translations and worked-out dates. Unless
    `strict`, it may be given anything but a number that the visitor wrote, changed.
    """
    if call.by != "model":
        args = filling.fill(tool, said, call.args | (known or {}))
        return replace(call, args=args), tool.lacking(args)
    shape = tool.parameters | {"additionalProperties": False}
    given = {k: v for k, v in coerce(call.args, shape).items() if k not in tool.pasted}
    evidence = _Evidence(question, said, tool, given)
    if tool.is_guarded:
        fit = {name: filling.fitted(tool, name, value) for name, value in given.items()}
        kept = {k: v for k, v in fit.items() if v not in (None, "", []) and evidence.proves(k, v)}
    else:
        kept = {k: v for k, v in given.items() if not evidence.belies(k, v, strict)}
    args = filling.fill(tool, said, kept | (known or {}))
    for name in given.keys() - args.keys():
        if name in filling.WHOLE_REQUEST and evidence.spare:
            args[name] = said.request
        elif (value := filling.only_value(said.request, tool, name, args)) is not None:
            args[name] = value
    missing = tool.lacking(args)
    if tool.writes and not args:  # "Change my email" is about that, however optional it is.
        missing = missing or list(given)[:1]
    if not tool.is_guarded:  # Other mistakes go back to it, as a step.
        missing = [name for name in missing if name in tool.pasted or name in given.keys() - kept]
    return replace(call, args=args), missing


class _Evidence:
    """The visitor's words, and what tools have lately reported.

    For a guarded tool a page is none, since anyone may have written it. Nor is an assistant's
    turn in `history`, which the model or the client wrote.
    """

    def __init__(self, question: Question, said: "Said", tool: Tool, given: Json) -> None:
        self._tool, self._said, self._given = tool, said.request, given
        turns = [t for t in question.history[-20:] if t["role"] == "user" or not tool.is_guarded]
        self._words = "\n".join([*(turn["content"][:1000] for turn in turns), said.request])
        steps = [
            s for s in question.steps if s.found and not (tool.is_guarded and s.tool == SEARCH)
        ]
        results = [(each["args"], each["text"]) for each in question.notes.get("lookups", ())]
        results += [(step.args, step.result.text) for step in steps]
        self._all = "\n".join([self._words, *question.background, *(text for _, text in results)])
        # A result may only echo what the model made up for its arguments.
        self._known = keys_in(self._words) | phones(self._words)
        self._known = self._known.union(*(keys_in(text) - keys_in(args) for args, text in results))
        used = decimals(" ".join(leaves(given)))
        self.spare = {n for n in decimals(said.request) if not _spelt(n, said.request) & used}

    def proves(self, name: str, value: Any) -> bool:
        tool, spec = self._tool, self._tool.spec(name)
        listed = "enum" in spec or "const" in spec or value == spec.get("default")
        if listed if tool.identifiers is None else name not in tool.identifiers:
            return True
        identifies, known = filling.is_identifier(tool, name), self._known
        if not identifies:
            known = known | respellings(self._words, glossary.name_words(name)[-1] in _COUNTS)

        def stands(text: str) -> bool:
            if keys := keys_in(text):
                return keys <= known or is_phone(text, known)
            # Asked for a number that it lacks, a small model writes "it" or "order number".
            if identifies:
                return bool(filling.unusual(text, tool)) and holds(self._all, text)
            return not self._is_copied(text)

        return all(map(stands, leaves(value)))

    def belies(self, name: str, value: Any, strict: bool) -> bool:
        text, spec = " ".join(leaves(value)), self._tool.spec(name)
        if name not in self._tool.parameters["properties"] or value == spec.get("default"):
            return False
        if numbers := decimals(text):
            known = decimals(" ".join([self._all, *respellings(self._words, counts=True)]))
            known = known.union(*(_spelt(each, self._said) for each in decimals(self._said)))
            made_up = strict and not numbers & known and not _MOMENT.fullmatch(text)
            return not numbers <= known and bool(self.spare or made_up)
        if not strict or isinstance(value, dict) or value is False:
            return False
        if name in self._tool.parameters.get("required", ()):
            return "enum" not in spec and self._is_copied(text)
        return not self._is_about(name, text) and not (text and self._unexplained())

    def _is_copied(self, text: str) -> bool:
        """Whether it is the tool's own example, and nothing that the visitor said."""
        shown = any(holds(each, text) for each in self._tool.examples)
        return shown and not filling.units(text) & filling.units(self._all)

    def _is_about(self, name: str, text: str) -> bool:
        # A switch has no words but those that set it apart from its tool.
        about = text or self._tool.spec(name).get("description", "")
        own = set(content_terms(f"{name} {about}")) - set(content_terms(self._tool.description))
        return bool(own & set(content_terms(self._all)))

    def _unexplained(self) -> set[str]:
        """Words of the request that no argument accounts for. A value may be their translation."""
        specs = self._tool.parameters["properties"]
        about = [f"{name} {specs.get(name, {}).get('description', '')}" for name in self._given]
        explained = filling.units(" ".join([*leaves(self._given), *about]))
        return filling.unusual(" ".join(glossary.telling(self._said)), self._tool) - explained


def _spelt(number: Decimal, text: str) -> set[Decimal]:
    """The number, and what it comes to where the text scales it (18%) or tells a time (7pm)."""
    scales = [s for n, s in _SCALED.findall(normal(text)) if decimals(n) == {number}]
    evening = number < 12 and any(t.startswith(f"{number + 12}:") for t in respellings(text))
    return {number, number + 12 * evening, *(number * Decimal(_SCALES[each]) for each in scales)}
