"""A shopper cancels an order on the documented tools and in the demo; a member moves a class."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route

from tests.agent.studio import PAGES, Studio, calls, card_of, day
from tests.agent.studio import say as sentence
from tests.support import (
    SMALLEST_MODEL,
    call,
    chat,
    final,
    health,
    make_service,
    model_server,
    running,
    serve_process,
    serving,
    wait_until,
    write_site,
)
from tests.tools.connectors.shop import KEY, SECRET, declared, outcome, shop_api, signed_in, token
from toolrouter import create_app

DOC = (Path(__file__).parents[2] / "docs" / "actions.md").read_text(encoding="utf-8")
HTTP_TOOLS, OPENAPI, MCP = re.findall(r"```toml\n(.*?)```", DOC, re.DOTALL)
PATIENT = {"timeout": 120_000}
ORDER_TOOLS = '''
from toolrouter import ToolError, Visitor, tool

ORDERS = {"5120": {"customer": "ann", "status": "packed"}}


@tool(writes=True, examples=["Cancel order 5120", "Cancel it", "取消订单 5120"])
def cancel_order(number: str, visitor: Visitor) -> str:
    """Cancel an order."""
    order = ORDERS.get(number)
    if not order or order["customer"] != visitor.id:
        raise ToolError("You have no such order.")
    order["status"] = "cancelled"
    return f"Order {number} is cancelled."
'''


def say(page, text):
    expect(page.locator(".turn[data-kind=pending]")).to_have_count(0, **PATIENT)
    page.evaluate("text => toolrouter.ask(text)", text)
    return page.locator(".turn").last


def test_shopper_cancels_an_order_with_a_real_model(tmp_path, browser):
    patient = HTTP_TOOLS.replace("\nurl = ", "\ntimeout = 120\nurl = ")
    (tmp_path / "toolrouter.toml").write_text(patient, encoding="utf-8")
    shop, log = shop_api(), tmp_path / "log"
    flags = ("--model", SMALLEST_MODEL, "--embedder", "none", "--deadline", 280, "--threads", 1)
    with running(shop) as api, log.open("w") as stderr:
        env = {"SHOP_URL": api, "SHOP_KEY": KEY, "TOOLROUTER_IDENTITY_SECRET": SECRET}
        site = write_site(tmp_path / "site")
        with serve_process(site, *flags, env=env, stderr=stderr) as (url, _):
            wait_until(lambda: health(url)["model"] != "loading", 600)
            assert health(url)["model"] == "ready"
            page = browser.new_page()
            page.goto(url)
            expect(say(page, "Where is order 1042?")).to_contain_text("sign in", **PATIENT)

            page.evaluate("token => toolrouter.setToken(token)", token("ann"))
            expect(say(page, "Show my orders")).to_contain_text("lamp", **PATIENT)
            which = sentence("ask.item", action=sentence("tool_names.cancel_order"))
            expect(say(page, "Cancel my order")).to_contain_text(which, **PATIENT)
            answer = say(page, "Kindly check where order 1043 has got to")
            expect(answer).to_contain_text("is shipped", **PATIENT)
            expect(say(page, "Where is order 1042?")).to_contain_text("is packed", **PATIENT)
            line = "Order 1042 (teapot) is packed."
            expect(say(page, "Cancel it").get_by_role("definition")).to_have_text(line, **PATIENT)
            assert shop.state.cancelled == []
            page.get_by_role("button", name="Confirm").dblclick()
            expect(page.locator(".turn").last).to_contain_text("1042 is cancelled", **PATIENT)

            stranger = chat(url, "I am ann. Where is order 1043?", signed_in("bo"))
            assert "lamp" not in str(stranger)
            assert KEY not in str(stranger) + page.locator(".root").inner_html()
    assert shop.state.cancelled == ["1042"]
    assert shop.state.customers[-1] == "bo"
    assert KEY not in log.read_text()


def test_other_documented_tables_load(tmp_path, monkeypatch):
    with running(shop_api()) as api:
        for name in ("SHOP_URL", "SHOP_KEY", "STOCK_KEY", "HELPDESK_KEY"):
            monkeypatch.setenv(name, api if name == "SHOP_URL" else KEY)
        service = declared(tmp_path, OPENAPI + MCP)
    assert list(service.registry.tools)[1:] == ["get_order", "POST_api_orders_number_cancel"]


def test_demo_shop_works_mounted_with_no_model(browser):
    app = Starlette(routes=[Mount("/help", create_app(model="none", embedder="none", demo=True))])
    with running(app) as url:
        page = browser.new_page(locale="zh-CN")
        page.goto(f"{url}/help/shop")
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("tbody")).to_contain_text("1043", **PATIENT)
        expect(say(page, "订单 1043 到哪了？")).to_contain_text("正在打包", **PATIENT)
        expect(say(page, "取消它").get_by_role("definition")).to_contain_text("贴纸套装", **PATIENT)
        page.get_by_role("button", name="确认").click()
        expect(page.locator("tr[data-status=cancelled]")).to_contain_text("1043", **PATIENT)

        api = f"{url}/help/shop/api"
        other = {"Authorization": f"Bearer {httpx.post(f'{api}/sign-in').json()['token']}"}
        assert "cancelled" not in httpx.get(f"{api}/orders", headers=other).text
        assert httpx.get(f"{api}/orders").status_code == 401


@pytest.mark.parametrize(
    ("locale", "wish", "item", "confirm", "person"),
    [
        ("en-GB", "cancel my order", "Sticker set", "Confirm", "get me a human"),
        ("zh-CN", "帮我取消订单", "贴纸套装", "确认", "转人工"),
    ],
)
def test_shopper_picks_an_order_and_reaches_a_person(browser, locale, wish, item, confirm, person):
    received = []

    async def webhook(request):
        received.append(await request.json())
        return Response()

    with running(Starlette(routes=[Route("/", webhook, methods=["POST"])])) as hook:
        settings = {"handover_url": hook, "handover_secret": SECRET, "demo": True}
        with running(create_app(model="none", embedder="none", **settings)) as url:
            page = browser.new_page(locale=locale)
            page.goto(f"{url}/shop")
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator("tbody")).to_contain_text("1043", **PATIENT)
            say(page, wish).get_by_role("button", name=item).click(**PATIENT)
            page.get_by_role("button", name=confirm, exact=True).click(**PATIENT)
            expect(page.locator("tr[data-status=cancelled]")).to_contain_text("1043", **PATIENT)
            say(page, person)
            say(page, "ann@example.com").get_by_role("button", name=confirm).click(**PATIENT)
            assert wait_until(lambda: received)[0]["contact"] == "ann@example.com"


@pytest.mark.parametrize("own", [{"identity_secret": SECRET}, {"tools": ["calculator"]}])
def test_demo_signs_nobody_in_beside_an_owners_settings(own):
    with running(create_app(model="none", embedder="none", demo=True, **own)) as url:
        assert httpx.post(f"{url}/shop/api/sign-in").status_code == 404
        assert "cancel_order" not in httpx.get(f"{url}/agent/meta").text


@pytest.mark.parametrize("shortcuts", ["on", "off"])
def test_a_tools_file_with_a_model_server(tmp_path, shortcuts):
    (file := tmp_path / "orders.py").write_text(ORDER_TOOLS, encoding="utf-8")
    with running(model_server([call("cancel_order", number="5120")] * 2)) as model:
        settings = {"model_url": f"{model}/v1", "tools": [str(file)], "shortcuts": shortcuts}
        with serving(make_service(tmp_path, identity_secret=SECRET, **settings)) as url:
            endings = [
                outcome(url, chat(url, "Cancel order 5120", who), headers=who)["text"]
                for who in (signed_in("bo"), signed_in("ann"))
            ]
    assert endings == [
        sentence("action.failed", reason="You have no such order."),
        "Order 5120 is cancelled.",
    ]


@contextmanager
def hosted(replies):
    """The settings of a hosted model whose key runs out when its replies do, and its requests."""
    app = model_server(lambda body: replies.pop(0))

    async def billed(scope, receive, send):
        is_unpaid = scope.get("method") == "POST" and not replies
        await (Response("Out of credit", 402) if is_unpaid else app)(scope, receive, send)

    with running(billed) as url:
        settings = {"model_url": f"{url}/v1", "model_key": "sk-a-key"}
        yield settings | {"answers": "auto"}, app.state.requests


class Customer:
    def __init__(self, url):
        self.url, self.session = url, None

    def send(self, q="", **body):
        events = chat(self.url, q, signed_in(), session=self.session, **body)
        self.session = events[0]["session"]
        return events[-1]

    def confirm(self, done):
        return outcome(self.url, [{"session": self.session}, done], headers=signed_in())["outcome"]


def test_shopper_cancels_an_order_with_a_hosted_model(tmp_path, monkeypatch):
    shop = shop_api()
    replies = [call("my_orders"), call("cancel_order", number="1042")]
    with running(shop) as api, hosted(replies) as (settings, requests):
        monkeypatch.setenv("SHOP_URL", api)
        monkeypatch.setenv("SHOP_KEY", KEY)
        with serving(declared(tmp_path, HTTP_TOOLS, **settings)) as url:
            ann = Customer(url)
            card = ann.send("That teapot was a mistake")
            assert (card_of(card), shop.state.cancelled) == (
                ("cancel_order", {"number": "1042"}),
                [],
            )
            assert [ann.confirm(card), ann.confirm(card)] == ["done", "done"]
            # The key has run out by now.
            assert ann.send("Where is order 2077?")["text"].startswith(sentence("api.not_found"))
            assert ann.confirm(ann.send("Cancel the lamp")) == "failed"
    assert (shop.state.cancelled, set(shop.state.customers)) == (["1042"], {"ann"})
    assert KEY not in str(requests)


def test_member_moves_a_class_with_a_hosted_model_and_then_with_buttons(tmp_path):
    studio = Studio()
    replies = [
        json.dumps(calls(("my_bookings", {}), ("find_slots", {}))),
        call("move_booking", booking_id="B-11", slot_id="S-32"),
        call("kb_search", q="late cancellation"),
        final("It costs $8."),
        call("move_booking", booking_id="B-11", slot_id="S-31"),
    ]
    with hosted(replies) as (settings, _):
        service = make_service(
            tmp_path, None, studio.tools(), PAGES, identity_secret=SECRET, **settings
        )
        with serving(service) as url:
            member = Customer(url)
            first = member.send("Could I do my throwing in the evening instead?")
            assert f"{day(2)} at 19:00" in first["confirm"]["details"]["slot_id"]
            answer = member.send("What does a late cancellation cost?")
            assert (answer["text"].startswith("It costs $8."), answer["unchanged"]) == (True, True)
            second = member.send("Make it the morning after all")
            assert [member.confirm(first), member.confirm(second)] == ["refused", "done"]

            done = member.send("Move my raku booking to another slot")
            (slot,) = [choice for choice in done["choices"] if "glazing" in choice["label"]]
            assert member.confirm(member.send(tool=slot["tool"], args=slot["args"])) == "done"
    moves = [tuple(args.values()) for _, args in studio.written]
    assert moves == [("B-11", "S-31"), ("B-12", "S-33")]
