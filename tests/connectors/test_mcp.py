"""Tools from real MCP servers, which die and come back."""

import asyncio
import json
import os
import signal
import sys

import pytest

from tests.actions.shop import KEY, declared
from tests.connectors import mcp_server
from tests.support import ask, free_port, running
from toolrouter.errors import SettingsError
from toolrouter.events import Call
from toolrouter.question import Question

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
        await until(lambda: service.troubles == {"mcp.stockroom"})
        assert service.actions
        for _ in range(2):
            with running(mcp_server.stockroom().streamable_http_app(), port):
                await until(lambda: "stock" in service.registry.tools)
                assert (await stock(service)).startswith("7 of tea")
                await until(lambda: not service.troubles)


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


async def test_a_servers_errors_are_for_the_log(tmp_path, caplog):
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
    assert events[-1]["text"] == reserve.result.text == "The site refused the request."
    assert "hunter2" not in str(events)
    assert "OperationalError" in caplog.text and "No such shelf." in caplog.text


async def test_misspelt_tool_is_named(tmp_path, caplog):
    with running(mcp_server.stockroom().streamable_http_app()) as url:
        service = declared(tmp_path, f'[mcp.stockroom]\nurl = "{url}/mcp"\ntools = ["stok"]')
        try:
            async with service:  # A server too slow for start-up has the mistake logged instead.
                await until(lambda: "stok" in caplog.text)
        except SettingsError as exc:
            assert "mcp.stockroom.tools" in str(exc)
    assert "Did you mean `stock`?" in caplog.text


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
