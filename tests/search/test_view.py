"""What a guest finds does not depend on the pages that are hidden from them."""

import pytest

from tests.search.sites import embedded, index
from toolrouter.search import Asker, Page, Section
from toolrouter.search.suggest import Suggester

PUBLIC = {
    "returns.md": "# Returns\n\nSend it back in its box. A refund goes to your card, not in cash.",
    "mugs.md": "# Mugs\n\nMugs cost 8 dollars.",
}


def page(url, text, title="Page", **fields):
    return Page(url, url, title, [Section([], "", text)], **fields)


@pytest.mark.parametrize("embedder", ["none", "auto"])
def test_private_pages_do_not_change_a_guests_results(tmp_path, embedder):
    def results():
        questions = ["Can I get a refund in cash?", "refnud", "custmer", "cash"]
        hits = [site.search(q) for q in questions]
        found = [(site.answer(q).text, site.answer(q).sure) for q in questions]
        return hits, found, [Suggester(site).suggest(q, signed_in=False) for q in questions]

    site = index(tmp_path, PUBLIC, embedder=embedder)
    before = embedder == "auto" and embedded(site), results()
    text = "Customer {} asked: can I get a refund in cash? They got the refund in cash."
    tickets = [page(f"/t/{n}", text.format(n), "Cash refund", private=True) for n in range(500)]
    site.update("put", tickets)
    assert (embedder == "auto" and embedded(site), results()) == before
    assert "to your card" in site.answer("Can I get a refund in cash?").text
    assert site.search("refund in cash", Asker(signed_in=True))[0].ref.title == "Cash refund"


ADDRESSES = [
    "https://shop.example/pricing",
    "https://manual.example/pricing",
    "https://shop.example/item.php",
    "https://shop.example/item.php?id=1",
    "https://shop.example/item.php?id=2&size=m",
    "https://shop.example/menu",
    "https://shop.example/menu.pdf",
    "/%E9%80%80%E6%AC%BE/",
]


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("http://www.shop.example/pricing/", 0),
        ("https://manual.example/pricing.html?ref=mail#plans", 1),
        ("https://preview.example/pricing", None),
        ("/pricing", None),
        ("https://shop.example/item.php?utm_source=mail", 2),
        ("https://shop.example/item.php?size=m&id=2", 4),
        ("https://shop.example/item.php?id=3", None),
        ("https://manual.example/menu", None),
        ("https://preview.example/menu", 5),
        ("https://shop.example/menu.pdf", 6),
        ("https://shop.example/退款/index.html", 7),
        ("http://[", None),
    ],
)
def test_a_visitors_page_is_known_by_host_path_and_query(tmp_path, address, expected):
    site = index(tmp_path, {"a.md": "Hello"})
    site.update("put", [page(url, f"It is number {n}.") for n, url in enumerate(ADDRESSES)])
    with site.view(signed_in=False) as view:
        found = view.page_at(address)
    assert (found and ADDRESSES.index(found.url)) == expected


def test_two_sources_may_each_have_a_page_of_one_name(tmp_path):
    site = index(tmp_path, {"faq.md": "# FAQ\n\nKettles are blue."})
    site.update("put", [Page("faq.md", "/other", "FAQ", [Section([], "", "Canoes are red.")])])
    with site.view(signed_in=False) as view:
        for word in ("Kettles", "Canoes"):
            [hit] = site.search(word)
            for name in (hit.page_id, view.id_of(hit.ref)):
                assert word in view.page(name).sections[0].text
