"""Truncating a tool's result, with a notice of what was left out."""

from bisect import bisect_right
from itertools import accumulate

from toolrouter.events import Result
from toolrouter.question import Question


def truncate(
    items: list[str], limit: int, question: Question, unit: str = "items", unfetched: int | None = 0
) -> Result:
    """Join as many whole items as fit in `limit` characters, and say how many more there are.

    `unit` is the notice's word for them: "items" or "lines". `unfetched` counts the items on an
    API's further pages, and is None if there are some but their number is not known.
    """

    def notice(omitted: int) -> str:
        key = "cut.page" if unfetched is None else f"cut.{unit}"
        return question.say(key, count=omitted + (unfetched or 0))

    text = "\n".join(items)
    if len(text) <= limit and unfetched == 0:
        return Result(text)
    line_ends = list(accumulate(len(item) + 1 for item in items))
    count = bisect_right(line_ends, limit - len(notice(len(items))))
    kept, omitted = items[:count], items[count:]
    if omitted and sum(map(len, kept)) <= limit / 4:
        # Dropping a long paragraph whole would leave little or nothing, so cut inside it.
        ending = "…\n" + question.say("cut.text")
        return Result(text[: max(1, limit - len(ending))] + ending, cut=True, uncut=text)
    shown = [*kept, notice(sum(1 for item in omitted if item))]
    return Result("\n".join(shown), cut=True, uncut=text)
