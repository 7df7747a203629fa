"""Erasing forgotten facts from the conversations and cards that repeated them."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

import orjson

from toolrouter.agent.identifiers import codes_in, contains_token
from toolrouter.agent.intents import Intent, examples
from toolrouter.conversation import Conversation, Task
from toolrouter.events import strings
from toolrouter.language.text import content_terms, split_sentences
from toolrouter.personal.facts import Fact
from toolrouter.storage.store import Database

ERASED = "[forgotten]"
_PRONOUN = re.compile(r"\b(?:i|me|my|mine|we|our|you|your|user)\b|[我你您]", re.IGNORECASE)
_OWNERS_ACTIONS = """SELECT key, body FROM actions WHERE replace(key, ':outcome', '') IN
    (SELECT key FROM actions WHERE json_extract(body, '$.person') = 'owner')"""


class Eraser:
    """Recognises facts even when reworded, by their distinctive terms, such as "Hangzhou"."""

    def __init__(self, facts: Iterable[Fact]) -> None:
        self._texts = [text for fact in facts for text in (fact.text, *fact.earlier)]
        self._codes = [code for text in self._texts for code in codes_in(text)]
        term_sets = [set(content_terms(text)) for text in self._texts]
        self._term_sets = [(terms - _common_terms()) or terms for terms in term_sets]

    def is_in(self, text: str) -> bool:
        found = set(content_terms(text))
        is_reworded = any(len(terms & found) * 2 > len(terms) for terms in self._term_sets)
        return is_reworded or self._is_quoted_in(text)

    def erase_conversation(self, conversation: Conversation) -> bool:
        """Erase in place, and say whether anything changed."""
        before, message = repr(conversation), None
        for turn in conversation.turns:
            exchange = [message, turn] if message and turn.role != "user" else [turn]
            message = turn if turn.role == "user" else None
            text = " ".join(part.content for part in exchange)
            # An answer from a page on Hangzhou's history says nothing of the person, and stays.
            if turn.trusted or _PRONOUN.search(text) or self._is_quoted_in(text):
                for part in exchange:
                    part.content = self._redact(part.content)
        for results in (conversation.older_results, *(turn.results for turn in conversation.turns)):
            results[:] = [result for result in results if not self._is_in_value(result)]
        for card in conversation.cards:
            if self._is_in_value([card.args, card.queued]):
                card.args, card.queued = {}, []
        pending = [conversation.task, conversation.choices, conversation.withdrawn]
        if self._is_in_value([pending, conversation.focus]):
            conversation.task, conversation.choices = Task(), []
            conversation.withdrawn, conversation.focus = [], []
        if repr(conversation) != before or self._is_in_value(conversation.summary):
            conversation.summary = None  # It is made again from what is left.
        return repr(conversation) != before

    def erase_actions(self, db: Database) -> None:
        """Delete the cards and outcomes that hold a fact. Verdicts stay, so no write runs again."""
        for key, body in db.execute(_OWNERS_ACTIONS).fetchall():
            action = orjson.loads(body)
            if self._is_in_value([action.get(name) for name in ("args", "text", "about")]):
                db.execute("DELETE FROM actions WHERE key = ?", [key])

    def _redact(self, text: str) -> str:
        if not self.is_in(text):
            return text
        for sentence in filter(self.is_in, split_sentences(text)):
            text = text.replace(sentence.strip(), ERASED)
        return ERASED if self.is_in(text) else text

    def _is_in_value(self, value: object) -> bool:
        return self.is_in("\n".join(strings(orjson.loads(orjson.dumps(value)))))

    def _is_quoted_in(self, text: str) -> bool:
        has_code = any(contains_token(text, code) for code in self._codes)
        return has_code or any(fact in text for fact in self._texts)


@cache
def _common_terms() -> frozenset[str]:
    """The terms that many facts share, such as "live" and "allergic"."""
    texts = [*examples()[Intent.REMEMBER], *examples()[Intent.FORGET]]
    counts = Counter(term for text in texts for term in set(content_terms(text)))
    return frozenset(term for term, count in counts.items() if count > 1)
