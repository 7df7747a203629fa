"""Every setting, and how they are loaded."""

import logging
import os
import re
import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_origin

import orjson
from pydantic import PrivateAttr, ValidationError

from toolrouter.config.actions import ActionSettings
from toolrouter.config.base import suggest
from toolrouter.config.data_folder import default_folder
from toolrouter.config.groups import (
    Answers,
    Console,
    Core,
    Models,
    Operations,
    PersonalSettings,
    Search,
    Sources,
)
from toolrouter.errors import SettingsError

SECTIONS = (
    Core,
    Sources,
    Search,
    Answers,
    Models,
    Console,
    ActionSettings,
    PersonalSettings,
    Operations,
)
PREFIX = "TOOLROUTER_"
# It sets these, and `NAME_PORT=tcp://…`, for a Service whose name starts like ours.
_KUBERNETES = re.compile(r"_SERVICE_(HOST|PORT)|_PORT_\d+_")
_PATHS = ("sources", "tools", "allowed_folders", "languages", "model", "embedder", "reranker")
log = logging.getLogger(__name__)


@dataclass
class Run:
    """What a run knows of its settings, beyond their values."""

    whole_list: bool = True  # `sources` is all that the index is to have, as in a settings file.
    default_data: bool = False  # Nobody named `data`, so it may be moved out of a source.
    aside: Path | None = None  # The folder of an index for this run alone.
    chosen: dict[str, dict[str, Any]] | None = None  # Sources that a command has settled.


class Settings(
    Core, Sources, Search, Answers, Models, Console, ActionSettings, PersonalSettings, Operations
):
    config: Path | None = None
    """The settings file, if it is not `toolrouter.toml`."""

    _run: Run = PrivateAttr(default_factory=Run)

    @property
    def run(self) -> Run:
        return self._run


def is_list(name: str) -> bool:
    return get_origin(Settings.model_fields[name].annotation) is list


def load(**given: Any) -> Settings:
    """Settle every setting. A value of None counts as not given."""
    given = {name: value for name, value in given.items() if value is not None}
    environment = _environment()
    named = given.get("config") or environment.get("config")
    file = Path(named or "toolrouter.toml")
    layers = {"the arguments": given, "the environment": environment}
    if named or file.exists():
        layers[str(file)] = _file(file) | {"config": file}

    values: dict[str, Any] = {}
    where: dict[str, str] = {}
    for place, layer in reversed(layers.items()):
        for name, value in layer.items():
            if name not in Settings.model_fields:
                hint = suggest(name, Settings.model_fields)
                raise SettingsError(f"Unknown setting `{name}` in {place}. {hint}")
            if is_list(name):
                items = value if isinstance(value, list | tuple) else [value]
                value = [str(item) if isinstance(item, Path) else item for item in items]
            values[name], where[name] = value, place
    try:
        settings = Settings(**values)
    except ValidationError as exc:
        problem = exc.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        place = where.get(key.partition(".")[0], "the settings")
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise SettingsError(f"Cannot use `{key}` in {place}: {message}.") from exc
    if "data" not in values:
        settings.data, settings.run.default_data = default_folder(settings.sources), True
    return settings


def _environment() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for variable, value in os.environ.items():
        if not variable.startswith(PREFIX) or not value:
            continue
        if value.startswith(("tcp://", "udp://")) or _KUBERNETES.search(variable):
            continue
        name = variable.removeprefix(PREFIX).lower()
        if name in Settings.model_fields:
            values[name] = _split(variable, value) if is_list(name) else value
        elif get_close_matches(name, Settings.model_fields, cutoff=0.8):
            values[name] = value  # A misspelling, which `load` reports.
        else:
            log.warning("%s is not a setting, and is ignored.", variable)
    return values


def _split(variable: str, value: str) -> Any:
    if not value.startswith("["):
        return [item.strip() for item in value.split(",") if item.strip()]
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError as exc:
        raise SettingsError(f"Cannot read {variable}. Use a JSON list, or commas.") from exc


def _file(file: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as exc:
        raise SettingsError(f"Cannot read {file}: it is not UTF-8. Save it as UTF-8.") from exc
    except (OSError, ValueError) as exc:
        raise SettingsError(
            f"Cannot read {file}: {exc}. Correct it, or name another file with --config."
        ) from exc

    def beside(value: Any, name: str) -> Any:
        """A path in the file is relative to the file, wherever the command runs."""
        if isinstance(value, list):
            return [beside(item, name) for item in value]
        if not isinstance(value, str) or not value or "://" in value:
            return value
        path = file.parent / os.path.expanduser(value)
        is_name = value in ("auto", "none") or (name == "tools" and not value.endswith(".py"))
        return str(path) if name == "sources" or (path.exists() and not is_name) else value

    if isinstance(values.get("data"), str):
        values["data"] = file.parent / Path(values["data"]).expanduser()
    paths = {name: beside(values[name], name) for name in _PATHS if name in values}
    return values | paths
