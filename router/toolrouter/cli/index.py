"""`toolrouter index`"""

import asyncio
import sys
from collections import defaultdict
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from toolrouter.cli.options import Replace, Sources, with_settings
from toolrouter.cli.terminal import print_safe, strip_controls
from toolrouter.config import Settings, load
from toolrouter.errors import SettingsError
from toolrouter.ingest.choice import Choice, choose, place_data, read_stored, refuse_to_drop
from toolrouter.ingest.manager import SourceManager
from toolrouter.ingest.reports import Report
from toolrouter.models.budget import TokenBudget
from toolrouter.search import Search
from toolrouter.search.patterns import as_site_path
from toolrouter.search.writer import QuestionWriter, progress
from toolrouter.storage.store import Store

_MAX_LISTED = 50  # Pages for each kind of change. Every failed page is listed.
_MAX_LEFT_OUT = 10  # Pages for each reason to leave one out.
_PROGRESS_STEP = 500  # Items between two lines of progress, when the output is not a terminal.


@with_settings
def index(
    settings: Settings,
    sources: Sources = None,
    add: Annotated[bool, typer.Option("--add", help="Keep the stored sources too.")] = False,
    replace: Replace = False,
    lift: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Take back an earlier --exclude or --include."),
    ] = None,
) -> None:
    """Bring the index up to date, and report what changed."""
    settings.run.chosen = chosen = _choose_sources(settings, add, replace, lift or [])
    place_data(settings, chosen)
    store = Store(settings.data)
    search = Search(store, settings)
    library = SourceManager(settings, store, search)
    with _Counter("Pages read") as counter:
        library.on_page = lambda source, outcome: counter.add(1)
        reports = library.refresh()
    for report in reports:
        _print_report(report)
    lacks_questions = settings.questions and not asyncio.run(_write_questions(search, settings))
    search.reload_pins()
    search.load()
    if pending := search.pending():
        print("The pages can be searched by their words now. Adding vectors.", file=sys.stderr)
        with _Counter(f"Passages and questions embedded, of {pending}") as counter:
            while done := search.embed_some():
                counter.add(done)
    if lacks_questions or not all(report.ok for report in reports):
        raise typer.Exit(2 if any(report.is_refused for report in reports) else 1)


async def _write_questions(search: Search, settings: Settings) -> bool:
    """Write the missing questions, and say whether every passage has them now."""
    from toolrouter.assembly import choose_model  # It imports the whole agent.

    before = progress(search)
    if before.written < before.total:
        model = choose_model(settings)
        model.configure(settings)
        jobs = [asyncio.create_task(model.run())]
        if settings.daily_tokens:
            budget = TokenBudget(settings.daily_tokens, model, search.store)
            await budget.sync()
            jobs.append(asyncio.create_task(budget.run()))
        try:
            with _Counter(
                f"Passages given questions, of {before.total - before.written}"
            ) as counter:
                await QuestionWriter(search, model, settings).write_all(counter.add)
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)
            await search.store.flush()
    after = progress(search)
    print(f"{after.written} of {after.total} passages have questions, for {after.tokens} tokens.")
    return after.written == after.total


def _choose_sources(settings: Settings, add: bool, replace: bool, lift: list[str]) -> Choice:
    stored = read_stored(settings.data)
    if add and replace:
        raise SettingsError("Give either --add or --replace.")
    if add and load(config=settings.config).sources:
        raise SettingsError(
            "`sources` in your settings is the whole list, and would undo --add. "
            "Add the source there, then run: toolrouter index"
        )
    for pattern in lift:
        _check_can_lift(pattern, settings, stored.own)
    chosen = choose(settings, stored, add, lift)
    if not chosen:
        raise SettingsError(
            f"No source is named, and {settings.data.absolute()} holds none. "
            "Name one: toolrouter index FOLDER_OR_ADDRESS"
        )
    refuse_to_drop(settings, stored, chosen, "index")
    return chosen


def _check_can_lift(pattern: str, settings: Settings, sources: Choice) -> None:
    if pattern in settings.exclude + settings.include:
        raise SettingsError(f"Your settings still name `{pattern}`. Remove it there first.")
    in_force: set[str] = set()
    for options in sources.values():
        in_force.update(options.get("include", ()), options.get("exclude", ()))
    spellings = {pattern, *(as_site_path(pattern, source) for source in sources)}
    if not spellings & in_force:
        listed = ", ".join(sorted(in_force)) or "none"
        raise SettingsError(f"No source has the pattern `{pattern}`. Those in force: {listed}.")


class _Counter(Progress):
    """A running count on standard error: a spinner in a terminal, or else occasional lines."""

    def __init__(self, label: str) -> None:
        console = Console(stderr=True)
        columns = SpinnerColumn(), TextColumn(label + ": {task.completed}"), TimeElapsedColumn()
        super().__init__(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._label, self._count, self._task = label, 0, self.add_task(label, total=None)

    def add(self, count: int) -> None:
        self._count += count
        self.advance(self._task, count)
        if self.disable and self._count % _PROGRESS_STEP < count:
            print(f"{self._label}: {self._count}", file=sys.stderr)


def _print_report(report: Report) -> None:
    print_safe(report.summary().replace("\n", "\\n"))
    _print_list("added", report.added)
    _print_list("changed", report.changed)
    _print_list("removed", report.removed)
    _print_list("dead", report.dead_links)
    by_reason = defaultdict(list)
    for page, reason in report.left_out:  # Reasons that differ only in a URL count as one.
        by_reason[reason.partition(" http")[0]].append(f"{page} {reason}")
    for reason, pages in by_reason.items():
        _print_list("left out", pages, _MAX_LEFT_OUT, f": {reason}")
    failed = [f"{page} {reason}" for page, reason in report.failed]
    _print_list("failed", failed, len(failed))
    _print_list("warning", [f"{name}: {warning}" for name, warning in report.warnings])
    if report.problem:
        message = f"Could not refresh {report.source}. {report.problem}"
        print(strip_controls(message), file=sys.stderr)


def _print_list(label: str, items: list[str], limit: int = _MAX_LISTED, about: str = "") -> None:
    if len(items) > limit:
        items = [*items[:limit], f"and {len(items) - limit} more{about}"]
    for item in items:
        print_safe(f"  {label:8} {item}".replace("\n", "\\n"))  # A file name may hold a newline.
