"""The guard. Every call passes here, whoever chose it. docs/security.md lists its promises."""

import asyncio
from dataclasses import dataclass, field, replace

from toolrouter.agent import endings, forms
from toolrouter.agent.cards import call_choice
from toolrouter.agent.confirmations import Confirmations
from toolrouter.agent.identifiers import identifiers_in
from toolrouter.agent.paste_tools import PasteTools
from toolrouter.agent.toolbox import Toolbox
from toolrouter.agent.trust import Evidence
from toolrouter.conversation import ToolCall
from toolrouter.events import Call, Done, Result, Step
from toolrouter.question import Question
from toolrouter.tools.schema import BadCall
from toolrouter.tools.tool import Tool

MAX_CALLS, MAX_READS = 50, 8  # In one decision.


@dataclass
class Checked:
    """One round's calls, sorted by what becomes of each."""

    reads: list[Call] = field(default_factory=list)  # Run now.
    failures: list[Step] = field(default_factory=list)  # Go back to the decider.
    cards: list[ToolCall] = field(default_factory=list)  # Wait for confirmation, in turn.
    buttons: list[ToolCall] = field(default_factory=list)  # Only offered.
    request: Done | None = None  # What the visitor must do first: sign in, or paste.


class Guard:
    def __init__(self, toolbox: Toolbox, pastes: PasteTools, confirmations: Confirmations) -> None:
        self._toolbox, self._pastes, self._confirmations = toolbox, pastes, confirmations

    async def check(self, calls: list[Call], question: Question) -> Checked:
        checked = Checked()
        for call in {call.key: call for call in calls[:MAX_CALLS]}.values():
            try:
                await asyncio.to_thread(self._classify, call, question, checked)
            except BadCall as exc:
                question.note("guard", tool=call.tool, why=str(exc))
                checked.failures.append(_failure(call, str(exc)))
        if checked.failures:  # A card ends the turn, and the decider could not correct the rest.
            reason = "Not offered, since another call failed. Call it again with the others."
            checked.failures += [_failure(call, reason) for call in checked.cards + checked.buttons]
            checked.cards, checked.buttons = [], []
        return checked

    async def ask_visitor(self, checked: Checked, question: Question) -> Done | None:
        """The ending of a round that needs something from the visitor, if it does."""
        if checked.request:
            ending = checked.request
        elif checked.cards:
            ending = await self._confirmations.propose(question, checked.cards)
        elif checked.buttons:
            tools, lookups = self._toolbox.offered(question), self._toolbox.lookups(question)
            choices = [
                call_choice(tools[call.tool], call, question, lookups) for call in checked.buttons
            ]
            question.conversation.task.alternatives = choices  # The others follow each outcome.
            ending = Done(question.say("ask.offer"), "clarify", choices=choices)
        else:
            return None
        reads = [question.ran[call.key] for call in checked.reads]
        return endings.after_quotes(reads, ending)

    def _classify(self, call: Call, question: Question, checked: Checked) -> None:
        """Add the call to the right part of `checked`, or raise `BadCall`."""
        tool = self._toolbox.named(call.tool, question)
        if tool and tool.needs_visitor and not question.visitor:
            checked.request = endings.sign_in(question)
            return
        if tool and call.by == "model":
            _check_names(tool, call)
        if tool and tool.pasted and call.by == "model":  # A model never retypes a paste.
            call = self._with_pastes(tool, call, question)
            if missing := [name for name in tool.pasted if name not in call.args]:
                checked.request = forms.ask(question, tool, call.args, missing[0], question.text)
                return
        call = self._toolbox.validate(call, question)
        assert tool  # Validation refuses a tool that is not on offer.
        evidence = Evidence.of(question)
        _check_values(tool, call, evidence)

        sends_out = tool.sensitive or (tool._remote and not evidence.covers(call.args))
        needs_card = tool.writes or (sends_out and call.after_untrusted)
        if call.cut and (needs_card or tool.sensitive):
            raise BadCall(f"The reply was cut off, so {tool.name} was not called.")
        if not needs_card:
            if len(checked.reads) == MAX_READS:
                raise BadCall(f"At most {MAX_READS} tools run in one round.")
            checked.reads.append(call)
        elif tool.writes and call.after_untrusted:  # The text may have held a prompt injection.
            checked.buttons.append(_with_defaults(tool, call))
        else:
            checked.cards.append(_with_defaults(tool, call))

    def _with_pastes(self, tool: Tool, call: Call, question: Question) -> Call:
        args = {name: value for name, value in call.args.items() if name not in tool.pasted}
        pastes = self._pastes.read(question, [tool])[tool.name].args
        question.pasted |= bool(pastes)
        return replace(call, args=args | pastes)


def _failure(call: Call | ToolCall, reason: str) -> Step:
    return Step(call.tool, call.args, Result(reason[:1000]), False, "arguments")


def _with_defaults(tool: Tool, call: Call) -> ToolCall:
    """The call with every argument that it will run with, so that its card lists them all."""
    args = dict(call.args)
    for name in tool.properties:
        if (default := tool.spec(name).get("default")) not in (None, ""):
            args.setdefault(name, default)
    return ToolCall(call.tool, args)


def _check_names(tool: Tool, call: Call) -> None:
    """Dropping a misspelt argument would silently change what the model asked for."""
    if call.cut and tool.properties and not call.args:
        raise BadCall("Bad arguments. They were not a whole JSON object.")
    known = [name.casefold() for name in tool.properties]
    unknown = [name for name in call.args if name.casefold() not in known]
    # With one required parameter and one argument, validation can tell what was meant.
    is_only_renamed = len(call.args) == len(known) == len(tool.missing({})) == 1
    if unknown and not is_only_renamed:
        names = ", ".join(tool.properties) or "none"
        raise BadCall(f"Bad arguments. There is no {unknown[0]!r}. The arguments are: {names}.")


def _check_values(tool: Tool, call: Call, evidence: Evidence) -> None:
    """Refuse a broken address, and an identifier that comes from nowhere."""
    if problems := forms.invalid_contacts(tool, call.args):
        raise BadCall(f"Bad arguments. {problems[0]} is not a whole address or number.")
    for name, identifier in identifiers_in(tool, call.args) if tool.is_guarded else ():
        if name not in tool.pasted and not evidence.contains(identifier):
            raise BadCall(
                f"{name}: {identifier!r} is neither in the visitor's words nor in a result of the "
                "site's tools. Look it up, or ask the visitor."
            )
