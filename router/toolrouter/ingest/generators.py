"""Site generators: how to recognise each, and what its configuration says that it publishes.

A configuration written in code is searched for plain values, and never run.
"""

import fnmatch
import io
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pathspec import GitIgnoreSpec

from toolrouter.ingest.front_matter import Matter, below, is_off, is_on
from toolrouter.ingest.published import FolderRules
from toolrouter.ingest.site import Site, broken, read_config, read_rules, tables

_USUAL_PLACES = (
    ".",
    "docs",
    "doc",
    "website",
    "site",
    "www",
    "web",
    "docs/source",
    "doc/source",
    "source",
)
_WEB_ROOTS = ("docs", "public", "public_html", "htdocs", "www", "site", "website")
_DOCUSAURUS_KEY = re.compile(rb"---\r?\n(?:\w.*\n)*?(?:sidebar_\w+:|id: [a-z-]+\r?\n)")
_PARTIALS = ["_*.md", "_*.mdx", "**/_*/**/*.md", "**/_*/**/*.mdx", "!_index*", "!**/_posts/**"]
_JEKYLL_PERMALINKS = {
    "date": "/:categories/:year/:month/:day/:title.html",
    "pretty": "/:categories/:year/:month/:day/:title/",
    "none": "/:categories/:title.html",
}


def _list(config: Matter, key: str) -> list[str]:
    return list(filter(None, [*below(config, key).values(), config.get(key)]))


def _folder(config: Matter, key: str, default: str) -> str:
    name = Path(config.get(key) or default).as_posix()
    return "" if name == "." else name


def _anchored(folder: str, globs: Iterable[str]) -> list[str]:
    return ["/" + f"{folder}/{each.removeprefix('./')}".lstrip("/") for each in globs]


def _hugo(site: Site, config: Matter) -> None:
    site.folders = {_folder(config, "contentdir", "content"): ""}
    for key, folder in below(config, "languages").items():
        language, _, name = key.partition(".")
        if name == "contentdir":
            site.folders[folder.strip("/")] = _language_prefix(config, language)
    site.static = (_folder(config, "staticdir", "static"),)
    site.exclude_expressions = _list(config, "ignorefiles")
    builds = {"draft": "builddrafts", "future": "buildfuture", "expired": "buildexpired"}
    site.waived = frozenset(rule for rule, key in builds.items() if is_on(config, key))
    site.url_style = "html" if is_on(config, "uglyurls") else "slash"
    site.base = urlsplit(config.get("baseurl", "")).path
    for folder in site.folders:
        site.cascade(folder, config)
        for section, pattern in below(config, "permalinks").items():
            site.inherit(f"/{folder}/{section.removeprefix('page.')}/", {"permalinks": pattern})
    for key in below(config, "languages"):
        language = key.partition(".")[0]
        site.variables[f"prefix.{language}"] = _language_prefix(config, language)
        own = below(config, f"languages.{language}")
        if is_on(own, "disabled") or language in map(str.lower, _list(config, "disablelanguages")):
            folders = [f"/{own['contentdir'].strip('/')}/"] if "contentdir" in own else []
            site.exclude_expressions += [rf"(?i)\.{re.escape(language)}\.\w+$"]
            site.exclude += folders


def _language_prefix(config: Matter, language: str) -> str:
    is_default = language == config.get("defaultcontentlanguage", "en").lower()
    return "" if is_default and not is_on(config, "defaultcontentlanguageinsubdir") else language


