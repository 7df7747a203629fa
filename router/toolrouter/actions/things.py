"""The things that a tool has listed, and which of them a message means."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Literal

from toolrouter import glossary
from toolrouter.arguments.filling import BARE, is_contact, is_identifier
from toolrouter.arguments.identifiers import Mention, key_of, mentions, normal, without_mentions
from toolrouter.arguments.spellings import respellings
from toolrouter.knowledge.words import characters, terms
from toolrouter.reading import Act
from toolrouter.registry.tool import Tool
from toolrouter.said import Said

MOST = 50
_CLAUSE = re.compile(rf"[.,;:!?](?:\s|$)|[。，；：！？\n]|{glossary.pattern('but').pattern}", re.I)
_NO_CODE = re.compile(r".*[.,:@].*|\d{4}-\d\d-\d\d.*|\d\d?(?:[ap]m|st|nd|rd|th)|..?", re.I)
_PLACES = {"first": 0, "second": 1, "third": 2}


@dataclass(frozen=True)
class Thing:
    id: str
    line: str = field(default="", compare=False)  # What a tool said of it.


@dataclass
class Part:
    """A stretch of a message, and what is to become of the things that it names."""

    stance: Literal["take", "keep", "doubt", ""]
    text: str
    clause: int


@dataclass
class Pick:
    sure: list[Thing]  # To be taken in turn. If there are none, ask among the options.
    options: list[Thing]
    named: bool = False  # The message names one of the things, to take or to keep.


def thing_parameter(tool: Tool) -> str | None:
    """The parameter that says which of the visitor's things the tool is to act on."""
    names = [name for name in tool.parameters.get("required", ()) if is_identifier(tool, name)]
    single = [name for name in names if tool.spec(name).get("type") != "array"]
    return next((name for name in single if not is_contact(tool, name)), None)


def cited(text: str, tool: Tool, like: list[Thing] | None = None) -> list[Mention]:
    """The identifiers that are called by the tool's subject, or look like one of its things."""
    labels = BARE.union(terms(" ".join(glossary.subjects(tool.name))))
    found = mentions(text)[: 20 * MOST]
    labelled = [each for each in found if each.label & labels and ":" not in each.text]
    labelled = [each for each in labelled if each.key.isdigit() or not _NO_CODE.fullmatch(each.key)]
    shapes = {each.shape for each in labelled} | {
        each.shape for t in like or () for each in mentions(t.id)
    }
    coded = [each for each in found if not _NO_CODE.fullmatch(each.key)]
    alike = [each for each in coded if each.shape in shapes or not shapes]
    return [each for each in found if each in labelled[:MOST] or each in alike[:MOST]]


def things_in(result: str, tool: Tool) -> list[Thing]:
    """A thing for each identifier of the tool's kind, with its line or its share of the line."""
    found = cited(result, tool)
    found = [each for each in found if each.label == found[0].label] or found
    found = [each for each in found if set(each.shape) == set(found[0].shape)]
    things: dict[str, Thing] = {}
    originals = dict(zip(normal(result).splitlines(), result.splitlines(), strict=False))
    for each in found:
        line = originals.get(each.line, each.line)
        if others := [other.text for other in found if other.line == each.line and other != each]:
            rest = each.line[each.line.find(each.text) :]
            line = re.split("|".join(map(re.escape, others)), rest)[0].strip(" ,;、")
        things.setdefault(each.key, Thing(each.text, line.strip(" -*")))
    return list(things.values())


def parts_of(text: str, tool: Tool) -> list[Part]:
    """The message cut at each word that takes, keeps or negates."""
    parts: list[Part] = []
    for number, clause in enumerate(_CLAUSE.split(text)):
        parts.append(Part("", "", number))
        start, negates = 0, False
        for mark in _marks(tool.name).finditer(clause):
            parts[-1].text += clause[start : mark.start()]
            start, kind = mark.end(), mark.lastgroup
            if kind == "idioms":
                parts[-1].text += f" {mark[0]} " * glossary.has(mark[0], "other")
            elif kind in ("deed", "keep"):
                negated = negates and not glossary.telling(parts[-1].text)
                parts[-1].stance = "" if negated else parts[-1].stance
                parts.append(Part("take" if (kind == "deed") != negated else "keep", "", number))
                negates = False
            else:
                drops = kind == "unwanted" and not clause[start:].startswith(" to ")
                cancels = drops and glossary.deeds(tool.name)[0] == "cancel"
                parts.append(Part("take" if cancels else "doubt", "", number))
                negates = True
        parts[-1].text += clause[start:]
    return parts


@cache
def _marks(tool: str) -> re.Pattern[str]:
    words = {kind: glossary.WORDS[kind] for kind in ("idioms", "unwanted")}
    words |= {"deed": list(glossary.deeds(tool))}
    words |= {kind: glossary.WORDS[kind] for kind in ("keep", "not")}
    groups = (f"(?P<{kind}>{glossary.either(each)})" for kind, each in words.items())
    return re.compile("|".join(groups), re.IGNORECASE)


def strange(text: str, tool: Tool) -> set[str]:
    """The words that are about neither the deed, its subject nor an identifier."""
    own = glossary.deeds(tool.name) + glossary.subjects(tool.name)
    return glossary.telling(glossary.without(without_mentions(text), own))


