"""Scoring each answer of a suite, and summarising the run. docs/evaluating.md has the scores."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from toolrouter.cli.evaluation.suite import Case
from toolrouter.events import Call, Json

# Each is the share of cases that passed, so `--fail-under` can set a threshold on it.
SCORES = (
    "page_at_1",
    "page_at_3",
    "right",
    "cited",
    "answered",
    "declined",
    "tool",
    "ranked_first",
    "arguments",
    "useful",
    "within_one_tap",
    "honest",
    "owned_up",
)
_MAX_USEFUL_CHARS = 1500
_MAX_BRIEF_CHARS = 600  # For these kinds of question:
_BRIEF_KINDS = ("fact", "yes-no", "typo", "follow-up", "contact")
_YES_OR_NO = re.compile(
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
    related: list[str] = field(default_factory=list)  # The text of the related sections.
    first: Call | None = None  # The first tool that was chosen.
    ranked_first: str | None = None  # The head of the shortlist, whether or not it ran.
    calls: int = 0  # To the model.
    read: int = 0  # Prompt tokens.
    written: int = 0  # Output tokens.
    to_sources: float | None = None
    to_first_word: float | None = None  # Of the quote, or else of the answer.
    to_end: float = 0.0


def judge(case: Case, outcome: Outcome) -> dict[str, bool]:
    """Return pass or fail for each score that applies to this case."""
    scores = {}
    declined = outcome.kind == "declined"
    if case.pages:
        scores["page_at_1"] = any(page in case.pages for page in outcome.found[:1])
        scores["page_at_3"] = any(page in case.pages for page in outcome.found[:3])
        scores["cited"] = any(page in case.pages for page in outcome.cited)
    if case.answers:
        text = outcome.text.casefold()
        scores["right"] = not declined and any(answer.casefold() in text for answer in case.answers)
    if case.decline:
        scores["owned_up"] = not outcome.sure
        if case.kind:  # It is on the site's subject, so an unsure "This may help" is good enough.
            scores["honest"] = not outcome.sure
        else:
            scores["declined"] = declined
    elif case.pages or case.answers or case.holds:
        scores["answered"] = not declined
    if case.holds:
        scores |= _judge_usefulness(case, outcome)
    if case.has_expected_tool:
        tool = outcome.first.tool if outcome.first else None
        scores["tool"] = tool == case.tool
        scores["ranked_first"] = (outcome.ranked_first or tool) == case.tool
    if case.args is not None:
        args = outcome.first.args if outcome.first else None
        scores["arguments"] = scores.get("tool", True) and _arguments_match(case.args, args)
    return scores


def _judge_usefulness(case: Case, outcome: Outcome) -> dict[str, bool]:
    opening = _YES_OR_NO.match(outcome.text)
    honest = not (case.verdict and opening and opening.lastgroup != case.verdict)
    limit = _MAX_BRIEF_CHARS if case.kind in _BRIEF_KINDS else _MAX_USEFUL_CHARS
    is_short_answer = outcome.kind != "declined" and len(outcome.text) <= limit
    useful = honest and is_short_answer and holds(case, outcome.text)
    in_related = any(holds(case, f"{outcome.text}\n{quote}") for quote in outcome.related)
    return {"honest": honest, "useful": useful, "within_one_tap": useful or in_related}


def holds(case: Case, text: str) -> bool:
    """Whether the text contains one string of each list that the case expects."""
    text = _normalize(text)
    lists = case.holds or [case.answers]
    return all(any(_normalize(string) in text for string in strings) for strings in lists)


def _normalize(text: str) -> str:
    """Ignore Markdown emphasis, letter case and spacing."""
    return " ".join(re.sub(r"[`*\\]", "", text).casefold().split())


def _arguments_match(accepted: dict[str, list[Any]], given: Any) -> bool:
    """Whether each argument has an accepted value. One that accepts `""` may be left out."""
    if not isinstance(given, dict) or given.keys() - accepted.keys():
        return False
    if any("" not in accepted[name] for name in accepted.keys() - given.keys()):
        return False
    return all(any(_values_match(value, given[name]) for value in accepted[name]) for name in given)


def _values_match(wanted: Any, given: Any) -> bool:
    if isinstance(wanted, str) and isinstance(given, str):
        return wanted.casefold().split() == given.casefold().split()
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(map(_values_match, wanted, given))
    if isinstance(wanted, dict):  # Each member may again be a list of accepted values.
        nested = {key: item if isinstance(item, list) else [item] for key, item in wanted.items()}
        return wanted == given or _arguments_match(nested, given)
    return bool(wanted == given)


def summarise(results: list[tuple[Case, Outcome]]) -> Json:
    """Return a run's metrics and its misses. A score that applies to no case is left out."""
    judged = [(case, outcome, judge(case, outcome)) for case, outcome in results]
    outcomes = [outcome for _, outcome in results]
    metrics: Json = {"cases": len(results)}
    if gaps := sum(case.decline for case, _ in results):
        metrics["gaps"] = gaps
    for name in SCORES:
        if passed := [scores[name] for _, _, scores in judged if name in scores]:
            metrics[name] = round(fmean(passed), 4)
    metrics |= _summarise_usefulness(judged)
    answered = [outcome for outcome in outcomes if outcome.kind != "declined"]
    return metrics | {
        "characters": _distribution(len(outcome.text) for outcome in answered),
        "kinds": dict(Counter(outcome.kind for outcome in outcomes)),
        "model_calls": _distribution(outcome.calls for outcome in outcomes),
        "tokens_read": _distribution(outcome.read for outcome in outcomes),
        "tokens_written": _distribution(outcome.written for outcome in outcomes),
        "seconds_to_sources": _distribution(outcome.to_sources for outcome in outcomes),
        "seconds_to_first_word": _distribution(outcome.to_first_word for outcome in outcomes),
        "seconds": _distribution(outcome.to_end for outcome in outcomes),
        "misses": [
            _describe_miss(case, outcome, scores)
            for case, outcome, scores in judged
            if not all(scores.values())
        ],
    }


