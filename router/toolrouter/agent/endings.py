"""Endings (`Done` events) that no model writes: quotes, declines and failures."""

import re
from collections.abc import Sequence
from dataclasses import replace

from toolrouter.agent.results import readable
from toolrouter.events import Done, Step
from toolrouter.question import Question
from toolrouter.search import Findings
from toolrouter.tools import SEARCH


def from_results(question: Question, steps: Sequence[Step], doubted: bool = False) -> Done:
    """The results word for word, or a decline. With `doubted`, pages are marked unsure."""
    found = [step for step in steps if step.found and step.result.quoted().text]
    if not found:
        if any(step.tool == SEARCH and step.fault == "broke" for step in steps):
            return Done(question.say("tool.broke"), "quoted", sure=False)
        return Done(question.say("answer.declined"), "declined", sure=False)
    done = quoted(found)
    searches = [step.result for step in found if isinstance(step.result, Findings)]
    only_pages = all(step.tool == SEARCH for step in found)
    if only_pages and (doubted or not any(step.sure for step in found)):
        done = replace(led_by(question.say("answer.nearest"), done), sure=False)
    for findings in searches:
        done.related = done.related or findings.related
    return done


def quoted(steps: Sequence[Step]) -> Done:
    results = [step.result.quoted() for step in steps if step.found]
    results = [result for result in results if result.text]  # A model may read what is not quoted.
    texts = [result.text if result.final else readable(result.text) for result in results]
    refs = [ref for result in results for ref in result.refs]
    return Done("\n\n".join(dict.fromkeys(texts)), "quoted", list(dict.fromkeys(refs)))


def after_quotes(steps: Sequence[Step], ending: Done) -> Done:
    """An ending that begins with what the same round's reads surely found."""
    lead = quoted([step for step in steps if step.sure])
    return replace(led_by(lead.text, ending), refs=[*lead.refs, *ending.refs])


def sign_in(question: Question) -> Done:
    return Done(question.say("action.sign_in"), "clarify", sign_in=True)


def code_block(step: Step) -> Done:
    """What a tool made of a paste, in a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", step.text))])
    return Done(f"{fence}\n{step.text}\n{fence}", "quoted", step.refs, code=step.text)


def failed(question: Question, step: Step) -> Done:
    """A tool's refusal is the answer. After a crash, its text is not for visitors."""
    return Done(question.say("tool.broke") if step.fault == "broke" else step.text, "quoted")


def led_by(sentence: str, done: Done) -> Done:
    return replace(done, text=f"{sentence}\n\n{done.text}".strip())
