import asyncio
import time
from datetime import date, datetime, timedelta

import pytest

from tests.personal.helpers import Talk, laptop, personal, say
from tests.support import ScriptedModel, call
from toolrouter.tools.context import ToolStore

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
    return ToolStore(service.store, "reminders")


def due_times(service):
    reminders = shelf(service).values()
    return {r["text"]: f"{datetime.fromtimestamp(r['due']):%H:%M}" for r in reminders}


async def swim_and_call(service):
    talk = Talk(service)
    await talk("Remind me tomorrow at 7 am to swim")
    await talk("Remind me tomorrow at 9 am to call Ann")
    return talk


async def test_a_reminder_keeps_what_to_do_and_confirms_the_time(tmp_path):
    async with laptop(tmp_path, embedder="auto", tools=["reminders"]) as service:
        kept = {}
        for request in WHAT:
            reply = await Talk(service)(request)
            assert shelf(service), (request, reply)
            _, reminder = shelf(service).popitem()
            assert time.strftime("%H:%M", time.localtime(reminder["due"])) in reply
            kept[request] = reminder["text"]
    assert kept == WHAT


@pytest.mark.parametrize("message", ["Notify me at 5pm to leave", "The sun will set at 5pm"])
async def test_a_time_without_the_usual_words_takes_a_button(tmp_path, message):
    async with with_reminders(tmp_path) as service:
        await (talk := Talk(service))(message)
        assert not shelf(service)
        assert "17:00" in await talk.press(say("tool_names.set_reminder"))


async def test_an_unclear_time_fails_and_the_reply_completes_it(tmp_path):
    async with with_reminders(tmp_path) as service:
        talk = Talk(service)
        for text, why in [("Remind me to call Ann", "when"), ("tomorrow at 8", "half")]:
            assert await talk(text) == say(f"time.{why}")
            assert (talk.steps[0]["ok"], talk.done["kind"]) == (False, "clarify")
        assert not shelf(service)
        await talk("pm")
        assert due_times(service) == {"call Ann": "20:00"}


async def test_another_request_is_not_taken_for_the_missing_time(tmp_path):
    async with with_reminders(tmp_path) as service:
        talk = Talk(service)
        await talk("Remind me to call Ann")
        await talk("Remind me at 5 pm to swim")
        assert due_times(service) == {"swim": "17:00"}


async def test_a_count_is_no_hour(tmp_path):
    async with with_reminders(tmp_path) as service:
        talk = Talk(service)
        assert await talk("Remind me to look at 3 flats tomorrow") == say("time.when")
        await talk("10 am")
        assert due_times(service) == {"look at 3 flats": "10:00"}


@pytest.mark.parametrize(
    ("words", "button", "left"),
    [
        ("Move the swim reminder to 8", "", {"swim": "08:00", "call Ann": "09:00"}),
        ("Change reminder 2 to 11 am", "", {"swim": "07:00", "call Ann": "11:00"}),
        ("actually make it 10am", "Ann", {"swim": "07:00", "call Ann": "10:00"}),
        ("改到下午三点吧", "Ann", {"swim": "07:00", "call Ann": "15:00"}),
        ("Move the 7am reminder to 8am", "swim", {"swim": "08:00", "call Ann": "09:00"}),
        ("Move the swim reminder to 2", "swim", {"swim": "14:00", "call Ann": "09:00"}),
        ("Move the reminder to call Dad to 5pm", "", {"swim": "07:00", "call Ann": "09:00"}),
        ("don't cancel it", "", {"swim": "07:00", "call Ann": "09:00"}),
    ],
)
async def test_only_the_reminder_that_is_meant_is_moved(tmp_path, words, button, left):
    async with with_reminders(tmp_path) as service:
        talk = await swim_and_call(service)
        await talk(words)
        if button:
            await talk.press(button)
        assert due_times(service) == left
        days = {date.fromtimestamp(reminder["due"]) for reminder in shelf(service).values()}
        assert days == {date.today() + timedelta(1)}


