"""A small model's two prompts. Each has a fixed start, which the server caches."""

from collections.abc import Sequence

import orjson

from toolrouter.agent.signatures import signature
from toolrouter.agent.trust import trusted_version
from toolrouter.events import Json, Message, Step
from toolrouter.language.detection import clip, count_tokens, share_tokens
from toolrouter.models import Model, Prompt
from toolrouter.models.families import most_tokens
from toolrouter.question import Question

_RECENT_TOKENS = 200  # Of a visitor's earlier turns, since reading is what takes the time.
_QUESTION_TOKENS = 450


def _chat(system: str, *turns: str) -> list[Message]:
    roles = ("user", "assistant")
    examples = [{"role": roles[n % 2], "content": turn} for n, turn in enumerate(turns)]
    return [{"role": "system", "content": system}, *examples]


# Left without examples, a small model answers from memory.
_DECIDE = _chat(
    "You pick a tool for a website's assistant. Reply with one JSON object: "
    '{"tool": NAME, "args": {...}} to run a tool, or {"final": TEXT} for small talk or once the '
    "results answer the question. Never answer from memory. Take arguments from the question.",
    "Tools:\nkb_search(q: string): Search this site's pages.\n"
    "seats(row: integer, side?: left|right): Count free seats.\n\n"
    "Question: Who built the old harbour?",
    '{"tool": "kb_search", "args": {"q": "Who built the old harbour?"}}',
    "Question: Any seats free in row twelve?",
    '{"tool": "seats", "args": {"row": 12}}',
    "Question: Thanks!",
    '{"final": "You are welcome."}',
)
_HARBOUR = (
    "Sources:\nOld Harbour\nThe harbour was built in 1871 by the Northern Rail Company, to ship "
    "slate from the inland quarries. It has twelve berths, four of which are kept for the fishing "
    "fleet.\n\nQuestion: "
)
# A small model that rewords, or answers in a word or two, is wrong more often than one that
# copies. Copied words can also be drafted, which speeds up writing.
_WRITE = _chat(
    "Answer from the sources only. Copy, word for word, the part of one sentence that holds the "
    "answer. For a task, copy every step.",
    "Sources:\nFerry\nTo claim a refund:\n1. Keep your ticket.\n2. Fill in form F2.\n"
    "3. Hand both in at the kiosk.\n\nQuestion: How do I get my money back?",
    "1. Keep your ticket.\n2. Fill in form F2.\n3. Hand both in at the kiosk.",
    _HARBOUR + "Who built the harbour?",
    "The harbour was built in 1871 by the Northern Rail Company.",
    "Sources:\nTickets\nA return ticket costs 12 euros, though children under five travel free. "
    "Sailings are cancelled when the wind rises above force seven, because the gangway cannot be "
    "secured.\n\nQuestion: Why might a sailing be called off?",
    "Sailings are cancelled when the wind rises above force seven, because the gangway cannot be "
    "secured.",
    _HARBOUR + "How many berths are there?",
    "It has twelve berths, four of which are kept for the fishing fleet.",
)


def decision_prompt(
    question: Question, tools: Sequence[Json], model: Model, may_answer: bool
) -> Prompt:
    """Ask which tool to run, given the results so far. `may_answer` also allows a `final`."""
    cap = model.limits.decision_tokens
    room = _room(question, _DECIDE, model, cap)
    asked = "Question: " + clip(question.text.strip(), min(room // 3, _QUESTION_TOKENS))
    catalog = share_tokens([signature(tool) for tool in tools], room // 2)
    room -= count_tokens(asked + "".join(catalog))
    results = share_tokens([_call_and_result(step) for step in question.steps], room * 3 // 4)
    earlier = _earlier(question, model, room - count_tokens("".join(results)), may_answer)
    text = _join("Tools:\n" + "\n".join(catalog), earlier, asked, *results)
    messages = [*_DECIDE, {"role": "user", "content": text}]
    if model.native_tools:
        return Prompt("decide", messages, cap, tools=list(tools))
    shapes = [_object(tool={"const": tool["name"]}, args=tool["parameters"]) for tool in tools]
    if may_answer:
        shapes.append(_object(final={"type": "string"}))
    return Prompt("decide", messages, cap, schema={"anyOf": shapes})


def writing_prompt(
    question: Question, results: list[str], model: Model, long_history: bool
) -> Prompt:
    """Ask for the answer, from the results."""
    cap = model.limits.answer_tokens
    room = _room(question, _WRITE, model, cap)
    asked = "Question: " + clip(question.text, min(room // 3, _QUESTION_TOKENS))
    if question.language != "en":
        written = question.catalogue.written(question.language)
        asked += "\n" + written.get("answer.language", "Answer in the question's language.")
    room -= count_tokens(asked)
    results = share_tokens(results, room * 3 // 4)
    earlier = _earlier(question, model, room - count_tokens("".join(results)), long_history)
    text = _join(earlier, "Sources:\n" + "\n".join(results), asked)
    messages = [*_WRITE, {"role": "user", "content": text}]
    return Prompt("write", messages, cap, large=question.large or len(results) > 1)


def openings() -> list[Prompt]:
    """The unchanging start of each prompt, for warming a cache."""
    return [
        Prompt("decide", [*_DECIDE, {"role": "user", "content": "Tools:\n"}], 1),
        Prompt("write", [*_WRITE, {"role": "user", "content": "Sources:\n"}], 1),
    ]


def _room(question: Question, start: list[Message], model: Model, cap: int) -> int:
    """Tokens left for what varies. A quarter is held back, since tokens are only estimated."""
    fixed = sum(count_tokens(message["content"]) + 6 for message in start)
    text = question.text + "".join(step.text for step in question.steps)
    tokens = model.limits.context_size - cap - fixed
    return max(60, int(tokens * 0.75 / _token_inflation(text, model)))


def _token_inflation(text: str, model: Model) -> float:
    """How many times its estimate a text may cost. Digits and foreign scripts cost more."""
    return max(1, most_tokens(text, model.name) / (1.2 * count_tokens(text) + 1))


def _earlier(question: Question, model: Model, room: int, long_history: bool) -> str:
    """Remembered facts, any summary, and as many of the latest turns as fit whole."""
    conversation, sees_all = question.conversation, question.read_untrusted
    known = [fact.text for fact in question.facts]
    turns = conversation.turns
    if sees_all and (summary := conversation.current_summary):
        known.append("Summary: " + " ".join(summary.lines))
        turns = turns[summary.turns :]
    known = share_tokens(known, room // 2)
    room -= count_tokens("".join(known))
    if not (long_history or question.owner):
        room = min(room, _RECENT_TOKENS)
    lines = [
        f"{turn.role.capitalize()}: {turn.content if sees_all else trusted_version(turn)}"
        for turn in turns[-40:]
    ]
    recent = share_tokens(lines[-2:], int(room / _token_inflation("".join(lines[-2:]), model)))
    room -= most_tokens("".join(recent), model.name)
    for line in reversed(lines[:-2]):
        if (room := room - most_tokens(line, model.name) - 1) < 0:
            break
        recent.insert(0, line)
    return "Earlier:\n" + "\n".join(known + recent) if known or recent else ""


def _call_and_result(step: Step) -> str:
    call = f"{step.tool} {orjson.dumps(step.args).decode()}"
    return f"{'Result' if step.ok else 'Failure'} of {call}:\n{step.text or 'Nothing found.'}"


def _object(**properties: Json) -> Json:
    shape = {"type": "object", "properties": properties, "required": list(properties)}
    return shape | {"additionalProperties": False}


def _join(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
