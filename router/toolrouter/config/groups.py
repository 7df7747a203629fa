"""The settings, group by group. Those that declare tools are in `actions.py`."""

import re
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, field_validator

from toolrouter.config.base import Group, min_secret_length

# A scheme, then a host name or a bracketed IPv6 address.
_ORIGIN = re.compile(r"[a-z-]+://[^/*\s\[]|\w+://\[.+\]", re.I)
# An address, a header name, and a value that refers to an environment variable.
_LOGIN_HEADER = re.compile(r"https?://\S+ +[\w-]+:[ -~]*\$\{\w+\}[ -~]*", re.ASCII)


class ServiceSettings(Group):
    """Service"""

    host: str = "127.0.0.1"
    """Address to listen on."""
    port: int = Field(8000, ge=0, le=65535)
    """Port to listen on."""
    data: Path = Path(".toolrouter")
    """Folder of the stored data."""
    tools: list[str] = Field(["calculator", "latest_posts", "current_time", "convert_units"])
    """Names of installed tools and paths of Python files."""
    rounds: int | None = Field(None, ge=1, le=10)
    """Most rounds in which a model may choose tools for one question, 1 to 10."""
    retry_unreadable: bool = False
    """Ask the model once more if its decision cannot be parsed."""
    decision_tokens: int | None = Field(None, ge=1)
    """Most tokens of a reply that chooses tools. A capable model's may hold the answer."""
    answer_tokens: int | None = Field(None, ge=1)
    """Most tokens of a reply that writes the answer."""
    question_chars: int = Field(32_000, ge=1, le=200_000)
    """Longest question, paste included."""
    shortcuts: bool = True
    """With `off`, a small model makes every decision, and no answer is cached."""
    deadline: float = Field(60, gt=0)
    """Seconds from request to last event, waiting included."""
    queue: int = Field(32, ge=0)
    """Questions that may wait for the model."""
    quota: str = "20/minute;200/day"
    """Questions per visitor, or `none`."""
    origins: list[str] = Field([])
    """Other origins whose pages may call, such as `https://example.com`."""
    admin_token: Annotated[str | None, min_secret_length(16)] = Field(None, repr=False)
    """Opens the console and the owner's routes. At least 16 characters."""
    identity_secret: Annotated[str | None, min_secret_length(32)] = Field(None, repr=False)
    """Verifies signed-in visitors' tokens. At least 32 characters."""
    serve_mcp: bool = False
    """Offer the site at `/agent/mcp`."""
    mcp_quota: str | None = None
    """Takes the place of `quota` at `/agent/mcp`."""
    conversation_days: float = Field(30, gt=0)
    """Days to keep a visitor's idle conversation."""

    @field_validator("origins")
    @classmethod
    def _check_origins(cls, origins: list[str]) -> list[str]:
        for origin in origins:
            if origin != "*" and not _ORIGIN.match(origin):
                raise ValueError(f"write `{origin}` in full, like https://example.com, or use *")
        return origins

    @field_validator("data")
    @classmethod
    def _expand_home(cls, data: Path) -> Path:
        return data.expanduser()


class SourceSettings(Group):
    """Sources"""

    sources: list[str] = Field([])
    """Folders, files, and addresses of sites, sitemaps or feeds."""
    demo: bool = False
    """Answer from the demo site. Commands turn it on if given no source, tools or `origins`."""
    include: list[str] = Field([])
    """Index only these paths, such as `/docs/*`."""
    exclude: list[str] = Field([])
    """Leave out these paths, such as `/v1/*` or `*.pdf`."""
    public_url: str = ""
    """Where a folder is published, such as `https://example.com/docs/`."""
    url_style: Literal["auto", "bare", "slash", "html", "file"] = "auto"
    """The link of `a.md`: `/a` (`bare`), `/a/` (`slash`), `/a.html` (`html`), `/a.md` (`file`)."""
    refresh_minutes: float = Field(60, ge=0)
    """Minutes between refreshes. With 0 the service only reads the index."""
    max_pages: int = Field(10_000, ge=1)
    """Most pages read from one site."""
    max_page_mb: float = Field(20, gt=0)
    """Megabytes beyond which a page or file is skipped."""
    crawl_delay: float = Field(0, ge=0)
    """Least seconds between two requests to a site."""
    render: Literal["auto", "on", "off"] = "auto"
    """Read pages made by script in a browser, if installed. `on` requires it."""
    login_headers: list[str] = Field([])
    """Headers that sign in, such as `https://example.com Cookie: ${SITE_COOKIE}`."""
    public_sources: list[str] = Field([])
    """Addresses read with `login_headers` that guests may see too."""

    @field_validator("render", mode="before")
    @classmethod
    def _accept_boolean(cls, value: object) -> object:
        if isinstance(value, bool):
            return "on" if value else "off"
        return value

    @field_validator("login_headers")
    @classmethod
    def _check_login_headers(cls, lines: list[str]) -> list[str]:
        if not all(map(_LOGIN_HEADER.fullmatch, lines)):
            raise ValueError(
                "each must be like 'https://example.com Cookie: ${SITE_COOKIE}', in single quotes, "
                "with the secret in that environment variable"
            )
        return lines

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, value: str) -> str:
        if value and not value.startswith(("http://", "https://", "/")):
            raise ValueError("it must start with https://, http:// or /")
        return value


