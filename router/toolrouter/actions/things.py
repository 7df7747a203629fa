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
from toolrouter.likeness import subject
from toolrouter.reading import Act
from toolrouter.registry.tool import Tool
from toolrouter.said import Said
from toolrouter.text import characters, terms

Stance = Literal["take", "keep", "doubt", ""]
MOST = 50
_CLAUSE = re.compile(rf"[.,;:!?](?:\s|$)|[。，；：！？\n]|{glossary.pattern('but').pattern}", re.I)
_ALL_BUT = re.compile(rf"((?:{glossary.pattern('all').pattern})[^.;]{{0,24}}?) but ", re.I)
_NO_CODE = re.compile(r".*[.,:@].*|\d{4}-\d\d-\d\d.*|\d\d?(?:[ap]m|st|nd|rd|th)|..?", re.I)
_PLACES = {"first": 0, "second": 1, "third": 2}


@dataclass(frozen=True)
class Thing:
    id: str
    line: str = field(default="", compare=False)  # What a tool said of it.


@dataclass
class Stretch:
    """A stretch of a message, and what is to become of the things that it names."""

    stance: Stance
    text: str
    clause: int
    groups: list[list[Thing]] = field(default_factory=list)  # For each, those that it could be.

    @property
    def holds_back(self) -> bool:
        return self.stance in ("keep", "doubt")

    @property
    def things(self) -> list[Thing]:
        return list(chain(*self.groups))


@dataclass
class Pick:
    sure: list[Thing]  # To be taken in turn. If there are none, ask among the options.
    options: list[Thing]
    named: bool = False  # The message names one of the things, to take or to keep.
    spares_all: bool = False  # It keeps whatever it names, and asks for nothing else.
    kept: set[Thing] = field(default_factory=set)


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


def parts_of(text: str, tool: Tool) -> list[Stretch]:
    """The message cut at each word that takes, keeps or negates."""
    parts: list[Stretch] = []
    text = glossary.pattern("rather").sub(", no, ", _ALL_BUT.sub(r"\1 except ", text))
    for number, clause in enumerate(_CLAUSE.split(text)):
        # A bare "no" or "wait" takes back what came before it.
        retracts = parts and glossary.has(clause, "retract") and not glossary.telling(clause)
        if retracts and not glossary.has(clause, "unwanted", "other", "all", "it"):
            parts.append(Stretch("keep", "", number))
            continue
        adds = parts and parts[-1].stance == "take" and glossary.has(clause, "also")
        adds = adds and not _marks(tool.name).search(clause)
        parts.append(Stretch("take" if adds else "", "", number))
        start, negates = 0, False
        for mark in _marks(tool.name).finditer(clause):
            parts[-1].text += clause[start : mark.start()]
            start, kind = mark.end(), mark.lastgroup
            if kind == "idioms":
                parts[-1].text += mark[0]
            elif kind == "other":  # It ends what is kept, unless it is what is kept.
                orders = glossary.names(clause[start:], glossary.deeds(tool.name))
                if parts[-1].holds_back and (orders or glossary.telling(parts[-1].text)):
                    parts.append(Stretch("", "", number))
                    negates = False
                parts[-1].text += mark[0]
            elif kind in ("deed", "keep"):
                parts.append(Stretch(_stance(kind, parts[-1] if negates else None), "", number))
                negates = False
            else:
                drops = kind == "unwanted" and not clause[start:].startswith(" to ")
                cancels = drops and glossary.deeds(tool.name)[0] == "cancel"
                parts.append(Stretch("take" if cancels else "doubt", "", number))
                negates = True
        parts[-1].text += clause[start:]
    return parts


def _stance(kind: str, negation: Stretch | None) -> Stance:
    """That of a word of taking or keeping. A negation just before it turns it round."""
    if negation and not glossary.telling(negation.text):
        negation.stance = ""
        return "keep" if kind == "deed" else "take"
    if kind == "keep":
        return "keep"
    return "doubt" if negation and negation.stance == "doubt" else "take"


