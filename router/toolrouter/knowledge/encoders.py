"""The two small models of the search, run by onnxruntime on one thread a text."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import orjson
from numpy.typing import NDArray
from platformdirs import user_cache_path

from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.knowledge.native import native_call
from toolrouter.knowledge.tokens import MAX_TOKENS, PIECES, tokenizer_in
from toolrouter.language import language_of

Floats = NDArray[np.float32]
WEIGHTS = ("onnx/model_quantized.onnx", "model.safetensors", "onnx/model.onnx", "model.onnx")
POOLING = "1_Pooling/config.json"
_CONVERTED = ("bert", "xlm-roberta")  # The families that `convert` knows.
# A visitor waits for the reranker. Unlike one text on two threads, two texts waste no busy core.
_READERS = ThreadPoolExecutor(min(os.cpu_count() or 1, 8), "reranker")
_E5 = re.compile(r"\be5-(small|base|large)", re.IGNORECASE)  # Trained with a prefix on each text.


class Encoder:
    def __init__(self, name: str) -> None:
        """Load a folder or a hub repository."""
        self.name = name
        self._folder = Path(name).expanduser()
        if not self._folder.is_dir():
            self._folder = _fetch(name)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The site and the language model share these cores.
        options.enable_cpu_mem_arena = False
        graph = _graph(self._folder)
        with native_call():
            self._session = onnxruntime.InferenceSession(
                graph, options, providers=["CPUExecutionProvider"]
            )
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._tokenizer = tokenizer_in(self._folder)
            # English vocabularies hold a few hundred Chinese characters, and none of these.
            self.multilingual = "问题答案" in "".join(self._tokenizer.pieces("问题答案"))

    def reads(self, text: str) -> bool:
        """Whether the model knows the language of this text."""
        return self.multilingual or language_of(text) == "en"

    def knows(self, word: str) -> bool:
        """Whether it is a common word, as a typo is not."""
        return len(self._tokenizer.pieces(word)) == 1

    @native_call()
    def _run(self, *texts: str) -> Floats:
        # One text at a time: padding costs more than batches save, and quantised results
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
    """Texts that mean the same get vectors that point the same way."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        pooling = _settings(self._folder / POOLING)
        named_cls = pooling.get("pooling_mode") in ("cls", ["cls"])
        self._first_token = named_cls or pooling.get("pooling_mode_cls_token")
        self._prefixed = bool(_E5.search(name))
        if named_cls or self._prefixed:  # Vectors stored under its bare name were made otherwise.
            self.name += " (2)"
        self.size: int = self._run("size").shape[1]

    def embed(self, texts: Sequence[str], role: str = "query") -> Floats:
        """One unit vector a row. Only what is searched through has the role `passage`."""
        rows = np.empty((len(texts), self.size), np.float32)
        for row, text in zip(rows, texts, strict=True):
            states = self._run(f"{role}: {text}" if self._prefixed else text)
            pooled = states[0] if self._first_token else states.mean(axis=0)
            row[:] = pooled / np.linalg.norm(pooled)
        return rows

    def similarity(self, vectors: Floats, vector: Floats) -> Floats:
        return np.asarray(np.vecdot(vectors, vector), np.float32)


class Reranker(Encoder):
    """Reads a question and a text together, which is slower and surer than comparing vectors."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        if self._run("one", "score").shape != (1,):
            raise ToolrouterError("it is not a cross-encoder with one score")

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """The log-odds that each text answers the query."""
        return list(_READERS.map(lambda text: float(self._run(query, text)[0]), texts))


def _fetch(repository: str) -> Path:
    """The repository's folder in the hub's cache. The network is only for what is missing."""
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(repository, "tokenizer.json")
    if isinstance(tokenizer, str) and _weights(Path(tokenizer).parent):
        return Path(tokenizer).parent

    from huggingface_hub import hf_hub_download

    folder = Path(hf_hub_download(repository, "config.json")).parent
    for name in (POOLING, PIECES):
        _fetch_if_there(repository, name)
    any(_fetch_if_there(repository, name) for name in _preferred(folder))
    # Last, since its presence says that the download is complete.
    return Path(hf_hub_download(repository, "tokenizer.json")).parent


def _fetch_if_there(repository: str, name: str) -> bool:
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(repository, name)
    except OSError as exc:
        # A mirror's bare 404 comes wrapped as a network failure, so only the status tells.
        replies = (getattr(each, "response", None) for each in (exc, exc.__cause__))
        if not any(reply is not None and reply.status_code == 404 for reply in replies):
            raise
        return False
    return True


def _weights(folder: Path) -> Path | None:
    return next((folder / name for name in _preferred(folder) if (folder / name).exists()), None)


def _preferred(folder: Path) -> list[str]:
    """A checkpoint that cannot be converted comes last, behind a ready ONNX file of any size."""
    is_known = _settings(folder / "config.json").get("model_type") in _CONVERTED
    return sorted(WEIGHTS, key=lambda name: not is_known and name.endswith(".safetensors"))


def _settings(file: Path) -> Json:
    return dict(orjson.loads(file.read_bytes())) if file.exists() else {}


def _graph(folder: Path) -> Path:
    """The model as an ONNX file. A checkpoint is converted once, into the user's cache."""
    weights = _weights(folder)
    if not weights:
        raise ToolrouterError(f"{folder} holds none of {', '.join(WEIGHTS)}")
    if weights.suffix == ".onnx":
        return weights
    identity = f"{weights.resolve()} {weights.stat().st_size} {weights.stat().st_mtime_ns}"
    cache = user_cache_path("toolrouter", ensure_exists=True)
    target = cache / f"encoder-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.onnx"
    if not target.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            draft = Path(scratch, target.name)
            command = [
                sys.executable,
                "-P",
                "-m",
                f"{__package__}.convert",
                str(folder),
                str(draft),
            ]
            child = subprocess.run(command, capture_output=True, text=True, check=False)
            if child.returncode:
                last_line = child.stderr.strip().rpartition("\n")[2]
                raise ToolrouterError(last_line or "its conversion was killed")
            draft.replace(target)
    return target
