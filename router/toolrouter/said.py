"""The visitor's message, read once."""

import asyncio
from dataclasses import dataclass

from toolrouter import glossary
from toolrouter.arguments.pastes import pastes_for, readings, without_blocks
from toolrouter.knowledge import Findings
from toolrouter.protocol.parsing import is_json
from toolrouter.question import Question, Reach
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


def is_on_subject(found: Findings) -> bool:
    return found.strength >= 0.5


async def read(question: Question, registry: Registry, reader: Reader) -> Said:
    return await asyncio.to_thread(_read, question, registry, reader)


def _read(question: Question, registry: Registry, reader: Reader) -> Said:
    tools = registry.offered(question.reach)
    text = question.text
    if pasted := _pasted(text, registry, question.reach):
        paste_tool, request, pastes = pasted
        query = request
    else:  # Then a colon or a quotation is only punctuation.
        paste_tool, pastes = None, ()
        request, query = without_blocks(text).strip(), text.strip()
    request, query = request[:_LONGEST_QUERY], query[:_LONGEST_QUERY]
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


def _pasted(text: str, registry: Registry, reach: Reach) -> tuple[str, str, tuple[str, ...]] | None:
    """The tool that the message hands a paste to, the request without it, and the paste."""
    tools = registry.offered(reach)
    takers = [tool for tool in tools.values() if tool.pasted]
    for request, start in readings(text) if takers else ():
        pastes = {tool.name: pastes_for(tool, text, start) for tool in takers}
        first = next((each[0].strip() for each in pastes.values() if len(each) == 1), "")
        is_number = first.lstrip("-").replace(".", "", 1).isdecimal()
        if glossary.has(request, "explaining") and not is_number:
            continue
        # Where the words alone do not tell, the kind of the paste may.
        kind = " JSON" if is_json(first) and not glossary.is_question(request) else ""
        for words in dict.fromkeys([request, text if is_number else request + kind]):
            scores = registry.scores(words, reach)
            scores |= {
                name: scores[name] + MARGIN for name, each in pastes.items() if len(each) > 1
            }
            best = max(scores, key=lambda name: scores[name] + MARGIN * bool(pastes.get(name)))
            if (
                best in pastes
                and scores[best] >= LIKELY
                and (pastes[best] or request != text.strip())
            ):
                return best, request, pastes[best]
    return None
