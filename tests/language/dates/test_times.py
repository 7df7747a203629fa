import time
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolrouter.language.catalogue import Catalogue
from toolrouter.language.dates.times import UnclearTime, parse_time, reschedule

NOW = datetime(2026, 3, 4, 10, 15)  # A Wednesday.
UNDERSTOOD = {
    "at 3": "03-04 15:00",
    "at three o'clock": "03-04 15:00",
    "at 11": "03-04 11:00",
    "at 9": "03-04 21:00",
    "at 9am": "03-05 09:00",
    "at 12": "03-04 12:00",
    "at 12 am": "03-05 00:00",
    "3:30 P.M.": "03-04 15:30",
    "at 3.30pm": "03-04 15:30",
    "at three thirty": "03-04 15:30",
    "at five forty-five pm": "03-04 17:45",
    "at 15:45": "03-04 15:45",
    "at 08:00": "03-05 08:00",
    "at noon": "03-04 12:00",
    "at midnight": "03-05 00:00",
    "at half past four": "03-04 16:30",
    "at a quarter to 5": "03-04 16:45",
    "at 3 to 4 people": "03-04 15:00",
    "tonight at 8": "03-04 20:00",
    "tonight at 1": "03-05 01:00",
    "at 7 in the morning": "03-05 07:00",
    "tomorrow at 3": "03-05 15:00",
    "tomorrow morning at 8": "03-05 08:00",
    "at 8 tomorrow evening": "03-05 20:00",
    "the day after tomorrow at 2pm": "03-06 14:00",
    "on Friday at 2": "03-06 14:00",
    "Wednesday at 9 am": "03-11 09:00",
    "next Monday at 9:30 am": "03-09 09:30",
    "on March 20th at 4pm": "03-20 16:00",
    "20 March at 16:00": "03-20 16:00",
    "on the 2nd at 4pm": "04-02 16:00",
    "2026-05-01 09:00": "05-01 09:00",
    "2026-05-01T18:00": "05-01 18:00",
    "25/3 at 5pm": "03-25 17:00",
    "in 20 minutes": "03-04 10:35",
    "二十分鐘後": "03-04 10:35",
    "後天下午兩點": "03-06 14:00",
    "in twenty five mins": "03-04 10:40",
    "in half an hour": "03-04 10:45",
    "in an hour and a half": "03-04 11:45",
    "in 2 hours and 5 minutes": "03-04 12:20",
    "in 1.5h": "03-04 11:45",
    "10 minutes from now": "03-04 10:25",
    "in 2 days at 4pm": "03-06 16:00",
    "in a week": "03-11 10:15",
    "to book the 5pm train at 2": "03-04 14:00",
    "at 3 to prepare for Friday": "03-04 15:00",
    "tomorrow to call Ann at 4pm": "03-05 16:00",
    "at 3 that I am busy": "03-04 15:00",
    "明天下午三点": "03-05 15:00",
    "三点": "03-04 15:00",
    "下午３点半": "03-04 15:30",
    "下午3：20": "03-04 15:20",
    "今晚八点一刻": "03-04 20:15",
    "明早七点二十": "03-05 07:20",
    "晚上十点零五分": "03-04 22:05",
    "晚上十二点": "03-05 00:00",
    "中午一点": "03-04 13:00",
    "明天中午": "03-05 12:00",
    "凌晨两点": "03-05 02:00",
    "差十分三点": "03-04 14:50",
    "后天上午十点": "03-06 10:00",
    "周五下午两点": "03-06 14:00",
    "下周一早上九点": "03-09 09:00",
    "3月20日15:00": "03-20 15:00",
    "十号下午四点": "03-10 16:00",
    "二十分钟后": "03-04 10:35",
    "半小时后": "03-04 10:45",
    "一个半小时以后": "03-04 11:45",
    "过五分钟": "03-04 10:20",
    "三天后下午两点": "03-07 14:00",
    "两点提醒我三点开会": "03-04 14:00",
    "三点提醒我准备明天的会": "03-04 15:00",
    "十一点": "03-04 11:00",
    "晚上十一点": "03-04 23:00",
    "一百二十分钟后": "03-04 12:15",
    "seventy five minutes from now": "03-04 11:30",
    "周五三点": "03-06 15:00",
    "in 1h30": "03-04 11:45",
    "in 1 hour 30 minutes": "03-04 11:45",
    "at 3 to leave 10 minutes early": "03-04 15:00",
    "remind me 10 minutes before 3pm": "03-04 14:50",
    "三点开会，提前十分钟提醒我": "03-04 14:50",
    "remind me at 3, it starts at 4": "03-04 15:00",
    "明天四点开会，三点提醒我\n三点": "03-05 15:00",
    "tmrw at 9am": "03-05 09:00",
    "on Fri at 2pm": "03-06 14:00",
    "sat 2pm": "03-07 14:00",
    "at 3 to sit in the sun": "03-04 15:00",
    "next week on Friday at 2": "03-13 14:00",
    "Friday next week at 2": "03-13 14:00",
    "on the 5th of next month at 4pm": "04-05 16:00",
    "in a couple of hours": "03-04 12:15",
    "at 3 to plan for next week": "03-04 15:00",
    "下个月5号上午10点": "04-05 10:00",
    "星期5下午两点": "03-06 14:00",
    "周日下午两点": "03-08 14:00",
    "next week at 4pm\nFriday": "03-13 16:00",
    "周末下午三点\n周六": "03-07 15:00",
    "tomorrow at 8\npm": "03-05 20:00",
    "to call Ann\nat 4": "03-04 16:00",
    "at 3 or 4\nat 4": "03-04 16:00",
    "三天后下午\n三点": "03-07 15:00",
    "in 2 days in the evening\nat 7": "03-06 19:00",
    "in 2 days in the evening\ntomorrow at 7": "03-05 19:00",
    "三天后中午": "03-07 12:00",
    "at 5 pm that the meeting is on Friday": "03-04 17:00",
    "in 2 days that the shop shuts in the evening": "03-06 10:15",
    "at 5 pm to pay that bill on Friday": "03-06 17:00",
    "明天八点\n早上": "03-05 08:00",
}
REFUSED = {
    "to look at 3 flats tomorrow": "when",
    "两三分钟后": "when",
    "later": "when",
    "tomorrow": "when",
    "tomorrow morning": "when",
    "三天后下午提醒我交房租": "when",
    "in 2 days in the evening": "when",
    "多喝一点水": "when",
    "at 3 or 4": "several",
    "Monday or Tuesday at 3pm": "several",
    "三点或四点": "several",
    "tomorrow at 8": "half",
    "明天八点": "half",
    "on 3/4 at 5pm": "order",
    "next week at 3pm": "day",
    "in two months at 3pm": "day",
    "in June at 3pm": "day",
    "this weekend at 10am": "day",
    "下个月上午十点": "day",
    "月底下午三点": "day",
    "It starts at 4, remind me at 3": "several",
    "明天四点开会，三点提醒我": "several",
    "on Christmas at 9am": "day",
    "at 25:00": "unreal",
    "at 3:75": "unreal",
    "on February 30 at 3pm": "unreal",
    "in 999999 weeks": "unreal",
    "yesterday at 3pm": "past",
    "today at 9am": "past",
    "ten minutes ago": "past",
    "2020-01-01 10:00": "past",
    "昨天下午三点": "past",
    "今天早上八点": "past",
    "at 3pm UTC": "zone",
    "every day at 8am": "repeat",
    "每天早上八点": "repeat",
}


