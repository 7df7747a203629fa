"""One message, from the buttons that need no decision to the reply that is kept."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from toolrouter.agent import loop
from toolrouter.agent.button_decider import ButtonDecider, Personal
from toolrouter.agent.cache import AnswerCache
from toolrouter.agent.cards import call_choice, other_items, other_options
from toolrouter.agent.confirmations import Confirmations
from toolrouter.agent.guard import Checked, Guard
from toolrouter.agent.intents import PERSONAL, Intents
from toolrouter.agent.model_decider import ModelDecider
from toolrouter.agent.paste_tools import PasteTools
from toolrouter.agent.queue import Gate
from toolrouter.agent.slot import ModelSlot
from toolrouter.agent.small_model import BareDecider, SmallModel
from toolrouter.agent.toolbox import Toolbox
from toolrouter.config import Settings
from toolrouter.conversation import ToolCall
from toolrouter.errors import ModelError
from toolrouter.events import Call, Done
from toolrouter.language.text import normalize
from toolrouter.models import Model
from toolrouter.question import Question
from toolrouter.search import Asker
from toolrouter.search.pins import Pin
from toolrouter.tools import HANDOVER

log = logging.getLogger(__name__)


@dataclass
class Agent:
    settings: Settings
    model: Model
    gate: Gate
    tools: Toolbox
    intents: Intents
    confirmations: Confirmations
    pin_for: Callable[[str, Asker], Pin | None]  # The pin with exactly this question.
    cache: AnswerCache | None = None
    personal: Personal | None = None

    def __post_init__(self) -> None:
        self._pastes = PasteTools(self.tools, self.intents)
        self._guard = Guard(self.tools, self._pastes, self.confirmations)

    async def answer(self, question: Question) -> Done:
        try:
            await self.confirmations.withdraw(question)
        except Exception as exc:
            log.error("Cannot withdraw a card, so the message is not answered: %s", exc)
            return Done(question.say("ledger.not_kept"), "declined")
        await asyncio.to_thread(self._read_as_button, question)
        done = await self._without_decision(question) or await self._decide(question)
        if done.kind == "declined" or not done.sure:
            done.handover = bool(self.tools.named(HANDOVER, question)) or None
        return await asyncio.to_thread(self._offering_again, question, done)

    def _read_as_button(self, question: Question) -> None:
        """A choice's number or label presses it, and a bare yes asks for a withdrawn card again."""
        conversation, typed = question.conversation, normalize(question.text).strip(" .。")
        if question.call or not conversation.turns:
            return
        choices = conversation.choices
        picked = [choice for choice in choices if normalize(choice["label"]).strip(" .。") == typed]
        picked += [choice for number, choice in enumerate(choices, 1) if str(number) == typed]
        if not picked and self.intents.is_bare_yes(question.text):
            if question.withdrew or (conversation.withdrawn and not conversation.asked_visitor):
                call = conversation.withdrawn[0]
                question.call = Call(call.tool, call.args, "visitor")
            elif len(choices) == 1 and (conversation.task.asked or not conversation.asked_visitor):
                picked = choices
        if picked and "tool" in picked[0]:
            question.call = Call(picked[0]["tool"], picked[0]["args"], "visitor")
        elif picked:
            question.text = picked[0]["value"]
        if question.call and not self.tools.named(question.call.tool, question):
            question.call = None

    async def _without_decision(self, question: Question) -> Done | None:
        if call := question.call:
            withdrawn = question.conversation.withdrawn
            if withdrawn and withdrawn[0] == ToolCall(call.tool, call.args):
                calls = [Call(each.tool, each.args, "visitor") for each in withdrawn]
                checked = await self._guard.check(calls, question)
                # A call that sends data out needed its card, whoever asks for it now.
                cards = [
                    *(ToolCall(read.tool, read.args) for read in checked.reads),
                    *checked.cards,
                ]
                again = Checked(cards=cards, request=checked.request)
                return await self._guard.ask_visitor(again, question)
            return None
        if pin := self.pin_for(question.text.strip(), question.asker):
            question.note("pin", pin=pin.id)
            return Done(pin.answer, "pinned")
        return await self.cache.answer(question) if self.cache else None

    async def _decide(self, question: Question) -> Done:
        model, tools, settings = self.model, self.tools, self.settings
        is_capable = model.large_capable if question.large else model.capable
        async with ModelSlot(model, self.gate, question) as slot:
            small = SmallModel(question, tools, slot, settings)
            if is_capable and not question.call:
                question.capable = True
                question.conversation.task.begin(question.text)
                try:
                    slot.require_model()
                    decider = ModelDecider(question, tools, slot, settings)
                    return await loop.run(question, decider, tools, self._guard)
                except (ModelError, TimeoutError) as exc:
                    await slot.give_up(exc)
            elif model.state == "ready" and await self._uses_bare_protocol(question):
                bare = BareDecider(question, tools, small, model.limits.rounds)
                return await loop.run(question, bare, tools, self._guard)
            elif model.state != "ready":
                await slot.give_up(ModelError(f"The model is {model.state}."))
            buttons = ButtonDecider(
                question, tools, small, self.intents, self._pastes, self.personal
            )
            return await loop.run(question, buttons, tools, self._guard)

    async def _uses_bare_protocol(self, question: Question) -> bool:
        """With `shortcuts` off it does, except that code still keeps and forgets facts."""
        if self.settings.shortcuts or question.call:
            return False
        if not (self.settings.memory and question.owner):
            return True
        return await asyncio.to_thread(self.intents.classify, question.text, True) not in PERSONAL

    def _offering_again(self, question: Question, done: Done) -> Done:
        """The ending with a button for the withdrawn card, until another card replaces it."""
        withdrawn = question.conversation.withdrawn[:1]
        tool = self.tools.named(withdrawn[0].tool, question) if withdrawn else None
        if done.confirm and not question.capable:
            tool = self.tools.offered(question)[done.confirm["tool"]]
            args, lookups = done.confirm["args"], self.tools.lookups(question)
            options = other_items(tool, args, question, lookups)
            options += other_options(tool, args, question)
            return replace(done, choices=[*options, *(done.choices or [])] or None)
        if not tool or done.kind in ("confirm", "clarify"):
            return done
        again = call_choice(tool, withdrawn[0], question, self.tools.lookups(question))
        return replace(done, choices=[again, *(done.choices or [])])
