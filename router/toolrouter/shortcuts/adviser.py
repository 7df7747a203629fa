"""What the shortcuts ask about tools that write, or that know the visitor."""

from typing import Protocol

from toolrouter.events import Call, Done, Step
from toolrouter.question import Question
from toolrouter.registry.tool import Tool


class Adviser(Protocol):
    """Given by `actions`, as `service.features["adviser"]`."""

    def rules_out(self, question: Question, tool: Tool) -> bool:
        """Whether it is a write that the message does not ask for: "How do I cancel?"."""

    def prefers_pages(self, question: Question, tool: Tool) -> bool:
        """Whether the message is only worded like a lookup: "Do you ship orders abroad?"."""

    def named(self, question: Question, tools: list[Tool]) -> list[str]:
        """Those of the tools, which come best first, that the message plainly asks for."""

    def evident(self, question: Question, tool: Tool) -> Call | None:
        """The call, if the tool takes one identifier and the conversation leaves no doubt of it."""

    def explain(self, question: Question, step: Step) -> Done | None:
        """A failed step as the answer, since no page can tell where a visitor's order is."""
