"""Which files of a folder its site publishes, by git's, the server's and the generator's rules."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from toolrouter.errors import SettingsError
from toolrouter.ingest.formats import front_matter
from toolrouter.ingest.formats.front_matter import why_withheld
from toolrouter.ingest.formats.reader import MARKUP, kind_of
from toolrouter.ingest.generators.detection import generator_at, site_above, site_at
from toolrouter.ingest.generators.site import (
    Site,
    compile_patterns,
    config_error,
    read_config,
    read_utf8,
)
from toolrouter.ingest.outcomes import Failed, Skipped
from toolrouter.search.visibility import EXCLUDED, Rules

# Documents that an owner may well expect to find in the index.
_UNSUPPORTED = {".doc", ".odt", ".rtf", ".xls", ".ods", ".ppt", ".odp", ".adoc", ".epub"}
_HTML_INDEX = re.compile(r"(?:index|default)\.(?:[sx]?html?|php|aspx?|jsp)")
_REPOSITORY_FILES = {".git", ".gitignore", ".hg", ".svn"}
_OTHER_INDEXES = {"index.md", "index.markdown", "index.mdx", "index.rst", "_index.md"}
_TRANSLATED_INDEX = re.compile(r"_index\.([\w-]+)\.md")
# Rules that an index page applies to itself, and not to its folder.
_NOT_INHERITED = frozenset(["unpublished", "unlisted", "noindex", "unsearched"])
_SITE_PAGES = ("markdown", "mdx", "rst", "html")


HOW_TO_INCLUDE = "name it as a source to take it in"
_NO_PAGES = GitIgnoreSpec.from_lines(
    [
        *("_drafts/", "_layouts/", "_includes/", "_sources/", "_site/", "_build/", "__MACOSX/"),
        *("node_modules/", "bower_components/", "site-packages/", "__pycache__/", "*.egg-info/"),
        *("CLAUDE*.md", "AGENTS.md", "GEMINI.md", "requirements*.txt", "CMakeLists.txt"),
        *("robots.txt", "llms.txt", "llms-full.txt", "404.html", "404.md"),
        *("package*.json", "tsconfig*.json", "_category_.*", "*lock.yaml", "_config.yml"),
    ]
)
_IGNORE_CASE = re.compile(r"(?im)^\s*ignorecase\s*=\s*true")
_ENVIRONMENTS = ("pyvenv.cfg", "conda-meta")
_HTACCESS_LOGIN = re.compile(
    r"(?im)^\s*(?:require\s+(?!all\s+granted|not\b|method\b)\w|deny\s+from\s+all\b)"
)
_HTACCESS_FILES = re.compile(
    r"""(?is)<Files(Match)?\s+(~\s*)?["']?([^"'>]*)["']?\s*>(.*?)</Files\w*>"""
)
_OTHER_METHODS = re.compile(r"(?is)<Limit(?:Except(?=[^>]*GET)|(?![^>]*GET))\s.*?</Limit\w*>")

_USUAL_PLACES = (".", "docs", "doc", "website", "site", "www", "web")
_SPHINX_PLACES = ("docs/source", "doc/source", "source")
_WEB_ROOTS = ("docs", "public", "public_html", "htdocs", "www", "site", "website")
_PARTIALS = ["_*.md", "_*.mdx", "**/_*/**/*.md", "**/_*/**/*.mdx", "!_index*", "!**/_posts/**"]


class File(NamedTuple):
    path: Path
    name: str  # Below the source.
    site: Site
    needs_link: bool = False


def _read_htaccess(folder: Path) -> str:
    return _OTHER_METHODS.sub("", read_utf8(folder / ".htaccess"))


def _global_ignore_file() -> Path:
    """The ignore file that this user's git applies to every repository."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    with suppress(OSError, SettingsError):  # A service may be kept out of its home.
        text = read_utf8(Path(os.path.expanduser("~/.gitconfig"))) + read_utf8(config / "config")
        named = re.search(r'(?im)^\s*excludesfile\s*=\s*"?([^"\r\n]+)', text)
        file = Path(os.path.expanduser(named[1].strip())) if named else config / "ignore"
        read_utf8(file)
        return file
    return Path(os.devnull)


