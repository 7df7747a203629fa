import logging
import re

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.ops.parts import ANSWER, DEPLOY, REFUNDS
from tests.personal.helpers import Talk, personal
from tests.support import ScriptedModel, call, chat, make_service, serving

TOKEN = "t" * 20


def scrape(url):
    response = httpx.get(f"{url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
    families = list(text_string_to_metric_families(response.raise_for_status().text))
    samples = [sample for family in families for sample in family.samples]
    named = {" ".join([s.name, *map(s.labels.get, sorted(s.labels))]): s.value for s in samples}
    return {name.removeprefix("toolrouter_"): value for name, value in named.items()}, families


def test_metrics_count_what_happened_and_are_documented(tmp_path):
    model = ScriptedModel(answer=ANSWER)
    service = make_service(tmp_path, model, admin_token=TOKEN, quota="3/hour", answers="written")
    with serving(service) as url:
        chat(url, REFUNDS)
        chat(url, REFUNDS)
        model.state = "down"
        chat(url, "How much does the team plan cost?")
        assert httpx.get(f"{url}/agent/chat?q=more").status_code == 429
        assert httpx.get(f"{url}/metrics").status_code == 401
        figures, families = scrape(url)
    expected = {
        "answers_total written": 2,
        "answers_total quoted": 1,
        "answers_total error": 0,
        "answer_seconds_count": 3,
        "answers_open": 0,
        "reused_total cached": 1,
        "model_calls_total write": 1,
        "over_quota_total": 1,
        "model_state down": 1,
        "degraded": 1,
        "pages": 5,
    }
    assert {name: figures[name] for name in expected} == expected
    manual = (DEPLOY.parent / "operating.md").read_text()
    own = {family.name for family in families if not re.match("process_|.*_created", family.name)}
    assert {name for name in own if f"`{name.removeprefix('toolrouter_')}" not in manual} == set()


def test_there_are_no_metrics_without_a_token(tmp_path):
    with serving(make_service(tmp_path)) as url:
        assert httpx.get(f"{url}/metrics").status_code == 404


@pytest.mark.anyio
async def test_memory_is_counted_by_its_name(tmp_path, caplog):
    caplog.set_level(logging.INFO, "toolrouter.answers")
    async with personal(tmp_path) as service:
        await Talk(service)("Remember that I live in Oslo")
    assert re.search(r"tools\W+remember", caplog.text)


def test_a_tool_that_the_model_made_up_is_named_nowhere(tmp_path, caplog):
    caplog.set_level(logging.INFO, "toolrouter.answers")
    model = ScriptedModel([call("my_secret")], ANSWER)
    with serving(make_service(tmp_path, model, admin_token=TOKEN, shortcuts=False)) as url:
        events = chat(url, REFUNDS)
        figures, _ = scrape(url)
    assert figures["tool_calls_total false unknown"] == 1
    assert f"answer id={events[0]['id']} kind=written tools=unknown,kb_search" in caplog.text
    assert "secret" not in caplog.text + str(figures)