async def test_the_button_beneath_the_list_asks_which_and_when(tmp_path):
    async with with_reminders(tmp_path) as service:
        talk = await swim_and_call(service)
        await talk("List my reminders")
        await talk.press(say("tool_names.move_reminder"))
        assert await talk.press("swim") == say("time.when")
        await talk("8 am")
        assert due_times(service) == {"swim": "08:00", "call Ann": "09:00"}


@pytest.mark.parametrize(
    ("words", "button", "gone"),
    [
        ("Cancel reminder 2", "", "call Ann"),
        ("cancel the 7am reminder", "", "swim"),
        ("取消九点的提醒", "", "call Ann"),
        ("Delete my reminder about Ann", "", "call Ann"),
        ("Get rid of the swim reminder", "", "swim"),
        ("Cancel that", "Ann", "call Ann"),
        ("Cancel the yoga reminder", "swim", "swim"),
        ("提醒统统取消", "swim", "swim"),
    ],
)
async def test_a_reminder_is_cancelled_by_card(tmp_path, words, button, gone):
    async with with_reminders(tmp_path) as service:
        talk = await swim_and_call(service)
        await talk(words)
        if button:
            await talk.press(button)
        assert talk.card[1].endswith(gone)
        assert len(shelf(service)) == 2
        await talk.confirm()
        assert due_times(service).keys() == {"swim", "call Ann"} - {gone}


async def test_with_no_reminders_there_is_nothing_to_pick(tmp_path):
    async with with_reminders(tmp_path) as service:
        assert await Talk(service)("Cancel the reminder") == say("reminders.none")
        assert await Talk(service)("我有哪些提醒？") == say("reminders.none", "zh")


async def test_a_card_describes_a_reminder_from_the_list(tmp_path):
    async with with_reminders(tmp_path, ScriptedModel(capable=True)) as service:
        talk = Talk(service)
        await talk("Swim in an hour", call("set_reminder", request="swim in 1 hour"))
        await talk("What is coming up?", call("list_reminders"))
        await talk("I have 1 cat", call("remember", statement="I have one cat"))
        await talk("Pills too", call("set_reminder", request="take one pill on 2099-01-01 09:00"))
        await talk("No swimming after all", call("cancel_reminder", number=1))
        assert talk.card[1].endswith("swim")


@pytest.mark.parametrize(
    "request_",
    ["call Ann 2099-05-06 15:00", "call Ann at 2099-05-06T15:00:00", "2099-05-06 15:00 call Ann"],
)
async def test_a_capable_model_gives_the_time_as_a_date(tmp_path, request_):
    async with with_reminders(tmp_path, ScriptedModel(capable=True)) as service:
        await Talk(service)("Erinnere mich an Ann", call("set_reminder", request=request_))
        assert due_times(service) == {"call Ann": "15:00"}


async def test_a_small_models_slip_neither_sets_nor_cancels(tmp_path):
    slips = [call("cancel_reminder", number=1), call("set_reminder", request="Paris at 5 pm")]
    async with with_reminders(tmp_path, ScriptedModel()) as service:
        await Talk(service)("Remind me at 3 to swim")
        kept = dict(shelf(service))
        for slip in slips:
            for text in ("What is the capital of France?", "How do I call the dentist on Friday?"):
                await Talk(service)(text, slip)
        assert dict(shelf(service)) == kept


async def test_each_fires_once_among_several_services(tmp_path):
    services, fired = [with_reminders(tmp_path) for _ in range(3)], []
    for n, late in enumerate([3600, *[0] * 9, -3600]):
        shelf(services[0])[str(n)] = {"text": "tea", "due": time.time() - late, "language": "en"}

    async def receive(done):
        fired.append(done.reminder)

    await asyncio.gather(*(s.reminders.deliver(receive) for s in services))
    assert sorted(reminder["id"] for reminder in fired) == list("0123456789")
    assert [reminder["id"] for reminder in fired if reminder["late"]] == ["0"]
    assert list(shelf(services[0])) == ["10"]


async def test_one_that_could_not_be_sent_is_kept(tmp_path):
    service = with_reminders(tmp_path)
    shelf(service)["a"] = {"text": "tea", "due": time.time(), "language": "en"}

    async def gone(done):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        await service.reminders.deliver(gone)
    assert list(shelf(service)) == ["a"]
