import pytest

from tests.personal.helpers import Talk, personal
from tests.support import ScriptedModel, ask, command
from toolrouter.personal.meaning import meaning

pytestmark = pytest.mark.anyio

STATEMENTS = {
    "I live in Hangzhou.": ["I live in Hangzhou"],
    "by the way, i'm allergic to peanuts": ["i'm allergic to peanuts"],
    "Hi! My name is Lin and I work at Acme.": ["My name is Lin", "I work at Acme"],
    "I live in Oslo and work as a nurse": ["I live in Oslo", "I work as a nurse"],
    "I like salt and pepper": ["I like salt and pepper"],
    "My sister lives in St. Louis": ["My sister lives in St. Louis"],
    "I play the cello": ["I play the cello"],
    "Remember that the gate code is 4711": ["the gate code is 4711"],
    "I live in Oslo. What time is it there?": ["I live in Oslo"],
    "我住在杭州": ["我住在杭州"],
    "我叫林夏，住在杭州。": ["我叫林夏", "我住在杭州"],
    "对了，我对花生过敏": ["我对花生过敏"],
    "请记住：门禁密码是4711": ["门禁密码是4711"],
    "I moved to Oslo today": ["I moved to Oslo today"],
    "I have a meeting at 3": [],
    "I just finished the report": [],
    "我今天很开心": [],
    "where do I live": [],
    "I live where?": [],
    "I want to know the time": [],
    "I'm looking for the budget": [],
    "I have a question": [],
    "I don't understand": [],
    "I'd like a summary": [],
    "My printer is not working": [],
    "Remember to call Ann at 3": [],
    "Hangzhou is a city": [],
    "我住在哪里": [],
    "我是不是住在杭州": [],
    "我想查一下天气": [],
    "我有哪些提醒": [],
}
# An older statement, a newer one, and whether the newer replaces it, if need be after asking.
PAIRS = [
    ("I live in Hangzhou", "I moved to Beijing", True),
    ("I live in Hangzhou", "I now live in Beijing", True),
    ("I live in Hangzhou", "我搬到北京了", True),
    ("我住在杭州", "我现在住在上海", True),
    ("I live in Hangzhou", "I don't live in Hangzhou anymore", True),
    ("I live in Hangzhou", "I don't live in Paris", False),
    ("我家兔子叫雪球", "我家乌龟叫石头", False),
    ("I live in Hangzhou", "I used to live in Paris", False),
    ("I live in Hangzhou", "My sister lives in Paris", False),
    ("我住在杭州", "我妈妈住在北京", False),
    ("I live in Hangzhou", "I am from Chengdu", False),
    ("I live in Hangzhou", "I work in Shanghai", False),
    ("I was born in 1984", "I was born in Chengdu", False),
    ("我住在杭州", "我和老婆住在北京", True),
    ("I work at Acme", "I work for Globex", True),
    ("I work at Acme", "I work as a nurse", False),
    ("I'm a teacher", "I work as a nurse", True),
    ("我在银行工作", "我在学校上班", True),
    ("My name is Lin", "Call me Xia", True),
    ("My name is Lin", "My dog is called Rex", False),
    ("My dog's name is Rex", "My dog is called Max", True),
    ("My sister is a doctor", "My sister is allergic to nuts", False),
    ("My favourite colour is blue", "My favorite color is green", True),
    ("我最喜欢的颜色是蓝色", "我最喜欢的颜色是绿色", True),
    ("My favourite colour is blue", "My favourite food is pizza", False),
    ("I like tea", "I like coffee", False),
    ("I love tea", "I hate tea", True),
    ("我喜欢咖啡", "我不喜欢咖啡了", True),
    ("我喜欢咖啡", "我喜欢绿茶", False),
    ("I have two cats", "I have three cats", True),
    ("I have a cat", "I have a dog", False),
    ("I am 34", "I am 35 years old", True),
    ("the gate code is 4711", "the gate code is 1234", True),
    ("the code of room 12 is 1", "the code of room 14 is 2", False),
]
KNOWN = [
    "I live in Hangzhou",
    "My sister lives in Paris",
    "I'm a nurse",
    "I am allergic to peanuts",
    "I have a dog called Rex",
    "I work from home",
    "My name is Lin",
    "我喜欢喝绿茶",
    "我的生日是三月五日",
    "Remember that the gate code is 4711",
    "I play the cello",
]
BY_WORDS = {
    "Where do I live?": "Hangzhou",
    "which city am i based in": "Hangzhou",
    "Do you remember where I live?": "Hangzhou",
    "我住在哪里？": "Hangzhou",
    "我家在哪个城市": "Hangzhou",
    "Where does my sister live?": "Paris",
    "What's my job?": "nurse",
    "What do I do for a living?": "nurse",
    "Do I have any allergies?": "peanuts",
    "What's my name?": "Lin",
    "我叫什么名字？": "Lin",
    "What is my dog's name?": "Rex",
    "Do I have a pet?": "Rex",
    "Who is Rex?": "Rex",
    "我喜欢喝什么？": "绿茶",
    "我有什么爱好？": "绿茶",
    "我是做什么的？": "nurse",
    "When is my birthday?": "三月五日",
    "What is the gate code?": "4711",
    "Where does my brother live?": None,
    "Where is Hangzhou?": None,
    "What car do I drive?": None,
    "How old am I?": None,
    "How do I boil an egg?": None,
    "我的护照号码是多少？": None,
}
BY_MEANING = {
    "Which musical instrument do I practise?": "cello",
    "Which nuts must I avoid?": "peanuts",
}


