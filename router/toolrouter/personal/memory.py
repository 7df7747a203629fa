"""Remembering, recalling and forgetting what the owner says about themselves, as tools."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from toolrouter.conversation import OWNER, ToolResult
from toolrouter.errors import ToolError
from toolrouter.events import Choice, Result
from toolrouter.personal.erasing import Eraser
from toolrouter.personal.facts import Fact, FactMatch, Facts
from toolrouter.question import Question
from toolrouter.storage.conversations import Conversations
from toolrouter.storage.store import Store
from toolrouter.tools.loading import as_tool
from toolrouter.tools.tool import Tool, tool

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder

MAX_FACT_CHARS = 500
_FACTS_FOR_CAPABLE, _FACTS_FOR_SMALL = 50, 3
_MAX_RECALLED, _MAX_OFFERED = 10, 3
_RECALL_MARGIN = 0.1  # A fact that scores this close to the best is recalled with it.
_LEAD_IN = re.compile(
    r"^(?:please |can you )?(?:remember|note|keep in mind|don['’]t forget)(?: that|[:,])? "
    r"|^(?:请|帮我)?记(?:住|一下|下)[:：，, ]?(?=.)",
    re.IGNORECASE,
)
Statement = Annotated[str, Field(description="fact, in the user's own words / 要记住的事")]
FactId = Annotated[str, Field(description="fact / 记住的事")]
EraseRecords = Callable[[Callable[[str], bool]], Awaitable[object]]


class Memory:
    """Every method that is not async blocks."""

    def __init__(
        self,
        store: Store,
        conversations: Conversations,
        erase_records: EraseRecords | None,
        embedder: Callable[[], "Embedder | None"],
    ) -> None:
        self.facts = Facts(store)
        self._store, self._conversations = store, conversations
        self._erase_records, self._embedder = erase_records, embedder

    def for_model(self, question: Question, is_capable: bool) -> list[ToolResult]:
        """The facts that a model is told with a question."""
        if is_capable:
            matches = self._rank(question.text)[:_FACTS_FOR_CAPABLE]
        else:
            matches = self.related(question.text)[:_FACTS_FOR_SMALL]
        facts = sorted((match.fact for match in matches), key=lambda fact: fact.id)
        text = f"The user has told you these facts, the latest last:\n{_listing(facts)}"
        return [_as_evidence(text)] if facts else []

    def related(self, text: str) -> list[FactMatch]:
        """The facts that bear on a text, the nearest first."""
        return [match for match in self._rank(text) if match.is_related]

    def recall(self, query: str) -> list[FactMatch]:
        """The facts that answer a query and any that may have replaced them, the latest first."""
        if not (matches := self.related(query)):
            return []
        best = matches[0]
        alike = {match.fact for match in self.related(best.fact.text)}
        recalled = [
            match
            for match in matches
            if match.has_every_keyword
            or match.score > best.score - _RECALL_MARGIN
            or (match.fact in alike and match.fact.id > best.fact.id)
        ]
        return sorted(recalled[:_MAX_RECALLED], key=lambda match: -match.fact.id)

    def just_shown(self, question: Question) -> list[str]:
        """The codes of the facts that the last reply kept or recalled, for "forget that"."""
        results = [result for turn in question.conversation.turns[-1:] for result in turn.results]
        shown = " ".join(r.text for r in results if r.tool in ("remember", "recall"))
        return [fact.code for fact in self.facts.all() if _quoted([fact.text]) in shown]

    def forget_choices(self, question: Question, statement: str) -> list[Choice]:
        """Buttons to forget the older facts that a statement may contradict."""
        text = _without_lead_in(statement)
        others = [match for match in self._rank(text) if match.fact.text != text]
        # Words alone cannot tell that "I moved to Oslo" bears on "I live in Rome".
        by_meaning = any(match.similarity for match in others)
        older = [m.fact for m in others if m.is_related or not by_meaning][:_MAX_OFFERED]
        if older:  # The card that a button leads to quotes its fact from this.
            question.results.append(_as_evidence(_listing(older)))
        choices = []
        for fact in older:
            label = question.say("memory.forget", fact=fact.text)
            choices.append(Choice(label=label, tool="forget", args={"fact_id": fact.code}))
        return choices

    async def forget(self, facts: list[Fact]) -> None:
        """Erase the facts from the owner's conversations, cards and records, and delete them."""
        eraser = await asyncio.to_thread(Eraser, facts)
        for conversation in reversed(await self._conversations.recent(OWNER, limit=-1)):
            if await asyncio.to_thread(eraser.erase_conversation, conversation):
                await self._conversations.save(conversation)
        await self._store.run(eraser.erase_actions)
        if self._erase_records:
            await self._erase_records(eraser.is_in)
        # The facts go last, so that forgetting can be repeated if it is interrupted.
        await asyncio.to_thread(self.facts.remove, facts)
        await self._store.compact()

    def tools(self) -> list[Tool]:
        @tool(personal=True, sensitive=True, examples=_REMEMBER_EXAMPLES)
        def remember(statement: Statement, question: Question) -> Result:
            """Remember a fact. / 记住一件事。

            Call it whenever the user tells you something lasting about themselves. If that makes
            an older fact untrue, call `forget` on that one in the same reply.
            """
            if len(statement) > MAX_FACT_CHARS:
                raise ToolError(question.say("memory.long", count=MAX_FACT_CHARS))
            if not (text := _without_lead_in(statement)):
                raise ToolError(question.say("memory.blank"))
            self.facts.add(text)
            return Result(question.say("memory.kept", facts=_quoted([text])), final=True)

        @tool(personal=True, examples=_RECALL_EXAMPLES)
        def recall(query: str, question: Question) -> Result:
            """Look up a remembered fact. / 查找记住的事。

            It is needed only if the facts that you were given lack the answer.
            """
            if not (matches := self.recall(query)):
                return Result("")
            text = question.say("memory.recalled", facts=_quoted([m.fact.text for m in matches]))
            if not any(match.is_answer for match in matches):
                text = f"{question.say('answer.nearest')}\n\n{text}"
            return Result(text, final=True)

        @tool(personal=True, max_chars=8000, examples=_LIST_EXAMPLES)
        def list_facts(question: Question) -> Result:
            """List the remembered facts. / 列出记住的事。"""
            listing = _listing(self.facts.all()[::-1])
            key = "memory.listed" if listing else "memory.empty"
            return Result(question.say(key, facts=listing), final=True)

        erasing = {"personal": True, "writes": True, "timeout": 120}

        @tool(**erasing, lookups={"fact_id": "list_facts"}, examples=_FORGET_EXAMPLES)
        async def forget(fact_id: FactId, question: Question) -> Result:
            """Forget a fact. / 忘掉一件事。"""
            facts = await asyncio.to_thread(self.facts.all)
            if not (named := [fact for fact in facts if fact.code == fact_id.upper()]):
                raise ToolError(question.say("memory.unknown"))
            await self.forget(named)
            # The reply does not repeat the fact, or it would be back in the conversation.
            return Result(question.say("memory.forgot_one"), final=True)

        @tool(**erasing, examples=_FORGET_ALL_EXAMPLES)
        async def forget_everything(question: Question) -> Result:
            """Forget every fact. / 忘掉所有记住的事。"""
            await self.forget(facts := await asyncio.to_thread(self.facts.all))
            key = "memory.forgot_one" if len(facts) == 1 else "memory.forgot"
            return Result(question.say(key, count=len(facts)), final=True)

        return list(map(as_tool, (remember, recall, list_facts, forget, forget_everything)))

    def _rank(self, text: str) -> list[FactMatch]:
        return self.facts.rank(text[:MAX_FACT_CHARS], self._embedder())


