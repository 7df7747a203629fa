"""The description of what a site publishes, and the reading of its configuration files."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import orjson
import yaml
from pathspec import GitIgnoreSpec
from protego import Protego

from toolrouter.decoding import decode
from toolrouter.errors import SettingsError
from toolrouter.ingest.formats.front_matter import Matter, first, flatten, nested
from toolrouter.ingest.formats.templates import render_template
from toolrouter.ingest.outcomes import USER_AGENT

_ASSIGNMENT = re.compile(
    r"""\b(\w+)["']? *[:=]\s*(\[(?:"[^"]*"|'[^']*'|[^\[\]"'])*+\]|"[^"\n]*"|'[^'\n]*'|\w+)"""
)


@dataclass
class Site:
    """Paths are relative to `root`, and patterns are written as in .gitignore."""

    root: Path
    generator: str = ""
    folders: dict[str, str] = field(default_factory=lambda: {"": ""})  # Each with its URL prefix.
    static: tuple[str, ...] = ()  # Folders whose files are copied as they are.
    exclude: list[str] = field(default_factory=list)
    exclude_expressions: list[str] = field(default_factory=list)
    defaults: list[tuple[GitIgnoreSpec, Matter]] = field(default_factory=list)  # Front matter.
    waived: frozenset[str] = frozenset()  # Rules on front matter that this build ignores.
    variables: Matter = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)  # As the navigation gives them.
    url_style: str = "auto"
    includes: list[Path] = field(default_factory=list)  # Where included files are sought.
    base: str = ""  # The path at which the site is published.
    mount: str = ""  # Its folder, if it lies within another site.
    is_built: bool = False  # `root` is a generator's output, and all that is read.
    unbuilt: str = ""  # The generator's name, if that output is missing.

    @cached_property
    def robots(self) -> Protego:
        """The site's robots.txt, unless it forbids everything, as that of a staging copy does."""
        files = [self.root / folder / "robots.txt" for folder in (*self.static, *self.folders)]
        rules = Protego.parse("\n".join(map(read_utf8, files)))
        return rules if rules.can_fetch("/", USER_AGENT) else Protego.parse("")

    @cached_property
    def _excluded(self) -> GitIgnoreSpec:
        return compile_patterns(f"the configuration in {self.root}", self.exclude)

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def title_of(self, path: Path) -> str:
        """The title under which the site's navigation links to this file, if it does."""
        return self.titles.get(self.name_of(path), "") if self.titles else ""

    def folder_of(self, name: str) -> str | None:
        """The innermost published folder that holds this file."""
        for folder in sorted([*self.folders, *self.static], key=len, reverse=True):
            if not folder or f"{name}/".startswith(f"{folder}/"):
                return folder
        return None

    def leads_to_pages(self, folder: Path) -> bool:
        own = (*self.folders, *self.static)
        return any((self.root / name).is_relative_to(folder) for name in own)

    def refusal(self, path: Path, slash: str) -> str:
        """Why the build leaves this out, or nothing. `slash` is "/" for a folder."""
        if slash and self.leads_to_pages(path):
            return ""
        reason = f"is not published by {self.generator}" if self.generator else "is a partial"
        if not path.is_relative_to(self.root):
            return (
                reason
                if self.generator
                else f"lies outside {self.root.name}/, which holds the site"
            )
        name = self.name_of(path)
        folder = self.folder_of(name)
        is_matched = any(re.search(regex, f"/{name}") for regex in self.exclude_expressions)
        is_excluded = folder not in self.static and self._excluded.match_file(name + slash)
        return reason if folder is None or is_matched or is_excluded else ""

    def waived_for(self, path: Path) -> frozenset[str]:
        """Jekyll holds back the future posts of its collections, and builds any other page."""
        is_page = self.generator == "Jekyll" and not re.search("(?:^|/)_", self.name_of(path))
        return self.waived | {"future"} if is_page else self.waived

    def render(self, body: str, matter: Matter) -> str:
        """Run a page's template tags, as far as the site's and the page's variables allow."""
        variables = self.variables | {f"page.{key}": value for key, value in matter.items()}
        return render_template(body, variables, within_code=self.generator == "Jekyll")

    def inherit(self, pattern: str, matter: Matter, *exceptions: str) -> None:
        spec = compile_patterns(f"the defaults in {self.root}", [pattern, *exceptions])
        self.defaults.append((spec, matter))

    def inherited(self, path: Path) -> Matter:
        name = self.name_of(path)
        matching = (matter for spec, matter in self.defaults if spec.match_file(name))
        return {key: value for matter in matching for key, value in matter.items()}

    def cascade(self, folder: str, matter: Matter, names: str = "*") -> None:
        """Hugo's `cascade` is one table or a list of them, each perhaps with a target."""
        cascade = nested(matter, "cascade")
        for table in as_tables(cascade) or [cascade]:
            if target := first(table, "_target.path", "target.path").lstrip("/"):
                for content in self.folders:
                    for name in (target, f"{target}.*"):
                        self.inherit(f"/{content}/{name}", table)
            elif table:
                self.inherit(names if folder == "." else f"/{folder}/**/{names}", table)


