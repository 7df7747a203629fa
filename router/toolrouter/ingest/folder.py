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
from toolrouter.ingest import formats
from toolrouter.ingest.dates import iso_date
from toolrouter.ingest.formats import KINDS, MARKUP, UTF8, kind_of
from toolrouter.ingest.front_matter import Matter
from toolrouter.ingest.generators import find_site
from toolrouter.ingest.includes import Includes
from toolrouter.ingest.links import link
from toolrouter.ingest.outcomes import (
    EDITION,
    FORBIDDEN,
    NO_FILE,
    OUT_OF_MEMORY,
    Failed,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
    Vanished,
    fingerprint,
)
from toolrouter.ingest.people import text_lists_people
from toolrouter.ingest.published import NAME_IT, FolderRules, withheld
from toolrouter.ingest.site import AGENT, Site, read_rules
from toolrouter.ingest.templates import shown_text
from toolrouter.ingest.walk import File, Walk, name_below
from toolrouter.visibility import EXCLUDED, Rules

# A link to a file in HTML, Markdown or reStructuredText, perhaps by way of a template's tag.
_LINK = re.compile(
    r"""(?:(?:href|src|url|data)(?:=|: *)["']?|\]\(<?|\]: +| <|:download:`)"""
    r"""(?:\{\{ *["']|\{% *link +|\{\{[^{}]*\}\})?"""
    rf"""([^"`<>#?{{}}\[\]\n]{{1,300}}?(?i:{"|".join(map(re.escape, KINDS))}))\b"""
)
_COMMENT = re.compile(r"(?s)<!--.*?(?:-->|\Z)")


def read_folder(source: Path, settings: Settings, known: Mapping[str, Json]) -> Iterator[Outcome]:
    if source.is_file():
        site = Site(source.parent)
        reader = _Reader(source.parent, site, settings, known, is_named=True)
        yield reader.read(File(source, name_below(source.parent, source), site))
    elif kind_of(source.name) and not source.exists():
        yield from map(Vanished, known)
        raise ToolrouterError(NO_FILE)
    else:
        yield from _Reader(source, find_site(source), settings, known).outcomes(lambda path: True)


def read_file(file: Path, source: Path, settings: Settings) -> Outcome:
    """One file of a folder, as a refresh would read it."""

    def read_among(is_wanted: Callable[[Path], bool]) -> Outcome:
        for outcome in _Reader(source, find_site(source), settings, {}).outcomes(is_wanted):
            if file.is_relative_to(source / outcome.page):
                return outcome
        return Skipped(file.name, "is hidden, or of a kind that is not read")

    outcome = read_among(file.is_relative_to)
    if isinstance(outcome, Skipped) and "linked from no page" in outcome.reason:
        return read_among(lambda path: path == file or kind_of(path.name) in (None, *MARKUP))
    return outcome


