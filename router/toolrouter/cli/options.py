"""The options that commands share, including a flag for every setting."""

import inspect
import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from toolrouter.config import Settings, is_list, load
from toolrouter.config.base import Group

Command = Callable[..., None]
HELP_ALL = "--help-all"
_SOURCE_FLAGS = ("include", "exclude", "public_url")
_MODEL_FLAGS = ("model", "model_url", "tools")
# The settings that a command's `--help` shows, besides `data` and `config`. It accepts them all.
_SHOWN = {
    "serve": ("host", "port", "origins", "admin_token", *_SOURCE_FLAGS, *_MODEL_FLAGS),
    "index": (*_SOURCE_FLAGS, "url_style", "max_pages"),
    "ask": ("sources", *_MODEL_FLAGS),
    "chat": ("sources", *_MODEL_FLAGS, "memory"),
    "search": ("sources", "embedder"),
    "extract": ("sources", "public_url", "url_style"),
    "evaluate": _MODEL_FLAGS,
    "mcp": _SOURCE_FLAGS,
}
Sources = Annotated[
    list[str] | None, typer.Argument(help="Folders, files or addresses.", show_default=False)
]
Replace = Annotated[
    bool, typer.Option("--replace", help="Remove the stored sources that are not named here.")
]


def with_settings(command: Command) -> Command:
    """Add a flag for every setting to a command, and pass it `Settings` as its first argument.

    Typer builds a command from its signature, so the wrapper is given one with the flags added.
    """
    names = [name for name in Settings.model_fields if _has_flag(name)]

    def run(**arguments: Any) -> None:
        values = {name: arguments.pop(f"setting_{name}") or None for name in names}
        if positional := arguments.get("sources"):
            values["sources"] = [*positional, *(values["sources"] or ())]
        settings = load(**values)
        settings.run.whole_list = not values["sources"] or arguments.get("replace", False)
        command(settings, **arguments)

    _, *own = inspect.signature(command).parameters.values()
    shown = {"data", "config", *_SHOWN.get(command.__name__, ())}
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]
    parameters += [_flag(name, name in shown) for name in names]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def _has_flag(name: str) -> bool:
    """Tables and nested lists can be given only in the settings file."""
    annotation = Settings.model_fields[name].annotation
    return get_origin(annotation) is not dict and annotation != list[list[str]]


def _flag(name: str, is_shown: bool) -> inspect.Parameter:
    """Build a setting's flag. It takes strings, which `load` converts and validates."""
    field, shows_all = Settings.model_fields[name], HELP_ALL in sys.argv
    metavar = "on|off" if field.annotation is bool else "VALUE"
    if get_origin(field.annotation) is Literal:
        metavar = "|".join(get_args(field.annotation))
    option = typer.Option(
        "--" + name.replace("_", "-"),
        help=" ".join((field.description or "").split()),
        metavar=metavar,
        rich_help_panel=_heading(name) if shows_all else "Settings",
        hidden=not (is_shown or shows_all),
        show_default=False,
    )
    kind = Annotated[list[str] | None, option] if is_list(name) else Annotated[str | None, option]
    return inspect.Parameter(
        f"setting_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind
    )


def _heading(name: str) -> str | None:
    """The docstring of the group that defines this setting."""
    for group in Settings.__bases__:
        if issubclass(group, Group) and name in group.model_fields:
            return group.__doc__
    return "Service"
