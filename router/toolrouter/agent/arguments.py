"""Reading arguments out of a message without a model: numbers, dates, addresses and choices."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Any

from toolrouter.agent.forms import contacts_in, takes_contact
from toolrouter.agent.identifiers import codes_in, contains_token, name_words
from toolrouter.agent.lookups import is_identifier
from toolrouter.events import Json, leaves
from toolrouter.language.dates.grammar import time_phrases
from toolrouter.language.dates.numbers import in_digits
from toolrouter.language.dates.times import clock_times_in, days_in
from toolrouter.language.detection import UNSPACED
from toolrouter.language.text import content_terms, has_unspaced_script, terms
from toolrouter.tools.schema import BadCall, check
from toolrouter.tools.tool import Tool

# A parameter with one of these names takes the whole message, which its tool reads for itself.
WHOLE_MESSAGE = ("q", "query", "question", "request", "expression")
_TERSE_WORDS = 3
_NUMBER = re.compile(r"(?<![\w.@#-])-?\d+(?:,\d{3})*(?:\.\d+)?(?![\d@-])", re.ASCII)
_URL = re.compile(rf"https?://[^\s<>\"，。；？！、）{UNSPACED}]+(?<![.,;:!?)'])", re.IGNORECASE)
_PATH = re.compile(
    r"[^\s，。：？\"“”`']*(?:/[^\s，。：？\"“”`']*[\w/]|\.[a-z][a-z0-9]{0,7}\b)", re.ASCII
)


def fill(tool: Tool, message: str, given: Json, skipped: Sequence[str] = ()) -> Json:
    """The given arguments, and each other one for which the message holds exactly one value."""
    args = dict(given)
    kinds = {
        name: kind_of(tool, name) for name in tool.properties if name not in (*given, *skipped)
    }
    for name, kind in kinds.items() if message else ():
        if kind != "choice" and list(kinds.values()).count(kind) > 1:
            continue  # Nothing tells which of two numbers or dates is which.
        values = [value for value in values_in(message, tool, name) if value not in args.values()]
        if len(values) == 1:
            args[name] = values[0]
    return args


def kind_of(tool: Tool, name: str) -> str:
    """What a parameter takes, judged by its schema and its name."""
    spec, last_word = tool.spec(name), name_words(name)[-1]
    if name in tool.pasted:
        return "paste"
    if "enum" in spec:
        return "choice"
    if takes_contact(tool, name):
        return "contact"
    if is_identifier(tool, name):
        return "identifier"
    if spec.get("type") != "string":
        return "number" if spec.get("type") in ("integer", "number") else "other"
    form = spec.get("format", last_word)
    kind = {"uri": "url", "day": "date"}.get(form, form)
    if kind in ("date", "date-time", "time", "url", "path"):
        return str(kind)
    return "message" if name in WHOLE_MESSAGE else "text"


def is_site_query(tool: Tool, name: str) -> bool:
    """Whether it is a site tool's query, for which the whole message may be too much."""
    return kind_of(tool, name) == "message" and tool.is_site_tool and not tool.personal


def values_in(message: str, tool: Tool, name: str) -> list[Any]:
    """The values in a message that the parameter could take, each once."""
    found: list[Any] = []
    match kind_of(tool, name):
        case "choice":
            found = _choices_in(message, tool.spec(name)["enum"])
        case "contact":
            found = contacts_in(message, name)
        case "identifier":
            found = [code for code in codes_in(message) if "@" not in code]
            if not found and tool.properties == [name]:  # A small number can be nothing else.
                found = _NUMBER.findall(_without_dates_and_times(message))
        case "number":
            found = _NUMBER.findall(in_digits(_without_dates_and_times(message)))
        case "date":
            found = [day.isoformat() for day in days_in(message, date.today())]
        case "time":
            found = [f"{time:%H:%M}" for time in clock_times_in(message)]
        case "date-time":
            times = clock_times_in(message)
            found = [f"{day}T{time}" for day in days_in(message, date.today()) for time in times]
        case "url":
            found = _URL.findall(message)
        case "path":
            found = _PATH.findall(_URL.sub(" ", message))
        case "message":
            found = [message]
    values = [coerce(tool, name, value) for value in dict.fromkeys(found)]
    return [value for value in values if value is not None]


