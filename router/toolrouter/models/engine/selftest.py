"""One decision and one short answer, which any sound model passes and a broken one does not."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import orjson

from toolrouter.errors import ModelError
from toolrouter.models import Prompt

SCHEMA = {
    "type": "object",
    "properties": {"tool": {"enum": ["search", "clock"]}},
    "required": ["tool"],
    "additionalProperties": False,
}
DECIDE = 'Reply in JSON, {"tool": "search"} or {"tool": "clock"}. What time is it?'
WRITE = "The door of the shop is green.\n\nWhat colour is the door of the shop?"


async def self_test(name: str, ask: Callable[[Prompt], Awaitable[str]]) -> None:
    decision = await ask(Prompt("decide", [{"role": "user", "content": DECIDE}], 24, SCHEMA))
    answer = await ask(Prompt("write", [{"role": "user", "content": WRITE}], 40))
    with suppress(orjson.JSONDecodeError, TypeError):
        if "tool" in orjson.loads(decision) and "green" in answer.lower():
            return
    raise ModelError(
        f"{name} failed its self-test: it decided {decision!r} and answered {answer!r}. "
        "Set `model` to an instruction-tuned model."
    )
