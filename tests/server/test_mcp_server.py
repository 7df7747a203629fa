"""The site as an MCP server, through the official client."""

# ruff: noqa: ASYNC110, ASYNC210, ASYNC240
# The server has a thread of its own, so a test may block.
import asyncio
import os
import sys
from pathlib import Path
from urllib.parse import urljoin

import httpx
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.cli.running import run, served
from tests.ingest.sites import Site, html
from tests.support import PAGES, call, chat, running, settled, write_site
from tests.widget.stage import SECRET, token
from toolrouter import create_app, tool
from toolrouter.errors import SettingsError
from toolrouter.testing import ScriptedModel

pytestmark = pytest.mark.anyio
TOKEN = "the-owners-token-of-some-length"
OWNER = {"Authorization": f"Bearer {TOKEN}"}
STEPS = "\n\n".join(f"Step {n} tightens bolt {n} of the frame by hand." for n in range(60))
MANUAL = PAGES | {"kayak.md": f"# Kayak\n\n## Assembly\n\n{STEPS}\n\nThe rudder goes on last.\n"}


async def call_tool(client, name, **args):
    result = await client.call_tool(name, args)
    return result.content[0].text if result.is_error else result.structured_content


async def check_the_tools(client, site):
    tools = (await client.list_tools()).tools
    assert {listed.name: listed.annotations.read_only_hint for listed in tools} == dict.fromkeys(
        ["search", "fetch", "ask"], True
    )
    assert all(listed.title for listed in tools)
    assert not client.server_capabilities.tools.list_changed
    best, *_ = (await call_tool(client, "search", query="rudder"))["results"]
    assert (best["id"], best["url"]) == ("kayak.md", f"{site}/kayak#assembly")
    assert best["text"] == f"## Assembly\n\n{STEPS}\n\nThe rudder goes on last."
    page = await call_tool(client, "fetch", id="refunds.md")
    assert "## Cards" in page["text"] and "## Vouchers" in page["text"]
    assert page["next"] is None
    answer = await call_tool(client, "ask", question="银行卡退款要多久？")
    assert "五个工作日" in answer["text"]
    assert answer["sources"][0]["id"] == "zh/refunds.md"
    for id in "../site/refunds.md", str(Path("site/refunds.md").absolute()), f"{site}/agent/meta":
        assert "No page has this `id`" in await call_tool(client, "fetch", id=id)
    assert "blank" in await call_tool(client, "search", query=" ")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_over_http(mode):
    site = write_site(Path("site"), MANUAL)
    with served(sources=[site], serve_mcp=True, admin_token=TOKEN) as url:
        async with Client(f"{url}/agent/mcp", mode=mode) as client:
            await check_the_tools(client, url)
        chat(url, "What does the team plan cost?")
        listed = httpx.get(f"{url}/admin/questions?channel=mcp", headers=OWNER).text
    assert "银行卡退款" in listed and ">MCP</span>" in listed
    assert "team plan" not in listed


async def test_over_stdio():
    site = write_site(Path("site"), MANUAL)
    line = ["-m", "toolrouter", "mcp", str(site), "--embedder", "none"]
    server = StdioServerParameters(command=sys.executable, args=line, env=dict(os.environ))
    async with Client(server) as client:
        while (await call_tool(client, "search", query="rudder"))["indexing"]:
            await asyncio.sleep(0.05)
        await check_the_tools(client, "")
    assert [path.name for path in Path().iterdir()] == ["site"]
    assert run("mcp").returncode == 2


