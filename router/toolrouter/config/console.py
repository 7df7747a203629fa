"""Settings of the owner's console and its records."""

from pydantic import Field

from toolrouter.config.section import Section


class Console(Section):
    """Console"""

    records: bool = True
    """Keep each question, answer and trace."""
    record_days: float = Field(30, gt=0)
    """Days to keep a record."""