def _jekyll(site: Site, config: Matter) -> None:
    site.root = site.root / _folder(config, "source", ".")
    # Jekyll's patterns match the start of a path, and `*` crosses folders.
    excluded = [
        each if each[:1] == "*" else f"/{each.removeprefix('./').lstrip('/')}*"
        for each in _list(config, "exclude")
    ]
    site.exclude = ["_*", "!_posts/", "**/_posts/**/[!0-9]*.*", "/vendor/"]
    site.exclude += [f"/{Path(config.get('destination', '_site')).as_posix()}/", *excluded]
    site.exclude += [f"!{each}" for each in _list(config, "include")]
    style = config.get("permalink", "date")
    site.inherit("_posts/", {"permalink": _JEKYLL_PERMALINKS.get(style, style)})
    site.url_style = "slash" if _JEKYLL_PERMALINKS.get(style, style).endswith("/") else "html"
    collections, home = below(config, "collections"), _folder(config, "collections_dir", ".")
    for name in {key.partition(".")[0] for key in collections} - {"posts"}:
        if is_on(collections, f"{name}.output"):
            folder = f"{home}/_{name}".lstrip("/")
            site.folders[folder] = name
            pattern = collections.get(f"{name}.permalink", "")
            site.exclude.insert(1, f"!/{folder}/")
            site.inherit(f"/{folder}/", {"permalink": pattern.replace(":collection", name)})
    for rule in tables(below(config, "defaults")):
        path, kind = rule.get("scope.path", "").strip("/."), rule.get("scope.type", "pages")
        everything = "*" if kind == "pages" else f"_{kind}/"
        spared = ["!**/_*/**"] if rule.get("scope.type") == "pages" else []
        site.inherit(f"/{path}" if path else everything, below(rule, "values"), *spared)
    site.waived = frozenset(["future"] if is_on(config, "future") else [])
    site.variables = {f"site.{key}": value for key, value in config.items()}
    site.variables["jekyll.environment"] = "production"
    site.base = config.get("baseurl", "")


def _mkdocs(site: Site, config: Matter) -> None:
    navigation = read_rules(site.root / "mkdocs.yml")  # Whose keys, the titles, keep their case.
    if theme := config.get("theme.custom_dir"):
        site.exclude += _anchored("", [theme.removeprefix(_folder(config, "docs_dir", "docs"))])
    site.root = (site.root / _folder(config, "docs_dir", "docs")).resolve()
    site.exclude += ["/templates/", *_list(config, "exclude_docs"), *_list(config, "draft_docs")]
    for key, value in below(config, "plugins").items():
        if "exclude.glob" in key:
            site.exclude.append(value if value[:1] == "*" else f"/{value}")
        elif "exclude.regex" in key:
            site.exclude_expressions.append(f"^/(?:{value.lstrip('^')})")
    site.url_style = "html" if is_off(config, "use_directory_urls") else "slash"
    site.base = urlsplit(config.get("site_url", "")).path
    site.titles = {
        name: title.strip("\"'") for title, name in re.findall(r"- +(.+?): +(\S+\.md)", navigation)
    }


def _docusaurus(site: Site, config: Matter) -> None:
    docs = config.get("routebasepath", "docs").strip("/")
    site.folders, site.static = {"docs": docs, "blog": "blog", "src/pages": ""}, ("static",)
    for translated in sorted(site.root.glob("i18n/*/docusaurus-plugin-content-docs/current")):
        site.folders[site.name_of(translated)] = f"{translated.parts[-3]}/{docs}"
    site.exclude = ["_*", *_anchored("docs", _list(config, "exclude"))]
    site.url_style = "slash" if is_on(config, "trailingslash") else "bare"
    site.base = config.get("baseurl", "")


def _vitepress(site: Site, config: Matter) -> None:
    site.root = (site.root / _folder(config, "srcdir", ".")).resolve()
    site.static = ("public",)
    site.exclude = ["/dist/", r"\[*\].md", *_anchored("", _list(config, "srcexclude"))]
    site.url_style = "bare" if is_on(config, "cleanurls") else "html"
    site.base = config.get("base", "")


def _astro(site: Site, config: Matter) -> None:
    site.folders = {"src/content": "", "src/content/docs": "", "src/pages": ""}
    site.static, site.exclude = ("public",), ["_*"]
    site.url_style, site.base = "slash", config.get("base", "")


