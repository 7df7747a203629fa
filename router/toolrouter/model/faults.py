"""The kinds of failure that call for different treatment, told from what a server says."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx
import orjson

from toolrouter.errors import ModelError
from toolrouter.events import Json
from toolrouter.model.dialects import CALLED, HINTED, says

LONGEST_PAUSE = 600.0
FILTERED = (
    "its content filter withheld this one answer. If that befalls ordinary questions, "
    "relax the filter or choose another `model`"
)


class Unreachable(ModelError):
    """Nothing serves there yet, so there is no use in waiting for more failures."""


class Unfit(ModelError):
    """This prompt cannot be answered, which says nothing of the server's health."""


class Refused(ModelError):
    """The fault of this request, or of every one. Only a probe can tell."""


class Missing(Refused):
    """No such route or model."""


class Rejected(Refused):
    """The server does not take something in the request."""

    def names(self, features: list[str]) -> str | None:
        patterns = [(each, CALLED.get(each, rf"\b{each}\b")) for each in features]
        patterns += [(each, HINTED[each]) for each in features if each in HINTED]
        return next((each for each, name in patterns if re.search(name, str(self), re.I)), None)


class Throttled(ModelError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Exhausted(Throttled):
    """The account has no credit, though it still lists its models."""


def fault_in(reply: Json) -> ModelError:
    """An error sent under status 200, which may name the status that it stands for."""
    code = error.get("code") if isinstance(error := reply.get("error"), dict) else None
    status = code if isinstance(code, int) and 400 <= code < 600 else 200
    return refusal(httpx.Response(status), orjson.dumps(reply))


def refusal(response: httpx.Response, body: bytes) -> ModelError:
    status, text = response.status_code, body.decode(errors="replace")
    said = f"it answered {status}: {_cause(text)}"
    if says("filtered", text):
        return Unfit(FILTERED)  # Its own words may quote the visitor.
    if status == 413 or says("oversized", text):
        return Unfit(f"{said}. Make `context_size` no larger than the server's context")
    if status == 402 or says("exhausted", text):
        return Exhausted(f"{said}. Add credit to the account, or raise its limits", 45)
    if status == 401 or says("wrong_key", text):
        return Refused(f"it answered {status}. Check `model_key`")  # Its words may hold the key.
    if status == 403:
        return Refused(f"{said}. Check what `model_key` is allowed to use")
    if says("wrong_model", text):
        return Missing(f"{said}. Set `model` to a name that it serves, and any `large_model` too")
    if status in (400, 422):
        return Rejected(said)
    if status in (404, 405, 501) or response.is_redirect:
        return Missing(f"{said}. Check `model` and `model_url`, which usually ends in /v1")
    if status in (429, 503) and (seconds := _retry_after(response.headers)) > 0:
        return Throttled(said, min(seconds, LONGEST_PAUSE))
    if status == 503 and says("loading", text):
        return Unreachable(f"{said}. Wait for it to load")
    return ModelError(said)


def _cause(error: object) -> str:
    """The sentence at the heart of an error, which may be wrapped in lists, objects and JSON."""
    match error:
        case str() if error.lstrip().startswith(("{", "[")):
            with suppress(orjson.JSONDecodeError):
                return _cause(orjson.loads(error))
        case [inner, *_] | {"metadata": {"raw": inner}} if inner:
            return _cause(inner)
        case dict() if inner := error.get("error") or error.get("message"):
            return _cause(inner)
    return " ".join(str(error).split())[:300].rstrip(".")


def _retry_after(headers: httpx.Headers) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