@pytest.mark.parametrize(("words", "expected"), UNDERSTOOD.items(), ids=range(len(UNDERSTOOD)))
def test_a_time_in_words_is_parsed(words, expected):
    assert f"{parse_time(words, NOW)[0]:%m-%d %H:%M}" == expected, words


@pytest.mark.parametrize(("words", "why"), REFUSED.items(), ids=range(len(REFUSED)))
def test_an_unclear_or_past_time_says_why(words, why):
    with pytest.raises(UnclearTime) as unclear:
        parse_time(words, NOW)
    assert str(unclear.value) == why
    assert f"time.{why}" in Catalogue().written("en")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("10am", "03-05 10:00"),
        ("at 8", "03-05 08:00"),
        ("move the 9 am one to 4 pm", "03-05 16:00"),
        ("move it\n10", "03-05 10:00"),
        ("on Friday", "03-06 09:00"),
        ("in an hour", "03-04 11:15"),
        ("改到今晚八点", "03-04 20:00"),
    ],
)
def test_rescheduling_keeps_what_is_not_stated(words, expected):
    assert f"{reschedule(datetime(2026, 3, 5, 9), words, NOW):%m-%d %H:%M}" == expected


@pytest.mark.parametrize(("hour", "expected"), [(16, "05 15"), (1, "04 03"), (23, "05 15")])
def test_a_bare_hour_means_the_night_only_when_that_is_soon(hour, expected):
    assert f"{parse_time('at 3', NOW.replace(hour=hour))[0]:%d %H}" == expected


def test_every_hour_reads_in_chinese_numerals():
    ones = " 一二三四五六七八九"
    for hour in range(1, 24):
        words = (["", "十", "二十"][hour // 10] + ones[hour % 10]).strip()
        for before in ("", "提醒我", "请"):
            if before + words != "请一":  # That could be "a little".
                assert parse_time(f"{before}{words}点", NOW)[0].hour % 12 == hour % 12


@pytest.fixture
def new_york(monkeypatch):
    monkeypatch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_daylight_saving(new_york):
    eve = datetime(2026, 3, 7, 23, 0)
    assert parse_time("in 5 hours", eve)[0] == datetime(2026, 3, 8, 5, 0)
    assert parse_time("tomorrow at 3pm", eve)[0].timestamp() - eve.timestamp() == 15 * 3600
    for words in ("tomorrow at 2:30 am", "1 November at 1:30 am"):
        with pytest.raises(UnclearTime, match="shift"):
            parse_time(words, eve)


WORDS = [word for case in (*UNDERSTOOD, *REFUSED) for word in case.split()]


@given(st.lists(st.sampled_from([*WORDS, *"\0\n٣:/"]), max_size=6), st.sampled_from(["", " "]))
def test_any_words_give_a_later_moment_or_a_reason(words, between):
    with suppress(UnclearTime):
        assert parse_time(between.join(words), NOW)[0] > NOW
