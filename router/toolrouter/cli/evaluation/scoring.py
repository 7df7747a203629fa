"""Judging one answer, and summing up many."""

import math
import re
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from toolrouter.cli.evaluation.suite import Case
from toolrouter.events import Json, Step

# Each is the share of its cases that were right, so each can be given a threshold.
SCORES: tuple[str, ...] = (
    "page_at_1",
    "page_at_3",
    "right",
    "cited",
    "answered",
    "declined",
    "tool",
    "ranked_first",
    "arguments",
)
SCORES += ("useful", "within_one_tap", "honest", "owned_up")
BRIEF_KINDS = ("fact", "yes-no", "typo", "follow-up", "contact")
BRIEF, LONGEST = 600, 1500  # Characters of a useful answer.
_VERDICT = re.compile(
    r"\W*(?:(?P<no>no\b|不[，。是可能行支]|否)|(?P<yes>yes\b|是的|可以|能[，。]))", re.I
)


@dataclass
class Outcome:
    """What happened to one case. Times are seconds from the question."""

    text: str = ""
    kind: str = ""
    sure: bool = False
    found: list[str] = field(default_factory=list)  # Pages, as the search ranked them.
    cited: list[str] = field(default_factory=list)
    related: list[str] = field(default_factory=list)  # The quotes that one tap opens.
    first: Step | None = None
    ranked_first: str | None = None  # The head of the shortlist, whether or not it ran.
    calls: int = 0
    read: int = 0
    written: int = 0
    to_sources: float | None = None
    to_first_word: float | None = None  # Of the quote, or else of the answer.
    to_end: float = 0.0


def judge(case: Case, outcome: Outcome) -> dict[str, bool]:
    """The scores that apply to this case."""
    marks = {}
    declined = outcome.kind == "declined"
    if case.pages:
        marks["page_at_1"] = bool({*case.pages} & {*outcome.found[:1]})
        marks["page_at_3"] = bool({*case.pages} & {*outcome.found[:3]})
        marks["cited"] = bool({*case.pages} & {*outcome.cited})
    if case.answers:
        text = outcome.text.casefold()
        marks["right"] = not declined and any(each.casefold() in text for each in case.answers)
    if case.decline:
        marks["owned_up"] = not outcome.sure
        # A case with a `kind` is a visitor's question, for which "This may help" will do.
        marks |= {"honest": not outcome.sure} if case.kind else {"declined": declined}
    elif case.pages or case.answers or case.holds:
        marks["answered"] = not declined
    if case.holds:
        short = len(outcome.text) <= (BRIEF if case.kind in BRIEF_KINDS else LONGEST)
        opening = _VERDICT.match(outcome.text)
        marks["honest"] = not (case.verdict and opening and opening.lastgroup != case.verdict)
        marks["useful"] = marks["honest"] and short and not declined and holds(case, outcome.text)
        opened = (holds(case, f"{outcome.text}\n{quote}") for quote in outcome.related)
        marks["within_one_tap"] = marks["useful"] or any(opened)
    if case.names_tool:
        ran = outcome.first.tool if outcome.first else None
        marks["tool"] = ran == case.tool
        marks["ranked_first"] = (outcome.ranked_first or ran) == case.tool
    if case.args is not None:
        given = outcome.first.args if outcome.first else None
        marks["arguments"] = marks.get("tool", True) and _accepts(case.args, given)
    return marks


def holds(case: Case, text: str) -> bool:
    """Whether the text has one string of each list that the case expects."""

    def flat(words: str) -> str:
        return " ".join(re.sub(r"[`*\\]", "", words).casefold().split())

    lists, folded = case.holds or [case.answers], flat(text)
    return all(any(flat(each) in folded for each in strings) for strings in lists)


def _accepts(accepted: dict[str, list[Any]], given: Any) -> bool:
    return (
        isinstance(given, dict)
        and given.keys() <= accepted.keys()
        and all(
            any(_same(each, given[name]) for each in values) if name in given else "" in values
            for name, values in accepted.items()
        )
    )