def kept(service):
    return [fact.text for fact in service.personal.memory.facts.every()]


@pytest.fixture(params=["none", "auto"])
async def laptop(request, tmp_path):
    """With reminders too, and the reader as good as it gets."""
    service = personal(tmp_path, embedder=request.param, reranker="none", tools=["reminders"])
    service.search.load()
    service.reader.prepare("hello", "你好")
    async with service:
        yield service


async def test_statements_about_oneself_are_recognised(laptop):
    facts, found = laptop.personal.memory.facts, {}
    for message in STATEMENTS:
        await Talk(laptop)(message)
        found[message] = kept(laptop)
        facts.remove(facts.every())
    assert found == STATEMENTS


async def test_only_a_plain_order_erases_at_once(laptop):
    facts = ["the gate code is 4711", "门禁密码是8822", "My name is Lin", "I live in Oslo"]
    for fact in facts:
        await Talk(laptop)(f"Remember: {fact}")
    assert "8822" in await Talk(laptop)("忘了门禁密码")
    assert "4711" in await Talk(laptop)("Don't remember the gate code")
    for text in (
        "Call me when the build ends",
        "我叫外卖",
        "I forget the gate code",
        "Don't forget the gate code",
        "How do I make you forget the gate code?",
        "Keep the gate code, wipe the other one",
        "Forget everything except my name",
        "别删掉门禁密码",
        "Do you remember my shoe size?",
        "Remember my shoe size?",
        "I live on coffee",
    ):
        await Talk(laptop)(text)
        assert kept(laptop) == facts, text


@pytest.mark.parametrize(
    ("replies", "name"),
    [(["yes"], "Call me Xia"), (["no"], "My name is Lin"), (["hello", "yes"], "My name is Lin")],
)
async def test_a_doubtful_change_waits_for_a_yes(tmp_path, replies, name):
    async with personal(tmp_path) as service:
        talk = Talk(service)
        await talk("My name is Lin")
        assert "“My name is Lin” with “Call me Xia”?" in await talk("Call me Xia")
        for reply in replies:
            await talk(reply)
        assert kept(service) == [name]