def _sphinx(site: Site, config: Matter) -> None:
    own = (*_list(config, "templates_path"), *_list(config, "html_static_path"), "build")
    site.exclude = ["*.*", "!*.rst", "!*.md", "!*.ipynb", "!*/"]
    site.exclude += _anchored("", [*own, *_list(config, "exclude_patterns")])
    site.url_style = "html"


def _pelican(site: Site, config: Matter) -> None:
    site.folders = {_folder(config, "path", "content"): ""}
    site.exclude = _list(config, "ignore_files")
    site.inherit("*", {"status": config.get("status", "")})  # From DEFAULT_METADATA.
    site.url_style = "html"


def _hexo(site: Site, config: Matter) -> None:
    site.folders = {_folder(config, "source_dir", "source"): ""}
    site.exclude = ["_*", "!_posts/", *_list(config, "exclude"), *_list(config, "ignore")]
    site.inherit("_posts/", {"permalink": config.get("permalink", ":year/:month/:day/:title/")})
    site.url_style, site.base = "html", config.get("root", "")


def _eleventy(site: Site, config: Matter) -> None:
    site.folders = {_folder(config, "input", "."): ""}
    site.exclude = ["_data/", f"/{_folder(config, 'output', '_site')}/"]
    site.exclude += read_rules(site.root / ".eleventyignore").replace("./", "/").splitlines()
    site.url_style = "slash"


def _zola(site: Site, config: Matter) -> None:
    site.folders, site.static = {"content": ""}, ("static",)
    for folder in ("content", "static"):  # In Zola's patterns, `*` crosses folders.
        for glob in _list(config, f"ignored_{folder}"):
            choices = re.split(r"[{}]", glob.replace("**/", "*"))
            forms = product(*(each.split(",") for each in choices))
            site.exclude_expressions += [
                fnmatch.translate(f"/{folder}/{''.join(form)}") for form in forms
            ]
    site.waived = frozenset(["future"])
    site.url_style, site.base = "slash", urlsplit(config.get("base_url", "")).path


def _mdbook(site: Site, config: Matter) -> None:
    """It builds the chapters that its summary links to, and copies what is not Markdown."""
    site.root = (site.root / _folder(config, "book.src", "src")).resolve()
    summary = re.sub(r"(?s)<!--.*?-->", "", read_rules(site.root / "SUMMARY.md"))
    chapters = map(unquote, re.findall(r"\]\(<?([^()<>\n]+\.md)", summary))
    site.exclude = ["*.md", *(f"!{each}" for each in _anchored("", chapters))]
    searched = below(config, "output.html.search.chapter")
    unsearched = (key.removesuffix(".enable") for key in searched if is_off(searched, key))
    site.exclude_expressions = [f"(?i)^/{re.escape(name)}(?:/|$)" for name in unsearched]
    site.url_style, site.base = "html", config.get("output.html.site-url", "")


@dataclass(frozen=True)
class _Generator:
    name: str
    configurations: tuple[str, ...]
    configure: Callable[[Site, Matter], None]
    beside: str = "*"  # What must lie there too, where the configuration's name is a common one.
    says: str = ""  # Or what the configuration must hold.


_DATA = ("toml", "yaml", "yml", "json")
_HUGO = (*(f"hugo.{each}" for each in _DATA), "config/_default/*.*")
_GENERATORS = (
    _Generator("MkDocs", ("mkdocs.yml", "mkdocs.yaml"), _mkdocs),
    _Generator("Docusaurus", ("docusaurus.config.*",), _docusaurus),
    _Generator("VitePress", (".vitepress/config.*", ".vitepress/config/index.*"), _vitepress),
    _Generator("Astro", ("astro.config.*",), _astro),
    _Generator("mdBook", ("book.toml",), _mdbook),
    _Generator("Zola", ("zola.toml", "config.toml"), _zola, "content", r"(?m)^\s*base_url\s*="),
    _Generator("Hugo", _HUGO, _hugo, "hugo.*"),
    _Generator("Hugo", (*(f"config.{each}" for each in _DATA), _HUGO[-1]), _hugo, "content"),
    _Generator("Hexo", ("_config.yml",), _hexo, "source/_posts"),
    _Generator("Jekyll", ("_config.yml", "_config.yaml", "_config.toml"), _jekyll),
    _Generator("Sphinx", ("conf.py",), _sphinx, "index.*"),
    _Generator("Pelican", ("pelicanconf.py",), _pelican),
    _Generator("Eleventy", (".eleventy.js", "eleventy.config.*"), _eleventy),
)
_SIGNS = re.compile(
    "|".join(
        fnmatch.translate(name.partition("/")[0])
        for generator in _GENERATORS
        for name in generator.configurations
    )
)


