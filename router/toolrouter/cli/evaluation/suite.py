"""What `eval` reads: a suite of questions in a folder, and an earlier run."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError, model_validator

from toolrouter.errors import SettingsError
from toolrouter.events import Json, Message, Result
from toolrouter.tools.tool import Tool

T = TypeVar("T")
log = logging.getLogger(__name__)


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


class Case(BaseModel, extra="allow"):
    q: str = ""
    approve: bool | None = None  # In place of `q`: the verdict on the latest card.
    visitor: str = ""  # Who is signed in.
    then: "list[Case]" = []  # Further turns of the same conversation.
    history: list[Message] = []
    pages: list[str] = []
    answers: list[str] = []
    holds: list[list[str]] = []
    verdict: Literal["yes", "no"] | None = None
    kind: str = ""
    decline: bool = False
    tool: str | None = None
    tools: list[Declared] | None = None
    args: dict[str, list[Any]] | None = None

    @model_validator(mode="after")
    def _says_one_thing(self) -> "Case":
        if bool(self.q) == (self.approve is not None):
            raise ValueError("give either `q` or `approve`")
        return self

    @property
    def names_tool(self) -> bool:
        """`"tool": null` says that none should run; no `tool` says nothing."""
        return "tool" in self.model_fields_set


@dataclass
class Suite:
    cases: list[Case]
    pages: Path | None
    tools: list[Declared] | None


class Miss(BaseModel):
    q: str
    failed: list[str]


class Baseline(BaseModel):
    """What is compared of an earlier run's figures."""

    seconds: dict[str, float]
    misses: list[Miss]

    def compared(self, figures: Json) -> Json:
        known = {(miss.q, score) for miss in self.misses for score in miss.failed}
        failed = [(miss["q"], score) for miss in figures["misses"] for score in miss["failed"]]
        worse = dict.fromkeys(q for q, score in failed if (q, score) not in known)
        return {"seconds_before": self.seconds, "regressions": list(worse)}


def read_run(file: Path) -> Baseline:
    return _parse(Baseline, _text(file, "Save a run first, with --json."), str(file))


def read_suite(folder: Path) -> Suite:
    cases, tools, pages = folder / "cases.jsonl", folder / "tools.json", folder / "pages"
    lines = enumerate(_text(cases).split("\n"), 1)
    found = [_parse(Case, line, f"{cases}, line {n}") for n, line in lines if line.strip()]
    if not found:
        raise SettingsError(f'{cases} is empty. Add a case a line, such as {{"q": "Why?"}}.')
    if unknown := {key for case in found for key in case.model_extra or ()}:
        strays, known = ", ".join(map(repr, sorted(unknown))), ", ".join(Case.model_fields)
        log.warning("Not scored in %s: %s. The keys of a case are %s.", cases, strays, known)
    declared = _parse(list[Declared], _text(tools), str(tools)) if tools.exists() else None
    return Suite(found, pages if pages.is_dir() else None, declared)


def _text(file: Path, remedy: str = "A suite is a folder with a cases.jsonl in UTF-8.") -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as exc:
        raise SettingsError(f"Cannot read {file}: {exc}. {remedy}") from exc


def _parse(shape: type[T], text: str, where: str) -> T:
    try:
        return TypeAdapter(shape).validate_json(text)
    except ValidationError as exc:
        problem = exc.errors()[0]
        key = "".join(f"{part}: " for part in problem["loc"])
        raise SettingsError(f"Cannot read {where}: {key}{problem['msg']}. Correct it.") from exc
