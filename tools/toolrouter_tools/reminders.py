"""Setting, listing, moving and cancelling reminders. The service sends each one when it is due."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from toolrouter import Context, Result, ToolError, tool
from toolrouter.dates.times import Unclear, moved, spell_day, split_at_time, understand

Reminder = dict[str, Any]
Number = Annotated[int, Field(description="reminder / 提醒")]
# With no model to pick out the subject, it arrives behind the order to remind.
_ORDER = re.compile(
    r"^\W*(?:(?:please|can you|could you)\W+)*(?:(?:remind|wake|ping) me(?: up)?|don['’]t let me forget"
    r"|(?:set|add)(?: me)? an? (?:reminder|alarm|timer))(?:[ ,:]*(?:to|that|about|of|for)\b)?"
    r"|^.{0,6}?(?:提醒(?:一下)?我?(?:一下)?|叫我|闹钟)|\bplease\W*$",
    re.IGNORECASE,
)


@tool(
    personal=True,
    sensitive=True,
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
    request: Annotated[str, Field(description="what and when, as in: call Ann tomorrow at 15:00")],
    context: Context,
) -> Result:
    """Set a reminder for a later time."""
    with _asking_why(context):
        moment, rest = understand(request, datetime.now())
    reminder = {
        "text": _ORDER.sub("", rest.strip()).strip(" ,.:!?，。：！？"),
        "due": round(moment.timestamp(), 3),
        "language": context.language,
    }
    pending = _pending(context)
    if not any(reminder.items() <= other.items() for other in pending.values()):
        number = max((other["number"] for other in pending.values()), default=0) + 1
        context.store[f"{time.time_ns():x}"] = reminder | {"number": number}
    return Result(context.say("reminders.set", reminder=_line(reminder, context)), final=True)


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
    reminders = sorted(_pending(context).values(), key=lambda reminder: reminder["due"])
    lines = [f"- #{reminder['number']}: {_line(reminder, context)}" for reminder in reminders]
    return Result("\n".join(lines) or context.say("reminders.none"), final=True)


@tool(
    personal=True,
    writes=True,
    store="reminders",
    examples=[
        "Cancel the reminder about the dentist",
        "Delete my last reminder",
        "Remove reminder 2",
        "I no longer need the rent reminder",
        "取消开会的提醒",
        "删除第二个提醒",
        "把吃药的提醒删掉",
        "不用提醒我交房租了",
    ],
)
def cancel_reminder(number: Number, context: Context) -> Result:
    """Cancel a reminder. / 取消提醒。"""
    key, reminder = _find(number, context)
    context.store.pop(key, None)
    return Result(
        context.say("reminders.cancelled", reminders=_line(reminder, context)), final=True
    )


@tool(
    personal=True,
    sensitive=True,
    store="reminders",
    examples=[
        "Move the dentist reminder to 4 pm",
        "Change reminder 2 to tomorrow",
        "把开会的提醒改到下午四点",
    ],
)
def move_reminder(
    number: Number,
    request: Annotated[str, Field(description="the new time, as in: tomorrow at 15:00")],
    context: Context,
) -> Result:
    """Move a reminder to another time. / 更改提醒的时间。"""
    key, reminder = _find(number, context)
    with _asking_why(context):
        when = split_at_time(request.rpartition("\n")[2])[1]
        moment = moved(datetime.fromtimestamp(reminder["due"]), when, datetime.now())
    context.store[key] = reminder = reminder | {"due": round(moment.timestamp(), 3)}
    return Result(context.say("reminders.moved", reminder=_line(reminder, context)), final=True)


@contextmanager
def _asking_why(context: Context) -> Iterator[None]:
    try:
        yield
    except Unclear as unclear:
        raise ToolError(context.say(f"time.{unclear}")) from None


def _find(number: int, context: Context) -> tuple[str, Reminder]:
    for key, reminder in _pending(context).items():
        if reminder["number"] == number:
            return key, reminder
    raise ToolError(context.say("reminders.unknown"))


def _pending(context: Context) -> dict[str, Reminder]:
    """The reminders by key. One may fire while they are read."""
    pending = {key: found for key in sorted(context.store) if (found := context.store.get(key))}
    for key, reminder in pending.items():
        if "number" not in reminder:  # Formats 1 and 2 stored none.
            reminder["number"] = max(other.get("number", 0) for other in pending.values()) + 1
            context.store[key] = reminder
    return pending


def _line(reminder: Reminder, context: Context) -> str:
    due, say = datetime.fromtimestamp(reminder["due"]), context.say
    when = say("time.moment", date=spell_day(due, say), clock=f"{due:%H:%M}")
    if due < datetime.now():
        when = say("reminders.overdue", when=when)
    return say("reminders.line", when=when, text=reminder["text"]) if reminder["text"] else when


TOOLS = [set_reminder, list_reminders, cancel_reminder, move_reminder]
