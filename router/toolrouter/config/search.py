"""Settings of the search."""

from toolrouter.config.section import Section


class Search(Section):
    """Search"""

    embedder: str = "auto"
    """`auto`, `none` (words only), a folder or a hub repository."""

    reranker: str = "auto"
    """The model that picks the best sentence: `auto`, `none`, a folder or a hub repository."""
