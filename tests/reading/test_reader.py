import threading
from types import SimpleNamespace

import numpy as np
import pytest

from toolrouter.errors import SettingsError
from toolrouter.search.encoders import Embedder
from toolrouter.reading import Act, Reader

CASES = {
    Act.ASK: [
        "my mug arrived broken", "Do you deliver to Iceland?", "How can I cancel my plan?",
        "socks", "ValueError: invalid literal for int() with base 10", "杯子收到就是碎的",
        "怎样取消会员？", "袜子", "Meine Tasse ist kaputt angekommen", "Сколько стоит кружка?",
        "マグカップが割れていました", "Hi! How much is the blue mug?", "Πόσο κοστίζει;", "", "?",
        "Thanks. Does it come with a lid?", "你好，请问杯子多少钱", "x" * 100_000,
    ],
    Act.REQUEST: ["cancel order 1042", "please cancel my booking", "帮我取消订单1042"],
    Act.AGREE: ["Yes!", "yes, go ahead", "好的", "Ja, bitte"],
    Act.REFUSE: [
        "No, don't cancel it", "no keep it", "Wait, don't", "不取消了", "OK, don't", "Nein!",
    ],
    Act.GREET: ["Hello!", "你好！", "Bonjour !"],
    Act.THANK: ["thank you so much", "非常谢谢你"],
    Act.GOODBYE: ["bye, see you", "再见啦"],
    Act.COMPLAIN: ["not helpful", "that didn't help", "没什么帮助"],
    Act.PERSON: ["I want to talk to a human", "转人工"],
    Act.LOOKUP: ["did you cancel my order?", "where is order 1042?", "我的东西到哪了"],
}  # fmt: skip


@pytest.fixture(scope="module", params=["none", "Xenova/all-MiniLM-L6-v2"])
def reader(request):
    embedder = None if request.param == "none" else Embedder(request.param)
    reader = Reader(SimpleNamespace(embedder=embedder))
    reader.prepare("hello")
    return reader


@pytest.mark.anyio
@pytest.mark.parametrize("act", CASES)
async def test_messages_that_are_no_examples_are_read(reader, act):
    read = {text[:60]: (await reader.read(text)).act for text in CASES[act]}
    assert read == dict.fromkeys(read, act)


def test_a_question_does_not_wait_for_a_new_encoder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "en.toml").write_text('greet = ["hello"]\nask = ["how much"]')
    (tmp_path / "en.more.toml").write_text('goodbye = ["bye"]')
    released = threading.Event()

    def embed(texts):
        released.wait()
        return np.eye(3, dtype=np.float32)[[{"hello": 0, "how much": 1}.get(texts[0], 2)]]

    knowledge = SimpleNamespace(embedder=None)
    reader = Reader(knowledge, tmp_path)
    knowledge.embedder = SimpleNamespace(name="slow", reads=bool, embed=embed)
    try:
        assert [reader.read_now(text).act for text in ("hello", "ciao")] == [Act.GREET, Act.ASK]
    finally:
        released.set()
    reader.prepare()
    assert reader.read_now("ciao").act is Act.GOODBYE


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('gret = ["hi"]', "`gret`"),
        ('greet = "hi"', "`greet`"),
        ('greet = ["hi", 3]', "Entry 2 of `greet`"),
        ('greet = ["hi", " "]', "Entry 2 of `greet`"),
        ('ask = ["why"]\ngreet = [hi]', "line 2"),
    ],
)
def test_a_broken_file_stops_start_up(tmp_path, content, named):
    (tmp_path / "xx.toml").write_text(content)
    with pytest.raises(SettingsError, match=r"xx\.toml") as raised:
        Reader(SimpleNamespace(embedder=None), tmp_path)
    assert named in str(raised.value)
