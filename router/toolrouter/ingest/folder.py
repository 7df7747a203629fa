"""The pages of a folder, or of one file."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from protego import Protego

from toolrouter.config import Settings
from toolrouter.errors import ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest import front_matter
from toolrouter.ingest.dates import iso_date
from toolrouter.ingest.formats import (
    MARKUP,
    kind_of,
    name_of,
    read_document,
    read_markup,
    split_markup,
    to_text,
)
from toolrouter.ingest.front_matter import Matter
from toolrouter.ingest.generators import find_site, generator_at, site_at
from toolrouter.ingest.includes import Includes
from toolrouter.ingest.links import link
from toolrouter.ingest.outcomes import (
    EDITION,
    Failed,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
    Vanished,
    fingerprint,
)
from toolrouter.ingest.published import AGENT, NAME_IT, FolderRules, withheld
from toolrouter.ingest.site import Site, read_config, read_rules
from toolrouter.ingest.templates import shown_text
from toolrouter.visibility import EXCLUDED, Rules

# Documents that an owner may well expect to find in the index.
_NOT_READ = {".doc", ".odt", ".rtf", ".xls", ".ods", ".ppt", ".odp", ".adoc", ".epub"}
# Kinds of file that lie in many a repository without being published.
_EXPORTS = ("table", "xlsx", "docx", "pptx", "notebook", "openapi")
_LINK = re.compile(r"""(?:href=["']?(?:\{\{ *["'])?|\]\(\{\{ *["']|\]\(<?|\]: +)([^"'<>()#?\n]+)""")
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|\Z)")
_TRANSLATED_INDEX = re.compile(r"_index\.([\w-]+)\.md")
_PELICAN_HTML = ("html", "Pelican")
_OWN = frozenset(["unpublished", "unlisted", "noindex", "unsearched"])  # Not handed down.


def read_folder(source: Path, settings: Settings, known: Mapping[str, Json]) -> Iterator[Outcome]:
    if source.is_file():
        file = _Folder(source.parent, Site(source.parent), settings, known, is_named=True)
        return iter([file.read(source)])
    return _Folder(source, find_site(source), settings, known).outcomes()


def read_file(file: Path, source: Path, settings: Settings) -> Outcome:
    """One file of a folder, as a refresh would read it."""
    found = _Folder(source, find_site(source), settings, {}, only=file).outcomes()
    return next(found, Skipped(file.name, "is hidden, or of a kind that is not read"))


@dataclass
class _File:
    reader: "_Folder"
    path: Path


