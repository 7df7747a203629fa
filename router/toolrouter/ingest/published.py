"""What is public. Each rule gives its reason, which says how to take the thing in.

`FolderRules` judges files and folders, and `withheld` pages.
Within a page, see `hidden` and `templates`.
"""

import fnmatch
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from pathspec import GitIgnoreSpec

from toolrouter.errors import SettingsError
from toolrouter.ingest.dates import has_come
from toolrouter.ingest.front_matter import Matter, below, first, is_off, is_on
from toolrouter.ingest.site import Site, broken, patterns, read_rules

NAME_IT = "name it as a source to take it in"
_NO_PAGES = GitIgnoreSpec.from_lines(
    [
        *("_drafts/", "_layouts/", "_includes/", "_sources/", "_site/", "_build/", "__MACOSX/"),
        *("node_modules/", "bower_components/", "site-packages/", "__pycache__/", "*.egg-info/"),
        *("CLAUDE*.md", "AGENTS.md", "GEMINI.md", "requirements*.txt", "CMakeLists.txt"),
        *("robots.txt", "llms.txt", "llms-full.txt", "404.html", "404.md"),
        *("package*.json", "tsconfig*.json", "_category_.*", "*lock.yaml", "_config.yml"),
    ]
)
_APPEARS = re.compile(r"date(?:\.created)?|published|pub(?:lish|lished)?_?(?:date|datetime|at)")
_EXPIRES = re.compile(r"(?:expiry|unpublish)_?date")
_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")
_LOGIN = re.compile(
    r"(?im)^\s*(?:require\s+(?!all\s+granted|not\b|method\b)\w|deny\s+from\s+all\b)"
)
_FILES = re.compile(r"""(?is)<Files(Match)?\s+(~\s*)?["']?([^"'>]*)["']?\s*>(.*?)</Files\w*>""")
_OTHER_METHODS = re.compile(r"(?is)<Limit(?:Except(?=[^>]*GET)|(?![^>]*GET))\s.*?</Limit\w*>")


def _has_come(matter: Matter, dates: re.Pattern[str]) -> set[bool]:
    values = [value for key, value in matter.items() if dates.fullmatch(key)]
    return {reading for value in values for reading in has_come(value, _today())}


def _today() -> str:
    return date.today().isoformat()


def _has_noindex(matter: Matter) -> bool:
    rules = [matter.get("robots", ""), *below(matter, "robots").values()]
    rules += below(matter, "head").values()  # VitePress and Starlight list whole tags.
    is_barred = rules[0].lower() == "none" or is_on(matter, "noindex")
    return is_barred or bool(re.search(r"(?i)\bnoindex\b", " ".join(rules)))


# By name, since a generator's configuration can waive the first three.
_FRONT_MATTER: dict[str, tuple[str, Callable[[Matter], object]]] = {
    "draft": ("is a draft", lambda m: is_on(m, "draft") or m.get("status", "").lower() == "draft"),
    "future": (
        "is dated in the future, and appears on its day",
        lambda m: False in _has_come(m, _APPEARS),
    ),
    "expired": ("has expired", lambda m: True in _has_come(m, _EXPIRES)),
    "unpublished": (
        "is not published",
        lambda m: (
            any(is_off(m, key) for key in ("published", "publish", "permalink", "render"))
            or is_on(m, "headless")
            or first(m, "build.render", "_build.render").lower() in ("never", "link", "false")
        ),
    ),
    "password": ("has a password", lambda m: m.get("password") or below(m, "password")),
    "unlisted": (
        "is unlisted",
        lambda m: (
            any(is_on(m, key) for key in ("unlisted", "private", "hidden"))
            or first(m, "status", "visibility").lower() in ("hidden", "private", "unlisted", "skip")
        ),
    ),
    "noindex": ("is marked noindex", _has_noindex),
    "unsearched": (
        "is kept out of search",
        lambda m: (
            any(is_on(m, key) for key in ("search.exclude", "search_exclude", "exclude_search"))
            or any(is_off(m, key) for key in ("search", "pagefind", "in_search_index"))
            or "nosearch" in m
        ),
    ),
}


def withheld(matter: Matter, waived: frozenset[str] = frozenset()) -> str:
    """Why a page with this front matter is not public, if it is not."""
    for name, (reason, applies) in _FRONT_MATTER.items() if matter else ():
        if name not in waived and applies(matter):
            return f"{reason}; its front matter, or what it inherits, says so"
    return ""


def _server_rules(folder: Path) -> str:
    return _OTHER_METHODS.sub("", read_rules(folder / ".htaccess"))


