"""Setting, listing and cancelling reminders. The service sends each one when it is due."""

import re
import time
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from toolrouter import Context, Result, tool
from toolrouter_tools.bilingual import refusal, say
from toolrouter_tools.keywords import keywords
from toolrouter_tools.time_words import pieces
from toolrouter_tools.times import names_time, spell, understand

# "A reminder for 3" and "a three o'clock reminder" are both "a reminder at 3".
_SET_FOR = re.compile(
    r"\b(?:reminder|alarm|timer) for (\S+(?: \S+)?)|"
    r"(?<=\ba )((?:\S+ ){0,2}\S+) (?:reminder|alarm|timer)\b(?! for)",
    re.I,
)
_ASKING = re.compile(
    r"^\W*(?:(?:hey|ok|please|(?:can|could|would|will) you)\W+)*"
    r"(?:(?:remind|ping|notify|alert|nudge|tell) me|wake me(?: up)?|i.{0,16} to be reminded|"
    r"(?:set|add|create|make|i (?:need|want))(?: me)?(?: up)? (?:an? )?(?:reminder|alarm|timer)|"
    r"reminder|remember(?= to)|don['’]t let me forget)\b\W*(?:(?:to|that|about|of|for)\b)?|"
    r"\W*\bplease\W*$|"
    r"^\W*(?:请|麻烦|你|帮我|给我|记得|别忘了|到时候?|能不能|可以|在|的时候|\s)*"
    r"(?:提醒一?下?我?一?下?在?|(?:叫|喊|通知)我|(?:设置?|定|添加|创建)一?个?的?(?:提醒|闹钟)(?:\W*提醒我)?)|"
    r"(?:好吗|可以吗|吧)\W*$",
    re.I,
)
_CANCELLING = re.compile(
    r"\b(?:cancel|delete|remove|clear|drop|forget|never mind|don['’]t|do not|no longer need|stop|"
    r"get rid of|remind(?:ers?|ing)?|alarms?|timers?|the|my|for|one)\b|"
    r"取消|删除|删掉|删了|清空|不[要用]了|不用再?|别再?|(?:[这那]个)?(?:提醒|闹钟)|[把的]",
    re.I,
)
_LATEST = re.compile(
    r"\W*(?:last|latest|that|it|刚才|刚刚|最后一[个条]|上一[个条])[那个条\W]*", re.I
)
_ALL = re.compile(r"\b(?:all|every|both)\b|所有|全部|清空", re.I)
_SPARING = re.compile(
    r"\b(?:except|but|other than|apart from|besides|(?:and|only) keep)\b|除了|[以之]外|除外|保留",
    re.I,
)


@tool(
    personal=True,
    store="reminders",
    examples=[
        "Remind me to call Mum at 3",
        "Set a reminder for tomorrow at 9 am to pay the rent",
        "In twenty minutes, remind me about the oven",
        "Don't let me forget the dentist on Friday at 2 pm",
        "Wake me at half past six",
        "明天下午三点提醒我开会",
        "十分钟后提醒我关火",
        "周五早上九点叫我交房租",
        "帮我设个晚上八点的提醒",
        "提醒我今晚十点吃药",
    ],
)
def set_reminder(
    request: Annotated[str, Field(description="what and when, in the person's words")],
    context: Context,
) -> Result:
    """Set a reminder for a later time."""
    # A small model moves a time as it rewords it, so the person's own words come first.
    if context.question not in request and names_time(context.question):
        request = " ".join(context.question.split())
    moment, rest = understand(_SET_FOR.sub(_plainly, request), datetime.now(), context.language)
    reminder = {
        "text": _ASKING.sub("", rest).strip(" ,.:;!?，。：；！？"),
        "due": round(moment.timestamp(), 3),
        "language": context.language,
    }
    if reminder not in _pending(context).values():
        context.store[f"{time.time_ns():x}"] = reminder  # So the latest has the greatest key.
    line = _line(reminder, context.language)
    return Result(
        say(context.language, f"Reminder set for {line}", f"已设好提醒：{line}"), final=True
    )


@tool(
    personal=True,
    store="reminders",
    max_chars=8000,
    examples=[
        "What reminders do I have?",
        "List my reminders",
        "Show the reminders that are coming up",
        "Did I set a reminder?",
        "When is my next reminder?",
        "我有哪些提醒？",
        "列出我的提醒",
        "看看还有什么提醒",
        "我设过提醒吗？",
        "下一个提醒是什么时候？",
    ],
)
def list_reminders(context: Context) -> Result:
    """List the reminders that have not fired yet."""
    listing = _listing(_pending(context), context.language)
    return Result(
        listing or say(context.language, "You have no reminders.", "你没有提醒。"), final=True
    )


