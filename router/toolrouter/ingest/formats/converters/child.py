"""The converters' child process. It reads a file from stdin, and writes JSON to stdout.

Its arguments are the converter's path, the kind of file and the limit in CPU seconds.
"""

import io
import json
import logging
import os
import runpy
import sys
import zipfile
from contextlib import suppress

_MAX_MEMORY = 768 * 2**20
_MAX_UNPACKED = 200_000_000


def _set_limits(seconds: int) -> None:
    if sys.platform != "win32":
        import resource

        os.nice(10)
        with suppress(ValueError, OSError):  # macOS has no limit on address space.
            resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
            resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))


def _convert(converter: str, data: bytes, kind: str) -> object:
    if kind in ("docx", "pptx", "xlsx"):
        if data.startswith(b"\xd0\xcf\x11\xe0"):  # OLE: an old or an encrypted Office file.
            return {"problem": "is encrypted or in an old format; save a copy without a password"}
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > _MAX_UNPACKED:
            raise MemoryError
    return runpy.run_path(converter)["read"](data)


def main(converter: str, kind: str, seconds: str) -> None:
    logging.disable()
    # Block the import of numpy, whose threads use too much memory.
    sys.modules["numpy"] = None  # type: ignore[assignment]
    _set_limits(int(seconds))
    try:
        result = _convert(converter, sys.stdin.buffer.read(), kind)
    except MemoryError:
        result = {"problem": "unpacks to more than can be read; split it"}
    except Exception:
        result = {"problem": f"is corrupt, or not a valid {kind.upper()} file"}
    sys.stdout.buffer.write(json.dumps(result, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])
