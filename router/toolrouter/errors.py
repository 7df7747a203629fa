"""The error classes. Each message names the cause and the remedy.

ToolrouterError      for the owner; a command exits 1
├── SettingsError    wrong usage or settings; a command exits 2
├── ModelError       the model gave no usable reply; the visitor gets a quote
├── ToolError        a failed step, in words that the model and the visitor may read
└── Refusal          an HTTP error, sent before the stream starts
"""


class ToolrouterError(Exception):
    pass


class SettingsError(ToolrouterError):
    pass


class ModelError(ToolrouterError):
    pass


class ToolError(ToolrouterError):
    """Raise this in a tool to say why it failed. Any other exception's text stays in the log."""


class Refusal(ToolrouterError):
    """`status` is the HTTP status, `code` a stable word for clients, `retry_after` in seconds."""

    def __init__(self, status: int, code: str, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.status, self.code, self.retry_after = status, code, retry_after


class NoIndex(Refusal):
    """The request needs the index, and the owner's own search tool has replaced it."""

    def __init__(self) -> None:
        message = "This site has a `kb_search` tool of its own, so no pages are indexed here."
        super().__init__(409, "has_custom_search", message)