@dataclass
class _Folder:
    source: Path
    site: Site
    settings: Settings
    known: Mapping[str, Json]
    is_named: bool = False  # Whether the owner named the very file that is read.
    only: Path | None = None
    outer: "_Folder | None" = None  # The plain site that holds this generator's.

    def outcomes(self) -> Iterator[Outcome]:
        accounted: set[str] = set()
        for each in self._entries:
            outcome = each.reader.read(each.path) if isinstance(each, _File) else each
            accounted.add(outcome.page)
            yield outcome
        yield from map(Vanished, sorted(self.known.keys() - accounted))

    @cached_property
    def _gate(self) -> FolderRules:
        return FolderRules(self.site) if self.is_named else FolderRules.at(self.source, self.site)

    def _conceals(self, file: Path) -> bool:
        return self._gate.conceals(self.source, file)

    @cached_property
    def _entries(self) -> list[_File | Skipped | Failed]:
        """Listed whole before any is read, since a broken rule anywhere stops the source."""
        try:
            return list(self._walk(self.source, self._gate))
        except OSError as exc:
            raise ToolrouterError(f"Cannot open the folder: {exc.strerror}.") from exc

    def _walk(self, folder: Path, gate: FolderRules) -> Iterator[_File | Skipped | Failed]:
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda each: (each.is_dir(), each.name))
        closed = self._inherit(folder, {each.name for each in entries})
        for entry in entries:
            path, is_folder = Path(entry.path), entry.is_dir()
            is_a_document = kind_of(entry.name) or path.suffix.lower() in _NOT_READ
            if entry.name.startswith((".", "~$")) or not (is_folder or is_a_document):
                continue
            if self.only and not self.only.is_relative_to(path):
                continue
            page = self._page(path) + "/" * is_folder
            try:
                if reason := self._unwanted(page) or gate.refuses(path, is_folder) or closed(path):
                    yield from (Skipped(each, reason) for each in self._known_below(page))
                elif is_folder and entry.is_symlink():
                    yield Skipped(page, f"is a link to a folder; {NAME_IT}")
                else:
                    yield from self._enter(path, gate) if is_folder else [_File(self, path)]
            except OSError as exc:
                reason = f"cannot be opened: {exc.strerror}"
                yield from (Failed(each, reason) for each in self._known_below(page))

    def _enter(self, folder: Path, gate: FolderRules) -> Iterable[_File | Skipped | Failed]:
        """A plain site may hold a generator's, such as its blog. Of two, either may be unbuilt."""
        other = None if self.site.leads_to_pages(folder) else generator_at(folder)
        if other and self.site.generator:
            reason = f"holds a second site, made by {other.name}; {NAME_IT}"
            return [Skipped(each, reason) for each in self._known_below(f"{self._page(folder)}/")]
        if not (inner := other and site_at(folder)):
            return self._walk(folder, gate.enter(folder))
        place, start = quote(self.site.name_of(folder)), self.settings.public_url
        inner.base = inner.base if inner.base.strip("/") else f"/{place}"
        address = {"public_url": start and f"{start.rstrip('/')}/{place}"}
        reader = replace(self, site=inner, settings=self.settings.model_copy(update=address))
        reader.outer = self
        return reader._walk(folder, replace(gate, site=inner).enter(folder))

    def _inherit(self, folder: Path, names: set[str]) -> Callable[[Path], str]:
        """Note the front matter that a folder hands down. The result judges what lies in it."""
        site, reason, index = self.site, "", None
        name = site.name_of(folder) if folder.is_relative_to(site.root) else ""
        for data in names & {".meta.yml", f"{folder.name}.json", f"{folder.name}.11tydata.json"}:
            if site.generator == ("MkDocs" if data == ".meta.yml" else "Eleventy"):
                site.inherit("*" if name == "." else f"/{name}/", read_config(folder / data))
        for index in (
            sorted(names & {"_index.html", "_index.md", "index.md"})
            if site.generator in ("", "Hugo", "Zola")
            else ()
        ):
            matter = front_matter.split(read_rules(folder / index))[0]
            site.cascade(name, matter)
            if site.generator:  # What is not built takes its folder along.
                reason = withheld(site.inherited(folder / index) | matter, site.waived | _OWN)
        for translated in filter(None, map(_TRANSLATED_INDEX.fullmatch, sorted(names))):
            matter = front_matter.split(read_rules(folder / translated[0]))[0]
            site.cascade(name, matter, f"*.{translated[1]}.*")
        is_bundle = site.generator == "Hugo" and index == "index.md"

        def closed(path: Path) -> str:
            is_a_part = is_bundle and kind_of(path.name) in MARKUP and path.name[:6] != "index."
            return reason or (f"is not published by Hugo; {NAME_IT}" if is_a_part else "")

        return closed

    def _unwanted(self, page: str) -> str:
        rules = Rules.of(self.settings)
        return EXCLUDED * rules.excludes(page) if page[-1] == "/" else rules.refusal(page)

    def _page(self, path: Path) -> str:
        name = path.relative_to(self.source).as_posix()
        return os.fsencode(name).decode(errors="backslashreplace")

    def _known_below(self, page: str) -> list[str]:
        below = [each for each in self.known if each.startswith(page)] if page[-1] == "/" else []
        return below or [page]

    def read(self, file: Path) -> Outcome:
        page, kind = self._page(file), kind_of(file.name)
        if not kind:
            return Skipped(page, "is not read; save it as Markdown, Word, Excel or PDF")
        if file.is_symlink():
            if not (target := Path(os.path.realpath(file))).is_relative_to(self.source):
                return Failed(page, "is a link that leads out of the folder", temporary=False)
            if not self.is_named and self._conceals(target):
                return Skipped(page, f"is a link to what is hidden or ignored by git; {NAME_IT}")
        try:
            if not file.is_file():  # Opening a pipe would wait forever.
                return Failed(page, "is not a regular file", temporary=False)
            if file.stat().st_size > self.settings.max_page_mb * 1e6:
                reason = f"is larger than {self.settings.max_page_mb:g} MB; raise `max_page_mb`"
                return Failed(page, reason, temporary=False)
            if kind in _EXPORTS and self._is_astray(file):
                return Skipped(page, f"is linked from no page; {NAME_IT}")
            return self._read(file, page, kind)
        except OSError as exc:
            return Failed(page, f"cannot be opened: {exc.strerror}")
        except Unreadable as exc:
            return Failed(page, str(exc), outdated=True)

    def _read(self, file: Path, page: str, kind: str) -> Outcome:
        """A page is judged at every refresh, since dates pass and what it inherits may change."""
        data = file.read_bytes()
        own, body = split_markup(to_text(data), kind) if kind in MARKUP else ({}, "")
        meta = front_matter.from_meta(body) if (kind, self.site.generator) == _PELICAN_HTML else {}
        matter = self.site.inherited(file) | meta | own
        dated = {"date": iso_date(file.name)} if "_posts" in file.parts else {}
        if reason := withheld(dated | matter, self.site.waived):
            return Skipped(page, reason)
        if kind == "html" and body.lstrip().startswith("{% extends"):
            return Skipped(page, "is a theme's template")
        includes = Includes(self._conceals, self.site.includes)
        if body and (kind != "html" or own or self.site.generator):
            body = self._built(includes.resolve(body, (file,)), matter, kind)
        url = link(self.source / page, self.source, self.site, matter, self.settings)
        if Rules.of(self.settings).excludes(page, url):
            return Skipped(page, "is excluded")
        if not all(each._robots.can_fetch(url, AGENT) for each in (self, self.outer) if each):
            return Skipped(page, f"is forbidden by robots.txt; {NAME_IT}")
        title = self.site.titles.get(self.site.name_of(file)) or name_of(page)
        digest = fingerprint(body.encode() or data, EDITION, url, matter, title, includes.warnings)
        if self.known.get(page, {}).get("hash") == digest:
            return Unchanged(page, self.known[page])
        document = (
            read_markup(matter, body, kind, self.site.generator)
            if kind in MARKUP
            else read_document(data, kind, page)
        )
        document.name = title
        document.date = document.date or iso_date(file.name)
        if document.unlisted or document.redirect:
            return Skipped(page, document.unlisted or "is a redirect")
        if document.lists_people and not self.is_named and file not in self._linked:
            return Skipped(page, f"looks like a list of people, and no page links to it; {NAME_IT}")
        if not document.sections:
            causes = (each.replace("It ", "it ", 1).rstrip(".") for each in includes.warnings[:1])
            return Failed(page, "; ".join([document.why_empty, *causes]), temporary=False)
        return document.page(page, url, {"hash": digest, "warnings": includes.warnings[:10]})

    @cached_property
    def _robots(self) -> Protego:
        """One that forbids everything guards a staging copy, and says nothing of the pages."""
        places = () if self.is_named else (*self.site.static, *self.site.folders)
        rules = Protego.parse(
            "\n".join(read_rules(self.site.root / p / "robots.txt") for p in places)
        )
        return rules if rules.can_fetch("/", AGENT) else Protego.parse("")

    def _built(self, body: str, matter: Matter, kind: str) -> str:
        if kind == "rst":
            return body
        variables = self.site.variables | {f"page.{key}": value for key, value in matter.items()}
        return shown_text(body, variables, within_code=self.site.generator == "Jekyll")

    def _is_astray(self, file: Path) -> bool:
        """Where pages share a repository's top folder with all else, a link shows what is meant."""
        if self.is_named:
            return False
        is_a_repository = any((self.source / name).exists() for name in (".git", ".gitignore"))
        is_shared = self.site.generator in ("Jekyll", "Eleventy") or (
            is_a_repository and self.site.root == self.source and "" in self.site.folders
        )
        return is_shared and file not in self._linked

    @cached_property
    def _linked(self) -> set[Path | None]:
        if self.outer:
            return self.outer._linked
        entries = (replace(self, only=None) if self.only else self)._entries
        files = (each for each in entries if isinstance(each, _File))
        return {target for file in files for target in file.reader._targets(file.path)}

    def _targets(self, page: Path) -> Iterator[Path | None]:
        if kind_of(page.name) in MARKUP and page.is_file():
            with suppress(OSError, Unreadable):
                matter, body = front_matter.split(to_text(page.read_bytes()))
                if not withheld(self.site.inherited(page) | matter, self.site.waived):
                    shown = _COMMENT.sub("", self._built(body, matter, "markdown"))
                    yield from (self._target(page, link) for link in _LINK.findall(shown))

    def _target(self, page: Path, link: str) -> Path | None:
        """The file that most of the link names, since its start may be the site's address."""
        parts = unquote(link.strip()).split("/")
        if kind_of(parts[-1]) in (None, *MARKUP):
            return None
        roots = [self.site.root / each for each in (*self.site.folders, *self.site.static)]
        bases = [page.parent, *roots] if parts[0] else [*roots, page.parent]
        ends = (parts[start:] for start in range(len(parts))[-20:])
        places = (os.path.normpath(base.joinpath(*end)) for end in ends for base in bases)
        return next(map(Path, filter(os.path.isfile, places)), None)
