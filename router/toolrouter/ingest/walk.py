"""Which files of a folder its site may publish."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from toolrouter.ingest import front_matter
from toolrouter.ingest.formats import MARKUP, kind_of
from toolrouter.ingest.generators import generator_at, site_at
from toolrouter.ingest.outcomes import Failed, Skipped
from toolrouter.ingest.published import NAME_IT, FolderRules, withheld
from toolrouter.ingest.site import Site, read_config, read_rules
from toolrouter.visibility import EXCLUDED, Rules

# Documents that an owner may well expect to find in the index.
_NOT_READ = {".doc", ".odt", ".rtf", ".xls", ".ods", ".ppt", ".odp", ".adoc", ".epub"}
_HTML_INDEXES = {"index.html", "index.htm", "index.xhtml", "index.php"}
_OTHER_INDEXES = {"index.md", "index.markdown", "index.mdx", "index.rst", "_index.md"}
_TRANSLATED_INDEX = re.compile(r"_index\.([\w-]+)\.md")
# Rules that an index page applies to itself, and not to its folder.
_NOT_INHERITED = frozenset(["unpublished", "unlisted", "noindex", "unsearched"])
# The kinds of file that are a site's pages. Any other file needs a link from one of them.
_SITE_PAGES = ("markdown", "mdx", "rst", "html")


class File(NamedTuple):
    path: Path
    name: str  # Below the source.
    site: Site
    needs_link: bool = False


@dataclass
class Walk:
    source: Path
    rules: Rules
    is_wanted: Callable[[Path], bool]

    def entries(
        self, folder: Path, gate: FolderRules, page_kinds: tuple[str, ...] = ()
    ) -> Iterator[File | Skipped | Failed]:
        """With no `page_kinds`, the folder is a plain one of documents, which need no links."""
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: (entry.is_dir(), entry.name))
        names = {entry.name for entry in entries}
        page_kinds = _page_kinds(folder, names, gate.site, page_kinds)
        folder_refusal = _read_defaults(folder, names, gate.site)
        is_bundle = gate.site.generator == "Hugo" and "index.md" in names
        for entry in entries:
            path, is_folder, kind = Path(entry.path), entry.is_dir(), kind_of(entry.name)
            is_document = kind or path.suffix.lower() in _NOT_READ
            if entry.name.startswith((".", "~$")) or not (is_folder or is_document):
                continue
            if not self.is_wanted(path):
                continue
            name = name_below(self.source, path) + ("/" if is_folder else "")
            try:
                reason = self._refusal(name) or gate.refuses(path, is_folder) or folder_refusal
                if reason:
                    yield Skipped(name, reason)
                elif is_bundle and kind in MARKUP and not entry.name.startswith("index."):
                    yield Skipped(name, f"is not published by Hugo; {NAME_IT}")
                elif is_folder and entry.is_symlink():
                    yield Skipped(name, f"is a link to a folder; {NAME_IT}")
                elif is_folder:
                    yield from self._enter(path, name, gate, page_kinds)
                else:
                    yield File(path, name, gate.site, bool(page_kinds) and kind not in page_kinds)
            except OSError as exc:
                yield Failed(name, f"cannot be opened: {exc.strerror}")

    def _refusal(self, name: str) -> str:
        if name.endswith("/"):  # An included file may lie in any folder.
            return EXCLUDED if self.rules.excludes(name) else ""
        return self.rules.refusal(name)

    def _enter(
        self, folder: Path, name: str, gate: FolderRules, page_kinds: tuple[str, ...]
    ) -> Iterator[File | Skipped | Failed]:
        """A plain site may hold a generator's, such as its blog. Of two, either may be unbuilt."""
        generator = None if gate.site.leads_to_pages(folder) else generator_at(folder)
        if generator and gate.site.generator:
            yield Skipped(name, f"holds a second site, made by {generator.name}; {NAME_IT}")
        elif not (inner := generator and site_at(folder)):
            yield from self.entries(folder, gate.enter(folder), page_kinds)
        elif inner.unbuilt:
            yield Skipped(name, f"holds a site made by {inner.unbuilt}; build it")
        else:
            inner.mount = gate.site.name_of(folder)
            if inner.is_built:
                yield from self.entries(inner.root, FolderRules.at(inner.root, inner))
            else:
                yield from self.entries(folder, replace(gate, site=inner).enter(folder))


def name_below(source: Path, path: Path) -> str:
    return os.fsencode(path.relative_to(source).as_posix()).decode(errors="backslashreplace")


def _page_kinds(
    folder: Path, names: set[str], site: Site, above: tuple[str, ...]
) -> tuple[str, ...]:
    if site.generator:
        has_notebooks = site.generator in ("MkDocs", "Sphinx")
        return (*_SITE_PAGES, "notebook") if has_notebooks else _SITE_PAGES
    if site.is_built or above == ("html",):
        return ("html",)
    if names & _HTML_INDEXES and not names & _OTHER_INDEXES:
        # Docsify's one HTML page shows the Markdown beside it.
        return _SITE_PAGES if "$docsify" in read_rules(folder / "index.html") else ("html",)
    return _SITE_PAGES if names & {*_OTHER_INDEXES, ".git", ".gitignore"} else above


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
        matter = front_matter.split(read_rules(folder / index))[0]
        site.cascade(name, matter)
        if site.generator:
            reason = withheld(site.inherited(folder / index) | matter, site.waived | _NOT_INHERITED)
    for translated in filter(None, map(_TRANSLATED_INDEX.fullmatch, sorted(names))):
        matter = front_matter.split(read_rules(folder / translated[0]))[0]
        site.cascade(name, matter, f"*.{translated[1]}.*")
    return reason
