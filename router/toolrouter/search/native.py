"""Calls into native code that the end of the process must wait for.

Python ends a daemon thread when it next asks for the interpreter lock. Below C++ frames, as in
onnxruntime, that aborts the whole process.
"""

import atexit
import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

EXIT_TIMEOUT = 10  # Seconds. A forked process inherits calls that never end.
_start_lock = threading.RLock()
_running: set[threading.Event] = set()


@contextmanager
def native_call() -> Iterator[None]:
    """Delay the process's exit until this block or decorated function has ended."""
    ended = threading.Event()
    with _start_lock:
        _running.add(ended)
    try:
        yield
    finally:
        _running.discard(ended)
        ended.set()


def release_freed_memory() -> None:
    """Give memory back to the system. glibc would keep what loading or running a model has used."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl has no such function.
            ctypes.CDLL(None).malloc_trim(0)


@atexit.register
def _wait_for_calls() -> None:
    _start_lock.acquire()  # Never released, so that other threads start no more calls.
    for ended in list(_running):
        ended.wait(EXIT_TIMEOUT)
