"""Taking a forgotten fact out of everything that quoted it."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

from toolrouter.agent.intents import Intent, examples
from toolrouter.conversation import Conversation, Task
from toolrouter.events import strings
from toolrouter.personal.facts import Fact, keywords
from toolrouter.text import split_sentences

ERASED = "[forgotten]"
_PRONOUN = re.compile(r"\b(?:i|me|my|mine|we|our|you|your|user)\b|[我你您]", re.IGNORECASE)


class Eraser:
    """Recognises forgotten facts in other words, by what is particular to each: "Hangzhou"."""

    def __init__(self, facts: Iterable[Fact]) -> None:
        self._texts = [text for fact in facts for text in (fact.text, *fact.earlier)]
        self._marks = [keywords(text) - _usual_words() or keywords(text) for text in self._texts]

    def is_in(self, text: str) -> bool:
        found = keywords.__wrapped__(text)
        return any(mark and mark <= found for mark in self._marks) or self._is_quoted_in(text)

    def erase(self, conversation: Conversation) -> bool:
        """Erase in place, and say whether anything changed.

        An exchange in which nobody speaks of the person, such as one on Hangzhou's history, stays.
        """
        before, asked = repr(conversation), ""
        for turn in conversation.turns:
            asked = turn.content if turn.role == "user" else asked
            exchange = f"{asked} {turn.content}"
            if _PRONOUN.search(exchange) or self._is_quoted_in(exchange):
                turn.content = self._without(turn.content)
        for results in (conversation.older_results, *(t.results for t in conversation.turns)):
            results[:] = [
                r for r in results if not self.is_in(" ".join([r.text, *strings(r.args)]))
            ]
        for card in conversation.cards:
            card.args = {} if self.is_in(" ".join(strings(card.args))) else card.args
        if self.is_in(repr([conversation.task, conversation.choices, conversation.withdrawn])):
            conversation.task, conversation.choices, conversation.withdrawn = Task(), [], []
        if repr(conversation) == before and not self.is_in(repr(conversation.summary)):
            return False
        conversation.summary = None  # It is made again from what is left.
        return True

    def _without(self, text: str) -> str:
        if not self.is_in(text):
            return text
        sentences = split_sentences(text)
        text = "".join(s.replace(s.strip(), ERASED) if self.is_in(s) else s for s in sentences)
        return ERASED if self.is_in(text) else text

    def _is_quoted_in(self, text: str) -> bool:
        return any(fact in text for fact in self._texts)


@cache
def _usual_words() -> frozenset[str]:
    """Those that many facts share, such as "live" and "allergic"."""
    groups = examples()
    texts = [*groups[Intent.REMEMBER], *groups[Intent.FORGET]]
    counts = Counter(word for text in texts for word in keywords(text))
    return frozenset(word for word, count in counts.items() if count > 1)
