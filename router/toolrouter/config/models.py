"""Settings of the language model."""

from typing import Literal

from pydantic import Field

from toolrouter.config.section import Section


class Models(Section):
    """Model"""

    model: str = "auto"
    """`auto`, `none` (quote only), a GGUF file, a checkpoint folder or a hub repository. With
    `model_url`, the name to send."""
    model_url: list[str] = Field([])
    """Address of a model server, such as `http://127.0.0.1:8080/v1`. May list several."""
    model_key: str | None = Field(None, repr=False)
    """Key of the model server."""
    model_api: Literal["openai", "ollama"] = "openai"
    """`openai`, or `ollama` for its native API."""
    model_size: Literal["auto", "small", "capable"] = "auto"
    """A `capable` model writes from whole sections. `auto` goes by its name and `context_size`."""
    large_model: str | None = None
    """A larger model that writes when a request asks for it or several results are combined."""
    daily_tokens: int | None = Field(None, ge=1)
    """Tokens that a model server may read and write in a day (UTC). Then answers are quoted."""
    native_tools: bool = False
    """Offer tools in the API's own `tools` field."""
    context_size: int = Field(2048, ge=512)
    """Tokens that a prompt and its reply may fill."""
    temperature: float = Field(0, ge=0, le=2)
    """How freely the model words an answer. Decisions are always made at 0."""
    top_p: float | None = Field(None, gt=0, le=1)
    """Share of the likeliest tokens to sample from, when `temperature` is above 0."""
    repeat_penalty: float | None = Field(None, gt=0)
    """Above 1, discourages repeated words in an answer, those copied from a page too."""
    keep_alive: str = Field("24h", pattern=r"^(-?\d+|(\d+(\.\d+)?[hms])+)$")
    """How long Ollama keeps an idle model loaded: `30m`, `24h`, seconds, or -1 for ever."""
    threads: int | None = Field(None, ge=1)
    """Threads of the embedded model. By default, one for each core it may use, up to 8."""