@dataclass(frozen=True)
class FolderRules:
    """The rules in force in one folder. The source itself passes, since its owner named it."""

    site: Site
    ignores: tuple[tuple[Path, GitIgnoreSpec], ...] = ()  # The innermost first.
    protected: tuple[str, ...] = ()  # Patterns of the names that the server guards.
    ignore_case: bool = False  # As git is set up on macOS and Windows.

    @classmethod
    def at(cls, source: Path, site: Site) -> "FolderRules":
        """The rules in a source's top folder, with those of the repository around it."""
        lineage = [source, *source.parents]
        top = next((folder for folder in lineage if (folder / ".git").exists()), source)
        git = top / ".git"
        git_config = read_utf8(git / "config") if git.is_dir() else ""
        rules = no_rules = cls(site, ignore_case=bool(_IGNORE_CASE.search(git_config)))
        if git.exists():
            rules = rules._with_ignores(top, _global_ignore_file())
            rules = rules._with_ignores(top, git / "info/exclude")
        # A built folder is ignored whole, from above or by a `*` of its own, and yet it is meant.
        for folder in reversed(lineage[: lineage.index(top) + 1]):
            if rules._is_ignored(folder, "/"):
                rules = no_rules
            rules = rules._with_ignores(folder, folder / ".gitignore")
        ignores_all = all(rules._is_ignored(source / name) for name in ("index.html", "index.md"))
        if (
            ignores_all and not (source / ".git").exists()
        ):  # There, `*` starts a list of what is kept.
            rules = no_rules
        return rules._with_htaccess(source)

    def enter(self, folder: Path) -> "FolderRules":
        return self._with_ignores(folder, folder / ".gitignore")._with_htaccess(folder)

    def refusal(self, path: Path, is_folder: bool) -> str:
        """Why it is not public, if it is not."""
        reason = self._reason(path, "/" if is_folder else "")
        return f"{reason}; {HOW_TO_INCLUDE}" if reason else ""

    def is_concealed(self, source: Path, file: Path) -> bool:
        """Whether a link or an include would lead to what is hidden, ignored or outside."""
        if not file.is_relative_to(source):
            return True
        folder_rules, path = self, source
        for name in file.relative_to(source).parts:
            path /= name
            is_hidden = name[0] == "." and name[:2] != ".."  # Kubernetes mounts by way of `..data`.
            if is_hidden or folder_rules._is_ignored(path, "" if path == file else "/"):
                return True
            folder_rules = folder_rules._with_ignores(path, path / ".gitignore")
        return False

    def _reason(self, path: Path, slash: str) -> str:
        is_environment = slash and any((path / name).exists() for name in _ENVIRONMENTS)
        if is_environment or _NO_PAGES.match_file(path.name + slash):
            return "is no page of a site"
        if self._is_ignored(path, slash):
            return "is ignored by git"
        if slash:
            is_protected = bool(
                _HTACCESS_LOGIN.search(_HTACCESS_FILES.sub("", _read_htaccess(path)))
            )
        else:
            is_protected = any(re.search(pattern, path.name) for pattern in self.protected)
        if is_protected:
            return "is guarded by .htaccess"
        return self.site.refusal(path, slash)

    def _is_ignored(self, path: Path, slash: str = "") -> bool:
        for folder, spec in self.ignores:
            name = path.relative_to(folder).as_posix() + slash
            found = spec.check_file(name.lower() if self.ignore_case else name)
            if found.include is not None:
                return found.include
        return False

    def _with_ignores(self, folder: Path, file: Path) -> "FolderRules":
        text = read_utf8(file)
        lines = (text.lower() if self.ignore_case else text).splitlines()
        own = ((folder, compile_patterns(file, lines)),) if lines else ()
        return replace(self, ignores=own + self.ignores)

    def _with_htaccess(self, folder: Path) -> "FolderRules":
        blocks = _HTACCESS_FILES.findall(_read_htaccess(folder))
        protected = tuple(
            names if is_pattern or tilde else "^" + fnmatch.translate(names)
            for is_pattern, tilde, names, rules in blocks
            if _HTACCESS_LOGIN.search(rules)
        )
        try:
            list(map(re.compile, protected))
        except re.error as exc:
            raise config_error(folder / ".htaccess", exc) from exc
        return replace(self, protected=self.protected + protected)


