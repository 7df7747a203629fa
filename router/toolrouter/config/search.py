"""Settings of the search."""

from pydantic import Field, PositiveFloat

from toolrouter.config.section import Section


class Search(Section):
    """Search"""

    embedder: str = "auto"
    """`auto`, `none` (words only), a folder or a hub repository."""

    reranker: str = "auto"
    """The model that picks the best passage: `auto`, `none`, a folder or a hub repository."""

    synonyms: list[list[str]] = Field(default_factory=list)
    """Groups of words that mean the same on your site, such as `[["plan", "subscription"]]`."""

    boost: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Raises or lowers parts of the site, such as `{"/blog/*" = 0.5, "/pricing" = 2}`."""
