"""The URL at which a file of a folder is published."""

import re
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urljoin

from toolrouter.config import Settings
from toolrouter.ingest.formats.dates import iso_date
from toolrouter.ingest.formats.front_matter import FrontMatter, first_value, nested, stated_date
from toolrouter.ingest.formats.reader import MARKUP, kind_of
from toolrouter.ingest.generators.site import Site

_INDEXES = {"index", "_index", "readme"}
_DATE_PREFIX = re.compile(r"^(\d{4})-(\d\d)-(\d\d)-")
_ENDINGS = {"bare": "", "slash": "/", "html": ".html"}


def published_url(
    file: Path, source: Path, site: Site, matter: FrontMatter, settings: Settings
) -> str:
    """The URL that the site's generator would give the file, below `public_url` if that is set.

    `public_url` is the URL of the source folder, or of the whole site if the source contains it.
    """
    name = site.name_of(file)
    folder = site.folder_of(name) or ""
    url_prefix, content_dir = site.folders.get(folder, ""), site.root / folder
    if settings.public_url:
        base = f"{settings.public_url.rstrip('/')}/{quote(site.mount)}"
        if source.is_relative_to(content_dir):
            content_dir, url_prefix = source, ""
    else:
        base = site.base if site.base.strip("/") else f"/{quote(site.mount)}"
    path = file.relative_to(content_dir).as_posix()
    style = site.url_style if settings.url_style == "auto" else settings.url_style
    if style == "file":
        path = f"{url_prefix}/{path}"
    elif folder in site.static or _is_copied(file, site, matter):
        path = re.sub(r"(?<=/)index\.html$", "", f"{url_prefix}/{path}")
    else:
        path = _page_path(PurePosixPath(path), url_prefix, site, matter, style)
    path = re.sub("/+", "/", path).lstrip("/")
    return urljoin(base.rstrip("/") + "/", "./" + quote(path, safe="/~@!$&'*+,;="))


def _is_copied(file: Path, site: Site, matter: FrontMatter) -> bool:
    """Whether the file is published under its own name, and not built into a page."""
    kind = kind_of(file.name)
    if kind not in MARKUP or (kind == "notebook" and not site.generator):
        return True
    return site.generator == "Jekyll" and file.suffix == ".html" and not matter


def _page_path(
    file: PurePosixPath, url_prefix: str, site: Site, matter: FrontMatter, style: str
) -> str:
    """The path of the page that is built from a file: its permalink, or else the default."""
    is_html = kind_of(file.name) == "html"
    folder, name = str(file).removesuffix(file.name), file.stem
    untranslated, _, language = name.rpartition(".")
    if language.lower() in site.language_prefixes:  # As in Hugo's `about.zh.md`.
        url_prefix, name = site.language_prefixes[language.lower()], untranslated

    section_pattern = "" if name == "_index" else matter.get("permalinks", "")
    if pattern := first_value(matter, "permalink", "url") or section_pattern:
        path = _fill_permalink(pattern, folder, name, matter)
        if not re.search("[:{]", path):  # With a placeholder left unfilled, the default is used.
            return path.removesuffix("index.html")

    if "_posts/" in folder and (dated := _DATE_PREFIX.match(name)):
        folder = folder.partition("_posts/")[0] + "/".join(dated.groups()) + "/"
        name = name[dated.end() :]
    indexes = {"index"} if is_html or site.generator == "VitePress" else _INDEXES
    slug = matter.get("slug", "") if site.generator in ("", "Hugo") else ""
    if name.lower() in indexes and slug and folder:  # An index's slug renames its folder.
        folder = folder.removesuffix(f"{file.parent.name}/")
    elif name.lower() in indexes:
        name = slug = ""
    if slug:
        name = slug.strip("/")
        folder = "" if slug.startswith("/") else folder
    ending = _ENDINGS.get(style, file.suffix if is_html else "")
    path = f"{url_prefix}/{folder}{name}{ending if name else ''}"
    return path.lower().replace(" ", "-") if site.generator == "Hugo" else path


def _fill_permalink(pattern: str, folder: str, name: str, matter: FrontMatter) -> str:
    """Fill in the placeholders of a Jekyll or Hugo permalink, such as `:year`."""
    is_hugo = "permalinks" in matter  # The key is copied there from Hugo's configuration.
    if name == "index" and is_hugo:
        name = PurePosixPath(folder).name
    year, month, day = (iso_date(stated_date(matter)) or iso_date(name) or "--").split("-")
    stem = name if is_hugo else _DATE_PREFIX.sub("", name)
    title_slug = re.sub(r"[^\w\- ]", "", matter.get("title", stem).lower()).replace(" ", "-")
    listed = nested(matter, "categories").values()
    categories = listed or first_value(matter, "categories", "category").split()
    category_folders = folder.partition("_posts/")[0] if "_posts/" in folder else ""
    values = {"year": year, "month": month, "day": day, "output_ext": ".html"}
    values |= {"name": stem, "basename": stem, "filename": name, "contentbasename": name}
    values |= {"path": folder + stem, "section": folder.partition("/")[0], "sections": folder}
    values["categories"] = category_folders + "/".join(categories).lower()
    values["slug"] = matter.get("slug") or (title_slug if is_hugo else stem)
    values["title"] = title_slug if is_hugo else values["slug"]
    return re.sub(r":([a-z_]+)", lambda found: values.get(found[1], found[0]), pattern)
