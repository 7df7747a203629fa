"""Download and convert a model. Run as a process, which can be stopped and returns its memory.

It prints each stage, and why it failed if it did.
"""

import logging
import os
import shutil
import sys
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock

from toolrouter.engine.child import end_with_parent
from toolrouter.engine.convert import convert
from toolrouter.engine.table import SHARD, Candidate, is_first
from toolrouter.errors import ModelError

CHECKPOINT = ["config.json", "tokenizer*.json", "chat_template.*", "model*.safetensors*"]
PREFERRED = ("Q4_K_M", "Q4_0", "Q4", "Q5", "Q6", "Q8_0", "F16", "")
HUB_PATIENCE = 15


def fetch(entry: Candidate) -> Path:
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
        _tidy(work)  # After a download that was killed.
        try:
            _store(download(entry, work), work, target)
        except Exception:
            _tidy(work)
            target.with_suffix(".failed").touch()
            raise
        shutil.rmtree(work, ignore_errors=True)
    return target


def download(entry: Candidate, work: Path) -> Path:
    """A GGUF file, or a checkpoint's folder. What is not on this machine yet comes into `work`."""
    if entry.local:
        return Path(entry.source)
    repository, _, wanted = entry.source.partition(":")
    with suppress(OSError):
        cached = hub.snapshot_download(repository, allow_patterns=CHECKPOINT, local_files_only=True)
        needed = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
        if not wanted and all(Path(cached, name).exists() for name in needed):
            return Path(cached)
    sources = [entry.source + entry.ready] * bool(entry.ready) + [entry.source]
    try:
        repository, sizes = _first_offered(sources)
        print("downloading", sum(sizes.values()), repository, max(sizes, key=sizes.__getitem__))
        files = [hub.hf_hub_download(repository, name, local_dir=work) for name in sizes]
        return Path(files[0]) if files[0].endswith(".gguf") else work
    except Exception as exc:  # The hub's client lets through the errors of several libraries.
        status = getattr(getattr(exc, "response", None), "status_code", None)
        cause = f"the hub answered {status}" if status else str(exc).partition("\n")[0]
        raise ModelError(
            f"Cannot download {repository}: {cause.rstrip('.')}. Check the name, the network and "
            "the disk, or set `model` to a GGUF file."
        ) from exc


def _first_offered(sources: list[str]) -> tuple[str, dict[str, int]]:
    for source in sources[:-1]:
        with suppress(OSError):  # A mirror may not have it.
            return _offered(source)
    return _offered(sources[-1])


def _offered(source: str) -> tuple[str, dict[str, int]]:
    """The repository, and the size of each file to take from it."""
    repository, _, wanted = source.partition(":")
    listing = hub.model_info(repository, timeout=HUB_PATIENCE, files_metadata=True).siblings or []
    sizes = {file.rfilename: file.size or 0 for file in listing}
    names = _pick(sorted(sizes), wanted)
    if not (names or wanted) and any(name.endswith(".safetensors") for name in sizes):
        names = [name for name in sizes if any(fnmatch(name, each) for each in CHECKPOINT)]
    if not names:
        raise FileNotFoundError(f"it has no {wanted or 'safetensors or'} GGUF file")
    return repository, {name: sizes[name] or _size(repository, name) for name in names}


def _size(repository: str, name: str) -> int:
    """A mirror may leave sizes out of its listing."""
    return (
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, name), timeout=HUB_PATIENCE).size or 0
    )


def _pick(files: list[str], wanted: str) -> list[str]:
    """One GGUF file, or all those of a split one."""
    firsts = [name for name in files if name.endswith(".gguf") and is_first(name)]
    for kind in (wanted,) if wanted else PREFERRED:
        if matching := [name for name in firsts if kind.lower() in name.lower()]:
            first = min(matching, key=len)
            if not SHARD.search(first):
                return [first]
            return [
                n for n in files if SHARD.search(n) and SHARD.sub("", n) == SHARD.sub("", first)
            ]
    return []


def _store(source: Path, work: Path, target: Path) -> None:
    if source.is_dir():
        print("converting")
        convert(source, work / "converted")
        source = work / "converted"
    for file in source.parent.glob("*.gguf") if SHARD.search(source.name) else [source]:
        with file.open("r+b") as stream:  # On disk before it has its name, should power fail.
            os.fsync(stream.fileno())
    if SHARD.search(source.name):  # llama.cpp finds the others by the first one's name.
        shutil.rmtree(folder := target.with_suffix(".split"), ignore_errors=True)
        source.parent.rename(folder)
        target.unlink(missing_ok=True)
        target.symlink_to(Path(folder.name, source.name))
    else:
        source.replace(target)


def _tidy(work: Path) -> None:
    """Whole files stay for the next try. The hub's client never resumes a part of one."""
    for file in [*work.rglob("*.incomplete"), work / "converted"]:
        file.unlink(missing_ok=True)


if __name__ == "__main__":
    end_with_parent()
    logging.disable(logging.WARNING)
    try:
        fetch(Candidate(sys.argv[1], ready=sys.argv[2]))
    except ModelError as error:
        print(error)
        sys.exit(1)
    except OSError as error:
        print(f"Cannot store the model: {error}. Free some space, or set XDG_CACHE_HOME.")
        sys.exit(1)