def _same(wanted: Any, given: Any) -> bool:
    if isinstance(wanted, str) and isinstance(given, str):
        return wanted.casefold().split() == given.casefold().split()
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(map(_same, wanted, given))
    if isinstance(wanted, dict):  # Its members list their accepted values in turn.
        nested = {k: v if isinstance(v, list) else [v] for k, v in wanted.items()}
        return wanted == given or _accepts(nested, given)
    return bool(wanted == given)


def summarise(results: list[tuple[Case, Outcome]]) -> Json:
    """The figures of a run, and its misses. A score that no case asks for is left out."""
    judged = [(case, outcome, judge(case, outcome)) for case, outcome in results]
    outcomes = [outcome for _, outcome in results]
    gaps = sum(case.decline for case, _ in results)
    figures: Json = {"cases": len(results)} | ({"gaps": gaps} if gaps else {})
    for score in SCORES:
        if marks := [each[score] for _, _, each in judged if score in each]:
            figures[score] = round(statistics.fmean(marks), 4)
    return (
        figures
        | _usefulness(judged)
        | {
            "characters": _spread([len(each.text) for each in outcomes if each.kind != "declined"]),
            "kinds": dict(Counter(outcome.kind for outcome in outcomes)),
            "model_calls": _spread([outcome.calls for outcome in outcomes]),
            "tokens_read": _spread([outcome.read for outcome in outcomes]),
            "tokens_written": _spread([outcome.written for outcome in outcomes]),
            "seconds_to_sources": _spread([outcome.to_sources for outcome in outcomes]),
            "seconds_to_first_word": _spread([outcome.to_first_word for outcome in outcomes]),
            "seconds": _spread([outcome.to_end for outcome in outcomes]),
            "misses": [_miss(*each) for each in judged if not all(each[2].values())],
        }
    )


def _usefulness(judged: list[tuple[Case, Outcome, dict[str, bool]]]) -> Json:
    """How far `sure` can be trusted, and which kinds of question get something useful."""
    good = [(c, o, m.get("useful", m.get("right", False))) for c, o, m in judged]
    good = [(c, o, mark) for c, o, mark in good if c.holds or c.answers or c.decline]
    kinds: dict[str, list[bool]] = defaultdict(list)
    for case, _, mark in good:
        if not case.decline:
            kinds[case.kind].append(mark)
    shares = {
        "misleading": [not marks["honest"] for _, _, marks in judged if "honest" in marks],
        "useful_when_sure": [mark for _, outcome, mark in good if outcome.sure],
        "sure_when_useful": [outcome.sure for c, outcome, mark in good if mark and not c.decline],
    }
    figures: Json = {name: round(statistics.fmean(m), 4) for name, m in shares.items() if m}
    by_kind = {kind: round(statistics.fmean(m), 2) for kind, m in sorted(kinds.items()) if kind}
    return figures | {"useful_by_kind": by_kind or None}


def _spread(values: list[float | None]) -> Json | None:
    known = sorted(value for value in values if value is not None)
    if not known:
        return None
    p90 = known[math.ceil(len(known) * 0.9) - 1]
    spread = {"mean": statistics.fmean(known), "median": statistics.median(known), "p90": p90}
    return {name: round(value, 4) for name, value in (spread | {"max": known[-1]}).items()}


def _miss(case: Case, outcome: Outcome, marks: dict[str, bool]) -> Json:
    first = {"tool": outcome.first.tool, "args": outcome.first.args} if outcome.first else {}
    return {
        "q": case.q,
        "failed": [score for score, right in marks.items() if not right],
        "wanted": case.model_dump(exclude={"q", "history", "tools"}, exclude_unset=True),
        "got": {"kind": outcome.kind, "sure": outcome.sure, "text": outcome.text}
        | {"pages": outcome.found[:3], **first},
    }
