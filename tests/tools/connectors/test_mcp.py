"""Tools from real MCP servers, which die and come back."""

import asyncio
import json
import os
import signal
import sys

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.agent.studio import say
from tests.support import ask, free_port, running
from tests.tools.connectors import mcp_server
from tests.tools.connectors.shop import KEY, declared
from toolrouter.errors import SettingsError
from toolrouter.events import Call
from toolrouter.question import Question
from toolrouter.tools.connectors import mcp

pytestmark = pytest.mark.anyio


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def run(service, name, **args):
    return await service.registry.run(Call(name, args), Question(""), approved=True)


async def stock(service):
    """The first answer, however long a loaded machine takes to restart the server."""
    async with asyncio.timeout(120):
        while not (step := await run(service, "stock", item="tea")).ok:
            pass
    return step.result.text


async def test_stdio_server_is_restarted(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    toml = f"""
    [mcp.stockroom]
    command = {json.dumps([sys.executable, mcp_server.__file__])}
    env = {{ STOCK_KEY = "${{KEY}}" }}
    tools = {{ stock.writes = false, burn.timeout = 120, broken = {{}} }}
    """
    async with declared(tmp_path, toml) as service:
        tools = service.registry.tools
        await until(lambda: "broken" in tools)
        assert [name for name, tool in tools.items() if tool.writes] == ["burn", "broken"]
        assert "private" not in tools
        assert not (await run(service, "broken")).ok

        first = await stock(service)
        assert first.endswith("with ***")
        os.kill(int(first.split()[4]), signal.SIGKILL)
        assert await stock(service) != first
        assert (await run(service, "burn")).result.text == "burn failed (OutcomeUnknown)."


async def test_http_server_may_start_late_and_restart(tmp_path):
    port = free_port()
    toml = f'[mcp.stockroom]\nurl = "http://127.0.0.1:{port}/mcp"\ntools.stock.writes = false'
    async with declared(tmp_path, toml) as service:
        await until(lambda: service.status.troubles == {"mcp.stockroom"})
        for _ in range(2):
            with running(mcp_server.stockroom().streamable_http_app(), port):
                await until(lambda: "stock" in service.registry.tools)
                assert (await stock(service)).startswith("7 of tea")
                await until(lambda: not service.status.troubles)


async def test_resources_structured_results_and_refusals(tmp_path):
    with running(mcp_server.stockroom().streamable_http_app()) as url:
        toml = (
            f'[mcp.stockroom]\nurl = "{url}/mcp"\ntools = ["shelf", "reserve"]\nshow_errors = true'
        )
        async with declared(tmp_path, toml) as service:
            await until(lambda: "reserve" in service.registry.tools)
            shelf, reserve = await run(service, "shelf"), await run(service, "reserve")
    lines = ["Found 2.", "Restocked on Monday.", "name: teapot; left: 7", "name: lamp; left: 0"]
    assert shelf.result.text.splitlines() == lines
    assert (reserve.ok, reserve.result.text) == (False, "No such shelf.")


async def test_a_servers_errors_are_logged_and_not_shown(tmp_path, caplog):
    with running(mcp_server.stockroom().streamable_http_app()) as url:
        toml = f"""
        [mcp.stockroom]
        url = "{url}/mcp"
        tools.reserve = {{}}
        tools.ledger = {{ writes = false, examples = ["Show the stock ledger"] }}
        """
        async with declared(tmp_path, toml) as service:
            await until(lambda: "ledger" in service.registry.tools)
            events = await ask(service, "Show the stock ledger")
            reserve = await run(service, "reserve")
    assert events[-1]["text"] == reserve.result.text == say("api.refused")
    assert "hunter2" not in str(events)
    assert "OperationalError" in caplog.text and "No such shelf." in caplog.text


def fake_server(answer_call, listing_status=200):
    """A server of one tool, `book`, whose calls are answered by a function of the request's id."""

    async def handle(request):
        message = await request.json()
        if listing_status != 200:
            return Response(status_code=listing_status)
        if "id" not in message:
            return Response(status_code=202)
        if message["method"] == "tools/call":
            return answer_call(message["id"])
        info = {"name": "desk", "version": "1"}
        results = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info},
            "tools/list": {"tools": [{"name": "book", "inputSchema": {"type": "object"}}]},
        }
        if result := results.get(message["method"]):
            return JSONResponse({"jsonrpc": "2.0", "id": message["id"], "result": result})
        return rpc_error(-32601, "Method not found")(message["id"])

    return Starlette(routes=[Route("/mcp", handle, methods=["POST"])])


