"""Threads that do not hold up the end of the process."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Stopped(Exception):
    """The service is closing."""


def detach(work: Callable[[], T]) -> Future[T]:
    """Run it in a daemon thread. An executor's threads would be waited for at exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as exc:
            future.set_exception(exc)

    threading.Thread(target=run, name="ingest", daemon=True).start()
    return future
