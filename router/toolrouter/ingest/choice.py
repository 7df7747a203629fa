"""Choosing an index's sources and their options, from those stored and those named now.

Nothing here writes to an index, so a refusal leaves it as it was.
"""

import hashlib
import logging
import os
import shlex
import shutil
import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import orjson
from filelock import BaseFileLock, FileLock

from toolrouter.config import Settings
from toolrouter.config.data_folder import absolute, keep_out_of, lies_in
from toolrouter.errors import SettingsError
from toolrouter.events import Json
from toolrouter.ingest.sources import is_same, normalize_source
from toolrouter.search.patterns import as_site_path
from toolrouter.search.visibility import DEMO
from toolrouter.storage.store import finish_restoring

Choice = dict[str, Json]  # Each source, with its options.
_FILTERS = ("include", "exclude")  # Kept across runs, since losing one would publish pages.
OPTIONS = {*_FILTERS, "public_url", "url_style", "max_pages", "max_page_mb", "crawl_delay"}
OPTIONS |= {"render", "login_headers", "public_sources"}
_ADDED = "added"  # Marks a source of `index --add`, which stays without being named again.
_TRIAL_INDEX_SECONDS = 7 * 86_400
log = logging.getLogger(__name__)


@dataclass
class Stored:
    """The sources that an index holds: their options, and which of them have pages."""

    sources: Choice = field(default_factory=dict)
    with_pages: set[str] = field(default_factory=set)

    @property
    def own(self) -> Choice:
        """The sources other than the demo."""
        return {source: options for source, options in self.sources.items() if source != DEMO}


def read_stored(folder: Path) -> Stored:
    stored, address = Stored(), (folder / "toolrouter.db").absolute().as_uri() + "?mode=rw"
    finish_restoring(folder)
    # A file that is missing holds nothing, and one that is damaged is reported when it is opened.
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, 60, uri=True)) as db:
        rows = db.execute("SELECT source, options FROM refreshes WHERE options != ''")
        stored.sources = {source: orjson.loads(options) for source, options in rows}
        stored.with_pages = {name for (name,) in db.execute("SELECT DISTINCT source FROM pages")}
    if DEMO in stored.with_pages:
        stored.sources[DEMO] = {}
    return stored


def serving_lock(folder: Path) -> BaseFileLock:
    """Held by one of the processes that answer from an index."""
    return FileLock(folder / "serving.lock", timeout=0, thread_local=False)


def is_served(folder: Path) -> bool:
    if (folder / "toolrouter.db").exists():
        try:
            with serving_lock(folder):
                pass
        except OSError as exc:
            return isinstance(exc, TimeoutError)
    return False


def choose(
    settings: Settings, stored: Stored, add: bool = False, lift: Sequence[str] = ()
) -> Choice:
    """The sources that the settings ask for, each with its stored and newly stated options.

    `add` also keeps the stored sources that are not named. `lift` lists patterns to remove.
    """
    if settings.demo and not settings.sources:
        return {DEMO: {}}
    own = stored.own
    named = [normalize_source(source, own) for source in settings.sources]
    if not settings.run.whole_list:
        _refuse_shell_expanded_patterns(settings.exclude, named, own)
    resets_options = bool(named) and settings.run.whole_list
    others = {name: own[name] for name in own if not any(is_same(name, new) for new in named)}
    staying = {
        name: own[name] for name in others if add or (_ADDED in own[name] and not resets_options)
    }
    new = _inherited_filters([own[name] for name in others.keys() - staying])
    if add:
        new[_ADDED] = True
    stated = settings.model_dump(include=OPTIONS & settings.model_fields_set)

    chosen: Choice = {}
    for source in named or own:
        before = next((own[name] for name in own if is_same(name, source)), new)
        options = {
            key: before[key] for key in before if key in _FILTERS or not resets_options
        } | stated
        options["exclude"] = [*before.get("exclude", ()), *settings.exclude]
        for key in _FILTERS:
            patterns = {as_site_path(pattern, source) for pattern in options.pop(key, ())}
            if patterns := patterns - {as_site_path(pattern, source) for pattern in lift}:
                options[key] = sorted(patterns)
        chosen[source] = options
    return staying | chosen


def _inherited_filters(replaced: list[Json]) -> Json:
    """The filters of the replaced sources, so that a moved site still excludes the same pages."""
    keys = _FILTERS if all("include" in options for options in replaced) else ("exclude",)
    return {key: [pattern for old in replaced for pattern in old.get(key, ())] for key in keys}


