"""The ledger: each write from proposal to outcome. It runs once, and all hear the same result.

A conversation lists its deeds. Their states come from `Pending`, which no two requests can
disagree about. Nothing else, and never the model, says what became of an action.
"""

import asyncio
import hashlib
import logging
import time
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from toolrouter.actions.pending import Claims, Pending
from toolrouter.arguments.asking import in_language, label_of
from toolrouter.arguments.identifiers import leaves
from toolrouter.conversations import person_of
from toolrouter.errors import Refusal
from toolrouter.events import Call, Card, Done, Json, Ref, Result, State, Step
from toolrouter.finish import endings
from toolrouter.question import Answerer, Deed, Question, new_id
from toolrouter.registry.tool import Tool
from toolrouter.service import Service

log = logging.getLogger(__name__)
Proposal = tuple[Json, str]  # Arguments, and what a tool said of the thing that they name.
_GRACE_SECONDS = 3  # For an outcome to be stored, once its tool's time is up.
_KEPT_DEEDS = 20


@dataclass
class Action:
    id: str
    session: str
    person: str
    tool: str
    args: Json
    language: str
    expires: float
    about: str = ""
    then: list[Proposal] = field(default_factory=list)  # To be proposed once it is decided.


def deeds_of(question: Question) -> list[Deed]:
    deeds: list[Deed] = question.notes.get("deeds", [])
    return deeds


def live_card(question: Question) -> Deed | None:
    return next((deed for deed in deeds_of(question) if deed["state"] == "waiting"), None)


