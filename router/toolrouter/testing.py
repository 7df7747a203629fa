"""A scripted model, for testing tools without a real one."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from contextlib import aclosing, contextmanager

from toolrouter.events import Json
from toolrouter.models import Model, Prompt, ToolCalls
from toolrouter.models.interface import CAPABLE_LIMITS, SMALL_LIMITS

__all__ = ["ScriptedModel"]


class ScriptedModel(Model):
    """Returns its `replies` as decisions, in order, and then `final`. Streams `answer` by word.

    A reply is text, or a dictionary such as `{"tool": "hours", "args": {}}`. `answer` may also be a
    list of chunks. An exception among the replies or chunks is raised when its turn comes. Each
    reply and chunk takes `pause` seconds. `prompts` collects the prompts that the model was sent.
    With `capable=True` the model makes every decision, and its `final` is `answer`.
    """

    def __init__(
        self,
        replies: Iterable[str | Json | Exception] = (),
        answer: str | Sequence[str | Exception] = "Five working days.",
        pause: float = 0.0,
        *,
        capable: bool = False,
    ) -> None:
        super().__init__()
        self.name, self.state = "scripted", "ready"
        self.capable = self.large_capable = capable
        self.capable_reason = "the test says so"
        self.limits = CAPABLE_LIMITS if capable else SMALL_LIMITS
        self.replies, self.answer, self._seconds = list(replies), answer, pause
        self.prompts: list[Prompt] = []
        # Counts of calls: running now, the most that ran at once, and cancelled.
        self.busy = self.most_busy = self.abandoned = 0

    async def decide(self, prompt: Prompt) -> str:
        with self._track_call(prompt):
            await asyncio.sleep(self._seconds)
            reply = self.replies.pop(0) if self.replies else {"final": "Done."}
            if isinstance(reply, Exception):
                raise reply
            return reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)

    async def stream_decision(self, prompt: Prompt) -> AsyncGenerator[str | ToolCalls, None]:
        if self.replies:
            yield await self.decide(prompt)
            return
        async with aclosing(self.write(prompt)) as words:
            if not prompt.schema:
                async for word in words:
                    yield word
                return
            yield '{"final": "'
            async for word in words:
                yield json.dumps(word, ensure_ascii=False)[1:-1]
            yield '"}'

    async def write(self, prompt: Prompt) -> AsyncGenerator[str, None]:
        with self._track_call(prompt):
            for piece in pieces(self.answer):
                await asyncio.sleep(self._seconds)
                if isinstance(piece, Exception):
                    raise piece
                yield piece

    @contextmanager
    def _track_call(self, prompt: Prompt) -> Iterator[None]:
        self.prompts.append(prompt)
        self.busy += 1
        self.most_busy = max(self.most_busy, self.busy)
        try:
            yield
        except (asyncio.CancelledError, GeneratorExit):
            self.abandoned += 1
            raise
        finally:
            self.busy -= 1


def pieces(answer: str | Sequence[str | Exception]) -> Sequence[str | Exception]:
    """Split an answer into words, each with its leading space. A list is returned as it is."""
    if not isinstance(answer, str):
        return answer
    first, *rest = answer.split(" ")
    return [first, *(f" {word}" for word in rest)]