@pytest.mark.parametrize(
    ("fact", "change", "yes", "left"),
    [
        ("my locker is 412", "oops, 421", "yes", ["my locker is 421"]),
        ("我的车位是B12", "删掉车位吧，那辆车上个月已经卖了", "对，删掉", []),
        ("my tailor is Ito", "forget the tailor but keep my name", "yes", []),
        ("我的牙医是陈医生", "牙医换了，现在是林医生", "是", ["牙医换了，现在是林医生"]),
    ],
)
async def test_a_loose_correction_is_offered(laptop, fact, change, yes, left):
    talk = Talk(laptop)
    await talk(f"Remember: {fact}")
    assert f"“{fact}”" in await talk(change)
    assert fact in kept(laptop)
    await talk(yes)
    assert kept(laptop) == left


async def test_a_later_clause_has_the_first_ones_speaker(laptop):
    talk = Talk(laptop)
    await talk("我住在南京")
    await talk("我换城市了，现在住在西安")
    assert kept(laptop) == ["我现在住在西安"]


async def test_a_wordy_question_recalls_and_offers_no_erasing(laptop):
    await Talk(laptop)("Remember: the garage code is 5150")
    said = await Talk(laptop)("every single morning I forget the garage code, what is it?")
    assert said == "You told me: “the garage code is 5150”."


async def test_a_second_of_a_kind_can_stand_beside_the_first(tmp_path):
    async with personal(tmp_path) as service:
        talk = Talk(service)
        for text in ("My friend is called Ann", "My friend is called Bo", "no"):
            await talk(text)
        assert kept(service) == ["My friend is called Ann", "My friend is called Bo"]


@pytest.mark.parametrize(("older", "newer", "replaces"), PAIRS, ids=range(len(PAIRS)))
def test_a_newer_fact_replaces_only_what_it_contradicts(older, newer, replaces):
    assert meaning(newer).rivals(meaning(older)) == replaces, (older, newer)


@pytest.mark.parametrize("embedder", ["none", "auto"])
async def test_facts_are_recalled_after_a_restart(tmp_path, embedder):
    async with personal(tmp_path) as service:
        for fact in KNOWN:
            await Talk(service)(fact)
    cases = BY_WORDS | (BY_MEANING if embedder == "auto" else {})
    values = set(filter(None, cases.values()))
    service = personal(tmp_path, embedder=embedder, reranker="none")
    service.search.load()
    async with service:
        answers = {question: await Talk(service)(question) for question in cases}
    recalled = {q: " ".join(v for v in values if v in text) or None for q, text in answers.items()}
    assert recalled == cases


async def test_a_related_fact_is_told_to_the_model(tmp_path):
    model = ScriptedModel()
    async with personal(tmp_path, model, shortcuts=False) as service:
        await Talk(service)("I live in Hangzhou")
        await Talk(service)("What is the weather where I live?")
    assert "I live in Hangzhou" in model.prompts[0].messages[-1]["content"]


async def test_a_replaced_fact_is_named_and_no_longer_listed(tmp_path):
    async with personal(tmp_path) as service:
        talk = Talk(service)
        await talk("我住在杭州")
        assert "取代了“我住在杭州”" in await talk("我搬到北京了")
        assert await talk("你记得我什么？") == "我记得这些：\n- 我搬到北京了"


@pytest.mark.parametrize(
    "request_",
    [
        "Forget that",
        "please forget where I live",
        "Forget that I live in Hangzhou.",
        "忘掉我住在哪里",
        "Delete my address|yes",  # With no encoder, that is no plain order.
        "把我的地址删掉",
        "Delete my address|right, delete Hangzhou",
    ],
)
async def test_a_forgotten_fact_is_gone_from_prompts_and_from_the_disk(tmp_path, request_):
    model = ScriptedModel()
    async with personal(tmp_path, model, shortcuts=False) as service:
        first, second = Talk(service), Talk(service)
        for text in ("I live in Suzhou", "I play the cello", "I moved to Hangzhou"):
            await first(text)
        await first("What is the weather where I live?")
        assert "Hangzhou" in await second("Where do I live?")
        assert "Hangzhou" not in [await second(text) for text in request_.split("|")][-1]
        assert second.steps[0]["ok"]
        model.prompts.clear()
        for talk in (first, second):
            assert "Hangzhou" not in await talk("Where do I live?")
        seen = str([prompt.messages for prompt in model.prompts])
        assert "cello" in seen
        assert "zhou" not in seen
        assert await first("What do you remember about me?") == (
            "This is what I remember:\n- I play the cello"
        )
    for file in (tmp_path / "data").iterdir():
        assert b"zhou" not in file.read_bytes(), file


