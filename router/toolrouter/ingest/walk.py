"""Listing a folder's public files, by its .gitignore, .htaccess and generator's configuration."""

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
from toolrouter.ingest.formats.front_matter import unpublished_reason
from toolrouter.ingest.formats.reader import MARKUP, kind_of
from toolrouter.ingest.generators.detection import generator_at, site_above
from toolrouter.ingest.generators.site import (
    Site,
    compile_patterns,
    config_error,
    read_config,
    read_utf8,
)
from toolrouter.ingest.outcomes import Failed, Skipped
from toolrouter.search.visibility import EXCLUDED, Rules

# Documents that cannot be read. They are reported, since an owner may expect them in the index.
_UNSUPPORTED = {".doc", ".odt", ".rtf", ".xls", ".ods", ".ppt", ".odp", ".adoc", ".epub"}
_HTML_INDEX = re.compile(r"(?:index|default)\.(?:[sx]?html?|php|aspx?|jsp)")
_REPOSITORY_FILES = {".git", ".gitignore", ".hg", ".svn"}
_MARKUP_INDEXES = {"index.md", "index.markdown", "index.mdx", "index.rst", "_index.md"}
_TRANSLATED_INDEX = re.compile(r"_index\.([\w-]+)\.md")
# Front matter rules that hide an index page alone, and not the rest of its folder.
_NOT_INHERITED = frozenset(["unpublished", "unlisted", "noindex", "unsearched"])
_PAGE_KINDS = ("markdown", "mdx", "rst", "html")

HOW_TO_INCLUDE = "name it as a source to include it"
_NEVER_PAGES = GitIgnoreSpec.from_lines(
    [
        *("_drafts/", "_layouts/", "_includes/", "_sources/", "_site/", "_build/", "__MACOSX/"),
        *("node_modules/", "bower_components/", "site-packages/", "__pycache__/", "*.egg-info/"),
        *("CLAUDE*.md", "AGENTS.md", "GEMINI.md", "requirements*.txt", "CMakeLists.txt"),
        *("robots.txt", "llms.txt", "llms-full.txt", "404.html", "404.md"),
        *("package*.json", "tsconfig*.json", "_category_.*", "*lock.yaml", "_config.yml"),
    ]
)
_IGNORE_CASE = re.compile(r"(?im)^\s*ignorecase\s*=\s*true")
_VIRTUALENV_MARKERS = ("pyvenv.cfg", "conda-meta")
_HTACCESS_LOGIN = re.compile(
    r"(?im)^\s*(?:require\s+(?!all\s+granted|not\b|method\b)\w|deny\s+from\s+all\b)"
)
_HTACCESS_FILES = re.compile(
    r"""(?is)<Files(Match)?\s+(~\s*)?["']?([^"'>]*)["']?\s*>(.*?)</Files\w*>"""
)
# Sections that restrict only methods other than GET, and so do not hide a page.
_HTACCESS_NON_GET = re.compile(r"(?is)<Limit(?:Except(?=[^>]*GET)|(?![^>]*GET))\s.*?</Limit\w*>")

_SITE_FOLDERS = (".", "docs", "doc", "website", "site", "www", "web")
_SPHINX_FOLDERS = ("docs/source", "doc/source", "source")
_WEB_ROOTS = ("docs", "public", "public_html", "htdocs", "www", "site", "website")
_PARTIALS = ["_*.md", "_*.mdx", "**/_*/**/*.md", "**/_*/**/*.mdx", "!_index*", "!**/_posts/**"]


class File(NamedTuple):
    path: Path
    name: str  # Relative to the source.
    site: Site
    needs_link: bool = False  # It is public only if a page links to it.


def _read_htaccess(folder: Path) -> str:
    return _HTACCESS_NON_GET.sub("", read_utf8(folder / ".htaccess"))