_REMEMBER_EXAMPLES = ("Remember that", "I am", "I have moved", "My car is blue", "记住我是学生")
_RECALL_EXAMPLES = (
    "Do you remember my address?",
    "Remind me what my code is",
    "Where do I work?",
    "When is my birthday?",
    "你记得我的生日吗？",
    "我在哪里上班？",
)
_LIST_EXAMPLES = (
    "What do you remember about me?",
    "What do you know about me?",
    "List all the facts that you remember",
    "Which facts do you know?",
    "你记得我什么？",
    "你记得我的哪些事，知道多少？",
    "你都知道我什么？",
)
_FORGET_EXAMPLES = ("Forget that", "Erase it", "Forget about my job", "忘掉吧", "删掉我的住址")
_FORGET_ALL_EXAMPLES = (
    "Forget everything that I told you",
    "Erase all the facts you know about me",
    "Clear your memory, delete or wipe all you remember",
    "忘掉一切",
    "全部忘掉，忘记关于我的所有事",
    "清空记忆，删除所有的事情和信息",
)


def _without_lead_in(statement: str) -> str:
    """With no model to pick out the fact, it arrives behind words such as "remember that"."""
    return _LEAD_IN.sub("", " ".join(statement.split())).rstrip(".。!！?？")


def _as_evidence(listing: str) -> ToolResult:
    return ToolResult("list_facts", {}, listing, trusted=True, evidence=True)


def _listing(facts: list[Fact]) -> str:
    return "\n".join(f"- {fact.code}: {fact.text}" for fact in facts)


def _quoted(texts: list[str]) -> str:
    return ", ".join(f"“{text}”" for text in texts)
