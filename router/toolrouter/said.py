"""The visitor's message, read once."""

import asyncio
from dataclasses import dataclass

from toolrouter import glossary
from toolrouter.arguments.filling import units
from toolrouter.arguments.pastes import pastes_for, readings, without_blocks
from toolrouter.protocol.parsing import is_json
from toolrouter.question import Question, Reach
from toolrouter.reading import Act, Reader, Reading
from toolrouter.registry import HANDOVER, Registry
from toolrouter.registry.tool import Tool
from toolrouter.search import Findings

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
        return asks and (self.reading.plain or glossary.is_question(self.request))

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
    if paste_tool:
        scores = dict.fromkeys(tools, 0.0) | {paste_tool: SURE}
    else:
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
    takers = [tool for tool in registry.offered(reach).values() if tool.pasted]
    for request, start in readings(text) if takers else ():
        pastes = {tool.name: pastes_for(tool, text, start) for tool in takers}
        first = next((each[0].strip() for each in pastes.values() if len(each) == 1), "")
        is_number = first.lstrip("-").replace(".", "", 1).isdecimal()
        if not is_number and (glossary.has(request, "explaining") or not glossary.telling(request)):
            continue
        # Where the words alone do not tell, the kind of the paste may.
        kind = " JSON" if is_json(first) and not glossary.is_question(request) else ""
        for words in dict.fromkeys([request, text if is_number else request + kind]):
            best = _taker(words, registry.scores(words, reach), takers, pastes)
            if best and (pastes[best] or request != text.strip()):
                return best, request, pastes[best]
    return None


def _taker(
    words: str, scores: dict[str, float], takers: list[Tool], pastes: dict[str, tuple[str, ...]]
) -> str | None:
    """The best tool, if it takes a paste and fits well enough. Pastes that suit it count too."""
    best = max(scores, key=lambda name: scores[name] + MARGIN * len(pastes.get(name, ())))
    if not (tool := next((each for each in takers if each.name == best), None)):
        return None
    # A word or two resemble anything in meaning, so one of them has to be the tool's own.
    shares = units(words) & units(" ".join([tool.name, tool.description, *tool.examples]))
    needed = LIKELY if shares else SURE
    return best if scores[best] + MARGIN * (len(pastes[best]) > 1) >= needed else None
