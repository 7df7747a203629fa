"""One question on a scripted model that reads at once and writes two tokens a second."""

import asyncio
import tempfile
import time
from pathlib import Path

from tests.support import ScriptedModel, ask, call, final, make_service

QUESTION = "How long do refunds to a card take?"
ANSWER = (
    "Refunds to a card take five working days, counted from the day that we approve the return."
)
PAUSE = 0.5


def tokens(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


class Slow(ScriptedModel):
    async def decide(self, prompt):
        reply = await super().decide(prompt)
        await asyncio.sleep(PAUSE * (len(tokens(reply)) - 1))
        return reply


async def main(folder):
    for shortcuts in ("on", "off"):
        model = Slow([call("kb_search", q=QUESTION), final(ANSWER)], tokens(ANSWER), PAUSE)
        async with make_service(folder / shortcuts, model, shortcuts=shortcuts) as service:
            await service.status.ready()
            began = time.monotonic()
            done = (await ask(service, QUESTION))[-1]
        print(
            f"shortcuts {shortcuts:3}  {time.monotonic() - began:5.1f} s  "
            f"{len(model.prompts)} calls  {done['kind']}, {len(tokens(done['text']))} tokens"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