def find_site(source: Path) -> Site:
    """The generator's site that the folder holds or is part of, or else a plain one."""
    places = [source] if (source / "index.html").exists() else [source / p for p in _USUAL_PLACES]
    for place in places:
        if site := site_at(place):
            return site
    for inner, place in islice(zip((source, *source.parents), source.parents, strict=False), 4):
        if (inner / ".git").exists():
            break
        if site := site_at(place):
            between = [each for each in (source, *source.parents) if place in each.parents]
            # What the build leaves out, such as its own output, is a plain folder once it is named.
            if not any(site.leaves_out(each, "/") for each in between):
                return site
            break
    if root := _web_root(source):
        return Site(root, exclude=_PARTIALS)
    generator = "Docusaurus" if _looks_like_docusaurus(source) else ""
    return Site(source, generator, exclude=_PARTIALS, includes=[source, source / "_includes"])


def _web_root(source: Path) -> Path | None:
    """The folder that a repository publishes as it is, as GitHub Pages does with `docs`."""
    if (source / ".git").exists() and not any(source.glob("index.*")):
        gate = FolderRules.at(source, Site(source))
        for folder in (source / name for name in _WEB_ROOTS):
            is_a_site = any(
                (folder / name).exists() for name in ("index.html", "CNAME", ".nojekyll")
            )
            if is_a_site and not gate.refuses(folder, is_folder=True):
                return folder
    return None


def _looks_like_docusaurus(folder: Path) -> bool:
    """Its `docs` may have been copied without the configuration, and its links are peculiar."""
    files = islice(chain(folder.glob("*.md*"), folder.glob("*/*.md*")), 30)
    heads = (_head(file) for file in files)
    return any(folder.glob("*/_category_.*")) or any(map(_DOCUSAURUS_KEY.match, heads))


def _head(file: Path) -> bytes:
    with suppress(OSError), file.open("rb") if file.is_file() else io.BytesIO() as opened:
        return opened.read(500)
    return b""


def generator_at(folder: Path) -> _Generator | None:
    names = os.listdir(folder) if folder.is_dir() and os.access(folder, os.R_OK) else ()
    for generator in _GENERATORS if any(map(_SIGNS.match, names)) else ():
        files = _configurations(generator, folder)
        fits = files and any(folder.glob(generator.beside))
        if fits and (not generator.says or re.search(generator.says, read_rules(files[0]))):
            return generator
    return None


def _configurations(generator: _Generator, folder: Path) -> list[Path]:
    return [file for name in generator.configurations for file in sorted(folder.glob(name))]


def site_at(folder: Path) -> Site | None:
    if not (generator := generator_at(folder)):
        return None
    site, files = Site(folder, generator.name), _configurations(generator, folder)
    config = {key: value for file in files for key, value in read_config(file).items()}
    try:
        generator.configure(site, config)
        site.includes = [site.root / "_includes", site.root, folder]
        site.includes += [site.root / each for each in site.folders]
        site.includes += [folder / value for key, value in config.items() if "base_path" in key]
        GitIgnoreSpec.from_lines(site.exclude)
        list(map(re.compile, site.exclude_expressions))
    except (ValueError, re.error) as exc:
        raise broken(files[0], exc) from exc
    return site
