"""`toolrouter eval`"""

import asyncio
from pathlib import Path
from typing import Annotated

import orjson
import typer
from rich.console import Console
from rich.progress import track

from toolrouter.cli.evaluation.asking import prepared
from toolrouter.cli.evaluation.conversations import converse
from toolrouter.cli.evaluation.scoring import SCORES, summarise
from toolrouter.cli.evaluation.suite import Suite, read_run, read_suite
from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import plain
from toolrouter.config import Settings
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.events import Json


@with_settings
def evaluate(
    settings: Settings,
    suite: Annotated[Path, typer.Argument(help="A folder with cases.jsonl.", show_default=False)],
    first: Annotated[
        int | None, typer.Option("--first", min=1, help="Take only the first N cases.")
    ] = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Same as --model none.")] = False,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(metavar="SCORE=SHARE", help="Exit 1 below it, such as right=0.8."),
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="An earlier run's --json. Exit 1 on a new miss.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a suite of questions, and list each miss."""
    floors = [_floor(each) for each in fail_under or ()]
    cases, earlier = read_suite(suite), baseline and read_run(baseline)
    cases.cases = cases.cases[:first]
    if no_model:
        settings.model = "none"
    figures = asyncio.run(_score(cases, settings))
    if earlier:
        figures |= earlier.compared(figures)
    print(orjson.dumps(figures).decode() if as_json else plain(_report(figures)))
    if worse := figures.get("regressions"):
        raise ToolrouterError(f"New misses since {baseline}: {len(worse)}. See the regressions.")
    for score, floor in floors:
        if score not in figures:
            raise SettingsError(f"No case measures `{score}`. Put the threshold on another score.")
        if figures[score] < floor:
            raise ToolrouterError(f"`{score}` is {figures[score]}, below {floor}. See the misses.")


def _floor(rule: str) -> tuple[str, float]:
    score, _, share = rule.partition("=")
    if score not in SCORES or not share.replace(".", "", 1).isdecimal() or float(share) > 1:
        raise SettingsError(
            f"Cannot read --fail-under {rule}. Write it like right=0.8, with: {', '.join(SCORES)}."
        )
    return score, float(share)


async def _score(suite: Suite, settings: Settings) -> Json:
    console = Console(stderr=True)
    async with prepared(suite, settings) as service:
        cases = track(suite.cases, "Asking", console=console, disable=not console.is_terminal)
        results = [turn for case in cases for turn in await converse(service, case)]
        return {"model": service.model.name} | summarise(results)


def _report(figures: Json) -> str:
    lines = []
    for miss in figures["misses"]:
        lines += [f"Missed {', '.join(miss['failed'])}: {miss['q']}"]
        lines += [f"  {side:6} {orjson.dumps(miss[side]).decode()}" for side in ("wanted", "got")]
    lines += [""] * bool(lines)
    for name, value in figures.items():
        if name not in ("misses", "regressions") and value is not None:
            parts = [f"{k} {v:g}" for k, v in value.items()] if isinstance(value, dict) else [value]
            lines.append(f"{name:22} {', '.join(map(str, parts))}")
    return "\n".join(lines + [f"Regression: {q}" for q in figures.get("regressions", ())])
