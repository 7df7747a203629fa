"""Validating a source's name, and choosing the reader for it.

The readers are imported on first use, since their parsers are slow to load and take memory that a
process which only searches does not need.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit

import toolrouter_web
from toolrouter.config import Settings
from toolrouter.config.data_folder import absolute
from toolrouter.errors import SettingsError
from toolrouter.events import Json
from toolrouter.ingest.outcomes import Outcome
from toolrouter.search.locations import is_address
from toolrouter.search.pages import Page
from toolrouter.search.visibility import DEMO, Rules


def is_same(source: str, other: str) -> bool:
    """Whether two normalised sources are equal, or are paths that resolve to the same place."""
    are_paths = os.path.isabs(source) and os.path.isabs(other)
    return source == other or (are_paths and os.path.realpath(source) == os.path.realpath(other))


def normalize_source(source: str, stored: Iterable[str] = ()) -> str:
    """Return the absolute path or URL under which a source is stored. Raises `SettingsError`.

    A source that is already `stored` need not exist, since a deploy may be under way.
    """
    if is_address(source):
        return _normalize_url(source)
    path = Path(source).expanduser()
    absolute_path = str(absolute(path))
    stored_name = next((name for name in stored if is_same(name, absolute_path)), None)
    if source and stored_name:
        # A symbolic link is preferred to its target, since each deploy may repoint it.
        is_link = absolute_path != os.path.realpath(absolute_path)
        return absolute_path if is_link else stored_name
    if not source or not path.exists():
        remedy = "Give a folder, a file, or an address that starts with https://."
        if re.match(r"[\w-]+(\.[\w-]+)*\.(com|org|net|io|cn|dev)(/|$)", source):
            remedy = f"Did you mean https://{source}?"
        raise SettingsError(f"The source {source} does not exist. {remedy}")
    if not path.is_dir():
        from toolrouter.ingest.formats.reader import KINDS, kind_of

        if not kind_of(path.name) and not _is_jsonl(source):
            kinds = ", ".join([*KINDS, ".jsonl"])
            raise SettingsError(f"Cannot read {source}. Save it as one of {kinds}.")
    return absolute_path


def _normalize_url(source: str) -> str:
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


def read_outcomes(
    source: str, settings: Settings, known: Mapping[str, Json], stop: Event
) -> Iterator[Outcome]:
    """Yield an outcome for each page. `known` has the stamps of the pages that are indexed.

    Raises `ToolrouterError` if the source as a whole cannot be read.
    """
    if is_address(source):
        from toolrouter.ingest.crawl.crawler import crawl

        yield from crawl(source, settings, known, stop)
    elif _is_jsonl(source):
        from toolrouter.ingest.page_input import read_jsonl

        yield from read_jsonl(Path(source), settings, known)
    else:
        from toolrouter.ingest.folder import read_folder

        if source == DEMO:
            as_served = {"public_url": "", "url_style": "bare", "include": [], "exclude": []}
            source, settings = str(toolrouter_web.DEMO), settings.model_copy(update=as_served)
        yield from read_folder(Path(os.path.realpath(source)), settings, known)


def _is_jsonl(source: str) -> bool:
    """JSON Lines is read only when named as a source. In a folder it may be a log or an export."""
    return source.lower().endswith((".jsonl", ".ndjson"))


def with_audience(page: Page, settings: Settings) -> Page:
    """Set `private` on a page that was just read, as the index would set it."""
    return replace(page, private=Rules.of(settings).needs_login(page.url, page.private))
