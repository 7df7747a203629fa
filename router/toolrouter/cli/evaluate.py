"""`toolrouter eval`"""

import asyncio
from pathlib import Path
from typing import Annotated

import orjson
import typer
from rich.console import Console
from rich.progress import track

from toolrouter.cli.evaluation.runner import run_conversation, suite_service
from toolrouter.cli.evaluation.scoring import SCORES, summarise
from toolrouter.cli.evaluation.suite import Suite, read_baseline, read_suite
from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import print_safe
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
    thresholds = [_parse_threshold(rule) for rule in fail_under or ()]
    loaded = read_suite(suite)
    loaded.cases = loaded.cases[:first]
    earlier = read_baseline(baseline) if baseline else None
    if no_model:
        settings.model = "none"
    metrics = asyncio.run(_run_suite(loaded, settings))
    if earlier:
        metrics |= earlier.compare(metrics)
    if as_json:
        print(orjson.dumps(metrics).decode())
    else:
        _print_metrics(metrics)
    if worse := metrics.get("regressions"):
        raise ToolrouterError(f"New misses since {baseline}: {len(worse)}. See the regressions.")
    for score, minimum in thresholds:
        if score not in metrics:
            raise SettingsError(f"No case measures `{score}`. Put the threshold on another score.")
        if metrics[score] < minimum:
            message = f"`{score}` is {metrics[score]}, below {minimum}. See the misses."
            raise ToolrouterError(message)


def _parse_threshold(rule: str) -> tuple[str, float]:
    score, _, share = rule.partition("=")
    if score not in SCORES or not share.replace(".", "", 1).isdecimal() or float(share) > 1:
        raise SettingsError(
            f"Cannot read --fail-under {rule}. Write it like right=0.8, with: {', '.join(SCORES)}."
        )
    return score, float(share)


async def _run_suite(suite: Suite, settings: Settings) -> Json:
    console = Console(stderr=True)
    async with suite_service(suite, settings) as service:
        cases = track(suite.cases, "Asking", console=console, disable=not console.is_terminal)
        results = [turn for case in cases for turn in await run_conversation(service, case)]
        return {"model": service.model.name} | summarise(results)


def _print_metrics(metrics: Json) -> None:
    for miss in metrics["misses"]:
        print_safe(f"Missed {', '.join(miss['failed'])}: {miss['q']}")
        for side in ("wanted", "got"):
            print_safe(f"  {side:6} {orjson.dumps(miss[side]).decode()}")
    if metrics["misses"]:
        print()
    for name, value in metrics.items():
        if isinstance(value, dict):
            value = ", ".join(f"{key} {number:g}" for key, number in value.items())
        if name not in ("misses", "regressions") and value is not None:
            print_safe(f"{name:22} {value}")
    for question in metrics.get("regressions", ()):
        print_safe(f"Regression: {question}")