class SearchSettings(Group):
    """Search"""

    embedder: str = "auto"
    """`auto`, `none` (words only), a folder or a hub repository."""
    reranker: str = "none"
    """Reorders near ties: `none`, `auto` (English only), a folder or a hub repository."""
    synonyms: list[list[str]] = Field(default_factory=list)
    """Groups of words that mean the same."""
    boost: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Raises or lowers paths, such as `{"/blog/*" = 0.5}`."""
    questions: bool = False
    """Have a capable model write likely questions for each passage as it is indexed."""


class AnswerSettings(Group):
    """Answers"""

    answers: Literal["auto", "written", "quoted"] = "auto"
    """`written` by the model or `quoted` as found. `auto` has only a capable model reword pages."""
    instructions: str = Field("", max_length=4000)
    """Instructions on tone and scope, for a capable model. Up to 4,000 characters."""
    languages: Path | None = None
    """A folder of your own wordings, such as `en.toml`."""


def _is_hosted(settings: dict[str, Any]) -> bool:
    """Takes a dictionary, because defaults are computed before the settings object exists."""
    has_server = settings["model_url"] or settings["model_api"] != "openai"
    return bool(has_server and settings["model_key"])


class ModelSettings(Group):
    """Model"""

    model: str = "auto"
    """`auto`, `none`, a GGUF file, a folder, a hub repository, or its name at `model_url`."""
    model_url: list[str] = Field([])
    """Addresses of model servers, such as `http://127.0.0.1:8080/v1`."""
    model_key: str | None = Field(None, repr=False)
    """Key of the model server."""
    model_api: Literal["openai", "ollama"] = "openai"
    """`openai`, or `ollama` for its native API."""
    model_size: Literal["auto", "small", "capable"] = "auto"
    """A `capable` model chooses the tools. With a `small` one, code and buttons choose."""
    large_model: str | None = None
    """A second model, which writes on request or from several results."""
    slots: int = Field(default_factory=lambda given: 8 if _is_hosted(given) else 1, ge=1)
    """Questions that the model works on at once."""
    daily_tokens: int | None = Field(
        default_factory=lambda given: 5_000_000 if given["model_key"] else None, ge=1
    )
    """Most tokens a day that a model server reads and writes, or `none`."""
    native_tools: bool = False
    """Offer tools in the API's own `tools` field."""
    context_size: int | None = Field(None, ge=512)
    """Tokens that a prompt and its reply may fill."""
    temperature: float = Field(0, ge=0, le=2)
    """How freely answers are worded. Decisions are made at 0."""
    top_p: float | None = Field(None, gt=0, le=1)
    """Nucleus sampling, when `temperature` is above 0."""
    repeat_penalty: float | None = Field(None, gt=0)
    """Above 1, discourages repeated words, copied ones too."""
    keep_alive: str = Field("24h", pattern=r"^(-?\d+|(\d+(\.\d+)?[hms])+)$")
    """How long Ollama keeps an idle model: `30m`, seconds, or -1 for ever."""
    threads: int | None = Field(None, ge=1)
    """Threads of the embedded model. By default one a core, up to 8."""

    @property
    def has_model_server(self) -> bool:
        return bool(self.model_url) or self.model_api != "openai"

    @property
    def is_hosted(self) -> bool:
        """Whether the model's server needs a key, as a paid API does."""
        return _is_hosted(vars(self))

    @field_validator("daily_tokens", mode="before")
    @classmethod
    def _accept_none(cls, value: object) -> object:
        return None if isinstance(value, str) and value.strip().lower() == "none" else value


class ConsoleSettings(Group):
    """Console"""

    records: bool = True
    """Keep each question, answer and trace."""
    record_days: float = Field(30, gt=0)
    """Days to keep a record."""


# Maps each bundled personal tool to the setting that it requires, if any.
PERSONAL_TOOLS = {
    "read_file": "allowed_folders",
    "search_files": "allowed_folders",
    "run_command": "allowed_commands",
    "web_search": "searxng_url",
    "fetch_page": "allowed_domains",
    "reminders": "",
}


class PersonalSettings(Group):
    """Personal use"""

    memory: bool = False
    """Remember what the owner says about themselves."""
    allowed_folders: list[str] = Field([])
    """Folders that the file tools may read."""
    allowed_commands: list[str] = Field([])
    """Whole commands that `run_command` may run."""
    command_timeout: float = Field(10, gt=0, le=60)
    """Seconds after which `run_command` stops a command."""
    allowed_domains: list[str] = Field([])
    """Domains that `fetch_page` may read."""
    searxng_url: str | None = None
    """The SearXNG server that `web_search` asks."""

    @property
    def is_personal(self) -> bool:
        """Whether this is a personal assistant: it has memory, or a personal tool."""
        return self.memory or any(name in PERSONAL_TOOLS for name in getattr(self, "tools", ()))


class OperationsSettings(Group):
    """Operations"""

    trusted_proxies: list[str] = Field(["127.0.0.1", "::1"])
    """Addresses or networks whose `X-Forwarded-For` is believed, or `none`."""
    log_format: Literal["text", "json"] = "text"
    """`text`, or `json` for one object a line."""
    log_questions: bool = False
    """Put each question's text in its log line."""
    redis_url: str | None = Field(None, repr=False)
    """Shares limits, conversations and actions between processes."""

    @field_validator("trusted_proxies")
    @classmethod
    def _parse_networks(cls, given: list[str]) -> list[str]:
        # uvicorn would silently never match a host name, and `*` lets visitors forge addresses.
        try:
            return [str(ip_network(proxy, False)) for proxy in given if proxy.lower() != "none"]
        except ValueError:
            raise ValueError("give addresses or networks, such as 10.0.0.0/8, or `none`") from None
