"""Choosing and loading the embedder and reranker, by settings, languages and free memory."""

import logging
import math
import threading
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.machine import free_memory
from toolrouter.search.download import DownloadError
from toolrouter.search.native import native_call
from toolrouter.storage.store import Store

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder, Reranker
    from toolrouter.search.vectors import Vectors

MULTILINGUAL = "ibm-granite/granite-embedding-97m-multilingual-r2"
ENGLISH = "Xenova/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
NEEDED_MB = {MULTILINGUAL: 650, ENGLISH: 120}  # At their peak, conversion included.
RETRY_SECONDS = 60  # After a download that failed.
log = logging.getLogger(__name__)


class EncoderLoader:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._lock = threading.Lock()
        self._next_try = math.inf if settings.embedder == "none" else 0.0
        self.vectors: Vectors | None = None
        self.reranker: Reranker | None = None
        self.problem = ""  # What could not be loaded, and what the owner can do.

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_try

    def load(self, languages: Mapping[str, int]) -> None:
        """Load the encoders. `languages` has the number of the site's pages in each language.

        It raises only for an encoder that the owner has named.
        """
        with self._lock:
            if not self.is_due():
                return
            setting, name = "embedder", self._settings.embedder
            try:
                with native_call():
                    from toolrouter.search.encoders import Reranker
                    from toolrouter.search.vectors import Vectors
                if not self.vectors:
                    name = _choose(languages) if name == "auto" else name
                    self.vectors = Vectors(self._store, load_embedder(name))
                setting, name = "reranker", self._settings.reranker
                if name != "none":
                    name = RERANKER if name == "auto" else name
                    self.reranker = Reranker(name)
                self._next_try, self.problem = math.inf, ""
            except Exception as exc:  # The hub, onnxruntime and tokenizers share no narrower class.
                can_retry = isinstance(exc, DownloadError)
                self._next_try = time.monotonic() + RETRY_SECONDS if can_retry else math.inf
                self.problem = _describe(setting, name, exc)
                if getattr(self._settings, setting) != "auto":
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


def _describe(setting: str, name: str, error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    problem = f"Cannot load the {setting}{'' if name == 'auto' else ' ' + name}: {cause}. "
    if setting == "embedder":
        problem += "The search goes by words meanwhile, and often misses other wordings. "
    if isinstance(error, DownloadError):
        return problem + (
            "It is tried again every minute. With no network, copy its repository to this "
            f"machine and set `{setting}` to that folder, or to `none`."
        )
    if isinstance(error, MemoryError):
        return problem + f"Free some memory and restart, or set `{setting}` to `none`."
    return problem + f"Set `{setting}` to another folder or hub repository, or to `none`."