def rpc_error(code, message, status=200):
    error = {"code": code, "message": message}
    return lambda id: JSONResponse({"jsonrpc": "2.0", "id": id, "error": error}, status)


def tool_error(text):
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    return lambda id: JSONResponse({"jsonrpc": "2.0", "id": id, "result": result})


UNKNOWN, REFUSED = "book failed (OutcomeUnknown).", say("api.refused")
BAD_OUTPUT = "Output validation error: Invalid structured content for tool book"
WRITE_OUTCOMES = [
    (rpc_error(-32602, BAD_OUTPUT), UNKNOWN),
    (rpc_error(-32602, BAD_OUTPUT, 400), UNKNOWN),
    (tool_error(f"MCP error -32602: {BAD_OUTPUT}"), UNKNOWN),
    (tool_error("Error executing tool book"), UNKNOWN),
    (lambda id: Response(status_code=202), UNKNOWN),
    (lambda id: Response("Booked", media_type="text/html"), UNKNOWN),
    (lambda id: Response(status_code=502), UNKNOWN),
    (lambda id: Response(status_code=401), REFUSED),
    (rpc_error(-32603, "Internal error"), UNKNOWN),
    (lambda id: Response(status_code=429), REFUSED),
    (rpc_error(-32602, "Input validation error: `day` is required"), REFUSED),
    (tool_error("Error executing tool book: That day is full."), REFUSED),
]


async def test_a_write_is_refused_only_if_it_cannot_have_run(tmp_path, caplog):
    answers = [answer for answer, _ in WRITE_OUTCOMES]
    with running(fake_server(lambda id: answers.pop(0)(id))) as url:
        async with declared(
            tmp_path, f'[mcp.desk]\nurl = "{url}/mcp"\ntools = ["book"]'
        ) as service:
            await until(lambda: "book" in service.registry.tools)
            outcomes = [(await run(service, "book")).result.text for _ in WRITE_OUTCOMES]
    assert outcomes == [outcome for _, outcome in WRITE_OUTCOMES]
    assert "401. Check the credentials in `headers`" in caplog.text


@pytest.mark.parametrize(("status", "remedy"), [(401, "`headers`"), (405, "not /sse")])
async def test_a_refused_connection_is_logged_with_status_and_remedy(
    tmp_path, caplog, status, remedy
):
    with running(fake_server(None, status)) as url:
        async with declared(
            tmp_path, f'[mcp.desk]\nurl = "{url}/mcp"\ntools = ["book"]'
        ) as service:
            await until(lambda: service.status.troubles == {"mcp.desk"})
    assert f"it answered {status}" in caplog.text and remedy in caplog.text


@pytest.fixture
def misspelt(tmp_path):
    """A service that lists a tool which its server does not have."""
    with running(mcp_server.stockroom().streamable_http_app()) as url:
        yield declared(tmp_path, f'[mcp.stockroom]\nurl = "{url}/mcp"\ntools = ["stok"]')


async def test_a_misspelt_tool_stops_start_up(misspelt, monkeypatch):
    monkeypatch.setattr(mcp, "_STARTUP_WAIT", 120)
    with pytest.raises(SettingsError, match=r"mcp\.stockroom\.tools.*Did you mean `stock`\?"):
        async with misspelt:
            pass


async def test_a_misspelt_tool_of_a_late_server_is_logged(misspelt, monkeypatch, caplog):
    monkeypatch.setattr(mcp, "_STARTUP_WAIT", 0)
    async with misspelt:
        await until(lambda: "Did you mean `stock`?" in caplog.text)
        assert misspelt.status.troubles == {"mcp.stockroom"}


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('tools = ["a"]', "either `command` or `url`"),
        ('command = ["./absent"]', "mcp.stockroom.tools"),
        ('tools = ["a"]\ncommand = ["./absent"]', "Cannot find ./absent"),
    ],
)
def test_broken_declaration_stops_start_up(tmp_path, lines, words):
    with pytest.raises(SettingsError, match=words):
        declared(tmp_path, f"[mcp.stockroom]\n{lines}")
