"""Settings of the owner's console and its records."""

from pydantic import Field

from toolrouter.config.section import Section


class Console(Section):
    """Console"""

    records: bool = True
    """Keep each question, its answer and its trace, for the console and `show-prompt`."""
    record_days: float = Field(30, gt=0)
    """Days after which a record is deleted."""
