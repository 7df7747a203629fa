"""Reading the pages of a folder, or a single file."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from html import unescape
from pathlib import Path
from urllib.parse import unquote

from toolrouter.config import Settings
from toolrouter.decoding import UTF8
from toolrouter.errors import SettingsError, ToolrouterError
from toolrouter.events import Json
from toolrouter.ingest.formats import reader
from toolrouter.ingest.formats.dates import iso_date
from toolrouter.ingest.formats.dialects import FENCE
from toolrouter.ingest.formats.front_matter import FrontMatter, unpublished_reason
from toolrouter.ingest.formats.privacy import lists_people
from toolrouter.ingest.formats.reader import KINDS, MARKUP, kind_of
from toolrouter.ingest.generators.includes import Includes
from toolrouter.ingest.generators.links import published_url
from toolrouter.ingest.generators.site import Site, read_utf8
from toolrouter.ingest.outcomes import (
    EXTRACTOR_VERSION,
    FILE_MISSING,
    FORBIDDEN_BY_ROBOTS,
    OUT_OF_MEMORY,
    USER_AGENT,
    Failed,
    Missing,
    Outcome,
    Skipped,
    Unchanged,
    Unreadable,
    fingerprint,
)
from toolrouter.ingest.walk import HOW_TO_INCLUDE, File, FolderRules, Walk, find_site, relative_name
from toolrouter.search.locations import locate
from toolrouter.search.visibility import EXCLUDED, Rules

# A link to a supported file in HTML, Markdown or reStructuredText. Its three parts are the link's
# opening, an optional template tag, and the path.
_LINK = re.compile(
    r"""(?i)(?:(?:href|src|url|data) *[=:] *["']?|\]\(<?|\]: +| <(?!\w+ \w+ *=)|:download:`)"""
    r"""(?:\{\{ *["']|\{% *link +|\{\{[^{}]*\}\})?"""
    rf"""([^"`<>#?{{}}\[\]\n]{{1,300}}?(?:{"|".join(map(re.escape, KINDS))}))\b(?![./-]\w)"""
)
_COMMENT_OR_CODE = re.compile(rf"(?m)<!--(?s:.*?)(?:-->|\Z)|{FENCE}")


def read_folder(source: Path, settings: Settings, known: Mapping[str, Json]) -> Iterator[Outcome]:
    """Yield an outcome for each file of a source, which is a folder or a single file."""
    if source.is_file():
        site = Site(source.parent)
        file_reader = _FolderReader(source.parent, site, settings, known, is_single_file=True)
        yield file_reader.read(File(source, relative_name(source.parent, source), site))
    elif kind_of(source.name) and not source.exists():
        yield from map(Missing, known)
        raise ToolrouterError(FILE_MISSING)
    else:
        yield from _FolderReader(source, find_site(source), settings, known).outcomes()


def read_file(file: Path, source: Path, settings: Settings) -> Outcome:
    """Read one file of a folder as a refresh would, opening as few other files as possible."""

    def read_among(is_wanted: Callable[[Path], bool]) -> Outcome:
        for outcome in _FolderReader(source, find_site(source), settings, {}).outcomes(is_wanted):
            if file.is_relative_to(source / outcome.page):
                return outcome
        return Skipped(file.name, "is hidden, or of a kind that is not read")

    outcome = read_among(file.is_relative_to)
    if isinstance(outcome, Skipped) and "linked from no page" in outcome.reason:
        return read_among(lambda path: path == file or kind_of(path.name) in (None, *MARKUP))
    return outcome


def _reason_not_built(file: File, matter: FrontMatter, body: str) -> str:
    """Why the site's generator would build no public page from this file, if so."""
    if "_posts" in file.path.parts:  # Jekyll takes a post's date from its file's name.
        matter = {"date": iso_date(file.path.name)} | matter
    if reason := unpublished_reason(matter, file.site.ignored_rules_for(file.path)):
        return reason
    is_template = kind_of(file.name) == "html" and body.lstrip().startswith("{% extends")
    return "is a theme's template" if is_template else ""


class _FolderReader:
    def __init__(
        self,
        source: Path,
        site: Site,
        settings: Settings,
        known: Mapping[str, Json],
        is_single_file: bool = False,  # If so, the rules of its folder do not apply.
    ) -> None:
        self._source, self._site, self._settings, self._known = source, site, settings, known
        self._is_single_file, self._rules = is_single_file, Rules.of(settings)
        self._top = site.root if site.is_built else source
        self._folder_rules = (
            FolderRules(site) if is_single_file else FolderRules.at(self._top, site)
        )
        self._attachments: dict[Path, File] = {}  # Files other than pages that are yet to be read.
        self._linked: set[Path] = set()
        self._indexed_names: dict[Path, str] = {}  # Real path: the name that it is indexed under.
        self._read_style_sheet = cache(read_utf8)

    def outcomes(self, is_wanted: Callable[[Path], bool] = lambda path: True) -> Iterator[Outcome]:
        unseen = set(self._known)
        for name in self._known:
            if self._site.is_built and not (self._source / name).is_relative_to(self._top):
                unseen.remove(name)
                yield Skipped(name, "is not in the built site")
        if self._site.unbuilt:
            raise SettingsError(
                f"Only a build shows what {self._site.unbuilt} publishes. Build the site and give "
                f"{self._site.root} as the source, or give the site's address."
            )
        # List every file before reading any, since a broken ignore file anywhere stops the source.
        try:
            walk = Walk(self._source, self._rules, is_wanted)
            entries = list(walk.entries(self._top, self._folder_rules))
        except OSError as exc:
            raise ToolrouterError(f"Cannot open the folder: {exc.strerror}.") from exc
        for outcome in self._read_all(entries):
            unseen.discard(outcome.page)
            yield outcome
        yield from map(Missing, sorted(unseen))

    def _read_all(self, entries: list[File | Skipped | Failed]) -> Iterator[Outcome]:
        """Read the pages, then the files that they link to, and last the unlinked files."""
        files = []
        for entry in entries:
            if isinstance(entry, File):
                files.append(entry)
            elif entry.page.endswith("/"):  # A folder's outcome holds for its indexed pages.
                below = [name for name in self._known if name.startswith(entry.page)]
                yield from (replace(entry, page=name) for name in below or [entry.page])
            else:
                yield entry
        # Symbolic links go last, so that a file is indexed under its real name.
        files.sort(key=lambda file: file.path.is_symlink())
        self._attachments = {
            file.path: file for file in files if file.needs_link or kind_of(file.name) not in MARKUP
        }
        # A file that the site's navigation lists counts as linked.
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
        if target != path and (refusal := self._check_symlink(name, target)):
            return refusal
        try:
            if not path.is_file():  # Opening a pipe would wait forever.
                return Failed(name, "is not a regular file", temporary=False)
            if path.stat().st_size > limit * 1e6:
                reason = f"is larger than {limit:g} MB; raise `max_page_mb`"
                return Failed(name, reason, temporary=False)
            outcome = self._read_if_published(file, kind)
        except OSError as exc:
            return Failed(name, f"cannot be opened: {exc.strerror}")
        except Unreadable as exc:
            return Failed(name, str(exc), outdated=True)
        except MemoryError:
            return Failed(name, OUT_OF_MEMORY, outdated=True)
        if not isinstance(outcome, Skipped | Failed):
            self._indexed_names[target] = name
        return outcome

    def _check_symlink(self, name: str, target: Path) -> Failed | Skipped | None:
        if not target.is_relative_to(self._source):
            return Failed(name, "is a link that leads out of the folder", temporary=False)
        if self._is_off_limits(target) or self._rules.excludes(relative_name(self._source, target)):
            reason = f"is a link to what is hidden, ignored or excluded; {HOW_TO_INCLUDE}"
            return Skipped(name, reason)
        if target in self._indexed_names:
            return Skipped(name, f"is the same file as {self._indexed_names[target]}")
        return None

    def _read_if_published(self, file: File, kind: str) -> Outcome:
        """Read a file unless the site does not publish it.

        An unchanged file is checked too: its date may have come, or its defaults changed.
        """
        path, name, site = file.path, file.name, file.site
        data = path.read_bytes()
        content_type = UTF8 if site.generator and kind in MARKUP else ""
        own_matter: FrontMatter = {}
        body = ""
        if kind in MARKUP:
            own_matter, body = reader.split_markup(reader.to_text(data, content_type, kind), kind)
        matter = site.inherited(path) | own_matter
        if reason := _reason_not_built(file, matter, body):
            return Skipped(name, reason)
        url = published_url(path, self._source, site, matter, self._settings)
        if reason := self._url_refusal(file, url):
            return Skipped(name, reason, url=url)
        includes = Includes(self._is_off_limits, site.includes, content_type)
        if body and (kind != "html" or own_matter or site.generator):
            body = includes.resolve(body, (path,))
            body = body if kind == "rst" else site.render(body, matter)

        title = site.title_of(path) or reader.title_from_name(name)
        is_meant_to_be_public = self._is_single_file or kind in MARKUP or path in self._linked
        context = EXTRACTOR_VERSION, url, matter, title, includes.warnings, is_meant_to_be_public
        stamp: Json = {"hash": fingerprint(body.encode() or data, *context), "styles": {}}
        if self._is_unchanged(file, stamp):
            self._record_links(file, body)
            return Unchanged(name, self._known[name], url)

        if kind in MARKUP:
            load_style = partial(self._load_style_sheet, file, stamp)
            document = reader.read_markup(matter, body, kind, site.generator, load_style)
            document.warnings = reader.encoding_warnings(data, kind, content_type)
            document.warnings += includes.warnings
        else:
            document = reader.read_document(data, kind, name)
        document.name, document.date = title, document.date or iso_date(path.name)
        if document.unlisted or document.redirect:
            return Skipped(name, document.unlisted or "is a redirect", url=url)
        if not is_meant_to_be_public and lists_people(document):
            reason = f"seems to list people, and is linked from no page; {HOW_TO_INCLUDE}"
            return Skipped(name, reason)
        self._record_links(file, body)
        if not document.sections:
            causes = [text.replace("It ", "it ", 1).rstrip(".") for text in includes.warnings[:1]]
            return Failed(name, "; ".join([document.empty_reason, *causes]), temporary=False)
        return document.to_page(name, url, stamp)

    def _url_refusal(self, file: File, url: str) -> str:
        if self._rules.excludes(file.name, url):
            return EXCLUDED
        sites = () if self._is_single_file else (self._site, file.site)
        if not all(site.robots.can_fetch(url, USER_AGENT) for site in sites):
            return f"{FORBIDDEN_BY_ROBOTS}; {HOW_TO_INCLUDE}"
        return ""

    def _is_unchanged(self, file: File, stamp: Json) -> bool:
        """Whether the file, and the style sheets that it linked to last time, are as they were."""
        old = self._known.get(file.name, {})
        for href in old.get("styles", ()):
            self._load_style_sheet(file, stamp, href)
        return all(old.get(key) == value for key, value in stamp.items())

    def _is_off_limits(self, path: Path) -> bool:
        return self._folder_rules.is_off_limits(self._top, path)

    def _load_style_sheet(self, file: File, stamp: Json, href: str) -> str:
        """Read a linked style sheet. It can hide text, so its hash joins the page's stamp."""
        path = None if "//" in href else self._linked_file(file, href.partition("?")[0])
        sheet = self._read_style_sheet(path) if path and path.suffix == ".css" else ""
        stamp["styles"][href] = fingerprint(sheet.encode())
        return sheet

    def _record_links(self, file: File, body: str) -> None:
        if not self._attachments:
            return
        for href in set(_LINK.findall(_COMMENT_OR_CODE.sub("", body))):
            if kind_of(href) == "html":
                continue
            if target := self._linked_file(file, unescape(href).strip()):
                self._linked.add(target)

    def _linked_file(self, page: File, href: str) -> Path | None:
        """The file that a link leads to, or None if it is not one of this site's."""
        site = page.site
        roots = [site.root / folder for folder in (*site.folders, *site.static)]
        if "//" in href:
            # An absolute URL may be another site's, so its whole path has to match.
            link, home = locate(href), locate(self._settings.public_url or site.base)
            if home.host not in ("", link.host):
                return None
            bases, endings = roots, [link.path.removeprefix(home.path).split("/")]
        else:
            # The site may be published below a prefix, so ever shorter ends of the path are tried.
            parts = unquote(href).split("/")[-20:]
            bases = [page.path.parent, *roots] if parts[0] else [*roots, page.path.parent]
            endings = [parts[start:] for start in range(len(parts))]
        paths = (os.path.normpath(os.path.join(base, *end)) for end in endings for base in bases)
        return next((Path(path) for path in paths if os.path.isfile(path)), None)
