"""The sections behind a search, as sources for a model and for the visitor."""

from collections.abc import Sequence
from dataclasses import replace

from toolrouter.events import Ref, Step
from toolrouter.language.text import content_terms
from toolrouter.search import Findings
from toolrouter.tools import SEARCH

MAX_RELATED = 3


def sections(step: Step) -> dict[Ref, str]:
    """What a model reads of a search, by source. It is empty for any other step."""
    return step.result.sources if isinstance(step.result, Findings) else {}


def is_pinned(step: Step) -> bool:
    return step.tool == SEARCH and step.result.final


def related(steps: Sequence[Step], cited: Sequence[Ref], with_best: bool = False) -> list[Ref]:
    """Sections to offer beneath an answer. `with_best` includes the one that the search quoted."""
    refs: list[Ref] = []
    for step in steps:
        if isinstance(step.result, Findings) and step.found:
            quote = step.result.quoted()
            if with_best and quote.refs:
                refs.append(replace(quote.refs[0], quote=quote.text))
            refs += step.result.related
    by_place: dict[tuple[str, str], Ref] = {}  # Sections without an anchor share their address.
    for ref in refs:
        if not any((ref.url, ref.heading) == (other.url, other.heading) for other in cited):
            by_place.setdefault((ref.url, ref.heading), ref)
    return list(by_place.values())[:MAX_RELATED]


def used_by(answer: str, steps: Sequence[Step]) -> list[Ref]:
    """The refs, best first, that each account for words of the answer that no other does."""
    words = set(content_terms(answer))
    offered = {
        ref: set(content_terms(text)) for step in steps for ref, text in sections(step).items()
    }
    used: list[Ref] = []
    while offered:
        ref = max(offered, key=lambda ref: len(offered[ref] & words))
        if len(offered[ref] & words) < (2 if used else 1):
            break
        words -= offered.pop(ref)
        used.append(ref)
    # A tool's refs need not repeat its text, so they stand for all of it.
    return used + [ref for step in steps if not sections(step) for ref in step.refs]
