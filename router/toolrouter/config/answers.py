"""Settings of how answers are worded."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from toolrouter.config.section import Section


class Answers(Section):
    """Answers"""

    answers: Literal["auto", "written", "quoted"] = "auto"
    """Who words an answer from the pages: the model where it helps, whenever it can, or never."""
    instructions: str = Field("", max_length=4000)
    """Your words on tone and scope, for a capable model."""
    languages: Path | None = None
    """A folder of catalogues, such as `en.toml`, that change or add to what the assistant says."""
