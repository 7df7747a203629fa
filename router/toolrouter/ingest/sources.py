"""Sources: checking what the owner typed, and reading one of any kind."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit

from toolrouter.config import Settings
from toolrouter.config.data_folder import absolute
from toolrouter.errors import SettingsError
from toolrouter.events import Json
from toolrouter.ingest.outcomes import Outcome
from toolrouter.search.locations import is_address
from toolrouter.search.pages import Page
from toolrouter.search.visibility import DEMO, Rules


def is_same(source: str, other: str) -> bool:
    """Whether two normalised sources lead to one place now."""
    are_paths = os.path.isabs(source) and os.path.isabs(other)
    return source == other or (are_paths and os.path.realpath(source) == os.path.realpath(other))


def normalize_source(source: str, stored: Iterable[str] = ()) -> str:
    """The name under which a source is stored, wherever the command runs.

    A `stored` one may be missing for now, as in the middle of a deploy.
    """
    if is_address(source):
        try:
            parts = urlsplit(source.strip())
            if not parts.hostname or parts.port == 0:
                raise ValueError("it names no host")
        except ValueError as exc:
            raise SettingsError(f"Cannot use the address {source}: {exc}. Correct it.") from exc
        if parts.username:
            raise SettingsError(
                f"The address of {parts.hostname} holds a login, which links would show to "
                "visitors. Index the site's folder instead."
            )
        return parts._replace(path=parts.path or "/", fragment="").geturl()
    path = Path(source).expanduser()
    absolute_path = str(absolute(path))
    if source and (known := next((name for name in stored if is_same(name, absolute_path)), None)):
        return (
            known if absolute_path == os.path.realpath(absolute_path) else absolute_path
        )  # A link follows deploys.
    if not source or not path.exists():
        looks_like_a_site = re.match(r"[\w-]+(\.[\w-]+)*\.(com|org|net|io|cn|dev)(/|$)", source)
        remedy = f"Did you mean https://{source}?" if looks_like_a_site else ""
        raise SettingsError(
            f"The source {source} does not exist. "
            + (remedy or "Give a folder, a file, or an address that starts with https://.")
        )
    if not path.is_dir():
        from toolrouter.ingest.formats.reader import KINDS, kind_of

        if not kind_of(path.name) and not _is_jsonl(source):
            kinds = ", ".join([*KINDS, ".jsonl"])
            raise SettingsError(f"Cannot read {source}. Save it as one of {kinds}.")
    return absolute_path


def read_outcomes(
    source: str, settings: Settings, known: Mapping[str, Json], stop: Event
) -> Iterator[Outcome]:
    """The outcome of each page. Raises `ToolrouterError` when the whole source is out of reach."""
    if is_address(source):
        from toolrouter.ingest.crawl.crawler import crawl

        yield from crawl(source, settings, known, stop)
    elif _is_jsonl(source):
        from toolrouter.ingest.entries import read_entries

        yield from read_entries(Path(source), settings, known)
    else:
        from toolrouter.ingest.folder import read_folder

        if source == DEMO:
            import toolrouter_web

            as_served = {"public_url": "", "url_style": "bare", "include": [], "exclude": []}
            source, settings = str(toolrouter_web.DEMO), settings.model_copy(update=as_served)
        yield from read_folder(Path(os.path.realpath(source)), settings, known)


def _is_jsonl(source: str) -> bool:
    """Such a file is read only as a source: within a folder it may be a log or an export."""
    return source.lower().endswith((".jsonl", ".ndjson"))


def with_audience(page: Page, settings: Settings) -> Page:
    """A page that was just read, with `private` as it would come out of the index."""
    return replace(page, private=Rules.of(settings).needs_login(page.url, page.private))
