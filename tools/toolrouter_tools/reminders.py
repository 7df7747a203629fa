"""Setting, listing, moving and cancelling reminders. The service sends each one when it is due."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from toolrouter import Context, Result, ToolError, tool
from toolrouter.glossary import content_of, has, less
from toolrouter.text import content_terms
from toolrouter.reading.numbers import in_digits
from toolrouter.reading.time_words import pieces
from toolrouter.reading.times import (
    Unclear,
    clock_times_in,
    moved,
    spell_day,
    understand,
    without_times,
)

Reminders = dict[str, Any]  # By key. The latest has the greatest.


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
    if context.question not in request and pieces(context.question):
        request = " ".join(context.question.split())
    with _asking_why(context):
        moment, rest = understand(request, datetime.now())
    reminder = {
        "text": content_of(rest, "remind"),
        "due": round(moment.timestamp(), 3),
        "language": context.language,
    }
    same = [key for key, each in _pending(context).items() if each == reminder]
    context.store[same[0] if same else f"{time.time_ns():x}"] = reminder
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
    return Result(_listing(_pending(context), context) or context.say("reminders.none"), final=True)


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
    # Only the person can say "all": the model's word is not enough to lose every reminder.
    chosen = _chosen(less(which, "dropping", "needless"), context, has(context.question, "every"))
    lines = [_line(each, context) for key, each in chosen.items() if context.store.pop(key, None)]
    return Result(context.say("reminders.cancelled", reminders="\n".join(lines)), final=True)


@tool(
    personal=True,
    store="reminders",
    examples=["Move the dentist reminder to 4 pm", "把开会的提醒改到下午四点"],
)
def move_reminder(
    which: Annotated[str, Field(description="its words, or its number in the list")],
    when: Annotated[str, Field(description="the new time, in the person's words")],
    context: Context,
) -> Result:
    """Move a reminder to another time."""
    [(key, reminder)] = _chosen(less(which, "moving"), context, several=False).items()
    with _asking_why(context):
        moment = moved(datetime.fromtimestamp(reminder["due"]), when, datetime.now())
    context.store[key] = reminder = reminder | {"due": round(moment.timestamp(), 3)}
    return Result(context.say("reminders.moved", reminder=_line(reminder, context)), final=True)


@contextmanager
def _asking_why(context: Context) -> Iterator[None]:
    try:
        yield
    except Unclear as unclear:
        raise ToolError(context.say(f"time.{unclear}")) from None


def _chosen(words: str, context: Context, several: bool) -> Reminders:
    if not (pending := _pending(context)):
        raise ToolError(context.say("reminders.none"))
    keys = _matching(less(words, "reminder", "every", "numbering", "not"), pending, context)
    sparing = has(f"{context.question} {words}", "sparing")  # It names what is to stay.
    if sparing or not keys or (len(keys) > 1 and not several):
        raise ToolError(context.say("reminders.which", reminders=_listing(pending, context)))
    return {key: pending[key] for key in keys}


def _matching(words: str, pending: Reminders, context: Context) -> list[str]:
    """The reminders that some words name: by place in the list, as the latest, by time or text."""
    keys = list(pending)
    match content_terms(in_digits(words)):
        case [place] if place.isdecimal():
            return keys[int(place[:9]) - 1 : int(place[:9])]
    if has(words, "latest") and not content_terms(less(words, "latest")):
        return [max(keys)]
    if clocks := {f"{each:%H:%M}" for each in clock_times_in(words)}:
        keys = [k for k in keys if f"{datetime.fromtimestamp(pending[k]['due']):%H:%M}" in clocks]
        words = without_times(words)
    if not (wanted := set(content_terms(words))):
        return keys
    held = {key: len(wanted & {*content_terms(_line(pending[key], context))}) for key in keys}
    # Half is too little: "打电话给爸爸" shares three of its five pairs with "打电话给妈妈".
    return [key for key in keys if held[key] == max(held.values()) > len(wanted) * 2 / 3]


def _pending(context: Context) -> Reminders:
    """Soonest first. One may fire while they are read."""
    found = [(key, each) for key in context.store if (each := context.store.get(key))]
    return dict(sorted(found, key=lambda item: item[1]["due"]))


def _listing(pending: Reminders, context: Context) -> str:
    return "\n".join(f"{n}. {_line(each, context)}" for n, each in enumerate(pending.values(), 1))


def _line(reminder: dict[str, Any], context: Context) -> str:
    due, say = datetime.fromtimestamp(reminder["due"]), context.say
    when = say("time.moment", date=spell_day(due, say), clock=f"{due:%H:%M}")
    if due < datetime.now():
        when = say("reminders.overdue", when=when)
    return say("reminders.line", when=when, text=reminder["text"]) if reminder["text"] else when


TOOLS = [set_reminder, list_reminders, cancel_reminder, move_reminder]