def as_tables(matter: Matter) -> list[Matter]:
    numbers = dict.fromkeys(key.partition(".")[0] for key in matter)
    return [nested(matter, number) for number in numbers if number.isdigit()]


def read_config(file: Path, inherits: bool = True) -> Matter:
    text = read_utf8(file)
    try:
        match file.suffix:
            case ".toml":
                values = tomllib.loads(text)
            case ".json":
                values = orjson.loads(text)
            case ".yml" | ".yaml":
                values = yaml.load(text, yaml.BaseLoader) or {}  # BaseLoader ignores unknown tags.
            case _:
                values = _values_in_code(text)
        if not isinstance(values, dict):
            raise ValueError("it holds no keys and values")
        if file.parent.name == "_default" and file.stem not in ("hugo", "config"):
            values = {file.stem: values}
        config = flatten({key: _split_lines(value) for key, value in values.items()})
    except (ValueError, yaml.YAMLError, RecursionError) as exc:
        raise config_error(file, exc) from exc
    if inherits and "inherit" in config:  # MkDocs
        return read_config(file.parent / config["inherit"], inherits=False) | config
    return config


def _split_lines(value: object) -> object:
    return value.splitlines() if isinstance(value, str) and "\n" in value.strip() else value


def _values_in_code(text: str) -> dict[str, str | list[str]]:
    values: dict[str, str | list[str]] = {}
    for key, value in _ASSIGNMENT.findall(
        re.sub(r"(?m)(?:^|\s)(?://|#) .*|^\s*(?://|#).*", "", text)
    ):
        strings = [quoted[1:-1] for quoted in re.findall(r""""[^"]*"|'[^']*'""", value)]
        if value[0] == "[":
            values[key] = [*values.get(key, []), *strings]
        elif strings or value.lower() in ("true", "false"):
            values.setdefault(key, value.strip("\"'"))
    return values


def read_utf8(file: Path) -> str:
    """The text of an ignore file or a configuration, in UTF-8 as its tool reads it, or nothing."""
    try:
        text = decode(file.read_bytes(), "text/plain; charset=utf-8") if file.is_file() else ""
    except OSError as exc:
        raise config_error(file, exc.strerror) from exc
    if "\0" in text:
        raise config_error(file, "it is not text; save it as UTF-8")
    return re.sub("\r\n?", "\n", text)


def compile_patterns(origin: object, lines: Iterable[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error) as exc:
        raise config_error(origin, exc) from exc


def config_error(file: object, cause: object) -> SettingsError:
    return SettingsError(
        f"Cannot read {file} ({' '.join(str(cause).split())[:200]}), so it is unclear what is "
        "public. Fix it, then run: toolrouter index"
    )
