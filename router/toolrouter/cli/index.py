"""`toolrouter index`"""

import asyncio
import sys
from collections import defaultdict
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from toolrouter.cli.options import Replace, Sources, with_settings
from toolrouter.cli.terminal import plain
from toolrouter.config import Settings, load
from toolrouter.errors import SettingsError
from toolrouter.ingest.choice import (
    Choice,
    choose,
    place_data,
    read_stored,
    refuse_to_drop,
)
from toolrouter.ingest.manager import SourceManager
from toolrouter.ingest.reports import Report
from toolrouter.search import Search
from toolrouter.search.patterns import as_site_path
from toolrouter.storage.store import Store

_LISTED = 50  # Pages of each kind of change. Every failed one is listed.
_LISTED_OF_A_KIND = 10
_STEP = 500  # Between lines of progress, where there is no terminal to redraw.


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
    settings.run.chosen = chosen = _choose(settings, add, replace, lift or [])
    place_data(settings, chosen)
    store = Store(settings.data)
    search = Search(store, settings)
    library = SourceManager(settings, store, search)
    with _Meter("Pages read") as meter:
        library.on_page = lambda source, outcome: meter.add(1)
        reports = library.refresh()
    for report in reports:
        _print_report(report)
    if settings.questions:
        asyncio.run(_write_questions(search, settings))
    search.reload_pins()
    search.load()
    if pending := search.pending():
        print("The pages can be searched by their words now. Adding vectors.", file=sys.stderr)
        with _Meter(f"Passages and questions embedded, of {pending}") as meter:
            while done := search.embed_some():
                meter.add(done)
    if not all(report.ok for report in reports):
        raise typer.Exit(2 if any(report.is_refused for report in reports) else 1)


async def _write_questions(search: Search, settings: Settings) -> None:
    from toolrouter.assembly import choose_model
    from toolrouter.models.budget import TokenBudget
    from toolrouter.search.writer import QuestionWriter, progress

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
            with _Meter(f"Passages given questions, of {before.total - before.written}") as meter:
                await QuestionWriter(search, model, settings).write_all(meter.add)
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)
            await search.store.flush()
    after = progress(search)
    print(f"{after.written} of {after.total} passages have questions, for {after.tokens} tokens.")


def _choose(settings: Settings, add: bool, replace: bool, lift: list[str]) -> Choice:
    stored = read_stored(settings.data)
    if add and replace:
        raise SettingsError("Give either --add or --replace.")
    if add and load(config=settings.config).sources:
        raise SettingsError(
            "`sources` in your settings is the whole list, and would undo --add. "
            "Add the source there, then run: toolrouter index"
        )
    filters = [each.get(key, []) for each in stored.own.values() for key in ("include", "exclude")]
    patterns = sorted({pattern for listed in filters for pattern in listed})
    for pattern in lift:
        if pattern in settings.exclude + settings.include:
            raise SettingsError(f"Your settings still name `{pattern}`. Remove it there first.")
        if {pattern, *(as_site_path(pattern, source) for source in stored.own)}.isdisjoint(
            patterns
        ):
            kept = ", ".join(patterns) or "none"
            raise SettingsError(f"No source has the pattern `{pattern}`. Those in force: {kept}.")
    chosen = choose(settings, stored, add, lift)
    if not chosen:
        raise SettingsError(
            f"No source is named, and {settings.data.absolute()} holds none. "
            "Name one: toolrouter index FOLDER_OR_ADDRESS"
        )
    refuse_to_drop(settings, stored, chosen, "index")
    return chosen


class _Meter(Progress):
    def __init__(self, label: str) -> None:
        console = Console(stderr=True)
        columns = SpinnerColumn(), TextColumn(label + ": {task.completed}"), TimeElapsedColumn()
        super().__init__(*columns, console=console, transient=True, disable=not console.is_terminal)
        self._label, self._count, self._task = label, 0, self.add_task(label, total=None)

    def add(self, count: int) -> None:
        self._count += count
        self.advance(self._task, count)
        if self.disable and self._count % _STEP < count:
            print(f"{self._label}: {self._count}", file=sys.stderr)


def _print_report(report: Report) -> None:
    lines = [report.summary()]
    changes = {"added": report.added, "changed": report.changed, "removed": report.removed}
    changes["dead"] = report.dead_links
    for change, pages in changes.items():
        lines += [f"  {change:8} {page}" for page in pages[:_LISTED]]
        if len(pages) > _LISTED:
            lines.append(f"  {change:8} and {len(pages) - _LISTED} more")
    # By kind of reason, whichever address the reason goes on to name.
    kinds: defaultdict[str, list[str]] = defaultdict(list)
    for page, reason in report.left_out:
        kinds[reason.partition(" http")[0]].append(f"  left out {page} {reason}")
    for kind, named in kinds.items():
        lines += named[:_LISTED_OF_A_KIND]
        if more := named[_LISTED_OF_A_KIND:]:
            lines.append(f"  left out and {len(more)} more: {kind}")
    lines += [f"  failed   {page} {reason}" for page, reason in report.failed]
    lines += [f"  warning  {name}: {warning}" for name, warning in report.warnings[:_LISTED]]
    if len(report.warnings) > _LISTED:
        lines.append(f"  warning  and {len(report.warnings) - _LISTED} more")
    print(plain("\n".join(line.replace("\n", "\\n") for line in lines)), flush=True)
    if report.problem:
        print(plain(f"Could not refresh {report.source}. {report.problem}"), file=sys.stderr)
