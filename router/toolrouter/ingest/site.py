"""What a site's build publishes, and the files that say so."""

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
from toolrouter.ingest.front_matter import Matter, below, first, flatten

AGENT = "toolrouter"  # The name by which robots.txt addresses us.
_VALUE = re.compile(
    r"""\b(\w+)["']? *[:=]\s*(\[(?:"[^"]*"|'[^']*'|[^\[\]"'])*+\]|"[^"\n]*"|'[^'\n]*'|\w+)"""
)


@dataclass
class Site:
    """Paths are relative to `root`, and patterns are written as in .gitignore."""

    root: Path
    generator: str = ""
    folders: dict[str, str] = field(default_factory=lambda: {"": ""})  # Each with its link's start.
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
        """One that forbids everything guards a staging copy, and says nothing of the pages."""
        files = [self.root / folder / "robots.txt" for folder in (*self.static, *self.folders)]
        rules = Protego.parse("\n".join(map(read_rules, files)))
        return rules if rules.can_fetch("/", AGENT) else Protego.parse("")

    @cached_property
    def _excluded(self) -> GitIgnoreSpec:
        return patterns(f"the configuration in {self.root}", self.exclude)

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def folder_of(self, name: str) -> str | None:
        """The innermost published folder that holds it."""
        folders = (*self.folders, *self.static)
        holders = [
            folder for folder in folders if not folder or f"{name}/".startswith(f"{folder}/")
        ]
        return max(holders, key=len, default=None)

    def leads_to_pages(self, folder: Path) -> bool:
        own = (*self.folders, *self.static)
        return any((self.root / name).is_relative_to(folder) for name in own)

    def leaves_out(self, path: Path, slash: str) -> str:
        name = self.name_of(path) if path.is_relative_to(self.root) else ".."
        if slash and self.leads_to_pages(path):
            return ""
        folder = None if name == ".." else self.folder_of(name)
        is_matched = any(re.search(regex, f"/{name}") for regex in self.exclude_expressions)
        is_excluded = folder not in self.static and self._excluded.match_file(name + slash)
        if name == ".." and not self.generator:
            return f"lies outside {self.root.name}/, which holds the site"
        if folder is None or is_matched or is_excluded:
            return f"is not published by {self.generator}" if self.generator else "is a partial"
        return ""

    def waived_for(self, path: Path) -> frozenset[str]:
        """Jekyll holds back the future posts of its collections, and builds any other page."""
        is_page = self.generator == "Jekyll" and not re.search("(?:^|/)_", self.name_of(path))
        return self.waived | {"future"} if is_page else self.waived

    def inherit(self, pattern: str, matter: Matter, *exceptions: str) -> None:
        self.defaults.append(
            (patterns(f"the defaults in {self.root}", [pattern, *exceptions]), matter)
        )

    def inherited(self, path: Path) -> Matter:
        name = self.name_of(path)
        found = (matter for spec, matter in self.defaults if spec.match_file(name))
        return {key: value for matter in found for key, value in matter.items()}

    def cascade(self, folder: str, matter: Matter, names: str = "*") -> None:
        """Hugo's `cascade` is one table or a list of them, each perhaps with a target."""
        cascade = below(matter, "cascade")
        for table in tables(cascade) or [cascade]:
            if target := first(table, "_target.path", "target.path").lstrip("/"):
                for content in self.folders:
                    for name in (target, f"{target}.*"):
                        self.inherit(f"/{content}/{name}", table)
            elif table:
                self.inherit(names if folder == "." else f"/{folder}/**/{names}", table)


def tables(matter: Matter) -> list[Matter]:
    numbers = dict.fromkeys(key.partition(".")[0] for key in matter)
    return [below(matter, number) for number in numbers if number.isdigit()]


def read_config(file: Path, inherits: bool = True) -> Matter:
    text = read_rules(file)
    try:
        match file.suffix:
            case ".toml":
                values = tomllib.loads(text)
            case ".json":
                values = orjson.loads(text)
            case ".yml" | ".yaml":
                values = yaml.load(text, yaml.BaseLoader) or {}  # Which passes over unknown tags.
            case _:
                values = _values_in_code(text)
        if not isinstance(values, dict):
            raise ValueError("it holds no keys and values")
        if file.parent.name == "_default" and file.stem not in ("hugo", "config"):
            values = {file.stem: values}
        config = flatten({key: _lines(value) for key, value in values.items()})
    except (ValueError, yaml.YAMLError, RecursionError) as exc:
        raise broken(file, exc) from exc
    if inherits and "inherit" in config:  # MkDocs
        return read_config(file.parent / config["inherit"], inherits=False) | config
    return config


def _lines(value: object) -> object:
    return value.splitlines() if isinstance(value, str) and "\n" in value.strip() else value


def _values_in_code(text: str) -> dict[str, str | list[str]]:
    values: dict[str, str | list[str]] = {}
    for key, value in _VALUE.findall(re.sub(r"(?m)(?:^|\s)(?://|#) .*|^\s*(?://|#).*", "", text)):
        strings = [quoted[1:-1] for quoted in re.findall(r""""[^"]*"|'[^']*'""", value)]
        if value[0] == "[":
            values[key] = [*values.get(key, []), *strings]
        elif strings or value.lower() in ("true", "false"):
            values.setdefault(key, value.strip("\"'"))
    return values


def read_rules(file: Path) -> str:
    """The text of an ignore file or a configuration, in UTF-8 as its tool reads it, or nothing."""
    try:
        text = decode(file.read_bytes(), "text/plain; charset=utf-8") if file.is_file() else ""
    except OSError as exc:
        raise broken(file, exc.strerror) from exc
    if "\0" in text:
        raise broken(file, "it is not text; save it as UTF-8")
    return re.sub("\r\n?", "\n", text)


def patterns(origin: object, lines: Iterable[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error) as exc:
        raise broken(origin, exc) from exc


def broken(file: object, cause: object) -> SettingsError:
    return SettingsError(
        f"Cannot read {file} ({' '.join(str(cause).split())[:200]}), so it is unclear what is "
        "public. Mend it, then run: toolrouter index"
    )
