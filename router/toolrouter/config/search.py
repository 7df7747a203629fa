"""Settings of the search."""

from toolrouter.config.section import Section


class Search(Section):
    """Search"""

    embedder: str = "auto"
    """`auto`, `none` (words only), a folder or a hub repository."""