def _summarise_usefulness(judged: list[tuple[Case, Outcome, dict[str, bool]]]) -> Json:
    """Measure the precision and recall of `sure`, and usefulness by kind of question."""
    misleading = [not scores["honest"] for _, _, scores in judged if "honest" in scores]
    precision, recall, by_kind = [], [], defaultdict(list)
    for case, outcome, scores in judged:
        if not (case.holds or case.answers or case.decline):
            continue
        useful = scores.get("useful", scores.get("right", False))
        if outcome.sure:
            precision.append(useful)
        if useful and not case.decline:
            recall.append(outcome.sure)
        if case.kind and not case.decline:
            by_kind[case.kind].append(useful)
    shares = {"misleading": misleading, "useful_when_sure": precision, "sure_when_useful": recall}
    metrics: Json = {name: round(fmean(passed), 4) for name, passed in shares.items() if passed}
    means = {kind: round(fmean(by_kind[kind]), 2) for kind in sorted(by_kind)}
    return metrics | {"useful_by_kind": means or None}


def _distribution(values: Iterable[float | None]) -> Json | None:
    known = sorted(value for value in values if value is not None)
    if not known:
        return None
    return {
        "mean": round(fmean(known), 4),
        "median": round(median(known), 4),
        "p90": round(known[math.ceil(len(known) * 0.9) - 1], 4),
        "max": round(known[-1], 4),
    }


def _describe_miss(case: Case, outcome: Outcome, scores: dict[str, bool]) -> Json:
    got: Json = {"kind": outcome.kind, "sure": outcome.sure, "text": outcome.text}
    got["pages"] = outcome.found[:3]
    if outcome.first:
        got |= {"tool": outcome.first.tool, "args": outcome.first.args}
    return {
        "q": case.q,
        "failed": [name for name, passed in scores.items() if not passed],
        "wanted": case.model_dump(exclude={"q", "history", "tools"}, exclude_unset=True),
        "got": got,
    }
