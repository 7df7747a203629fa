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
from toolrouter.cli.terminal import print_safe, show_answer, strip_controls
from toolrouter.config import Settings
from toolrouter.conversation import OWNER
from toolrouter.errors import Refusal
from toolrouter.events import Call, Done, Error
from toolrouter.ingest.choice import prepare_read_only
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
    prepare_read_only(settings)
    service = assemble(settings)
    add_summaries(service)
    with suppress(KeyboardInterrupt), Keyboard() as keyboard:
        asyncio.run(Chat(service, keyboard).run(resume))


class Keyboard:
    """Reads lines in a thread, so that reminders and summaries keep running meanwhile."""

    def __init__(self) -> None:
        self.interactive = sys.stdin.isatty() and sys.stdout.isatty()
        self._prompt = ""
        self._line_buffer: Callable[[], str] = str
        self._restore_terminal: Callable[[], None] = lambda: None

    def __enter__(self) -> "Keyboard":
        with suppress(ImportError):  # Windows has neither.
            import readline
            import termios

            if self.interactive:
                # Leaving while the thread is still in readline would leave the echo off.
                mode = termios.tcgetattr(sys.stdin)
                self._restore_terminal = lambda: termios.tcsetattr(sys.stdin, termios.TCSANOW, mode)
                self._line_buffer = readline.get_line_buffer
        return self

    def __exit__(self, *_: object) -> None:
        self._restore_terminal()

    def read_line(self, prompt: str) -> asyncio.Future[str | None]:
        """Start reading a line. The result is None at the end of the input."""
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
            with suppress(RuntimeError):  # The event loop has closed.
                loop.call_soon_threadsafe(deliver, text)

        threading.Thread(target=read, daemon=True).start()
        return future

    def print_above_prompt(self, text: str) -> None:
        """Print above the line that is being typed, and ring the bell."""
        if self.interactive:
            typed = "" if self._line_buffer().endswith("\n") else self._line_buffer()
            print(f"\r\x1b[K\a{text}\n\n{self._prompt}{typed}", end="", flush=True)
        else:
            print(text, flush=True)


class Chat:
    """The prompt loop of one terminal session."""

    def __init__(self, service: Service, keyboard: Keyboard) -> None:
        self._service, self._keyboard = service, keyboard
        self._session = ""
        self._filled_form: Call | None = None  # An empty line submits it.
        self._answer_task: asyncio.Task[Done | Error] | None = None

    async def run(self, resume: str) -> None:
        service = self._service
        if resume:
            owned = await service.conversations.recent(OWNER, limit=-1)
            conversation = find_conversation(owned, resume)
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
        """Make Ctrl-C stop the current answer or, if there is none, the chat."""
        loop, chat_task = asyncio.get_running_loop(), asyncio.current_task()
        assert chat_task
        signal.signal(
            signal.SIGINT,
            lambda *_: loop.call_soon_threadsafe((self._answer_task or chat_task).cancel),
        )

    async def _next_line(self) -> str | None:
        """Wait for a line, and print any reminder that falls due meanwhile."""

        async def announce(reminder: Done) -> None:
            self._keyboard.print_above_prompt(strip_controls(reminder.text))

        reminders = self._service.reminders
        line = self._keyboard.read_line("> ")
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
            message = f"The question is over {limit:,} characters. Please shorten it.\n"
            print(message, file=sys.stderr)
        elif line or filled_form:
            question = self._question(line)
            question.call = None if line else filled_form
            await self._prompt_for_reply(await self._answer(question))

    async def _prompt_for_reply(self, last: Done | Error | None) -> None:
        """Ask to confirm a card, or offer to submit a form whose required fields are filled."""
        if not isinstance(last, Done):
            return
        if last.confirm:
            await self._confirm(last.confirm["id"])
        elif last.form and last.kind == "clarify":
            fields = last.form["fields"]
            args = {field["name"]: field["value"] for field in fields if "value" in field}
            if all(field["name"] in args for field in fields if field["required"]):
                self._filled_form = Call(last.form["tool"], args, "visitor")
                print_safe(f"Or press Enter to use: {'; '.join(map(str, args.values()))}\n")

    async def _confirm(self, card_id: str) -> None:
        reply = await self._keyboard.read_line("Go ahead? [y/N] ") or ""
        if reply.lower() not in (*_YES, *_NO):  # Any other message withdraws the card.
            await self._handle(reply)
            return
        question, approved = self._question(""), reply.lower() in _YES
        confirmations = self._service.answers.agent.confirmations
        try:
            answerer = await confirmations.decide(question, card_id, approved)
        except Refusal as refusal:
            print(refusal, file=sys.stderr)
        else:
            await self._prompt_for_reply(await self._answer(question, answerer))

    def _question(self, text: str) -> Question:
        return Question(text, session=self._session, owner=True, client=OWNER)

    async def _answer(
        self, question: Question, answerer: Answerer | None = None
    ) -> Done | Error | None:
        """Print an answer and return its last event, or None if Ctrl-C stopped it."""
        async with aclosing(self._service.answers.ask(question, answerer)) as events:
            self._answer_task = task = asyncio.create_task(show_answer(events))
            await asyncio.wait([task])
            self._answer_task = None
        if task.cancelled():
            print("\n(stopped)\n")
            return None
        self._session = question.session
        print(flush=True)
        return task.result()
