"""Loading the Python files and installed tools that the `tools` setting names."""

import importlib.util
import sys
import traceback
from dataclasses import replace
from functools import partial, wraps
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from toolrouter.config import suggest
from toolrouter.errors import SettingsError
from toolrouter.tools.tool import MARK, SEARCH, Tool, tool


def load_tools(names: list[str]) -> list[Tool]:
    """The tools of each Python file or entry point."""
    installed = entry_points(group="toolrouter.tools")
    tools = []
    for name in dict.fromkeys(names):
        if name not in (SEARCH, "none"):
            tools += _load(name, installed)
    return tools


def as_tool(function: Any) -> Tool:
    """Convert a function, with or without `@tool`, to a `Tool`. A `Tool` is returned as it is."""
    try:
        if not isinstance(function, Tool) and not hasattr(function, MARK):
            # `@tool` sets an attribute, which a bound method does not allow, so it gets a wrapper.
            function = tool(wraps(function)(partial(function)))
        return _tools_in(function)[0]
    except (TypeError, AttributeError) as exc:
        raise SettingsError(
            f"Cannot use {function!r} in `tools`: {exc}. Give a function, a Tool, a name or a path."
        ) from exc


def _load(name: str, installed: EntryPoints) -> list[Tool]:
    is_file = name.endswith(".py")
    if not is_file and name not in installed.names:
        raise SettingsError(
            f"No installed tool is called `{name}`. {suggest(name, installed.names)} "
            f"`tools` takes the path of a .py file, or: {', '.join(sorted(installed.names))}."
        )
    try:
        tools = _tools_in(_import_file(Path(name)) if is_file else installed[name].load())
    except (Exception, SystemExit) as exc:
        raise SettingsError(
            f"Cannot load tools from {_error_location(name, exc)}: "
            f"{type(exc).__name__}: {exc}. Correct it, or take it out of `tools`."
        ) from exc
    if not tools:
        raise SettingsError(
            f"{name} offers no tool. Mark a function with @tool, or list a Tool in TOOLS."
        )
    if not is_file and installed[name].module.startswith("toolrouter_tools."):
        return [replace(bundled, _builtin=not bundled.personal) for bundled in tools]
    return tools


def _error_location(name: str, error: BaseException) -> str:
    """The file's name, with the last of its lines that the traceback passes through."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if Path(frame.filename) == Path(name).resolve():
            return f"{name}, line {frame.lineno}"
    return name


def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"toolrouter_user_{path.stem}", path.resolve())
    assert spec and spec.loader  # Any path that ends in .py has both.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Let the file import modules from its own folder, as it could when run as a script.
    folder = str(path.resolve().parent)
    if folder not in sys.path:
        sys.path.append(folder)
    spec.loader.exec_module(module)
    return module


def _tools_in(source: object) -> list[Tool]:
    """The distinct tools of a module, a list, a `Tool` or a function marked with `@tool`."""
    if isinstance(source, ModuleType):
        members = vars(source).values()
        marked = [member for member in members if isinstance(getattr(member, MARK, None), Tool)]
        source = [*marked, *getattr(source, "TOOLS", ())]
    tools = {}
    for item in source if isinstance(source, list) else [source]:
        found = getattr(item, MARK, item)
        if not isinstance(found, Tool):
            raise TypeError(f"{found!r} is neither a Tool nor marked with @tool")
        tools[id(found)] = found
    return list(tools.values())
