"""The pages of a folder, or of one file."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from html import unescape
from pathlib import Path
from urllib.parse import unquote

from toolrouter.config import Settings
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.formats import reader
from toolrouter.ingest.formats.dates import iso_date
from toolrouter.ingest.formats.dialects import FENCE
from toolrouter.ingest.formats.front_matter import Matter, why_withheld
from toolrouter.ingest.formats.privacy import lists_people
from toolrouter.ingest.formats.reader import KINDS, MARKUP, UTF8, kind_of
from toolrouter.ingest.generators.includes import Includes
from toolrouter.ingest.generators.links import published_url
from toolrouter.ingest.generators.site import Site, read_utf8
from toolrouter.ingest.outcomes import (
    EDITION,
    FORBIDDEN,
    NO_FILE,
    OUT_OF_MEMORY,
    USER_AGENT,
    Failed,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
    Vanished,
    fingerprint,
)
from toolrouter.ingest.walk import HOW_TO_INCLUDE, File, FolderRules, Walk, find_site, name_below
from toolrouter.search.locations import locate
from toolrouter.search.visibility import EXCLUDED, Rules

# A link to a file in HTML, Markdown or reStructuredText, perhaps by way of a template's tag.
_LINK = re.compile(
    r"""(?i)(?:(?:href|src|url|data) *[=:] *["']?|\]\(<?|\]: +| <(?!\w+ \w+ *=)|:download:`)"""
    r"""(?:\{\{ *["']|\{% *link +|\{\{[^{}]*\}\})?"""
    rf"""([^"`<>#?{{}}\[\]\n]{{1,300}}?(?:{"|".join(map(re.escape, KINDS))}))\b(?![./-]\w)"""
)
_NO_LINKS = re.compile(rf"(?m)<!--(?s:.*?)(?:-->|\Z)|{FENCE}")  # Comments and code samples.


def read_folder(source: Path, settings: Settings, known: Mapping[str, Json]) -> Iterator[Outcome]:
    if source.is_file():
        site = Site(source.parent)
        file_reader = _FolderReader(source.parent, site, settings, known, is_named=True)
        yield file_reader.read(File(source, name_below(source.parent, source), site))
    elif kind_of(source.name) and not source.exists():
        yield from map(Vanished, known)
        raise ToolrouterError(NO_FILE)
    else:
        yield from _FolderReader(source, find_site(source), settings, known).outcomes(
            lambda path: True
        )


def read_file(file: Path, source: Path, settings: Settings) -> Outcome:
    """One file of a folder, as a refresh would read it."""

    def read_among(is_wanted: Callable[[Path], bool]) -> Outcome:
        for outcome in _FolderReader(source, find_site(source), settings, {}).outcomes(is_wanted):
            if file.is_relative_to(source / outcome.page):
                return outcome
        return Skipped(file.name, "is hidden, or of a kind that is not read")

    outcome = read_among(file.is_relative_to)
    if isinstance(outcome, Skipped) and "linked from no page" in outcome.reason:
        return read_among(lambda path: path == file or kind_of(path.name) in (None, *MARKUP))
    return outcome


class _FolderReader:
    def __init__(
        self,
        source: Path,
        site: Site,
        settings: Settings,
        known: Mapping[str, Json],
        is_named: bool = False,  # Whether the owner named the very file that is read.
    ) -> None:
        self._source, self._site, self._settings, self._known = source, site, settings, known
        self._is_named, self._rules = is_named, Rules.of(settings)
        self._top = site.root if site.is_built else source
        self._folder_rules = FolderRules(site) if is_named else FolderRules.at(self._top, site)
        self._attachments: dict[Path, File] = {}  # Files that are no pages, until they are read.
        self._linked: set[Path] = set()
        self._names: dict[Path, str] = {}  # Of the files that are published, by their real path.
        self._read_sheet = cache(read_utf8)

    def outcomes(self, is_wanted: Callable[[Path], bool]) -> Iterator[Outcome]:
        unseen = set(self._known)
        for name in self._known if self._site.is_built else ():
            if not (self._source / name).is_relative_to(self._top):
                unseen.remove(name)
                yield Skipped(name, "is not in the built site")
        if self._site.unbuilt:
            raise SettingsError(
                f"Only a build shows what {self._site.unbuilt} publishes. Build the site and give "
                f"{self._site.root} as the source, or give the site's address."
            )
        try:  # Listed whole before any is read, since a broken rule anywhere stops the source.
            walk = Walk(self._source, self._rules, is_wanted)
            entries = list(walk.entries(self._top, self._folder_rules))
        except OSError as exc:
            raise ToolrouterError(f"Cannot open the folder: {exc.strerror}.") from exc
        for outcome in self._read_all(entries):
            unseen.discard(outcome.page)
            yield outcome
        yield from map(Vanished, sorted(unseen))

    def _read_all(self, entries: list[File | Skipped | Failed]) -> Iterator[Outcome]:
        """Pages first, then the files that they link to, and last those that nothing links to."""
        files = []
        for entry in entries:
            if isinstance(entry, File):
                files.append(entry)
            elif entry.page.endswith("/"):
                below = [name for name in self._known if name.startswith(entry.page)]
                yield from (replace(entry, page=name) for name in below or [entry.page])
            else:
                yield entry
        files.sort(key=lambda file: file.path.is_symlink())  # A file keeps its own name.
        self._attachments = {
            file.path: file for file in files if file.needs_link or kind_of(file.name) not in MARKUP
        }
        self._linked |= {file.path for file in files if file.site.title_of(file.path)}
        yield from (self.read(file) for file in files if file.path not in self._attachments)
        while linked := [path for path in self._attachments if path in self._linked]:
            yield from (self.read(self._attachments.pop(path)) for path in linked)
        for file in self._attachments.values():
            if file.needs_link and kind_of(file.name):
                yield Skipped(file.name, f"is linked from no page; {HOW_TO_INCLUDE}")
            else:
                yield self.read(file)

    def read(self, file: File) -> Outcome:
        path, name, limit = file.path, file.name, self._settings.max_page_mb
        if not (kind := kind_of(name)):
            return Skipped(name, "is not read; save it as Markdown, Word, Excel or PDF")
        target = Path(os.path.realpath(path)) if path.is_symlink() else path
        if target != path:
            if not target.is_relative_to(self._source):
                return Failed(name, "is a link that leads out of the folder", temporary=False)
            if self._is_concealed(target) or self._rules.excludes(name_below(self._source, target)):
                return Skipped(
                    name, f"is a link to what is hidden, ignored or excluded; {HOW_TO_INCLUDE}"
                )
            if target in self._names:
                return Skipped(name, f"is the same file as {self._names[target]}")
        try:
            if not path.is_file():  # Opening a pipe would wait forever.
                return Failed(name, "is not a regular file", temporary=False)
            if path.stat().st_size > limit * 1e6:
                reason = f"is larger than {limit:g} MB; raise `max_page_mb`"
                return Failed(name, reason, temporary=False)
            outcome = self._read(file, kind)
        except OSError as exc:
            return Failed(name, f"cannot be opened: {exc.strerror}")
        except Unreadable as exc:
            return Failed(name, str(exc), outdated=True)
        except MemoryError:
            return Failed(name, OUT_OF_MEMORY, outdated=True)
        if not isinstance(outcome, Skipped | Failed):
            self._names[target] = name
        return outcome

    def _read(self, file: File, kind: str) -> Outcome:
        """A page is judged at every refresh, since dates pass and what it inherits may change."""
        path, name, site = file.path, file.name, file.site
        data = path.read_bytes()
        content_type = UTF8 if site.generator and kind in MARKUP else ""
        own_matter: Matter = {}
        body = ""
        if kind in MARKUP:
            own_matter, body = reader.split_markup(reader.to_text(data, content_type, kind), kind)
        matter = site.inherited(path) | own_matter
        post_date = {"date": iso_date(path.name)} if "_posts" in path.parts else {}
        if reason := why_withheld(post_date | matter, site.waived_for(path)):
            return Skipped(name, reason)
        if kind == "html" and body.lstrip().startswith("{% extends"):
            return Skipped(name, "is a theme's template")
        url = published_url(path, self._source, site, matter, self._settings)
        if reason := self._url_refusal(file, url):
            return Skipped(name, reason, url=url)
        includes = Includes(self._is_concealed, site.includes, content_type)
        if body and (kind != "html" or own_matter or site.generator):
            body = includes.resolve(body, (path,))
            body = body if kind == "rst" else site.render(body, matter)

        title = site.title_of(path) or reader.title_from_name(name)
        is_meant = self._is_named or kind in MARKUP or path in self._linked
        context = EDITION, url, matter, title, includes.warnings, is_meant
        stamp: Json = {"hash": fingerprint(body.encode() or data, *context), "styles": {}}
        if self._is_unchanged(file, stamp):
            self._record_links(file, body)
            return Unchanged(name, self._known[name], url)

        if kind in MARKUP:
            load_style = partial(self._load_style, file, stamp)
            document = reader.read_markup(matter, body, kind, site.generator, load_style)
            document.warnings = (
                reader.encoding_warnings(data, kind, content_type) + includes.warnings
            )
        else:
            document = reader.read_document(data, kind, name)
        document.name, document.date = title, document.date or iso_date(path.name)
        if document.unlisted or document.redirect:
            return Skipped(name, document.unlisted or "is a redirect", url=url)
        if not is_meant and lists_people(document):
            return Skipped(
                name, f"seems to list people, and is linked from no page; {HOW_TO_INCLUDE}"
            )
        self._record_links(file, body)
        if not document.sections:
            causes = [text.replace("It ", "it ", 1).rstrip(".") for text in includes.warnings[:1]]
            return Failed(name, "; ".join([document.why_empty, *causes]), temporary=False)
        return document.to_page(name, url, stamp)

    def _url_refusal(self, file: File, url: str) -> str:
        if self._rules.excludes(file.name, url):
            return EXCLUDED
        sites = () if self._is_named else (self._site, file.site)
        if not all(site.robots.can_fetch(url, USER_AGENT) for site in sites):
            return f"{FORBIDDEN}; {HOW_TO_INCLUDE}"
        return ""

    def _is_unchanged(self, file: File, stamp: Json) -> bool:
        """Whether the file, and the style sheets that it linked to last time, are as they were."""
        old = self._known.get(file.name, {})
        for href in old.get("styles", ()):
            self._load_style(file, stamp, href)
        return all(old.get(key) == value for key, value in stamp.items())

    def _is_concealed(self, path: Path) -> bool:
        return self._folder_rules.is_concealed(self._top, path)

    def _load_style(self, file: File, stamp: Json, href: str) -> str:
        """A sheet may hide text, so its fingerprint goes into the page's stamp."""
        path = None if "//" in href else self._target(file, href.partition("?")[0])
        sheet = self._read_sheet(path) if path and path.suffix == ".css" else ""
        stamp["styles"][href] = fingerprint(sheet.encode())
        return sheet

    def _record_links(self, file: File, body: str) -> None:
        for href in set(_LINK.findall(_NO_LINKS.sub("", body))) if self._attachments else ():
            if kind_of(href) != "html" and (target := self._target(file, unescape(href).strip())):
                self._linked.add(target)

    def _target(self, page: File, href: str) -> Path | None:
        """The file that a page's link names, if it is one of this site's."""
        site = page.site
        roots = [site.root / folder for folder in (*site.folders, *site.static)]
        if "//" in href:
            # A whole address may be another site's, so all of its path has to fit.
            link, home = locate(href), locate(self._settings.public_url or site.base)
            if home.host not in ("", link.host):
                return None
            bases, endings = roots, [link.path.removeprefix(home.path).split("/")]
        else:
            # The start of a path may be the folder at which the site is published.
            parts = unquote(href).split("/")[-20:]
            bases = [page.path.parent, *roots] if parts[0] else [*roots, page.path.parent]
            endings = [parts[start:] for start in range(len(parts))]
        paths = (os.path.normpath(os.path.join(base, *end)) for end in endings for base in bases)
        return next(map(Path, filter(os.path.isfile, paths)), None)
