"""Saved cases: a suite in the data folder, for `toolrouter eval`. The owner may edit its file."""

import asyncio
import hashlib
import shlex
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import orjson
from starlette.responses import Response

from toolrouter.admin.console.answers import recorded
from toolrouter.admin.console.visit import Visit
from toolrouter.errors import Refusal
from toolrouter.events import Json

_PAGE = 100
_writing = threading.Lock()


async def cases(visit: Visit) -> Response:
    file, start = _file(visit), visit.number("start") or 0
    lines = (await asyncio.to_thread(_read, file))[::-1]
    return await visit.show(
        "cases",
        cases=[(_key(line), _parse(line), line) for line in lines[start : start + _PAGE]],
        following=start + _PAGE if start + _PAGE < len(lines) else None,
        command=shlex.join(["toolrouter", "eval", str(file.parent)]),
    )


async def download(visit: Visit) -> Response:
    text = "".join(f"{line}\n" for line in await asyncio.to_thread(_read, _file(visit)))
    headers = {"Content-Disposition": 'attachment; filename="cases.jsonl"'}
    return Response(text, headers=headers, media_type="application/jsonl")


async def save(visit: Visit) -> Response:
    record = await recorded(visit, visit.text("id"))
    expected = {name: visit.lines(name) for name in ("pages", "answers")}
    wanted: Json = {"decline": True} if visit.text("decline") else expected
    wanted = {
        name: value for name, value in (wanted | {"tool": visit.text("tool")}).items() if value
    }
    if not wanted:
        raise Refusal(400, "malformed", "A case needs something to check. Go back and fill in one.")
    earlier = {"history": history} if (history := record.details["history"]) else {}
    await keep(visit, [{"q": record.question} | earlier | wanted])
    return visit.go("cases", said="saved")


async def keep(visit: Visit, new: list[Json]) -> None:
    """Add cases. Each replaces any that asks the same after the same turns."""
    asked = [(case["q"], case.get("history", [])) for case in new]

    def stays(line: str) -> bool:
        case = _parse(line)
        return (case.get("q"), case.get("history", [])) not in asked

    added = [orjson.dumps(case).decode() for case in new]
    await asyncio.to_thread(_rewrite, _file(visit), stays, added)


async def follow(visit: Visit, old: list[Json], new: list[Json]) -> None:
    """Put new cases in the place of old ones, if any of those is still saved as it was."""
    if any(_parse(line) in old for line in await asyncio.to_thread(_read, _file(visit))):
        await asyncio.to_thread(_rewrite, _file(visit), lambda line: _parse(line) not in old, [])
        await keep(visit, new)


async def delete(visit: Visit) -> Response:
    key = visit.text("key")
    await asyncio.to_thread(_rewrite, _file(visit), lambda line: _key(line) != key, [])
    return visit.go("cases", said="removed")


def _file(visit: Visit) -> Path:
    return visit.parts.settings.data / "suite" / "cases.jsonl"


def _read(file: Path) -> list[str]:
    try:
        text = file.read_text(encoding="utf-8-sig") if file.exists() else ""
    except UnicodeError as exc:
        raise Refusal(409, "malformed", f"{file} is not UTF-8. Save it as UTF-8.") from exc
    return [line for line in text.split("\n") if line.strip()]


def _rewrite(file: Path, stays: Callable[[str], bool], added: list[str]) -> None:
    with _writing:
        lines = [*filter(stays, _read(file)), *added]
        file.parent.mkdir(exist_ok=True)
        draft = file.with_suffix(".draft")
        draft.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        draft.replace(file)


def _parse(line: str) -> Json:
    """A line that is no case counts as empty, and stays in the file for the owner to mend."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(case := orjson.loads(line), dict):
            return case
    return {}


def _key(line: str) -> str:
    return hashlib.sha256(line.encode()).hexdigest()[:16]
