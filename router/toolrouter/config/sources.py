"""Settings of what is indexed."""

from pydantic import Field

from toolrouter.config.section import Section


class Sources(Section):
    """Sources"""

    sources: list[str] = Field([])
    """Folders, files, and addresses of sites, sitemaps or feeds."""
