"""Download and convert a model. It runs as a process, so it can be killed and frees its memory.

It prints each stage, and why it failed if it did.
"""

import hashlib
import logging
import os
import platform
import shutil
import sys
from contextlib import suppress
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from toolrouter.errors import ModelError
from toolrouter.machine import free_memory
from toolrouter.models.engine.child import end_with_parent
from toolrouter.models.engine.convert import check_family, convert
from toolrouter.models.engine.process import HUB_UNAVAILABLE, NO_OPENMP, HubUnavailable
from toolrouter.models.engine.table import MB, SHARD, Candidate, is_first_file

CHECKPOINT = ["config.json", "tokenizer*.json", "chat_template.*", "model*.safetensors*"]
QUANTISATIONS = ("Q4_K_M", "Q4_0", "Q4", "Q5", "Q6", "Q8_0", "F16", "")  # Best choice first.
HUB_TIMEOUT = 15


def fetch(candidate: Candidate) -> Path:
    """The candidate's GGUF file. If several processes need it, only one downloads it."""
    target = candidate.file()
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if target.exists():
            return target
        work_folder = target.with_suffix(".partial")  # Kept on failure, so the next try resumes.
        work_folder.mkdir(exist_ok=True)
        try:
            _check_engine()
            _store(download(candidate, work_folder), work_folder, target)
        except HubUnavailable:
            raise  # It is not marked as failed, so that `auto` resumes it and takes no lesser one.
        except Exception:
            (work_folder / "converted").unlink(missing_ok=True)
            target.with_suffix(".failed").touch()
            raise
        shutil.rmtree(work_folder, ignore_errors=True)
    return target


def download(candidate: Candidate, work_folder: Path) -> Path:
    """A GGUF file or a checkpoint's folder, downloaded into `work_folder` if need be."""
    if candidate.is_local:
        return Path(candidate.source)
    repository, _, quantisation = candidate.source.partition(":")
    with suppress(OSError):
        cached = hub.snapshot_download(repository, allow_patterns=CHECKPOINT, local_files_only=True)
        needed = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
        if not quantisation and all(Path(cached, name).exists() for name in needed):
            return Path(cached)
    try:
        repository, sizes = _choose_files(candidate)
        first = next(iter(sizes))
        is_gguf = first.endswith(".gguf")
        if not is_gguf:
            check_family(repository, lambda name: _download_file(repository, name, work_folder))
        _check_disk_and_memory(repository, sum(sizes.values()), is_gguf, work_folder)
        print("downloading", sum(sizes.values()), repository)
        files = [_download_file(repository, name, work_folder) for name in sizes]
        return files[0] if is_gguf else work_folder
    except ModelError:
        raise
    except Exception as exc:  # The hub's client lets the errors of several libraries through.
        raise _download_error(repository, exc) from exc


def _download_error(repository: str, error: Exception) -> ModelError:
    status = _status_of(error)
    cause = f"the hub answered {status}" if status else str(error).partition("\n")[0].rstrip(".")
    problem = f"Cannot download the language model {repository}: {cause or type(error).__name__}."
    if _is_temporary(error):
        return HubUnavailable(
            f"{problem} It is tried again shortly, from where it stopped. With no network, set "
            "`model` to a GGUF file copied from another machine, or to `none`."
        )
    return ModelError(
        f"{problem} Check the name, the hub's permissions and the disk, or set `model` to a "
        "GGUF file."
    )


