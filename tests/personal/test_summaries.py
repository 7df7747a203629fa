import asyncio

import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from tests.personal.helpers import Talk, personal
from tests.support import SMALLEST_MODEL, ScriptedModel, final

pytestmark = pytest.mark.anyio


class Summariser(ScriptedModel):
    """Summarises by the first words of a text, or with `reply`, unless it is told to stall."""

    reply, stalls = "", False

    async def decide(self, prompt):
        with self._track_call(prompt):
            if prompt.purpose != "other":
                return final("That is noted, and there is a little more to say about it.")
            if self.stalls:
                await asyncio.Event().wait()
            return self.reply or prompt.messages[-1]["content"][:60]


async def until(condition):
    async with asyncio.timeout(240):
        while not await condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


def chatting(folder, model, **settings):
    settings |= {"shortcuts": False, "context_size": 1024, "records": False}
    service = personal(folder, model, **settings)
    service.summaries.pause = 0
    return service, Talk(service)


async def summarised(talk, turns=1):
    async def enough():
        conversation = await talk.service.conversations.load(talk.session)
        return conversation.summary and conversation.summary.turns >= turns

    await until(enough)


async def test_200_turns_never_overflow_the_context(tmp_path):
    """By a real model's count, which for Chinese and digits is far above the usual estimate."""
    tokenizer = Tokenizer.from_file(hf_hub_download(SMALLEST_MODEL, "tokenizer.json")).compile()
    kinds = ["a short one", "热水器的保修很长。" * 200, "word " * 700, "12.5, 4711; " * 200]
    model = Summariser()
    model.name = SMALLEST_MODEL
    # A summary may rest on untrusted text, so a decision sees it only if no tool writes.
    files = {"memory": False, "tools": ["read_file"], "allowed_folders": [str(tmp_path)]}
    service, talk = chatting(tmp_path, model, **files)
    async with service:
        await talk("The project is named Heron, and it is due in May.")
        for n in range(1, 199):
            await talk(f"Point {n}: {kinds[(n + 2) % 4]}")
        await summarised(talk, 380)
        await talk("So what now?")
        assert len((await service.conversations.load(talk.session)).turns) == 400
    for prompt in model.prompts:
        size = sum(len(tokenizer.tokenize(message["content"])) + 5 for message in prompt.messages)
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
        await summarised(talk)
        summary = (await service.conversations.load(talk.session)).summary
        assert summary.lines[0].startswith("I live in Hangzhou")
        await talk("Forget where I live")
        await talk.confirm()
        await summarised(talk)
        assert "Hangzhou" not in str(await service.conversations.load(talk.session))
