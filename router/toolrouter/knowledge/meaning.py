"""Which encoders a site needs, and which of them read a question."""

import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.knowledge.native import native_call
from toolrouter.store import Store

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Embedder, Reranker
    from toolrouter.knowledge.vectors import Vectors

# The English pair is twice as quick and finds more, so it keeps English where both are loaded.
PAIRS = {
    "english": ("Xenova/all-MiniLM-L6-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"),
    "multilingual": (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
    ),
}
ENOUGH_ENGLISH, ENOUGH_OTHER = 0.3, 0.05  # Shares of a site's pages.
T = TypeVar("T")
log = logging.getLogger(__name__)


@dataclass
class Pair:
    embedder: "Embedder"
    vectors: "Vectors"
    reranker: "Reranker | None"


class Meaning:
    """Pairs are only ever added, and each is tried once, so no message can start a swap."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._loading = threading.Lock()
        self._tried: set[str] = set()
        self._asked_abroad = False
        self.pairs: dict[str, Pair] = {}
        self.problems: list[str] = []  # What could not be loaded, and what that costs.

    def pair_for(self, language: str) -> Pair | None:
        english = self.pairs.get("english") if language == "en" else None
        return english or self.pairs.get("multilingual") or self.pairs.get("english")

    def hear(self, language: str) -> None:
        """Note the language of a question."""
        self._asked_abroad |= language != "en"

    def lacking(self, languages: Mapping[str, int]) -> list[str]:
        """The pairs that are needed and were not yet tried, given the pages in each language."""
        if self._settings.embedder != "auto":
            needed = {"multilingual": self._settings.embedder != "none"}
        else:
            english = languages.get("en", 0) / sum(languages.values()) if languages else 1
            needed = {
                "english": english >= ENOUGH_ENGLISH,
                "multilingual": english <= 1 - ENOUGH_OTHER or self._asked_abroad,
            }
        return [name for name, wanted in needed.items() if wanted and name not in self._tried]

    def load(self, languages: Callable[[], Mapping[str, int]], version: int) -> None:
        """Fetch and load what is lacking. Until then, words alone are searched."""
        if self._settings.embedder == "none":
            return
        with native_call():
            from toolrouter.knowledge.encoders import Embedder, Reranker
            from toolrouter.knowledge.vectors import Vectors

        with self._loading:
            if not self._tried:  # What visitors needed before a restart, they still need.
                sql = "SELECT 1 FROM passage_vectors WHERE embedder = ? LIMIT 1"
                stored = self._store.db.execute(sql, [PAIRS["multilingual"][0]]).fetchone()
                self._asked_abroad |= bool(stored)
            for name in self.lacking(languages()):
                if embedder := self._load("embedder", PAIRS[name][0], Embedder):
                    vectors = Vectors(self._store, embedder)
                    vectors.refresh(version)
                    self.pairs = self.pairs | {name: (pair := Pair(embedder, vectors, None))}
                    if self._settings.reranker != "none":
                        usual = PAIRS["multilingual" if embedder.multilingual else "english"][1]
                        pair.reranker = self._load("reranker", usual, Reranker)
                self._tried.add(name)

    def _load(self, setting: str, usual: str, kind: Callable[[str], T]) -> T | None:
        wanted = getattr(self._settings, setting)
        name = usual if wanted == "auto" else wanted
        try:
            return kind(name)
        except Exception as exc:  # The hub, onnxruntime and tokenizers share no narrower class.
            cause = str(exc).strip().partition("\n")[0].rstrip(".")
            problem = (
                f"Cannot load the {setting} {name}: {cause}. "
                f"Check the network and restart, or set `{setting}` to a model's folder or `none`."
            )
            if wanted != "auto":
                raise ToolrouterError(problem) from exc
            cost = "Without it, questions in other words or another language are often missed."
            self.problems.append(f"{problem} {cost}")
            log.warning("%s", self.problems[-1])
            return None
