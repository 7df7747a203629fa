"""What every group of settings shares."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A field's docstring is its help text, and its row in the docs."""

    model_config = ConfigDict(
        extra="forbid",
        use_attribute_docstrings=True,
        protected_namespaces=(),
        coerce_numbers_to_str=True,
        defer_build=True,
        hide_input_in_errors=True,  # A traceback would show a mistyped secret.
    )
