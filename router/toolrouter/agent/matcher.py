"""Scoring a message against groups of example texts, by words and by meaning."""

import hashlib
import math
import re
import tempfile
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from toolrouter.text import content_terms, has_characters, terms

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder

Floats = NDArray[np.float32]
MEANING_WEIGHT = 0.7
_FUNCTION_WORD_WEIGHT = 0.4  # "How do I" tells a little, "refund" a lot.
_MAX_CHARS = 600
_EMBEDDED_AT_ONCE = 100  # More examples than this are embedded in the background, and cached.


class ExampleMatcher:
    """Every method blocks."""

    def __init__(self, groups: Mapping[str, Sequence[str]]) -> None:
        self._names = [name for name, texts in groups.items() if texts]
        self._texts = [text for texts in groups.values() for text in texts]
        sizes = [len(groups[name]) for name in self._names]
        self._starts = np.cumsum([0, *sizes[:-1]])
        owners = np.repeat(np.arange(len(sizes)), sizes).tolist()
        rows = [_features(text) for text in self._texts]

        self._groups_with: dict[str, set[int]] = defaultdict(set)
        for owner, row in zip(owners, rows, strict=True):
            for feature in row:
                self._groups_with[feature].add(owner)
        postings: dict[str, dict[int, float]] = defaultdict(dict)
        for number, row in enumerate(rows):
            for feature, weight in self._unit_vector(row).items():
                postings[feature][number] = weight
        self._postings = {
            feature: (np.array(list(weights)), np.array(list(weights.values())))
            for feature, weights in postings.items()
        }
        self._vectors: dict[str, Floats] = {}  # By embedder.
        self._embedding = threading.Lock()

    def scores(self, text: str, embedder: "Embedder | None" = None) -> dict[str, float]:
        """For each group, about 0 if the text is unrelated and 1 if it equals an example."""
        if not self._names:
            return {}
        text = text[:_MAX_CHARS]
        scores = self._by_words(text)
        if embedder and len(self._texts) <= _EMBEDDED_AT_ONCE:
            self.prepare(embedder)
        if embedder and embedder.name in self._vectors and embedder.reads(text):
            similarity = embedder.similarity(
                self._vectors[embedder.name], embedder.embed([text])[0]
            )
            meaning = np.maximum.reduceat(np.asarray(similarity), self._starts)
            scores = MEANING_WEIGHT * meaning + (1 - MEANING_WEIGHT) * scores
        return dict(zip(self._names, scores.tolist(), strict=True))

    def prepare(self, embedder: "Embedder | None") -> None:
        """Embed the examples, once for each embedder."""
        with self._embedding:
            if embedder and self._texts and embedder.name not in self._vectors:
                self._vectors[embedder.name] = _embed_all(self._texts, embedder)

    def _by_words(self, text: str) -> NDArray[np.float64]:
        """The mean of the cosine to a group's nearest example, and the share that it covers."""
        cosines, covered = np.zeros(len(self._texts)), np.zeros(len(self._names))
        for feature, weight in self._unit_vector(_features(text)).items():
            if feature in self._postings:
                examples, weights = self._postings[feature]
                cosines[examples] += weight * weights
                covered[list(self._groups_with[feature])] += weight**2
        return (np.maximum.reduceat(cosines, self._starts) + covered) / 2

    def _unit_vector(self, features: dict[str, float]) -> dict[str, float]:
        """Weighted down by how many groups share a feature, and scaled to length one."""
        weighted = {
            feature: weight / (len(self._groups_with.get(feature, ())) or 1) ** 0.35
            for feature, weight in features.items()
        }
        length = math.hypot(*weighted.values())
        return {feature: weight / length for feature, weight in weighted.items()}


def _features(text: str) -> dict[str, float]:
    """Stems, Chinese characters and their pairs, and symbols. All numbers count as one feature."""
    content = set(content_terms(text))
    features = dict.fromkeys(re.findall(r"[+*/×÷^%=@]", text), 1.0)
    for term in terms(text):
        weight = 1.0 if term in content else _FUNCTION_WORD_WEIGHT
        if term.isdigit():
            features["0"] = _FUNCTION_WORD_WEIGHT
        elif has_characters(term):
            for feature in (term, *term):
                features[feature] = max(weight**2 * 0.7, features.get(feature, 0))
        else:
            features[term] = weight
    return features


def _embed_all(texts: list[str], embedder: "Embedder") -> Floats:
    if len(texts) <= _EMBEDDED_AT_ONCE:
        return embedder.embed(texts)
    key = hashlib.sha256(repr((embedder.name, texts)).encode()).hexdigest()[:16]
    file = user_cache_path("toolrouter") / f"examples-{key}.npy"
    with suppress(OSError, ValueError, EOFError):
        cached: Floats = np.load(file)
        return cached
    # In small batches, so that a visitor's question never waits long for the embedder.
    vectors = np.vstack([embedder.embed(texts[at : at + 16]) for at in range(0, len(texts), 16)])
    with suppress(OSError):  # Without a cache, each start embeds them again.
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            np.save(draft := Path(scratch, file.name), vectors)
            draft.replace(file)
    return vectors