class Ledger:
    def __init__(self, service: Service) -> None:
        self._service = service
        stored = Pending(service.store)
        self.pending: Claims = stored  # With several processes, it is in Redis.
        self._running: dict[str, asyncio.Task[Json]] = {}
        service.jobs.append(stored.expire)
        service.cleanup.push_async_callback(self._finish)

    async def propose(
        self, question: Question, tool: Tool, proposals: list[Proposal], key: str = ""
    ) -> Done:
        """A card for the first. It takes the place of any other."""
        (args, about), *then = proposals
        expires = time.time() + self._service.settings.confirm_seconds
        whose = question.session, person_of(question)
        action = Action(
            key or new_id(), *whose, tool.name, args, question.language, expires, about, then
        )
        try:
            if (live := live_card(question)) and live["id"] != action.id:
                await self.withdraw(live)
            await self.pending.claim(action.id, asdict(action))
        except Exception as exc:
            log.error("Cannot keep an action, so it is not offered: %s", exc)
            return Done(question.say("ledger.not_kept"), "declined")
        done = self._card(question, action, "action.confirm")
        assert done.confirm
        summary = self._in_words(question, action)
        deed = Deed(id=action.id, tool=tool.name, args=args, summary=summary, state="waiting")
        others = [each for each in deeds_of(question) if each["id"] != action.id]
        question.notes["deeds"] = [*others[-_KEPT_DEEDS:], deed]
        return done

    async def show_again(self, question: Question, deed: Deed) -> Done:
        """Words approve nothing, so point at the button."""
        return self._card(question, await self._find(question, deed["id"]), "action.press")

    async def withdraw(self, deed: Deed) -> None:
        await self.pending.claim(f"{deed['id']}:verdict", {"state": "refused"})
        deed["state"] = await self._state(deed["id"])

    async def refresh(self, question: Question) -> dict[str, State]:
        """Bring the conversation's deeds up to date with every tab, process and clock."""
        for deed in deeds_of(question):
            if deed["state"] in ("waiting", "unknown"):
                try:
                    deed["state"] = await self._state(deed["id"], deed["state"])
                except Exception as exc:
                    log.warning("The state of an action could not be read: %s", exc)
        return {deed["id"]: deed["state"] for deed in deeds_of(question)}

    async def _state(self, key: str, known: State = "waiting") -> State:
        outcome, verdict = [await self.pending.read(f"{key}:{k}") for k in ("outcome", "verdict")]
        if decided := outcome or verdict:
            state: State = decided["state"].replace("approved", "unknown")
            return state
        action = await self.pending.read(key)
        return (
            known
            if known == "unknown" or (action and time.time() < action["expires"])
            else "expired"
        )

    def _card(self, question: Question, action: Action, sentence: str) -> Done:
        """Its text names the action too, for a client that shows only text."""
        tool, language = self._service.registry.tools[action.tool], question.language
        text = question.say(sentence, action=self._in_words(question, action))
        card = Card(
            id=action.id,
            tool=tool.name,
            args=action.args,
            description=in_language(tool.description, language),
            labels={name: label_of(tool, name, language) for name in action.args},
            summary=action.about or self._values(tool, action.args, language),
            expires=int(action.expires),
        )
        more = question.say("action.more", count=len(action.then)) if action.then else ""
        return Done("\n".join(filter(None, [text, action.about, more])), "confirm", confirm=card)

    def _in_words(self, question: Question, action: Action) -> str:
        tool, language = self._service.registry.tools[action.tool], question.language
        deed = in_language(tool.description, language).rstrip(".。")
        values = self._values(tool, action.args, language)
        return question.say("action.with_values", deed=deed, values=values) if values else deed

    def _values(self, tool: Tool, args: Json, language: str) -> str:
        return "; ".join(
            f"{label_of(tool, name, language)}: {', '.join(leaves(value)) or value}"
            for name, value in args.items()
        )

    async def decide(self, question: Question, key: str, approve: bool) -> Answerer:
        """Give the verdict of a caller's blank question, and get what reports the outcome.

        The write starts here, in a task of its own, so a client that leaves does not stop it.
        """
        say, language = self._service.catalogue.say, "en"
        try:
            action = await self._find(question, key)
            language = action.language
            question.text = say("action.approve" if approve else "action.refuse", language)
            verdict = await asyncio.shield(self._claim(action, question, approve))
        except Refusal:
            raise
        except Exception as exc:
            log.error("Cannot check an action, so it is not run: %s", exc)
            raise Refusal(503, "unavailable", say("ledger.not_kept", language), 5) from exc
        return partial(self._report, action, verdict)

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
            asker.text, [], action.session, asker.visitor, asker.owner, client=asker.client
        )
        await self._service.resume(question)
        call = Call(action.tool, action.args, "visitor")
        step = await self._service.registry.run(call, question, approved=True)
        # Only a tool that refuses is known to have changed nothing.
        state = "done" if step.ok else "unknown" if step.fault == "broke" else "failed"
        refs = [asdict(ref) for ref in step.result.refs]
        outcome = {"state": state, "text": step.result.text, "refs": refs}
        try:
            await self.pending.claim(f"{action.id}:outcome", outcome)
        except Exception as exc:
            log.error("The outcome of %s (%s) was not kept: %s", call.tool, state, exc)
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
        if (state := verdict["state"]) == "approved":
            outcome = await self._outcome(action, verdict["until"], question)
            state, refs = outcome["state"], [Ref(**each) for each in outcome["refs"]]
            step = Step(action.tool, action.args, Result(outcome["text"], refs), state == "done")
            question.emit(step)
            question.note("action", tool=action.tool, outcome=state)
            sentence = question.say(f"action.{state}", reason=step.result.text)
            done = endings.quoted([step]) if step.found else Done(sentence, "quoted")
        else:
            # With no `until` it was withdrawn, and a later card may well have changed something.
            withdrawn = state == "refused" and "until" not in verdict
            done = Done(
                question.say("action.withdrawn" if withdrawn else f"action.{state}"), "direct"
            )
        done = replace(done, outcome=state, changed=state in ("done", "unknown") or None)
        if "until" not in verdict or state == "expired" or not action.then:
            return done
        return await self._next(action, done, question)

    async def _next(self, action: Action, done: Done, question: Question) -> Done:
        """The outcome with the next card, which is the same however often the button is pressed."""
        key = hashlib.sha256(action.id.encode()).hexdigest()[:32]
        if await self.pending.read(f"{key}:verdict"):
            return done
        await self.refresh(question)
        card = await self.propose(
            question, self._service.registry.tools[action.tool], action.then, key
        )
        return replace(
            done, text=f"{done.text}\n\n{card.text}", kind=card.kind, confirm=card.confirm
        )

    async def _finish(self) -> None:
        """Let the writes that have started end before the service does."""
        if self._running:
            await asyncio.wait(list(self._running.values()))
