"""Scoring a message against groups of example texts, by words and by meaning.

It is kernel ridge regression, which has one exact solution and nothing to train. Unlike the nearest
example, it discounts what several groups share, such as "booking" among a gym's tools.
"""

import hashlib
import math
import re
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from toolrouter.language.text import content_terms, has_unspaced_script, terms

if TYPE_CHECKING:
    from toolrouter.search.encoders import Embedder

Floats = NDArray[np.float32]
MEANING_WEIGHT = 0.7  # The rest goes to words.
RIDGE = 0.2
_FUNCTION_WORD_WEIGHT = 0.4  # "How do I" tells a little, "refund" a lot.
_MAX_CHARS = 600
_FEW_EXAMPLES = 150  # More than this are embedded in the background, and their fit is cached.
_QUICK_TO_EMBED = 20  # The fit of more than this is cached too, to save seconds at each start.


@dataclass
class _Fit:
    vectors: Floats  # The examples' embeddings. It has no columns if words alone are compared.
    weights: Floats  # What each example adds to each group.


class ExampleMatcher:
    """All calls are blocking."""

    def __init__(self, groups: Mapping[str, Sequence[str]]) -> None:
        self._names = list(groups)
        self._examples = [(name, text) for name, texts in groups.items() for text in texts]
        rows = [_features(text) for _, text in self._examples]
        in_groups = {
            (name, feature)
            for (name, _), row in zip(self._examples, rows, strict=True)
            for feature in row
        }
        self._group_counts = Counter(feature for _, feature in in_groups)
        postings: dict[str, dict[int, float]] = defaultdict(dict)
        for number, row in enumerate(rows):
            for feature, weight in self._unit_vector(row).items():
                postings[feature][number] = weight
        self._postings = {
            feature: (np.array(list(weights)), np.array(list(weights.values()), np.float32))
            for feature, weights in postings.items()
        }
        self._fits: dict[str, _Fit] = {}  # By the embedder's name, which is empty for none.
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def scores(self, text: str, embedder: "Embedder | None" = None) -> dict[str, float]:
        """For each group, about 0 if the text is unrelated and about 1 if it is an example."""
        if not self._examples:
            return dict.fromkeys(self._names, 0.0)
        text = text[:_MAX_CHARS]
        is_ready = embedder and (
            embedder.name in self._fits or len(self._examples) <= _FEW_EXAMPLES
        )
        embedder = embedder if is_ready and embedder and embedder.reads(text) else None
        fit = self.prepare(embedder)
        kernel = np.zeros(len(self._examples), np.float32)
        for feature, weight in self._unit_vector(_features(text)).items():
            if feature in self._postings:
                examples, weights = self._postings[feature]
                kernel[examples] += weight * weights
        if embedder:
            kernel = _mixed(kernel, embedder.similarity(fit.vectors, embedder.embed([text])[0]))
        # Unlike `@`, `einsum` stays on one thread, and so stays quick on a busy machine.
        scores = np.einsum("e,eg->g", kernel, fit.weights)
        return dict(zip(self._names, scores.tolist(), strict=True))

    def prepare(self, embedder: "Embedder | None") -> _Fit:
        """Fit the examples, once for each embedder."""
        name = embedder.name if embedder else ""
        with self._locks[name]:
            if name not in self._fits:
                is_quick = len(self._examples) <= (_QUICK_TO_EMBED if embedder else _FEW_EXAMPLES)
                self._fits[name] = self._fit(embedder) if is_quick else self._cached_fit(embedder)
        return self._fits[name]

    def _fit(self, embedder: "Embedder | None") -> _Fit:
        count = len(self._examples)
        kernel, vectors = np.zeros((count, count), np.float32), np.zeros((count, 0), np.float32)
        for examples, weights in self._postings.values():
            kernel[np.ix_(examples, examples)] += np.outer(weights, weights)
        if embedder and count:
            # One at a time, so that a visitor's question never waits long for the embedder.
            vectors = np.vstack([embedder.embed([text]) for _, text in self._examples])
            for row, vector in enumerate(vectors):
                kernel[row] = _mixed(kernel[row], embedder.similarity(vectors, vector))
        kernel[np.diag_indices(count)] += RIDGE
        groups = np.array([name for name, _ in self._examples])
        targets = (groups[:, None] == np.array(self._names)).astype(np.float32)
        return _Fit(vectors, np.linalg.solve(kernel, targets).astype(np.float32))

    def _cached_fit(self, embedder: "Embedder | None") -> _Fit:
        """The fit from the user's cache, until the examples, the embedder or the method change."""
        identity = repr((self._examples, sorted(self._postings), embedder and embedder.name))
        key = hashlib.sha256(identity.encode() + Path(__file__).read_bytes()).hexdigest()[:16]
        file = user_cache_path("toolrouter") / f"examples-{key}.npz"
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(file) as cached:
            return _Fit(**cached)
        fit = self._fit(embedder)
        with suppress(OSError):  # Without a cache, each start fits them again.
            file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
                np.savez(draft := Path(scratch, file.name), **vars(fit))
                draft.replace(file)
        return fit

    def _unit_vector(self, features: dict[str, float]) -> dict[str, float]:
        """Weighted down by how many groups share a feature, and scaled to length one."""
        weighted = {
            feature: weight / (self._group_counts[feature] or 1) ** 0.35
            for feature, weight in features.items()
        }
        length = math.hypot(*weighted.values())
        return {feature: weight / length for feature, weight in weighted.items()}


def _mixed(by_words: Floats, similarity: Floats) -> Floats:
    """The kernel. The curve makes close examples count for more than distant ones."""
    by_meaning = np.expm1(similarity) / math.expm1(1)
    return np.asarray(MEANING_WEIGHT * by_meaning + (1 - MEANING_WEIGHT) * by_words, np.float32)


def _features(text: str) -> dict[str, float]:
    """Stems, Chinese characters and their pairs, and symbols. All numbers count as one feature."""
    content = set(content_terms(text))
    features = dict.fromkeys(re.findall(r"[+*/×÷^%=@]", text), 1.0)
    for term in terms(text):
        weight = 1.0 if term in content else _FUNCTION_WORD_WEIGHT
        if term.isdigit():
            features["0"] = _FUNCTION_WORD_WEIGHT
        elif has_unspaced_script(term):
            for feature in (term, *term):
                features[feature] = max(weight**2 * 0.7, features.get(feature, 0))
        else:
            features[term] = weight
    for word in re.findall(r"[^\W\d_]{4,}", text.casefold()):  # Trigrams survive a typo.
        if not has_unspaced_script(word):
            padded = f"<{word}>"
            for start in range(len(word)):
                features[f"#{padded[start : start + 3]}"] = 0.7 / math.sqrt(len(word))
    return features