def _status_of(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _is_temporary(error: Exception) -> bool:
    if status := _status_of(error):
        return status >= 500 or status in (408, 429)
    # The client's HTTP library differs by release, but its errors keep their names.
    names = {kind.__name__ for kind in type(error).__mro__}
    return bool(names & {"TransportError", "OfflineModeIsEnabled"})


def _check_engine() -> None:
    with suppress(OSError):
        if platform.machine() == "x86_64" and "avx2" not in Path("/proc/cpuinfo").read_text():
            raise ModelError("The engine needs a processor with AVX2. Set `model_url` instead.")
    try:
        import_module("xllamacpp")
    except ImportError as exc:
        other = f"The engine cannot run here: {exc}. Set `model_url` instead."
        raise ModelError(NO_OPENMP if "libgomp" in str(exc) else other) from exc


def _check_disk_and_memory(repository: str, size: int, is_gguf: bool, work_folder: Path) -> None:
    converted = 0 if is_gguf else size // 2  # At most, for a 16-bit checkpoint.
    on_disk = size + converted - sum(file.stat().st_size for file in work_folder.iterdir())
    if on_disk > (free := shutil.disk_usage(work_folder).free):
        raise ModelError(
            f"{repository} needs {on_disk // MB:,} MB of disk, and {free // MB:,} MB are free. "
            "Free some space, or set XDG_CACHE_HOME to another disk."
        )
    if is_gguf and size > (free := free_memory()):
        raise ModelError(
            f"{repository} needs {size // MB:,} MB of memory, and {free // MB:,} MB are free. "
            "Choose a smaller `model`, or download the file yourself and set `model` to it."
        )


def _download_file(repository: str, name: str, work_folder: Path) -> Path:
    """Download one file, resuming an earlier try. The hub's own function always starts again."""
    file = work_folder / Path(name).name
    if file.exists():
        return file
    url = hub.hf_hub_url(repository, name)
    metadata = hub.get_hf_file_metadata(url, timeout=HUB_TIMEOUT)
    etag = metadata.etag or ""
    partial = (
        work_folder / f"{file.name}.{hashlib.sha256(etag.encode()).hexdigest()[:8]}.incomplete"
    )
    for other in work_folder.glob("*.incomplete"):  # Of a version that has since been replaced.
        if other != partial and other.name.startswith(f"{file.name}."):
            other.unlink()
    with partial.open("a+b") as stream:
        resumed = stream.tell()
        headers = build_hf_headers()
        http_get(url, stream, resume_size=resumed, headers=headers, expected_size=metadata.size)
        stream.seek(0)
        # A power cut can leave a damaged start. A large file's ETag is its SHA-256.
        if (
            resumed
            and len(etag) == 64
            and hashlib.file_digest(stream, "sha256").hexdigest() != etag
        ):
            partial.unlink()
            return _download_file(repository, name, work_folder)
    return partial.rename(file)


def _choose_files(candidate: Candidate) -> tuple[str, dict[str, int]]:
    """The repository to download from, and the size of each file to take."""
    if candidate.gguf_suffix:
        try:
            return _list_files(candidate.source + candidate.gguf_suffix)
        except OSError as exc:  # A mirror may have only the checkpoint, which is far larger.
            if _is_temporary(exc):
                raise
    return _list_files(candidate.source)


def _list_files(source: str) -> tuple[str, dict[str, int]]:
    repository, _, quantisation = source.partition(":")
    listing = hub.model_info(repository, timeout=HUB_TIMEOUT, files_metadata=True).siblings or []
    listed = {file.rfilename: file.size for file in listing}
    names = _pick_gguf(sorted(listed), quantisation)
    if not names and not quantisation and any(name.endswith(".safetensors") for name in listed):
        names = [name for name in listed if any(fnmatch(name, glob) for glob in CHECKPOINT)]
    if not names:
        raise FileNotFoundError(f"it has no {quantisation or 'safetensors or'} GGUF file")
    sizes = {}
    for name in names:  # A mirror may leave the sizes out of its listing.
        url = hub.hf_hub_url(repository, name)
        sizes[name] = listed[name] or hub.get_hf_file_metadata(url, timeout=HUB_TIMEOUT).size or 0
    return repository, sizes


def _pick_gguf(files: list[str], quantisation: str) -> list[str]:
    """One GGUF file, or all the files of a split model."""
    first_files = [name for name in files if name.endswith(".gguf") and is_first_file(name)]
    for wanted in [quantisation] if quantisation else QUANTISATIONS:
        if matching := [name for name in first_files if wanted.lower() in name.lower()]:
            first = min(matching, key=len)
            if not SHARD.search(first):
                return [first]
            stem = SHARD.sub("", first)
            return [name for name in files if name != stem and SHARD.sub("", name) == stem]
    return []


def _store(source: Path, work_folder: Path, target: Path) -> None:
    if source.is_dir():
        print("converting")
        convert(source, work_folder / "converted")
        source = work_folder / "converted"
    is_split = SHARD.search(source.name)
    for file in work_folder.glob("*.gguf") if is_split else [source]:
        with file.open("r+b") as stream:  # On disk before it gets its name, should the power fail.
            os.fsync(stream.fileno())
    if is_split:  # llama.cpp finds the other files by the first one's name.
        folder = target.with_suffix(".split")
        shutil.rmtree(folder, ignore_errors=True)
        work_folder.rename(folder)
        target.unlink(missing_ok=True)
        target.symlink_to(Path(folder.name, source.name))
    else:
        source.replace(target)


if __name__ == "__main__":
    end_with_parent()
    logging.disable(logging.WARNING)
    try:
        fetch(Candidate(sys.argv[1], gguf_suffix=sys.argv[2]))
    except ModelError as error:
        print(error)
        sys.exit(HUB_UNAVAILABLE if isinstance(error, HubUnavailable) else 1)
    except OSError as error:
        print(f"Cannot store the model: {error}. Free some space, or set XDG_CACHE_HOME.")
        sys.exit(1)
