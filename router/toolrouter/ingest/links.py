"""The address at which a file of a folder is published."""

import re
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urljoin

from toolrouter.config import Settings
from toolrouter.ingest.dates import iso_date
from toolrouter.ingest.formats import MARKUP, kind_of
from toolrouter.ingest.front_matter import Matter, below, first, stated_date
from toolrouter.ingest.site import Site

_INDEXES = {"index", "_index", "readme"}
_DATED = re.compile(r"(\d{4})-(\d\d)-(\d\d)-")
_ENDINGS = {"bare": "", "slash": "/", "html": ".html"}


def link(file: Path, source: Path, site: Site, matter: Matter, settings: Settings) -> str:
    """`public_url` is the address of the source, or of the whole site if the source holds it."""
    name = site.name_of(file)
    folder = site.folder_of(name) or ""
    prefix, top = site.folders.get(folder, ""), site.root / folder
    if settings.public_url:
        start = f"{settings.public_url.rstrip('/')}/{quote(site.mount)}"
        if source.is_relative_to(top):
            top, prefix = source, ""
    else:
        start = site.base if site.base.strip("/") else f"/{quote(site.mount)}"
    path = file.relative_to(top).as_posix()
    style = site.url_style if settings.url_style == "auto" else settings.url_style
    is_copied = folder in site.static or (
        site.generator == "Jekyll" and file.suffix == ".html" and not matter
    )
    is_copied |= kind_of(name) == "notebook" and not site.generator
    if style != "file" and not is_copied and kind_of(name) in MARKUP:
        path = _page_path(PurePosixPath(path), prefix, site, matter, style)
    else:
        path = f"{prefix}/{path}"
        path = path if style == "file" else re.sub(r"(?<=/)index\.html$", "", path)
    path = re.sub("/+", "/", path).lstrip("/")
    return urljoin(start.rstrip("/") + "/", "./" + quote(path, safe="/~@!$&'*+,;="))


def _page_path(file: PurePosixPath, prefix: str, site: Site, matter: Matter, style: str) -> str:
    is_html = kind_of(file.name) == "html"
    folder, name = str(file).removesuffix(file.name), file.stem
    if (language := site.variables.get(f"prefix.{name.rpartition('.')[2].lower()}")) is not None:
        prefix, name = language, name.rpartition(".")[0]  # Hugo's `about.zh.md`.
    section_pattern = "" if name == "_index" else matter.get("permalinks", "")
    if pattern := first(matter, "permalink", "url") or section_pattern:
        path = _fill_permalink(pattern, folder, name, matter)
        if not re.search("[:{]", path):  # Or it holds a placeholder that we cannot fill.
            return path.removesuffix("index.html")
    if "_posts/" in folder and (dated := _DATED.match(name)):
        folder = folder.partition("_posts/")[0] + "/".join(dated.groups()) + "/"
        name = name[dated.end() :]
    indexes = {"index"} if is_html or site.generator == "VitePress" else _INDEXES
    slug = matter.get("slug", "") if site.generator in ("", "Hugo") else ""
    if name.lower() in indexes:
        if slug and folder:
            folder = folder.removesuffix(f"{file.parent.name}/")  # The slug renames the folder.
        else:
            name = slug = ""
    if slug:
        folder, name = "" if slug.startswith("/") else folder, slug.strip("/")
    ending = (file.suffix if is_html else "") if style == "auto" else _ENDINGS[style]
    path = f"{prefix}/{folder}{name and name + ending}"
    return path.lower().replace(" ", "-") if site.generator == "Hugo" else path


def _fill_permalink(pattern: str, folder: str, name: str, matter: Matter) -> str:
    """A permalink's placeholders, as Jekyll and Hugo name them."""
    if name == "index" and "permalinks" in matter:
        name = PurePosixPath(folder).name
    year, month, day = (iso_date(stated_date(matter)) or iso_date(name) or "--").split("-")
    stem = name[11:] if _DATED.match(name) and "permalinks" not in matter else name
    titled = re.sub(r"[^\w\- ]", "", matter.get("title", stem).lower()).replace(" ", "-")
    categories = (
        below(matter, "categories").values() or first(matter, "categories", "category").split()
    )
    above = folder.partition("_posts/")[0] if "_posts/" in folder else ""
    values = {"year": year, "month": month, "day": day, "output_ext": ".html"}
    values |= {"name": stem, "basename": stem, "filename": name, "contentbasename": name}
    values |= {"path": folder + stem, "section": folder.partition("/")[0], "sections": folder}
    values["categories"] = above + "/".join(categories).lower()
    values["slug"] = matter.get("slug") or (titled if "permalinks" in matter else stem)
    values["title"] = titled if "permalinks" in matter else values["slug"]
    return re.sub(r":([a-z_]+)", lambda found: values.get(found[1], found[0]), pattern)
