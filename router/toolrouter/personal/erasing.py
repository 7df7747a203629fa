"""Taking a forgotten fact out of everything that quoted it."""

import asyncio
import re
from collections.abc import Iterable

from toolrouter.conversations import OWNER, Conversations
from toolrouter.events import Json, Message
from toolrouter.glossary import has
from toolrouter.personal.facts import Fact
from toolrouter.personal.meaning import meaning
from toolrouter.personal.summaries import SUMMARY
from toolrouter.reading.numbers import in_digits
from toolrouter.service import Service
from toolrouter.text import terms

ERASED = "[forgotten]"
_SENTENCE = re.compile(r"[^\n.!?。！？]+[.!?。！？”]*")


class Traces:
    """Recognises the forgotten facts in other words, by what is particular to each: "Hangzhou"."""

    def __init__(self, facts: Iterable[Fact]) -> None:
        self._texts = [text for fact in facts for text in (fact.text, *fact.earlier)]
        self._marks = [_particular(text) for text in self._texts]

    def within(self, text: str) -> bool:
        found = set(terms(in_digits(text)))
        found |= {character for term in found if not term.isascii() for character in term}
        return any(mark and mark <= found for mark in self._marks) or any(
            each in text for each in self._texts
        )

    def erase(self, turns: list[Message], notes: Json) -> bool:
        """Erase in place, and say whether anything changed.

        An exchange in which nobody speaks of the person, such as one on Hangzhou's history, stays.
        """
        changed, asked = False, ""
        for turn in turns:
            before = text = turn["content"]
            asked = before if turn["role"] == "user" else asked
            if self.within(text):
                if has(f"{asked} {text}", "self", "you") or any(
                    t in asked + text for t in self._texts
                ):
                    text = _SENTENCE.sub(lambda m: ERASED if self.within(m[0]) else m[0], text)
                    text = ERASED if self.within(text) else text
                changed |= text != before
                turn["content"] = text
        for key in list(notes):
            if (key == SUMMARY and changed) or self.within(str(notes[key])):
                del notes[key]  # A summary is made again, from what is left.
                changed = True
        return changed


async def erase_everywhere(service: Service, traces: Traces) -> None:
    await _erase_conversations(service.conversations, traces)
    if records := service.records:
        await records.erase(traces.within)
    await service.store.compact()


async def _erase_conversations(conversations: Conversations, traces: Traces) -> None:
    for each in await conversations.recent(OWNER, limit=-1):
        if await asyncio.to_thread(traces.erase, each.turns, each.notes):
            await conversations.save(each)


def _particular(text: str) -> set[str]:
    """The words of its value: not those that name whose it is, nor those of any such fact."""
    sense = meaning(text)
    return set(sense.particular - sense.whose or sense.terms)
