"""The settings, group by group. Those of tools that act are in `actions.py`."""

import re
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, field_validator

from toolrouter.config.base import Group, unguessable


class Core(Group):
    """Service"""

    host: str = "127.0.0.1"
    """Address to listen on."""
    port: int = Field(8000, ge=0, le=65535)
    """Port to listen on."""
    data: Path = Path(".toolrouter")
    """Folder of the stored data. The default moves to your own data directory, if in a source."""
    tools: list[str] = Field(["calculator", "latest_posts", "current_time", "convert_units"])
    """Names of installed tools and paths of Python files. `kb_search` is always there."""
    rounds: int = Field(2, ge=1, le=10)
    """Most decision calls for a question, 1 to 10. The writing call comes on top."""
    retry_unreadable: bool = False
    """Ask once more when a decision cannot be read, before falling back."""
    decision_tokens: int = Field(160, ge=1)
    """Token cap of a decision call."""
    answer_tokens: int = Field(300, ge=1)
    """Token cap of the writing call."""
    question_chars: int = Field(32_000, ge=1, le=200_000)
    """Longest question, with whatever is pasted into it."""
    shortcuts: bool = True
    """`off` is the bare protocol: the model decides every round, and no answer is reused."""
    deadline: float = Field(60, gt=0)
    """Seconds from request to last event, waiting included."""
    slots: int = Field(1, ge=1)
    """Questions at the model at once."""
    queue: int = Field(32, ge=0)
    """Questions that may wait for the model. Any beyond are quoted at once."""
    quota: str = "20/minute;200/day"
    """Questions per visitor, or `none`."""
    origins: list[str] = Field([])
    """Other origins whose pages may call the service, such as `https://example.com`."""
    admin_token: Annotated[str | None, unguessable(16)] = Field(None, repr=False)
    """Bearer token of the owner's routes, which answer 404 without one. At least 16 characters."""
    identity_secret: Annotated[str | None, unguessable(32)] = Field(None, repr=False)
    """Verifies the HS256 JWT by which the site vouches for a visitor. At least 32 characters."""
    serve_mcp: bool = False
    """Offer the site as an MCP server, at `/agent/mcp`."""
    conversation_days: float = Field(30, gt=0)
    """Days for which a visitor's idle conversation is kept."""

    @field_validator("origins")
    @classmethod
    def _origins_are_addresses(cls, origins: list[str]) -> list[str]:
        for origin in origins:
            if origin != "*" and not re.match(r"[a-z-]+://[^/*\s\[]|\w+://\[.+\]", origin, re.I):
                raise ValueError(f"write `{origin}` in full, like https://example.com, or use *")
        return origins

    @field_validator("data")
    @classmethod
    def _expand_home(cls, data: Path) -> Path:
        return data.expanduser()


_LOGIN_HEADER = re.compile(r"https?://\S+ +[\w-]+:[ -~]*\$\{\w+\}[ -~]*", re.ASCII)


class Sources(Group):
    """Sources"""

    sources: list[str] = Field([])
    """Folders, files, and addresses of sites, sitemaps or feeds."""
    demo: bool = False
    """Answer from the demo site. Commands do so unasked with no source, tools or `origins`."""
    include: list[str] = Field([])
    """Index only the pages whose path matches one of these patterns, such as `/docs/*`."""
    exclude: list[str] = Field([])
    """Leave out the pages whose path matches one of these patterns, such as `/v1/*` or `*.pdf`."""
    public_url: str = ""
    """Address at which a folder's pages are published, such as `https://example.com/docs/`."""
    url_style: Literal["auto", "bare", "slash", "html", "file"] = "auto"
    """Where a folder's `a.md` is published: `/a` (bare), `/a/` (slash), `/a.html` or `/a.md`."""
    refresh_minutes: float = Field(60, ge=0)
    """Minutes between refreshes while serving. With 0 the service only reads the index."""
    max_pages: int = Field(10_000, ge=1)
    """Most pages read from one site."""
    max_page_mb: float = Field(20, gt=0)
    """Megabytes beyond which a page or file is skipped."""
    crawl_delay: float = Field(0, ge=0)
    """Least seconds between two requests to a site."""
    render: Literal["auto", "on", "off"] = "auto"
    """Read pages that are empty without JavaScript in a browser, if installed. `on` requires it."""
    login_headers: list[str] = Field([])
    """Headers that sign in to a site, such as `https://example.com Cookie: ${SITE_COOKIE}`."""
    public_sources: list[str] = Field([])
    """Addresses whose pages anybody may be quoted, though they are read with `login_headers`."""

    @field_validator("render", mode="before")
    @classmethod
    def _as_a_word(cls, value: object) -> object:
        return ("on" if value else "off") if isinstance(value, bool) else value

    @field_validator("login_headers")
    @classmethod
    def _name_variables(cls, lines: list[str]) -> list[str]:
        if not all(map(_LOGIN_HEADER.fullmatch, lines)):
            raise ValueError(
                "each must be like 'https://example.com Cookie: ${SITE_COOKIE}', in single quotes, "
                "with the secret in that environment variable"
            )
        return lines

    @field_validator("public_url")
    @classmethod
    def _is_an_address(cls, value: str) -> str:
        if value and not value.startswith(("http://", "https://", "/")):
            raise ValueError("it must start with https://, http:// or /")
        return value


