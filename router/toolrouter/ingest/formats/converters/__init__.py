"""Converters for formats in which a small file can demand unbounded time and memory.

`child.py` runs a converter's `read` in a process with resource limits. To start quickly, the
converters import nothing from toolrouter.
"""

import subprocess
import sys
from pathlib import Path

import orjson

from toolrouter.events import Json
from toolrouter.ingest.outcomes import Unreadable

_MODULES = {"pdf": "pdf", "openapi": "openapi", "xlsx": "excel", "docx": "word", "pptx": "word"}
_CPU_SECONDS = 60
# A busy machine needs far longer to grant that much CPU. Windows has no CPU limit, only this one.
_TIMEOUT = _CPU_SECONDS if sys.platform == "win32" else _CPU_SECONDS * 10


def convert(data: bytes, kind: str) -> Json:
    """Return what the converter for this kind makes of a file. Raises `Unreadable`."""
    child, module = (Path(__file__).with_name(f"{name}.py") for name in ("child", _MODULES[kind]))
    command = [sys.executable, "-P", str(child), str(module), kind, str(_CPU_SECONDS)]
    try:
        process = subprocess.run(command, input=data, capture_output=True, timeout=_TIMEOUT)
        result: Json = orjson.loads(process.stdout)
    except (subprocess.TimeoutExpired, orjson.JSONDecodeError) as exc:
        raise Unreadable("takes too much time or memory to read; split it") from exc
    if "problem" in result:
        raise Unreadable(result["problem"])
    return result
