"""Run as a script, with a converter's file, a kind and seconds: bytes in, JSON out."""

import json
import logging
import os
import runpy
import sys
from contextlib import suppress

MEMORY = 768 * 2**20


def limit(seconds: int) -> None:
    if sys.platform != "win32":
        import resource

        os.nice(10)
        with suppress(ValueError, OSError):  # macOS has no limit on address space.
            resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))


def main(converter: str, kind: str, seconds: str) -> None:
    logging.disable()
    sys.modules["numpy"] = None  # type: ignore[assignment]  # Its threads would fill the limit.
    limit(int(seconds))
    try:
        found = runpy.run_path(converter)["read"](sys.stdin.buffer.read(), kind)
    except MemoryError:
        found = {"problem": "unpacks to more than can be read; split it"}
    except Exception:
        found = {"problem": f"is corrupt, or no valid {kind.upper()} file"}
    sys.stdout.buffer.write(json.dumps(found, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])
