"""`toolrouter index` and `toolrouter extract`"""

import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from toolrouter.cli.options import Replace, Sources, with_settings
from toolrouter.cli.terminal import plain
from toolrouter.config import Settings, load
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.ingest.choice import Choice, choose, place_data, read_stored, refuse_to_drop
from toolrouter.ingest.library import Library
from toolrouter.ingest.outcomes import Failed, Gone, Outcome, Skipped
from toolrouter.ingest.reports import Report
from toolrouter.ingest.sources import is_address, settle
from toolrouter.knowledge import Knowledge, Page
from toolrouter.store import Store

_LISTED = 50  # Pages of each kind of change. Every failed one is listed.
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
    knowledge = Knowledge(store, settings)
    library = Library(settings, store, knowledge)
    left_out: defaultdict[str, list[Skipped]] = defaultdict(list)

    def note(source: str, outcome: Outcome) -> None:
        meter.add(1)
        if isinstance(outcome, Skipped):
            left_out[source].append(outcome)

    with _Meter("Pages read") as meter:
        library.on_page = note
        reports = library.refresh()
    for report in reports:
        _print_report(report, left_out[report.source])
    knowledge.load()
    if pending := knowledge.pending():
        print("The pages can be searched by their words now. Adding vectors.", file=sys.stderr)
        with _Meter(f"Passages embedded, of {pending}") as meter:
            while done := knowledge.embed_some():
                meter.add(done)
    if not all(report.ok for report in reports):
        raise typer.Exit(1)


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
        if pattern not in patterns:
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


def _print_report(report: Report, left_out: list[Skipped]) -> None:
    lines = [report.summary()]
    changes = {"added": report.added, "changed": report.changed, "removed": report.removed}
    for change, pages in changes.items():
        lines += [f"  {change:8} {page}" for page in pages[:_LISTED]]
        if len(pages) > _LISTED:
            lines.append(f"  {change:8} and {len(pages) - _LISTED} more")
    # One example for each kind of reason, whichever address the reason goes on to name.
    kinds: defaultdict[str, list[Skipped]] = defaultdict(list)
    for each in left_out:
        kinds[each.reason.partition(" http")[0]].append(each)
    for first, *others in kinds.values():
        more = f" (and {len(others)} more)" if others else ""
        lines.append(f"  left out {first.page} {first.reason}{more}")
    lines += [f"  failed   {page} {reason}" for page, reason in report.failed]
    print(plain("\n".join(lines)), flush=True)
    if report.problem:
        print(plain(f"Could not refresh {report.source}. {report.problem}"), file=sys.stderr)


@with_settings
def extract(
    settings: Settings,
    page: Annotated[
        str,
        typer.Argument(help="A file, an address, or an indexed page's name.", show_default=False),
    ],
) -> None:
    """Print what is extracted from one page."""
    found = _read(page, settings)
    if isinstance(found, Failed | Skipped | Gone):
        raise ToolrouterError(plain(f"{found.page} {found.reason}."))
    assert isinstance(found, Page)
    facts = {
        "Title": found.title,
        "Link": found.url,
        "Date": found.date,
        "Language": found.language,
    }
    lines = [f"{name}: {value}" for name, value in facts.items() if value]
    for section in found.sections:
        anchor = f"  (#{section.anchor})" if section.anchor else ""
        lines += ["", f"## {' > '.join(section.headings) or found.title}{anchor}", "", section.text]
    print(plain("\n".join(lines)))


def _read(page: str, settings: Settings) -> Outcome:
    if is_address(page):
        from toolrouter.ingest.crawl import read_address

        return read_address(settle(page), settings)
    if Path(page).is_dir():
        raise SettingsError(f"{page} is a folder. Name one of its files.")
    if not Path(page).exists() and settings.data.exists():
        stored = Knowledge(Store(settings.data), settings).page(page)
        if stored:
            return stored

    from toolrouter.ingest.folder import read_file

    file = Path(settle(page)).resolve()
    folders = [Path(each).expanduser().resolve() for each in settings.sources]
    root = next((each for each in folders if each in file.parents), file.parent)
    return read_file(file, file.relative_to(root).as_posix(), settings, {})
