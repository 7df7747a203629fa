"""A shopper cancels an order, in Chromium: on the documented tools, and in the demo."""

import re
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route

from tests.actions.shop import KEY, SECRET, declared, outcome, shop_api, signed_in, token
from tests.support import (
    SMALLEST_MODEL,
    call,
    chat,
    health,
    make_service,
    model_server,
    running,
    serve_process,
    serving,
    wait_until,
    write_site,
)
from toolrouter import create_app

DOC = (Path(__file__).parents[2] / "docs" / "actions.md").read_text(encoding="utf-8")
HTTP_TOOLS, OPENAPI, MCP = re.findall(r"```toml\n(.*?)```", DOC, re.DOTALL)
PATIENT = {"timeout": 120_000}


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
            expect(say(page, "Cancel my order")).to_contain_text("Which one", **PATIENT)
            answer = say(page, "Kindly check where order 1043 has got to")
            expect(answer).to_contain_text("is shipped", **PATIENT)
            expect(say(page, "Where is order 1042?")).to_contain_text("is packed", **PATIENT)
            expect(say(page, "Cancel it").locator("dd")).to_have_text("1042", **PATIENT)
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
        expect(say(page, "取消它").locator("dd")).to_have_text("1043", **PATIENT)
        page.get_by_role("button", name="确认").click()
        expect(page.locator("tr[data-status=cancelled]")).to_contain_text("1043", **PATIENT)

        api = f"{url}/help/shop/api"
        other = {"Authorization": f"Bearer {httpx.post(f'{api}/sign-in').json()['token']}"}
        assert "cancelled" not in httpx.get(f"{api}/orders", headers=other).text
        assert httpx.get(f"{api}/orders").status_code == 401


@pytest.mark.parametrize(
    ("locale", "wish", "item", "confirm", "person"),
    [
        ("en-GB", "keep the bag, drop the other one", "Sticker set", "Confirm", "get me a human"),
        ("zh-CN", "帆布包留着，另一个不要了", "贴纸套装", "确认", "转人工"),
    ],
)
def test_shopper_in_loose_words_reaches_a_person(browser, locale, wish, item, confirm, person):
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
def test_documented_tools_file_with_a_model_server(tmp_path, shortcuts):
    code = re.search(r"```python\n(from toolrouter.*?)```", DOC, re.DOTALL)[1]
    (file := tmp_path / "orders.py").write_text(code, encoding="utf-8")
    with running(model_server([call("cancel_order", number="5120")] * 2)) as model:
        settings = {"model_url": f"{model}/v1", "tools": [str(file)], "shortcuts": shortcuts}
        with serving(make_service(tmp_path, identity_secret=SECRET, **settings)) as url:
            endings = [
                outcome(url, chat(url, "Cancel order 5120", who), headers=who)["text"]
                for who in (signed_in("bo"), signed_in("ann"))
            ]
    assert endings == [
        "That did not go through. You have no such order.",
        "Order 5120 is cancelled.",
    ]
