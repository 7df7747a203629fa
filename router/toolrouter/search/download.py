"""An embedder's files: found in a folder or a cache, or downloaded, and converted to ONNX."""

import hashlib
import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock
from platformdirs import user_cache_path

from toolrouter.errors import ToolrouterError

CHECKPOINT = "model.safetensors"
WEIGHTS = (  # In order of preference.
    "onnx/model_quantized.onnx",
    CHECKPOINT,
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model.onnx",
)
CONVERTIBLE = ("bert", "xlm-roberta", "modernbert")
POOLING = "1_Pooling/config.json"
MODULES = "modules.json"
PROMPTS = "config_sentence_transformers.json"
TOKENIZER = "tokenizer.json"
LARGE_FILE = 5_000_000  # Bytes from which a download is worth a line in the log.
log = logging.getLogger(__name__)


class DownloadError(ToolrouterError):
    """The hub could not be reached, or refused. A later try may succeed."""


def model_folder(name: str) -> Path:
    """The folder that `name` is, or that holds this hub repository. It downloads only once."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if name.startswith((".", "/", "~")) or folder.is_absolute():
        raise ToolrouterError("there is no such folder")
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(name, TOKENIZER)
    if isinstance(cached, str) and _weights_file(Path(cached).parent):
        return Path(cached).parent
    folder = user_cache_path("toolrouter") / "encoders" / name.replace("/", "--")
    if not (folder / TOKENIZER).exists():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "download.lock"):
            _download_model(name, folder)
    return folder


def onnx_file(folder: Path) -> Path:
    """The model as an ONNX file. A checkpoint is converted once, into the user's cache."""
    weights = _weights_file(folder)
    if not weights:
        raise ToolrouterError(f"{folder} holds none of {', '.join(WEIGHTS)}")
    if weights.suffix == ".onnx":
        return weights
    identity = f"{weights.resolve()} {weights.stat().st_size} {weights.stat().st_mtime_ns}"
    cache = user_cache_path("toolrouter", ensure_exists=True)
    target = cache / f"encoder-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.onnx"
    if not target.exists():
        log.info("Converting %s to ONNX. This is done once.", weights)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            draft = Path(scratch, target.name)
            script = Path(__file__).with_name("convert.py")
            command = [sys.executable, "-P", str(script), str(folder), str(draft)]
            child = subprocess.run(command, capture_output=True, text=True, check=False)
            if child.returncode:
                last_line = child.stderr.strip().rpartition("\n")[2]
                raise ToolrouterError(last_line or "its conversion was killed, as if out of memory")
            draft.replace(target)
    return target


def read_json(file: Path) -> Any:
    """The file's content, or an empty dictionary if the model has no such file."""
    return orjson.loads(file.read_bytes()) if file.exists() else {}


def _weights_file(folder: Path) -> Path | None:
    files = (folder / name for name in _weights_by_preference(folder))
    return next((file for file in files if file.exists()), None)


def _is_convertible(folder: Path) -> bool:
    return read_json(folder / "config.json").get("model_type") in CONVERTIBLE


def _weights_by_preference(folder: Path) -> list[str]:
    if _is_convertible(folder):
        return list(WEIGHTS)
    return [name for name in WEIGHTS if name != CHECKPOINT] + [CHECKPOINT]


def _download_model(repository: str, folder: Path) -> None:
    if not _download(repository, "config.json", folder):
        raise ToolrouterError("it is neither a folder nor a model on the hub")
    for name in (POOLING, MODULES, PROMPTS):
        _download(repository, name, folder)
    for name in _weights_by_preference(folder):
        if name == CHECKPOINT and not _is_convertible(folder):  # It may be gigabytes.
            raise ToolrouterError(
                f"it has no ONNX file, and only these kinds are converted: {', '.join(CONVERTIBLE)}"
            )
        if _download(repository, name, folder):
            if name.endswith(".onnx"):  # A large graph keeps its weights in a second file.
                _download(repository, f"{name}_data", folder)
            break
    # It comes last, since its presence says that the download is complete.
    if not _download(repository, TOKENIZER, folder):
        raise ToolrouterError(f"its repository has no {TOKENIZER}")


def _download(repository: str, name: str, folder: Path) -> bool:
    """Fetch one file, or what is still missing of it. False means that there is no such file.

    `hf_hub_download` would start again from nothing after a restart.
    """
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    target = folder / name
    if target.exists():
        return True
    url = hf_hub_url(repository, name)
    try:
        remote = get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        if remote.size and remote.size >= LARGE_FILE:
            log.info(
                f"Downloading {repository}/{name} ({remote.size // 10**6} MB) "
                f"into {folder.parent}, once, to search by meaning as well as by words."
            )
        version = hashlib.sha256(str(remote.etag).encode()).hexdigest()[:16]
        partial = folder / f"{version}.partial"
        with partial.open("ab") as file:
            headers, done = build_hf_headers(), file.tell()
            http_get(url, file, resume_size=done, expected_size=remote.size, headers=headers)
    except Exception as exc:  # The hub's client lets through the errors of several libraries.
        status = getattr(getattr(exc, "response", None), "status_code", None)
        if status == 404:
            return False
        cause = f"the hub answered {status}" if status else str(exc).strip().partition("\n")[0]
        raise DownloadError(f"the download of {url} failed: {cause}") from exc
    target.parent.mkdir(exist_ok=True)
    partial.replace(target)
    return True
