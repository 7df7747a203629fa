"""Fitting a tool's result into its limit, and saying what was left out."""

from bisect import bisect_right
from itertools import accumulate

from toolrouter.events import Result
from toolrouter.question import Question


def fit(
    items: list[str], limit: int, question: Question, what: str = "items", beyond: int | None = 0
) -> Result:
    """As many whole `items` or `lines` as fit in so many characters, and how many more exist.

    `beyond` counts those that were never given, and is None if their number is not known.
    """

    def note(left: int) -> str:
        key = "cut.page" if beyond is None else f"cut.{what}"
        return question.say(key, count=left + (beyond or 0))

    if len(text := "\n".join(items)) <= limit and beyond == 0:
        return Result(text)
    room = limit - len(note(len(items)))
    count = bisect_right(list(accumulate(len(item) + 1 for item in items)), room)
    if count == len(items) or sum(map(len, items[:count])) > limit / 4:
        shown = [*items[:count], note(sum(map(bool, items[count:])))]
        return Result("\n".join(shown), cut=True, uncut=text)
    # A text of long paragraphs: leaving one out whole would leave little or nothing.
    ending = "…\n" + question.say("cut.text")
    return Result(text[: max(1, limit - len(ending))] + ending, cut=True, uncut=text)
