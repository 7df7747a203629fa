"""Background work that does not delay the process's exit."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Stopped(Exception):
    """Raised to end a refresh because the service is shutting down."""


def run_in_daemon_thread(work: Callable[[], T]) -> Future[T]:
    """Start the work and return its future. Python would wait at exit for an executor's threads."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as exc:
            future.set_exception(exc)

    threading.Thread(target=run, name="ingest", daemon=True).start()
    return future
