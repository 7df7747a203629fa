"""What differs between model servers, and where each fact comes from.

A server that is not known by its address is sent everything, and what it rejects is left out
from then on. Any server's errors may arrive through a gateway, so all are always recognised.
"""

import re
from dataclasses import dataclass

# Ways to stop thinking, which costs seconds and counts against the token cap.
TEMPLATE_SWITCH = {"chat_template_kwargs": {"enable_thinking": False}}  # llama.cpp, vLLM
THINKING_SWITCH = {"thinking": {"type": "disabled"}}  # DeepSeek
EFFORTS = ("none", "minimal", "low")  # Of `reasoning_effort`. Each model takes only some.
SMALLEST_CAP = 16  # OpenAI's, which Azure and OpenRouter pass on (vllm-project/guidellm#370).

_LOCAL = "chat_template_kwargs repeat_penalty repetition_penalty"


@dataclass(frozen=True)
class Dialect:
    name: str
    address: str = ""  # Matches the host and path of `model_url`.
    lacks: str = ""  # Parts of a request that it is known not to take.
    key_header: str = ""  # Carries the key, beside `Authorization`.
    # Patterns of its errors, where the status alone does not tell.
    filtered: str = ""
    oversized: str = ""
    wrong_key: str = ""
    wrong_model: str = ""
    exhausted: str = ""
    loading: str = ""


DIALECTS = (
    # openai/openai-python `types/chat/` and #3042: reasoning models refuse `max_tokens`, and count
    # thoughts against `max_completion_tokens`. Waiting does not cure `insufficient_quota`.
    Dialect(
        "OpenAI",
        r"^api\.openai\.com/",
        f"max_tokens small_cap thinking {_LOCAL}",
        filtered=r"invalid_prompt|content_policy_violation",
        oversized=r"context_length_exceeded|maximum context length",
        wrong_model=r"model_not_found",
        exhausted=r"insufficient_quota",
    ),
    # docs.litellm.ai/docs/errors/azure: a filtered prompt is 400. Whether the cap has its newer
    # name depends on `api-version`, and `model` is the name of a deployment.
    Dialect(
        "Azure",
        r"\.azure\.(com|us|cn)/|/openai/deployments/",
        f"small_cap thinking {_LOCAL}",
        key_header="api-key",
        filtered=r"content_filter\b|ResponsibleAIPolicyViolation|content management policy",
        wrong_model=r"DeploymentNotFound",
    ),
    # openrouter.ai/docs/api/reference/errors-and-debugging: 402 is no credit, 403 is moderation or
    # a guardrail, an error may come under 200, and the provider's own is in `metadata.raw`.
    Dialect(
        "OpenRouter",
        r"^openrouter\.ai/",
        "small_cap chat_template_kwargs thinking repeat_penalty",
        filtered=r"flagged_input|requires moderation|input was flagged",
        wrong_model=r"not a valid model ID",
        exhausted=r"Key limit exceeded",
    ),
    # ai.google.dev/gemini-api/docs/openai: `reasoning_effort` sets the thinking, which some models
    # cannot stop. Errors come in a list, and a wrong key is 400 (continuedev/continue#10290).
    Dialect(
        "Gemini",
        r"^generativelanguage\.googleapis\.com/",
        f"thinking {_LOCAL}",
        filtered=r"PROHIBITED_CONTENT",
        oversized=r"input token count.*exceeds",
        wrong_key=r"API_KEY_INVALID|API key (not valid|expired)|valid API key",
        exhausted=r"exceeded your current quota",
    ),
    # Its guides "JSON Output" and "Thinking Mode": no `json_schema`, and it thinks unless told.
    Dialect(
        "DeepSeek",
        r"^api\.deepseek\.com/",
        f"json_schema {_LOCAL} " + " ".join(f"effort_{each}" for each in EFFORTS),
        filtered=r"Content Exists Risk",
        wrong_model=r"Model Not Exist",
    ),
    # vllm-project/vllm: it says `repetition_penalty`, ignores what it does not know, and without a
    # reasoning parser sends thoughts that only `</think>` marks (#13125).
    Dialect("vLLM", oversized=r"maximum model length|(prompt|input) is too (long|large)"),
    # ggml-org/llama.cpp `tools/server/README.md`. It may reject one schema of many (#25746).
    Dialect(
        "llama.cpp",
        oversized=r"exceed_context_size|context[ _](size|length|window)",
        loading=r"unavailable_error",
    ),
    # ollama/ollama `docs/api.md`: it stops loading a model when the caller leaves (#8006), and
    # gpt-oss cannot stop thinking, but takes a level (#11751).
    Dialect("Ollama", wrong_model=r"model \S+ not found"),
)
# What a rejection calls a part of the request, if not by its name: surely, and then perhaps.
CALLED = {
    "json_schema": r"(?<![a-z])format|schema|json_object|grammar",
    "json_object": r"(?<![a-z])format|schema|json_object|grammar",
    "tools": r"\btool(s|_choice| choice)\b|grammar",
    "small_cap": r"below[ _]min|>= ?16",
    **{f"effort_{each}": rf"reasoning[_.]effort|'{each}'" for each in EFFORTS},
}
HINTED = {f"effort_{each}": r"reasoning|thinking" for each in EFFORTS}
# In a page or a question, an engine would read these as the start of a new turn: ChatML's, Llama's
# and DeepSeek's between bars, Gemma's, and Mistral's in square brackets.
CONTROL_TOKEN = re.compile(
    r"<(?=[|｜][^\s<>|｜][^\s<>]{0,40}>|\w{1,20}\|>|</?SYS>>"
    r"|/?(?:s|bos|eos|think|(?:start|end)_of_\w+|tool_(?:call|response))>)"
    r"|\[(?=/?(?:INST|THINK|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_[A-Z]+)\])"
)


def dialect_of(address: str) -> Dialect:
    known = (each for each in DIALECTS if each.address and re.search(each.address, address))
    return next(known, Dialect("unknown"))


def says(kind: str, error: str) -> bool:
    """Whether an error is of a kind, such as `filtered`, in any server's words."""
    patterns = filter(None, (getattr(each, kind) for each in DIALECTS))
    return any(re.search(pattern, error, re.IGNORECASE) for pattern in patterns)
