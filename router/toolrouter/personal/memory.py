"""Keeping, recalling, listing and forgetting what the owner says about themselves.

It is plain code throughout: a small model would keep the wrong things and garble the right ones.
"""

import asyncio

from toolrouter.arguments.identifiers import mentions
from toolrouter.events import Done, Result, Step
from toolrouter.glossary import clauses, has, is_asked, is_question, less, opens_with, pattern
from toolrouter.personal.erasing import ERASED, Traces, erase_everywhere
from toolrouter.personal.facts import Fact, FactMatch, Facts
from toolrouter.personal.meaning import meaning
from toolrouter.personal.statements import MAX_FACT, Told, facts_in
from toolrouter.question import Question
from toolrouter.reading import Act
from toolrouter.said import Said
from toolrouter.service import Service

# The share of a question's words, or the likeness, at which a fact is its answer or bears on it.
SURE, RELATED = (0.8, 0.75), (0.5, 0.4)
_LISTED = 50
_SHOWN = "last_facts"  # In the conversation's notes: what "forget that" would mean,
_PROPOSED = "proposed_facts"  # and what a yes would do.
_ORDERS = (Act.FORGET, Act.FORGET_ALL, Act.REQUEST)


class Memory:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.facts = Facts(service.store)

    async def command(self, question: Question, said: Said) -> Done | None:
        every = await asyncio.to_thread(self.facts.every)
        shown, proposed = question.notes.pop(_SHOWN, None), question.notes.pop(_PROPOSED, None)
        if proposed and await self._agrees(said, proposed["erase"]):
            doomed = [fact for fact in every if fact.id in proposed["erase"]]
            return await self._change(question, proposed["keep"], doomed)
        if proposed and said.act is Act.REFUSE:
            return _said(question, "list", "unchanged")
        if said.plainly(Act.LIST_FACTS):
            return _listing(question, every)
        told = await asyncio.to_thread(facts_in, question.text, said.reading, self._service.reader)
        if told.facts and not told.more:
            return await self._keep(question, told, every)
        if done := await self._order_to_forget(question, said, every, shown or []):
            return done
        last = [fact for fact in every if [fact.id] == shown]
        if last and not told.facts and (mended := _mended(last[0].text, said)):
            return _propose(question, [mended], last)
        for text in told.facts:  # Said in passing, so it replaces nothing.
            await asyncio.to_thread(self.facts.add, text, [f for f in every if f.text == text])
        sure, related = await asyncio.to_thread(self.recall, said.request)
        if sure and not told.facts and said.act in (Act.ASK, Act.LOOKUP, Act.TELL):
            return _recalled(question, sure)
        if said.act is Act.LOOKUP and (proposed or shown is not None):  # "Is it gone?"
            return _listing(question, every)
        question.background[:0] = [f"The user said: {fact.text}" for fact in related]
        return None

    async def last_resort(self, question: Question) -> Done | None:
        related = (await asyncio.to_thread(self.recall, question.text[:MAX_FACT]))[1]
        return _recalled(question, related) if related else None

    def withdraw_stale(self, question: Question) -> None:
        """A yes counts only straight after our question, whichever rule answered meanwhile."""
        if question.notes.get(_PROPOSED, {}).get("by") != question.id:
            question.notes.pop(_PROPOSED, None)

    def recall(self, text: str) -> tuple[list[Fact], list[Fact]]:
        """The facts that answer a question outright, and those that bear on it."""
        matches = self.facts.find(less(text, "recalling"), self._service.search.embedder)
        if not has(text, "self"):  # "Where is Oslo?" is not answered by "I live in Oslo".
            matches = [m for m in matches if m.covered >= RELATED[0] and not m.fact.meaning.is_own]
        sure, related = _reaching(matches, SURE), _reaching(matches, RELATED)
        whole = [match.fact for match in sure if match.covered == 1]  # "What do I like?"
        best = [match.fact for match in related if match.score > related[0].score - 0.15]
        return whole[:10] or [match.fact for match in sure[:1]], best[:3]

    def named(self, words: str) -> list[Fact]:
        """The facts that hold all that some words name."""
        return [match.fact for match in self.facts.find(words) if match.covered == 1]

    async def forget(self, facts: list[Fact]) -> Traces:
        await asyncio.to_thread(self.facts.remove, facts)
        traces = await asyncio.to_thread(Traces, facts)
        await erase_everywhere(self._service, traces)
        return traces

    async def _agrees(self, said: Said, doomed: list[int]) -> bool:
        """A plain yes, or the order given again for the same fact: "right, delete the code"."""
        text = said.request
        if is_asked(text) or has(text, "sparing") or said.act is Act.REFUSE:
            return False
        if not has(text, "erasing"):
            return said.plainly(Act.AGREE)
        if not (words := _leftover(_order_in(text))):
            first = await self._service.reader.read(clauses(text)[0])
            return any(each.act is Act.AGREE and each.plain for each in (said.reading, first))
        near = _reaching(await asyncio.to_thread(self.facts.find, words), RELATED)
        return not has(text, "not", "self") and [match.fact.id for match in near] == doomed

    async def _keep(self, question: Question, told: Told, every: list[Fact]) -> Done:
        if any(len(text) > MAX_FACT for text in told.facts):
            return _said(question, "remember", "long", ok=False, count=MAX_FACT)
        news = [meaning(text) for text in told.facts]
        if not (news[0].topic or has(told.facts[0], "not")) and (
            known := await asyncio.to_thread(self.named, " ".join(told.facts))
        ):  # "Don't forget the door code" tells nothing new.
            return _recalled(question, known)
        anew = has(question.text, "anew")
        pairs = [
            (new, old)
            for new in news
            for old in every
            if new.rivals(sense := old.meaning) or new == sense or (anew and sense.is_named_by(new))
        ]
        rivals = list({old.id: old for _, old in pairs}.values())
        clear = told.plain and all(
            new.rivals(old.meaning) and (anew or new.replaces(old.meaning)) for new, old in pairs
        )
        if clear or all(new == old.meaning for new, old in pairs):
            return await self._change(question, told.facts, rivals)
        # A plain fact is kept whatever the reply, unless it would be a second name.
        if not told.plain or any(new.topic == "name" and new.is_own for new, _ in pairs):
            return _propose(question, told.facts, rivals)
        kept = await self._change(question, told.facts, [])
        asking = _propose(question, [], rivals)
        return Done(f"{kept.text} {asking.text}", "clarify", changed=True)

    async def _order_to_forget(
        self, question: Question, said: Said, every: list[Fact], shown: list[int]
    ) -> Done | None:
        """Only a plain order that names one fact erases at once. Anything less asks first."""
        text, ordered = said.request, said.act in (Act.FORGET, Act.FORGET_ALL)
        erasing = has(text, "erasing") and not has(text, "reminder")
        is_open = not (said.reading.plain or said.is_question)
        if not (ordered or (erasing and (said.act in (*_ORDERS, Act.REFUSE) or is_open))):
            return None
        order = _order_in(text)
        if has(less(order, "erasing"), "not") and not has(text, "sparing"):
            return None
        words, everything = _leftover(text), said.act is Act.FORGET_ALL
        last = [fact for fact in every if fact.id in shown]
        plain = erasing and said.act in _ORDERS and not is_asked(text)
        plain &= opens_with(text, "ordering") and bool(words or (ordered and said.reading.plain))
        head, *kept = pattern("sparing").split(text, 1)
        if kept and has(head, "erasing") and (name := _leftover(_order_in(head))):
            doomed, plain = await asyncio.to_thread(self.named, name), False
        elif sparing := [each for each in clauses(text) if has(each, "sparing")]:
            spared = await asyncio.to_thread(self.named, _leftover(less(sparing[0], "sparing")))
            rest = [fact for fact in every if fact not in spared] if spared else []
            doomed, plain = rest if has(text, "every") else rest[-1:], False
        elif not words:
            doomed = every if everything else last
        elif not (doomed := await asyncio.to_thread(self.named, words)):
            near = await asyncio.to_thread(self.facts.find, words, self._service.search.embedder)
            doomed, plain = [match.fact for match in _reaching(near, (0.5, 0.6))[:1]], False
            if not doomed and erasing:
                words = _leftover(less(order, "polite"))
                doomed = await asyncio.to_thread(self.named, words) if words else last
        if not doomed:
            meant = ordered and erasing and words  # "Forget it" may be about a reminder.
            return _said(question, "forget", "unknown", ok=False) if meant else None
        if plain and (len(doomed) == 1 or not words):
            return await self._change(question, [], doomed)
        return _propose(question, [], doomed)

    async def _change(self, question: Question, texts: list[str], doomed: list[Fact]) -> Done:
        """Keep the texts in place of the doomed facts. With no texts, erase them everywhere."""
        question.notes[_SHOWN] = []
        if texts:
            added = [await asyncio.to_thread(self.facts.add, text, doomed) for text in texts]
            question.notes[_SHOWN] = [fact.id for fact in added]
            older = _quoted([fact.text for fact in doomed if fact.text not in texts])
            key = "replaced" if older else "kept"
            return _said(question, "remember", key, facts=_quoted(texts), older=older)
        traces = await asyncio.shield(self._service.spawn(self.forget(doomed)))
        # This conversation is saved again when the answer ends, from these very objects.
        await asyncio.to_thread(traces.erase, question.transcript, question.notes)
        question.background.clear()
        # The reply does not repeat the fact, or it would be back in the conversation.
        key = "forgot_one" if len(doomed) == 1 else "forgot"
        done = _said(question, "forget", key, count=len(doomed))
        if traces.within(question.text):
            question.text = ERASED
        return done


