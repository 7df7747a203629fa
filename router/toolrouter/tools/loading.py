"""Finding the tools that the `tools` setting names."""

import importlib.util
import sys
import traceback
from dataclasses import replace
from functools import partial, wraps
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from toolrouter.config import suggest
from toolrouter.errors import SettingsError
from toolrouter.tools.tool import MARK, Tool, tool


def load_tools(names: list[str]) -> list[Tool]:
    """The tools of each Python file or installed name."""
    installed = entry_points(group="toolrouter.tools")
    tools = []
    for name in dict.fromkeys(names):
        if name in ("kb_search", "none"):
            continue
        if name not in installed.names and not name.endswith(".py"):
            raise SettingsError(
                f"No installed tool is called `{name}`. {suggest(name, installed.names)} "
                f"`tools` takes the path of a .py file, or: {', '.join(sorted(installed.names))}."
            )
        try:
            found = _offered(
                _import(Path(name)) if name.endswith(".py") else installed[name].load()
            )
        except (Exception, SystemExit) as exc:
            frames = traceback.extract_tb(exc.__traceback__)
            lines = [
                f", line {f.lineno}" for f in frames if Path(f.filename) == Path(name).resolve()
            ]
            raise SettingsError(
                f"Cannot load tools from {name}{lines[-1] if lines else ''}: "
                f"{type(exc).__name__}: {exc}. Correct it, or take it out of `tools`."
            ) from exc
        if not found:
            raise SettingsError(
                f"{name} offers no tool. Mark a function with @tool, or list a Tool in TOOLS."
            )
        if name in installed.names and installed[name].module.startswith("toolrouter_tools."):
            found = [replace(each, _builtin=not each.personal) for each in found]
        tools += found
    return tools


def as_tool(thing: Any) -> Tool:
    """A `Tool`, or a function with or without `@tool`."""
    try:
        if not isinstance(thing, Tool) and not hasattr(thing, MARK):
            thing = tool(wraps(thing)(partial(thing)))  # A method cannot be marked itself.
        return _offered(thing)[0]
    except (TypeError, AttributeError) as exc:
        raise SettingsError(
            f"Cannot use {thing!r} in `tools`: {exc}. Give a function, a Tool, a name or a path."
        ) from exc


def _import(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"toolrouter_user_{path.stem}", path.resolve())
    assert spec and spec.loader  # Any path that ends in .py has both.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # A tools file imports its neighbours, as it would when run as a script.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    spec.loader.exec_module(module)
    return module


def _offered(thing: object) -> list[Tool]:
    if isinstance(thing, ModuleType):
        marked = [each for each in vars(thing).values() if isinstance(getattr(each, MARK, 0), Tool)]
        thing = [*marked, *getattr(thing, "TOOLS", ())]
    things = thing if isinstance(thing, list) else [thing]
    every: list[Any] = [getattr(each, MARK, each) for each in things]
    if strangers := [each for each in every if not isinstance(each, Tool)]:
        raise TypeError(f"{strangers[0]!r} is neither a Tool nor marked with @tool")
    return list({id(each): each for each in every}.values())
