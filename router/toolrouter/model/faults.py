"""The kinds of failure that call for different treatment, told from what a server says."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx
import orjson

from toolrouter.errors import ModelError

LONGEST_PAUSE = 600.0
_OVERSIZED = re.compile(
    r"exceed_context_size|context[ _](size|length|window)|maximum (model|context) length"
    r"|(prompt|input) is too (long|large)",
    re.IGNORECASE,
)
_FORMAT = r"format|schema|json_object|grammar"
_ALIASES = {"json_schema": _FORMAT, "json_object": _FORMAT, "tools": r"\btool(s|_choice| choice)\b"}


class Unreachable(ModelError):
    """Nothing serves there yet, so there is no use in waiting for more failures."""


class Unfit(ModelError):
    """This prompt cannot be answered, which says nothing of the server's health."""


class Missing(ModelError):
    """No such route or model."""


class Throttled(ModelError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Rejected(ModelError):
    """The server does not take something in the request."""

    def names(self, features: list[str]) -> str | None:
        for feature in features:
            if re.search(_ALIASES.get(feature, rf"\b{feature}\b"), str(self), re.IGNORECASE):
                return feature
        return None


def fault_in(reply: object) -> ModelError:
    """An error sent under status 200."""
    kind = Unfit if _OVERSIZED.search(str(reply)) else ModelError
    return kind(f"it reported an error: {_message(reply)}")


def refusal(response: httpx.Response, body: bytes) -> ModelError:
    status, text = response.status_code, body.decode(errors="replace")
    try:
        said = f"it answered {status}: {_message(orjson.loads(body))}"
    except orjson.JSONDecodeError:
        said = f"it answered {status}: {_message(text)}"
    if status == 413 or _OVERSIZED.search(text):
        return Unfit(f"{said}. Make `context_size` no larger than the server's context")
    if status in (400, 422):
        return Rejected(said)
    if status in (401, 403):
        return ModelError(f"it answered {status}. Check `model_key`")  # Its words may hold the key.
    if status in (404, 405, 501) or response.is_redirect:
        return Missing(f"{said}. Check `model` and `model_url`, which usually ends in /v1")
    if "insufficient_quota" in text:
        return Throttled(f"{said}. Add credit to the account", 45)
    if status in (429, 503) and (seconds := _retry_after(response.headers)) > 0:
        return Throttled(said, min(seconds, LONGEST_PAUSE))
    if status == 503 and "unavailable_error" in text:
        return Unreachable(f"{said}. Wait for it to load")
    return ModelError(said)


def _message(error: object) -> str:
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    return " ".join(str(error).split())[:300].rstrip(".")


def _retry_after(headers: httpx.Headers) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
