"""What stands between a decision and a tool that writes, or that knows the visitor."""

import asyncio

from toolrouter.actions import clarify, intent
from toolrouter.actions.arguments import Arguments
from toolrouter.actions.confirmation import Confirmations
from toolrouter.actions.evidence import Evidence, remember
from toolrouter.actions.sentences import say
from toolrouter.events import Call, Done
from toolrouter.finish import endings
from toolrouter.question import Answerer, Question
from toolrouter.registry import SEARCH
from toolrouter.registry.tool import Tool
from toolrouter.service import Service


class Guard:
    def __init__(self, service: Service, confirmations: Confirmations) -> None:
        self._service, self._confirmations = service, confirmations

    async def check(self, question: Question, tool: Tool, call: Call) -> Done | None:
        """End the answer with a question, or mend the call's arguments and let it go on.

        A write that goes on does not run: the registry makes it a failed step.
        """
        if not (tool.writes or tool.needs_visitor):
            return None
        planned = any(each.tool == tool.name for each in question.planned) and not question.steps
        if tool.writes and (call.cut or not (planned or self._was_asked_for(question, tool))):
            question.note("guard", tool=tool.name, why="cut off" if call.cut else "not asked for")
            return None
        if tool.needs_visitor and not question.visitor:
            return Done(say("sign in", question.language), "clarify", extra={"sign_in": True})

        trusted = planned and bool(call.args)
        arguments = await asyncio.to_thread(self._settle, question, tool, call, trusted)
        ran = [step for step in question.steps if step.tool == tool.name]
        repeats = any(step.args == arguments.values for step in ran)
        if not tool.writes and ran and (repeats or arguments.doubts):
            # The lookup has had its turn, and the model is only guessing on.
            return endings.quoted(ran) if ran[-1].found else Done(ran[-1].result.text, "quoted")
        if arguments.doubts:
            return clarify.ask(question, tool, arguments.values, arguments.doubts[0])
        if tool.writes:
            return await self._confirmations.propose(question, tool, arguments.values)
        call.args.clear()
        call.args.update(arguments.values)
        return None

    async def carry_on(self, question: Question, inner: Answerer) -> Done:
        """Take a message as the reply to the question before it, if that is what it is."""
        tools = self._service.registry.offered(question.owner)
        waiting, proposed = (question.notes.pop(note, None) for note in ("waiting", "proposed"))
        if proposed and proposed["tool"] in tools:
            tool = tools[proposed["tool"]]
            if clarify.is_yes(question.text):  # It approves nothing, so the action is shown again.
                question.notes["proposed"] = proposed
                card = self._confirmations.card
                return card(tool, proposed["args"], proposed["id"], question.language)
            refuses = clarify.is_no(question.text) or intent.denies(question.text, tool)
            if refuses and (report := await self._confirmations.withdraw(question, proposed["id"])):
                return await report(question)
        if waiting and waiting["tool"] in tools and not question.planned:
            if call := clarify.completed(waiting, tools[waiting["tool"]], question.text):
                question.planned = [call]
            elif clarify.is_no(question.text):
                return Done(say("refused", question.language), "direct")
        done = await inner(question)
        await asyncio.to_thread(remember, question)
        return done

    def _was_asked_for(self, question: Question, tool: Tool) -> bool:
        """The more the model has read besides the visitor's words, the less it is believed.

        The bar is low, since all that a mistake here can raise is a question.
        """
        text, found = question.text, [step for step in question.steps if step.found]
        searched = any(step.tool == SEARCH for step in found)
        read = "\n".join([*question.background, *(step.result.text for step in found)])
        if searched or intent.mentions_deed(read, tool):
            tools = self._service.registry.tools.values()
            reads = [each for each in tools if not each.writes and each.name != SEARCH]
            return intent.asks_for(text, tool, reads) and not (
                searched and intent.only_wonders(text)
            )
        if read or question.history or self._service.settings.shortcuts:
            return bool(intent.requests(text, tool))
        return not intent.denies(text, tool)

    def _settle(self, question: Question, tool: Tool, call: Call, trusted: bool) -> Arguments:
        languages = self._service.model.languages
        # What a model makes of a language that it cannot read is noise.
        readable = trusted or not languages or question.language in languages
        given, tools = call.args if readable else {}, self._service.registry.tools
        arguments = Arguments(tool, given, Evidence(question), question.text, tools)
        arguments.settle(trusted, mend=self._service.settings.shortcuts)
        return arguments
