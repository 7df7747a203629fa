"""Which embedder a site gets. Only its pages, its settings and the machine have a say."""

import logging
import math
import threading
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from toolrouter.errors import ToolrouterError
from toolrouter.machine import free_memory
from toolrouter.search.download import DownloadError
from toolrouter.search.native import native_call
from toolrouter.store import Store

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder
    from toolrouter.search.vectors import Vectors

MULTILINGUAL = "ibm-granite/granite-embedding-97m-multilingual-r2"
ENGLISH = "Xenova/all-MiniLM-L6-v2"
NEEDED_MB = {MULTILINGUAL: 650, ENGLISH: 120}  # At their peak, conversion included.
RETRY_SECONDS = 300  # After a download that failed.
log = logging.getLogger(__name__)


class EmbedderLoader:
    def __init__(self, store: Store, setting: str) -> None:
        self._store, self._setting = store, setting
        self._lock = threading.Lock()
        self._next_try = math.inf if setting == "none" else 0.0
        self.vectors: Vectors | None = None
        self.problem = ""  # Why there is no embedder, and what the owner can do.

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_try

    def load(self, languages: Mapping[str, int]) -> None:
        """Load the embedder for a site with so many pages in each language.

        It raises only if the owner has named the embedder.
        """
        with self._lock:
            if not self.is_due():
                return
            name = self._setting
            try:
                if name == "auto":
                    name = _choose(languages)
                with native_call():
                    from toolrouter.search.vectors import Vectors
                self.vectors, self.problem = Vectors(self._store, load_embedder(name)), ""
                self._next_try = math.inf
            except Exception as exc:  # The hub, onnxruntime and tokenizers share no narrower class.
                can_retry = isinstance(exc, DownloadError)
                self._next_try = time.monotonic() + RETRY_SECONDS if can_retry else math.inf
                self.problem = _describe(name, exc)
                if self._setting != "auto":
                    raise ToolrouterError(self.problem) from exc
                log.warning("%s", self.problem)


@lru_cache(maxsize=2)
def load_embedder(name: str) -> "Embedder":
    """Several services in one process share an embedder."""
    from toolrouter.search.encoders import Embedder

    return Embedder(name)


def _choose(languages: Mapping[str, int]) -> str:
    free_mb = free_memory() // 10**6
    if free_mb >= NEEDED_MB[MULTILINGUAL]:
        log.info("Loading %s, to search by meaning in every language.", MULTILINGUAL)
        return MULTILINGUAL
    shortage = (
        f"{free_mb} MB of memory are free, and {MULTILINGUAL} needs {NEEDED_MB[MULTILINGUAL]}"
    )
    is_english = languages.get("en", 0) * 2 >= sum(languages.values())
    if not is_english or free_mb < NEEDED_MB[ENGLISH]:
        raise MemoryError(shortage)
    log.warning("Loading %s, which reads only English, since %s.", ENGLISH, shortage)
    return ENGLISH


def _describe(name: str, error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    if isinstance(error, DownloadError):
        remedy = (
            "It is tried again every five minutes. With no network, copy its repository to this "
            "machine and set `embedder` to that folder"
        )
    elif isinstance(error, MemoryError):
        remedy = "Free some memory and restart"
    else:
        remedy = "Set `embedder` to another folder or hub repository"
    what = "an embedder" if name == "auto" else f"the embedder {name}"
    return (
        f"Cannot load {what}: {cause}. The search goes by words meanwhile, and often misses a "
        f"question in other words or another language. {remedy}, or set `embedder = none`."
    )