def coerce(tool: Tool, name: str, value: Any) -> Any:
    """The value in the parameter's type, or None if it does not fit the schema."""
    try:
        return check({name: value}, {"properties": {name: tool.spec(name)}}).get(name)
    except BadCall:
        return None


def has_only_given_numbers(value: Any, message: str) -> bool:
    """Whether each number in a value is one of the message's. A small model changes digits."""

    def numbers(text: str) -> set[float]:
        return {float(n) for n in re.findall(r"\d+(?:\.\d+)?", re.sub(r",(?=\d{3})", "", text))}

    given = numbers(in_digits(message)) | numbers(message)
    return numbers(" ".join(str(leaf) for _, leaf in leaves(value))) <= given


def is_taken_from(message: str, tool: Tool, name: str, value: Any) -> bool:
    """Whether a small model took the value from the message."""
    kind = kind_of(tool, name)
    if kind in ("contact", "date", "time", "date-time"):
        return value in values_in(message, tool, name)
    if kind == "choice":
        return not tool.writes  # `fill` found no choice, so this is a synonym or a guess.
    text = " ".join(str(leaf) for _, leaf in leaves(value))
    is_quoted = set(content_terms(text)) <= set(content_terms(in_digits(message) + " " + message))
    # What a public lookup requires may be a translation, such as "mile" for 英里.
    may_differ = not tool.is_guarded and name in tool.missing({})
    return has_only_given_numbers(value, message) and (is_quoted or may_differ)


def guess(tool: Tool, message: str) -> Json:
    """Fill a public tool's one optional text with the message's unusual words, such as "Tokyo"."""
    kinds = [kind_of(tool, name) for name in tool.properties]
    if kinds != ["text"] or tool.missing({}) or tool.is_guarded or not tool.examples:
        return {}
    examples = [_words(example) for example in tool.examples]
    # A word that only one example uses may be that example's argument.
    uses = Counter(word for example in examples for word in example)
    usual = {word for word, count in uses.items() if count > 1}
    unusual = _words(message) - usual - _words(f"{tool.name} {tool.description}")
    parts = re.findall(f"[{UNSPACED}]|[^\\s,.?!，。？！{UNSPACED}]+ ?", message)
    words = "".join(part for part in parts if ({part} | _words(part)) & unusual).strip()
    return {tool.properties[0]: words} if words else {}


def has_only_example_words(message: str, tool: Tool) -> bool:
    return _words(message) <= _words(" ".join([tool.description, *tool.examples]))


def asks_for_other_work(request: str, tool: Tool) -> bool:
    """Whether there is no request, or a short one with a word that the tool never uses."""
    labels = [f"{name} {tool.spec(name).get('description', '')}" for name in tool.properties]
    known = _words(" ".join([tool.name, tool.description, *tool.examples, *labels]))
    words = {word for word in _words(request) if not word.isdigit()}
    is_terse = len(re.findall(rf"[{UNSPACED}]{{1,2}}|[^\W{UNSPACED}]+", request)) <= _TERSE_WORDS
    return not request or (is_terse and bool(words - known))


def _without_dates_and_times(message: str) -> str:
    """Without dates and times of day, and without the 一 of 一下, which counts nothing."""
    for phrase in reversed(time_phrases(message, describing=True)):
        if "span" not in phrase.fields:
            message = f"{message[: phrase.start]} {message[phrase.stop :]}"
    return re.sub("一[下起些点]", "", message)


def _choices_in(message: str, options: list[Any]) -> list[Any]:
    def phrase(text: str) -> str:
        return f" {' '.join(terms(text))} "

    stemmed = phrase(message)
    return [
        option
        for option in options
        if contains_token(message, str(option))
        or (terms(str(option)) and phrase(str(option).replace("_", " ")) in stemmed)
    ]


def _words(text: str) -> set[str]:
    """Words, and for Chinese single characters, since pairs straddle its words."""
    return {
        word
        for term in content_terms(text)
        for word in (term if has_unspaced_script(term) else [term])
    }
