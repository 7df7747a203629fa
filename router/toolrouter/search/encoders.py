"""The search's small models, run by onnxruntime on one thread for each text."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from toolrouter.errors import ToolrouterError
from toolrouter.language.detection import language_of
from toolrouter.search import download
from toolrouter.search.native import native_call, release_freed_memory
from toolrouter.search.tokenizer import MAX_TOKENS, load_tokenizer

Floats = NDArray[np.float32]
# E5 models are trained with a prefix on each text, which their files do not state.
_E5 = re.compile(r"(?<![a-z0-9])e5-(small|base|large)", re.IGNORECASE)
_UNRELATED_TEXTS = (
    "When does the museum open?",
    "How do I compile this program?",
    "Is rice poisonous to birds?",
    "Who won the chess final?",
    "Our invoices are due within thirty days of delivery.",
)


class Encoding(NamedTuple):
    vector: Floats  # Of the whole text, with length one.
    tokens: Floats  # One vector per token. Read back from the index, it holds only +1 and -1.


class Encoder:
    def __init__(self, name: str) -> None:
        """Load a folder or a hub repository."""
        self.name = name
        self._folder = download.model_folder(name)
        graph = download.onnx_file(self._folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The site and the language model share these cores.
        options.enable_cpu_mem_arena = False
        with native_call():
            # The tokenizer comes first, so that its peak of memory is over before the graph's.
            self._tokenizer = load_tokenizer(self._folder / download.TOKENIZER)
            release_freed_memory()
            self._session = onnxruntime.InferenceSession(
                graph, options, providers=["CPUExecutionProvider"]
            )
            release_freed_memory()
            self._inputs = [value.name for value in self._session.get_inputs()]
        # An English vocabulary spells these three words letter by letter, or byte by byte.
        self.multilingual = self._tokenizer.count("问题 вопрос información") <= 6

    def reads(self, text: str) -> bool:
        """Whether the model knows the language of this text."""
        return self.multilingual or language_of(text) == "en"

    @native_call()
    def _run(self, *texts: str) -> Floats:
        # One text or pair at a time: padding costs more than batches save, and quantised results
        # would depend on the rest of the batch.
        clean = [text[: MAX_TOKENS * 16].encode(errors="replace").decode() for text in texts]
        ids, types = self._tokenizer.encode(clean)
        values = {
            "input_ids": ids,
            "token_type_ids": types,
            "attention_mask": [1] * len(ids),
            "position_ids": range(len(ids)),
        }
        feed = {name: np.array([values[name]], np.int64) for name in self._inputs}
        return np.asarray(self._session.run(None, feed)[0][0], np.float32)


class Embedder(Encoder):
    """A sentence embedding model (bi-encoder)."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        for module in download.read_json(self._folder / download.MODULES):
            if not module["type"].endswith(("Transformer", "Pooling", "Normalize")):
                raise ToolrouterError(f"its layer {module['type']} is not supported")
        self._pooling = _pooling_mode(download.read_json(self._folder / download.POOLING))
        self._prefixes = _prefixes(name, download.read_json(self._folder / download.PROMPTS))
        self._recent = lru_cache(maxsize=8)(self._encode)  # Tools and search read one message.
        self.size = len(self.encode("size").vector)

    @native_call()
    def knows(self, word: str) -> bool:
        """Whether the word is in the vocabulary, as a common word is and a typo is not."""
        return self._tokenizer.count(f" {word}") == 1

    def encode(self, text: str, role: str = "query") -> Encoding:
        """Encode one text. `role`, `query` or `passage`, selects the model's prefix."""
        text = self._prefixes[role] + text
        return self._recent(text) if role == "query" else self._encode(text)

    def embed(self, texts: Sequence[str], role: str = "query") -> Floats:
        """Embed the texts as a matrix, with one unit vector per row."""
        vectors = [self.encode(text, role).vector for text in texts]
        return np.array(vectors, np.float32).reshape(len(texts), self.size)

    def similarity(self, vectors: Floats, vector: Floats) -> Floats:
        """For each row of `vectors`: 1 if it means the same as `vector`, about 0 if unrelated.

        Some embedders give unrelated texts a cosine of 0.7, so raw cosines suit no threshold.
        """
        # Unlike `@`, `vecdot` stays on one thread, and so stays quick on a busy machine.
        cosines = np.vecdot(vectors, vector)
        return np.asarray((cosines - self._unrelated) / (1 - self._unrelated), np.float32)

    def compare(self, question: Encoding, stored: Sequence[Encoding]) -> tuple[list[float], float]:
        """The question's similarity to each stored text, and that of its tokens to all of theirs.

        The latter is ColBERT's late interaction. It sees a detail that a whole text's vector blurs.
        """
        vectors = np.array([encoding.vector for encoding in stored])
        signs = np.concatenate([encoding.tokens for encoding in stored])
        nearest = np.vecdot(signs[:, None], question.tokens).max(axis=0)
        tokens = (nearest / np.abs(question.tokens).sum(axis=1)).clip(0).mean()
        return self.similarity(vectors, question.vector).tolist(), float(tokens)

    @cached_property
    def _unrelated(self) -> float:
        """The mean cosine of texts that have nothing in common."""
        vectors = self.embed(_UNRELATED_TEXTS)
        pairs = np.triu_indices(len(vectors), 1)
        return max(0.0, float((vectors @ vectors.T)[pairs].mean()))

    def _encode(self, text: str) -> Encoding:
        states = self._run(text)
        pooled = {"mean": states.mean(axis=0), "cls": states[0], "lasttoken": states[-1]}
        tokens = states[1:-1] if len(states) > 2 else states  # Without [CLS] and [SEP].
        return Encoding(_unit(pooled[self._pooling]), _unit(tokens))


class Reranker(Encoder):
    """A cross-encoder, which is slower and more accurate than comparing embeddings."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if self._run("one", "score").shape != (1,):
            raise ToolrouterError("it is not a cross-encoder with one score")

    def score(self, question: str, text: str) -> float:
        """The log-odds that the text answers the question."""
        return float(self._run(question, text)[0])


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32)


def _prefixes(name: str, config: dict[str, Any]) -> dict[str, str]:
    """What the model was trained to find before a query, and before a passage."""
    if _E5.search(name):
        return {"query": "query: ", "passage": "passage: "}
    prompts = config.get("prompts") or {}
    passage = prompts.get("document") or prompts.get("passage") or ""
    return {"query": prompts.get("query") or "", "passage": passage}


def _pooling_mode(config: dict[str, object]) -> str:
    """`cls`, `mean` or `lasttoken`, from either spelling of sentence-transformers' settings."""
    flags = [key.removeprefix("pooling_mode_") for key, on in config.items() if on is True]
    named = config.get("pooling_mode") or [flag for flag in flags if flag != "include_prompt"]
    modes = [str(mode) for mode in named] if isinstance(named, list) else [str(named)]
    mode = "+".join(modes).removesuffix("_tokens").removesuffix("_token") or "mean"
    if mode not in ("cls", "mean", "lasttoken"):
        raise ToolrouterError(f"its pooling by {mode} is not supported")
    return mode
