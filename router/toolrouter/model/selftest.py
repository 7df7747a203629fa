"""One decision and one short answer, which any sound model passes and a broken one does not."""

from contextlib import suppress

import orjson

from toolrouter.errors import ModelError
from toolrouter.model.interface import Prompt
from toolrouter.model.link import Link

SCHEMA = {
    "type": "object",
    "properties": {"tool": {"enum": ["search", "clock"]}},
    "required": ["tool"],
    "additionalProperties": False,
}
DECIDE = 'Reply in JSON, {"tool": "search"} or {"tool": "clock"}. What time is it?'
WRITE = "The door of the shop is green.\n\nWhat colour is the door of the shop?"


async def self_test(link: Link) -> None:
    decision = await _ask(link, Prompt("decide", [{"role": "user", "content": DECIDE}], 24, SCHEMA))
    answer = await _ask(link, Prompt("write", [{"role": "user", "content": WRITE}], 40))
    with suppress(orjson.JSONDecodeError, TypeError):
        if "tool" in orjson.loads(decision) and "green" in answer.lower():
            return
    raise ModelError(
        f"{link.server.model} failed its self-test: it decided {decision!r} and answered "
        f"{answer!r}. Set `model` to an instruction-tuned model."
    )


async def _ask(link: Link, prompt: Prompt) -> str:
    try:
        return "".join([part.text async for part in link.call(prompt, prompt.purpose == "write")])
    except ModelError as error:
        raise ModelError(link.describe(error)) from error
