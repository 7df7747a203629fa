"""Calls into native code that the end of the process must wait for.

Python ends a daemon thread where it next asks for the interpreter. Below C++ frames, as in
onnxruntime, that aborts the whole process.
"""

import atexit
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE = 10  # Seconds. A forked process inherits calls that never end.
_door = threading.RLock()
_under_way: set[threading.Event] = set()


@contextmanager
def native_call() -> Iterator[None]:
    with _door:
        _under_way.add(ended := threading.Event())
    try:
        yield
    finally:
        _under_way.discard(ended)
        ended.set()


@atexit.register
def _wait() -> None:
    _door.acquire()  # For good, so that other threads start no more.
    for ended in list(_under_way):
        ended.wait(_PATIENCE)
