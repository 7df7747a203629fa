import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolrouter.agent.draft import Draft
from toolrouter.agent.grounding import FactChecker
from toolrouter.agent.parsing import parse_decision
from toolrouter.events import Call, Result, Step, encode

# Model-written replies, with model-labelled readings.
LINES = (Path(__file__).parent / "decisions.jsonl").read_text(encoding="utf-8").splitlines()
REPLIES = [json.loads(line) for line in LINES]


def reading(raw):
    decision = parse_decision(raw)
    if isinstance(decision, list):
        return {"tool": decision[0].tool, "args": decision[0].args}
    return decision and {"final": decision}


@pytest.mark.parametrize("case", REPLIES, ids=[case["kind"] for case in REPLIES])
def test_reads_what_small_models_reply(case):
    assert reading(case["raw"]) == case["expect"]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ('{"tool": "pay", "args": {"amount": 12', None),
        ('{"tool": "pay", "args": {"to": ["a", "b"', None),
        ('{"tool": "a", "args": {"q": "\\ud800"}}', None),
        ('{"tool": "a", "args": [1]}', None),
        ('{tool: "a", args: {n: 1}}', {"tool": "a", "args": {"n": 1}}),
        ("{'tool': 'a', 'args': {'on': True}}", {"tool": "a", "args": {"on": True}}),
        ('{"tool": "a", "q": "beside"}', {"tool": "a", "args": {"q": "beside"}}),
        ('{"tool"："a"，"args"：{"q"："你好，世界"}}', {"tool": "a", "args": {"q": "你好，世界"}}),
        ('draft {"final": "No."}</think>{"final": "Yes."}', {"final": "Yes."}),
        ('{"final": "Say "hello" first."}', {"final": 'Say "hello" first.'}),
        ('Sure: {"final": "Use the <think> tag."}', {"final": "Use the <think> tag."}),
        ("[" * 100_000, None),
        ('{"a":' * 5000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_reads_by_general_rules(raw, expected):
    assert reading(raw) == expected


def test_several_native_calls_are_all_read():
    calls = [{"function": {"name": name, "arguments": "{}"}} for name in "ab"]
    assert parse_decision(json.dumps({"tool_calls": calls})) == [Call("a", {}), Call("b", {})]


@pytest.mark.parametrize("case", [c for c in REPLIES if "tool" in (c["expect"] or {})][:12])
def test_a_reply_cut_anywhere_never_gives_half_a_value(case):
    for end in range(len(case["raw"])):
        decision = parse_decision(case["raw"][:end])
        if isinstance(decision, list) and "<think>" not in case["raw"]:
            assert decision[0].args.items() <= case["expect"]["args"].items()
            assert decision[0].cut or decision[0].args == case["expect"]["args"]


FRAGMENTS = st.sampled_from(
    [*"{}[]\"':,\\“”\n 1", '"tool"', '"args"', '"final"', "<think>", "</think>", "```", "\ud800"]
)


@given(st.one_of(st.text(), st.lists(FRAGMENTS, max_size=40).map("".join)))
def test_any_string_gives_a_decision_that_can_be_sent(raw):
    decision = parse_decision(raw)
    if isinstance(decision, list):
        assert json.loads(encode(Step(decision[0].tool, decision[0].args, Result(""))))
    else:
        assert decision is None or decision.encode().strip()


def shown(pieces):
    draft, text = Draft(), ""
    for piece in pieces:
        text += draft.add(piece)
        if draft.is_over:
            break
    return text + draft.end()


LOOP = "Refunds take five days. "
DRAFTS = {
    "plain": ("  Five days.\n", "Five days."),
    "a decision": ('{"tool": "kb_search", "args": {"q": "refunds"}}', ""),
    "a fenced decision": ('```json\n{"tool": "kb_search", "args": {}}\n```', ""),
    "other JSON": ('{"answer": "Five days, as a rule", "confidence": 1}', ""),
    "words inside JSON": ('{"final": "Five days."}', "Five days."),
    "a decision after words": ('Five days. {"tool": "kb_search", "args": {}}', "Five days."),
    "a fenced one after words": ('Five.\n```json\n{"final": "Five."}\n```', "Five."),
    "another shape after words": ('See. {"name": "kb_search", "arguments": {"q": "x"}}', "See."),
    "steps that repeat": ("1. Click Next.\n2. Click Next.\n3. Click Finish.",) * 2,
    "a numbered loop": (
        "".join(f"{n}. Click Next.\n" for n in range(1, 9)),
        "1. Click Next.\n2. Click Next.\n3. Click Next.",
    ),
    "a number on its own line": ("The total is:\n12",) * 2,
    "braces": ("{id} stands for the order, as in /orders/{id}",) * 2,
    "a citation": ("[1] Five days.",) * 2,
    "code": ("Run:\n```sh\necho again\necho again\n```",) * 2,
    "a sentence loop": (LOOP * 6, LOOP.strip()),
    "a Chinese loop": ("退款需要五个工作日。" * 5, "退款需要五个工作日。"),
    "a similar sentence": ("Cards take five days. Cards take no fee.",) * 2,
    "a long number": ("It is 1000000000000000000000000000000 exactly.",) * 2,
}


@pytest.mark.parametrize(("written", "expected"), DRAFTS.values(), ids=DRAFTS)
def test_a_draft_shows_the_same_however_it_is_split(written, expected):
    assert shown(written) == expected
    for at in range(len(written)):
        assert shown([written[:at], written[at:]]) == expected


def test_a_word_loop_is_cut():
    assert len(shown(["It is", *[" very"] * 200])) < 50


@pytest.mark.parametrize(
    ("answer", "grounded"),
    [
        ("It costs $1200.", True),
        ("1. Pay 1,200.00\n2. Wait", True),
        ("共１２００美元", True),
        ("See https://example.com/pay.", True),
        ("It costs 120.", False),
        ("12.", False),
        ("See [the form](/form).", False),
        ("See https://example.com/other", False),
    ],
)
def test_numbers_and_links_must_come_from_the_sources(answer, grounded):
    checker = FactChecker(["Pay $1,200 at https://example.com/pay"], [], "")
    assert (not checker.problem(answer)) is grounded
