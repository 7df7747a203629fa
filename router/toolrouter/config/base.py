"""The base class of all settings, and helpers for validating them."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import AfterValidator, BaseModel, ConfigDict


class Group(BaseModel):
    """A group of settings.

    A subclass's docstring is its heading in `--help-all`. A field's docstring is its help text,
    and its row in docs/settings.md.
    """

    model_config = ConfigDict(
        extra="forbid",
        use_attribute_docstrings=True,
        protected_namespaces=(),
        coerce_numbers_to_str=True,
        defer_build=True,
        hide_input_in_errors=True,  # A traceback would show a mistyped secret.
    )


def suggest(name: str, known: Iterable[str]) -> str:
    """Return "Did you mean …?" with the closest known name, or "Remove it." if none is close."""
    closest = get_close_matches(name.lower().replace("-", "_"), list(known), n=1, cutoff=0.4)
    return f"Did you mean `{closest[0]}`?" if closest else "Remove it."


def min_secret_length(length: int) -> AfterValidator:
    """Reject a secret that is short enough to guess.

    RFC 7518 requires 32 bytes for a signing key, since one signature allows an offline attack.
    """

    def check(secret: str | None) -> str | None:
        if secret and len(secret) < length:
            raise ValueError(
                f"it could be guessed. Give it at least {length} characters, "
                "such as `openssl rand -hex 32` prints"
            )
        return secret

    return AfterValidator(check)
