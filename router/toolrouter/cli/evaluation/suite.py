"""The files that `eval` reads: a suite, and the results of an earlier run."""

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


class StubTool(BaseModel):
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
    """One line of `cases.jsonl`. docs/evaluating.md describes the keys."""

    q: str = ""
    approve: bool | None = None  # In place of `q`: approves or refuses the latest card.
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
    tools: list[StubTool] | None = None
    args: dict[str, list[Any]] | None = None

    @model_validator(mode="after")
    def _require_q_or_approve(self) -> "Case":
        if bool(self.q) == (self.approve is not None):
            raise ValueError("give either `q` or `approve`")
        return self

    @property
    def has_expected_tool(self) -> bool:
        """`"tool": null` expects that no tool runs. Without the key, tools are not scored."""
        return "tool" in self.model_fields_set


@dataclass
class Suite:
    cases: list[Case]
    pages: Path | None
    tools: list[StubTool] | None


class Miss(BaseModel):
    q: str
    failed: list[str]


class Baseline(BaseModel):
    """The parts of an earlier run's `--json` output that a new run is compared with."""

    seconds: dict[str, float]
    misses: list[Miss]

    def compare(self, metrics: Json) -> Json:
        known = {(miss.q, score) for miss in self.misses for score in miss.failed}
        failed = [(miss["q"], score) for miss in metrics["misses"] for score in miss["failed"]]
        worse = dict.fromkeys(q for q, score in failed if (q, score) not in known)
        return {"seconds_before": self.seconds, "regressions": list(worse)}


def read_baseline(file: Path) -> Baseline:
    return _parse(Baseline, _read_text(file, "Save a run first, with --json."), str(file))


def read_suite(folder: Path) -> Suite:
    file = folder / "cases.jsonl"
    lines = enumerate(_read_text(file).split("\n"), 1)
    cases = [_parse(Case, line, f"{file}, line {n}") for n, line in lines if line.strip()]
    if not cases:
        raise SettingsError(f'{file} is empty. Add a case a line, such as {{"q": "Why?"}}.')
    if extra_keys := {key for case in cases for key in case.model_extra or ()}:
        unknown, known = ", ".join(map(repr, sorted(extra_keys))), ", ".join(Case.model_fields)
        log.warning("Not scored in %s: %s. The keys of a case are %s.", file, unknown, known)
    pages, tools = folder / "pages", folder / "tools.json"
    stubs = _parse(list[StubTool], _read_text(tools), str(tools)) if tools.exists() else None
    return Suite(cases, pages if pages.is_dir() else None, stubs)


def _read_text(file: Path, remedy: str = "A suite is a folder with a cases.jsonl in UTF-8.") -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as exc:
        raise SettingsError(f"Cannot read {file}: {exc}. {remedy}") from exc


def _parse(type_: type[T], text: str, where: str) -> T:
    try:
        return TypeAdapter(type_).validate_json(text)
    except ValidationError as exc:
        problem = exc.errors()[0]
        key = "".join(f"{part}: " for part in problem["loc"])
        raise SettingsError(f"Cannot read {where}: {key}{problem['msg']}. Correct it.") from exc
