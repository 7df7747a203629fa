"""The weekly review, as an owner does it in Chromium."""

import json
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Mount

from tests.admin.console.owner import TOKEN, console, pin
from tests.support import (
    PAGES,
    ScriptedModel,
    call,
    chat,
    command,
    make_service,
    running,
    settled,
    wait_until,
)
from tests.widget.axe import serious_findings
from toolrouter import Ref, Result, tool
from toolrouter.application import build_app

HOSTILE = '"></textarea><img src=x id=evil onerror=alert(1)><script>alert(1)</script>{{7*7}}'
expect.set_options(timeout=90_000)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(90_000)
        yield context.new_page()


def sign_in(page, address):
    assert page.goto(address).status == 401
    page.get_by_label("Admin token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def open_section(page, name):
    page.get_by_role("navigation", name="Console").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def test_the_weekly_review_under_a_mounted_sub_path(page, tmp_path):
    model = ScriptedModel(answer="Parcels leave at noon.")
    service = make_service(tmp_path, model, admin_token=TOKEN, answers="written")
    with running(Starlette(routes=[Mount("/help", build_app(service))])) as root:
        url = f"{root}/help"
        settled(url)
        asked = ["How do I cancel my order?"] * 2 + ["Cancel my order", "Cancel my order for Bob"]
        assert {chat(url, question)[-1]["kind"] for question in asked} == {"declined"}
        id = chat(url, "When do parcels leave the warehouse?")[0]["id"]
        httpx.post(
            f"{url}/agent/feedback", json={"id": id, "helpful": False, "comment": "It is 2."}
        )

        sign_in(page, f"{url}/admin")
        assert [cookie["path"] for cookie in page.context.cookies()] == ["/help/admin"]
        open_section(page, "Gaps")
        frequent = page.locator("article").filter(has_text="4 asked")
        wait_until(
            lambda: page.reload() and frequent.count() and page.locator("article").count() == 2
        )
        expect(page.locator("article").first).to_contain_text("4 asked")

        frequent.get_by_text("Write the answer").click()
        frequent.get_by_label("Cancel my order for Bob").uncheck()
        frequent.get_by_label("Answer, served word for word").fill("Use the link in your receipt.")
        frequent.get_by_label("Also save as a case").check()
        frequent.get_by_role("button", name="Pin answer").click()
        expect(page.locator("article h2")).to_have_text(
            ["When do parcels leave the warehouse?", "Cancel my order for Bob"]
        )
        calls = len(model.prompts)
        assert chat(url, "I want to cancel an order")[-1]["text"].endswith("in your receipt.")
        assert len(model.prompts) == calls
        assert chat(url, "How do I cancel my account?")[-1]["kind"] == "declined"

        page.get_by_role("link", name="When do parcels leave").click()
        for seen in ("It is 2.", "kb_search", "shipping.md", "The model writes", "Raw reply"):
            expect(page.get_by_text(seen).filter(visible=True).first).to_be_visible()
        page.get_by_label("It contains one of these").fill("at two")
        page.get_by_role("button", name="Save case").click()
        expect(page.get_by_role("status")).to_have_text("The case is saved.")

        def replay():
            data = ["--data", tmp_path / "data", "--model", "none", "--embedder", "none"]
            site = ["--sources", tmp_path / "site", "--fail-under", "right=1"]
            return command("eval", tmp_path / "data" / "suite", *data, *site)

        (tmp_path / "site" / "shipping.md").write_text(PAGES["shipping.md"] + "\n")
        broken = replay()
        assert (broken.returncode, "When do parcels leave" in broken.stdout) == (1, True)
        (tmp_path / "site" / "shipping.md").write_text(PAGES["shipping.md"].replace("noon", "two"))
        open_section(page, "Sources")
        with page.expect_navigation():  # Or the reload could cancel it.
            page.get_by_role("button", name="Refresh now").click()
        wait_until(lambda: page.reload() and page.get_by_text("1 changed").count())
        assert replay().returncode == 0

        page.goto(f"{url}/admin/trace?id={id}")
        page.get_by_text("Delete all from this visitor").click()
        expect(page.get_by_role("main")).to_contain_text("Records: 7.")
        page.get_by_role("button", name="Delete for good").click()
        expect(page.get_by_role("status")).to_contain_text("Records deleted: 7")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Admin token")).to_be_visible()
        assert urlsplit(page.url).path == "/help/admin/"


@tool
def echo(text: str, loud: bool = False) -> Result:
    """Say it back."""
    return Result(text, [Ref(HOSTILE, "javascript:alert(1)"), Ref("Safe", "https://a.example")])


def test_every_page_is_accessible_fits_a_phone_and_shows_markup_as_text(page, tmp_path):
    title = HOSTILE.replace("<", "&lt;")
    site = PAGES | {"evil.html": f"<title>{title}</title><main><p>Zebras graze. {title}</p></main>"}
    replies = [call("echo", text=HOSTILE), call("kb_search", q="zebras graze")]
    model, problems = ScriptedModel(replies, answer=HOSTILE), []
    page.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
    with console(tmp_path, model, pages=site, extra_tools=[echo], shortcuts=False) as owner:
        id = chat(owner.url, HOSTILE)[0]["id"]
        pin(owner, HOSTILE, HOSTILE)
        owner.post("/agent/feedback", json={"id": id, "helpful": False, "comment": HOSTILE})
        owner.post("/admin/cases", data={"id": id, "answers": HOSTILE})
        model.state, model.problem = "down", HOSTILE
        wait_until(lambda: "still going on" in owner.get("/admin").text)
        wait_until(lambda: "<article" in owner.get("/admin/gaps").text)

        page.set_viewport_size({"width": 360, "height": 740})
        page.goto(f"{owner.url}/admin")
        assert serious_findings(page) == []
        sign_in(page, f"{owner.url}/admin")
        names = f"./ gaps questions conversations trace?id={id} pins pin?id=1 cases sources"
        for number, name in enumerate([*names.split(), "tools?tool=echo"]):
            page.goto(f"{owner.url}/admin/{name}")
            if name.startswith("tools"):
                page.get_by_label("text").fill(HOSTILE)
                page.get_by_role("button", name="Run").click()
                expect(page.get_by_role("link", name="Safe")).to_be_visible()
                page.wait_for_load_state()  # Its styles, which are measured below.
            page.evaluate("document.querySelectorAll('details').forEach(list => list.open = true)")
            assert "<script>alert(1)</script>{{7*7}}" in page.locator("main").text_content(), name
            assert page.locator("#evil, script, [href^=javascript]").count() == 0, name
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
            page.emulate_media(color_scheme="dark" if number % 2 else "light")
            assert serious_findings(page) == [], name
    assert problems == []


def test_a_form_on_another_site_changes_nothing(page, tmp_path):
    with console(tmp_path) as owner:
        sign_in(page, f"{owner.url}/admin")
        fields = {"questions": "Refunds?", "answer": "Never."}
        inputs = "".join(f"<input name={k} value={json.dumps(v)}>" for k, v in fields.items())
        form = (
            f'<form method=post action="{owner.url}/admin/pin">{inputs}<button>Win</button></form>'
        )
        # Another port of the same host, so that the browser does send the cookie.
        with running(Starlette(routes=[Mount("/", HTMLResponse(form))])) as elsewhere:
            page.goto(elsewhere)
            page.get_by_role("button").click()
            expect(page.get_by_role("alert")).to_contain_text("another site")
        assert owner.service.search.pins.all == []