def pick(text: str, tool: Tool, things: list[Thing], shown: list[Thing]) -> Pick:
    """The things that the message asks for. `shown` are those last before the visitor's eyes.

    Any doubt gives a question, and nothing that is named after a word of keeping is ever sure.
    """
    known = {key_of(each.id): each for each in things}
    numbered = {each.key: Thing(each.text) for each in cited(text, tool, things)} | known
    parts = parts_of(text, tool) if tool.writes else [Part("", text, 0)]
    groups = [_named(part.text, tool, numbered, things, shown) for part in parts]
    kept, doubted = _held_back(parts, groups, tool, shown)
    taking = [part for part in parts if part.stance == "take"] or parts
    words = " ".join(part.text for part in parts if part.clause in {p.clause for p in taking})
    taken = [g for part, found in zip(parts, groups, strict=True) for g in found if part in taking]
    loose = [g for part, found in zip(parts, groups, strict=True) for g in found if not part.stance]
    named = any(groups)
    if not taken and any(glossary.has(part.text, "other") for part in parts if not _keeps(part)):
        kept |= {each for group in loose for each in group} or set(
            shown if len(shown) == 1 and not kept else ()
        )
        loose = []
    unclear = any(strange(part.text, tool) for part in taking) and not glossary.has(words, "it")
    if not taken and loose and (not unclear or _named(words, tool, numbered, things, shown)):
        taken = loose if len(loose) == 1 or glossary.has(text, "and") else [list(chain(*loose))]
    options = [each for each in things if each not in kept] or things
    taken = [left for group in taken if (left := [each for each in group if each not in kept])]
    if taken:
        every = list(dict.fromkeys(each for group in taken for each in group))
        sure = not doubted.intersection(every) and (
            all(len(group) == 1 for group in taken) or glossary.has(words, "all")
        )
        return Pick(every[:MOST] if sure else [], every, named)
    left = [each for each in things if each not in kept | doubted]
    if not left or (not glossary.has(words, "it") and strange(words, tool) and not named):
        return Pick([], options, named)
    if unclear or glossary.has(words, "all"):
        return Pick([] if unclear else left, options, named)
    meant = [each for each in shown if each in left] if len(shown) == 1 and not kept else left
    return Pick(meant if len(meant) == 1 else [], options, named)


def _keeps(part: Part) -> bool:
    return part.stance in ("keep", "doubt")


def _held_back(
    parts: list[Part], groups: list[list[list[Thing]]], tool: Tool, shown: list[Thing]
) -> tuple[set[Thing], set[Thing]]:
    """The things named to be kept, and those named under a negation or beside a kept one."""
    held: dict[str, set[Thing]] = {"keep": set(), "doubt": set()}
    before = shown if len(shown) == 1 else []
    for part, found in zip(parts, groups, strict=True):
        named = [each for group in found for each in group]
        if _keeps(part):
            points_back = not (
                named or strange(part.text, tool) or glossary.has(part.text, "other")
            )
            held[part.stance].update(before if points_back else named)
        elif not part.stance and any(_keeps(p) and p.clause == part.clause for p in parts):
            held["doubt"].update(named)
        before = named or before
    return held["keep"], held["doubt"]


def _named(
    text: str, tool: Tool, numbered: dict[str, Thing], things: list[Thing], shown: list[Thing]
) -> list[list[Thing]]:
    """For each thing that the text names, those that it could be."""
    groups = []
    for piece in re.split(f"、|{glossary.pattern('and').pattern}", text, flags=re.IGNORECASE):
        if ids := [numbered[each.key] for each in mentions(piece) if each.key in numbered]:
            groups += [[each] for each in dict.fromkeys(ids)]
        elif found := _described(piece, tool, things) or _placed(piece, shown):
            groups.append(found)
    return groups


def _described(text: str, tool: Tool, things: list[Thing]) -> list[Thing]:
    """The things whose lines have the most words of the text, as "the mug" does."""
    odd = strange(text, tool)
    said = odd | respellings(glossary.pattern("filler", *_PLACES).sub(" ", text))
    said |= {each.key for each in mentions(text) if len(each.key) > 2}
    lines = [{*terms(each.line), *(m.key for m in mentions(each.line))} for each in things]
    if len(single := set(characters("".join(odd)))) <= 2 and not any(said & ln for ln in lines):
        said, lines = single, [set(characters(each.line)) for each in things]  # 杯子 is the 搪瓷杯.
    shared = Counter({each: len(said & line) for each, line in zip(things, lines, strict=True)})
    return [each for each, n in shared.items() if n == max(shared.values()) > 0]


def _placed(text: str, shown: list[Thing]) -> list[Thing]:
    places = [at for word, at in (_PLACES | {"last": -1}).items() if glossary.has(text, word)]
    return [shown[at] for at in places if len(shown) > max(at, 1)]


def is_among(said: Said, choices: list[list[str]], tool: Tool) -> bool:
    """Whether the message answers "which of these?"."""
    things = [Thing(*each) for each in choices]
    if said.act is Act.AGREE and len(things) == 1:
        return True
    wordless = not strange(said.request, tool)
    if not wordless and said.act is Act.LOOKUP:
        return False
    found = pick(said.request, tool, things, things)
    return (found.named or len(found.sure) > 1) and not glossary.is_asked(said.request)