@dataclass
class Walk:
    source: Path
    rules: Rules
    is_wanted: Callable[[Path], bool]

    def entries(
        self, folder: Path, folder_rules: FolderRules, page_kinds: tuple[str, ...] = ()
    ) -> Iterator[File | Skipped | Failed]:
        """With no `page_kinds`, the folder is a plain one of documents, which need no links."""
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: (entry.is_dir(), entry.name))
        names = {entry.name for entry in entries}
        page_kinds = _page_kinds(folder, set(map(str.lower, names)), folder_rules.site, page_kinds)
        folder_refusal = _read_defaults(folder, names, folder_rules.site)
        is_bundle = folder_rules.site.generator == "Hugo" and "index.md" in names
        for entry in entries:
            path, is_folder, kind = Path(entry.path), entry.is_dir(), kind_of(entry.name)
            is_document = kind or path.suffix.lower() in _UNSUPPORTED
            if entry.name.startswith((".", "~$")) or not (is_folder or is_document):
                continue
            if not self.is_wanted(path):
                continue
            name = name_below(self.source, path) + ("/" if is_folder else "")
            try:
                reason = (
                    self._refusal(name) or folder_rules.refusal(path, is_folder) or folder_refusal
                )
                if reason:
                    yield Skipped(name, reason)
                elif is_bundle and kind in MARKUP and not entry.name.startswith("index."):
                    yield Skipped(name, f"is not published by Hugo; {HOW_TO_INCLUDE}")
                elif is_folder and entry.is_symlink():
                    yield Skipped(name, f"is a link to a folder; {HOW_TO_INCLUDE}")
                elif is_folder:
                    yield from self._enter(path, name, folder_rules, page_kinds)
                else:
                    yield File(
                        path, name, folder_rules.site, bool(page_kinds) and kind not in page_kinds
                    )
            except OSError as exc:
                yield Failed(name, f"cannot be opened: {exc.strerror}")

    def _refusal(self, name: str) -> str:
        if name.endswith("/"):  # An included file may lie in any folder.
            return EXCLUDED if self.rules.excludes(name) else ""
        return self.rules.refusal(name)

    def _enter(
        self, folder: Path, name: str, folder_rules: FolderRules, page_kinds: tuple[str, ...]
    ) -> Iterator[File | Skipped | Failed]:
        """Walk a subfolder. A plain site may hold a generator's site, such as its blog."""
        generator = None if folder_rules.site.leads_to_pages(folder) else generator_at(folder)
        if generator and folder_rules.site.generator:
            yield Skipped(name, f"holds a second site, made by {generator.name}; {HOW_TO_INCLUDE}")
        elif not (inner := generator and site_at(folder)):
            yield from self.entries(folder, folder_rules.enter(folder), page_kinds)
        elif inner.unbuilt:
            yield Skipped(name, f"holds a site made by {inner.unbuilt}; build it")
        else:
            inner.mount = folder_rules.site.name_of(folder)
            if inner.is_built:
                yield from self.entries(inner.root, FolderRules.at(inner.root, inner))
            else:
                yield from self.entries(folder, replace(folder_rules, site=inner).enter(folder))


def name_below(source: Path, path: Path) -> str:
    return os.fsencode(path.relative_to(source).as_posix()).decode(errors="backslashreplace")


def _page_kinds(
    folder: Path, names: set[str], site: Site, inherited: tuple[str, ...]
) -> tuple[str, ...]:
    """The kinds of file that count as pages in this folder. Any other needs a link."""
    if site.generator:
        has_notebooks = site.generator in ("MkDocs", "Sphinx")
        return (*_SITE_PAGES, "notebook") if has_notebooks else _SITE_PAGES
    if site.is_built or inherited == ("html",):
        return ("html",)
    if any(map(_HTML_INDEX.fullmatch, names)) and not names & _OTHER_INDEXES:
        # Docsify's one HTML page shows the Markdown beside it.
        return _SITE_PAGES if "$docsify" in read_utf8(folder / "index.html") else ("html",)
    return _SITE_PAGES if names & (_OTHER_INDEXES | _REPOSITORY_FILES) else inherited


def _read_defaults(folder: Path, names: set[str], site: Site) -> str:
    """Note the front matter that a folder hands down. Returns why it is not built, if so."""
    if not folder.is_relative_to(site.root):
        return ""
    name, reason = site.name_of(folder), ""
    if site.generator == "MkDocs" and ".meta.yml" in names:
        site.inherit("*" if name == "." else f"/{name}/", read_config(folder / ".meta.yml"))
    if site.generator not in ("", "Hugo"):
        return ""
    for index in sorted(names & {"_index.html", "_index.md", "index.md"}):
        matter = front_matter.split(read_utf8(folder / index))[0]
        site.cascade(name, matter)
        if site.generator:
            reason = why_withheld(
                site.inherited(folder / index) | matter, site.waived | _NOT_INHERITED
            )
    for translated in filter(None, map(_TRANSLATED_INDEX.fullmatch, sorted(names))):
        matter = front_matter.split(read_utf8(folder / translated[0]))[0]
        site.cascade(name, matter, f"*.{translated[1]}.*")
    return reason


def find_site(source: Path) -> Site:
    """The generator's site that the folder holds or is part of, or else a plain one."""
    places = (".",) if (source / "index.html").exists() else (*_USUAL_PLACES, *_SPHINX_PLACES)
    for place in places:
        if site := site_at(source / place):
            return site
    if site := site_above(source):
        return site
    if root := _web_root(source):
        return Site(root, exclude=_PARTIALS)
    return Site(source, exclude=_PARTIALS, includes=[source, source / "_includes"])


def _web_root(source: Path) -> Path | None:
    """The folder that a repository publishes as it is, as GitHub Pages does with `docs`."""
    if (source / ".git").exists() and not any(source.glob("index.*")):
        folder_rules = FolderRules.at(source, Site(source))
        for folder in (source / name for name in _WEB_ROOTS):
            signs = (folder / name for name in ("index.html", "CNAME", ".nojekyll"))
            if any(map(Path.exists, signs)) and not folder_rules.refusal(folder, is_folder=True):
                return folder
    return None
