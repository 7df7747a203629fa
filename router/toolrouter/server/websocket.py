"""`/ws/chat`: the requests and events of the chat route, one JSON object a frame."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, StrictBool
from pydantic_core import to_json
from starlette.routing import BaseRoute, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from toolrouter.agent.answers import Answers
from toolrouter.errors import Refusal
from toolrouter.events import Delta, Done, Error, Event, Meta, encode
from toolrouter.question import Question
from toolrouter.server.access import Access, bearer, check_origin
from toolrouter.server.requests import MAX_BODY, Asking, Verdict, parse, question_from
from toolrouter.server.responses import refused
from toolrouter.tools import Registry

if TYPE_CHECKING:
    from toolrouter.personal.reminders import Reminders

_BACKLOG = 16  # Frames that may wait behind the answer under way.
_WRONG_TOKENS = 5  # On one connection.
_PUSH_SECONDS = 0.5
_SEND_SECONDS = 60
_POLICY_VIOLATION = 1008


class Controls(BaseModel):
    """What a frame may hold beside, or in place of, a question."""

    model_config = ConfigDict(extra="allow")
    token: str | None = None
    cancel: StrictBool = False
    ping: StrictBool = False


class _Dismissed(Exception):
    """The connection is to be closed, for this reason."""


def routes(
    access: Access, answers: Answers, registry: Registry, reminders: "Reminders | None"
) -> list[BaseRoute]:
    async def chat(socket: WebSocket) -> None:
        try:
            check_origin(socket, access.settings.origins)
        except Refusal as refusal:
            if "websocket.http.response" in socket.scope.get("extensions", {}):
                return await socket.send_denial_response(refused(refusal))
            return await socket.close(_POLICY_VIOLATION)
        await socket.accept()
        return await Connection(socket, access, answers, registry, reminders).run()

    return [WebSocketRoute("/ws/chat", chat)]


class Connection:
    """Frames are answered one at a time and in order, so two answers never mix."""

    def __init__(
        self,
        socket: WebSocket,
        access: Access,
        answers: Answers,
        registry: Registry,
        reminders: "Reminders | None",
    ) -> None:
        self._socket, self._access, self._answers = socket, access, answers
        self._registry, self._reminders = registry, reminders
        self._token, self._wrong_tokens, self._owner = bearer(socket), 0, False
        self._frames: asyncio.Queue[tuple[bytes, asyncio.Event]] = asyncio.Queue(_BACKLOG)
        self._stop = asyncio.Event()  # Shared by the frames that have come since the last cancel.

    async def run(self) -> None:
        reason = ""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._listen())
                group.create_task(self._work())
        except* _Dismissed as dismissed:
            reason = str(dismissed.exceptions[0])
        except* (WebSocketDisconnect, TimeoutError):
            pass
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.close(_POLICY_VIOLATION if reason else 1000, reason)

    async def _listen(self) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            frame = (message.get("bytes") or (message.get("text") or "").encode())[: MAX_BODY + 1]
            with suppress(Refusal):  # It is reported in its turn.
                controls = _controls(frame)
                if controls.cancel:
                    self._stop.set()
                    self._stop = asyncio.Event()
                if controls.ping:
                    await self._send(Meta(self._answers.agent.model.name, "", ""))
                if (controls.cancel or controls.ping) and not _has_more(controls):
                    continue
            if self._frames.full():
                raise _Dismissed("Too many frames are waiting. Let each answer end first.")
            self._frames.put_nowait((frame, self._stop))
            await asyncio.sleep(0)
        raise WebSocketDisconnect

    async def _work(self) -> None:
        if self._token:
            await self._take(b'{"ping": true}', self._stop)  # Checks the header's token at once.
        while True:
            pushing = self._reminders if self._owner else None
            if pushing:
                await pushing.deliver(self._send)
            try:
                async with asyncio.timeout(_PUSH_SECONDS if pushing else None):
                    frame, stop = await self._frames.get()
            except TimeoutError:
                continue
            await self._take(frame, stop)

    async def _take(self, frame: bytes, stop: asyncio.Event) -> None:
        try:
            await self._obey(frame, stop)
        except Refusal as refusal:
            await self._send(Error(str(refusal), refusal.code), refusal.retry_after)
        if self._wrong_tokens >= _WRONG_TOKENS:
            raise _Dismissed("Too many wrong tokens.")

    async def _obey(self, frame: bytes, stop: asyncio.Event) -> None:
        controls = _controls(frame)
        if controls.token is not None:
            self._token = controls.token
        question = self._caller()
        fields = controls.model_extra or {}
        body = to_json(fields)
        if "approve" in fields:
            # An approved action cannot be called back, so no cancel stops its outcome.
            verdict = parse(body, Verdict)
            question.session = verdict.session
            events = await self._answers.confirm(question, verdict.id, verdict.approve)
            await self._stream(question, events, asyncio.Event())
        elif fields or not (controls.token is not None or controls.ping):
            question_from(parse(body, Asking), question, self._registry, self._access.settings)
            await self._access.spend_quota(question)
            await self._stream(question, self._answers.ask(question), stop)

    def _caller(self) -> Question:
        """Verified for each frame, since a token may expire while the socket stays open."""
        self._owner = False
        try:
            self._access.limit_guesses(self._socket, self._token)
            question = self._access.caller(self._socket, self._token)
        except Refusal:
            self._wrong_tokens += 1
            raise
        self._owner = question.owner
        return question

    async def _stream(
        self, question: Question, events: AsyncGenerator[Event, None], stop: asyncio.Event
    ) -> None:
        shown, stopping = "", asyncio.create_task(stop.wait())
        try:
            async with aclosing(events):
                await self._send(await anext(events))  # However soon it is stopped, meta is first.
                while event := await _unless(stopping, events):
                    await self._send(event)
                    if isinstance(event, Done | Error):
                        return
                    shown += event.text if isinstance(event, Delta) else ""
        finally:
            stopping.cancel()
        if not shown:
            await self._send(Error(question.say("talk.stopped"), "cancelled"))
            return
        refs = list(dict.fromkeys(ref for step in question.steps for ref in step.result.refs))
        await self._send(Done(shown, "written", refs, incomplete=True, cancelled=True))

    async def _send(self, event: Event, retry_after: int = 0) -> None:
        text = encode(event)
        if retry_after:  # A frame has no header to carry it.
            text = f'{text[:-1]},"retry_after":{retry_after}}}'
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await self._socket.send_text(text)
        except RuntimeError as exc:  # How a socket that has just closed refuses.
            raise WebSocketDisconnect from exc


async def _unless(
    stopping: asyncio.Task[bool], events: AsyncGenerator[Event, None]
) -> Event | None:
    """The next event, or None if the answer is stopped first."""
    coming = asyncio.ensure_future(anext(events))
    try:
        await asyncio.wait([coming, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        if coming.cancel():
            await asyncio.wait([coming])
    return None if coming.cancelled() else coming.result()


def _controls(frame: bytes) -> Controls:
    if len(frame) > MAX_BODY:
        raise Refusal(413, "too_large", "The frame is over 256 KiB. Send less history.")
    try:
        return parse(frame, Controls)
    except Refusal as exc:
        wanted = "Send one JSON object with `q`, `token`, `cancel`, `ping` or `approve`."
        raise Refusal(400, "malformed", f"The frame is not usable. {wanted}") from exc


def _has_more(controls: Controls) -> bool:
    return controls.token is not None or bool({"q", "tool"} & set(controls.model_extra or ()))
