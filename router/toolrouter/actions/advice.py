"""What the guard knows before the model is asked: the shortcuts' `Adviser`."""

from itertools import islice

from toolrouter.actions import intent
from toolrouter.actions.arguments import Arguments, is_identifier
from toolrouter.actions.evidence import Evidence, looked_up
from toolrouter.actions.identifiers import mentions
from toolrouter.actions.sentences import broke_off, say
from toolrouter.events import Call, Done, Step
from toolrouter.question import Question
from toolrouter.registry import Registry
from toolrouter.registry.tool import Tool

_MOST_NAMED = 12  # No shortlist reaches further.


class Advice:
    def __init__(self, registry: Registry) -> None:
        self._tools = registry.tools

    def rules_out(self, question: Question, tool: Tool) -> bool:
        text, pages = question.text, _pages(question)
        return tool.writes and (
            not intent.requests(text, tool)
            or intent.is_about_pages(text, tool, pages, looked_up(question))
        )

    def prefers_pages(self, question: Question, tool: Tool) -> bool:
        personal = tool.needs_visitor and not tool.writes
        return personal and bool(_pages(question)) and intent.is_general(question.text, tool)

    def named(self, question: Question, tools: list[Tool]) -> list[str]:
        said, seen = intent.words(question.text), looked_up(question)
        named = [tool for tool in tools if tool.writes and said & intent.deeds(tool)][:_MOST_NAMED]
        named = [tool for tool in named if intent.is_plain_request(question.text, tool, seen)]
        # Of two tools that cancel, "it" means the one whose subject was just looked up.
        for context in (said, intent.words(seen)):
            if meant := [tool.name for tool in named if intent.subject(tool) & context]:
                return meant
        return [tool.name for tool in named] or _lookup(question.text, tools)

    def evident(self, question: Question, tool: Tool) -> Call | None:
        names, text = list(tool.parameters["properties"]), question.text
        guarded = tool.writes or tool.needs_visitor
        if not (guarded and len(names) == 1 and is_identifier(tool, names[0])):
            return None
        evidence = Evidence(question)
        plain = intent.is_plain_request(text, tool, "") if tool.writes else intent.is_enquiry(text)
        if len(evidence.said) > 1 or not (
            (plain and evidence.said) or intent.says_only(text, tool)
        ):
            return None
        arguments = Arguments(tool, {}, evidence, text, self._tools)
        arguments.settle(trusted=False)
        # Where the model could only pick or invent, the guard may as well ask at once.
        futile = not evidence.said and (evidence.lookups or not evidence.said_before)
        return Call(tool.name, arguments.values) if arguments.values or futile else None

    def explain(self, question: Question, step: Step) -> Done | None:
        tool = self._tools.get(step.tool)
        if not (tool and tool.needs_visitor) or tool.writes:
            return None
        away = say("no answer", question.language)
        return Done(away if broke_off(step) else step.result.text, "quoted")


def _lookup(text: str, tools: list[Tool]) -> list[str]:
    """The best lookup of what the text asks after, since no page knows of "order 1042"."""
    cited = {term for each in mentions(text) if len(each.key) > 2 for term in each.label}
    lookups = (
        tool.name
        for tool in (tools if cited and intent.asks_after(text) else ())
        if tool.needs_visitor and not tool.writes and tool.parameters.get("required")
        if cited & intent.with_synonyms(intent.name_terms(tool.name))
    )
    return list(islice(lookups, 1))


def _pages(question: Question) -> str:
    """What the search for the question has found."""
    found = question.searched.get(question.text)
    return found.text if found else ""
