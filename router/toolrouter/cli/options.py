"""Every setting as a flag."""

import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel

from toolrouter.config import SECTIONS, Settings, is_list, load

Command = Callable[..., None]
HELP_ALL = "--help-all"
_READING = ("include", "exclude", "public_url")
_ANSWERING = ("model", "model_url", "tools")
# The settings that a command's `--help` shows, beside `data` and `config`. It takes them all.
_SHOWN = {
    "serve": ("host", "port", "origins", "admin_token", *_READING, *_ANSWERING),
    "index": (*_READING, "url_style", "max_pages"),
    "ask": ("sources", *_ANSWERING),
    "chat": ("sources", *_ANSWERING, "memory"),
    "search": ("sources", "embedder"),
    "extract": ("sources", "public_url", "url_style"),
    "evaluate": _ANSWERING,
    "mcp": _READING,
}
Sources = Annotated[
    list[str] | None, typer.Argument(help="Folders, files or addresses.", show_default=False)
]
Replace = Annotated[
    bool, typer.Option("--replace", help="Remove the stored sources that are not named here.")
]


def with_settings(command: Command) -> Command:
    """Give a command the settings' flags, and call it with `settings` first.

    A parameter of its own that is named like a setting, such as `sources`, adds to that flag.
    """
    own = dict(list(inspect.signature(command).parameters.items())[1:])
    flags = {f"setting_{name}": name for name in Settings.model_fields if _is_flag(name)}

    def run(**given: Any) -> None:
        values = {name: given.pop(key) or None for key, name in flags.items()}
        for name in given.keys() & values.keys():
            values[name] = [*(given[name] or ()), *(values[name] or ())] or None
        settings = load(**values)
        settings.run.whole_list = not values["sources"] or given.get("replace", False)
        command(settings, **given)

    shown = {"data", "config", *_SHOWN.get(command.__name__, ())}
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own.values()]
    parameters += [_flag(key, name, name in shown) for key, name in flags.items()]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def _is_flag(name: str) -> bool:
    """Tables, such as the declarations of HTTP tools, belong in the file."""
    kind = Settings.model_fields[name].annotation
    parts = (kind, *get_args(kind))
    return not any(
        get_origin(part) is dict
        or part == list[list[str]]
        or (isinstance(part, type) and issubclass(part, BaseModel))
        for part in parts
    )


def _flag(key: str, name: str, is_shown: bool) -> inspect.Parameter:
    field = Settings.model_fields[name]
    section = next((each.__doc__ for each in SECTIONS if name in each.model_fields), "Service")
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    if field.annotation is bool:
        choices = ("on", "off")
    option = typer.Option(
        "--" + name.replace("_", "-"),
        help=" ".join((field.description or "").split()),
        metavar="|".join(choices) or "VALUE",
        rich_help_panel=section if HELP_ALL in sys.argv else "Settings",
        hidden=not (is_shown or HELP_ALL in sys.argv),
        show_default=False,
    )
    kind = Annotated[list[str] | None, option] if is_list(name) else Annotated[str | None, option]
    return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
