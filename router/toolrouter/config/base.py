"""What every group of settings shares."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import AfterValidator, BaseModel, ConfigDict


class Group(BaseModel):
    """A field's docstring is its help text, and its row in the docs."""

    model_config = ConfigDict(
        extra="forbid",
        use_attribute_docstrings=True,
        protected_namespaces=(),
        coerce_numbers_to_str=True,
        defer_build=True,
        hide_input_in_errors=True,  # A traceback would show a mistyped secret.
    )


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names."""
    nearest = get_close_matches(name.lower().replace("-", "_"), list(known), n=1, cutoff=0.4)
    return f"Did you mean `{nearest[0]}`?" if nearest else "Remove it."


def unguessable(shortest: int) -> AfterValidator:
    """RFC 7518 asks 32 bytes of a key that signs, since one signature lets it be tried offline."""

    def check(secret: str | None) -> str | None:
        if secret and len(secret) < shortest:
            raise ValueError(
                f"it could be guessed. Give it at least {shortest} characters, "
                "such as `openssl rand -hex 32` prints"
            )
        return secret

    return AfterValidator(check)
