"""One question's use of the model: its slot in the queue, its traced calls, and giving up."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import asdict, replace

from toolrouter.agent.queue import Gate
from toolrouter.errors import ModelError
from toolrouter.events import Call, Meta
from toolrouter.language.detection import count_tokens
from toolrouter.models import Model, Prompt
from toolrouter.question import Question

log = logging.getLogger(__name__)


class ModelSlot(AsyncExitStack["bool | None"]):
    """Taken at a question's first call to the model, and kept to its last."""

    def __init__(self, model: Model, gate: Gate, question: Question) -> None:
        super().__init__()
        self.model, self._gate, self._question = model, gate, question
        self._taken = self._calling = self.given_up = False

    async def take(self) -> None:
        question = self._question
        if not self._taken and self.model.state == "ready":

            def waiting(place: int) -> None:
                question.emit(Meta(self.model.name, question.id, question.session, place))

            await self.enter_async_context(self._gate.slot(question, waiting))
            self._taken = True
        self.require_model()  # It may have gone down during the wait.

    def require_model(self) -> None:
        if self.model.state != "ready":
            raise ModelError(f"The model is {self.model.state}.")

    @contextmanager
    def traced_call(self, prompt: Prompt) -> Iterator[list[str]]:
        """Add a model call to the trace, however it ends. Collect its reply in the yielded list."""
        began, self._calling = time.monotonic(), True
        pieces: list[str] = []
        try:
            yield pieces
            self._calling = False
        finally:
            reply = "".join(pieces)
            prompt.usage.written = prompt.usage.written or count_tokens(reply)
            self._question.note(
                "model",
                purpose=prompt.purpose,
                messages=prompt.messages,
                tools=prompt.tools,
                reply=reply,
                seconds=time.monotonic() - began,
                **asdict(prompt.usage),
            )

    def as_model_calls(self, calls: list[Call], prompt: Prompt) -> list[Call]:
        """Mark the calls in a prompt's reply with what the guard must know about them."""
        untrusted = self._question.read_untrusted
        return [
            replace(call, by="model", cut=call.cut or prompt.usage.cut, after_untrusted=untrusted)
            for call in calls
        ]

    async def give_up(self, reason: Exception) -> None:
        """Go on without the model, and free the slot for the next in line."""
        if self._calling and isinstance(reason, TimeoutError):
            self.model.overdue()
        why = str(reason) or "The deadline came."
        log.log(logging.WARNING if self._calling else logging.DEBUG, "No model reply: %s", why)
        self._question.note("fallback", why=why, model=self.model.state, called=self._calling)
        self.given_up = True
        await self.aclose()


def before_deadline(question: Question) -> asyncio.Timeout:
    """Stop a little before the deadline, which leaves time to search and quote."""
    margin = min(0.5, (question.deadline - question.started) / 5)
    return asyncio.timeout(question.seconds_left - margin)
