"""A write from proposal to outcome. It runs once, and every approval hears the same result."""

import asyncio
import logging
import time
from dataclasses import asdict, dataclass, replace
from functools import partial

from toolrouter.actions.evidence import remember
from toolrouter.actions.identifiers import leaves
from toolrouter.actions.pending import Pending
from toolrouter.actions.sentences import broke_off, in_language, label_of, say
from toolrouter.conversations import person_of
from toolrouter.errors import Refusal
from toolrouter.events import Call, Done, Json, Ref, Result, Step
from toolrouter.finish import endings
from toolrouter.question import Answerer, Question, new_id
from toolrouter.registry.tool import Tool
from toolrouter.service import Service

log = logging.getLogger(__name__)
_GRACE_SECONDS = 3  # For an outcome to be stored, once its tool's time is up.


@dataclass
class Action:
    id: str
    session: str
    person: str
    tool: str
    args: Json
    language: str
    expires: float


class Confirmations:
    def __init__(self, service: Service) -> None:
        self._service = service
        self.pending = Pending(service.store)
        self._running: dict[str, asyncio.Task[Json]] = {}
        service.jobs.append(self.pending.expire)
        service.cleanup.push_async_callback(self._finish)

    async def propose(self, question: Question, tool: Tool, args: Json) -> Done:
        language, expires = question.language, time.time() + self._service.settings.confirm_seconds
        action = Action(
            new_id(), question.session, person_of(question), tool.name, args, language, expires
        )
        try:
            await self.pending.claim(action.id, asdict(action))
        except Exception as exc:
            log.error("Cannot keep an action, so it is not offered: %s", exc)
            return Done(say("unavailable", language), "declined")
        question.notes["proposed"] = {"tool": tool.name, "args": args, "id": action.id}
        return self.card(tool, args, action.id, language)

    def card(self, tool: Tool, args: Json, key: str, language: str) -> Done:
        """The question. Its text names the action too, for a client that shows only text."""
        about = in_language(tool.description, language)
        labels = {name: label_of(tool, name, language) for name in args}
        values = "; ".join(f"{labels[k]}: {', '.join(leaves(v)) or v}" for k, v in args.items())
        deed = about.rstrip(".。")
        action = say("action", language).format(deed, values) if values else deed
        text = say("confirm", language).format(action)
        confirm = {"id": key, "tool": tool.name, "args": args}
        confirm |= {"description": about, "labels": labels}
        return Done(text, "confirm", extra={"confirm": confirm})

    async def decide(self, question: Question, key: str, approve: bool) -> Answerer:
        """Give the verdict of a caller's blank question, and get what reports the outcome.

        The write starts here, in a task of its own, so a client that leaves does not stop it.
        """
        language = "en"
        try:
            action = await self._find(question, key)
            question.text = say("approve" if approve else "refuse", language := action.language)
            verdict = await asyncio.shield(self._claim(action, question, approve))
        except Refusal:
            raise
        except Exception as exc:
            log.error("Cannot check an action, so it is not run: %s", exc)
            raise Refusal(503, "unavailable", say("unavailable", language), 5) from exc
        return partial(self._report, action, verdict)

    async def withdraw(self, question: Question, key: str) -> Answerer | None:
        """Refuse an action because its visitor has typed no. None if that could not be done."""
        try:
            return await self.decide(replace(question), key, approve=False)
        except Refusal:
            return None

    async def _find(self, question: Question, key: str) -> Action:
        stored = None if ":" in key else await self.pending.read(key)
        action = Action(**stored) if stored else None
        # Someone else's action looks like none at all.
        if not action or (action.session, action.person) != (question.session, person_of(question)):
            raise Refusal(404, "no_action", "No such action is waiting. Please ask again.")
        return action

    async def _claim(self, action: Action, question: Question, approve: bool) -> Json:
        """The first verdict given, which stands for good."""
        tool, now = self._service.registry.tools.get(action.tool), time.time()
        if approve and not tool and self._service.settings.mcp and now < action.expires:
            raise LookupError(f"the server of {action.tool} has not connected yet")
        state = "refused" if not approve else "expired" if now > action.expires else "approved"
        verdict = {"state": state, "until": now + (tool.timeout if tool else 0) + _GRACE_SECONDS}
        if not await self.pending.claim(f"{action.id}:verdict", verdict):
            return await self.pending.read(f"{action.id}:verdict") or {"state": "expired"}
        if state == "approved":
            self._running[action.id] = task = asyncio.create_task(self._run(action, question))
            task.add_done_callback(lambda _: self._running.pop(action.id))
        return verdict

    async def _run(self, action: Action, asker: Question) -> Json:
        question = Question(
            asker.text, [], action.session, asker.visitor, asker.owner, asker.client
        )
        await self._service.resume(question)
        call = Call(action.tool, action.args)
        step = await self._service.registry.run(call, question, approved=True)
        refs = [asdict(ref) for ref in step.result.refs]
        outcome = {"state": _state(step), "text": step.result.text, "refs": refs}
        try:
            await self.pending.claim(f"{action.id}:outcome", outcome)
        except Exception as exc:
            log.error("The outcome of %s (%s) was not kept: %s", call.tool, outcome["state"], exc)
        return outcome

    async def _outcome(self, action: Action, until: float, question: Question) -> Json:
        """Wait for the write, which may be running in another process, or have died with one."""
        try:
            async with asyncio.timeout(question.seconds_left):
                while action.id not in self._running:
                    if outcome := await self.pending.read(f"{action.id}:outcome"):
                        return outcome
                    if time.time() > until:
                        raise TimeoutError
                    await asyncio.sleep(0.1)
                return await asyncio.shield(self._running[action.id])
        except Exception as exc:
            log.warning("The outcome of %s is unknown (%s).", action.tool, type(exc).__name__)
            return {"state": "unknown", "text": "The outcome is unknown.", "refs": []}

    async def _report(self, action: Action, verdict: Json, question: Question) -> Done:
        question.notes.pop("proposed", None)
        if (state := verdict["state"]) != "approved":
            return Done(say(state, action.language), "direct", extra={"outcome": state})
        outcome = await self._outcome(action, verdict["until"], question)
        state, result = (
            outcome["state"],
            Result(outcome["text"], [Ref(**r) for r in outcome["refs"]]),
        )
        question.emit(step := Step(action.tool, action.args, result, ok=state == "done"))
        question.note("action", tool=action.tool, outcome=state)
        remember(question)
        sentence = say(state, action.language).format(result.text)
        done = endings.quoted([step]) if step.found else Done(sentence, "quoted")
        done.extra["outcome"] = state
        return done

    async def _finish(self) -> None:
        """Let the writes that have started end before the service does."""
        if self._running:
            await asyncio.wait(list(self._running.values()))


def _state(step: Step) -> str:
    """Only a tool that refuses, with a `ToolError`, is known to have changed nothing."""
    return "done" if step.ok else "unknown" if broke_off(step) else "failed"
