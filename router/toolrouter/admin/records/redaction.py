"""Hides the settings' secrets in whatever is recorded or shown in the console."""

import re
from typing import Any

from toolrouter.config import Settings

_URL_CREDENTIALS = re.compile(r"://[^\s/@]{1,200}@")
_MIN_SECRET_CHARS = 6  # Hiding a shorter one would also hide ordinary words.


class Redactor:
    def __init__(self, settings: Settings) -> None:
        names = [name for name, field in Settings.model_fields.items() if not field.repr]
        values = [str(getattr(settings, name) or "") for name in names]
        secrets = [value for value in values if len(value) >= _MIN_SECRET_CHARS]
        self._secrets = sorted(secrets, key=len, reverse=True)  # One may contain another.

    def __call__(self, value: Any) -> Any:
        """A copy of the value without secrets, made of only what JSON can hold."""
        if isinstance(value, dict):
            return {str(key): self(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        if value is None or (isinstance(value, int) and value.bit_length() < 64):
            return value
        return float(value) if isinstance(value, float) else self._redact_text(str(value))

    def _redact_text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        if "@" in text:
            text = _URL_CREDENTIALS.sub("://[hidden]@", text)
        # A lone surrogate could not be stored as UTF-8.
        return text if text.isascii() else text.encode(errors="replace").decode()
