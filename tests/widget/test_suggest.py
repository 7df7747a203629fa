"""`/agent/suggest`, which the search dialog calls."""

import httpx
import pytest

from tests.support import PAGES, ScriptedModel, chat, make_service, serving, wait_until
from tests.widget.stage import SECRET, token
from toolrouter.admin.records.queries import find
from toolrouter.search import Page, Section

MORE = {
    "ops.md": "# Operations\n\n## Backup retention periods\n\nSnapshots of the café stay a week."
    "\n\n## Retention\n\nLogs are rotated.\n\n## Model LX-204\n\nIt has getWaterHardness.\n"
}
FIRST = {
    "vouc": "Vouchers",
    "  VOUCHERS ": "Vouchers",
    "refunds ca": "Cards",
    "reten": "Retention",
    "periods back": "Backup retention periods",
    "vackup retent": "Backup retention periods",
    "backupretention": "Backup retention periods",
    "periods retnet": "Backup retention periods",
    "wareho": "Shipping",
    "warehuose": "Shipping",
    "when do parcels leave": "Shipping",
    "cafe": "Backup retention periods",
    "lx204": "Model LX-204",
    "hardness": "Model LX-204",
    "退": "退款政策",
    "退款正策": "退款政策",
    "銀行卡": "退款政策",
    "到账退款": "退款政策",
    "gorou调度": "Go 运行时",
    '"vouchers': "Vouchers",
    "-vouchers* (": "Vouchers",
}
NOTHING = [
    "",
    " ",
    "zebra",
    "斑马",
    "🙂",
    '" OR "',
    "text:* NEAR(",
    "<script>",
    "\0",
    "zq " * 50_000,
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suggest")
    service = make_service(folder, ScriptedModel(), pages=PAGES | MORE, identity_secret=SECRET)
    with serving(service) as url, httpx.Client(base_url=url) as client:
        client.service = service
        yield client


def suggested(site, q, **headers):
    return site.post("/agent/suggest", json={"q": q}, headers=headers).raise_for_status().json()


def test_the_section_that_is_meant_comes_first_with_no_model_and_no_record(site):
    found = {q: [ref["heading"] for ref in suggested(site, q)["refs"][:1]] for q in FIRST}
    assert found == {q: [heading] for q, heading in FIRST.items()}
    assert [q[:20] for q in NOTHING if suggested(site, q)["refs"]] == []
    assert site.service.model.prompts == []
    assert site.service.store.later(find).result() == []


def test_sections_that_share_a_link_are_each_offered(site):
    sections = [Section([f"Tandem {n}"], "", f"- Seats: {n}\n- Bell: yes") for n in (2, 3)]
    site.service.search.update("put", [Page("bikes", "/bikes", "Bikes", sections)])
    refs = wait_until(lambda: suggested(site, "tandem")["refs"])
    assert [ref["snippet"] for ref in refs] == ["Seats: 2 · Bell: yes", "Seats: 3 · Bell: yes"]


def test_the_words_to_mark_are_the_sites_own(site):
    reply = site.get("/agent/suggest", params={"q": "warehuose"}).json()
    assert (reply["refs"][0]["url"], reply["marks"]) == ("/shipping", ["warehouse"])
    assert suggested(site, "Café")["marks"] == ["café"]


def test_a_private_page_is_for_signed_in_visitors_from_the_moment_it_turns(site):
    page = Page("pay", "/pay", "Salaries", [Section([], "", "Bonuses are quarterly.")])
    site.service.search.update("put", [page])
    wait_until(lambda: suggested(site, "salar")["refs"])
    page.private = True
    site.service.search.update("put", [page])
    signed_in = {"Authorization": f"Bearer {token('a')}"}
    for q in ("salar", "bonus", "quartelry", "salaties"):
        assert suggested(site, q) == {"refs": [], "marks": []}
        assert wait_until(lambda q=q: suggested(site, q, **signed_in)["refs"])[0]["url"] == "/pay"


def test_typing_has_a_limit_of_its_own(tmp_path):
    with serving(make_service(tmp_path, quota="1/hour")) as url, httpx.Client() as client:
        replies = [client.get(f"{url}/agent/suggest?q=ref") for _ in range(31)]
        assert [reply.status_code for reply in replies] == [200] * 30 + [429]
        assert chat(url, "How long do refunds take?")[-1]["type"] == "done"
