"""Asking the visitor for arguments."""

from toolrouter.agent.cards import parameter_label
from toolrouter.agent.identifiers import EMAIL, PHONE, is_contact, is_date_or_time, name_words
from toolrouter.conversation import ToolCall
from toolrouter.events import Choice, Done, Form, FormField, Json
from toolrouter.question import Question
from toolrouter.tools.tool import Tool

MAX_CHOICES = 10
_FIELD_TYPES = {"integer": "number", "number": "number", "boolean": "boolean", "date": "date"}


def ask(question: Question, tool: Tool, args: Json, name: str, suggestion: str = "") -> Done:
    """Ask for one argument, with buttons if it has a few choices and otherwise with a form.

    `suggestion` is filled into its field, for the visitor to correct.
    """
    task = question.conversation.task
    task.unfinished, task.asked = ToolCall(tool.name, args), name
    label = parameter_label(tool, name, question)
    options = tool.spec(name).get("enum", ())
    if 0 < len(options) <= MAX_CHOICES:
        choices = [
            Choice(label=str(option), tool=tool.name, args=args | {name: option})
            for option in options
        ]
        return Done(question.say("ask.what", label=label), "clarify", choices=choices)
    values = args | ({name: suggestion} if suggestion else {})
    text = question.say("ask.paste" if name in tool.pasted else "ask.what", label=label)
    return Done(text, "clarify", form=form_for(tool, values, question))


def form_for(tool: Tool, values: Json, question: Question) -> Form:
    return Form(tool=tool.name, fields=[_field(tool, n, values, question) for n in tool.properties])


def contacts_in(text: str, name: str) -> list[str]:
    """The e-mail addresses or phone numbers in a text, whichever the parameter takes."""
    emails = EMAIL.findall(text)
    phones = [
        number
        for number in PHONE.findall(EMAIL.sub(" ", text))
        if 7 <= sum(map(str.isdigit, number)) <= 15 and not is_date_or_time(number)
    ]
    words = name_words(name)
    return emails if "email" in words else phones if "phone" in words else emails + phones


def takes_contact(tool: Tool, name: str) -> bool:
    spec = tool.spec(name)
    return is_contact(name) and spec.get("type") == "string" and "enum" not in spec


def invalid_contacts(tool: Tool, args: Json) -> list[str]:
    """The arguments that should be an e-mail address or a phone number, and are not."""
    return [
        name
        for name, value in args.items()
        if takes_contact(tool, name)
        and (name != "contact" or not tool.is_site_tool)  # An owner's `contact` may be a name.
        and not contacts_in(str(value), name)
    ]


def _field(tool: Tool, name: str, values: Json, question: Question) -> FormField:
    spec = tool.spec(name)
    kind = _FIELD_TYPES.get(str(spec.get("format") or spec.get("type")), "text")
    if name in tool.pasted:
        kind = "paste"
    elif "enum" in spec:
        kind = "choice"
    field = FormField(
        name=name,
        label=parameter_label(tool, name, question),
        type=kind,
        required=name in tool.missing({}),
    )
    if "enum" in spec:
        field["choices"] = spec["enum"]
    if name in values:
        field["value"] = values[name]
    return field