@tool(
    personal=True,
    store="reminders",
    examples=[
        "Cancel the reminder about the dentist",
        "Delete my last reminder",
        "Remove reminder 2",
        "Clear all my reminders",
        "I no longer need the rent reminder",
        "取消开会的提醒",
        "删除第二个提醒",
        "把吃药的提醒删掉",
        "清空所有提醒",
        "不用提醒我交房租了",
    ],
)
def cancel_reminder(
    which: Annotated[str, Field(description="its words, or its number in the list")],
    context: Context,
) -> Result:
    """Cancel a reminder."""
    language, pending = context.language, _pending(context)
    if not pending:
        raise refusal(language, "You have no reminders to cancel.", "没有可以取消的提醒。")
    # Only the person can say "all": the model's word is not enough to lose every reminder.
    everything = _ALL.search(context.question or which)
    chosen = _matching(_ALL.sub(" ", _CANCELLING.sub(" ", which)), pending)
    # The words after "except" name what is to stay.
    sparing = _SPARING.search(f"{context.question} {which}")
    if sparing or not chosen or (len(chosen) > 1 and not everything):
        ask = say(language, "Which one? Say “cancel reminder 1”.", "哪一个？可以说“取消提醒 1”。")
        raise refusal(language, *[f"{ask}\n{_listing(pending, language)}"] * 2)
    lines = [_line(pending[key], language) for key in chosen if context.store.pop(key, None)]
    return Result(say(language, "Cancelled: ", "已取消：") + "\n".join(lines), final=True)


def _plainly(match: re.Match[str]) -> str:
    words = match[1] or match[2]
    for phrase in (f"in {words.replace('-', ' ')}", f"at {words}", words):
        if any(piece.start == 0 for piece in pieces(phrase)):
            return f"reminder {phrase}"
    return match[0]


def _matching(words: str, pending: dict[str, Any]) -> list[str]:
    keys = list(pending)
    if place := re.fullmatch(
        r"(?:\W|number|the|please|请|第)*(\d+|[一二三四五六七八九])[个条]?\W*", words
    ):
        index = int(place[1]) if place[1].isdecimal() else " 一二三四五六七八九".index(place[1])
        return keys[index - 1 : index] if index else []
    if _LATEST.fullmatch(words):
        return [max(keys)]
    for piece in pieces(words):
        if "clock" in piece.says:
            hour, minute, shift, _ = piece.says["clock"]
            dial = (hour * 60 + minute + shift) % 720
            dues = {key: datetime.fromtimestamp(pending[key]["due"]) for key in keys}
            keys = [key for key, due in dues.items() if (due.hour * 60 + due.minute) % 720 == dial]
            if period := piece.says.get("period"):
                keys = [key for key in keys if (dues[key].hour < 12) == (period == "am")]
            words = words[: piece.start] + words[piece.stop :]
            break
    wanted = keywords(words)
    if not wanted:
        return keys
    scores = {
        key: sum(bool(word.search(_line(each, each["language"]))) for word in wanted)
        for key, each in pending.items()
        if key in keys
    }
    # Half is too little: "打电话给爸爸" shares three of its five pairs with "打电话给妈妈".
    return [key for key in keys if scores[key] == max(scores.values()) > len(wanted) * 2 / 3]


def _pending(context: Context) -> dict[str, Any]:
    """The reminders by key, soonest first. One may fire while they are read."""
    found = [(key, each) for key in context.store if (each := context.store.get(key))]
    return dict(sorted(found, key=lambda item: item[1]["due"]))


def _listing(pending: dict[str, Any], language: str) -> str:
    return "\n".join(f"{n}. {_line(each, language)}" for n, each in enumerate(pending.values(), 1))


def _line(reminder: dict[str, Any], language: str) -> str:
    due = datetime.fromtimestamp(reminder["due"])
    when = spell(due, language) + say(language, " (overdue)", "（已过期）") * (due < datetime.now())
    return f"{when}{say(language, ': ', '，')}{reminder['text']}" if reminder["text"] else when


TOOLS = [set_reminder, list_reminders, cancel_reminder]
