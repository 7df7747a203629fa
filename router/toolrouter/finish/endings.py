"""How an answer ends: written and checked, quoted, or declined."""

import re
from dataclasses import replace

from toolrouter.events import Done, Ref, Step
from toolrouter.finish.draft import is_grounded
from toolrouter.knowledge import Findings
from toolrouter.knowledge.words import content_terms
from toolrouter.protocol.parsing import is_json
from toolrouter.question import Question


def declined(question: Question) -> Done:
    return Done(question.say("answer.declined"), "declined")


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
    # An answer in another language, or one that broke off early, shares no words with its source.
    used = list(dict.fromkeys(used or refs[:1]))
    return Done(text, "written", used, incomplete, is_grounded(text, sources))


def _used(answer: str, step: Step) -> list[Ref]:
    """The refs, best first, that each account for words of the answer that no other does."""
    words = set(content_terms(answer))
    offered = {ref: set(content_terms(f"{ref.title} {ref.snippet}")) for ref in step.result.refs}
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
