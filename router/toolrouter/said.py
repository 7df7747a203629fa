"""The visitor's message, read once."""

import asyncio
from dataclasses import dataclass

from toolrouter import glossary
from toolrouter.arguments.pastes import split, without_blocks
from toolrouter.question import Question
from toolrouter.reading import Act, Reader, Reading
from toolrouter.registry import HANDOVER, Registry

# On the scale of `Said.scores`. A search that finds something counts between LIKELY and SURE.
FAINT, LIKELY, CLEAR, SURE = 0.26, 0.38, 0.5, 0.58
MARGIN = 0.12  # Choices this close to the best are left to the model.
_LONGEST_QUERY = 1000
_HARMLESS = (Act.ASK, Act.GREET, Act.THANK, Act.GOODBYE, Act.ABILITIES)


@dataclass(frozen=True)
class Said:
    request: str  # The visitor's own words, without what they pasted.
    query: str  # As much of the message as is searched, or put to the model.
    pastes: tuple[str, ...]
    reading: Reading
    scores: dict[str, float]  # How well each tool on offer fits the request.
    paste_tool: str | None  # The tool that the pastes are for.
    touches_a_write: bool  # An answer to it could be taken for the report of a deed.

    @property
    def act(self) -> Act:
        return self.reading.act

    @property
    def is_question(self) -> bool:
        asks = self.act in (Act.ASK, Act.LOOKUP)
        return asks and (self.reading.plain or glossary.is_asked(self.request))

    def plainly(self, *acts: Act) -> bool:
        return self.act in acts and self.reading.plain


async def read(question: Question, registry: Registry, reader: Reader) -> Said:
    return await asyncio.to_thread(_read, question, registry, reader)


def _read(question: Question, registry: Registry, reader: Reader) -> Said:
    tools = registry.offered(question.reach)
    request, pastes = split(question.text)
    paste_tool = None
    if pastes and any(tool.pasted for tool in tools.values()):
        scores = registry.scores(request, question.reach)
        best = max(scores, key=scores.__getitem__)
        paste_tool = best if tools[best].pasted and scores[best] >= LIKELY else None
    if paste_tool:
        query = request
    else:  # Then a colon or a quotation is only punctuation.
        query = question.text.strip()[:_LONGEST_QUERY]
        request = without_blocks(question.text).strip()[:_LONGEST_QUERY]
        scores = registry.scores(request, question.reach)
    reading = reader.read_now(request)
    writes = [name for name, tool in tools.items() if tool.writes and name != HANDOVER]
    harmless = reading.plain and reading.act in _HARMLESS
    touches = bool(writes) and (
        not harmless
        or any(glossary.names(request, glossary.deeds(name)) for name in writes)
        or bool(question.notes.get("deeds"))
    )
    return Said(request, query, pastes, reading, scores, paste_tool, touches)