def _mended(fact: str, said: Said) -> str:
    """The fact just shown, if the reply is little more than another value for its one number."""
    match mentions(fact), mentions(said.request):
        case [old], [new] if old.shape == new.shape and old.key != new.key and old.text in fact:
            is_short = len(meaning(said.request).terms - meaning(fact).terms) <= 4
            if is_short and not is_question(said.request) and not has(said.request, "reminder"):
                return fact.replace(old.text, new.text)
    return ""


def _order_in(text: str) -> str:
    """The clauses that say to erase. The others agree, or give a reason."""
    return " ".join(each for each in clauses(text, "but") if has(each, "erasing")) or text


def _leftover(text: str) -> str:
    """The words of an order to forget that name a fact, if any do."""
    words = less(text, "erasing", "recalling", "memory")
    return words if meaning(words).terms or meaning(words).asks else ""


def _reaching(matches: list[FactMatch], least: tuple[float, float]) -> list[FactMatch]:
    return [match for match in matches if match.covered >= least[0] or match.likeness >= least[1]]


def _propose(question: Question, texts: list[str], doomed: list[Fact]) -> Done:
    question.notes[_PROPOSED] = {"by": question.id, "keep": texts, "erase": [f.id for f in doomed]}
    older = _quoted([fact.text for fact in doomed])
    key = "replace" if texts else "erase" if len(doomed) <= 5 else "erase_many"
    text = question.say(f"memory.{key}", facts=_quoted(texts), older=older, count=len(doomed))
    return Done(text, "clarify")


def _listing(question: Question, facts: list[Fact]) -> Done:
    question.notes[_SHOWN] = [facts[0].id] if len(facts) == 1 else []
    lines = [f"- {fact.text}" for fact in facts[-_LISTED:]]
    if len(facts) > _LISTED:
        lines.append(question.say("memory.more", count=len(facts) - _LISTED))
    return _said(question, "list", "listed" if facts else "empty", facts="\n".join(lines))


def _recalled(question: Question, facts: list[Fact]) -> Done:
    question.notes[_SHOWN] = [fact.id for fact in facts]
    return _said(question, "recall", "recalled", facts=_quoted([fact.text for fact in facts]))


def _quoted(texts: list[str]) -> str:
    return ", ".join(f"“{text}”" for text in texts)


def _said(question: Question, action: str, key: str, ok: bool = True, **values: object) -> Done:
    text = question.say(f"memory.{key}", **values)
    question.emit(Step("memory", {"action": action}, Result(text, final=ok), ok=ok))
    changed = ok and action in ("remember", "forget")
    return Done(text, "quoted" if ok else "clarify", changed=changed or None)
