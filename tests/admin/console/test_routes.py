import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from tests.admin.console.owner import TOKEN, client, console, form, hidden_fields, pin, text_of
from tests.support import chat, make_service, serving
from toolrouter import Visitor, tool
from toolrouter.admin.console.dispatch import FORMS, PAGES

REFUNDS = "How long do refunds to a card take?"
cancelled = []


@tool(writes=True)
def cancel(number: int, visitor: Visitor) -> str:
    """Cancel an order."""
    cancelled.append((number, visitor.id))
    return "Cancelled."


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    with console(tmp_path_factory.mktemp("console"), extra_tools=[cancel]) as owner:
        yield owner


def signed_in(url):
    browser = client(url)
    page = browser.post("/admin/sign-in", data={"token": TOKEN})
    return browser, re.search('name="form_token" value="(.*?)"', page.text)[1], page


def test_without_a_token_the_owners_routes_are_absent(tmp_path):
    with serving(make_service(tmp_path)) as url, client(url) as anyone:
        assert anyone.get("/admin").status_code == 404
        assert anyone.post("/debug/tool/run", json={}).status_code == 404


def test_every_page_and_form_needs_the_token(owner):
    with client(owner.url) as anyone:
        replies = [anyone.get(f"/admin/{page}") for page in [*PAGES, "absent"]]
        replies += [anyone.post(f"/admin/{action}") for action in FORMS]
        replies += [anyone.get("/admin", headers={"Authorization": "Bearer wrong"})]
        replies += [anyone.get("/admin", headers={"Cookie": "toolrouter_console=made-up"})]
        assert {reply.status_code for reply in replies} == {401}
        assert all("Admin token" in reply.text for reply in replies)
        assert anyone.post("/debug/tool/run", json={"tool": "kb_search"}).status_code == 401


def test_wrong_tokens_are_limited_but_a_signed_in_owner_stays(tmp_path):
    with console(tmp_path) as owner, client(owner.url) as guesser:
        browser, _, _ = signed_in(owner.url)
        tries = [guesser.post("/admin/sign-in", data={"token": f"guess{n}"}) for n in range(16)]
        assert [reply.status_code for reply in tries] == [401] * 15 + [429]
        assert int(tries[-1].headers["retry-after"]) > 0
        assert owner.post("/debug/tool/run", json={}).status_code == 429
        assert browser.get("/admin").status_code == 200


def test_a_form_needs_its_token_and_signing_out_ends_the_cookie(owner):
    browser, token, page = signed_in(owner.url)
    cookie = page.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    fields = {"questions": "Forged?", "answer": "Yes."}
    for extra, site in [
        ({}, "same-origin"),
        ({"form_token": "é"}, "same-origin"),
        ({"form_token": token}, "same-site"),
    ]:
        reply = browser.post("/admin/pin", data=fields | extra, headers={"Sec-Fetch-Site": site})
        assert reply.status_code == 403
    assert "Forged?" not in owner.get("/admin/pins").text

    browser.post("/admin/sign-out", data={"form_token": token})
    stale = httpx.get(f"{owner.url}/admin", headers={"Cookie": cookie.partition(";")[0]})
    assert stale.status_code == 401


def test_a_form_is_kept_when_its_session_has_ended_and_waits_for_a_click(tmp_path):
    typed = {"questions": "Dogs?", "answer": 'Yes & "<b>欢迎</b>"\r\nAlways.'}
    with console(tmp_path) as owner, client(owner.url) as browser:
        page = browser.post("/admin/pin", data=typed | {"form_token": "ended"})
        for token in ("mistyped", TOKEN):
            assert "What you typed is kept" in page.text
            page = browser.post("/admin/sign-in", data=hidden_fields(page) | {"token": token})
        assert "<b>欢迎</b>" in text_of(page)
        assert "Dogs?" not in owner.get("/admin/pins").text
        browser.post("/admin/pin", data=hidden_fields(page)).raise_for_status()
        assert chat(owner.url, "Dogs?")[-1]["text"].split() == typed["answer"].split()


@pytest.mark.parametrize(
    ("wanted", "lands"),
    [("questions?kind=quoted", "/admin/questions?kind=quoted"), ("//elsewhere.test/", "/admin/")],
)
def test_signing_in_leads_only_to_the_consoles_pages(owner, wanted, lands):
    reply = client(owner.url).post("/admin/sign-in", data={"token": TOKEN, "next": wanted})
    assert reply.url == owner.url + lands


@pytest.mark.parametrize(
    ("page", "status"),
    [
        ("?days=1", 200),
        ("questions?text=%25%00'&kind=x", 200),
        ("questions?before=-1", 400),
        ("gaps?start=" + "9" * 30, 400),
        ("sources?start=5000", 200),
        ("tools?tool=absent", 200),
        ("trace?id=absent", 404),
        ("pin?id=99", 404),
        ("absent", 404),
    ],
)
def test_a_bad_url_gets_a_page_with_the_right_status(owner, page, status):
    reply = owner.get(f"/admin/{page}")
    assert reply.status_code == status
    assert "default-src 'none'" in reply.headers["content-security-policy"]


def test_feedback_counts_right_after_the_answer(owner):
    id = chat(owner.url, REFUNDS)[0]["id"]

    def send(**body):
        return httpx.post(f"{owner.url}/agent/feedback", json={"id": id} | body).status_code

    assert send(helpful=False, comment="Which cards?") == 200
    assert "Not helpful" in text_of(trace := owner.get("/admin/trace", params={"id": id}))
    assert "Which cards?" in trace.text
    assert send() == send(helpful="maybe") == 400
    assert send(helpful=True, comment="x" * 2001) == 413
    assert send(helpful=True, id="absent") == 404


