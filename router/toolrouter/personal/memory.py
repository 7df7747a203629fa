"""Remembering, recalling and forgetting what the owner says about themselves, as tools."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from toolrouter.conversation import ToolResult
from toolrouter.conversations import OWNER, Conversations
from toolrouter.errors import ToolError
from toolrouter.events import Choice, Done, Result, Step
from toolrouter.personal.erasing import Eraser
from toolrouter.personal.facts import Fact, FactMatch, Facts
from toolrouter.question import Question
from toolrouter.registry.loading import as_tool
from toolrouter.registry.tool import Tool, tool
from toolrouter.store import Store

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder

MAX_FACT_CHARS = 500
# A fact bears on a text if it has this share of its keywords, or is this similar to it.
MIN_COVERED, MIN_SIMILARITY = 0.5, 0.45
_FACTS_FOR_CAPABLE, _FACTS_FOR_SMALL = 50, 3
_ORDER_TO_REMEMBER = re.compile(
    r"(?:please |can you )?(?:remember|note|keep in mind|don['’]t forget)(?: that|[:,])? "
    r"|(?:请|帮我)?记(?:住|一下|下)[:：，, ]?",
    re.IGNORECASE,
)
EraseRecords = Callable[[Callable[[str], bool]], Awaitable[object]]


class Memory:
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
        """The facts that a model is told with a question. It blocks."""
        if is_capable:
            matches = self.facts.find(question.text[:MAX_FACT_CHARS], self._embedder())
            facts = [match.fact for match in matches[:_FACTS_FOR_CAPABLE]]
        else:
            facts = [match.fact for match in self.related(question.text)[:_FACTS_FOR_SMALL]]
        lines = _lines(sorted(facts, key=lambda fact: fact.id))
        text = f"The user has told you these facts, the latest last:\n{lines}"
        return [ToolResult("list_facts", {}, text, trusted=True, evidence=True)] if facts else []

    def related(self, text: str) -> list[FactMatch]:
        """The facts that bear on a text, the nearest first. It blocks."""
        matches = self.facts.find(text[:MAX_FACT_CHARS], self._embedder())
        return [m for m in matches if m.covered >= MIN_COVERED or m.similarity >= MIN_SIMILARITY]

    def ask_about_older(self, question: Question, step: Step) -> Done | None:
        """After a fact is kept, offer to forget those that it may contradict. It blocks."""
        told = statement(str(step.args["fact"]))
        older = [match.fact for match in self.related(told) if match.fact.text != told][:3]
        if not older:
            return None
        choices = [
            Choice(
                label=question.say("memory.forget", fact=fact.text),
                tool="forget",
                args={"fact_id": fact.id},
            )
            for fact in older
        ]
        return Done(f"{step.text} {question.say('memory.outdated')}", "clarify", choices=choices)

    async def forget(self, facts: list[Fact]) -> None:
        """Delete the facts, and erase them from the owner's conversations and records."""
        await asyncio.to_thread(self.facts.remove, facts)
        eraser = await asyncio.to_thread(Eraser, facts)
        for conversation in await self._conversations.recent(OWNER, limit=-1):
            if await asyncio.to_thread(eraser.erase, conversation):
                await self._conversations.save(conversation)
        if self._erase_records:
            await self._erase_records(eraser.is_in)
        await self._store.compact()

    def tools(self) -> list[Tool]:
        @tool(personal=True, sensitive=True)
        def remember(
            fact: Annotated[str, Field(description="one fact, in the user's own words")],
            question: Question,
        ) -> Result:
            """Remember something about the user for later conversations. / 记住一件事。

            If it makes an older fact untrue, also call `forget` on that one.
            """
            if len(fact) > MAX_FACT_CHARS:
                raise ToolError(question.say("memory.long", count=MAX_FACT_CHARS))
            self.facts.add(statement(fact))
            return Result(question.say("memory.kept", facts=f"“{statement(fact)}”"), final=True)

        @tool(personal=True)
        def recall(query: str, question: Question) -> Result:
            """Look up a remembered fact. / 查找记住的事。"""
            matches = self.related(query)
            best = max((match.covered + match.similarity for match in matches), default=0)
            facts = [m.fact for m in matches if m.covered + m.similarity > best - 0.25][:10]
            # The latest comes first, since it may have overtaken the others.
            told = ", ".join(f"“{fact.text}”" for fact in sorted(facts, key=lambda f: -f.id))
            return Result(told and question.say("memory.recalled", facts=told), final=True)

        @tool(
            personal=True,
            max_chars=8000,
            examples=[
                *("What do you remember about me?", "What do you know about me?"),
                *("List everything I told you", "你记得我什么？", "你都知道我哪些事？"),
            ],
        )
        def list_facts(question: Question) -> Result:
            """List the remembered facts. / 列出记住的事。"""
            lines = _lines(self.facts.all()[::-1])
            key = "memory.listed" if lines else "memory.empty"
            return Result(question.say(key, facts=lines), final=True)

        @tool(
            personal=True,
            writes=True,
            timeout=120,
            lookups={"fact_id": "list_facts"},
            examples=["Forget where I live", "Forget that", "忘掉我的住址", "别再记我的生日了"],
        )
        async def forget(
            fact_id: Annotated[int, Field(description="fact / 记住的事")], question: Question
        ) -> Result:
            """Forget one fact. / 忘掉一件事。"""
            facts = [fact for fact in await asyncio.to_thread(self.facts.all) if fact.id == fact_id]
            if not facts:
                raise ToolError(question.say("memory.unknown"))
            await self.forget(facts)
            # The reply does not repeat the fact, or it would be back in the conversation.
            return Result(question.say("memory.forgot_one"), final=True)

        @tool(
            personal=True,
            writes=True,
            timeout=120,
            examples=["Forget everything", "Erase all you know about me", "忘掉所有事", "清空记忆"],
        )
        async def forget_everything(question: Question) -> Result:
            """Forget every fact. / 忘掉所有记住的事。"""
            await self.forget(facts := await asyncio.to_thread(self.facts.all))
            return Result(question.say("memory.forgot", count=len(facts)), final=True)

        return list(map(as_tool, (remember, recall, list_facts, forget, forget_everything)))


def statement(message: str) -> str:
    """A fact without the order to remember it."""
    order = _ORDER_TO_REMEMBER.match(message := " ".join(message.split()))
    return (message[order.end() if order else 0 :] or message).rstrip(".。!！")


def _lines(facts: list[Fact]) -> str:
    return "\n".join(f"- #{fact.id}: {fact.text}" for fact in facts)
