"""The owner chooses the section for a question, or accepts one that visitors opened."""

import pytest

from tests.admin.console.owner import console, form, gaps, stored, text_of
from tests.search.sites import embedded, index
from tests.support import chat, wait_until
from toolrouter.search import Asker, corrections

CODE = "Service dogs may go anywhere in the building, and we keep a bowl of water at the desk."
RULES = f"# House rules\n\n## Animals\n\n{CODE}\n\n## Noise\n\nKeep your voice down after ten.\n"
SITE = {
    "rules.md": RULES,
    "guides.md": "# Guides\n\nA guide can come with you on a tour. Bring good shoes.",
    "fees.md": "# Fees\n\nA ticket costs $9.",
}
ASKED = "Can my labrador come with me?"


def correct(site, question, words):
    hit = site.search(words, Asker(signed_in=True))[0]
    place = corrections.Place(hit.ref.page, hit.ref.url, hit.ref.heading, hit.text)
    corrections.add(site.store, question, place)


def listed(site):
    with site.view(signed_in=True) as view:
        return [(made.question, made.is_gone) for made in corrections.listed(view)]


def test_a_correction_serves_its_rewordings_and_leaves_other_questions_alone(tmp_path):
    site = embedded(index(tmp_path, SITE, embedder="auto"))
    asked, reworded = "Is there a place to lie down?", "anywhere I could have a nap"
    assert site.answer(reworded).refs[:1] != [site.answer("voice").refs[0]]
    correct(site, asked, "voice")
    site.embed_latest()
    assert site.answer(asked).sure
    assert [site.answer(q).refs[0].heading for q in (asked, reworded)] == ["Noise"] * 2
    assert "$9" in site.answer("How much is a ticket?").text


@pytest.mark.parametrize(
    ("edited", "now"),
    [
        (RULES.replace(CODE, "No pets."), "No pets."),
        (RULES.replace("Animals", "Pets").replace("desk", "door"), "at the door"),
        (RULES.replace("## Animals", "## Shoes\n\nWipe them.\n\n## Animals"), CODE),
        (RULES.replace(f"## Animals\n\n{CODE}", ""), None),
    ],
    ids=["new text", "new heading", "moved", "deleted"],
)
def test_a_correction_follows_its_section_through_edits(tmp_path, edited, now):
    site = index(tmp_path, SITE)
    assert site.answer(ASKED).refs[0].page == "guides.md"
    correct(site, ASKED, "bowl")
    index(tmp_path, {"rules.md": edited})
    assert listed(site) == [(ASKED, now is None)]
    assert (now or "A guide") in site.answer(ASKED).text
    index(tmp_path, {"rules.md": RULES})
    assert CODE in site.answer(ASKED).text


def test_a_deleted_sections_twin_does_not_take_its_place(tmp_path):
    twin = "# Plans\n\n## Team\n\n### Price\n\nIt costs $29 a month.\n\n"
    site = index(tmp_path, {"a.md": f"{twin}## Solo\n\n### Price\n\nIt costs $9 a month.\n"})
    correct(site, "Just me, how much?", "solo price")
    index(tmp_path, {"a.md": twin})
    assert listed(site) == [("Just me, how much?", True)]


def test_a_second_correction_replaces_the_first_and_a_deleted_one_leaves_no_trace(tmp_path):
    site = index(tmp_path, SITE)
    correct(site, ASKED, "ticket")
    correct(site, ASKED.upper(), "bowl")
    assert (len(listed(site)), site.answer(ASKED).refs[0].heading) == (1, "Animals")
    corrections.delete(site.store, 2)
    assert (listed(site), site.search("labrador")) == ([], [])


@pytest.fixture
def owner(tmp_path):
    with console(tmp_path, pages=SITE) as owner:
        yield owner


def test_a_gap_is_closed_with_a_section_and_the_console_says_when_that_is_gone(owner, tmp_path):
    answer_id = chat(owner.url, ASKED)[0]["id"]
    owner.post("/agent/feedback", json={"id": answer_id, "helpful": False})
    assert form(owner, "gaps", "use-section")["question"] == [ASKED]
    assert form(owner, f"trace?id={answer_id}", "use-section")["page"] == ["guides.md"]

    fields = form(owner, f"section?question={ASKED}&find=bowl", "use-section")
    assert CODE in text_of(owner.post("/admin/use-section", data=fields))
    done = chat(owner.url, ASKED)[-1]
    assert (CODE in done["text"], done["sure"], gaps(owner)) == (True, True, [])

    (tmp_path / "site" / "rules.md").unlink()
    owner.post("/admin/sources")
    wait_until(lambda: "whose section is gone: 1" in text_of(owner.get("/admin")))
    assert "Its section is gone" in text_of(owner.get("/admin/corrections"))
    assert owner.post("/admin/use-section", data=fields).status_code == 404


def test_an_opened_section_changes_nothing_until_the_owner_accepts_it(owner):
    asked = "May a guide dog go in?"
    meta, *_, done = chat(owner.url, asked)
    [offered] = done["related"]

    def report(**body):
        return owner.post("/agent/feedback", json={"id": meta["id"], **body}).status_code

    assert (report(opened="/elsewhere"), report(), report(id="x", opened="/")) == (400, 400, 404)
    assert (report(opened=offered["url"]), report(opened=offered["url"])) == (200, 200)
    assert chat(owner.url, asked)[-1]["text"] == done["text"]
    assert f"{asked} ×1" in text_of(owner.get("/admin/corrections"))

    page = owner.post("/admin/use-section", data=form(owner, "corrections", "use-section"))
    assert "visitors opened" not in text_of(page)
    assert offered["quote"] in chat(owner.url, asked)[-1]["text"]


def test_an_opened_section_goes_with_its_conversation(owner):
    meta, *_, done = chat(owner.url, "May a guide dog go in? Signed, Quagga")
    owner.post("/agent/feedback", json={"id": meta["id"], "opened": done["related"][0]["url"]})
    owner.post("/admin/delete-conversation", data={"session": meta["session"]})
    assert "visitors opened" not in text_of(owner.get("/admin/corrections"))
    assert b"Quagga" not in stored(owner.service)
