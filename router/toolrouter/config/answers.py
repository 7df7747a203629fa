"""Settings of how answers are worded."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from toolrouter.config.section import Section


class Answers(Section):
    """Answers"""

    answers: Literal["auto", "written", "quoted"] = "auto"
    """Whether the model words answers: `auto`, `written` or `quoted`."""
    instructions: str = Field("", max_length=4000)
    """Your words on tone and scope, for a capable model. Up to 4,000 characters."""
    languages: Path | None = None
    """A folder of your own wordings, such as `en.toml`."""
