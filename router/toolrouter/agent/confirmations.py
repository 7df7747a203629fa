"""Each write from its card to its outcome. It runs once, and every client hears the same result.

A card is what the visitor sees, and an `Action` is what is stored for it. Its state is kept in
`Claims`, a write-once store in which the first request to write a key wins.
"""

import asyncio
import hashlib
import logging
import time
from dataclasses import asdict, dataclass, replace
from functools import partial

from toolrouter.agent import endings
from toolrouter.agent.cards import card_for
from toolrouter.agent.toolbox import Toolbox
from toolrouter.config import Settings
from toolrouter.conversation import CardRecord, ToolCall, ToolResult, new_id
from toolrouter.errors import Refusal
from toolrouter.events import Call, Done, Json, Ref, Result, State, Step
from toolrouter.question import Answerer, Question
from toolrouter.storage.claims import Claims
from toolrouter.storage.conversations import Conversations
from toolrouter.tools import Registry

_GRACE_SECONDS = 3  # For an outcome to be stored, once its tool's time is up.
_KEPT_CARDS = 20
log = logging.getLogger(__name__)


@dataclass
class Action:
    """A proposed call, as it is stored."""

    id: str
    session: str
    person: str
    tool: str
    args: Json
    language: str
    expires: float


class Confirmations:
    def __init__(
        self,
        claims: Claims,
        registry: Registry,
        toolbox: Toolbox,
        conversations: Conversations,
        settings: Settings,
    ) -> None:
        self._claims, self._registry, self._toolbox = claims, registry, toolbox
        self._conversations, self._settings = conversations, settings
        self._running: dict[str, asyncio.Task[Json]] = {}

    async def propose(self, question: Question, calls: list[ToolCall], id: str = "") -> Done:
        """A card for the first call. The others get theirs in turn."""
        call, *queued = calls
        conversation, tool = question.conversation, self._registry.tools[call.tool]
        action = Action(
            id=id or new_id(),
            session=question.session,
            person=question.person,
            tool=call.tool,
            args=call.args,
            language=question.language,
            expires=time.time() + self._settings.confirm_seconds,
        )
        try:
            await self._claims.claim(action.id, asdict(action))
        except Exception as exc:
            log.error("Cannot keep an action, so it is not offered: %s", exc)
            return Done(question.say("ledger.not_kept"), "declined")
        others = [card for card in conversation.cards if card.id != action.id][-_KEPT_CARDS:]
        conversation.cards = [*others, CardRecord(action.id, call.tool, call.args, queued=queued)]
        conversation.withdrawn = []
        trusted = not question.read_untrusted  # The arguments may hold a page's words.
        question.results.append(
            ToolResult(call.tool, call.args, "", trusted=trusted, card=action.id)
        )
        # In a thread, since telling the language of a description may load a model.
        done = await asyncio.to_thread(
            card_for,
            tool,
            call.args,
            question,
            self._toolbox.lookups(question),
            action.id,
            action.expires,
        )
        if queued:
            done.text += "\n\n" + question.say("action.more", count=len(queued))
        return done

    async def withdraw(self, question: Question) -> None:
        """Withdraw the open card, if there is one. It raises if the store cannot be reached."""
        conversation = question.conversation
        if card := conversation.open_card:
            if await self._claims.claim(f"{card.id}:verdict", {"state": "refused"}):
                question.withdrew = ToolCall(card.tool, card.args)
                conversation.withdrawn = [question.withdrew, *card.queued]
            card.state = await self._state(card.id, card.state)

    async def states(self, question: Question) -> dict[str, State]:
        """Refresh each card's state: it may have expired, or been decided in another tab."""
        for card in question.conversation.cards:
            if card.state in ("waiting", "unknown"):
                try:
                    card.state = await self._state(card.id, card.state)
                except Exception as exc:
                    log.warning("The state of an action could not be read: %s", exc)
        return {card.id: card.state for card in question.conversation.cards}

    async def decide(self, question: Question, id: str, approve: bool) -> Answerer:
        """Record a verdict, and return what reports its outcome.

        The write starts here, in a task of its own, so a client that leaves does not stop it.
        """
        say, language = question.catalogue.say, "en"
        try:
            action = await self._find(question, id)
            language = action.language
            question.text = say("action.approve" if approve else "action.refuse", language)
            verdict = await asyncio.shield(self._claim_verdict(action, question, approve))
        except Refusal:
            raise
        except Exception as exc:
            log.error("Cannot check an action, so it is not run: %s", exc)
            raise Refusal(503, "unavailable", say("ledger.not_kept", language), 5) from exc
        return partial(self._report, action, verdict)

    async def close(self) -> None:
        """Let the writes that have started end before the service does."""
        if self._running:
            await asyncio.wait(list(self._running.values()))

    async def _state(self, id: str, known: State) -> State:
        outcome = await self._claims.read(f"{id}:outcome")
        decided = outcome or await self._claims.read(f"{id}:verdict")
        if decided:
            state: State = "unknown" if decided["state"] == "approved" else decided["state"]
            return state
        action = await self._claims.read(id)
        is_live = action and time.time() < action["expires"]
        return known if is_live or known == "unknown" else "expired"

    async def _find(self, question: Question, id: str) -> Action:
        stored = None if ":" in id else await self._claims.read(id)
        # Someone else's action looks like none at all.
        caller = question.session, question.person
        if not stored or (stored["session"], stored["person"]) != caller:
            raise Refusal(404, "no_action", "No such action is waiting. Please ask again.")
        return Action(**{name: stored[name] for name in Action.__annotations__})

    async def _claim_verdict(self, action: Action, question: Question, approve: bool) -> Json:
        """Store the verdict and start an approved write, or return an earlier request's verdict."""
        tool, now = self._registry.tools.get(action.tool), time.time()
        if approve and not tool and self._settings.mcp and now < action.expires:
            raise LookupError(f"the server of {action.tool} has not connected yet")
        state = "refused"
        if approve:
            state = "expired" if now > action.expires else "approved"
        verdict = {"state": state, "until": now + (tool.timeout if tool else 0) + _GRACE_SECONDS}
        conversation = await self._conversations.load(action.session)
        if conversation and action.id not in [card.id for card in conversation.cards]:
            verdict = {"state": "refused"}  # A message that was sent meanwhile overtook the card.
        if not await self._claims.claim(f"{action.id}:verdict", verdict):
            return await self._claims.read(f"{action.id}:verdict") or {"state": "expired"}
        if verdict["state"] == "approved":
            writer = replace(question, language=action.language)
            writer.history = conversation.messages if conversation else []
            self._running[action.id] = task = asyncio.create_task(self._run(action, writer))
            task.add_done_callback(lambda _: self._running.pop(action.id))
        return verdict

    async def _run(self, action: Action, question: Question) -> Json:
        call = Call(action.tool, action.args, "visitor")
        step = await self._registry.run(call, question, approved=True)
        # Only a tool that refuses is known to have changed nothing.
        state = "done" if step.ok else "unknown" if step.fault == "broke" else "failed"
        outcome = {"state": state, "text": step.text, "refs": [asdict(ref) for ref in step.refs]}
        try:
            await self._claims.claim(f"{action.id}:outcome", outcome)
        except Exception as exc:
            log.error("The outcome of %s (%s) was not kept: %s", call.tool, state, exc)
        return outcome

    async def _outcome(self, action: Action, until: float, question: Question) -> Json:
        """Wait for the write, which may be running in another process, or have died with one."""
        try:
            async with asyncio.timeout(question.seconds_left):
                while action.id not in self._running:
                    if outcome := await self._claims.read(f"{action.id}:outcome"):
                        return outcome
                    if time.time() > until:
                        raise TimeoutError
                    await asyncio.sleep(0.1)
                return await asyncio.shield(self._running[action.id])
        except Exception as exc:
            log.warning("The outcome of %s is unknown (%s).", action.tool, type(exc).__name__)
            return {"state": "unknown", "text": "The outcome is unknown.", "refs": []}

    async def _report(self, action: Action, verdict: Json, question: Question) -> Done:
        state = verdict["state"]
        was_withdrawn = "until" not in verdict  # Only a button's verdict has a time limit.
        results = question.conversation.results
        trusted = all(result.trusted for result in results if result.card == action.id)
        question.read_untrusted |= not trusted
        if state == "approved":
            outcome = await self._outcome(action, verdict["until"], question)
            # The write may have changed the conversation, as forgetting a fact does.
            stored = await self._conversations.load(action.session)
            question.conversation = stored or question.conversation
            question.history = question.conversation.messages
            state, refs = outcome["state"], [Ref(**ref) for ref in outcome["refs"]]
            step = Step(action.tool, action.args, Result(outcome["text"], refs), state == "done")
            self._toolbox.show([step], question, trusted)
            question.note("action", tool=action.tool, outcome=state)
            sentence = question.say(f"action.{state}", reason=step.text)
            done = endings.quoted([step]) if step.found else Done(sentence, "quoted")
        else:
            key = "action.withdrawn" if was_withdrawn else f"action.{state}"
            done = Done(question.say(key), "direct")
        done = replace(done, outcome=state, changed=state in ("done", "unknown") or None)
        if was_withdrawn or state == "expired":
            return done
        return await self._with_next_card(action, done, question)

    async def _with_next_card(self, action: Action, done: Done, question: Question) -> Done:
        """Add the next queued card. Its id is derived, so a second press gets the same card."""
        cards = [card for card in question.conversation.cards if card.id == action.id]
        next_id = hashlib.sha256(action.id.encode()).hexdigest()[:32]
        is_latest = cards and question.conversation.cards[-1].id in (action.id, next_id)
        if not is_latest or await self._claims.read(f"{next_id}:verdict"):
            return done
        if not cards[0].queued:  # The message may have asked for a second action.
            return replace(done, choices=question.conversation.task.alternatives or None)
        card = await self.propose(question, cards[0].queued, next_id)
        text = f"{done.text}\n\n{card.text}"
        return replace(done, text=text, kind=card.kind, confirm=card.confirm)
