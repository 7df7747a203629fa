"""Who words the answer, once the tools have run."""

from contextlib import aclosing

from toolrouter.config import Settings
from toolrouter.errors import ModelError
from toolrouter.events import Delta, Done
from toolrouter.finish import endings
from toolrouter.finish.draft import Draft
from toolrouter.model import Model
from toolrouter.protocol.prompts import writing_prompt
from toolrouter.question import Question
from toolrouter.slot import ModelSlot, in_time


def reading_budget(question: Question, model: Model, settings: Settings) -> int:
    """Tokens that the model reads in four seconds, or less as the deadline nears."""
    affordable = model.speed.read * min(4.0, question.seconds_left / 8)
    return int(min(max(affordable, 70), 400)) if _writes(model, question) else 225


async def finish(question: Question, slot: ModelSlot, settings: Settings) -> Done:
    found = [step for step in question.steps if step.found]
    if not found:
        return endings.declined(question)
    if settings.shortcuts and all(step.result.final for step in found):
        return endings.quoted(found)
    return await _write(question, slot, settings) or endings.quoted(found)


async def _write(question: Question, slot: ModelSlot, settings: Settings) -> Done | None:
    """Stream the model's answer. None if it wrote nothing fit to show."""
    if slot.lost or not _writes(slot.model, question):
        return None
    prompt, draft = writing_prompt(question, settings), Draft()
    try:
        async with in_time(question):
            await slot.take()
            with slot.calling(prompt) as reply:
                async with aclosing(slot.model.write(prompt)) as pieces:
                    async for piece in pieces:
                        reply.append(piece)
                        if text := draft.add(piece):
                            question.emit(Delta(text))
                        if draft.over:
                            break
    except (ModelError, TimeoutError) as exc:
        await slot.give_up(exc)
    if (draft.shown or not slot.lost) and (text := draft.end()):
        question.emit(Delta(text))
    incomplete = slot.lost or prompt.usage.cut
    return endings.written(question, draft.shown, incomplete) if draft.shown else None


def _writes(model: Model, question: Question) -> bool:
    languages = model.languages
    return model.state == "ready" and (not languages or question.language in languages)
