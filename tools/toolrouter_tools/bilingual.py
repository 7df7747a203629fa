"""Speaking to the owner in the language that they used."""

from toolrouter import ToolError


def say(language: str, english: str, chinese: str) -> str:
    return chinese if language == "zh" else english


def refusal(language: str, english: str, chinese: str) -> ToolError:
    return ToolError(say(language, english, chinese))
