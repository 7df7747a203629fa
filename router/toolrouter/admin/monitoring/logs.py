"""The server's log: text or JSON lines on standard error, which never hold up an answer."""

import json
import logging
import os
import queue
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from toolrouter.events import Json

BACKLOG = 10_000  # Lines that may wait for a stuck pipe. Later ones are dropped.


@dataclass
class LogFields:
    """A log call's argument: `name=value` pairs as text, and fields of their own as JSON."""

    fields: Json

    def __str__(self) -> str:
        return " ".join(f"{name}={_quoted(value)}" for name, value in self.fields.items())


def _quoted(value: object) -> str:
    """The value as text, in quotation marks if it would otherwise break up the line."""
    text = ",".join(value) if isinstance(value, list) else str(value)
    if not text.isprintable():  # A visitor's line break must not start a log line.
        return json.dumps(text)
    return json.dumps(text, ensure_ascii=False) if set(text) & set(' "=') else text


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": when, "level": record.levelname.lower(), "logger": record.name}
        match record.args:
            case (LogFields(fields),):
                line |= {"message": record.msg.removesuffix(" %s"), **fields}
            case _:
                line["message"] = record.getMessage()
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


class NonBlockingHandler(logging.Handler):
    """Writes from a thread. The standard `QueueListener` would hang at exit on a stuck pipe."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str | threading.Event] = queue.Queue(BACKLOG)
        threading.Thread(target=self._write, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._lines.put_nowait(self.format(record) + "\n")
        except queue.Full:
            pass
        except Exception:
            self.handleError(record)

    def flush(self) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(written := threading.Event())
            written.wait(1)

    def _write(self) -> None:
        while True:
            line = self._lines.get()
            if isinstance(line, threading.Event):
                line.set()
                continue
            with suppress(OSError):  # A full disk, or a reader that has gone.
                os.write(2, line.encode(errors="replace"))


def log_as_server(log_format: str) -> None:
    """Send all logging to standard error, with a line for each answer."""
    if log_format == "json":  # A download's progress bar would break the JSON lines.
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    handler = NonBlockingHandler()
    handler.setFormatter(JsonFormatter() if log_format == "json" else logging.Formatter())
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("toolrouter.answers").setLevel(logging.INFO)