def _global_ignore_file() -> Path:
    """The ignore file that this user's git applies to every repository."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    with suppress(OSError, SettingsError):  # A service may be unable to read its home folder.
        text = read_utf8(Path(os.path.expanduser("~/.gitconfig"))) + read_utf8(config / "config")
        named = re.search(r'(?im)^\s*excludesfile\s*=\s*"?([^"\r\n]+)', text)
        file = Path(os.path.expanduser(named[1].strip())) if named else config / "ignore"
        read_utf8(file)  # Raises if it cannot be read.
        return file
    return Path(os.devnull)


@dataclass(frozen=True)
class FolderRules:
    """The rules for one folder's entries. The source itself is exempt, since the owner named it."""

    site: Site
    ignores: tuple[tuple[Path, GitIgnoreSpec], ...] = ()  # The innermost first.
    protected: tuple[re.Pattern[str], ...] = ()  # The names of files behind a login.
    ignore_case: bool = False  # Git's `core.ignorecase`, which is usual on macOS and Windows.

    @classmethod
    def at(cls, source: Path, site: Site) -> "FolderRules":
        """The rules in a source's top folder, with those of the repository around it."""
        ancestors = [source, *source.parents]
        top = next((folder for folder in ancestors if (folder / ".git").exists()), source)
        git = top / ".git"
        git_config = read_utf8(git / "config") if git.is_dir() else ""
        rules = no_rules = cls(site, ignore_case=bool(_IGNORE_CASE.search(git_config)))
        if git.exists():
            rules = rules._with_ignores(top, _global_ignore_file())
            rules = rules._with_ignores(top, git / "info/exclude")
        # A build folder is usually ignored whole, by a parent's .gitignore or by `*` in its own. If
        # the owner names it as the source, those rules are dropped.
        for folder in reversed(ancestors[: ancestors.index(top) + 1]):
            if rules._is_ignored(folder, "/"):
                rules = no_rules
            rules = rules._with_ignores(folder, folder / ".gitignore")
        ignores_all = all(rules._is_ignored(source / name) for name in ("index.html", "index.md"))
        # At the top of a repository, `*` is followed by `!` exceptions, so the rules are kept.
        if ignores_all and not (source / ".git").exists():
            rules = no_rules
        return rules._with_htaccess(source)

    def enter(self, folder: Path) -> "FolderRules":
        return self._with_ignores(folder, folder / ".gitignore")._with_htaccess(folder)

    def refusal(self, path: Path, is_folder: bool) -> str:
        """Why a file or folder is not public, or an empty string if it is."""
        slash = "/" if is_folder else ""
        is_virtualenv = is_folder and any((path / name).exists() for name in _VIRTUALENV_MARKERS)
        if is_virtualenv or _NEVER_PAGES.match_file(path.name + slash):
            reason = "is not a page of the site"
        elif self._is_ignored(path, slash):
            reason = "is ignored by git"
        elif self._is_protected(path, is_folder):
            reason = "is protected by .htaccess"
        else:
            reason = self.site.refusal(path, is_folder)
        return f"{reason}; {HOW_TO_INCLUDE}" if reason else ""

    def is_off_limits(self, source: Path, file: Path) -> bool:
        """Whether the target of a symbolic link or include is hidden, ignored or outside."""
        if not file.is_relative_to(source):
            return True
        folder_rules, path = self, source
        for name in file.relative_to(source).parts:
            path /= name
            # Kubernetes mounts files through a folder named `..data`, which is not meant as hidden.
            is_hidden = name[0] == "." and name[:2] != ".."
            if is_hidden or folder_rules._is_ignored(path, "" if path == file else "/"):
                return True
            folder_rules = folder_rules._with_ignores(path, path / ".gitignore")
        return False

    def _is_protected(self, path: Path, is_folder: bool) -> bool:
        if is_folder:
            return bool(_HTACCESS_LOGIN.search(_HTACCESS_FILES.sub("", _read_htaccess(path))))
        return any(pattern.search(path.name) for pattern in self.protected)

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
        protected = []
        for is_files_match, tilde, names, rules in _HTACCESS_FILES.findall(_read_htaccess(folder)):
            regex = names if is_files_match or tilde else "^" + fnmatch.translate(names)
            if _HTACCESS_LOGIN.search(rules):
                try:
                    protected.append(re.compile(regex))
                except re.error as exc:
                    raise config_error(folder / ".htaccess", exc) from exc
        return replace(self, protected=(*self.protected, *protected))


