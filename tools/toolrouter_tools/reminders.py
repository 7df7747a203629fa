"""Setting, listing, moving and cancelling reminders. The service sends each one when it is due."""

import re
import time
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from toolrouter import Context, Result, ToolError, tool
from toolrouter.language.dates.times import UnclearTime, format_date, parse_time, reschedule

Reminder = dict[str, Any]
Number = Annotated[int, Field(description="reminder / 提醒")]
Request = Annotated[str, Field(description="what and when, as in: call Ann 2031-05-06 15:00")]
NewTime = Annotated[str, Field(description="new time, as in: 2031-05-06 15:00 / 新的时间")]
# Without a model, the request still has its opening words, such as "remind me to".
_LEAD_IN = re.compile(
    r"^\W*(?:(?:please|can you|could you)\W+)*"
    r"(?:(?:remind|wake|ping) me(?: up)?|don['’]t let me forget"
    r"|(?:set|add)(?: me)? an? (?:reminder|alarm|timer))"
    r"(?: for\b)?(?:[ ,:]*(?:to|that|about|of)\b)?"
    r"|^.{0,6}?(?:提醒(?:一下)?我?(?:一下)?|叫我|闹钟)|\bplease\W*$",
    re.IGNORECASE,
)
# Without a capable model, these tools run only on a word that several of their examples share.
_OPTIONS = {"personal": True, "store": "reminders"}


@tool(
    **_OPTIONS,
    sensitive=True,
    examples=[
        "Remind me to",
        "Remind me to phone the bank at 3",
        "Remind me tomorrow at noon to cancel the subscription",
        "Can you remind me about the oven in twenty minutes, please?",
        "Set a reminder for Friday at 2 pm",
        "Add a new reminder, an alarm or a timer",
        "Wake me with an alarm or timer at half past six",
        "提醒我",
        "明天下午三点提醒我交报告",
        "十分钟后叫我一下",
        "定个闹钟，周五早上九点叫我",
        "帮我设个晚上八点的闹钟",
    ],
)
def set_reminder(request: Request, context: Context) -> Result:
    """Set a reminder. / 设置提醒。"""
    try:
        moment, subject = parse_time(request, datetime.now())
    except UnclearTime as unclear:
        raise ToolError(context.say(f"time.{unclear}")) from None
    reminder = {
        "text": _LEAD_IN.sub("", subject).strip(" ,.:!?，。：！？"),
        "due": round(moment.timestamp(), 3),
        "language": context.language,
    }
    pending = _pending(context).values()
    is_duplicate = any(reminder.items() <= other.items() for other in pending)
    if not is_duplicate:
        number = max((other["number"] for other in pending), default=0) + 1
        context.store[f"{time.time_ns():x}"] = reminder | {"number": number}
    return Result(context.say("reminders.set", reminder=_describe(reminder, context)), final=True)


@tool(
    **_OPTIONS,
    max_chars=8000,
    examples=[
        "What reminders do I have?",
        "Show all my reminders",
        "Did I set a reminder?",
        "When is my next reminder?",
        "我有哪些提醒？",
        "列出我的提醒",
        "下一个提醒是什么时候？",
    ],
)
def list_reminders(context: Context) -> Result:
    """List the reminders. / 列出提醒。"""
    reminders = _pending(context).values()
    lines = [f"- #{reminder['number']}: {_describe(reminder, context)}" for reminder in reminders]
    return Result("\n".join(lines) or context.say("reminders.none"), final=True)


@tool(
    **_OPTIONS,
    writes=True,
    lookups={"number": "list_reminders"},
    examples=[
        "Cancel that",
        "Cancel the reminder about the oven",
        "Delete reminder 2",
        "Get rid of that reminder, forget it",
        "取消吧",
        "取消那个提醒",
        "把提醒删掉，不要了",
    ],
)
def cancel_reminder(number: Number, context: Context) -> Result:
    """Cancel a reminder. / 取消提醒。"""
    key, reminder = _find(number, context)
    context.store.pop(key, None)
    text = context.say("reminders.cancelled", reminders=_describe(reminder, context))
    return Result(text, final=True)


@tool(
    **_OPTIONS,
    sensitive=True,
    lookups={"number": "list_reminders"},
    examples=[
        "Move the oven reminder to 4 pm",
        "Change reminder 2 to tomorrow",
        "Actually, make it 8 am",
        "No, make it Friday",
        "把提醒改到下午四点",
        "提醒改到明天吧",
    ],
)
def move_reminder(number: Number, request: NewTime, context: Context) -> Result:
    """Move a reminder, or change its time. / 把提醒改到别的时间。"""
    key, reminder = _find(number, context)
    try:
        moment = reschedule(datetime.fromtimestamp(reminder["due"]), request, datetime.now())
    except UnclearTime as unclear:
        raise ToolError(context.say(f"time.{unclear}")) from None
    reminder["due"] = round(moment.timestamp(), 3)
    context.store[key] = reminder
    return Result(context.say("reminders.moved", reminder=_describe(reminder, context)), final=True)


def _find(number: int, context: Context) -> tuple[str, Reminder]:
    for key, reminder in _pending(context).items():
        if reminder["number"] == number:
            return key, reminder
    raise ToolError(context.say("reminders.unknown"))


def _pending(context: Context) -> dict[str, Reminder]:
    """The reminders by key, the soonest first."""
    # `get`, because a reminder may fire and be deleted during the loop.
    stored = [(key, reminder) for key in context.store if (reminder := context.store.get(key))]
    pending = dict(sorted(stored, key=lambda pair: pair[1]["due"]))
    for key, reminder in pending.items():
        if "number" not in reminder:  # Releases before 0.3.0 stored none.
            reminder["number"] = max(other.get("number", 0) for other in pending.values()) + 1
            context.store[key] = reminder
    return pending


def _describe(reminder: Reminder, context: Context) -> str:
    due, say = datetime.fromtimestamp(reminder["due"]), context.say
    when = say("time.moment", date=format_date(due, say), clock=f"{due:%H:%M}")
    if due < datetime.now():
        when = say("reminders.overdue", when=when)
    return say("reminders.line", when=when, text=reminder["text"]) if reminder["text"] else when


TOOLS = [set_reminder, list_reminders, cancel_reminder, move_reminder]
