"""Download and convert a model. Run as a process, which can be stopped and returns its memory."""

import logging
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock

from toolrouter.engine.child import end_with_parent
from toolrouter.engine.convert import convert
from toolrouter.engine.table import Entry
from toolrouter.errors import ModelError

CHECKPOINT = ["config.json", "tokenizer*.json", "chat_template.*", "model*.safetensors*"]
PREFERRED = ("Q4_K_M", "Q4_0", "Q8_0", "")
HUB_PATIENCE = 15


def fetch(entry: Entry) -> Path:
    """The entry's GGUF file, made by whichever process gets here first."""
    target = entry.file()
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if target.exists():
            return target
        work = target.with_suffix(".partial")
        work.mkdir(exist_ok=True)
        made = work / "converted"
        try:
            source = download(entry, work)
            if source.is_dir():
                convert(source, made)
            else:
                made = source
            with made.open("r+b") as stream:  # On disk before it has its name, should power fail.
                os.fsync(stream.fileno())
            made.replace(target)
        except Exception:
            (work / "converted").unlink(missing_ok=True)
            target.with_suffix(".failed").touch()
            raise
        shutil.rmtree(work)
    return target


def download(entry: Entry, work: Path) -> Path:
    """A GGUF file in `work`, or a checkpoint's folder in the hub's cache."""
    if entry.local:
        return Path(entry.source)
    repository, _, wanted = entry.source.partition(":")
    with suppress(OSError):
        cached = hub.snapshot_download(repository, allow_patterns=CHECKPOINT, local_files_only=True)
        needed = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
        if not wanted and all(Path(cached, name).exists() for name in needed):
            return Path(cached)
    try:
        listing = hub.model_info(repository, timeout=HUB_PATIENCE).siblings or []
        files = [file.rfilename for file in listing]
        if name := _pick(files, wanted):
            return Path(hub.hf_hub_download(repository, name, local_dir=work))
        if wanted or not any(file.endswith(".safetensors") for file in files):
            raise FileNotFoundError(f"it has no {wanted or 'safetensors or'} GGUF file")
        return Path(hub.snapshot_download(repository, allow_patterns=CHECKPOINT))
    except Exception as exc:  # The hub's client lets through the errors of several libraries.
        status = getattr(getattr(exc, "response", None), "status_code", None)
        cause = f"the hub answered {status}" if status else str(exc).partition("\n")[0]
        raise ModelError(
            f"Cannot download {repository}: {cause.rstrip('.')}. Check the name, the network and "
            "the disk, or set `model` to a GGUF file."
        ) from exc


def _pick(files: list[str], wanted: str) -> str | None:
    whole = [name for name in files if re.fullmatch(r"(?!.*(mmproj|-of-\d)).*\.gguf", name)]
    for kind in (wanted,) if wanted else PREFERRED:
        if matching := [name for name in whole if kind.lower() in name.lower()]:
            return min(matching, key=len)
    return None


if __name__ == "__main__":
    end_with_parent()
    logging.disable(logging.WARNING)
    try:
        fetch(Entry(sys.argv[1]))
    except ModelError as error:
        print(error)
        sys.exit(1)
    except OSError as error:
        print(f"Cannot store the model: {error}. Free some space, or set XDG_CACHE_HOME.")
        sys.exit(1)