def test_with_records_off_feedback_is_limited_and_conversations_can_go(tmp_path):
    with console(tmp_path, records=False, quota="2/hour") as owner, client(owner.url) as visitor:
        meta = chat(owner.url, REFUNDS)[0]
        assert "feedback" not in visitor.get("/agent/meta").json()["features"]
        body = {"id": meta["id"], "helpful": True}
        replies = [visitor.post("/agent/feedback", json=body) for _ in range(12)]
        assert (replies[0].status_code, replies[-1].status_code) == (200, 429)
        assert replies[0].json()["recorded"] is False

        assert REFUNDS not in owner.get("/admin/questions").text
        assert REFUNDS in owner.get("/admin/conversations").text
        after = owner.post("/admin/delete-conversation", data={"session": meta["session"]})
        assert REFUNDS not in after.text


def test_the_overview_counts_what_happened(tmp_path):
    with console(tmp_path) as owner:
        ids = [chat(owner.url, q)[0]["id"] for q in (REFUNDS, REFUNDS, REFUNDS, "Any zebras?")]
        for id, helpful in zip(ids, (True, True, False), strict=False):
            owner.post("/agent/feedback", json={"id": id, "helpful": helpful})
        owner.service.model.state, owner.service.model.problem = "down", "Cannot connect."
        chat(owner.url, "Any zebras?")
        owner.get("/admin/questions")
        page = text_of(owner.get("/admin"))
    for fact in ("Questions 5", "Declined 40%", "Quoted 60%", "Rated helpful 67%"):
        assert fact in page
    assert "still going on Cannot connect. Questions touched: 1" in page


def test_a_tool_runs_with_no_model_and_a_write_only_when_asked(owner):
    def run(**body):
        return owner.post("/debug/tool/run", json=body)

    found = run(tool="kb_search", args={"q": REFUNDS}).json()
    assert "five working days" in found["text"]
    assert found["refs"][0]["page"] == "refunds.md"
    assert "kb_search" in run(tool="absent").json()["err"]
    assert run(tool="kb_search").status_code == 400

    order = {"tool": "cancel", "args": {"number": 7}}
    assert run(**order, visitor="ann").json()["code"] == "write"
    assert run(**order, write=True).status_code == 400
    fields = {"tool": "cancel", "arg.number": "8", "visitor": "bo"}
    assert owner.post("/admin/tools", data=fields).status_code == 400
    assert cancelled == []
    assert run(**order, write=True, visitor="ann").json()["text"] == "Cancelled."
    assert "Cancelled." in owner.post("/admin/tools", data=fields | {"write": "on"}).text
    assert cancelled == [(7, "ann"), (8, "bo")]


def test_neither_a_double_click_nor_a_reload_repeats_a_write(owner):
    cancelled.clear()
    typed = {"arg.number": "9", "visitor": "bo", "write": "on"}
    fields = form(owner, "tools?tool=cancel", "tools") | typed
    with ThreadPoolExecutor() as clicks:
        pages = list(clicks.map(lambda _: owner.post("/admin/tools", data=fields), range(2)))
    assert [page.request.method for page in pages] == ["GET", "GET"]
    reloaded = owner.get(pages[0].url)
    assert "Cancelled." in reloaded.text and 'value="9"' in reloaded.text
    assert cancelled == [(9, "bo")]

    owner.post("/admin/tools", data=hidden_fields(reloaded) | typed)
    assert cancelled == [(9, "bo")] * 2


def test_a_refused_pin_keeps_what_was_typed(owner):
    reply = owner.post("/admin/pin", data={"questions": "???", "answer": "A long answer."})
    assert (reply.status_code, "A long answer." in reply.text) == (400, True)


def test_a_case_replaces_one_with_its_question_and_hand_written_lines_stay(owner):
    file = owner.service.settings.data / "suite" / "cases.jsonl"
    file.parent.mkdir()
    file.write_bytes('\ufeff{"q": "Mine?", "args": {}}\r\n\r\n{broken\r\n'.encode())
    history = [{"role": "user", "content": "Refunds?"}, {"role": "assistant", "content": "Yes."}]
    id = chat(owner.url, "To a card?", history=history)[0]["id"]
    assert owner.post("/admin/cases", data={"id": id}).status_code == 400
    owner.post("/admin/cases", data={"id": id, "decline": "on"})
    page = owner.post("/admin/cases", data={"id": id, "pages": "refunds.md"})
    pin(owner, "有发票吗？", "有。\n请联系我们。", case="on")

    keys = re.findall('name="key" value="(.*?)"', page.text)
    assert "Unreadable line {broken" in text_of(page)
    owner.post("/admin/delete-case", data={"key": keys[1]})
    assert [json.loads(line) for line in owner.get("/admin/cases.jsonl").text.splitlines()] == [
        {"q": "Mine?", "args": {}},
        {"q": "To a card?", "history": history, "pages": ["refunds.md"]},
        {"q": "有发票吗？", "answers": ["有。"]},
    ]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")
def test_the_documented_call_runs(owner):
    docs = (Path(__file__).parents[3] / "docs" / "console.md").read_text(encoding="utf-8")
    line = re.search(r"```sh\n(curl.*?)```", docs, re.S)[1]
    line = line.replace("http://127.0.0.1:8000", owner.url).replace("a-long-random-token", TOKEN)
    reply = subprocess.run(["sh", "-c", line], capture_output=True, check=True, timeout=60)
    assert json.loads(reply.stdout)["refs"][0]["page"] == "refunds.md"
