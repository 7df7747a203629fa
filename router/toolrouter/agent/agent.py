"""Answering one message: from a pin or the cache if possible, and otherwise with a decider."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

from toolrouter.agent import loop
from toolrouter.agent.arguments import kind_of
from toolrouter.agent.button_decider import ButtonDecider, Personal
from toolrouter.agent.cache import AnswerCache
from toolrouter.agent.cards import call_choice, other_items, other_options
from toolrouter.agent.confirmations import Confirmations
from toolrouter.agent.guard import Checked, Guard
from toolrouter.agent.intents import PERSONAL, Intent, Intents
from toolrouter.agent.model_decider import ModelDecider
from toolrouter.agent.paste_tools import PasteTools
from toolrouter.agent.pastes import unfenced
from toolrouter.agent.queue import Gate
from toolrouter.agent.slot import ModelSlot
from toolrouter.agent.small_model import BareDecider, SmallModel
from toolrouter.agent.small_talk import small_talk
from toolrouter.agent.toolbox import Toolbox
from toolrouter.config import Settings
from toolrouter.conversation import Task, ToolCall
from toolrouter.errors import ModelError
from toolrouter.events import Call, Choice, Done
from toolrouter.language.text import normalize
from toolrouter.models import Model
from toolrouter.question import Question
from toolrouter.search import Asker
from toolrouter.search.pins import Pin
from toolrouter.tools import HANDOVER
from toolrouter.tools.tool import Tool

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
        done = await self._ready_answer(question) or await self._decide(question)
        if done.kind == "declined" or not done.sure:
            done.handover = bool(self.tools.named(HANDOVER, question)) or None
        return await asyncio.to_thread(self._with_card_choices, question, done)

    def _read_as_button(self, question: Question) -> None:
        """Turn a typed reply into the button or the form that it stands for, if it does."""
        if question.call or not question.conversation.turns:
            return
        choice = self._typed_choice(question)
        if choice and "tool" not in choice:
            question.text = choice["value"]
            return
        call = ToolCall(choice["tool"], choice["args"]) if choice else self._typed_paste(question)
        if call and self.tools.named(call.tool, question):
            question.call = Call(call.tool, call.args, "visitor")

    def _typed_choice(self, question: Question) -> Choice | None:
        """A label or a number picks its choice, and a bare yes asks for a withdrawn card again."""
        conversation, typed = question.conversation, normalize(question.text).strip(" .。")
        choices, task = conversation.choices, conversation.task
        tool = self._waiting_tool(question)
        awaits_number = tool and kind_of(tool, task.asked) == "number"
        for choice in choices:
            if typed == normalize(choice["label"]).strip(" .。"):
                return choice
        for number, choice in enumerate(choices, 1):
            fills_parameter = task.asked in choice.get("args", {})
            if typed == str(number) and (fills_parameter or not awaits_number):
                return choice
        if self.intents.plain_intent(question.text) is not Intent.YES:
            return None
        if question.withdrew or (conversation.withdrawn and not conversation.expects_reply):
            call = conversation.withdrawn[0]
            return Choice(label=question.text, tool=call.tool, args=call.args)
        yes_presses_button = task.asked or not conversation.expects_reply
        return choices[0] if len(choices) == 1 and yes_presses_button else None

    def _typed_paste(self, question: Question) -> ToolCall | None:
        """The call that waits for a paste, with this whole message as that paste."""
        task, tool = question.conversation.task, self._waiting_tool(question)
        if not (tool and task.unfinished and task.asked in tool.pasted):
            return None
        if self.intents.plain_intent(question.text) is Intent.NO:
            return None
        return ToolCall(tool.name, task.unfinished.args | {task.asked: unfenced(question.text)})

    def _waiting_tool(self, question: Question) -> Tool | None:
        """The tool for which the last reply asked for an argument."""
        unfinished = question.conversation.task.unfinished
        return self.tools.named(unfinished.tool, question) if unfinished else None

    async def _ready_answer(self, question: Question) -> Done | None:
        """An answer that needs no decider: a card that is wanted again, a pin or a cached one."""
        if call := question.call:
            withdrawn = question.conversation.withdrawn
            is_withdrawn = withdrawn and withdrawn[0] == ToolCall(call.tool, call.args)
            return await self._restore_cards(question) if is_withdrawn else None
        if pin := self.pin_for(question.text.strip(), question.asker):
            question.note("pin", pin=pin.id)
            return Done(pin.answer, "pinned")
        return await self.cache.answer(question) if self.cache else None

    async def _restore_cards(self, question: Question) -> Done | None:
        calls = [Call(old.tool, old.args, "visitor") for old in question.conversation.withdrawn]
        checked = await self._guard.check(calls, question)
        # A read that had a card sends data out, so it gets a card again.
        cards = [*(ToolCall(read.tool, read.args) for read in checked.reads), *checked.cards]
        restored = Checked(cards=cards, request=checked.request)
        return await self._guard.ask_visitor(restored, question)

    async def _decide(self, question: Question) -> Done:
        """Run the loop with the decider that suits the model, and with buttons if that fails."""
        model, tools, settings = self.model, self.tools, self.settings
        is_capable = model.large_capable if question.large else model.capable
        async with ModelSlot(model, self.gate, question) as slot:
            small = SmallModel(question, tools, slot, settings)
            if is_capable and not question.call:
                question.capable = True
                try:
                    return await self._decide_by_model(question, slot)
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

    async def _decide_by_model(self, question: Question, slot: ModelSlot) -> Done:
        slot.require_model()
        question.conversation.task = Task(request=question.text)
        decider = ModelDecider(question, self.tools, slot, self.settings)
        done = await loop.run(question, decider, self.tools, self._guard)
        if self.settings.answers == "quoted" and done.kind == "declined":
            # The model may not word a reply, so a greeting gets the product's own sentence.
            intent = await asyncio.to_thread(self.intents.classify, question.text)
            if isinstance(reply := await small_talk(question, intent, self.tools), Done):
                return reply
        return done

    async def _uses_bare_protocol(self, question: Question) -> bool:
        """Whether `BareDecider` decides: with `shortcuts` off, unless facts are told or erased."""
        if self.settings.shortcuts or question.call:
            return False
        if not (self.settings.memory and question.owner):
            return True
        return await asyncio.to_thread(self.intents.classify, question.text, True) not in PERSONAL

    def _with_card_choices(self, question: Question, done: Done) -> Done:
        """Add buttons for a new card's other values, or one that brings a withdrawn card back."""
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
