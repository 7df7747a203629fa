"""`toolrouter extract`"""

from pathlib import Path
from typing import Annotated

import typer

from toolrouter.cli.options import with_settings
from toolrouter.cli.terminal import print_safe, strip_controls
from toolrouter.config import Settings
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.ingest.choice import choose, read_stored
from toolrouter.ingest.folder import read_file, read_folder
from toolrouter.ingest.outcomes import Failed, Gone, Outcome, Skipped
from toolrouter.ingest.review import warnings_about
from toolrouter.ingest.sources import normalize_source, with_audience
from toolrouter.search import Page, Search
from toolrouter.search.locations import is_address
from toolrouter.search.pages import link_to
from toolrouter.storage.store import Store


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
        raise ToolrouterError(strip_controls(f"{found.page} {found.reason}."))
    assert isinstance(found, Page)
    metadata = {
        "Title": found.title,
        "Link": found.url,
        "Date": found.date,
        "Language": found.language,
        "Description": found.description,
    }
    lines = [f"{name}: {value}" for name, value in metadata.items() if value]
    lines += [f"Warning: {warning}" for warning in warnings_about(found)]
    for section in found.sections:
        anchor = f"  ({link_to('', section.anchor)})" if section.anchor else ""
        lines += ["", f"## {' > '.join(section.headings) or found.title}{anchor}", "", section.text]
    if found.facts:
        lines += ["", "## About the site", "", found.facts]
    print_safe(*lines)


def _read(page: str, settings: Settings) -> Outcome:
    # A route of a single-page application (`#/…`) can only be looked up in the index.
    if is_address(page) and "#/" not in page:
        return _read_url(page, settings)
    if Path(page).is_dir():
        raise SettingsError(f"{page} is a folder. Name one of its files.")
    if not Path(page).exists() and settings.data.exists():
        stored = Search(Store(settings.data), settings).page(page)
        if stored:
            return stored
    if is_address(page):
        raise SettingsError(f"{page} is not in the index. Run `toolrouter index` first.")
    return _read_path(Path(normalize_source(page)).resolve(), settings)


def _read_url(url: str, settings: Settings) -> Outcome:
    """Fetch a page with the options of the stored source on its origin, unless overridden."""
    from toolrouter.ingest.crawl.crawler import read_address  # Slow to import.

    for source, options in read_stored(settings.data).own.items():
        if source.split("/")[:3] == url.split("/")[:3]:
            overrides = settings.model_dump(include=options.keys() & settings.model_fields_set)
            settings = settings.model_copy(update=options | overrides)
            break
    found = read_address(normalize_source(url), settings)
    return with_audience(found, settings) if isinstance(found, Page) else found


def _read_path(file: Path, settings: Settings) -> Outcome:
    """Read a file as part of the source that holds it, or of the working directory, or alone."""
    for source, options in [*choose(settings, read_stored(settings.data)).items(), (".", {})]:
        if (folder := Path(source).resolve()) in file.parents:
            found = read_file(file, folder, settings.model_copy(update=options))
            if not isinstance(found, Skipped):
                return found
            print_safe(f"Left out of {folder}: {found.page} {found.reason}.")
            break
    return next(read_folder(file, settings, {}))
