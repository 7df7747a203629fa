import asyncio
import time
from datetime import date, datetime, timedelta

import pytest

from tests.personal.helpers import Talk, personal
from tests.support import ScriptedModel, call
from toolrouter.registry.context import Shelf

pytestmark = pytest.mark.anyio

WHAT = {
    "Remind me to call Mum at 3": "call Mum",
    "Could you remind me tomorrow at 9 am about the rent, please?": "the rent",
    "In 20 minutes, remind me to check the oven": "check the oven",
    "Set a reminder for 3pm to look at the oven": "look at the oven",
    "Set a reminder for tomorrow at 3pm to stretch": "stretch",
    "Set a reminder for 3 o'clock": "",
    "Set a three o'clock reminder": "",
    "set a timer for 10 minutes": "",
    "Remind me at 5 pm that the meeting is on Friday": "the meeting is on Friday",
    "Notify me at 5pm to leave": "leave",
    "I'd like to be reminded at 6pm to call Dad": "call Dad",
    "set a reminder for one minute from now: call Bob": "call Bob",
    "Remind me in seventy five minutes to buy two pies": "buy two pies",
    "Remind me at 5 pm to cancel the trial": "cancel the trial",
    "一百二十分钟后提醒我关火": "关火",
    "别忘了提醒我后天上午九点体检": "体检",
    "帮我定一个明天早上7点的闹钟": "",
    "明天下午三点提醒我开会": "开会",
    "请在十分钟后提醒我关火。": "关火",
    "提醒我明天早上八点多喝一点水": "多喝一点水",
    "帮我设个明晚八点的提醒": "",
}


def with_reminders(folder, model=None, **settings):
    return personal(folder, model, tools=["reminders"], **settings)


def shelf(service):
    return Shelf(service.store, "reminders")


async def test_a_reminder_keeps_what_to_do_and_confirms_the_time(tmp_path):
    async with with_reminders(tmp_path) as service:
        kept = {}
        for request in WHAT:
            reply = await Talk(service)(request)
            assert shelf(service), (request, reply)
            _, reminder = shelf(service).popitem()
            assert time.strftime("%H:%M", time.localtime(reminder["due"])) in reply
            kept[request] = reminder["text"]
    assert kept == WHAT


async def test_an_unclear_time_fails_and_the_reply_completes_it(tmp_path):
    async with with_reminders(tmp_path) as service:
        talk = Talk(service)
        for text, why in [("Remind me to call Ann", "what time"), ("tomorrow at 8", "am or pm")]:
            assert why in await talk(text)
            assert (talk.steps[0]["ok"], talk.done["kind"]) == (False, "clarify")
        assert not shelf(service)
        assert (await talk("pm")).endswith("at 20:00: call Ann")


async def test_a_count_is_no_hour(tmp_path):
    async with with_reminders(tmp_path) as service:
        talk = Talk(service)
        assert "what time" in await talk("Remind me to look at 3 flats tomorrow")
        assert (await talk("10 am")).endswith("at 10:00: look at 3 flats")


@pytest.mark.parametrize(
    ("words", "left"),
    [
        ("Forget it", {"swim": "07:00"}),
        ("算了", {"swim": "07:00"}),
        ("不用了，已经打过了", {"swim": "07:00"}),
        ("不用了 已经打过了", {"swim": "07:00"}),
        ("打过了，这个提醒删掉吧", {"swim": "07:00"}),
        ("dont remind me", {"swim": "07:00"}),
        ("提醒统统取消", {}),
        ("I don't need the swim one", {"call Ann": "09:00"}),
        ("drop the swim one", {"call Ann": "09:00"}),
        ("actually make it 10am", {"swim": "07:00", "call Ann": "10:00"}),
        ("no, make it 11", {"swim": "07:00", "call Ann": "11:00"}),
        ("push it back to noon", {"swim": "07:00", "call Ann": "12:00"}),
        ("改到下午三点吧", {"swim": "07:00", "call Ann": "15:00"}),
        ("Move the 7am reminder to 8am", {"swim": "08:00", "call Ann": "09:00"}),
        ("don't cancel it", {"swim": "07:00", "call Ann": "09:00"}),
        ("I have lunch at 1pm", {"swim": "07:00", "call Ann": "09:00"}),
    ],
)
async def test_a_reminder_is_moved_or_cancelled_in_the_next_breath(tmp_path, words, left):
    async with with_reminders(tmp_path) as service:
        talk = Talk(service)
        await talk("Remind me tomorrow at 7 am to swim")
        await talk("Remind me tomorrow at 9 am to call Ann")
        await talk(words)
        dues = {
            each["text"]: datetime.fromtimestamp(each["due"]) for each in shelf(service).values()
        }
    assert {text: f"{due:%H:%M}" for text, due in dues.items()} == left
    assert {due.date() for due in dues.values()} <= {date.today() + timedelta(1)}