def _refuse_shell_expanded_patterns(exclude: list[str], named: list[str], stored: Choice) -> None:
    """Refuse an unquoted `--exclude staff/*`, which a shell turns into a pattern and sources."""
    folders = {absolute(Path(path)).parent for path in exclude if os.path.lexists(path)}
    for source in named:
        is_nested = any(Path(other) in Path(source).parents for other in named)
        if is_nested and Path(source).parent in folders and source not in stored:
            raise SettingsError(
                f"{source} is named as a source, beside a path that is excluded. To exclude it, "
                "give each path its own --exclude, or put a pattern with * in quotation marks. "
                "To publish it, add it afterwards with `toolrouter index --add`."
            )


def differs(chosen: Choice, stored: Stored) -> bool:
    def comparable(options: Json) -> Json:
        return options | {key: set(options.get(key, ())) for key in _FILTERS}

    return len(chosen) != len(stored.sources) or not all(
        any(
            is_same(source, name) and comparable(options) == comparable(kept)
            for name, kept in stored.sources.items()
        )
        for source, options in chosen.items()
    )


def has_tools(settings: Settings) -> bool:
    """Whether the owner has named tools. A handover alone gives nothing to answer from."""
    declares_tools = bool(settings.http or settings.openapi or settings.mcp)
    return declares_tools or "tools" in settings.model_fields_set


def offer_demo(settings: Settings) -> None:
    """Turn the demo on if nothing in the settings or the index points to a real site."""
    has_no_site = not (
        settings.sources or settings.origins or settings.is_personal or has_tools(settings)
    )
    if has_no_site and "demo" not in settings.model_fields_set:
        stored = read_stored(settings.data)
        settings.demo = not (stored.own or stored.with_pages - {DEMO})


def prepare_to_serve(settings: Settings) -> None:
    """Refuse to change what another process is serving, and choose the data folder."""
    stored = read_stored(settings.data)
    chosen = choose(settings, stored)
    if differs(chosen, stored) and settings.refresh_minutes and is_served(settings.data):
        raise SettingsError(
            f"Another process answers from {settings.data}, with other sources or options. "
            "To run beside it, give this one a folder of its own with --data. "
            "To change what it serves, use `toolrouter index`."
        )
    place_data(settings, chosen)


def prepare_read_only(settings: Settings) -> None:
    """Prepare a read-only command. If it names other sources, they get a temporary index."""
    offer_demo(settings)
    stored = read_stored(settings.data)
    chosen = choose(settings, stored)
    place_data(settings, stored.own if settings.data.exists() else chosen)
    # Sources from the settings may fill an empty main index. Arguments may be a one-off trial.
    is_first = settings.sources and settings.run.whole_list and not stored.sources
    if not differs(chosen, stored):
        settings.run.chosen = stored.sources
        return
    if is_first and not is_served(settings.data):
        return
    name = hashlib.sha256(orjson.dumps(chosen, option=orjson.OPT_SORT_KEYS)).hexdigest()[:12]
    settings.run.aside, settings.run.chosen = settings.data / "aside" / name, chosen
    settings.refresh_minutes = settings.refresh_minutes or 60
    for file in settings.data.glob("aside/*/toolrouter.db"):
        if file.stat().st_mtime < time.time() - _TRIAL_INDEX_SECONDS and not is_served(file.parent):
            shutil.rmtree(file.parent, ignore_errors=True)


def place_data(settings: Settings, sources: Iterable[str]) -> None:
    """Keep the default data folder outside the sources. Warn if the owner's choice is inside."""
    folders = [source for source in sources if os.path.isabs(source)]
    if settings.run.default_data:
        settings.data = keep_out_of(folders, settings.data)
    elif lies_in(settings.data, folders):
        log.warning("%s lies in a source. See that no web server publishes it.", settings.data)


def refuse_to_drop(settings: Settings, stored: Stored, chosen: Choice, command: str) -> None:
    """Refuse arguments that leave out a stored source: they were likely meant to add one."""
    indexed = (
        stored.own.keys() if is_served(settings.data) else stored.own.keys() & stored.with_pages
    )
    dropped = sorted(name for name in indexed if not any(is_same(name, kept) for kept in chosen))
    if not dropped or (settings.sources and settings.run.whole_list):
        return
    typed = shlex.join(settings.sources) or "--demo on"
    new = [source for source in chosen if source not in stored.own]
    commands = {
        "to go on with what it holds": command,
        "to add to it": f"index {typed} --add",
        "to replace it": f"{command} {typed} --replace",
        "to keep the two apart": f"{command} {typed} --data OTHER_FOLDER",
    }
    if all(any(source.startswith(name.rstrip("/") + "/") for name in indexed) for source in new):
        del commands["to add to it"]  # It is there already, and a refresh updates it.
    if not settings.sources:
        commands.pop("to add to it", None)
        del commands["to replace it"]
    lines = [f"  {purpose}: toolrouter {line}" for purpose, line in commands.items()]
    raise SettingsError(
        f"The index in {settings.data} holds {', '.join(dropped)}, which this would remove. "
        "Nothing was changed. Run one of these:\n" + "\n".join(lines)
    )
