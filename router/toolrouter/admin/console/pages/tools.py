"""The Tools page, which runs any tool with no model."""

import asyncio
import secrets
import time
from dataclasses import asdict

from starlette.responses import Response

from toolrouter.admin.console.pages.trace import load_record
from toolrouter.admin.console.parts import Parts
from toolrouter.admin.console.request import ConsoleRequest
from toolrouter.errors import Refusal
from toolrouter.events import Json
from toolrouter.server.debug import Trial, try_tool

_RUNS_KEPT = 50


async def show(request: ConsoleRequest) -> Response:
    """The form, with the result of a run or the arguments that a recorded answer used."""
    trial, result = Trial(tool=request.text("tool")), None
    if run := request.parts.tool_runs.get(request.text("run")):
        trial, result = await asyncio.shield(run)
    elif answer_id := request.text("for"):
        record = await load_record(request, answer_id)
        for step in record.details["steps"]:
            if step["tool"] == trial.tool:
                trial.args = step["args"]
    return await _render(request, trial, result)


async def run(request: ConsoleRequest) -> Response:
    """Run the tool once for each form, and redirect, so that no reload repeats a write."""
    # The fields are text. The registry converts each to its type, as it does for a model.
    args = {
        name.removeprefix("arg."): value
        for name, value in request.params.items()
        if name.startswith("arg.") and value.strip()
    }
    write, visitor = bool(request.text("write")), request.text("visitor")
    trial = Trial(tool=request.text("tool"), args=args, write=write, visitor=visitor)
    runs, run_id = request.parts.tool_runs, request.text("run") or secrets.token_urlsafe()
    if run_id not in runs:  # A double click sends the same form twice.
        runs[run_id] = request.parts.lifecycle.spawn(_run(request.parts, trial))
    running = runs[run_id]
    if len(runs) > _RUNS_KEPT:
        del runs[next(iter(runs))]
    _, result = await asyncio.shield(running)
    if isinstance(result, Refusal):
        runs.pop(run_id, None)
        return await _render(request, trial, result)
    return request.redirect("tools", tool=trial.tool, run=run_id)


async def _run(parts: Parts, trial: Trial) -> tuple[Trial, Json | Refusal]:
    started = time.monotonic()
    try:
        step = await try_tool(parts.registry, parts.status, trial)
    except Refusal as refusal:
        return trial, refusal
    result = {"ok": step.ok, "text": step.text, "refs": [asdict(ref) for ref in step.refs]}
    return trial, parts.records.redact(result) | {"seconds": time.monotonic() - started}


async def _render(request: ConsoleRequest, trial: Trial, result: Json | Refusal | None) -> Response:
    tools = request.parts.registry.tools
    values = {
        "tools": tools,
        "tool": tools.get(trial.tool) or next(iter(tools.values())),
        "trial": trial,
        "run_id": secrets.token_urlsafe(),
    }
    if isinstance(result, Refusal):
        problem = str(result)
        return await request.render("tools", result.status, **values, result=None, problem=problem)
    return await request.render("tools", **values, result=result)