@cache
def _marks(tool: str) -> re.Pattern[str]:
    listed, deeds = glossary.WORDS, list(glossary.deeds(tool))
    words = {"idioms": [each for each in listed["idioms"] if each not in deeds]}
    words |= {
        "unwanted": listed["unwanted"],
        "deed": deeds,
        "keep": listed["keep"] + listed["except"],
    }
    words |= {"other": listed["other"] + listed["all"], "not": listed["not"]}
    groups = (f"(?P<{kind}>{glossary.either(each)})" for kind, each in words.items())
    return re.compile("|".join(groups), re.IGNORECASE)


def strange(text: str, tool: Tool) -> set[str]:
    """The words that are about neither the deed, its subject nor an identifier."""
    own = glossary.deeds(tool.name) + glossary.subjects(tool.name)
    return glossary.telling(glossary.without(without_mentions(text), own))


def says_more(text: str, tool: Tool, things: list[Thing]) -> bool:
    """Whether it has a word that the things' lines lack. One Chinese character is seldom a word."""
    known = subject(" ".join(each.line for each in things))
    left = {each for term in strange(text, tool) for each in subject(term) or [term]} - {*known}
    return len("".join(left)) > 1


def pick(text: str, tool: Tool, things: list[Thing], shown: list[Thing]) -> Pick:
    """The things that the message asks for. `shown` are those last before the visitor's eyes.

    Any doubt gives a question, and nothing that is named after a word of keeping is ever sure.
    """
    numbered = {each.key: Thing(each.text) for each in cited(text, tool, things)}
    # People leave the hyphen out of B-17, but 1-17 is not 117.
    numbered |= {re.sub(r"(?<=[a-z])-(?=\d)", "", key_of(each.id)): each for each in things}
    numbered |= {key_of(each.id): each for each in things}
    parts = parts_of(text, tool) if tool.writes else [Stretch("", text, 0)]
    for part in parts:
        part.groups = _named(part.text, tool, numbered, things, shown)
    kept, doubted = _held_back(parts, tool, shown)
    named = any(part.groups for part in parts)
    options = [each for each in things if each not in kept] or things

    # The clauses that give the order. A word in them that names no thing may name another.
    ordering = {part.clause for part in parts if part.stance == "take"}
    core = [p for p in parts if not p.holds_back and (p.clause in ordering or not ordering)]
    words = " ".join(part.text for part in core)
    is_clear = all(p.groups or not strange(p.text, tool) for p in core)
    is_other = glossary.has(words, "other") or glossary.has(text, "except")
    is_all = glossary.has(words, "all")
    is_clear |= glossary.has(words, "it") and not (ordering or is_all)
    groups = _spared([p for p in core if p.stance], kept) or _spared(core, kept)
    if not groups and is_clear and not (is_other or is_all):
        groups = _spared([part for part in parts if not part.stance], kept)
    if groups:
        every = list(dict.fromkeys(chain(*groups)))
        apart = len({p.clause for p in parts if not p.stance and {*p.things} & {*every}}) > 1
        sure = not (doubted.intersection(every) or apart) and (is_all or len(every) == len(groups))
        # What is described may be a mere landmark: "the one that came with the mug".
        is_oblique = says_more(words, tool, [*every, *kept]) or bool(doubted and not ordering)
        is_oblique |= glossary.has(text, "bound")
        if tool.writes and is_oblique and not cited(text, tool, things):
            return Pick([], list(dict.fromkeys(every + options)), named, kept=kept)
        return Pick(every[:MOST] if sure else [], every, named, kept=kept)

    # Nothing is named to take, so it goes by "it", "the other one" or "all".
    left = [each for each in things if each not in kept | doubted]
    at_hand = [each for each in shown if each in left]
    if is_other or is_all:
        left = at_hand if at_hand and len(shown) > 1 and (is_other or "them" in words) else left
        is_all |= str(len(left)) in respellings(words) or len(left) == 1
        is_clear &= not _spared([part for part in parts if not part.stance], kept | doubted)
        return Pick(left if is_all and is_clear else [], left or options, named, kept=kept)
    meant = at_hand if len(shown) == 1 else left if len(things) == 1 else []
    spares_all = is_clear and named and not any(p.things for p in parts if p.stance == "doubt")
    return Pick(meant if is_clear and not named else [], options, named, spares_all, kept)