def _own_ignores() -> Path:
    """The file of what this user's git ignores in every repository."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    with suppress(OSError, SettingsError):  # A service may be kept out of its home.
        text = read_rules(Path(os.path.expanduser("~/.gitconfig"))) + read_rules(config / "config")
        named = re.search(r'(?im)^\s*excludesfile\s*=\s*"?([^"\r\n]+)', text)
        file = Path(os.path.expanduser(named[1].strip())) if named else config / "ignore"
        read_rules(file)
        return file
    return Path(os.devnull)


@dataclass(frozen=True)
class FolderRules:
    """The rules in force in one folder. The source itself passes, since its owner named it."""

    site: Site
    ignores: tuple[tuple[Path, GitIgnoreSpec], ...] = ()  # The innermost first.
    locked: tuple[str, ...] = ()  # Patterns of the names that the server guards.
    any_case: bool = False  # As git is set up on macOS and Windows.

    @classmethod
    def at(cls, source: Path, site: Site) -> "FolderRules":
        top = next((each for each in (source, *source.parents) if (each / ".git").exists()), source)
        config = read_rules(top / ".git/config") if (top / ".git").is_dir() else ""
        gate = blank = cls(
            site, any_case=bool(re.search(r"(?im)^\s*ignorecase\s*=\s*true", config))
        )
        for file in (_own_ignores(), top / ".git/info/exclude") if (top / ".git").exists() else ():
            gate = gate._with_ignores(top, file)
        for folder in reversed((source, *source.parents)):
            if folder.is_relative_to(top):
                # A built folder is ignored whole, from above or by a `*` of its own.
                gate = blank if gate._is_ignored(folder, "/") else gate
                gate = gate._with_ignores(folder, folder / ".gitignore")
        is_built = gate._is_ignored(source / "index.html") and gate._is_ignored(source / "index.md")
        is_built &= not (source / ".git").exists()  # There, `*` starts a list of what is kept.
        return (blank if is_built else gate)._with_locks(source)

    def enter(self, folder: Path) -> "FolderRules":
        return self._with_ignores(folder, folder / ".gitignore")._with_locks(folder)

    def refuses(self, path: Path, is_folder: bool) -> str:
        """Why it is not public, if it is not."""
        reason = self._reason(path, "/" if is_folder else "")
        return reason and f"{reason}; {NAME_IT}"

    def conceals(self, source: Path, file: Path) -> bool:
        """Whether a link or an include would lead to what is hidden, ignored or outside."""
        if not file.is_relative_to(source):
            return True
        gate, path = self, source
        for name in file.relative_to(source).parts:
            path /= name
            is_hidden = name[0] == "." and name[:2] != ".."  # Kubernetes mounts by way of `..data`.
            if is_hidden or gate._is_ignored(path, "" if path == file else "/"):
                return True
            gate = gate._with_ignores(path, path / ".gitignore")
        return False

    def _reason(self, path: Path, slash: str) -> str:
        if _NO_PAGES.match_file(path.name + slash):
            return "is no page of a site"
        if slash and any((path / name).exists() for name in _ENVIRONMENTS):
            return "is no page of a site"
        if self._is_ignored(path, slash):
            return "is ignored by git"
        if slash and _LOGIN.search(_FILES.sub("", _server_rules(path))):
            return "is guarded by .htaccess"
        if not slash and any(re.search(pattern, path.name) for pattern in self.locked):
            return "is guarded by .htaccess"
        return self.site.leaves_out(path, slash)

    def _is_ignored(self, path: Path, slash: str = "") -> bool:
        for folder, spec in self.ignores:
            name = path.relative_to(folder).as_posix() + slash
            found = spec.check_file(name.lower() if self.any_case else name)
            if found.include is not None:
                return found.include
        return False

    def _with_ignores(self, folder: Path, file: Path) -> "FolderRules":
        text = read_rules(file)
        lines = (text.lower() if self.any_case else text).splitlines()
        own = ((folder, patterns(file, lines)),) if lines else ()
        return replace(self, ignores=own + self.ignores)

    def _with_locks(self, folder: Path) -> "FolderRules":
        blocks = _FILES.findall(_server_rules(folder))
        locked = tuple(
            names if is_pattern or tilde else "^" + fnmatch.translate(names)
            for is_pattern, tilde, names, rules in blocks
            if _LOGIN.search(rules)
        )
        try:
            list(map(re.compile, locked))
        except re.error as exc:
            raise broken(folder / ".htaccess", exc) from exc
        return replace(self, locked=self.locked + locked)
