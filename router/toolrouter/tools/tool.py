"""A tool, and how one is made from a typed function."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Annotated, Any, TypeVar, get_args, overload

from pydantic import BaseModel, Field, WithJsonSchema, create_model

from toolrouter.errors import SettingsError
from toolrouter.events import Json, Visitor, leaves
from toolrouter.language.detection import primary
from toolrouter.question import Question
from toolrouter.tools.context import Context
from toolrouter.tools.schema import VERBATIM, plain

F = TypeVar("F", bound=Callable[..., Any])
SEARCH, HANDOVER = "kb_search", "handover"
MARK = "__toolrouter__"
_FIELD = re.compile(r"\{([^{}]*)\}")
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
    writes: bool = False  # It waits for the visitor's confirmation.
    timeout: float = 10.0
    max_chars: int | None = None  # Of its result that the model reads. None: by the model.
    cacheable: bool = False  # The same arguments always give the same result, to anyone.
    personal: bool = False  # Offered to the owner alone.
    store: str = ""  # Tools that name the same store share it. By default each has its own.
    identifiers: Sequence[str] | None = None  # Arguments never guessed; None: any with digit or @.
    # The sentence on its card: a template of the arguments, one for each language, or a function.
    summary: str | Mapping[str, str] | Callable[..., str] = ""
    lookups: Mapping[str, str] = field(default_factory=dict)  # The tool that lists a parameter.
    untrusted: bool = False  # Its result holds text that others wrote.
    sensitive: bool = False  # It sends data out or keeps some, without being a write.
    _builtin: bool = field(default=False, repr=False)  # Any site has it, so it is not the owner's.
    _remote: bool = field(default=False, repr=False)  # Its arguments go to another machine.
    _notes: str = field(default="", repr=False)  # The rest of its docstring, for a capable model.
    _for_model: Json | None = field(default=None, repr=False)  # Narrower `parameters`.
    _types: type[BaseModel] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.parameters = {"type": "object", "properties": {}} | plain(self.parameters)
        for option, names in ("summary", self._summary_needs()), ("lookups", self.lookups):
            if unknown := [name for name in names if name not in self.properties]:
                raise SettingsError(
                    f"The `{option}` of `{self.name}` names `{unknown[0]}`, which is none of its "
                    f"parameters. They are: {', '.join(self.properties) or 'none'}."
                )

    def _summary_needs(self) -> list[str]:
        if callable(self.summary):
            return [each.name for each in _parameters(self.summary) if each.default is each.empty]
        templates = self.summary.values() if isinstance(self.summary, Mapping) else [self.summary]
        if not all(isinstance(template, str) for template in templates):
            raise SettingsError(
                f"The `summary` of `{self.name}` must be a text, a text for each language, "
                "or a function."
            )
        return [name for template in templates for name in _FIELD.findall(str(template))]

    def summarize(self, args: Json, language: str) -> str:
        """Its `summary` with the arguments filled in. Empty if it has none."""
        if callable(self.summary):
            wanted = inspect.signature(self.summary).parameters
            takes_all = any(each.kind is each.VAR_KEYWORD for each in wanted.values())
            given = {k: v for k, v in self.typed(args).items() if takes_all or k in wanted}
            return str(self.summary(**given))
        texts = {"en": self.summary} if isinstance(self.summary, str) else self.summary
        template = texts.get(language) or texts.get(primary(language)) or [*texts.values(), ""][0]

        def value(name: re.Match[str]) -> str:
            given = args.get(name[1], self.spec(name[1]).get("default"))
            return ", ".join(str(leaf) for _, leaf in leaves(given) if leaf is not None)

        return _FIELD.sub(value, template)

    @cached_property
    def hidden(self) -> dict[str, type]:
        """The parameters that the service fills in, and the model never sees."""
        return _hidden(self.run)

    @property
    def needs_visitor(self) -> bool:
        return Visitor in self.hidden.values()

    def describe(self) -> Json:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}

    @property
    def is_guarded(self) -> bool:
        return self.writes or self.needs_visitor

    @property
    def is_owners(self) -> bool:
        """Whether it gives the owner's own data or acts on it, as no calculator or search does."""
        return not self._builtin and self.name != SEARCH

    @property
    def is_trusted(self) -> bool:
        """Whether its result is free of pages, pastes and other people's text."""
        return not (self.untrusted or self.pasted or self.name == SEARCH)

    @cached_property
    def pasted(self) -> list[str]:
        """Its `Verbatim` parameters."""
        names = self.parameters["properties"]
        return [name for name in names if self.spec(name).get("format") == VERBATIM]

    def for_model(self) -> Json:
        specs = {k: v for k, v in self.parameters["properties"].items() if k not in self.pasted}
        required = self.missing(dict.fromkeys(self.pasted))
        narrowed = self.parameters | {"properties": specs, "required": required}
        return self.describe() | {
            "parameters": narrowed if self.pasted else self._for_model or self.parameters
        }

    def spec(self, name: str) -> Json:
        """A parameter's schema. One that may be None is taken as its other type."""
        spec: Json = self.parameters["properties"].get(name, {})
        kinds = [each for each in spec.get("anyOf", ()) if each.get("type") != "null"]
        return spec | kinds[0] if len(kinds) == 1 else spec

    @property
    def properties(self) -> list[str]:
        return list(self.parameters["properties"])

    def missing(self, args: Json) -> list[str]:
        return [name for name in self.parameters.get("required", ()) if name not in args]

    def typed(self, args: Json) -> Json:
        """JSON values as the dates, enums and models that the function declares."""
        if self._types is None:
            return args
        values = self._types.model_validate(args)
        return {
            str(about.alias): getattr(values, key)
            for key, about in self._types.model_fields.items()
        }


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(**options: Any) -> Callable[[F], F]: ...
def tool(function: F | None = None, /, **options: Any) -> F | Callable[[F], F]:
    """Offer a function as a tool. The options are the fields of `Tool`, such as `examples`."""

    def mark(function: F) -> F:
        types = _model(function)
        opening, _, notes = (inspect.getdoc(function) or "").partition("\n\n")
        found: Json = {
            "name": function.__name__,
            "description": " ".join(opening.split()) or function.__name__.replace("_", " "),
            "_notes": " ".join(notes.split()),
            "parameters": types.model_json_schema(),
        }
        setattr(function, MARK, Tool(**(found | options), run=function, _types=types))
        return function

    return mark(function) if function else mark


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    every = inspect.signature(function, eval_str=True).parameters.values()
    return [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _hidden(function: Callable[..., Any]) -> dict[str, type]:
    return {
        parameter.name: kind
        for parameter in _parameters(function)
        for kind in (Visitor, Context, Question)
        if kind in (parameter.annotation, *get_args(parameter.annotation))
    }


def _model(function: Callable[..., Any]) -> type[BaseModel]:
    hidden = _hidden(function)
    fields: dict[str, Any] = {
        # Aliases, because pydantic keeps names such as `json` and `copy` for itself.
        f"field_{each.name}": (
            str if each.annotation is each.empty else each.annotation,
            Field(... if each.default is each.empty else each.default, alias=each.name),
        )
        for each in _parameters(function)
        if each.name not in hidden
    }
    return create_model(function.__name__, **fields)
