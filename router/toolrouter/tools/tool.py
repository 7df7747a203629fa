"""The `Tool` class, and the `@tool` decorator that builds one from a typed function."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from inspect import Parameter
from typing import Annotated, Any, TypeVar, get_args, overload

from pydantic import BaseModel, Field, WithJsonSchema, create_model

from toolrouter.errors import SettingsError
from toolrouter.events import Json, Visitor, leaves
from toolrouter.language.detection import primary
from toolrouter.question import Question
from toolrouter.tools.context import Context
from toolrouter.tools.schema import VERBATIM, non_null_options, simplify

F = TypeVar("F", bound=Callable[..., Any])
SEARCH = "kb_search"
HANDOVER = "handover"
MARK = "__toolrouter__"  # The attribute in which `@tool` keeps a function's `Tool`.
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
# A `str` that code takes from the visitor's message, unchanged. The model never sees it.
Verbatim = Annotated[str, WithJsonSchema({"type": "string", "format": VERBATIM})]


@dataclass
class Tool:
    """Something the assistant can run. `parameters` is a JSON Schema of `run`'s keywords."""

    name: str
    description: str
    parameters: Json
    run: Callable[..., Any]
    examples: Sequence[str] = ()
    _: KW_ONLY
    writes: bool = False  # Runs only after the visitor confirms.
    timeout: float = 10.0
    max_chars: int | None = None  # Where its result is truncated. The default depends on the model.
    cacheable: bool = False  # The same arguments always give the same result, to anyone.
    personal: bool = False  # Offered only to the owner.
    store: str = ""  # Tools that name the same store share it. By default each has its own.
    identifiers: Sequence[str] | None = None  # Ids a model must not guess. None: detect them.
    # The text of its confirmation card: a template, a template per language, or a function.
    summary: str | Mapping[str, str] | Callable[..., str] = ""
    # For a parameter, the name of the tool that lists its possible values.
    lookups: Mapping[str, str] = field(default_factory=dict)
    untrusted: bool = False  # Its result holds text that others wrote.
    sensitive: bool = False  # Sends data out or stores some, without being a write.
    _builtin: bool = field(default=False, repr=False)  # Generic, such as the calculator.
    _remote: bool = field(default=False, repr=False)  # Its arguments go to another machine.
    _notes: str = field(default="", repr=False)  # The rest of its docstring, for a capable model.
    _arguments_model: type[BaseModel] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.parameters = {"type": "object", "properties": {}} | simplify(self.parameters)
        for option, names in ("summary", self._summary_parameters()), ("lookups", self.lookups):
            if unknown := [name for name in names if name not in self.properties]:
                raise SettingsError(
                    f"The `{option}` of `{self.name}` names `{unknown[0]}`, which is none of its "
                    f"parameters. They are: {', '.join(self.properties) or 'none'}."
                )

    @property
    def properties(self) -> list[str]:
        """The names of its parameters."""
        return list(self.parameters["properties"])

    @cached_property
    def pasted(self) -> list[str]:
        """The names of its `Verbatim` parameters."""
        return [name for name in self.properties if self.spec(name).get("format") == VERBATIM]

    @cached_property
    def injected(self) -> dict[str, type]:
        """The parameters that the service fills in and the model never sees, with their types."""
        return _injected_parameters(self.run)

    @property
    def needs_visitor(self) -> bool:
        return Visitor in self.injected.values()

    @property
    def is_guarded(self) -> bool:
        """Whether it needs a confirmation or a signed-in visitor."""
        return self.writes or self.needs_visitor

    @property
    def is_plain_read(self) -> bool:
        """Whether running it by mistake is harmless: it neither writes, sends nor takes a paste."""
        return not (self.writes or self.sensitive or self.pasted)

    @property
    def is_site_tool(self) -> bool:
        """Whether it reads or changes the site's own data, unlike the search and generic tools."""
        return not self._builtin and self.name != SEARCH

    @property
    def is_trusted(self) -> bool:
        """Whether its result is free of pages, pastes and other people's text."""
        return not (self.untrusted or self.pasted or self.name == SEARCH)

    def describe(self) -> Json:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}

    def for_model(self) -> Json:
        """`describe`, without the `Verbatim` parameters, which code fills in."""
        if not self.pasted:
            return self.describe()
        specs = self.parameters["properties"]
        visible = {
            "properties": {name: specs[name] for name in specs if name not in self.pasted},
            "required": self.missing(dict.fromkeys(self.pasted)),
        }
        return self.describe() | {"parameters": self.parameters | visible}

    def spec(self, name: str) -> Json:
        """A parameter's schema, with `X | None` treated as `X`."""
        spec: Json = self.parameters["properties"].get(name, {})
        options = non_null_options(spec)
        return spec | options[0] if len(options) == 1 else spec

    def missing(self, args: Json) -> list[str]:
        """The required parameters that `args` lacks."""
        return [name for name in self.parameters.get("required", ()) if name not in args]

    def typed(self, args: Json) -> Json:
        """Convert JSON values to the dates, enums and models that the function declares."""
        if self._arguments_model is None:
            return args
        values = self._arguments_model.model_validate(args)
        fields = self._arguments_model.model_fields
        return {str(info.alias): getattr(values, name) for name, info in fields.items()}

    def summarize(self, args: Json, language: str) -> str:
        """Its `summary` with the arguments filled in. Empty if it has none."""
        if callable(self.summary):
            return str(_call_with_accepted(self.summary, self.typed(args)))
        templates = {"en": self.summary} if isinstance(self.summary, str) else self.summary
        fallback = next(iter(templates.values()), "")
        template = templates.get(language) or templates.get(primary(language)) or fallback

        def fill(placeholder: re.Match[str]) -> str:
            name = placeholder[1]
            value = args.get(name, self.spec(name).get("default"))
            return ", ".join(str(leaf) for _, leaf in leaves(value) if leaf is not None)

        return _PLACEHOLDER.sub(fill, template)

    def _summary_parameters(self) -> list[str]:
        """The names of the arguments that `summary` needs."""
        if callable(self.summary):
            parameters = _named_parameters(self.summary)
            return [param.name for param in parameters if param.default is Parameter.empty]
        templates = self.summary.values() if isinstance(self.summary, Mapping) else [self.summary]
        if not all(isinstance(template, str) for template in templates):
            raise SettingsError(
                f"The `summary` of `{self.name}` must be a text, a text for each language, "
                "or a function."
            )
        return [name for template in templates for name in _PLACEHOLDER.findall(template)]


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(**options: Any) -> Callable[[F], F]: ...
def tool(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Offer a function as a tool. The options are the fields of `Tool`, such as `examples`."""

    def decorate(function: F) -> F:
        model = _arguments_model(function)
        first_paragraph, _, notes = (inspect.getdoc(function) or "").partition("\n\n")
        defaults: Json = {
            "name": function.__name__,
            "description": " ".join(first_paragraph.split()) or function.__name__.replace("_", " "),
            "_notes": " ".join(notes.split()),
            "parameters": model.model_json_schema(),
        }
        setattr(function, MARK, Tool(**(defaults | options), run=function, _arguments_model=model))
        return function

    return decorate(function) if function else decorate


def _call_with_accepted(function: Callable[..., Any], args: Json) -> Any:
    """Call a function with only the keyword arguments that it accepts."""
    parameters = inspect.signature(function).parameters
    if any(param.kind is Parameter.VAR_KEYWORD for param in parameters.values()):
        return function(**args)
    return function(**{name: value for name, value in args.items() if name in parameters})


def _named_parameters(function: Callable[..., Any]) -> list[Parameter]:
    """A function's parameters, without `*args` and `**kwargs`."""
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return [param for param in parameters if param.kind not in variadic]


def _injected_parameters(function: Callable[..., Any]) -> dict[str, type]:
    return {
        param.name: kind
        for param in _named_parameters(function)
        for kind in (Visitor, Context, Question)
        if kind in (param.annotation, *get_args(param.annotation))
    }


def _arguments_model(function: Callable[..., Any]) -> type[BaseModel]:
    """A pydantic model of the arguments that a caller gives."""
    injected = _injected_parameters(function)
    fields: dict[str, Any] = {}
    for param in _named_parameters(function):
        if param.name not in injected:
            annotation = str if param.annotation is Parameter.empty else param.annotation
            default = ... if param.default is Parameter.empty else param.default
            # An alias, because pydantic reserves field names such as `json` and `copy`.
            fields[f"field_{param.name}"] = (annotation, Field(default, alias=param.name))
    return create_model(function.__name__, **fields)
