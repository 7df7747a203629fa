"""Kernel ridge regression from a message to a score for each act.

It has one exact solution, so the same examples always give the same reader. A message like no
example scores near 0 for every act, where a softmax would have to favour one.
"""

import hashlib
import re
import tempfile
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from toolrouter.language import HAN
from toolrouter.reading.acts import Act, Examples

Floats = NDArray[np.float32]
Embed = Callable[[str], Floats]
RIDGE = 0.2
MEANING = 3.0  # Its weight, where that of the characters is 1.
SHARPNESS = 2.0  # How fast an example's say falls with its distance in meaning.
_TOKEN = re.compile(f"[^\\W{HAN}\u3040-\u30ff]+|[^\\s.,!。、]")  # A word, or else one character.


@dataclass(frozen=True)
class Fit:
    keys: NDArray[np.int64]  # The examples' features, sorted.
    by_feature: Floats  # What each of them adds to each act.
    vectors: Floats  # The examples' meanings. It has no columns if there was no encoder.
    by_example: Floats

    def scores(self, text: str, embed: Embed | None) -> dict[Act, float]:
        found = features(text)
        keys, weights = np.array(list(found)), np.array(list(found.values()))
        rows = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        scores = (weights * (self.keys[rows] == keys)) @ self.by_feature[rows]
        if embed:  # Unlike `@`, these stay on one thread, and so stay quick on a busy machine.
            near = _nearness(np.vecdot(self.vectors, embed(text)))
            scores += np.einsum("e,ea->a", near, self.by_example)
        return dict(zip(Act, scores.tolist(), strict=True))


def features(text: str) -> dict[int, float]:
    """Words, their pairs and their runs of letters, as a unit vector. All numbers look alike."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    words = _TOKEN.findall(re.sub(r"\d+", "0", re.sub("['’]", "", folded)))
    found = {f"{first} {second}": 0.8 for first, second in pairwise(["<", *words, ">"])}
    found[f"{len(words).bit_length()} long"] = 1.0  # "Yes" and its like are short.
    for word in words:
        found[word] = 0.5 if word == "?" else 1.0
        runs = [f"<{word}>"[i : i + 4] for i in range(len(word) - 1)]
        found |= {f"#{run}": 0.8 / len(runs) ** 0.5 for run in runs}
    length = sum(weight**2 for weight in found.values()) ** 0.5
    return {zlib.crc32(f.encode(errors="replace")): w / length for f, w in found.items()}


def fit(examples: Examples, embed: Embed | None) -> Fit:
    holders: dict[int, dict[int, float]] = defaultdict(dict)
    for number, (text, _) in enumerate(examples):
        for key, weight in features(text).items():
            holders[key][number] = weight
    keys = sorted(holders)
    columns = [(list(holders[k]), np.array(list(holders[k].values()), np.float32)) for k in keys]

    vectors = np.array([embed(text) if embed else () for text, _ in examples], np.float32)
    kernel = np.eye(len(examples), dtype=np.float32) * RIDGE
    if embed:
        kernel += _nearness(vectors @ vectors.T)
    for rows, weights in columns:
        kernel[np.ix_(rows, rows)] += np.outer(weights, weights)
    wanted = np.array([[act is each for each in Act] for _, act in examples], np.float32)
    by_example = np.linalg.solve(kernel, wanted).astype(np.float32)
    by_feature = np.array([weights @ by_example[rows] for rows, weights in columns])
    return Fit(np.array(keys), by_feature, vectors, by_example)


def fit_once(examples: Examples, embed: Embed | None, encoder: str) -> Fit:
    """`fit`, kept in the user's cache until the examples, the encoder or this file change."""
    identity = repr((examples, list(Act), encoder)).encode() + Path(__file__).read_bytes()
    file = user_cache_path("toolrouter") / f"reader-{hashlib.sha256(identity).hexdigest()[:16]}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(file) as kept:
        return Fit(**kept)
    made = fit(examples, embed)
    with suppress(OSError):  # Without a cache, each start fits again.
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            np.savez(draft := Path(scratch, file.name), **vars(made))
            draft.replace(file)
    return made


def _nearness(cosines: Floats) -> Floats:
    return np.asarray(MEANING * np.exp(SHARPNESS * (cosines - 1)), np.float32)
