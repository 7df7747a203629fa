"""Keeping, recalling, listing and forgetting what the owner says about themselves.

It is plain code throughout: a small model would keep the wrong things and garble the right ones.
"""

import asyncio
import re

from toolrouter.events import Done, Result, Step
from toolrouter.personal import statements
from toolrouter.personal.erasing import ERASED, Traces, erase_everywhere
from toolrouter.personal.facts import Fact, Facts, Match
from toolrouter.personal.meaning import units
from toolrouter.question import Question
from toolrouter.service import Service

# The share of a question's words, or the cosine, at which a fact is its answer or bears on it.
SURE, RELATED = (0.8, 0.75), (0.5, 0.4)
_LISTED = 50
_LAST = "last_facts"  # In the conversation's notes: what "forget that" would mean.
_EVERYTHING = re.compile(
    r"(?:everything|all|it all|me)(?: (?:that )?(?:you (?:know|remember)|i(?:'ve| have)? "
    r"(?:told you|said)|facts|of it))?(?: about me)?|"
    r"(?:关于我的?|我的)?(?:一切|所有|全部)的?(?:事情?|信息|记忆)?吧?",
    re.I,
)
_POINTING = re.compile(
    r"\b(?:everything|all|facts?|thing|info|information|details?|last|please|remember)\b|关于|刚才|所有|一切|[这那][件条]?|事情?|信息",
    re.I,
)
_SAYS = {
    "kept": ("I will remember: {}.", "记住了：{}。"),
    "replaced": (" That replaces {}.", "它取代了{}。"),
    "recalled": ("You told me: {}.", "你告诉过我：{}。"),
    "listed": ("This is what I remember:\n{}", "我记得这些：\n{}"),
    "more": (
        "\n({} older ones: see `toolrouter memory`.)",
        "\n（更早的 {} 条请用 `toolrouter memory` 查看。）",
    ),
    "empty": ("I remember nothing about you yet.", "我还没有记住关于你的任何事。"),
    "forgot one": ("I have forgotten it.", "已经忘掉了。"),
    "forgot": ("I have forgotten {} facts.", "已经忘掉了 {} 条。"),
    "unknown": (
        "I found no such fact. Ask “What do you remember about me?” to see them all.",
        "没有找到这条记忆。可以问“你记得我什么？”来查看全部。",
    ),
    "long": (
        "That is over {} characters, too long to remember. Say it in a sentence.",
        "超过了 {} 个字，太长了，请用一句话来说。",
    ),
}


