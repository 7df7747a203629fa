"""The `Settings` class, and loading it from arguments, the environment and the settings file."""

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
    AnswerSettings,
    ConsoleSettings,
    ModelSettings,
    OperationsSettings,
    PersonalSettings,
    SearchSettings,
    ServiceSettings,
    SourceSettings,
)
from toolrouter.errors import SettingsError

_PREFIX = "TOOLROUTER_"
# Kubernetes sets such variables, and `TOOLROUTER_PORT=tcp://…`, for a Service named toolrouter.
_KUBERNETES_VARIABLE = re.compile(r"_SERVICE_(HOST|PORT)|_PORT_\d+_")
# Settings that hold either a name or a path.
_MAY_BE_PATHS = {"tools", "allowed_folders", "languages", "model", "embedder", "reranker"}
log = logging.getLogger(__name__)


@dataclass
class RunState:
    """What the running command has worked out about its sources and its data folder."""

    # `sources` lists every source that the index should have, as in a settings file.
    whole_list: bool = True
    # `data` was not set, so the folder may be moved out of a source.
    default_data: bool = False
    # The folder of a separate index, used in place of the stored one so as not to change it.
    aside: Path | None = None
    # The sources to index, each with its options, once the command has chosen them.
    chosen: dict[str, dict[str, Any]] | None = None


class Settings(
    ServiceSettings,
    SourceSettings,
    SearchSettings,
    AnswerSettings,
    ModelSettings,
    ConsoleSettings,
    ActionSettings,
    PersonalSettings,
    OperationsSettings,
):
    config: Path | None = None
    """The settings file, if it is not `toolrouter.toml`."""

    _run: RunState = PrivateAttr(default_factory=RunState)

    @property
    def run(self) -> RunState:
        return self._run


def is_list(name: str) -> bool:
    return get_origin(Settings.model_fields[name].annotation) is list


def load(**arguments: Any) -> Settings:
    """Load the settings. Arguments override the environment, which overrides the file.

    An argument of None counts as not given.
    """
    arguments = {name: value for name, value in arguments.items() if value is not None}
    environment = _read_environment()
    named_file = arguments.get("config") or environment.get("config")
    file = Path(named_file or "toolrouter.toml")
    from_file = _read_file(file) if named_file or file.exists() else {}
    layers = [(file, from_file), ("the environment", environment), ("the arguments", arguments)]

    values: dict[str, Any] = {}
    set_in = {}  # For error messages.
    for place, layer in layers:
        for name, value in layer.items():
            if name not in Settings.model_fields:
                hint = suggest(name, Settings.model_fields)
                raise SettingsError(f"Unknown setting `{name}` in {place}. {hint}")
            values[name] = _as_list(value) if is_list(name) else value
            set_in[name] = place
    try:
        settings = Settings(**values)
    except ValidationError as exc:
        problem = exc.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        place = set_in.get(key.partition(".")[0], "the settings")
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise SettingsError(f"Cannot use `{key}` in {place}: {message}.") from exc
    if "data" not in values:
        settings.data = default_folder(settings.sources)
        settings.run.default_data = True
    return settings


def _as_list(value: Any) -> list[Any]:
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if isinstance(item, Path) else item for item in items]


def _read_environment() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for variable, value in os.environ.items():
        if not variable.startswith(_PREFIX) or not value:
            continue
        if value.startswith(("tcp://", "udp://")) or _KUBERNETES_VARIABLE.search(variable):
            continue
        name = variable.removeprefix(_PREFIX).lower()
        if name in Settings.model_fields:
            values[name] = _parse_list(variable, value) if is_list(name) else value
        elif get_close_matches(name, Settings.model_fields, cutoff=0.8):
            values[name] = value  # A misspelling, which `load` reports.
        else:
            log.warning("%s is not a setting, and is ignored.", variable)
    return values


def _parse_list(variable: str, value: str) -> Any:
    if not value.startswith("["):
        return [item.strip() for item in value.split(",") if item.strip()]
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError as exc:
        raise SettingsError(f"Cannot read {variable}. Use a JSON list, or commas.") from exc


def _read_file(file: Path) -> dict[str, Any]:
    """Read a settings file. Its paths are relative to it, wherever the command runs."""
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as exc:
        raise SettingsError(f"Cannot read {file}: it is not UTF-8. Save it as UTF-8.") from exc
    except (OSError, ValueError) as exc:
        raise SettingsError(
            f"Cannot read {file}: {exc}. Correct it, or name another file with --config."
        ) from exc
    if isinstance(values.get("data"), str):
        values["data"] = file.parent / Path(values["data"]).expanduser()
    for name in values.keys() & {"sources", *_MAY_BE_PATHS}:
        values[name] = _resolve_paths(name, values[name], file.parent)
    return values | {"config": file}


def _resolve_paths(setting: str, value: Any, folder: Path) -> Any:
    """Resolve a path, or a list of them, against the folder. Names and URLs stay as they are."""
    if isinstance(value, list):
        return [_resolve_paths(setting, item, folder) for item in value]
    if not isinstance(value, str) or not value or "://" in value:
        return value
    path = folder / os.path.expanduser(value)
    is_name = value in ("auto", "none") or (setting == "tools" and not value.endswith(".py"))
    if setting == "sources" or (path.exists() and not is_name):
        return str(path)
    return value