class Search(Group):
    """Search"""

    embedder: str = "auto"
    """`auto`, `none` (words only), a folder or a hub repository."""

    reranker: str = "auto"
    """The model that picks the best passage: `auto`, `none`, a folder or a hub repository."""

    synonyms: list[list[str]] = Field(default_factory=list)
    """Groups of words that mean the same on your site, such as `[["plan", "subscription"]]`."""

    boost: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Raises or lowers parts of the site, such as `{"/blog/*" = 0.5, "/pricing" = 2}`."""


class Answers(Group):
    """Answers"""

    answers: Literal["auto", "written", "quoted"] = "auto"
    """Who words an answer from the pages: the model where it helps, whenever it can, or never."""
    instructions: str = Field("", max_length=4000)
    """Your words on tone and scope, for a capable model."""
    languages: Path | None = None
    """A folder of catalogues, such as `en.toml`, that change or add to what the assistant says."""


class Models(Group):
    """Model"""

    model: str = "auto"
    """`auto`, `none` (quote only), a GGUF file, a checkpoint folder or a hub repository. With
    `model_url`, the name to send."""
    model_url: list[str] = Field([])
    """Address of a model server, such as `http://127.0.0.1:8080/v1`. May list several."""
    model_key: str | None = Field(None, repr=False)
    """Key of the model server."""
    model_api: Literal["openai", "ollama"] = "openai"
    """`openai`, or `ollama` for its native API."""
    model_size: Literal["auto", "small", "capable"] = "auto"
    """A `capable` model writes from whole sections. `auto` goes by its name and `context_size`."""
    large_model: str | None = None
    """A larger model that writes when a request asks for it or several results are combined."""
    daily_tokens: int | None = Field(None, ge=1)
    """Tokens that a model server may read and write in a day (UTC). Then answers are quoted."""
    native_tools: bool = False
    """Offer tools in the API's own `tools` field."""
    context_size: int = Field(2048, ge=512)
    """Tokens that a prompt and its reply may fill."""
    temperature: float = Field(0, ge=0, le=2)
    """How freely the model words an answer. Decisions are always made at 0."""
    top_p: float | None = Field(None, gt=0, le=1)
    """Share of the likeliest tokens to sample from, when `temperature` is above 0."""
    repeat_penalty: float | None = Field(None, gt=0)
    """Above 1, discourages repeated words in an answer, those copied from a page too."""
    keep_alive: str = Field("24h", pattern=r"^(-?\d+|(\d+(\.\d+)?[hms])+)$")
    """How long Ollama keeps an idle model loaded: `30m`, `24h`, seconds, or -1 for ever."""
    threads: int | None = Field(None, ge=1)
    """Threads of the embedded model. By default, one for each core it may use, up to 8."""


class Console(Group):
    """Console"""

    records: bool = True
    """Keep each question, its answer and its trace, for the console and `show-prompt`."""
    record_days: float = Field(30, gt=0)
    """Days after which a record is deleted."""


# Each bundled personal tool, as `tools` names it, with the setting that it cannot do without.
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
    """Folders whose text files `read_file` and `search_files` may read."""
    allowed_commands: list[str] = Field([])
    """Whole commands that `run_command` may run, such as `git status`. `*` is one argument."""
    command_timeout: float = Field(10, gt=0, le=60)
    """Seconds after which `run_command` stops a command."""
    allowed_domains: list[str] = Field([])
    """Domains, with their subdomains, that `fetch_page` may read."""
    searxng_url: str | None = None
    """Address of the SearXNG server that `web_search` asks."""

    @property
    def is_personal(self) -> bool:
        """Whether this is someone's own assistant."""
        return self.memory or any(name in PERSONAL_TOOLS for name in getattr(self, "tools", ()))


class Operations(Group):
    """Operations"""

    trusted_proxies: list[str] = Field(["127.0.0.1", "::1"])
    """Addresses or networks of the proxies whose `X-Forwarded-For` is believed, or `none`."""
    log_format: Literal["text", "json"] = "text"
    """`text`, or `json` for one object a line."""
    log_questions: bool = False
    """Put each question's text in its log line."""
    redis_url: str | None = Field(None, repr=False)
    """Shares gate, quota, conversations and pending confirmations between processes."""

    @field_validator("trusted_proxies")
    @classmethod
    def _networks(cls, given: list[str]) -> list[str]:
        # uvicorn would silently never match a host name, and `*` lets visitors forge addresses.
        try:
            return [str(ip_network(each, False)) for each in given if each.lower() != "none"]
        except ValueError:
            raise ValueError("give addresses or networks, such as 10.0.0.0/8, or `none`") from None
