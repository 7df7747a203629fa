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
_NUMBERED = re.compile(r"(?:^|(?<=/))\d+\s*[-_.]+\s*(?=[^-_.\s\d])")
_ENDINGS = {"bare": "", "slash": "/", "html": ".html"}


def link(file: Path, source: Path, site: Site, matter: Matter, settings: Settings) -> str:
    """`public_url` is the address of the source, or of the whole site if the source holds it."""
    name = site.name_of(file)
    folder = site.folder_of(name) or ""
    start, prefix, top = site.base, site.folders.get(folder, ""), site.root / folder
    if settings.public_url:
        start = settings.public_url
        if source.is_relative_to(top):
            top, prefix = source, ""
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
    folder, name, slug = str(file).removesuffix(file.name), file.stem, matter.get("slug", "")
    if (language := site.variables.get(f"prefix.{name.rpartition('.')[2].lower()}")) is not None:
        prefix, name = language, name.rpartition(".")[0]  # Hugo's `about.zh.md`.
    if site.generator == "Zola":
        if "path" in matter:
            return f"{matter['path']}/"
        name = name if name == "_index" else re.sub(r"[\W_]+", "-", _DATED.sub("", name))
    if pattern := first(matter, "permalink", "url") or matter.get("permalinks", "") * (
        name != "_index"
    ):
        path = _filled(pattern, folder, name, matter)
        if ":" not in path:
            return path.removesuffix("index.html")
    if (dated := _DATED.match(name)) and ("_posts/" in folder or prefix == "blog"):
        folder, name = (
            "{}{}/{}/{}/".format(folder.partition("_posts/")[0], *dated.groups()),
            name[11:],
        )
    is_index = name.lower() in (
        ("index",) if is_html or site.generator == "VitePress" else _INDEXES
    )
    if site.generator == "Docusaurus":
        is_index |= _NUMBERED.sub("", name) == _NUMBERED.sub("", file.parent.name)
        folder, name = _NUMBERED.sub("", folder), matter.get("id") or _NUMBERED.sub("", name)
    if site.generator in ("MkDocs", "VitePress", "Sphinx", "Jekyll", "mdBook"):
        slug = ""
    if is_index and slug and folder:
        folder = folder.removesuffix(f"{file.parent.name}/")  # The slug renames the folder.
    elif is_index:
        name = slug = ""
    if slug:
        is_whole = slug[0] == "/" or site.generator == "Astro"
        folder, name = "" if is_whole else folder, slug.strip("/")
    ending = (file.suffix if is_html else "") if style == "auto" else _ENDINGS[style]
    path = f"{prefix}/{folder}{name and name + ending}"
    return path.lower().replace(" ", "-") if site.generator in ("Hugo", "Astro", "Zola") else path


def _filled(pattern: str, folder: str, name: str, matter: Matter) -> str:
    """A permalink's placeholders, as Jekyll, Hexo and Hugo name them."""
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
