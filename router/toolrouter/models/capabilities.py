"""Which optional features of a request a server takes.

A server that is not known by its address is sent every feature. What it rejects is left out from
then on, for that model.
"""

import re
from dataclasses import dataclass, field

from toolrouter.errors import ModelError
from toolrouter.events import Json
from toolrouter.models.errors import BadRequest, ToolsUnsupported

EFFORTS = ("none", "minimal", "low")  # Values of `reasoning_effort`. A model takes only some.
MIN_TOKEN_CAP = 16  # OpenAI's, which Azure and OpenRouter pass on (vllm-project/guidellm#370).

# Most features are named after their field in the request. These are the others:
#   json_schema, union_schema   a schema whose root is an object, or an `anyOf`
#   loose_schema                a schema sent without `strict`
#   json_object                 JSON mode, with no schema
#   small_cap                   a token cap below MIN_TOKEN_CAP
#   effort_none, ...            that value of `reasoning_effort`
#   tool_messages               earlier native calls and their results
_LOCAL = "chat_template_kwargs repeat_penalty repetition_penalty"
_SWITCHES = "thinking enable_thinking"
_ANY_EFFORT = " ".join(f"effort_{effort}" for effort in EFFORTS)
# What hosted providers are known not to take, by a pattern of the address.
_UNSUPPORTED = {
    # Reasoning models refuse `max_tokens` (openai/openai-python#3042), and a schema's root must be
    # an object. `strict` is left out, since it would forbid optional properties.
    r"^api\.openai\.com/": f"max_tokens small_cap union_schema {_SWITCHES} {_LOCAL}",
    r"\.azure\.(com|us|cn)/|/openai/deployments/": f"small_cap union_schema {_SWITCHES} {_LOCAL}",
    r"^openrouter\.ai/": f"small_cap chat_template_kwargs repeat_penalty {_SWITCHES}",
    r"^generativelanguage\.googleapis\.com/": f"{_SWITCHES} {_LOCAL}",
    # It takes a schema only with `strict: true` (chrisvel/tududi#1383), and has no JSON mode.
    r"^api\.anthropic\.com/": f"loose_schema union_schema json_object enable_thinking {_LOCAL}",
    r"^api\.deepseek\.com/": f"json_schema union_schema enable_thinking {_ANY_EFFORT} {_LOCAL}",
    r"^dashscope[\w-]*\.aliyuncs\.com/": f"thinking chat_template_kwargs {_ANY_EFFORT}",
}
_SCHEMAS = ("json_schema", "union_schema")
_TOOLS = ("tools", "tool_messages")
# How an error refers to a feature, where that is not by its name.
_ALIASES = {
    **dict.fromkeys((*_SCHEMAS, "json_object"), r"(?<![a-z])format|schema|json_object|grammar"),
    **dict.fromkeys(_TOOLS, r"\btool|function[ _]?(call|decl)|grammar"),
    **{f"effort_{effort}": rf"reasoning[_.]effort|'{effort}'" for effort in EFFORTS},
    "loose_schema": r"\bstrict\b",
    "small_cap": r"below[ _]min|>= ?16",
}
# These are dropped only if an error names them, since what replaces them may fail as well.
_NEVER_GUESSED = ("max_tokens", "small_cap", "loose_schema", *_TOOLS)
_MAX_BAD_SCHEMAS = 1000


@dataclass
class ServerCapabilities:
    """What one server has taken and rejected for one model since the service started."""

    unsupported: set[str] = field(default_factory=set)
    supported: set[str] = field(default_factory=set)
    bad_schemas: set[int] = field(default_factory=set)  # Hashes of single schemas that it rejects.

    @classmethod
    def of_address(cls, address: str) -> "ServerCapabilities":
        for pattern, features in _UNSUPPORTED.items():
            if re.search(pattern, address):
                return cls(set(features.split()))
        return cls()

    def omitted_for(self, schema: Json | None) -> set[str]:
        """The features to leave out of a request with this schema."""
        if self.bad_schemas and hash(str(schema)) in self.bad_schemas:
            return self.unsupported | set(_SCHEMAS)
        return set(self.unsupported)

    def blame(self, error: BadRequest, features: list[str]) -> tuple[str, bool]:
        """The feature to leave out next, and whether the error named it. Raises if none is left."""
        if named := _named_in(error, features):
            if named in _TOOLS:
                raise ToolsUnsupported(str(error))
            return named, True
        untried = [feature for feature in features if feature not in self.supported]
        for feature in untried:
            if feature not in _NEVER_GUESSED:
                return feature, False
        if any(feature in _TOOLS for feature in untried):
            raise ToolsUnsupported(str(error))
        raise error

    def learn(self, schema: Json | None, rejected: dict[str, ModelError], sent: list[str]) -> None:
        """Remember the outcome of a request that succeeded once `rejected` were left out."""
        for feature, error in rejected.items():
            # llama.cpp takes schemas, but cannot make a grammar of every one (#25746).
            if feature in _SCHEMAS and (feature in self.supported or "grammar" in str(error)):
                if len(self.bad_schemas) < _MAX_BAD_SCHEMAS:
                    self.bad_schemas.add(hash(str(schema)))
            elif feature == "json_schema":
                self.unsupported.update(set(_SCHEMAS) - self.supported)
            elif feature not in self.supported:
                self.unsupported.add(feature)
        self.supported.update(sent)


def format_feature(schema: Json, omitted: set[str]) -> str | None:
    """The strictest way of asking for this JSON that is not known to fail."""
    kind = "union_schema" if "anyOf" in schema else "json_schema"
    return next((feature for feature in (kind, "json_object") if feature not in omitted), None)


def _named_in(error: ModelError, features: list[str]) -> str | None:
    for feature in features:
        if re.search(_ALIASES.get(feature, rf"\b{feature}\b"), str(error), re.IGNORECASE):
            return feature
    if re.search("reasoning|thinking", str(error), re.IGNORECASE):
        return next((feature for feature in features if feature.startswith("effort_")), None)
    return None