class Memory:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.facts = Facts(service.store)
        service.jobs.append(self._keep_embedding)

    async def command(self, question: Question) -> Done | None:
        last = question.notes.pop(_LAST, [])
        if (what := statements.to_forget(question.text)) is not None:
            return await self._forget(question, what, last)
        if what := statements.to_delete(question.text):
            held = await asyncio.to_thread(self.meant, what, surely=True)
            if held:
                return await self._forget(question, what, last)
        if statements.wants_list(question.text):
            return await self._list(question)

        told, more = statements.facts_in(question.text)
        if told and not more:
            return await self._keep(question, told)
        for text in told:  # Said in passing. A step would be taken for the answer's source.
            await asyncio.to_thread(self.facts.add, text)

        sure, related = await asyncio.to_thread(self.recall, question.text)
        if sure and not told:
            return _recalled(question, sure)
        question.background[:0] = [f"The user said: {fact.text}" for fact in related]
        return None

    async def instead_of_nothing(self, question: Question) -> Done | None:
        if told := statements.facts_in(question.text)[0]:
            return await self._keep(question, told)
        _, related = await asyncio.to_thread(self.recall, question.text)
        asks = related and statements.is_question(question.text)
        return _recalled(question, related) if asks else None

    def recall(self, text: str) -> tuple[list[Fact], list[Fact]]:
        """The facts that answer a question outright, and those that bear on it."""
        matches = self.facts.find(text, self._service.knowledge.embedder)
        if not statements.is_about_self(text):
            # "Where is Hangzhou?" is not answered by "I live in Hangzhou".
            own = re.compile(r"(?:i|we)\b|我(?!们?的)", re.I)
            matches = [m for m in matches if m.fact.meaning.about or not own.match(m.fact.text)]
            matches = [m for m in matches if m.covered >= RELATED[0]]
        sure = _reaching(matches, SURE) if statements.is_question(text) else []
        related = _reaching(matches, RELATED)
        if sure and sure[0].covered == 1:  # "What do I like?" has many answers.
            whole, asked = [m.fact for m in sure if m.covered == 1], units(text)
            # "I live in Oslo" gives the home that "I love my home" only mentions.
            giving = [fact for fact in whole if fact.meaning.topic.partition(" ")[0] in asked]
            return (giving or whole)[:10], [m.fact for m in related[:3]]
        best = [m for m in related if _score(m) > _score(related[0]) - 0.15]
        return [m.fact for m in sure[:1]], [m.fact for m in best[:3]]

    async def forget(self, facts: list[Fact]) -> Traces:
        await asyncio.to_thread(self.facts.remove, facts)
        traces = await asyncio.to_thread(Traces, facts)
        await erase_everywhere(self._service, traces)
        return traces

    def meant(self, words: str, surely: bool = False) -> list[Fact]:
        """The facts that some words name: all that hold every word, or else the clear best."""
        if _EVERYTHING.fullmatch(words):
            return self.facts.every()
        words = _POINTING.sub(" ", words)
        matches = self.facts.find(words, self._service.knowledge.embedder, most=100_000)
        whole = [match for match in matches if match.covered == 1]
        likely = [] if surely else _reaching(matches, (0.7, 0.6))[:1]
        return [match.fact for match in whole or likely]

    async def _keep(self, question: Question, told: list[str]) -> Done:
        if any(len(text) > statements.MAX_FACT for text in told):
            return _failed(question, "remember", _say(question, "long", statements.MAX_FACT))
        added = [await asyncio.to_thread(self.facts.add, text) for text in told]
        question.notes[_LAST] = [fact.id for fact, _ in added]
        text = _say(question, "kept", _quoted([fact for fact, _ in added]))
        if replaced := [old for new, older in added for old in older if old.text != new.text]:
            text += _say(question, "replaced", _quoted(replaced))
        return _said(question, "remember", text)

    async def _list(self, question: Question) -> Done:
        facts = await asyncio.to_thread(self.facts.every)
        if len(facts) == 1:
            question.notes[_LAST] = [facts[0].id]
        lines = "\n".join(f"- {fact.text}" for fact in facts[-_LISTED:])
        text = _say(question, "listed" if facts else "empty", lines)
        if len(facts) > _LISTED:
            text += _say(question, "more", len(facts) - _LISTED)
        return _said(question, "list", text)

    async def _forget(self, question: Question, words: str, last: list[int]) -> Done:
        if _EVERYTHING.fullmatch(words) or units(_POINTING.sub(" ", words)):
            facts = await asyncio.to_thread(self.meant, words)
        else:
            facts = [fact for fact in await asyncio.to_thread(self.facts.every) if fact.id in last]
        if not facts:
            return _failed(question, "forget", _say(question, "unknown"))
        # The reply does not repeat the fact, or it would be back in the conversation.
        text = _say(question, "forgot" if len(facts) > 1 else "forgot one", len(facts))
        traces = await asyncio.shield(self._service.spawn(self.forget(facts)))
        # This conversation is saved again when the answer ends, from these very objects.
        await asyncio.to_thread(traces.erase, question.transcript, question.notes)
        question.background.clear()
        if traces.within(question.text):
            question.text = ERASED
        return _said(question, "forget", text)

    async def _keep_embedding(self) -> None:
        """The embedder may load late, or be another than last time."""
        await asyncio.to_thread(self.facts.every)
        while self._service.settings.embedder != "none":
            busy = False
            if embedder := self._service.knowledge.embedder:
                busy = await asyncio.to_thread(self.facts.embed_some, embedder)
            await asyncio.sleep(0.05 if busy else 2)


def _score(match: Match) -> float:
    return match.covered + match.cosine


def _reaching(matches: list[Match], least: tuple[float, float]) -> list[Match]:
    return [match for match in matches if match.covered >= least[0] or match.cosine >= least[1]]


def _say(question: Question, what: str, detail: object = "") -> str:
    return _SAYS[what][question.language == "zh"].format(detail)


def _quoted(facts: list[Fact]) -> str:
    return ", ".join(f"“{fact.text}”" for fact in facts)


def _recalled(question: Question, facts: list[Fact]) -> Done:
    question.notes[_LAST] = [fact.id for fact in facts]
    return _said(question, "recall", _say(question, "recalled", _quoted(facts)))


def _said(question: Question, action: str, text: str) -> Done:
    question.emit(Step("memory", {"action": action}, Result(text, final=True)))
    return Done(text, "quoted")


def _failed(question: Question, action: str, why: str) -> Done:
    question.emit(Step("memory", {"action": action}, Result(why), ok=False))
    return Done(why, "clarify")