def _spared(parts: list[Stretch], kept: set[Thing]) -> list[list[Thing]]:
    groups = (tuple(t for t in group if t not in kept) for part in parts for group in part.groups)
    return [list(group) for group in dict.fromkeys(groups) if group]


def _held_back(
    parts: list[Stretch], tool: Tool, shown: list[Thing]
) -> tuple[set[Thing], set[Thing]]:
    """The things to keep, and those named under a negation or beside a kept one."""
    held: dict[str, set[Thing]] = {"keep": set(), "doubt": set()}
    focus = before = shown if len(shown) == 1 else []
    others = [p for p in parts if not p.holds_back and glossary.has(p.text, "other")]
    ordering = {part.clause for part in parts if part.stance == "take"}
    others = [part for part in others if part.clause in ordering or not ordering]
    for part in parts:
        if part.holds_back:
            is_own = part.things or strange(part.text, tool) or glossary.has(part.text, "other")
            # "Not the bag, the stickers."
            is_bare = part.things and not says_more(part.text, tool, part.things)
            is_bare = is_bare and any(p.things for p in parts if not p.stance)
            held["keep" if is_bare else part.stance].update(part.things if is_own else before)
        elif not part.stance and others and part.clause < others[0].clause:
            held["keep"].update(part.things)  # "The bag is fine, cancel the other one."
        elif not part.stance and any(p.stance == "keep" and p.clause == part.clause for p in parts):
            held["doubt"].update(part.things)
        before = part.things or before
    if others and not (held["keep"] or held["doubt"]):
        held["keep"].update(focus)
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
    """The things that the text fits, unless another fits by the same words and more."""
    odd = strange(text, tool)
    said = odd | respellings(glossary.pattern("filler", *_PLACES).sub(" ", text))
    said |= {each.key for each in mentions(text) if len(each.key) > 2}
    if glossary.has(text, "it"):  # "Has it shipped?" asks about a state, and names nothing by it.
        said -= {*terms(" ".join(tool.examples))}
    lines = [{*terms(each.line), *(m.key for m in mentions(each.line))} for each in things]
    shared = [Counter(said & line) for line in lines]
    if not any(shared) and len(single := set(characters("".join(odd)))) <= 3:
        # 杯子 is the 搪瓷杯.
        shared = [Counter(c for c in each.line if c in single) for each in things]
    if len(things) > 1 and all(each == shared[0] for each in shared):
        return []  # What fits them all picks none.
    fits = zip(things, shared, strict=True)
    return [each for each, own in fits if own and not any(own < other for other in shared)]


def _placed(text: str, shown: list[Thing]) -> list[Thing]:
    places = [at for word, at in (_PLACES | {"last": -1}).items() if glossary.has(text, word)]
    return [shown[at] for at in places if len(shown) > max(at, 1)]


def is_among(said: Said, choices: list[list[str]], tool: Tool) -> bool:
    """Whether the message answers "which of these?"."""
    things = [Thing(*each) for each in choices]
    if said.act is Act.AGREE and (len(things) == 1 or said.reading.plain):
        return True
    wordless = not strange(said.request, tool)
    if not wordless and said.act is Act.LOOKUP:
        return False
    lines = " ".join(each.line for each in things).casefold()
    about = glossary.pattern("state", "amount").findall(said.request.casefold())
    if tool.writes and any(word not in lines for word in about):
        return False  # It asks about a thing, and picks none to act on.
    found = pick(said.request, tool, things, things)
    return (
        (found.named or len(found.sure) > 1)
        and not found.spares_all
        and not glossary.is_asked(said.request)
    )
