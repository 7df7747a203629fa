"""Fitting a tool's result into its limit, and saying what was left out."""

from bisect import bisect_right
from itertools import accumulate

from toolrouter.events import Result
from toolrouter.question import Question


def fit(items: list[str], limit: int, question: Question, what: str = "items") -> Result:
    """As many whole `items` or `lines` as fit in so many characters, and how many more exist."""
    if len(text := "\n".join(items)) <= limit:
        return Result(text)
    room = limit - len(question.say(f"cut.{what}", count=len(items)))
    count = bisect_right(list(accumulate(len(item) + 1 for item in items)), room)
    if sum(map(len, items[:count])) > limit / 4:
        more = sum(map(bool, items[count:]))
        return Result(
            "\n".join([*items[:count], question.say(f"cut.{what}", count=more)]), cut=True
        )
    # A text of long paragraphs: leaving one out whole would leave little or nothing.
    ending = "…\n" + question.say("cut.text")
    return Result(text[: max(1, limit - len(ending))] + ending, cut=True)
