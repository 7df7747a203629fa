"""What the button decider does differently for the owner: memory, notes and commands."""

import asyncio
import fnmatch
import re
from dataclasses import dataclass
from functools import cache

from toolrouter.agent.cards import tool_choice
from toolrouter.agent.intents import Intent
from toolrouter.agent.routing import MIN_SCORE
from toolrouter.agent.toolbox import MAX_QUERY_CHARS, Toolbox
from toolrouter.events import Call, Done, Step
from toolrouter.language.dates.grammar import time_phrases
from toolrouter.language.dates.times import without_times
from toolrouter.language.text import content_terms, normalize
from toolrouter.personal.facts import keywords
from toolrouter.personal.memory import Memory
from toolrouter.question import Question
from toolrouter.tools.tool import Tool

_NOTES = "search_files"
_CLEAR_TOOL_SCORE = 0.45  # A tool that scores this much is meant, whatever the memory holds.
# Routing alone starts none of these. They need an intent, or a word that their examples share.
_STARTED_BY_INTENT = ("remember", "recall", "forget", "forget_everything")
_STARTED_BY_CUE = ("list_facts", "run_command")  # And every tool for reminders.


@dataclass
class PersonalAssistant:
    tools: Toolbox
    memory: Memory | None
    allowed_commands: list[str]

    async def call_for(self, question: Question, intent: Intent) -> Call | None:
        """The call that needs no routing, if there is one. It may lack arguments."""
        last = question.conversation.last_call
        is_follow_up = intent is Intent.OTHER and not content_terms(question.text)  # "Who did it?"
        if last and last.tool == _NOTES and is_follow_up:
            return Call(_NOTES, last.args)
        return await asyncio.to_thread(self._call_for, question, intent)

    def may_start(self, tool: Tool, question: Question) -> bool:
        """Whether the best-scoring tool runs without a button. If not, the notes are searched."""
        if tool.name == "web_search":  # It sends the message out, so its exact phrase is needed.
            return any(normalize(phrase) in normalize(question.text) for phrase in tool.examples)
        if tool.name in _STARTED_BY_CUE or tool.store == "reminders":
            return not _cues(*tool.examples).isdisjoint(content_terms(question.text))
        return not (self.memory and tool.name in _STARTED_BY_INTENT)

    async def ending_after(self, question: Question, step: Step) -> Done | None:
        """After a fact is kept, offer to forget what it may contradict, or to set a reminder."""
        if not self.memory or step.tool != "remember":
            return None
        statement = step.args["statement"]
        choices = await asyncio.to_thread(self.memory.forget_choices, question, statement)
        text = f"{step.text} {question.say('memory.outdated')}" if choices else step.text
        if (tool := self.tools.named("set_reminder", question)) and _has_time(statement):
            choices.append(tool_choice(tool, {"request": statement}, question))
        return Done(text, "quoted", choices=choices or None)

    async def fallback(self, question: Question) -> Call | None:
        """A lookup in the notes or the memory that answers what no page does."""
        for name in (_NOTES, "recall"):
            if self.tools.named(name, question):
                call = Call(name, {"query": question.text[:MAX_QUERY_CHARS]})
                step = await self.tools.peek(call, question)
                # A query with no word to look for gets a list of the files, with no snippets.
                if step.found and (name != _NOTES or any(ref.snippet for ref in step.refs)):
                    return call
        return None

    def _call_for(self, question: Question, intent: Intent) -> Call | None:
        offered = self.tools.offered(question)
        if "run_command" in offered and (command := self._typed_command(question)):
            return Call("run_command", {"command": command})
        scores = self.tools.scores(question.text, question.tool_access)
        startable = [name for name in scores if self.may_start(offered[name], question)]
        clear = [name for name in startable if scores[name] >= _CLEAR_TOOL_SCORE]
        # The subject of a reminder may resemble any tool, so a weak score is enough for these.
        reminder_tools = [
            name
            for name in startable
            if offered[name].store == "reminders" and scores[name] >= MIN_SCORE
        ]
        candidates = clear if clear or intent is Intent.REMEMBER else reminder_tools
        best = max(candidates, key=scores.__getitem__, default="")
        if best == "set_reminder" and _has_time(question.text):
            return Call(best, {})
        if best in reminder_tools or not (memory := self.memory):
            return None
        if intent is Intent.REMEMBER and not question.is_asking:
            return Call("remember", {"statement": question.text})
        if intent is Intent.FORGET:
            # Any word that the examples of forgetting everything lack may name a fact.
            generic = keywords(", ".join(offered["forget_everything"].examples))
            names_a_fact = bool(keywords(question.text) - generic)
            if not names_a_fact and scores["forget_everything"] > scores["forget"]:
                return Call("forget_everything", {})
            question.conversation.focus = [] if names_a_fact else memory.just_shown(question)
            return Call("forget", {})
        if not best and any(match.has_every_keyword for match in memory.related(question.text)):
            return Call("recall", {"query": question.text})
        return None

    def _typed_command(self, question: Question) -> str:
        """The allowed command that ends the message, after no more than a word such as "run"."""
        cues = _cues(*self.tools.offered(question)["run_command"].examples)
        text = " ".join(question.text.replace("`", " ").split()).rstrip(".?!。？！")
        for pattern in self.allowed_commands:
            match = re.search(fnmatch.translate(pattern), text)
            if match and cues.issuperset(content_terms(text[: match.start()])):
                return match[0]
        return ""


def _has_time(text: str) -> bool:
    return any(phrase.fields.keys() & {"clock", "span"} for phrase in time_phrases(text))


@cache
def _cues(*examples: str) -> set[str]:
    """The terms that several of a tool's examples share. The others are only their subjects."""
    terms = [term for text in examples for term in set(content_terms(without_times(text)))]
    return {term for term in terms if terms.count(term) > 1}
