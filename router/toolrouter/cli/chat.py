"""`toolrouter chat`"""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Annotated

import typer

from toolrouter.assembly import add_summaries, assemble
from toolrouter.cli.options import with_settings
from toolrouter.cli.personal import find_conversation, print_turns, short_id
from toolrouter.cli.terminal import plain, show
from toolrouter.config import Settings
from toolrouter.conversation import OWNER
from toolrouter.errors import Refusal
from toolrouter.events import Call, Done, Error
from toolrouter.ingest.choice import prepare_to_look
from toolrouter.question import Answerer, Question
from toolrouter.service import Service

_HELP = "Ctrl-C stops an answer, /new starts another conversation, and Ctrl-D or /quit leaves."
_YES = ("y", "yes", "是", "是的", "好", "好的", "确认")
_NO = ("", "n", "no", "不", "不要", "否", "/quit", "/exit")


@with_settings
def chat(
    settings: Settings,
    resume: Annotated[
        str, typer.Option(metavar="ID", help="Go on with a conversation: its id, or `last`.")
    ] = "",
) -> None:
    """Talk with the assistant in the terminal."""
    prepare_to_look(settings)
    service = assemble(settings)
    add_summaries(service)
    with suppress(KeyboardInterrupt), Keyboard() as keyboard:
        asyncio.run(Chat(service, keyboard).run(resume))


class Keyboard:
    """Lines of input, read in a thread so that reminders and summaries go on meanwhile."""

    def __init__(self) -> None:
        self.interactive = sys.stdin.isatty() and sys.stdout.isatty()
        self._prompt = ""
        self._typed: Callable[[], str] = str
        self._restore: Callable[[], None] = lambda: None

    def __enter__(self) -> "Keyboard":
        with suppress(ImportError):
            import readline
            import termios

            if self.interactive:
                # Leaving while the thread is still in readline would leave the echo off.
                mode = termios.tcgetattr(sys.stdin)
                self._restore = lambda: termios.tcsetattr(sys.stdin, termios.TCSANOW, mode)
                self._typed = readline.get_line_buffer
        return self

    def __exit__(self, *_: object) -> None:
        self._restore()

    def line(self, prompt: str) -> asyncio.Future[str | None]:
        """The next line, or None at the end of the input."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[str | None] = loop.create_future()
        self._prompt = prompt if self.interactive else ""

        def deliver(text: str | None) -> None:
            if not future.done():
                future.set_result(text)

        def read() -> None:
            try:
                text = input(self._prompt).encode(errors="replace").decode().strip()
            except UnicodeDecodeError:
                text = ""
            except EOFError:
                text = None
            with suppress(RuntimeError):  # The chat has ended.
                loop.call_soon_threadsafe(deliver, text)

        threading.Thread(target=read, daemon=True).start()
        return future

    def interject(self, text: str) -> None:
        """Print above the line that is being typed, and ring the bell."""
        if self.interactive:
            typed = "" if self._typed().endswith("\n") else self._typed()
            print(f"\r\x1b[K\a{text}\n\n{self._prompt}{typed}", end="", flush=True)
        else:
            print(text, flush=True)


class Chat:
    def __init__(self, service: Service, keyboard: Keyboard) -> None:
        self._service, self._keyboard = service, keyboard
        self._session = ""
        self._filled_form: Call | None = None  # What an empty line submits.
        self._answering: asyncio.Task[Done | Error] | None = None

    async def run(self, resume: str) -> None:
        service = self._service
        if resume:
            conversation = find_conversation(
                await service.conversations.recent(OWNER, limit=-1), resume
            )
            self._session = conversation.id
            print_turns(conversation, limit=6)
        async with service:
            await service.status.ready()
            if self._keyboard.interactive:
                print(f"Model: {service.model.name}. {_HELP}\n")
                self._catch_interrupts()
            with suppress(asyncio.CancelledError):
                while (line := await self._next_line()) not in (None, "/quit", "/exit"):
                    await self._handle(line or "")
        if self._session and self._keyboard.interactive:
            print(f"\nTo go on later: toolrouter chat --resume {short_id(self._session)}")

    def _catch_interrupts(self) -> None:
        """Ctrl-C stops the answer, or with none under way, the chat."""
        loop, chatting = asyncio.get_running_loop(), asyncio.current_task()
        assert chatting
        signal.signal(
            signal.SIGINT,
            lambda *_: loop.call_soon_threadsafe((self._answering or chatting).cancel),
        )

    async def _next_line(self) -> str | None:
        async def announce(reminder: Done) -> None:
            self._keyboard.interject(plain(reminder.text))

        reminders = self._service.reminders
        line = self._keyboard.line("> ")
        while True:
            if reminders:
                await reminders.deliver(announce)
            await asyncio.wait([line], timeout=0.5)
            if line.done():
                return line.result()

    async def _handle(self, line: str) -> None:
        filled_form, self._filled_form = self._filled_form, None
        if line == "/new":
            self._session = ""
            print("This is a new conversation.\n")
        elif line == "/help":
            print(f"{_HELP}\n")
        elif len(line) > (limit := self._service.settings.question_chars):
            print(
                f"The question is over {limit:,} characters. Please shorten it.\n", file=sys.stderr
            )
        elif line or filled_form:
            question = self._question(line)
            question.call = None if line else filled_form
            await self._follow_up(await self._answer(question))

    async def _follow_up(self, ending: Done | Error | None) -> None:
        """Ask for the verdict on a card, or offer the values of a form that is already filled."""
        if not isinstance(ending, Done):
            return
        if ending.confirm:
            await self._confirm(ending.confirm["id"])
        elif ending.form and ending.kind == "clarify":
            fields = ending.form["fields"]
            args = {field["name"]: field["value"] for field in fields if "value" in field}
            if all(field["name"] in args for field in fields if field["required"]):
                self._filled_form = Call(ending.form["tool"], args, "visitor")
                print(plain(f"Or press Enter to use: {'; '.join(map(str, args.values()))}\n"))

    async def _confirm(self, action: str) -> None:
        reply = await self._keyboard.line("Go ahead? [y/N] ") or ""
        if reply.lower() not in (*_YES, *_NO):  # Any other message withdraws the card.
            await self._handle(reply)
            return
        question, approved = self._question(""), reply.lower() in _YES
        try:
            report = await self._service.answers.agent.confirmations.decide(
                question, action, approved
            )
        except Refusal as refusal:
            print(refusal, file=sys.stderr)
        else:
            await self._follow_up(await self._answer(question, report))

    def _question(self, text: str) -> Question:
        return Question(text, session=self._session, owner=True, client=OWNER)

    async def _answer(
        self, question: Question, answerer: Answerer | None = None
    ) -> Done | Error | None:
        async with aclosing(self._service.answers.ask(question, answerer)) as events:
            self._answering = showing = asyncio.create_task(show(events))
            await asyncio.wait([showing])
            self._answering = None
        if showing.cancelled():
            print("\n(stopped)\n")
            return None
        self._session = question.session
        print(flush=True)
        return showing.result()
