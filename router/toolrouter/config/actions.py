"""Settings that declare HTTP, OpenAPI, MCP and handover tools."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from toolrouter.config.base import Group, min_secret_length, suggest

# Model servers accept no other names for a tool.
Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")]
Language = Annotated[str, Field(pattern=r"^[a-z]{2,3}(-[A-Za-z]+)?$")]
Scalar = str | bool | int | float


def _as_table(names: Any) -> Any:
    """Accept `["a", "b"]` as short for `{a = {}, b = {}}`."""
    return {str(name): {} for name in names} if isinstance(names, list) else names


def _as_parameter(value: Any) -> Any:
    """Accept `"string"` as short for `{type = "string"}`."""
    return {"type": value} if isinstance(value, str) else value


def _as_translations(text: Any) -> Any:
    """Accept `"Text"` as short for `{en = "Text"}`."""
    return {"en": text} if isinstance(text, str) else text


Translations = Annotated[dict[Language, str], BeforeValidator(_as_translations)]


class Table(Group):
    """A table in the settings file. docs/actions.md describes the keys of each."""

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, given: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if isinstance(given, dict):
            for key in given:
                if key not in known:
                    raise ValueError(f"There is no key `{key}`. {suggest(key, known)}")
        return given


class Parameter(Table):
    type: Literal["string", "integer", "number", "boolean", "array"] = "string"
    description: str | None = None
    required: bool = True
    default: Scalar | None = None
    enum: list[Scalar] | None = None
    pattern: str | None = None
    minimum: int | float | None = None
    maximum: int | float | None = None
    place: Literal["query", "body"] | None = Field(None, alias="in")


class RefTemplate(Table):
    title: str
    url: str


class ToolOptions(Table):
    """The options of any declared tool."""

    name: Name | None = None
    description: str = ""
    examples: list[str] = Field([])
    writes: bool | None = None
    identifiers: list[str] | None = None
    summary: Translations = Field({})
    lookups: dict[str, str] = Field({})
    untrusted: bool = False
    timeout: float = Field(10, gt=0)


class Operation(ToolOptions):
    """The options of a tool that makes an HTTP request."""

    fixed: dict[str, Any] = Field({}, repr=False)
    each: str = ""  # The path of the list in the response.
    fields: list[str] = Field([])
    text: Translations = Field({})
    refs: list[RefTemplate] = Field([])
    expect: dict[str, Scalar] = Field({})


class HttpTool(Operation):
    description: str = Field(min_length=1)
    url: str = Field(repr=False)
    method: Annotated[
        Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
        BeforeValidator(lambda method: str(method).upper()),
    ] = "GET"
    parameters: dict[str, Annotated[Parameter, BeforeValidator(_as_parameter)]] = Field({})
    headers: dict[str, str] = Field({}, repr=False)
    form: bool = False


class OpenApi(Table):
    spec: str = Field(repr=False)
    operations: Annotated[dict[str, Operation], BeforeValidator(_as_table), Field(min_length=1)]
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    fixed: dict[str, Any] = Field({}, repr=False)


class McpServer(Table):
    tools: Annotated[dict[str, ToolOptions], BeforeValidator(_as_table), Field(min_length=1)]
    command: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    show_errors: bool = False

    @model_validator(mode="after")
    def _require_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("Give either `command` or `url`")
        return self


class ActionSettings(Group):
    """Tools that act"""

    http: dict[Name, HttpTool] = Field({})
    """HTTP tools, as `[http.NAME]` tables."""
    openapi: dict[str, OpenApi] = Field({})
    """OpenAPI documents, as `[openapi.NAME]` tables."""
    mcp: dict[str, McpServer] = Field({})
    """MCP servers, as `[mcp.NAME]` tables."""
    confirm_seconds: float = Field(600, gt=0, le=43_200)
    """Seconds that an action waits for approval."""
    handover_url: str | None = Field(None, repr=False)
    """Webhook for visitors who ask for a person."""
    handover_secret: Annotated[str | None, min_secret_length(32)] = Field(None, repr=False)
    """Signs each request to `handover_url`. At least 32 characters."""

    @property
    def has_connectors(self) -> bool:
        """Whether any HTTP, OpenAPI, MCP or handover tool is declared."""
        return bool(self.http or self.openapi or self.mcp or self.handover_url)
