"""Deleting conversations and visitors."""

import pytest

from tests.admin.console.owner import console, hidden_fields, stored, text_of
from tests.support import chat


@pytest.mark.parametrize("records", ["off", "expired"])
def test_a_visitor_with_no_record_is_listed_previewed_and_deleted(tmp_path, records):
    with console(tmp_path, records=records != "off") as owner:
        chat(owner.url, "Do you sell quaggas?")
        owner.get("/admin/questions")
        owner.service.store.later(lambda db: db.execute("DELETE FROM records")).result()
        assert "quaggas" in text_of(owner.get("/admin/conversations"))

        for form in ("visitor", "delete-visitor"):
            nobody = owner.post(f"/admin/{form}", data={"who": "192.0.2.1"})
            assert (nobody.status_code, "no such visitor" in nobody.text) == (404, True)
        preview = owner.post("/admin/visitor", data={"who": "127.0.0.1"})
        assert "Conversations: 1. Records: 0." in text_of(preview)
        assert b"quaggas" in stored(owner.service)

        assert "Done" in text_of(owner.post("/admin/delete-visitor", data=hidden_fields(preview)))
        assert b"quaggas" not in stored(owner.service)
        assert owner.post("/admin/visitor", data={"who": "127.0.0.1"}).status_code == 404