class _Reader:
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
        self._gate = FolderRules(site) if is_named else FolderRules.at(self._top, site)
        self._attachments: dict[Path, File] = {}  # Files that are no pages, until they are read.
        self._linked: set[Path] = set()
        self._names: dict[Path, str] = {}  # Of the files that are published, by their real path.
        self._read_sheet = cache(read_rules)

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
            entries = list(walk.entries(self._top, self._gate))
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
        yield from (self.read(file) for file in files if file.path not in self._attachments)
        while linked := [path for path in self._attachments if path in self._linked]:
            yield from (self.read(self._attachments.pop(path)) for path in linked)
        for file in self._attachments.values():
            if file.needs_link and kind_of(file.name):
                yield Skipped(file.name, f"is linked from no page; {NAME_IT}")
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
            if self._conceals(target) or self._rules.excludes(name_below(self._source, target)):
                return Skipped(name, f"is a link to what is hidden, ignored or excluded; {NAME_IT}")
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
        own: Matter = {}
        body = ""
        if kind in MARKUP:
            own, body = formats.split_markup(formats.to_text(data, content_type, kind), kind)
        matter = site.inherited(path) | own
        dated = {"date": iso_date(path.name)} if "_posts" in path.parts else {}
        if reason := withheld(dated | matter, site.waived_for(path)):
            return Skipped(name, reason)
        if kind == "html" and body.lstrip().startswith("{% extends"):
            return Skipped(name, "is a theme's template")
        includes = Includes(self._conceals, site.includes, content_type)
        if body and (kind != "html" or own or site.generator):
            body = _run_templates(includes.resolve(body, (path,)), matter, kind, site)
        url = link(path, self._source, site, matter, self._settings)
        if self._rules.excludes(name, url):
            return Skipped(name, EXCLUDED, url=url)
        robots = () if self._is_named else (self._site.robots, site.robots)
        if not all(rules.can_fetch(url, AGENT) for rules in robots):
            return Skipped(name, f"{FORBIDDEN}; {NAME_IT}", url=url)

        title = site.titles.get(site.name_of(path)) or formats.name_of(name)
        is_vouched_for = self._is_named or kind in MARKUP or path in self._linked
        circumstances = EDITION, url, matter, title, includes.warnings, is_vouched_for
        stamp: Json = {"hash": fingerprint(body.encode() or data, *circumstances), "styles": {}}
        old = self._known.get(name, {})
        for href in old.get("styles", ()):
            self._load_style(file, stamp, href)
        if all(old.get(key) == value for key, value in stamp.items()):
            self._note_links(file, body)
            return Unchanged(name, old, url)

        if kind in MARKUP:
            load_style = partial(self._load_style, file, stamp)
            document = formats.read_markup(matter, body, kind, site.generator, load_style)
        else:
            document = formats.read_document(data, kind, name)
        document.name, document.date = title, document.date or iso_date(path.name)
        if document.unlisted or document.redirect:
            return Skipped(name, document.unlisted or "is a redirect", url=url)
        text = "" if is_vouched_for else "\n".join(section.text for section in document.sections)
        if not is_vouched_for and (document.lists_people or text_lists_people(text)):
            return Skipped(name, f"seems to list people, and is linked from no page; {NAME_IT}")
        self._note_links(file, body)
        if not document.sections:
            causes = [text.replace("It ", "it ", 1).rstrip(".") for text in includes.warnings[:1]]
            return Failed(name, "; ".join([document.why_empty, *causes]), temporary=False)
        warnings = formats.encoding_warnings(data, kind, content_type) + includes.warnings
        return document.page(name, url, stamp | {"warnings": warnings[:10]})

    def _conceals(self, path: Path) -> bool:
        return self._gate.conceals(self._top, path)

    def _load_style(self, file: File, stamp: Json, href: str) -> str:
        """A sheet may hide text, so its fingerprint goes into the page's stamp."""
        path = None if "//" in href else _target(file, href.partition("?")[0])
        sheet = self._read_sheet(path) if path and path.suffix == ".css" else ""
        stamp["styles"][href] = fingerprint(sheet.encode())
        return sheet

    def _note_links(self, file: File, body: str) -> None:
        for href in set(_LINK.findall(_COMMENT.sub("", body))) if self._attachments else ():
            if kind_of(href) != "html" and (target := _target(file, unescape(href))):
                self._linked.add(target)


def _run_templates(body: str, matter: Matter, kind: str, site: Site) -> str:
    if kind == "rst":
        return body
    variables = site.variables | {f"page.{key}": value for key, value in matter.items()}
    return shown_text(body, variables, within_code=site.generator == "Jekyll")


def _target(page: File, href: str) -> Path | None:
    """The file that most of the link names, since its start may be the site's address."""
    site, parts = page.site, unquote(href.strip()).split("/")
    roots = [site.root / folder for folder in (*site.folders, *site.static)]
    bases = [page.path.parent, *roots] if parts[0] else [*roots, page.path.parent]
    for start in range(max(len(parts) - 20, 0), len(parts)):
        for base in bases:
            if os.path.isfile(path := os.path.normpath(os.path.join(base, *parts[start:]))):
                return Path(path)
    return None