async def test_the_persons_time_outweighs_the_models(tmp_path):
    model = ScriptedModel([call("set_reminder", request="call Ann at 5 am")], answer="Done.")
    async with with_reminders(tmp_path, model, shortcuts=False) as service:
        talk = Talk(service)
        await talk("Remind me to call Ann tomorrow at 3 pm")
    assert talk.steps[0]["text"].endswith("at 15:00: call Ann")


async def test_reminders_are_listed_and_cancelled(tmp_path):
    async with with_reminders(tmp_path) as service:
        talk = Talk(service)
        for hours, what in enumerate(["see the dentist", "pay rent", "开会", "swim", "read"], 1):
            await talk(f"Remind me in {hours} hours to {what}")
        assert len((await talk("What reminders do I have?")).splitlines()) == 5
        for vague in ("Cancel the reminder", "Cancel the yoga reminder", "Cancel reminder 9"):
            assert "Which one" in await talk(vague)
        assert "pay rent" in await talk("Cancel reminder 2")
        assert "dentist" in await talk("Delete my reminder about the dentist")
        assert "开会" in await talk("取消开会的提醒")
        assert len(shelf(service)) == 2
        await talk("Clear all my reminders")
        assert await talk("我有哪些提醒？") == "你没有提醒。"


@pytest.mark.parametrize(
    ("words", "gone"),
    [
        ("Cancel that", "吃药"),
        ("Delete my last reminder", "吃药"),
        ("cancel the 3pm reminder", "swim"),
        ("取消九点半的提醒", "read"),
        ("Get rid of the swim reminder", "swim"),
        ("吃药那个提醒不要了", "吃药"),
        ("Don't remind me to swim", "swim"),
    ],
)
async def test_one_is_named_by_its_time_its_words_or_as_the_latest(tmp_path, words, gone):
    async with with_reminders(tmp_path) as service:
        talk = Talk(service)
        for text in ("Remind me at 3pm to swim", "Remind me at 9:30 pm to read", "五点提醒我吃药"):
            await talk(text)
        assert (await talk(words)).endswith(gone)
        assert len(shelf(service)) == 2


async def test_a_near_match_or_an_exception_cancels_nothing(tmp_path):
    async with with_reminders(tmp_path) as service:
        for what in ("call Mum", "see the dentist", "打电话给妈妈"):
            await Talk(service)(f"Remind me in 2 hours to {what}")
        for words in (
            "Cancel the reminder to call Dad",
            "Cancel all reminders except the dentist",
            "Cancel all reminders but the dentist",
            "取消打电话给爸爸的提醒",
            "取消所有提醒，除了打电话给妈妈",
        ):
            assert "1. " in await Talk(service)(words), words
        assert len(shelf(service)) == 3


async def test_a_models_slip_neither_sets_nor_cancels(tmp_path):
    slips = [call("cancel_reminder", which=""), call("set_reminder", request="Paris at 5 pm")]
    async with with_reminders(tmp_path, model := ScriptedModel()) as service:
        await Talk(service)("Remind me at 3 to swim")
        kept = dict(shelf(service))
        for slip in slips:
            for text in ("What is the capital of France?", "How do I call the dentist on Friday?"):
                model.replies = [slip]
                await Talk(service)(text)
        assert dict(shelf(service)) == kept


async def test_each_fires_once_among_several_services(tmp_path):
    services, fired = [with_reminders(tmp_path) for _ in range(3)], []
    for n, late in enumerate([3600, *[0] * 9, -3600]):
        shelf(services[0])[str(n)] = {"text": "tea", "due": time.time() - late, "language": "en"}

    async def receive(done):
        fired.append(done.reminder)

    await asyncio.gather(*(s.personal.reminders.deliver(receive) for s in services))
    assert sorted(each["id"] for each in fired) == list("0123456789")
    assert [each["id"] for each in fired if each["late"]] == ["0"]
    assert list(shelf(services[0])) == ["10"]


async def test_one_that_could_not_be_sent_is_kept(tmp_path):
    service = with_reminders(tmp_path)
    shelf(service)["a"] = {"text": "tea", "due": time.time(), "language": "en"}

    async def gone(done):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        await service.personal.reminders.deliver(gone)
    assert list(shelf(service)) == ["a"]
