"""Settings of personal use."""

from pydantic import Field

from toolrouter.config.section import Section

# Each bundled personal tool, as `tools` names it, with the setting that it cannot do without.
PERSONAL_TOOLS = {
    "read_file": "allowed_folders",
    "search_files": "allowed_folders",
    "run_command": "allowed_commands",
    "web_search": "searxng_url",
    "fetch_page": "allowed_domains",
    "reminders": "",
}


class Personal(Section):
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
        """Whether this is someone's own assistant."""
        return self.memory or any(name in PERSONAL_TOOLS for name in getattr(self, "tools", ()))
