"""The kinds of failure that need different handling, and how a server's error maps to them."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx
import orjson

from toolrouter.errors import ModelError

MAX_RETRY_AFTER = 600.0
_NO_CREDIT_SECONDS = 45  # Until an account with no credit is tried again.
FILTERED = (
    "its content filter withheld this one answer. If that happens to ordinary questions, "
    "relax the filter or choose another `model`"
)
# The status alone does not tell these apart. Any provider's error may arrive through a gateway,
# so every provider's wording is always recognised.
_CONTENT_FILTER = (
    r"invalid_prompt|content_policy_violation"  # OpenAI
    r"|content_filter\b|ResponsibleAIPolicyViolation|content management policy"  # Azure
    r"|flagged_input|requires moderation|input was flagged"  # OpenRouter
    r"|PROHIBITED_CONTENT|Content Exists Risk"  # Gemini, DeepSeek
)
_OVERSIZED = (
    r"context[ _](size|length|window)"  # OpenAI, llama.cpp
    r"|input token count.*exceeds"  # Gemini
    r"|maximum model length|(prompt|input) is too (long|large)"  # vLLM, Anthropic
)
_NO_CREDIT = r"insufficient_quota|Key limit exceeded|exceeded your current quota"
_WRONG_KEY = r"API_KEY_INVALID|API key (not valid|expired)|valid API key"  # Gemini sends 400.
_WRONG_MODEL = (
    r"model_not_found|DeploymentNotFound|not a valid model ID|Model Not Exist|model \S+ not found"
)
_NO_TOOLS = r"support tool use|tools param requires"  # OpenRouter sends 404, and llama.cpp 500.


class Unreachable(ModelError):
    """Nothing is serving at the address, so one such failure is enough to open the breaker."""


class BadPrompt(ModelError):
    """This prompt cannot be answered, which says nothing about the server's health."""


class ToolsUnsupported(BadPrompt):
    """The server does not take native tools. Build the prompt again without them."""


class Refused(ModelError):
    """The server refuses this request, or all of them. A probe tells which."""


class NotFound(Refused):
    """There is no such route or model."""


class UnknownModel(NotFound):
    """The server has no model of this name."""


class BadRequest(Refused):
    """The server does not take some part of the request."""


class RateLimited(ModelError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class NoCredit(RateLimited):
    """The account has no credit, though it still lists its models."""


def error_for(response: httpx.Response, body: str) -> ModelError:
    """The error that a failed response stands for, with its remedy."""

    def mentions(pattern: str) -> bool:
        return bool(re.search(pattern, body, re.IGNORECASE))

    status = response.status_code
    cause = f"it answered {status}: {_innermost_message(body)}"
    if mentions(_CONTENT_FILTER):
        return BadPrompt(FILTERED)  # The server's own message may quote the visitor.
    if status == 413 or mentions(_OVERSIZED):
        return BadPrompt(f"{cause}. Make `context_size` no larger than the server's context")
    if status == 402 or mentions(_NO_CREDIT):
        return NoCredit(
            f"{cause}. Add credit to the account, or raise its limits", _NO_CREDIT_SECONDS
        )
    if status == 401 or mentions(_WRONG_KEY):
        return Refused(f"it answered {status}. Check `model_key`")  # Its message may hold the key.
    if status == 403:
        return Refused(f"{cause}. Check what `model_key` is allowed to use")
    if mentions(_NO_TOOLS):
        return ToolsUnsupported(cause)
    if mentions(_WRONG_MODEL):
        remedy = "Set `model` to a name that it serves, and any `large_model` too"
        return UnknownModel(f"{cause}. {remedy}")
    if status in (400, 422):
        return BadRequest(cause)
    if status in (404, 405, 501) or response.is_redirect:
        return NotFound(f"{cause}. Check `model` and `model_url`, which usually ends in /v1")
    if status in (429, 503) and (seconds := _retry_after(response.headers)) > 0:
        return RateLimited(cause, min(seconds, MAX_RETRY_AFTER))
    if status == 503 and mentions("unavailable_error"):  # llama.cpp, while it loads.
        return Unreachable(f"{cause}. Wait for it to load")
    return ModelError(cause)


def _innermost_message(error: object) -> str:
    """An error's message, which may be wrapped in lists, objects and JSON text."""
    match error:
        case str() if error.lstrip().startswith(("{", "[")):
            with suppress(orjson.JSONDecodeError):
                return _innermost_message(orjson.loads(error))
        case [inner, *_] | {"metadata": {"raw": inner}} if inner:  # Gemini, OpenRouter
            return _innermost_message(inner)
        case dict() if inner := error.get("error") or error.get("message"):
            return _innermost_message(inner)
    return " ".join(str(error).split())[:300].rstrip(".")


def _retry_after(headers: httpx.Headers) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
