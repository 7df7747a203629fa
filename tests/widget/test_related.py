"""The related sections beneath an answer."""

import pytest
from playwright.sync_api import expect

from tests.widget.axe import serious_findings
from tests.widget.stage import PHONE, REF, answer, answered, mock_meta, ref, say, search

RELATED = [
    ref(
        "News",
        "/news#prices",
        "New prices",
        "| Mug | **$16** |",
        date="2022-01-09",
        quote="## News › New prices (2022-01-09)\n\nSee [the list](/prices).",
    ),
    ref("Shipping", "/shipping", "", "At noon.", quote="Parcels leave.\n\n" * 40),
    REF | {"snippet": "Except at Christmas.", "quote": "## Cards\n\nExcept at Christmas. Sorry."},
]


@pytest.fixture(autouse=True)
def script(stage):
    stage.script = answer("Five days.", "quoted", search(quote="Five days."), related=RELATED)


def test_each_is_its_heading_and_best_line_and_opens_in_place(visit, stage):
    page = visit(stage.site)
    mock_meta(page)
    related = answered(page).get_by_role("group", name=say("related"))
    expect(related.locator("b")).to_have_text(["New prices", "Shipping", say("rest_of_section")])
    best_lines = ["Mug · $16", "At noon.", "Except at Christmas."]
    expect(related.locator("small")).to_have_text(best_lines)
    expect(related.locator(".prose:visible")).to_have_count(0)

    page.reload()
    news, _, rest = [related.locator("details").nth(index) for index in range(3)]
    news.locator("summary").press("Enter")
    expect(news).to_have_text("New prices See the list. News · Jan 9, 2022", use_inner_text=True)
    urls = news.get_by_role("link").evaluate_all("links => links.map((link) => link.href)")
    assert urls == [f"{stage.site}/prices", f"{stage.site}/news#prices"]
    rest.locator("summary").press("Space")
    expect(rest.locator(".prose")).to_have_text("Except at Christmas. Sorry.")
    assert serious_findings(page) == []
    # Feedback is off here, so the question was the only thing sent.
    posted = [request.url for request in page.requests if request.method == "POST"]
    assert posted == [f"{stage.url}/agent/chat"]


def test_opening_one_is_reported_once_and_a_failure_is_not_shown(visit, stage):
    page = visit(stage.site)
    reports = []

    def refuse(route):
        reports.append(route.request.post_data_json)
        route.abort()

    page.route("**/agent/feedback", refuse)
    summaries = answered(page).locator(".related summary")
    with page.expect_event("requestfailed", lambda request: "feedback" in request.url):
        summaries.first.click()
    page.reload()
    summaries.first.click()
    with page.expect_event("requestfailed", lambda request: "feedback" in request.url):
        summaries.last.click()
    answer_id = stage.asked[0].id
    assert reports == [{"id": answer_id, "opened": url} for url in ("/news#prices", REF["url"])]
    expect(page.locator(".warning")).to_have_text("")


def test_on_a_phone_a_long_section_is_seen_from_its_start(visit, stage):
    page = visit(stage.site, **PHONE, reduced_motion="reduce")
    mock_meta(page)
    section = answered(page).locator(".related details").nth(1)
    assert section.bounding_box()["height"] >= 44
    section.locator("summary").tap()
    expect(section.locator(".prose p").nth(8)).to_be_in_viewport()
    expect(section.locator("summary")).to_be_in_viewport(ratio=1)
    expect(section.get_by_role("link")).to_have_text(say("open_page"))
