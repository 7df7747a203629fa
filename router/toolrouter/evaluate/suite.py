"""A suite of questions, as it lies in a folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from toolrouter.errors import SettingsError
from toolrouter.events import Json, Message, Result
from toolrouter.registry.tool import Tool

T = TypeVar("T")


class Declared(BaseModel):
    """A tool that a suite describes. Only choosing it is scored, so running it does nothing."""

    name: str
    description: str = ""
    parameters: Json = {}
    examples: list[str] = []

    def as_tool(self) -> Tool:
        def run(**_: Any) -> Result:
            return Result(f"{self.name} was called.", final=True)

        return Tool(self.name, self.description, self.parameters, run, self.examples)


class Case(BaseModel):
    q: str
    history: list[Message] = []
    pages: list[str] = []
    answers: list[str] = []
    decline: bool = False
    tool: str | None = None
    tools: list[Declared] | None = None
    args: dict[str, list[Any]] | None = None

    @property
    def names_tool(self) -> bool:
        """`"tool": null` says that none should run; no `tool` says nothing."""
        return "tool" in self.model_fields_set


@dataclass
class Suite:
    cases: list[Case]
    pages: Path | None
    tools: list[Declared] | None


def read_suite(folder: Path) -> Suite:
    cases, tools, pages = folder / "cases.jsonl", folder / "tools.json", folder / "pages"
    lines = enumerate(_text(cases).split("\n"), 1)
    found = [_parse(Case, line, f"{cases}, line {n}") for n, line in lines if line.strip()]
    if not found:
        raise SettingsError(f'{cases} is empty. Add a case a line, such as {{"q": "Why?"}}.')
    declared = _parse(list[Declared], _text(tools), str(tools)) if tools.exists() else None
    return Suite(found, pages if pages.is_dir() else None, declared)


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as exc:
        raise SettingsError(
            f"Cannot read {file}: {exc}. A suite is a folder with a cases.jsonl in UTF-8."
        ) from exc


def _parse(shape: type[T], text: str, where: str) -> T:
    try:
        return TypeAdapter(shape).validate_json(text)
    except ValidationError as exc:
        problem = exc.errors()[0]
        key = "".join(f"{part}: " for part in problem["loc"])
        raise SettingsError(f"Cannot read {where}: {key}{problem['msg']}. Correct it.") from exc
