"""Finding the facts in a message."""

import re
from dataclasses import dataclass

from toolrouter.glossary import content_of, has, is_asked, opens_with
from toolrouter.personal.meaning import Sense, meaning
from toolrouter.reading import Act, Reader, Reading

MAX_FACT = 500  # Characters.
_SENTENCES = re.compile(r"(?<=[!?。！？;；\n])|(?<=\.)(?<!\b[A-Z]\.)(?<!\b[A-Z][rt]\.)\s+")
_CLAUSES = re.compile(r"((?:,? (?:and|but)|,) |，)")
_SPEAKER = re.compile(r"[A-Za-z]+ |\w")
_EDGES = " .,!;。，！；"


@dataclass
class Told:
    facts: list[str]
    plain: bool  # Each is beyond doubt a fact to keep.
    more: bool  # The message holds something else to answer.


def facts_in(message: str, reading: Reading, reader: Reader) -> Told:
    may_order = reading.act in (Act.REMEMBER, Act.TELL) or not reading.plain
    ordered = opens_with(message, "remember") or (
        reading.act is Act.REMEMBER and not has(message, "not", "needless")
    )
    if ordered and may_order and not opens_with(message, "remind"):
        content = content_of(message, "remember")
        if meaning(content).terms and not (meaning(content).asks or _only_asks(message)):
            parts = _statements(content, reader) if len(content) <= MAX_FACT else None
            several = parts and len(parts.facts) > 1 and not parts.more
            return Told(parts.facts if parts and several else [content], plain=True, more=False)
    # In a long text, "I" is likelier its author than the person.
    return _statements(message, reader) if len(message) <= MAX_FACT else Told([], False, True)


def _statements(message: str, reader: Reader) -> Told:
    told = Told([], plain=True, more=False)
    for sentence in filter(str.strip, _SENTENCES.split(message)):
        pieces, speaker = ["", *_CLAUSES.split(sentence)], ""
        first = _SPEAKER.match(sentence.lstrip())
        for at, (joint, clause) in enumerate(zip(pieces[::2], pieces[1::2], strict=True)):
            clause = clause.strip(_EDGES + "\n")
            opener = speaker or (first[0] if at and first and has(first[0], "self") else "")
            if opener and meaning(opener + clause).exact:  # "… and work as a nurse"
                clause = opener + clause
            reading, sense = reader.read_now(clause), meaning(clause)
            if sense.asks or clause.endswith(("?", "？")):
                told.more, speaker = True, ""
            elif _tells(reading, sense):
                # With no "I" in it, its subject may stand in what came before.
                leans = not (told.facts or told.more or has(clause, "self"))
                told.facts.append("".join(pieces[: 2 * at + 1]) * leans + clause)
                told.plain &= reading.plain or (reading.act is Act.TELL and sense.exact)
                speaker = match[0] if (match := _SPEAKER.match(clause)) else ""
            elif speaker:  # "… salt and pepper"
                told.facts[-1] += joint + clause
            else:
                told.more |= bool(told.facts)
    return told


def _tells(reading: Reading, sense: Sense) -> bool:
    """A doubtful reading counts where the sentence has a topic, or is worded like an example."""
    if reading.act is Act.TELL:
        return reading.plain or bool(sense.topic)
    # "I am a bit lost" and "I have a cold" are worded like facts too.
    return sense.exact and not reading.plain and sense.topic not in ("job", "has", "age")


def _only_asks(message: str) -> bool:
    """As "Remember my size?" does, and "Can you remember that it is 43?" does not."""
    return is_asked(message) and not has(message, "joining")