@dataclass
class Walk:
    """A recursive walk of one source. `is_wanted` narrows it to some of the paths."""

    source: Path
    rules: Rules
    is_wanted: Callable[[Path], bool]

    def entries(
        self, folder: Path, folder_rules: FolderRules, page_kinds: tuple[str, ...] = ()
    ) -> Iterator[File | Skipped | Failed]:
        """Yield each file to read, and an outcome for each file or folder that is left out.

        `page_kinds` are the kinds of file that are public without a link. If it is empty, this is a
        plain folder of documents, and all are.
        """
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: (entry.is_dir(), entry.name))
        names = {entry.name for entry in entries}
        page_kinds = _page_kinds(folder, set(map(str.lower, names)), folder_rules.site, page_kinds)
        folder_refusal = _read_defaults(folder, names, folder_rules.site)
        # In a Hugo leaf bundle, Markdown files beside index.md are resources and not pages.
        is_bundle = folder_rules.site.generator == "Hugo" and "index.md" in names
        for entry in entries:
            path, is_folder, kind = Path(entry.path), entry.is_dir(), kind_of(entry.name)
            is_document = kind or path.suffix.lower() in _UNSUPPORTED
            is_hidden = entry.name.startswith((".", "~$"))  # Office's lock files start with ~$.
            if is_hidden or not (is_folder or is_document) or not self.is_wanted(path):
                continue
            name = relative_name(self.source, path) + ("/" if is_folder else "")
            try:
                reason = self._refusal(name) or folder_rules.refusal(path, is_folder)
                if reason or folder_refusal:
                    yield Skipped(name, reason or folder_refusal)
                elif is_bundle and kind in MARKUP and not entry.name.startswith("index."):
                    yield Skipped(name, f"is not published by Hugo; {HOW_TO_INCLUDE}")
                elif is_folder and entry.is_symlink():
                    yield Skipped(name, f"is a link to a folder; {HOW_TO_INCLUDE}")
                elif is_folder:
                    yield from self._enter(path, name, folder_rules, page_kinds)
                else:
                    needs_link = bool(page_kinds) and kind not in page_kinds
                    yield File(path, name, folder_rules.site, needs_link)
            except OSError as exc:
                yield Failed(name, f"cannot be opened: {exc.strerror}")

    def _refusal(self, name: str) -> str:
        if name.endswith("/"):  # `include` never rules out a folder, which may hold a match.
            return EXCLUDED if self.rules.excludes(name) else ""
        return self.rules.refusal(name)

    def _enter(
        self, folder: Path, name: str, folder_rules: FolderRules, page_kinds: tuple[str, ...]
    ) -> Iterator[File | Skipped | Failed]:
        """Walk a subfolder. In a plain site it may hold a generator's site, such as a blog."""
        outer = folder_rules.site
        generator = None if outer.leads_to_pages(folder) else generator_at(folder)
        if generator is None:
            yield from self.entries(folder, folder_rules.enter(folder), page_kinds)
            return
        if outer.generator:
            yield Skipped(name, f"holds a second site, made by {generator.name}; {HOW_TO_INCLUDE}")
            return
        inner = generator.read_site(folder)
        inner.mount = outer.name_of(folder)
        if inner.unbuilt:
            yield Skipped(name, f"holds a site made by {inner.unbuilt}; build it")
        elif inner.is_built:
            yield from self.entries(inner.root, FolderRules.at(inner.root, inner))
        else:
            yield from self.entries(folder, replace(folder_rules, site=inner).enter(folder))


def relative_name(source: Path, path: Path) -> str:
    """The path relative to the source, with any bytes that are not UTF-8 escaped."""
    return os.fsencode(path.relative_to(source).as_posix()).decode(errors="backslashreplace")


def _page_kinds(
    folder: Path, names: set[str], site: Site, inherited: tuple[str, ...]
) -> tuple[str, ...]:
    """The kinds of file that count as pages in this folder. Any other needs a link."""
    if site.generator:
        has_notebooks = site.generator in ("MkDocs", "Sphinx")
        return (*_PAGE_KINDS, "notebook") if has_notebooks else _PAGE_KINDS
    if site.is_built or inherited == ("html",):
        return ("html",)
    if any(map(_HTML_INDEX.fullmatch, names)) and not names & _MARKUP_INDEXES:
        # Docsify has a single HTML page, whose script shows the Markdown files beside it.
        return _PAGE_KINDS if "$docsify" in read_utf8(folder / "index.html") else ("html",)
    return _PAGE_KINDS if names & (_MARKUP_INDEXES | _REPOSITORY_FILES) else inherited


def _read_defaults(folder: Path, names: set[str], site: Site) -> str:
    """Record the front matter that a folder's files inherit.

    Returns the reason if Hugo leaves the whole folder out, as it does when its index is a draft.
    """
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
            matter = site.inherited(folder / index) | matter
            reason = unpublished_reason(matter, site.ignored_rules | _NOT_INHERITED)
    for translated in filter(None, map(_TRANSLATED_INDEX.fullmatch, sorted(names))):
        matter = front_matter.split(read_utf8(folder / translated[0]))[0]
        site.cascade(name, matter, f"*.{translated[1]}.*")
    return reason


def find_site(source: Path) -> Site:
    """Detect the generator's site that the folder holds or is part of, or else a plain site."""
    places = (".",) if (source / "index.html").exists() else (*_SITE_FOLDERS, *_SPHINX_FOLDERS)
    for place in places:
        if generator := generator_at(source / place):
            return generator.read_site(source / place)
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
            markers = (folder / name for name in ("index.html", "CNAME", ".nojekyll"))
            if any(map(Path.exists, markers)) and not folder_rules.refusal(folder, is_folder=True):
                return folder
    return None
