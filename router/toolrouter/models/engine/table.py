"""The models to choose from, and where each is kept."""

import hashlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from toolrouter.errors import SettingsError

MB = 2**20
CONVERSION_VERSION = 1  # Part of a cached file's name, so raise it when conversion changes.
RETRY_AFTER = 24 * 3600  # Seconds before `auto` asks again for a model it could not fetch.
SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)")
REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?")


@dataclass(frozen=True)
class Candidate:
    source: str  # A file, a folder, or a repository with an optional `:quantisation`.
    weights_mb: int = 0  # Memory for the weights and for the engine itself.
    token_kb: int = 0  # Memory for each token of context.
    gguf_suffix: str = ""  # Turns a checkpoint's name into that of its makers' GGUF file.

    @property
    def name(self) -> str:
        parts = Path(self.source).parts
        if len(parts) > 2 and parts[-2] == "snapshots":  # A folder in the hub's cache.
            return parts[-3].split("--")[-1]
        return re.sub(r"(?i)[-.]gguf$", "", SHARD.sub("", parts[-1].partition(":")[0]))

    @property
    def is_local(self) -> bool:
        return os.path.isabs(self.source)

    def memory(self, tokens: int) -> int:
        return self.weights_mb * MB + self.token_kb * 1024 * tokens

    def file(self) -> Path:
        """Where its GGUF file is, or will be. A file under this name is always whole."""
        path, identity = Path(self.source), [self.source]
        if self.is_local and not path.is_dir():
            return path
        if self.is_local:  # A checkpoint that has changed is converted again.
            files = sorted([*path.glob("*.safetensors"), *path.glob("*.json")])
            identity += [f"{file.stat().st_size} {file.stat().st_mtime}" for file in files]
        digest = hashlib.sha256(repr([CONVERSION_VERSION, identity]).encode()).hexdigest()[:8]
        return user_cache_path("toolrouter") / "models" / f"{self.name}-{digest}.gguf"

    def failed_at(self) -> float | None:
        """When fetching it last failed, unless it has been fetched since."""
        marker = self.file().with_suffix(".failed")
        return marker.stat().st_mtime if marker.exists() and not self.file().exists() else None

    def is_retry_due(self) -> bool:
        failed_at = self.failed_at()
        return failed_at is not None and time.time() - failed_at > RETRY_AFTER


# Best first, all Apache-2.0. Qwen also writes Chinese, and chooses among tools better.
TABLE = (
    Candidate("Qwen/Qwen2.5-1.5B-Instruct-GGUF:Q4_K_M", 1400, 28),
    Candidate("HuggingFaceTB/SmolLM2-1.7B-Instruct", 1100, 192, "-GGUF:Q4_K_M"),
    Candidate("Qwen/Qwen2.5-0.5B-Instruct-GGUF:Q8_0", 850, 12),
    Candidate("HuggingFaceTB/SmolLM2-360M-Instruct", 450, 40, "-GGUF:Q8_0"),
    Candidate("HuggingFaceTB/SmolLM2-135M-Instruct", 220, 23),
)


def named(model: str) -> Candidate:
    """The candidate for a `model` setting other than `auto`."""
    path = Path(model).expanduser().absolute()
    if path.is_dir() and not (path / "config.json").exists():
        files = [file for file in path.glob("*.gguf") if is_first_file(file.name)]
        if len(files) != 1:
            raise SettingsError(
                f"The folder {model} holds neither a checkpoint (config.json) nor exactly one "
                "GGUF file. Set `model` to the file itself."
            )
        path = files[0]
    if path.is_file() and not _is_gguf(path):
        raise SettingsError(
            f"{model} is not a readable GGUF file. Download it again or, for a safetensors "
            "checkpoint, set `model` to its folder."
        )
    if path.exists():
        return Candidate(str(path.resolve() if path.is_dir() else path))
    for candidate in TABLE:
        if model.lower() in (candidate.source.lower().partition(":")[0], candidate.name.lower()):
            return candidate
    looks_local = model.lower().endswith(".gguf") or path.parent.is_dir()
    if looks_local or not REPOSITORY.fullmatch(model):
        raise SettingsError(
            f"There is no model at {model}. Set `model` to `auto`, a GGUF file, a checkpoint "
            "folder or a hub repository (owner/name); for a server's model, set `model_url` too."
        )
    return Candidate(model)


def choices(free: int, tokens: int, table: tuple[Candidate, ...] = TABLE) -> list[Candidate]:
    """The models that `auto` tries, in order. One that the hub has refused comes last."""
    fitting = [candidate for candidate in table if candidate.memory(tokens) <= free]
    return sorted(fitting, key=lambda candidate: candidate.failed_at() is not None)


def is_first_file(name: str) -> bool:
    """Whether it is a whole model or a split one's first file, from which the rest are found."""
    shard = SHARD.search(name)
    return "mmproj" not in name and (not shard or int(shard[1]) == 1)


def _is_gguf(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return stream.read(4) == b"GGUF"
    except OSError:
        return False
