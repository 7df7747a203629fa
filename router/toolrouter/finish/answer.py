"""Who words the answer, once the tools have run."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Literal

from toolrouter.config import Settings
from toolrouter.errors import ModelError
from toolrouter.events import Delta, Done, Ref, Step
from toolrouter.finish import endings
from toolrouter.finish.checks import Evidence
from toolrouter.finish.draft import Draft
from toolrouter.finish.sentences import Checked
from toolrouter.language import language_of, primary
from toolrouter.model import Model, Prompt
from toolrouter.protocol.prompts import composing_prompt, writing_prompt
from toolrouter.question import Question
from toolrouter.search import Findings
from toolrouter.slot import ModelSlot, in_time

Way = Literal["quoted", "streamed", "composed", "reworded", "translated"]


def reading_budget(question: Question, model: Model, settings: Settings) -> int:
    """Tokens of sources that the model reads in four seconds, or less as the deadline nears."""
    affordable = model.speed.read * min(4.0, question.seconds_left / 8)
    if not model.writes(question.language):
        return 225
    if _is_capable(question, model, settings):
        return int(min(max(affordable, 1000), 6000, model.limits.context_size / 2))
    return int(min(max(affordable, 70), 400))


async def finish(question: Question, slot: ModelSlot, settings: Settings) -> Done:
    if not (found := [step for step in question.steps if step.found]):
        return endings.declined(question)
    way: Way = "quoted"
    if not slot.lost:  # In a thread, since telling a text's language may load a model.
        way = await asyncio.to_thread(_way, question, found, slot.model, settings)
    question.note("finish", way=way)
    if way == "quoted":
        return endings.unworded(question)
    if way == "streamed":
        prompt = writing_prompt(question, settings, slot.model.limits)
        text = await _write(question, slot, prompt, lambda piece, _: piece)
        cut = slot.lost or prompt.usage.cut
        if not text:
            return endings.unworded(question)
        return await asyncio.to_thread(endings.written, question, text, cut)
    return await _checked(question, found, slot, settings, way)


def _way(question: Question, found: list[Step], model: Model, settings: Settings) -> Way:
    pages = [step.result for step in found if isinstance(step.result, Findings)]
    final = settings.shortcuts and all(step.result.final for step in found)
    quoted = settings.shortcuts and settings.answers == "quoted"
    if final or quoted or not model.writes(question.language):
        return "quoted"
    if settings.answers == "written" or not settings.shortcuts:
        return "streamed"
    if _is_capable(question, model, settings):
        return "composed"
    if len(pages) < len(found):
        return "reworded"  # A tool's result was not written for visitors.
    # A small model makes a page's words worse (docs/benchmarks.md), unless they are foreign.
    source = language_of(pages[-1].text, question.language)
    foreign = primary(source) != primary(question.language)
    return "translated" if foreign and pages[-1].sure and model.writes(source) else "quoted"


async def _checked(
    question: Question, found: list[Step], slot: ModelSlot, settings: Settings, way: Way
) -> Done:
    """The model's sentences as far as they pass, then the quote unless they stand alone."""
    sources = [source for step in found for source in _sources(step, question.budget)]
    texts, refs = [text for _, text in sources], [ref for ref, _ in sources if ref]
    given = [*(ref.url for ref in refs), *question.background]
    given += [str(step.args) for step in found if not isinstance(step.result, Findings)]
    evidence = await asyncio.to_thread(Evidence, texts, given, question.text, question.language)
    sure = any(not isinstance(step.result, Findings) or step.result.sure for step in found)
    checked = Checked(evidence, refs, strict=way != "composed", sure=sure)
    if way == "composed":
        prompt = composing_prompt(question, sources, settings, slot.model.limits)
    else:
        prompt = writing_prompt(question, settings, slot.model.limits)
    text = await _write(question, slot, prompt, checked.add, lambda: bool(checked.fault))
    question.note("check", fault=checked.fault, passed=len(text))
    cut = slot.lost or prompt.usage.cut
    if not text:  # A capable model that read everything and used nothing has found a gap.
        return endings.unworded(question, doubted=way == "composed" and not (cut or checked.fault))
    done = await asyncio.to_thread(endings.written, question, text, cut)
    done = replace(done, grounded=True, sure=True, related=[])
    done.refs = checked.cited or done.refs
    if way != "translated" and not checked.fault:
        return done
    quote = endings.unworded(question)
    question.emit(Delta(f"\n\n{quote.text}"))
    cited = list(dict.fromkeys(checked.cited + quote.refs))
    return replace(quote, text=f"{text}\n\n{quote.text}", kind="written", refs=cited)


async def _write(
    question: Question,
    slot: ModelSlot,
    prompt: Prompt,
    passed: Callable[[str, bool], str],
    failed: Callable[[], bool] = bool,
) -> str:
    """Stream as much of the model's answer as `passed` lets through, and return that."""
    draft, shown = Draft(), ""

    def send(text: str, ended: bool) -> None:
        nonlocal shown
        if text := passed(text, ended):
            shown += text
            question.emit(Delta(text))

    try:
        async with in_time(question):
            await slot.take()
            with slot.calling(prompt) as reply:
                async with aclosing(slot.model.write(prompt)) as pieces:
                    async for piece in pieces:
                        reply.append(piece)
                        send(draft.add(piece), False)
                        if draft.over or failed():
                            break
    except (ModelError, TimeoutError) as exc:
        await slot.give_up(exc)
    if draft.shown or not slot.lost:
        send(draft.end(), not (slot.lost or prompt.usage.cut))  # Half a sentence can be false.
    return shown


def _sources(step: Step, budget: int) -> list[tuple[Ref | None, str]]:
    if isinstance(step.result, Findings):
        return list(step.result.sections(4 * budget).items())
    return [(step.refs[0] if step.refs else None, step.text)]


def _is_capable(question: Question, model: Model, settings: Settings) -> bool:
    return model.large_capable if question.large else model.capable
