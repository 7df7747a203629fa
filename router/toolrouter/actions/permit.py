"""What stands between any decision and a tool that writes, or that knows the visitor."""

import asyncio
from dataclasses import replace

from toolrouter.actions.ledger import Ledger, Proposal
from toolrouter.actions.lookups import show
from toolrouter.actions.things import Thing, thing_parameter
from toolrouter.actions.wishes import Wishes
from toolrouter.arguments.asking import ask_for
from toolrouter.arguments.filling import fitted
from toolrouter.arguments.identifiers import keys_in
from toolrouter.arguments.settling import settle
from toolrouter.events import Call, Choice, Done, Json, Step
from toolrouter.finish import endings
from toolrouter.registry.tool import Tool

_MOST_CHECKED = 3  # Things of one request that are each looked up before their cards.


async def permit(call: Call, tool: Tool, wishes: Wishes, ledger: Ledger) -> Call | Done | None:
    question, said = wishes.question, wishes.said
    if call.by == "model":
        if tool.writes and (call.cut or not await wishes.may_mean(tool)):
            question.note("guard", tool=tool.name, why="cut off" if call.cut else "not asked for")
            return call  # The registry refuses it, in a step that the model can read.
        has_run = any(step.tool == tool.name for step in question.steps)
        if has_run and not keys_in(call.args) <= keys_in(said.request):
            return None  # The lookup has had its turn, and the model is only guessing on.
        if not wishes.service.model_reads(question):
            call = replace(call, args={})
    if tool.needs_visitor and not question.visitor:
        return Done(question.say("action.sign_in"), "clarify", sign_in=True)

    # Which thing is meant is never taken from the model.
    name, things, options = thing_parameter(tool), list[Thing](), list[Thing]()
    if name and call.by == "visitor" and name in call.args:
        things = [Thing(str(call.args[name]))]
    elif name:
        found = await wishes.things(tool)
        own = [each for each in found.sure if keys_in(each.id) == keys_in(call.args.get(name))]
        things, options = found.sure if tool.writes else own or found.sure, found.options
    call = replace(call, args=_without(call.args, [name]))
    which = {name: things[0].id} if name and things else {}
    call, missing = await asyncio.to_thread(settle, call, tool, question, said, True, which)

    if name and not things:
        show(question, tool, options, {})
        choices = [Choice(label=each.line or each.id, value=each.id) for each in options]
        return ask_for(question, tool, _without(call.args, [name]), [name], choices)
    if missing:
        return ask_for(question, tool, _without(call.args, [*missing]), missing)
    if not tool.writes:
        return call
    proposals = await _proposals(tool, call.args, things, wishes) if name else [(call.args, "")]
    if isinstance(proposals, Step):
        return endings.failed(question, proposals)
    return await ledger.propose(question, tool, proposals)


async def _proposals(
    tool: Tool, args: Json, things: list[Thing], wishes: Wishes
) -> list[Proposal] | Step:
    """One for each thing, with its present state. Or the lookup that says there is no such."""
    known, name = wishes.lookups(tool), thing_parameter(tool) or ""
    listed = {each: each for each in await known.every()}
    proposals: list[Proposal] = []
    for number, thing in enumerate(listed.get(each, each) for each in things):
        fresh = await known.described(thing) if number < _MOST_CHECKED else thing
        if isinstance(fresh, Step):
            return fresh
        proposals.append((args | {name: fitted(tool, name, fresh.id) or fresh.id}, fresh.line))
    show(wishes.question, tool, [Thing(things[0].id, proposals[0][1])], proposals[0][0])
    return proposals


def _without(args: Json, names: list[str | None]) -> Json:
    return {name: value for name, value in args.items() if name not in names}
