"""Settings of the search."""

from pydantic import Field, PositiveFloat

from toolrouter.config.section import Section


class Search(Section):
    """Search"""

    embedder: str = "auto"
    """`auto`, `none` (words only), a folder or a hub repository."""

    reranker: str = "auto"
    """Picks the best passage: `auto`, `none`, a folder or a hub repository."""

    synonyms: list[list[str]] = Field(default_factory=list)
    """Groups of words that mean the same."""

    boost: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Raises or lowers paths, such as `{"/blog/*" = 0.5}`."""
