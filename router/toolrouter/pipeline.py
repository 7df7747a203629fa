"""One question, top to bottom: read it, run tools, finish. Every answer is decided here."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from toolrouter.arguments.asking import ask_for
from toolrouter.arguments.settling import settle
from toolrouter.errors import ModelError
from toolrouter.events import Call, Done
from toolrouter.finish.answer import finish, reading_budget
from toolrouter.protocol.deciding import Decision, Enough, Offer, by_model
from toolrouter.question import Question
from toolrouter.reading import Act
from toolrouter.registry import SEARCH
from toolrouter.said import CLEAR, Said, read
from toolrouter.search import Findings
from toolrouter.slot import ModelSlot, in_time

if TYPE_CHECKING:
    from toolrouter.service import Service

# A rule answers a round in the model's place, or passes with None.
Rule = Callable[[Question, Said], Awaitable[Decision | None]]
_ROUNDS_BY_RULE = 4  # On top of `rounds`, which counts the model's.
_AT_STAKE = (Act.REQUEST, Act.AGREE, Act.REFUSE, Act.FORGET, Act.FORGET_ALL)
log = logging.getLogger(__name__)


async def answer(question: Question, service: "Service") -> Done:
    question.budget = reading_budget(question, service.model, service.settings)
    said = await read(question, service.registry, service.reader)
    async with ModelSlot(service.model, service.gate, question) as slot:
        if ending := await run(question, said, service, slot):
            return ending
        if pinned := await _reworded_pin(question, service):
            return pinned
        if service.actions and service.actions.are_concerned(question, said):
            await slot.release()  # What the model does not word, it cannot falsely report.
        done = await finish(question, slot, service.settings)
    return await instead_of_nothing(question, done, service) if done.kind == "declined" else done


async def _reworded_pin(question: Question, service: "Service") -> Done | None:
    if {step.tool for step in question.steps} != {SEARCH}:
        return None
    found = question.steps[0].result
    if service.registry.own_search:
        pin = await service.search.find_pin(question.text, question.asker)
        found = pin if pin and (pin.sure or not question.steps[0].found) else found
    if isinstance(found, Findings) and found.pinned:
        question.note("pin", pin=found.pin)
        return Done(found.text, "quoted", found.refs, sure=found.sure, related=found.related)
    return None


def rules(service: "Service") -> tuple[list[Rule], list[Rule]]:
    """Who may decide a round, in order: before any tool has run, and after."""
    dialogue, actions, personal = service.dialogue, service.actions, service.personal
    reuse, shortcuts = service.reuse, service.shortcuts

    async def pinned(question: Question, said: Said) -> Done | None:
        answer = service.search.exact_pin(question.text.strip(), question.asker)
        if not answer or (said.act is Act.REQUEST and said.touches_a_write):
            return None
        return Done(answer, "pinned")

    first: list[Rule | None] = [
        dialogue.named_call,
        actions.reply_to_card if actions else None,
        dialogue.reply_to_our_question,
        actions.reply_to_choices if actions else None,
        shortcuts.pasted_input if shortcuts else None,  # Early, since a paste may say anything.
        personal.memory_command if personal else None,
        personal.plain_errand if personal and shortcuts else None,
        actions.after_a_deed if actions else None,
        actions.plain_request if actions and shortcuts else None,  # Before any pin about it.
        pinned,
        dialogue.wants_a_person,
        actions.own_things if actions and shortcuts else None,
        personal.own_notes if personal and shortcuts else None,
        reuse.recent_answer if reuse else None,
        shortcuts.small_talk if shortcuts else None,
        shortcuts.one_clear_choice if shortcuts else None,
    ]
    later: list[Rule | None] = [
        dialogue.exact_result,
        actions.report_of_deed if actions else None,
        shortcuts.result_is_enough if shortcuts else None,
    ]
    return list(filter(None, first)), list(filter(None, later))


async def run(question: Question, said: Said, service: "Service", slot: ModelSlot) -> Done | None:
    """The decision protocol: decide, call, decide again. None leaves the results to `finish`."""
    settings, turns = service.settings, service.model.limits.rounds
    for _ in range(turns + _ROUNDS_BY_RULE):
        before = len(question.steps)
        everything = Offer(list(service.registry.offered(question.reach).values()), may_finish=True)
        decision = await by_rule(question, said, service) or everything
        if isinstance(decision, Offer) and (turns := turns - 1) >= 0:
            try:
                async with in_time(question):
                    decision = await by_model(question, said, decision, slot, settings)
            except (ModelError, TimeoutError) as exc:
                await slot.give_up(exc)
        if isinstance(decision, Done):
            return decision
        if isinstance(decision, Enough | Offer):
            break
        for call in decision:
            allowed = await permit(call, question, said, service)
            if isinstance(allowed, Done):
                return allowed
            if allowed:
                await service.registry.step(allowed, question)
        if len(question.steps) == before:  # It repeated itself, and would again.
            break
    return await fall_back(question, said, service)


async def by_rule(question: Question, said: Said, service: "Service") -> Decision | None:
    first, later = rules(service)
    for rule in later if question.steps else first:
        try:
            decision = await rule(question, said)
        except Exception:
            log.exception("The rule %s failed, and is skipped.", rule.__name__)
            if said.act in _AT_STAKE and (service.actions or service.personal):
                return Done(question.say("ledger.not_kept"), "declined")
            continue
        if decision:
            question.note("rule", name=rule.__name__, act=said.act.value)
            return decision
    return None


async def permit(
    call: Call, question: Question, said: Said, service: "Service"
) -> Call | Done | None:
    """Every call passes here. It goes on with settled arguments, ends the answer, or is dropped.

    A write never goes on to run: it ends in a card, or the registry makes it a failed step.
    """
    tool = service.registry.named(call.tool, question.reach)
    if tool and tool.name != SEARCH:
        if service.personal and not service.personal.allows(call, said):
            return None
        if service.actions and tool.is_guarded:
            return await service.actions.permit(call, tool, question, said)
        strict = service.settings.shortcuts and not tool.personal
        call, missing = settle(call, tool, question, said, strict)
        if missing:
            meant = call.by != "model" or tool.pasted or said.scores[tool.name] >= CLEAR
            return ask_for(question, tool, call.args, missing) if meant else None
    elif tool and call.by == "model" and service.settings.shortcuts and not question.steps:
        found = await service.registry.find(said.query, question)
        # Small models rewrite a query badly, so the visitor's own words go first.
        call = Call(SEARCH, {"q": said.query}) if found.text else call
    return call


async def fall_back(question: Question, said: Said, service: "Service") -> Done | None:
    """With nothing found, a tool's own refusal is the answer, or else the question is searched."""
    if any(step.found for step in question.steps):
        return None
    if not service.dialogue.failure(question, said):
        await service.registry.step(Call(SEARCH, {"q": said.query}), question)
    return service.dialogue.failure(question, said)


async def instead_of_nothing(question: Question, declined: Done, service: "Service") -> Done:
    if service.personal and (recalled := await service.personal.from_memory(question)):
        return recalled
    return replace(declined, handover=service.dialogue.can_hand_over or None)
