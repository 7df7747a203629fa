"""What the guard knows before the model is asked, which spares the shortcuts a decision."""

from dataclasses import dataclass

from toolrouter.actions import intent
from toolrouter.actions.arguments import Arguments, is_identifier
from toolrouter.actions.evidence import Evidence
from toolrouter.actions.sentences import broke_off, say
from toolrouter.events import Call, Done, Step
from toolrouter.question import Question
from toolrouter.registry import SEARCH
from toolrouter.registry.tool import Tool

# On the scale of the shortcuts: a tool that matches by its own examples, and one above any page.
_MATCHED, _NAMED = 0.55, 0.72
_CONTENDERS = 12  # No shortlist reaches below so many tools.


@dataclass
class Advice:
    question: Question
    tools: dict[str, Tool]

    def weigh(self, scores: dict[str, float]) -> dict[str, float]:
        """The scores without the writes that nobody asked for, and with a named one on top."""
        text, ranked = self.question.text, sorted(scores, key=scores.__getitem__, reverse=True)
        writes = [self.tools[name] for name in ranked if self.tools[name].writes]
        unwanted = {tool.name for tool in writes[:_CONTENDERS] if not self._may_want(tool)}
        scores = {name: score for name, score in scores.items() if name not in unwanted}
        # "Do you ship orders abroad?" is worded like a lookup, but is for the pages.
        for tool in [self.tools[name] for name in ranked[:_CONTENDERS] if scores.get(SEARCH)]:
            if tool.needs_visitor and not tool.writes and intent.is_general(text, tool):
                scores[tool.name] = min(scores[tool.name], scores[SEARCH] - 0.03)
        named = [
            tool.name
            for tool in writes
            if intent.words(text) & intent.deeds(tool) and tool.name in scores
        ][:_CONTENDERS]
        named = [name for name in named if intent.is_plain_request(text, self.tools[name])]
        others = [score for name, score in scores.items() if name not in (SEARCH, *named)]
        if named and max(others, default=0) < _MATCHED:
            lift = max(0, _NAMED - scores[named[0]])
            scores |= {name: scores[name] + lift for name in named}
        return scores

    def evident(self, tool: Tool) -> Call | None:
        """The call, if the tool takes one identifier and the conversation leaves no doubt of it."""
        names, text = list(tool.parameters["properties"]), self.question.text
        guarded = tool.writes or tool.needs_visitor
        if not (guarded and len(names) == 1 and is_identifier(tool, names[0])):
            return None
        evidence = Evidence(self.question)
        if len(evidence.said) > 1 or not (evidence.said or intent.says_only(text, tool)):
            return None
        arguments = Arguments(tool, {}, evidence, text, self.tools)
        arguments.settle(trusted=False)
        return Call(tool.name, arguments.values) if arguments.values else None

    def explain(self, step: Step) -> Done | None:
        """No page can tell where a visitor's order is, so a failed lookup is the answer."""
        tool = self.tools.get(step.tool)
        if not (tool and tool.needs_visitor) or tool.writes:
            return None
        away = say("no answer", self.question.language)
        return Done(away if broke_off(step) else step.result.text, "quoted")

    def _may_want(self, tool: Tool) -> bool:
        question = self.question
        pages = question.memo.get(f"{SEARCH} {question.text}")
        seen = " ".join(each["text"] for each in question.notes.get("lookups", ()))
        return bool(intent.requests(question.text, tool)) and not (
            pages and intent.is_about_pages(question.text, tool, pages.text, seen)
        )
