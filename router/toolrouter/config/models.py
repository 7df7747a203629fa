"""Settings of the language model."""

from typing import Literal

from pydantic import Field

from toolrouter.config.section import Section


class Models(Section):
    """Model"""

    model: str = "auto"
    """`auto`, `none`, a GGUF file, a folder, a hub repository, or its name at `model_url`."""
    model_url: list[str] = Field([])
    """Addresses of model servers, such as `http://127.0.0.1:8080/v1`."""
    model_key: str | None = Field(None, repr=False)
    """Key of the model server."""
    model_api: Literal["openai", "ollama"] = "openai"
    """`openai`, or `ollama` for its native API."""
    model_size: Literal["auto", "small", "capable"] = "auto"
    """`small`, or `capable` to write from whole sections."""
    large_model: str | None = None
    """A second model, which writes on request or from several results."""
    daily_tokens: int | None = Field(None, ge=1)
    """Most tokens a day that a model server reads and writes."""
    native_tools: bool = False
    """Offer tools in the API's own `tools` field."""
    context_size: int = Field(2048, ge=512)
    """Tokens that a prompt and its reply may fill."""
    temperature: float = Field(0, ge=0, le=2)
    """How freely answers are worded. Decisions are made at 0."""
    top_p: float | None = Field(None, gt=0, le=1)
    """Nucleus sampling, when `temperature` is above 0."""
    repeat_penalty: float | None = Field(None, gt=0)
    """Above 1, discourages repeated words, copied ones too."""
    keep_alive: str = Field("24h", pattern=r"^(-?\d+|(\d+(\.\d+)?[hms])+)$")
    """How long Ollama keeps an idle model: `30m`, seconds, or -1 for ever."""
    threads: int | None = Field(None, ge=1)
    """Threads of the embedded model. By default one a core, up to 8."""
