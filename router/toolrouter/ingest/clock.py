"""A limit on the processor time that one page may take.

Walking a tree costs its size times its depth, so a limit on size alone does not bound it.
"""

import math
import time
from contextvars import ContextVar

from toolrouter.ingest.outcomes import Unreadable

SECONDS = 15
_deadline = ContextVar("deadline", default=math.inf)


def start() -> None:
    _deadline.set(time.thread_time() + SECONDS)


def check() -> None:
    if time.thread_time() > _deadline.get():
        raise Unreadable("takes too long to read; split it")
