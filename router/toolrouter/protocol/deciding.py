"""What a round can decide, and leaving it to the model."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from toolrouter.config import Settings
from toolrouter.events import Call, Done
from toolrouter.protocol.parsing import parse_decision
from toolrouter.protocol.prompts import decision_prompt
from toolrouter.question import Question

if TYPE_CHECKING:
    from toolrouter.registry.tool import Tool
    from toolrouter.said import Said
    from toolrouter.slot import ModelSlot

_MOST_CALLS = 4


@dataclass
class Offer:
    """The model is to choose among these tools."""

    tools: "list[Tool]"
    may_finish: bool = False


class Enough:
    """No more tools: go on to finish."""


Decision = list[Call] | Done | Offer | Enough


async def by_model(
    question: Question, said: "Said", offer: Offer, slot: "ModelSlot", settings: Settings
) -> Decision:
    tools = [tool.for_model() for tool in offer.tools]
    for retry in range(1 + settings.retry_unreadable):
        prompt = decision_prompt(
            question, said.query, tools, settings, slot.model, offer.may_finish
        )
        if retry:
            prompt.messages[-1]["content"] += "\n\nReply with one JSON object only."
        await slot.take()
        with slot.calling(prompt) as reply:
            reply.append(await slot.model.decide(prompt))
        match parse_decision(reply[0]):
            case list(calls):
                cut = prompt.usage.cut
                return [replace(c, by="model", cut=c.cut or cut) for c in calls[:_MOST_CALLS]]
            case str(final):
                # Left to itself, a small model answers from memory, or says that it has acted.
                believed = not (settings.shortcuts or question.steps or said.touches_a_write)
                return Done(final, "direct") if believed else Enough()
    return Enough()