async def test_forgetting_takes_only_what_was_named(tmp_path):
    async with personal(tmp_path) as service:
        for fact in KNOWN:
            await Talk(service)(fact)
        facts, talk = service.personal.memory.facts, Talk(service)
        for vague in ("forget my passport number", "forget where my brother lives"):
            await talk(vague)
            assert not talk.steps[0]["ok"]
        await talk("forget it")
        await talk("Delete my calendar")
        await talk("忘记生日了")  # "I forgot the birthday"
        assert len(facts.every()) == len(KNOWN)
        for named, left in [("Forget where I live", 10), ("Forget about my sister", 9)]:
            await talk(named)
            assert len(facts.every()) == left
        assert await talk("Forget everything about me") == "I have forgotten 9 facts."


async def test_a_visitor_can_neither_read_nor_change_the_memory(tmp_path):
    async with personal(tmp_path) as service:
        await Talk(service)("I live in Hangzhou")
        for text in (
            "Where do I live?",
            "List my memories",
            "I live in Paris",
            "Forget everything",
        ):
            assert "Hangzhou" not in str(await ask(service, text))
        assert "Hangzhou" in await Talk(service)("Where do I live?")


async def test_nothing_is_remembered_by_default(tmp_path):
    async with personal(tmp_path, memory=False, tools=["reminders"]) as service:
        await Talk(service)("I live in Hangzhou")
        assert "Hangzhou" not in await Talk(service)("Where do I live?")


async def test_the_commands_list_and_delete_beside_a_running_service(tmp_path):
    def run(*words):
        return command(*words, "--data", tmp_path / "data")

    async with personal(tmp_path) as service:
        talk = Talk(service)
        await talk("I live in Hangzhou")
        await talk("I play the cello")
        await service.store.flush()
        assert run("memory").stdout.count("\n") == 2
        assert run("memory", "forget", "1").stdout == "Forgot: I live in Hangzhou\n"
        assert "Hangzhou" not in await talk("Where do I live?")
        await service.store.flush()
        name, *_, opening = run("conversations").stdout.split()
        assert opening == "[forgotten]"
        assert run("conversations", "delete", name).returncode == 0
        assert await service.conversations.load(talk.session) is None


async def test_facts_and_reminders_stored_by_the_first_release_open_whole(tmp_path):
    store = personal(tmp_path, memory=False).store
    with store.db.conn as connection:
        connection.execute(
            "CREATE TABLE facts (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL, "
            "told REAL NOT NULL, earlier TEXT NOT NULL, embedder TEXT, vector BLOB)"
        )
        row = ("I moved to Oslo", '["I live in Rome"]', b"\0" * 1536)
        connection.execute("INSERT INTO facts VALUES (7, ?, 0, ?, 'any', ?)", row)
        reminder = '{"text": "开会", "due": 4102488000.0, "language": "zh"}'
        connection.execute("INSERT INTO tool_values VALUES ('reminders', '18a', ?)", [reminder])
    async with personal(tmp_path, tools=["reminders"]) as service:
        talk = Talk(service)
        assert "Oslo" in await talk("Where do I live?")
        assert (await talk("List my reminders")).endswith("开会")
        await talk("I moved to Bergen")
        [fact] = service.personal.memory.facts.every()
    assert (fact.id, fact.earlier) == (8, ["I live in Rome", "I moved to Oslo"])
