"""How an answer ends: written and checked, quoted, or declined."""

import re
from dataclasses import replace

from toolrouter.events import Done, Ref, Step
from toolrouter.finish.checks import Evidence, is_grounded
from toolrouter.protocol.parsing import is_json
from toolrouter.question import Question
from toolrouter.search import Findings
from toolrouter.search.findings import RELATED
from toolrouter.text import content_terms


def declined(question: Question) -> Done:
    related = [ref for found in _searches(question) for ref in found.related][:RELATED]
    return Done(question.say("answer.declined"), "declined", sure=False, related=related)


def unworded(question: Question, doubted: bool = False) -> Done:
    """The quote, with what the visitor must know about it."""
    done, searches = quoted(question.steps), [each for each in _searches(question) if each.text]
    alone = len(searches) == sum(step.found for step in question.steps)
    if searches and alone and (doubted or not any(each.sure for each in searches)):
        done = replace(led_by(question.say("answer.nearest"), done), sure=False)
    if searches and alone:
        done.related = searches[0].related
    for found in searches:
        # Beside a tool's result, the part that the pages lack may be the one that it answered.
        notes = [question.say("answer.partly", part=part) for part in found.unanswered * alone]
        done.text = "\n\n".join([done.text, *notes])
    return done


def quoted(steps: list[Step]) -> Done:
    """The results word for word. One that is already the answer stands alone."""
    results = [step.result.quoted() for step in steps if step.found]
    refs = [ref for result in results for ref in result.refs]
    texts = [result.text if result.final else _readable(result.text) for result in results]
    return Done("\n\n".join(dict.fromkeys(texts)), "quoted", list(dict.fromkeys(refs)))


def code(step: Step) -> Done:
    """What a tool made of a paste, in a fence that nothing in it can close."""
    text = step.result.text
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Done(f"{fence}\n{text}\n{fence}", "quoted", step.result.refs, code=text)


def failed(question: Question, step: Step) -> Done:
    return Done(question.say("tool.broke") if step.fault == "broke" else step.result.text, "quoted")


def led_by(sentence: str, done: Done) -> Done:
    return replace(done, text=f"{sentence}\n\n{done.text}".strip())


def written(question: Question, text: str, incomplete: bool) -> Done:
    steps = [step for step in question.steps if step.found]
    refs = [ref for step in steps for ref in step.result.refs]
    sources = [question.text, *(step.result.text for step in steps), *(ref.url for ref in refs)]
    used = [ref for step in steps for ref in _used(text, step)]
    evidence = Evidence([step.text for step in steps], [], question.text, question.language)
    # An answer that broke off early may share no words with its source. A refusal has none.
    if not incomplete and evidence.is_refusal(text):
        return Done(text, "written", grounded=is_grounded(text, sources), sure=False)
    used = list(dict.fromkeys(used or refs[:1]))
    sure = any(not isinstance(step.result, Findings) or step.result.sure for step in steps)
    related = [] if sure else _searches(question)[0].related
    grounded = is_grounded(text, sources)
    return Done(text, "written", used, incomplete, grounded, sure=sure, related=related)


def _searches(question: Question) -> list[Findings]:
    return [step.result for step in question.steps if isinstance(step.result, Findings)]


def _used(answer: str, step: Step) -> list[Ref]:
    """The refs, best first, that each account for words of the answer that no other does."""
    words = set(content_terms(answer))
    read = step.result.sections(24_000) if isinstance(step.result, Findings) else {}
    offered = {r: set(content_terms(read.get(r) or f"{r.title} {r.snippet}")) for r in step.refs}
    used: list[Ref] = []
    while offered:
        ref = max(offered, key=lambda each: len(offered[each] & words))
        if len(offered[ref] & words) < (2 if used else 1):
            break
        words -= offered.pop(ref)
        used.append(ref)
    # A tool's refs need not repeat its text, and then they stand for all of it.
    return used if used or isinstance(step.result, Findings) else step.result.refs


def _readable(text: str) -> str:
    """A tool may hand the model JSON, but a visitor gets its values as lines."""
    if not is_json(text) or text.lstrip().startswith("`"):
        return text
    import json_repair

    return "\n".join(_lines(json_repair.loads(text), "")) or text


def _lines(value: object, label: str) -> list[str]:
    if isinstance(value, dict):
        return [line for k, v in value.items() for line in _lines(v, f"{label} {k}".strip())]
    if isinstance(value, list):
        return [line for item in value for line in _lines(item, label)]
    return [f"{label}: {value}" if label else str(value)]
