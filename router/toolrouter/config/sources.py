"""Settings of what is indexed."""

from typing import Literal

from pydantic import Field, field_validator

from toolrouter.config.section import Section


class Sources(Section):
    """Sources"""

    sources: list[str] = Field([])
    """Folders, files, and addresses of sites, sitemaps or feeds."""
    demo: bool = False
    """Answer from the demo site. Commands do so unasked if there is no source and no `origins`."""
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

    @field_validator("public_url")
    @classmethod
    def _is_an_address(cls, value: str) -> str:
        if value and not value.startswith(("http://", "https://", "/")):
            raise ValueError("it must start with https://, http:// or /")
        return value
