"""The Sources page: refreshes, their failures, and withdrawing a page."""

import re

from tests.admin.console.owner import CHINESE, console, form, hidden_fields, text_of
from tests.support import PAGES, chat, wait_until

REFUNDS = "How long do refunds to a card take?"


def test_a_refresh_shows_its_failures(tmp_path):
    with console(tmp_path) as owner:
        (tmp_path / "site" / "broken.pdf").write_bytes(b"%PDF-1.4 not really")
        owner.post("/admin/sources")
        wait_until(lambda: "1 failed broken.pdf" in text_of(owner.get("/admin/sources")))


def test_the_owner_sees_what_was_read_from_a_page(tmp_path):
    with console(tmp_path) as owner:
        (tmp_path / "site" / "a.md").write_text("## Cards\n`<b>`")
        (tmp_path / "site" / "old.doc").write_text("x")
        owner.post("/admin/sources")
        wait_until(lambda: "1 left out old.doc" in text_of(owner.get("/admin/sources")))
        shown = owner.get("/admin/page?name=a.md").text
        assert ["almost no text" in shown, "Cards" in shown, "&lt;b&gt;" in shown] == [True] * 3
        assert owner.get("/admin/page?name=b.md").status_code == 404


def test_a_folders_only_page_is_withdrawn_after_a_refresh_fails_in_chinese(tmp_path):
    with console(tmp_path, pages={"refunds.md": PAGES["refunds.md"]}) as owner:
        assert 'href="/refunds"' not in owner.get("/admin/sources").text
        (tmp_path / "site/refunds.md").unlink()
        watched = owner.post("/admin/sources").url
        wait_until(lambda: "refresh" not in owner.get(watched).headers)
        page = owner.get(watched, headers=CHINESE)
        assert "没有可读取的页面。请检查来源" in text_of(page)
        assert "之前的内容仍在使用" in text_of(page)
        assert re.search(r"\d\d:\d\d [A-Z+-]", text_of(page))
        assert chat(owner.url, "How long do refunds to a card take?")[-1]["refs"]

        assert "is withdrawn" in text_of(owner.post("/admin/withdraw", data=hidden_fields(page)))
        assert chat(owner.url, "How long do refunds to a card take?")[-1]["kind"] == "declined"


def test_a_withdrawn_page_is_restored(tmp_path):
    with console(tmp_path) as owner:
        owner.post("/admin/withdraw", data={"url": "/refunds"})
        assert "five working days" not in chat(owner.url, REFUNDS)[-1]["text"]
        assert "Withdrawn pages refunds.md Restore" in text_of(owner.get("/admin/sources"))

        restored = owner.post("/admin/restore", data=form(owner, "sources", "restore"))
        assert "Withdrawn pages" not in text_of(restored)
        wait_until(lambda: "1 added refunds.md" in text_of(owner.get("/admin/sources")))
        assert "five working days" in chat(owner.url, REFUNDS)[-1]["text"]


def test_a_page_that_was_put_and_cannot_be_restored_is_not_called_withdrawn(tmp_path):
    with console(tmp_path) as owner:
        owner.put("/admin/pages", json={"url": "/kayaks", "markdown": "# Kayaks\n\nFor hire."})
        listed = text_of(owner.get("/admin/sources"))
    assert listed.count("Delete for good") == 1
    assert listed.count("Withdraw this page") == len(PAGES)
