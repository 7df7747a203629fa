"""What is known for sure: the visitor's words, and what tools have lately reported."""

from dataclasses import dataclass
from functools import cached_property

from toolrouter.actions.identifiers import Mention, holds, keys_in, leaves, mentions
from toolrouter.events import Json
from toolrouter.question import Question
from toolrouter.registry import SEARCH

_KEPT_LOOKUPS = 5
_RECENT_TURNS = 10


@dataclass
class Lookup:
    tool: str
    args: Json
    text: str
    guessed: list[str]  # The model's own inventions, which a result may echo.

    @cached_property
    def mentions(self) -> list[Mention]:
        return [each for each in mentions(self.text) if each.key not in self.guessed]


class Evidence:
    """A page is no evidence, since anyone may have written it. Nor is an assistant's turn in
    `history`, which the model or the client wrote."""

    def __init__(self, question: Question) -> None:
        earlier = [turn["content"] for turn in question.history if turn["role"] == "user"]
        self.words = [text[:4000] for text in (*earlier[-_RECENT_TURNS:], question.text)]
        self.said = mentions(question.text)
        self.said_before = [each for text in self.words[:-1] for each in mentions(text)]
        self.lookups = [Lookup(**each) for each in question.notes.get("lookups", ())]
        self.failed = question.notes.get("lookups") == []  # The latest lookup found nothing.
        self.known = {each.key for each in (*self.said, *self.said_before)}
        for lookup in self.lookups:
            self.known |= keys_in(lookup.args) - set(lookup.guessed)
            self.known |= {each.key for each in lookup.mentions}
        for step in question.steps:
            if step.found and step.tool != SEARCH:
                guessed = sorted(keys_in(step.args) - self.known)
                self.lookups.append(Lookup(step.tool, step.args, step.result.text, guessed))
                self.known |= {each.key for each in self.lookups[-1].mentions}

    def holds(self, phrase: str) -> bool:
        texts = [*self.words, *(lookup.text for lookup in self.lookups)]
        return any(holds(text, phrase) for text in texts)


def looked_up(question: Question) -> str:
    """What tools reported in the conversation's earlier answers."""
    return " ".join(each["text"] for each in question.notes.get("lookups", ()))


def remember(question: Question) -> None:
    """Keep this answer's lookups with the conversation, for a later "cancel it"."""
    steps = [step for step in question.steps if step.tool != SEARCH]
    if any(step.found for step in steps):
        question.notes["lookups"] = [
            {"tool": each.tool, "args": each.args, "text": each.text, "guessed": each.guessed}
            for each in Evidence(question).lookups[-_KEPT_LOOKUPS:]
        ]
    elif any(keys_in(step.args) for step in steps):
        # After "where is 9999?" has failed, "it" no longer means the order before.
        question.notes["lookups"] = []
    elif _names_another(question):
        del question.notes["lookups"]


def _names_another(question: Question) -> bool:
    """Whether the message cites a thing like the one last looked up, and nothing looked it up."""
    if not (lookups := question.notes.get("lookups")):
        return False
    last = Lookup(**lookups[-1])
    shown = [*last.mentions, *(each for leaf in leaves(last.args) for each in mentions(leaf))]
    keys = {each.key for each in shown}
    new = [each for each in mentions(question.text) if each.key not in keys]
    return any(each.resembles(other) for each in new for other in shown)