async def test_it_is_off_by_default_and_checks_origin_token_and_quota():
    site, ping = write_site(Path("site")), {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    with served(sources=[site]) as url:
        assert httpx.post(f"{url}/agent/mcp", json=ping).status_code == 404
    settings = {"model": "none", "embedder": "none", "admin_token": TOKEN, "quota": "1/day"}
    with running(create_app(serve_mcp=True, **settings)) as url:
        refusals = [({"Origin": "https://example.org"}, 403), ({"Authorization": "Bearer x"}, 401)]
        for headers, status in refusals:
            assert httpx.post(f"{url}/agent/mcp", json=ping, headers=headers).status_code == status
        async with Client(f"{url}/agent/mcp") as client:
            assert "kind" in await call_tool(client, "ask", question="Hello")
            assert "Too many requests" in await call_tool(client, "ask", question="Hello")


@pytest.mark.parametrize("shortcuts", [True, False])
@pytest.mark.parametrize("option", ["writes", "personal"])
async def test_no_personal_or_writing_tool_is_reached_even_by_the_owner(option, shortcuts):
    @tool(examples=["Empty the basket"], **{option: True})
    def empty_basket() -> str:
        """Empty the basket."""
        ran.append(True)
        return "It is empty."

    ran, model = [], ScriptedModel([call("empty_basket")])
    settings = {"embedder": "none", "admin_token": TOKEN, "shortcuts": shortcuts}
    with running(create_app(serve_mcp=True, tools=[empty_basket], model=model, **settings)) as url:
        settled(url)
        async with (
            httpx2.AsyncClient(headers=OWNER, timeout=120) as http,
            Client(streamable_http_client(f"{url}/agent/mcp", http_client=http)) as client,
        ):
            answer = await call_tool(client, "ask", question="Empty the basket")
    assert ran == []
    assert answer["kind"] == "declined"
    assert not any("Empty the basket." in str(prompt.messages) for prompt in model.prompts)


async def test_a_private_page_is_for_the_owner_and_signed_in_visitors_alone(monkeypatch):
    monkeypatch.setenv("SITE_COOKIE", "session=a")
    keys = {"admin_token": TOKEN, "identity_secret": SECRET}
    with Site() as site:
        site.pages = {"/": html("Bonuses are paid every quarter.")}
        login = [f"{site.url} Cookie: ${{SITE_COOKIE}}"]
        with served(sources=[site.url], login_headers=login, serve_mcp=True, **keys) as url:
            for headers in (OWNER, {"Authorization": f"Bearer {token('ann')}"}, {}):
                async with (
                    httpx2.AsyncClient(headers=headers, timeout=120) as http,
                    Client(streamable_http_client(f"{url}/agent/mcp", http_client=http)) as client,
                ):
                    results = [
                        await call_tool(client, "search", query="bonuses"),
                        await call_tool(client, "fetch", id=f"{site.url}/"),
                        await call_tool(client, "ask", question="When are bonuses paid?"),
                    ]
                assert ["quarter" in str(result) for result in results] == [bool(headers)] * 3


async def test_a_catalogue_row_has_its_own_link_in_every_interface():
    rows = "Name,Price,Link\nZebra kettle,$40,https://example.com/k#red\nLlama mug,$9,/mug"
    site = write_site(Path("site"), PAGES | {"goods.csv": rows})
    with served(sources=[site], serve_mcp=True) as url:
        async with Client(f"{url}/agent/mcp") as client:
            for name, link in (
                ("Zebra kettle", "https://example.com/k#red"),
                ("Llama mug", "/mug"),
            ):
                question = f"What is the price of the {name}?"
                suggested = httpx.get(f"{url}/agent/suggest", params={"q": name[:7]}).json()
                assert suggested["refs"][0]["url"] == link
                assert chat(url, question)[-1]["refs"][0]["url"] == link
                best, *_ = (await call_tool(client, "search", query=name))["results"]
                source, *_ = (await call_tool(client, "ask", question=question))["sources"]
                assert best["url"] == source["url"] == urljoin(url, link)
                assert best["text"] in (await call_tool(client, "fetch", id="goods.csv"))["text"]
                assert best["text"].startswith(f"## [{name}](<{link}>)")


async def test_no_result_is_so_long_that_a_client_would_put_it_in_a_file():
    lines = "\n\n".join(f'Rivet "{n}" is "cold".' for n in range(480))
    text = "# Rivets\n\n" + "\n\n".join(f"## Part {n}\n\n{lines}" for n in range(6))
    pages = {f"rivets{n}.md": text.replace("cold", f"no{n}.") for n in range(5)}
    with served(sources=[write_site(Path("site"), pages)], serve_mcp=True) as url:
        async with Client(f"{url}/agent/mcp") as client:
            results = [await client.call_tool("search", {"query": "rivet"})]
            start, fetched = 0, ""
            while start is not None:
                results.append(
                    await client.call_tool("fetch", {"id": "rivets0.md", "start": start})
                )
                start = results[-1].structured_content["next"]
                fetched += results[-1].structured_content["text"]
    assert len(results[0].structured_content["results"]) == 5
    assert 40_000 < max(len(result.content[0].text) for result in results) < 50_000
    assert fetched.count("Rivet ") == 6 * 480


async def test_mcp_can_have_a_quota_of_its_own():
    settings = {"serve_mcp": True, "quota": "1/day", "mcp_quota": "2/day"}
    with running(create_app(model="none", embedder="none", **settings)) as url:
        async with Client(f"{url}/agent/mcp") as client:
            answers = [await call_tool(client, "ask", question="Hello") for _ in range(3)]
        assert ["Too many requests" in answer for answer in answers] == [False, False, True]
        assert chat(url, "Hello")[-1]["type"] == "done"
    with pytest.raises(SettingsError, match="20/minute"):
        create_app(serve_mcp=True, mcp_quota="lots", model="none", embedder="none")


@pytest.mark.parametrize(
    ("host", "site"),
    [("shop.example", "http://shop.example"), ("ask.site.example", "https://www.site.example")],
)
async def test_links_never_point_at_a_clients_origin(host, site):
    origins = ["https://client.example", "https://www.site.example"]
    with served(sources=[write_site(Path("site"))], serve_mcp=True, origins=origins) as url:
        async with (
            httpx2.AsyncClient(headers={"Host": host}, timeout=120) as http,
            Client(streamable_http_client(f"{url}/agent/mcp", http_client=http)) as client,
        ):
            assert (await call_tool(client, "fetch", id="plans.md"))["url"] == f"{site}/plans"


async def test_with_an_owners_search_only_asking_works():
    def kb_search(q: str) -> str:
        return "Kayaks cost $9."

    with served(serve_mcp=True, tools=[kb_search]) as url:
        async with Client(f"{url}/agent/mcp") as client:
            assert "`kb_search` tool of its own" in await call_tool(
                client, "search", query="kayaks"
            )
            assert "$9" in (await call_tool(client, "ask", question="What do kayaks cost?"))["text"]
