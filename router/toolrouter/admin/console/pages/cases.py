"""The Cases page: questions that are saved for `toolrouter eval`."""

import asyncio
import shlex
from pathlib import Path

from starlette.responses import Response

from toolrouter.admin.console.pages.trace import load_record
from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.config import Settings
from toolrouter.errors import Refusal
from toolrouter.events import Json

_PAGE_SIZE = 100
# The data folder remembers the sources. These settings change answers too, and may be flags.
_REPLAYED_SETTINGS = ("model", "model_url", "model_api", "answers", "embedder", "reranker", "tools")


async def show(request: ConsoleRequest) -> Response:
    parts = request.parts
    latest_first = (await asyncio.to_thread(parts.cases.read))[::-1]
    lines, next_start = request.paginate(latest_first, _PAGE_SIZE)
    command = parts.records.redact(_eval_command(parts.cases.file.parent, parts.settings))
    return await request.render("cases", lines=lines, next_start=next_start, command=command)


def _eval_command(suite: Path, settings: Settings) -> str:
    """The command that replays the cases against this service's pages, pins, tools and model."""
    words = ["toolrouter", "eval", str(suite.absolute()), "--data", str(settings.data.absolute())]
    if settings.config:
        words += ["--config", str(settings.config.absolute())]
    for name in _REPLAYED_SETTINGS:
        value = getattr(settings, name)
        if value != Settings.model_fields[name].get_default():
            for item in value if isinstance(value, list) else [value]:
                words += ["--" + name.replace("_", "-"), item]
    return shlex.join(words)


async def download(request: ConsoleRequest) -> Response:
    lines = await asyncio.to_thread(request.parts.cases.read)
    text = "".join(f"{line.text}\n" for line in lines)
    headers = {"Content-Disposition": 'attachment; filename="cases.jsonl"'}
    return Response(text, headers=headers, media_type="application/jsonl")


async def save(request: ConsoleRequest) -> Response:
    """Save a recorded question, with what the owner expects of its answer."""
    record = await load_record(request, request.text("id"))
    expected: Json = {"pages": request.lines("pages"), "answers": request.lines("answers")}
    if request.text("decline"):
        expected = {"decline": True}
    expected["tool"] = request.text("tool")
    expected = {name: value for name, value in expected.items() if value}
    if not expected:
        raise Refusal(400, "malformed", "A case needs something to check. Go back and fill in one.")
    case: Json = {"q": record.question}
    if record.details["history"]:
        case["history"] = record.details["history"]
    await asyncio.to_thread(request.parts.cases.add, [case | expected])
    return request.redirect("cases", notice="saved")


async def delete(request: ConsoleRequest) -> Response:
    await asyncio.to_thread(request.parts.cases.delete, request.text("key"))
    return request.redirect("cases", notice="removed")
