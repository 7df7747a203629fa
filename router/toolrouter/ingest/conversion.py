"""Running one of `converters` under limits of time and memory."""

import subprocess
import sys
from pathlib import Path

import orjson

from toolrouter.events import Json
from toolrouter.ingest.outcomes import Unreadable

_SECONDS = 60  # Of processor time, which a busy machine takes far longer to grant.
_WAIT = _SECONDS if sys.platform == "win32" else _SECONDS * 10  # Windows has no other limit.
_FOLDER = Path(__file__).with_name("converters")


def convert(data: bytes, kind: str) -> Json:
    converter = _FOLDER / f"{kind if kind in ('pdf', 'openapi') else 'office'}.py"
    command = [sys.executable, "-P", str(_FOLDER / "child.py"), str(converter), kind, str(_SECONDS)]
    try:
        child = subprocess.run(command, input=data, capture_output=True, timeout=_WAIT)
        found: Json = orjson.loads(child.stdout)
    except (subprocess.TimeoutExpired, orjson.JSONDecodeError) as exc:
        raise Unreadable("takes too much time or memory to read; split it") from exc
    if "problem" in found:
        raise Unreadable(found["problem"])
    return found
