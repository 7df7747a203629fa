"""`/ws/chat`: the requests and events of the chat route, one JSON object per frame."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING

from pydantic import BaseModel, StrictBool
from pydantic_core import to_json
from starlette.routing import BaseRoute, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from toolrouter.agent.answers import Answers
from toolrouter.errors import Refusal
from toolrouter.events import Delta, Done, Error, Event, Meta, encode
from toolrouter.question import Question
from toolrouter.server.access import Access, bearer, check_origin
from toolrouter.server.requests import MAX_BODY, ChatRequest, ConfirmRequest, fill_question, parse
from toolrouter.server.responses import refused
from toolrouter.tools import Registry

if TYPE_CHECKING:
    from toolrouter.personal.reminders import Reminders

_MAX_BACKLOG = 16  # Frames that may wait behind the answer under way.
_MAX_WRONG_TOKENS = 5  # On one connection.
_REMINDER_POLL_SECONDS = 0.5
_SEND_TIMEOUT_SECONDS = 60
_POLICY_VIOLATION = 1008


class Frame(BaseModel, extra="allow"):
    """A frame's control fields. Any others are a `ChatRequest` or a `ConfirmRequest`."""

    token: str | None = None
    cancel: StrictBool = False
    ping: StrictBool = False

    @property
    def has_token_or_question(self) -> bool:
        return self.token is not None or bool({"q", "tool"} & set(self.model_extra or ()))


class _PolicyViolation(Exception):
    """Closes the connection with code 1008, and with this message as the reason."""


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
    """One client's socket.

    One task receives frames and acts on `cancel` and `ping` at once. Another answers the rest in
    order, so that the events of two answers never mix.
    """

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
        self._token = bearer(socket)
        self._wrong_tokens = 0
        self._is_owner = False
        self._frames: asyncio.Queue[tuple[bytes, asyncio.Event]] = asyncio.Queue(_MAX_BACKLOG)
        self._stop = asyncio.Event()  # Stops every frame received since the last `cancel`.

    async def run(self) -> None:
        reason = ""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._receive_frames())
                group.create_task(self._process_frames())
        except* _PolicyViolation as violations:
            reason = str(violations.exceptions[0])
        except* (WebSocketDisconnect, TimeoutError):
            pass
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.close(_POLICY_VIOLATION if reason else 1000, reason)

    async def _receive_frames(self) -> None:
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            data = message.get("bytes") or (message.get("text") or "").encode()
            data = data[: MAX_BODY + 1]  # Enough to refuse it as too large.
            with suppress(Refusal):  # A bad frame is queued too, so that its error comes in order.
                frame = _parse_frame(data)
                if frame.cancel:
                    self._stop.set()
                    self._stop = asyncio.Event()
                if frame.ping:
                    await self._send(Meta(self._answers.agent.model.name, "", ""))
                if (frame.cancel or frame.ping) and not frame.has_token_or_question:
                    continue
            if self._frames.full():
                raise _PolicyViolation("Too many frames are waiting. Let each answer end first.")
            self._frames.put_nowait((data, self._stop))
            await asyncio.sleep(0)
        raise WebSocketDisconnect

    async def _process_frames(self) -> None:
        if self._token:  # Verify the header's token now, so that reminders need no first question.
            await self._handle_or_report(b'{"ping": true}', self._stop)
        while True:
            reminders = self._reminders if self._is_owner else None
            if reminders:
                await reminders.deliver(self._send)
            try:
                async with asyncio.timeout(_REMINDER_POLL_SECONDS if reminders else None):
                    data, stop = await self._frames.get()
            except TimeoutError:
                continue
            await self._handle_or_report(data, stop)

    async def _handle_or_report(self, data: bytes, stop: asyncio.Event) -> None:
        try:
            await self._handle(data, stop)
        except Refusal as refusal:
            await self._send(Error(str(refusal), refusal.code), refusal.retry_after)
        if self._wrong_tokens >= _MAX_WRONG_TOKENS:
            raise _PolicyViolation("Too many wrong tokens.")

    async def _handle(self, data: bytes, stop: asyncio.Event) -> None:
        frame = _parse_frame(data)
        if frame.token is not None:
            self._token = frame.token
        question = self._authenticate()
        fields = frame.model_extra or {}
        body = to_json(fields)
        if "approve" in fields:
            # An approved action cannot be undone, so `cancel` does not stop its report.
            confirmation = parse(body, ConfirmRequest)
            question.session = confirmation.session
            events = await self._answers.confirm(question, confirmation.id, confirmation.approve)
            await self._stream(question, events, asyncio.Event())
        elif fields or (frame.token is None and not frame.ping):
            fill_question(question, parse(body, ChatRequest), self._registry, self._access.settings)
            await self._access.spend_quota(question)
            await self._stream(question, self._answers.ask(question), stop)

    def _authenticate(self) -> Question:
        """Verify the token. This is done for each frame, since it may expire meanwhile."""
        self._is_owner = False
        try:
            self._access.limit_guesses(self._socket, self._token)
            question = self._access.caller(self._socket, self._token)
        except Refusal:
            self._wrong_tokens += 1
            raise
        self._is_owner = question.owner
        return question

    async def _stream(
        self, question: Question, events: AsyncGenerator[Event, None], stop: asyncio.Event
    ) -> None:
        """Send an answer's events. If `stop` is set first, end it as cancelled."""
        shown, stopping = "", asyncio.create_task(stop.wait())
        try:
            async with aclosing(events):
                await self._send(await anext(events))  # `meta` is sent even if already stopped.
                while event := await _next_unless_stopped(stopping, events):
                    await self._send(event)
                    if isinstance(event, Done | Error):
                        return
                    if isinstance(event, Delta):
                        shown += event.text
        finally:
            stopping.cancel()
        if not shown:
            await self._send(Error(question.say("talk.stopped"), "cancelled"))
            return
        refs = list(dict.fromkeys(ref for step in question.steps for ref in step.result.refs))
        await self._send(Done(shown, "written", refs, incomplete=True, cancelled=True))

    async def _send(self, event: Event, retry_after: int = 0) -> None:
        text = encode(event)
        if retry_after:  # A frame has no `Retry-After` header.
            text = f'{text[:-1]},"retry_after":{retry_after}}}'
        try:
            async with asyncio.timeout(_SEND_TIMEOUT_SECONDS):
                await self._socket.send_text(text)
        except RuntimeError as exc:  # Starlette raises this if the socket has just closed.
            raise WebSocketDisconnect from exc


async def _next_unless_stopped(
    stopping: asyncio.Task[bool], events: AsyncGenerator[Event, None]
) -> Event | None:
    """The next event, or None if the answer is stopped first."""
    next_event = asyncio.ensure_future(anext(events))
    try:
        await asyncio.wait([next_event, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        if next_event.cancel():
            await asyncio.wait([next_event])
    return None if next_event.cancelled() else next_event.result()


def _parse_frame(data: bytes) -> Frame:
    if len(data) > MAX_BODY:
        raise Refusal(413, "too_large", "The frame is over 256 KiB. Send less history.")
    try:
        return parse(data, Frame)
    except Refusal as exc:
        wanted = "Send one JSON object with `q`, `token`, `cancel`, `ping` or `approve`."
        raise Refusal(400, "malformed", f"The frame is not usable. {wanted}") from exc
