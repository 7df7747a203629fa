import asyncio

import pytest

from tests.personal.helpers import Talk, personal
from tests.support import ScriptedModel, final
from toolrouter.language import count_tokens

pytestmark = pytest.mark.anyio


class Summariser(ScriptedModel):
    """Summarises by the first words of a text, or with `reply`, unless it is told to stall."""

    reply, stalls = "", False

    async def decide(self, prompt):
        with self._working(prompt):
            if prompt.purpose != "other":
                return final("That is noted, and there is a little more to say about it.")
            if self.stalls:
                await asyncio.Event().wait()
            return self.reply or prompt.messages[-1]["content"][:60]


async def until(condition):
    async with asyncio.timeout(60):
        while not await condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


def chatting(folder, model):
    service = personal(folder, model, shortcuts=False, context_size=1024, records=False)
    service.features["personal"].summaries.pause = 0
    return service, Talk(service)


async def folded(talk, turns=1):
    async def enough():
        conversation = await talk.service.conversations.load(talk.session)
        return conversation.notes.get("summary", {}).get("turns", 0) >= turns

    await until(enough)


async def test_200_turns_never_overflow_the_context(tmp_path):
    model = Summariser()
    service, talk = chatting(tmp_path, model)
    async with service:
        await talk("The project is named Heron, and it is due in May.")
        for n in range(1, 199):
            await talk(
                f"Point {n}: " + ["a short one", "很长的一句话。" * 200, "word " * 700][n % 3]
            )
        await folded(talk, 380)
        await talk("So what now?")
        assert len((await service.conversations.load(talk.session)).turns) == 400
    for prompt in model.prompts:
        size = sum(count_tokens(message["content"]) + 6 for message in prompt.messages)
        assert size + prompt.max_tokens <= 1024
    last = [p for p in model.prompts if p.purpose == "decide"][-1].messages[-1]["content"]
    assert "Heron" in last.partition("Summary: ")[2].splitlines()[0]
    assert "User: Point 198: a short one\n" in last
    assert model.most_busy == 1


async def test_a_summary_gives_way_to_a_question(tmp_path):
    model = Summariser()
    model.stalls = True
    service, talk = chatting(tmp_path, model)

    async def summarising():
        return model.busy

    async with service:
        for n in range(12):
            await talk(f"Point {n}")
        await until(summarising)
        abandoned = model.abandoned
        await talk("And now?")
        assert talk.done["kind"] == "direct"
        assert (model.abandoned, model.most_busy) == (abandoned + 1, 1)


async def test_an_invented_summary_is_not_kept_nor_a_forgotten_fact(tmp_path):
    model = Summariser()
    model.reply = "Pirates buried gold on a distant island."
    service, talk = chatting(tmp_path, model)
    async with service:
        await talk("I live in Hangzhou")
        for n in range(12):
            await talk(f"Point {n}")
        await folded(talk)
        await talk("And now?")
        assert "Summary: I live in Hangzhou" in str(model.prompts)
        await talk("Forget where I live")
        model.prompts.clear()
        await folded(talk)
        await talk("And now?")
    assert "Summary: " in str(model.prompts)
    assert "Hangzhou" not in str(model.prompts)
