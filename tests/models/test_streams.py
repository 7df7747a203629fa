import asyncio
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from toolrouter.errors import ModelError
from toolrouter.models.reasoning import ReasoningFilter, ReasoningProfile
from toolrouter.models.streams import read_ndjson, read_sse

TEXT = st.text(st.sampled_from('a 退😀\u2028\u2029\x85\r\n":\\{'), max_size=6)
OBJECTS = st.lists(st.fixed_dictionaries({"c": TEXT}), max_size=3)
ENDS = st.sampled_from(["\n", "\r\n", "\r"])
FRAGMENTS = [b"data:", b"error:", b":", b"\r", b"\n", b"{}", b"[1]", b"[DONE]", b"\xe9", b" "]


def splits(whole):
    yield [whole[n : n + 1] for n in range(len(whole))]
    for n in range(len(whole) + 1):
        yield [whole[:n], whole[n:]]


def readings(reader, raw):
    """What the reader makes of the bytes, however they are split."""

    async def arrive(chunks):
        for chunk in chunks:
            yield chunk

    async def read(chunks):
        found = []
        try:
            async for each in reader(arrive(chunks)):
                found.append(each)
        except ModelError:
            found.append("refused")
        return found

    async def read_all():
        return [await read(chunks) for chunks in splits(raw)]

    return asyncio.run(read_all())


@settings(max_examples=60)
@given(OBJECTS, ENDS, st.sampled_from(["", " "]), st.sampled_from([None, 1]), st.booleans())
def test_events_survive_any_split(objects, end, space, indent, finished):
    lines = [": ping", ""]
    for each in objects:
        text = json.dumps(each, ensure_ascii=False, indent=indent)
        lines += ["id: 1", *(f"data:{space}{line}" for line in text.split("\n")), ""]
    lines += ["data: [DONE]", "", "data: {}", "", ""] if finished else ['data: {"c": "cut']
    assert all(found == objects for found in readings(read_sse, end.join(lines).encode()))


@settings(max_examples=60)
@given(OBJECTS, ENDS, st.booleans())
def test_json_lines_survive_any_split(objects, end, last_end):
    raw = end.join(json.dumps(each, ensure_ascii=False) for each in objects) + end * last_end
    assert all(found == objects for found in readings(read_ndjson, raw.encode()))


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12), st.sampled_from([read_sse, read_ndjson]))
def test_noise_reads_the_same_under_any_split(fragments, reader):
    first, *others = readings(reader, b"".join(fragments))
    assert all(found == first for found in others)


WORDS = st.lists(st.sampled_from(["a", " ", "\n", "<", "<th", "</", "退", "<b>"])).map("".join)


@given(WORDS, WORDS, WORDS, st.booleans())
def test_tagged_thoughts_are_removed_under_any_split(before, thought, after, closed):
    whole = f"{before}<think>{thought}" + (f"</think>{after}" if closed else "")
    for pieces in splits(whole):
        reasoning = ReasoningFilter(ReasoningProfile(starts_in_thought=False))
        shown = "".join(map(reasoning.feed, pieces)) + reasoning.finish()
        assert shown.rstrip() == (before + after * closed).strip()
