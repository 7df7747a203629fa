"""Messages that continue the previous call, for the button decider: replies and corrections."""

import asyncio
import re
from dataclasses import dataclass, replace

from toolrouter.agent import routing
from toolrouter.agent.call_builder import CallBuilder
from toolrouter.agent.cards import call_choice, tool_choice
from toolrouter.agent.intents import Intent, Intents
from toolrouter.agent.loop import Decision
from toolrouter.agent.paste_tools import PasteTools
from toolrouter.agent.picker import ItemPicker
from toolrouter.agent.toolbox import Toolbox
from toolrouter.conversation import Task, ToolCall
from toolrouter.events import Done, Json
from toolrouter.question import Question
from toolrouter.tools.tool import Tool


@dataclass
class FollowUps:
    question: Question
    toolbox: Toolbox
    intents: Intents
    paste_tools: PasteTools
    picker: ItemPicker
    builder: CallBuilder

    def __post_init__(self) -> None:
        self._tools = self.toolbox.offered(self.question)
        self._task = self.question.conversation.task

    async def decide(self, previous: Task, intent: Intent) -> Decision | None:
        """Continue the previous call, or return None if the message is a new request.

        `previous` is a copy of the task from before this message cleared what it waited for.
        """
        unfinished = previous.unfinished
        if unfinished and (tool := self._tools.get(unfinished.tool)):
            args = await self.builder.with_reply(tool, unfinished.args, previous.asked, intent)
            if args is not None:
                return await self.builder.complete(tool, args, self._task.request)
        if not unfinished and (repeated := await self._repeat_lookup()):
            return repeated
        pending = self.question.withdrew or unfinished
        if not pending or not (tool := self._tools.get(pending.tool)):
            return None
        if corrected := await self._correct(tool, pending):
            return corrected
        return self._abandon(tool) if intent is Intent.NO else None

    async def _repeat_lookup(self) -> Decision | None:
        """Repeat the last lookup with the value of a brief follow-up, such as "And on Friday?"."""
        last = self.question.conversation.last_call
        tool = self._tools.get(last.tool) if last and last.ok else None
        if not (last and tool and tool.is_site_tool and self.question.is_brief):
            return None
        if tool.writes or tool.sensitive or await self._wants_another_write(tool):
            return None
        args = await self.builder.revised(tool, last.args)
        return await self.builder.complete(tool, args, request="") if args else None

    async def _correct(self, tool: Tool, old: ToolCall) -> Decision | None:
        """Redo a withdrawn or unfinished call with the new values that the message gives."""
        question = self.question
        if question.is_asking or await self._wants_another_write(tool):
            return None
        args = await self.builder.revised(tool, old.args)
        if args is None:
            return None
        would_make_card = question.withdrew and not tool.missing(args)
        if would_make_card and not await asyncio.to_thread(self._only_corrects, tool, old, args):
            return await self._offer_both(tool, old, ToolCall(tool.name, args))
        self._task.request = question.text
        return await self.builder.complete(tool, args, question.text)

    def _abandon(self, tool: Tool) -> Done:
        """Reply to a no, whether to a card or to our request for an argument."""
        question = self.question
        question.conversation.withdrawn = []
        done = Done(question.say("action.refused"), "direct")
        if not question.withdrew:
            return done
        # "No, don't, move it instead" may want another write on the same kind of item.
        self._task.begin(question.text)
        lookups = self.toolbox.lookups(question)
        lookup = lookups.find(tool, tool.properties[0]) if tool.properties else None
        consumers = lookups.consumers_of(lookup) if lookup else []
        choices = [tool_choice(other, {}, question) for other in consumers if other.writes]
        return replace(done, outcome="refused", choices=choices if len(choices) > 1 else None)

    def _only_corrects(self, tool: Tool, old: ToolCall, args: Json) -> bool:
        """Whether the message says nothing but the new values, perhaps after a no. Blocking."""
        message = self.question.text
        opening, *rest = re.split("[,，]", message, maxsplit=1)
        if rest and self.intents.plain_intent(opening) is Intent.NO:
            message = rest[0]
        return self.builder.is_only_correction(message, tool, old.args, args)

    async def _offer_both(self, tool: Tool, old: ToolCall, new: ToolCall) -> Done:
        """Let the visitor choose: "I meant the lamp" and "keep the lamp" name the same item."""
        question = self.question
        self._task.begin(question.text)
        ranking = await routing.rank(question, self.toolbox, self.paste_tools, self.picker)
        lookups = self.toolbox.lookups(question)
        choices = [call_choice(tool, call, question, lookups) for call in (new, old)]
        choices += ranking.alternatives_to(tool, question)
        return ranking.with_best_page(Done(question.say("ask.offer"), "clarify", choices=choices))

    async def _wants_another_write(self, tool: Tool) -> bool:
        question = self.question
        scores = await asyncio.to_thread(self.toolbox.scores, question.text, question.tool_access)
        best_write = max((scores[name] for name in scores if self._tools[name].writes), default=0)
        return best_write >= max(scores.get(tool.name, 0) + routing.MIN_LEAD, routing.MIN_SCORE)
