"""Settings of what is indexed."""

import re
from typing import Literal

from pydantic import Field, field_validator

from toolrouter.config.section import Section

_LOGIN_HEADER = re.compile(r"https?://\S+ +[\w-]+:[ -~]*\$\{\w+\}[ -~]*", re.ASCII)


class Sources(Section):
    """Sources"""

    sources: list[str] = Field([])
    """Folders, files, and addresses of sites, sitemaps or feeds."""
    demo: bool = False
    """Answer from the demo site, as commands do with no source, tools or `origins`."""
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
