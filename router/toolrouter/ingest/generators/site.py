"""A model of what a site publishes, and the parsing of generators' configuration files."""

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

from toolrouter.decoding import UTF8, decode
from toolrouter.errors import SettingsError
from toolrouter.ingest.formats.front_matter import FrontMatter, first_value, flatten, nested
from toolrouter.ingest.formats.templates import render_template
from toolrouter.ingest.outcomes import USER_AGENT

_ASSIGNMENT = re.compile(
    r"""\b(\w+)["']? *[:=]\s*(\[(?:"[^"]*"|'[^']*'|[^\[\]"'])*+\]|"[^"\n]*"|'[^'\n]*'|\w+)"""
)


@dataclass
class Site:
    """What a folder publishes. Paths are relative to `root`, and patterns are as in .gitignore."""

    root: Path
    generator: str = ""
    folders: dict[str, str] = field(default_factory=lambda: {"": ""})  # Content folder: URL prefix.
    static: tuple[str, ...] = ()  # Folders whose files are copied as they are.
    exclude: list[str] = field(default_factory=list)
    exclude_regexes: list[str] = field(default_factory=list)
    # Default front matter, for the files that match each pattern.
    defaults: list[tuple[GitIgnoreSpec, FrontMatter]] = field(default_factory=list)
    ignored_rules: frozenset[str] = frozenset()  # See `unpublished_reason`.
    variables: FrontMatter = field(default_factory=dict)  # For templates.
    language_prefixes: dict[str, str] = field(default_factory=dict)  # Language: URL prefix.
    titles: dict[str, str] = field(default_factory=dict)  # File: its title in the navigation.
    url_style: str = "auto"
    includes: list[Path] = field(default_factory=list)  # Folders to search for included files.
    base: str = ""  # The path at which the site is published.
    mount: str = ""  # Its folder, if it is nested in another site.
    is_built: bool = False  # `root` is a generator's output folder.
    unbuilt: str = ""  # The generator's name, if its output is needed and missing.

    @cached_property
    def robots(self) -> Protego:
        """The site's robots.txt. One that forbids everything is for staging, and is ignored."""
        files = [self.root / folder / "robots.txt" for folder in (*self.static, *self.folders)]
        rules = Protego.parse("\n".join(map(read_utf8, files)))
        return rules if rules.can_fetch("/", USER_AGENT) else Protego.parse("")

    @cached_property
    def _exclude_spec(self) -> GitIgnoreSpec:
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
        """Whether the folder is, or contains, one of the site's content or static folders."""
        own = (*self.folders, *self.static)
        return any((self.root / name).is_relative_to(folder) for name in own)

    def refusal(self, path: Path, is_folder: bool) -> str:
        """Why the build leaves this file or folder out, or an empty string if it does not."""
        if is_folder and self.leads_to_pages(path):
            return ""
        is_inside = path.is_relative_to(self.root)
        if is_inside and not self._is_excluded(self.name_of(path), is_folder):
            return ""
        if self.generator:
            return f"is not published by {self.generator}"
        return (
            "is a partial" if is_inside else f"lies outside {self.root.name}/, which holds the site"
        )

    def _is_excluded(self, name: str, is_folder: bool) -> bool:
        folder = self.folder_of(name)
        if folder is None or any(re.search(regex, f"/{name}") for regex in self.exclude_regexes):
            return True
        name = f"{name}/" if is_folder else name
        return folder not in self.static and self._exclude_spec.match_file(name)

    def ignored_rules_for(self, path: Path) -> frozenset[str]:
        """The front matter rules to ignore. Jekyll hides future dates only in its `_` folders."""
        is_page = self.generator == "Jekyll" and not re.search("(?:^|/)_", self.name_of(path))
        return self.ignored_rules | {"future"} if is_page else self.ignored_rules

    def render(self, body: str, matter: FrontMatter) -> str:
        """Evaluate a page's template tags, as far as the known variables allow."""
        variables = self.variables | {f"page.{key}": value for key, value in matter.items()}
        return render_template(body, variables, within_code=self.generator == "Jekyll")

    def inherit(self, pattern: str, matter: FrontMatter, *exceptions: str) -> None:
        """Add default front matter for the files that match a pattern."""
        spec = compile_patterns(f"the defaults in {self.root}", [pattern, *exceptions])
        self.defaults.append((spec, matter))

    def inherited(self, path: Path) -> FrontMatter:
        """The default front matter of a file. Later defaults override earlier ones."""
        name = self.name_of(path)
        matching = (matter for spec, matter in self.defaults if spec.match_file(name))
        return {key: value for matter in matching for key, value in matter.items()}

    def cascade(self, folder: str, matter: FrontMatter, names: str = "*") -> None:
        """Add defaults from Hugo's `cascade`: a table or a list of them, with optional targets."""
        cascade = nested(matter, "cascade")
        for table in numbered_items(cascade) or [cascade]:
            if target := first_value(table, "_target.path", "target.path").lstrip("/"):
                for content in self.folders:
                    for name in (target, f"{target}.*"):
                        self.inherit(f"/{content}/{name}", table)
            elif table:
                self.inherit(names if folder == "." else f"/{folder}/**/{names}", table)


def numbered_items(matter: FrontMatter) -> list[FrontMatter]:
    """Split a flattened list of tables, with keys such as `0.scope.path`, into its tables."""
    numbers = dict.fromkeys(key.partition(".")[0] for key in matter)
    return [nested(matter, number) for number in numbers if number.isdigit()]


def read_config(file: Path, inherits: bool = True) -> FrontMatter:
    """Parse a configuration file into flattened keys. Raises `SettingsError`."""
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
        # Hugo's config/_default/languages.toml, say, holds the `languages` section.
        if file.parent.name == "_default" and file.stem not in ("hugo", "config"):
            values = {file.stem: values}
        config = flatten({key: _split_lines(value) for key, value in values.items()})
    except (ValueError, yaml.YAMLError, RecursionError) as exc:
        raise config_error(file, exc) from exc
    if inherits and "inherit" in config:  # MkDocs's INHERIT names a base configuration.
        return read_config(file.parent / config["inherit"], inherits=False) | config
    return config


def _split_lines(value: object) -> object:
    """MkDocs writes a list of patterns as one string of several lines."""
    return value.splitlines() if isinstance(value, str) and "\n" in value.strip() else value


def _values_in_code(text: str) -> dict[str, str | list[str]]:
    """Find the literal strings, lists and booleans assigned in JavaScript or Python."""
    values: dict[str, str | list[str]] = {}
    without_comments = re.sub(r"(?m)(?:^|\s)(?://|#) .*|^\s*(?://|#).*", "", text)
    for key, value in _ASSIGNMENT.findall(without_comments):
        strings = [quoted[1:-1] for quoted in re.findall(r""""[^"]*"|'[^']*'""", value)]
        if value[0] == "[":
            values[key] = [*values.get(key, []), *strings]
        elif strings or value.lower() in ("true", "false"):
            values.setdefault(key, value.strip("\"'"))
    return values


def read_utf8(file: Path) -> str:
    """Read an ignore file or a configuration. A missing file counts as empty."""
    try:
        text = decode(file.read_bytes(), UTF8) if file.is_file() else ""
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
