"""The calculator, unit conversion, the clock and the latest posts."""

import datetime

import pytest

from tests.bundled_tools.helpers import is_sentence
from tests.personal.helpers import Talk, personal, run_tool
from tests.support import PAGES, ScriptedModel, ask, call, make_service
from tests.tools.test_registry import run

pytestmark = pytest.mark.anyio


BUNDLED = ["calculator", "current_time", "convert_units", "latest_posts"]


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("17 * 23", "391"),
        ("0.1 + 0.2", "0.3"),
        ("2^10", "1024"),
        ("1,250 × 4", "5000"),
        ("15% of 80", "12"),
        ("7 % 4", "3"),
        ("（３＋４）乘以２", "14"),
        ("3²", "9"),
        ("What is sqrt(81)?", "9"),
        ("2**64", "18446744073709551616"),
        ("9**9**9", None),
        ("10**200 * 10**200", None),
        ("round(5, -10**9) / 0", None),
        ("(-8) ** 0.5", None),
        ("'a' * 9", None),
        ("__import__('os')", None),
        ("(1).real", None),
        ("1+" * 400 + "1", None),
        ("max(1,200,30)", "200"),
        ("200 - 10%", "180"),
        ("250 的 18% 是多少？", "45"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_the_calculator_evaluates_only_bounded_arithmetic(tmp_path, expression, result):
    step = await run(tmp_path, "calculator", {"expression": expression}, tools=BUNDLED)
    assert (step.result.text.split(" = ")[-1] if step.ok else None) == result
    assert "failed" not in step.result.text


@pytest.mark.parametrize(
    ("value", "source", "target", "result"),
    [
        (5, "miles", "Kilometres", "8.04672"),
        (212, "F", "degrees Celsius", "100"),
        (3, "斤", "公斤", "1.5"),
        (8, "Mb", "MB", "1"),
        (500, "ML", "liters", "0.5"),
        (1, "kg", "m", None),
        (1, "smoot9", "m", None),
        (1, "m**9**9**9", "m", None),
    ],
)
async def test_units_are_converted_or_refused(tmp_path, value, source, target, result):
    args = {"value": value, "from_unit": source, "to_unit": target}
    step = await run(tmp_path, "convert_units", args, tools=BUNDLED)
    assert (step.result.text.split(" = ")[1].split()[0] if step.ok else None) == result
    assert "failed" not in step.result.text


@pytest.mark.parametrize(
    ("zone", "hours"), [("Tokyo", 9), ("北京", 8), ("Asia/Beijing", 8), ("UTC-3", -3), ("utc", 0)]
)
async def test_time_in_a_zone(tmp_path, zone, hours):
    there = datetime.timezone(datetime.timedelta(hours=hours))
    before = datetime.datetime.now(there)
    step = await run(tmp_path, "current_time", {"zone": zone}, tools=BUNDLED)
    after = datetime.datetime.now(there)  # The minute may have changed during the call.
    assert any(f"{now:%H:%M} on {now:%A}" in step.result.text for now in (before, after))


async def test_latest_posts_come_newest_first(tmp_path):
    pages = {f"{n}.md": f"---\ndate: 2024-0{n}-01\n---\n# Post {n}\n\nText." for n in (2, 3, 1)}
    step = await run(tmp_path, "latest_posts", {"count": 2}, tools=BUNDLED, pages=pages | PAGES)
    assert [ref.title for ref in step.result.refs] == ["Post 3", "Post 2"]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What is 200 + 10% + 5?", "200 + 10% + 5 = 225"),
        ("What is 200 - 10% - 10%?", "200 - 10% - 10% = 162"),
        ("What is 10% + 5%?", "10% + 5% = 0.15"),
        ("What is 3 * $1,200?", "3 * $1,200 = 3600"),
        ("What is 3 * 1.125?", "3 * 1.125 = 3.375"),
        ("17 乘以 23 等于多少？", "17 乘以 23 = 391"),
    ],
)
async def test_the_calculator_reads_a_question(tmp_path, question, expected):
    async with make_service(tmp_path, tools=["calculator"]) as service:
        assert (await ask(service, question))[-1]["text"] == expected


@pytest.mark.parametrize(
    ("expression", "why"),
    [("3 * €1.200", "ambiguous"), ("1.200 € * 3", "ambiguous"), ("3 * $2k", "unread")],
)
async def test_the_calculator_does_not_guess_at_a_price(tmp_path, expression, why):
    async with personal(tmp_path, tools=["calculator"]) as service:
        step = await run_tool(service, "calculator", expression=expression)
    assert not step.ok and is_sentence(step.text, f"calculator.{why}")


@pytest.mark.parametrize(
    "model", [None, ScriptedModel([call("current_time", zone="Asia/Shanghai")])]
)
async def test_the_time_in_a_city_is_that_of_its_zone(tmp_path, model):
    async with personal(tmp_path, model, tools=["current_time"]) as service:
        assert "(Asia/Shanghai)" in await Talk(service)("What time is it in Beijing?")
