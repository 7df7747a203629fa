"""The owner's own assistant without a capable model: memory, and notes in place of pages."""

import asyncio
from dataclasses import dataclass

from toolrouter.agent.intents import Intent
from toolrouter.agent.toolbox import Toolbox
from toolrouter.events import Call, Done, Step
from toolrouter.personal.memory import Memory
from toolrouter.question import Question

_NOTES = "search_files"
_ANSWERS_OUTRIGHT = 0.8  # The share of a question's keywords that a fact must hold.


@dataclass
class PersonalAssistant:
    tools: Toolbox
    memory: Memory | None

    async def call_for(self, question: Question, intent: Intent) -> Call | None:
        """The call that a message about the owner's memory asks for. It may lack arguments."""
        if not self.memory:
            return None
        if intent is Intent.REMEMBER and not question.is_asking:
            return Call("remember", {"fact": question.text})
        if intent is Intent.FORGET:
            scores = await asyncio.to_thread(self.tools.scores, question.text, question.reach)
            erasing = [name for name in scores if self.tools.offered(question)[name].writes]
            return Call(max(erasing, key=scores.__getitem__), {})
        matches = await asyncio.to_thread(self.memory.related, question.text)
        if any(match.covered >= _ANSWERS_OUTRIGHT for match in matches):
            return Call("recall", {"query": question.text})
        return None

    async def ending_after(self, question: Question, step: Step) -> Done | None:
        """The ending of a step that raises a question of its own."""
        if self.memory and step.tool == "remember":
            return await asyncio.to_thread(self.memory.ask_about_older, question, step)
        return None

    async def fallback(self, question: Question) -> Call | None:
        """A lookup in the notes or the memory that answers what no page does."""
        for name in (_NOTES, "recall"):
            if self.tools.named(name, question):
                step = await self.tools.peek(Call(name, {"query": question.text[:1000]}), question)
                # A query with no word to look for gets a list of the files, with no snippets.
                if step.found and (name != _NOTES or any(ref.snippet for ref in step.refs)):
                    return step.call
        return None
