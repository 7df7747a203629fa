"""Site generators: how to recognise each, and what its configuration says that it publishes.

A generator is read from its sources only if tests/bench/generators.py compares that with a real
build. A configuration written in code is searched for plain values, and never run.
"""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import unescape
from itertools import islice
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyromark
from pathspec import GitIgnoreSpec

from toolrouter.ingest.front_matter import Matter, below, is_off, is_on
from toolrouter.ingest.published import FolderRules
from toolrouter.ingest.site import Site, broken, read_config, read_rules, tables

_USUAL_PLACES = (".", "docs", "doc", "website", "site", "www", "web")
_SPHINX_PLACES = ("docs/source", "doc/source", "source")
_WEB_ROOTS = ("docs", "public", "public_html", "htdocs", "www", "site", "website")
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
    return ["/" + f"{folder}/{glob.removeprefix('./')}".lstrip("/") for glob in globs]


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
        glob if glob[:1] == "*" else f"/{glob.removeprefix('./').lstrip('/')}*"
        for glob in _list(config, "exclude")
    ]
    site.exclude = ["_*", "!_posts/", "**/_posts/**/[!0-9]*.*", "/vendor/"]
    site.exclude += [f"/{Path(config.get('destination', '_site')).as_posix()}/", *excluded]
    site.exclude += [f"!{glob}" for glob in _list(config, "include")]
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


def _vitepress(site: Site, config: Matter) -> None:
    site.root = (site.root / _folder(config, "srcdir", ".")).resolve()
    site.static = ("public",)
    site.exclude = ["/dist/", r"\[*\].md", *_anchored("", _list(config, "srcexclude"))]
    site.url_style = "bare" if is_on(config, "cleanurls") else "html"
    site.base = config.get("base", "")


def _sphinx(site: Site, config: Matter) -> None:
    own = (*_list(config, "templates_path"), *_list(config, "html_static_path"), "build")
    site.exclude = ["*.*", "!*.rst", "!*.md", "!*.ipynb", "!*/"]
    site.exclude += _anchored("", [*own, *_list(config, "exclude_patterns")])
    site.url_style = "html"


def _mdbook(site: Site, config: Matter) -> None:
    """It builds the chapters that its summary links to, and copies what is not Markdown."""
    site.root = (site.root / _folder(config, "book.src", "src")).resolve()
    summary = re.sub(r"(?s)<!--.*?-->", "", read_rules(site.root / "SUMMARY.md"))
    chapters = re.findall(r'href="([^"]*)"', pyromark.html(summary))
    names = "|".join(re.escape(unquote(unescape(name)).removeprefix("./")) for name in chapters)
    site.exclude_expressions = [rf"^/(?!(?:{names})$).*\.md$"]
    searched = below(config, "output.html.search.chapter")
    unsearched = (key.removesuffix(".enable") for key in searched if is_off(searched, key))
    site.exclude_expressions += [f"(?i)^/{re.escape(name)}(?:/|$)" for name in unsearched]
    site.url_style, site.base = "html", config.get("output.html.site-url", "")


@dataclass(frozen=True)
class _Output:
    """Where a generator that is not read from its sources builds the site."""

    folder: str
    folder_key: str  # The key of its configuration that moves the folder.
    base_key: str  # The one that gives the site's address or path.
    inputs: tuple[str, ...]  # Patterns of the folders that it builds from.


@dataclass(frozen=True)
class _Generator:
    name: str
    configurations: tuple[str, ...]
    reading: Callable[[Site, Matter], None] | _Output
    beside: str = "*"  # What must lie there too, where the configuration's name is a common one.
    says: str = ""  # Or what the configuration must hold.

    def files(self, folder: Path) -> list[Path]:
        return [file for name in self.configurations for file in sorted(folder.glob(name))]


_DATA = ("toml", "yaml", "yml", "json")
_HUGO = (*(f"hugo.{suffix}" for suffix in _DATA), "config/_default/*.*")
_DOCUSAURUS = _Output("build", "", "baseurl", ("*docs", "blog", "src", "i18n"))
_ZOLA = _Output("public", "output_dir", "base_url", ("content",))
_HEXO = _Output("public", "public_dir", "url", ("source",))
_PELICAN = _Output("output", "output_path", "siteurl", ("content",))
_ELEVENTY = _Output("_site", "output", "pathprefix", ("*",))
_GENERATORS = (
    _Generator("MkDocs", ("mkdocs.yml", "mkdocs.yaml"), _mkdocs),
    _Generator("Docusaurus", ("docusaurus.config.*",), _DOCUSAURUS),
    _Generator("VitePress", (".vitepress/config.*", ".vitepress/config/index.*"), _vitepress),
    _Generator("Astro", ("astro.config.*",), _Output("dist", "outdir", "base", ("src",))),
    _Generator("mdBook", ("book.toml",), _mdbook),
    _Generator("Zola", ("zola.toml", "config.toml"), _ZOLA, "content", r"(?m)^\s*base_url\s*="),
    _Generator("Hugo", _HUGO, _hugo, "hugo.*"),
    _Generator("Hugo", (*(f"config.{suffix}" for suffix in _DATA), _HUGO[-1]), _hugo, "content"),
    _Generator("Hexo", ("_config.yml",), _HEXO, "source/_posts"),
    _Generator("Jekyll", ("_config.yml", "_config.yaml", "_config.toml"), _jekyll),
    _Generator("Sphinx", ("conf.py",), _sphinx, "index.*"),
    _Generator("Pelican", ("pelicanconf.py",), _PELICAN),
    _Generator("Eleventy", (".eleventy.js", "eleventy.config.*"), _ELEVENTY),
)
_CONFIGURATIONS = {name.partition("/")[0] for one in _GENERATORS for name in one.configurations}
_ANY_CONFIGURATION = re.compile("|".join(map(fnmatch.translate, _CONFIGURATIONS)))


def find_site(source: Path) -> Site:
    """The generator's site that the folder holds or is part of, or else a plain one."""
    places = (".",) if (source / "index.html").exists() else (*_USUAL_PLACES, *_SPHINX_PLACES)
    for place in places:
        if site := site_at(source / place):
            return site
    if site := _site_above(source):
        return site
    if root := _web_root(source):
        return Site(root, exclude=_PARTIALS)
    return Site(source, exclude=_PARTIALS, includes=[source, source / "_includes"])


def _site_above(source: Path) -> Site | None:
    """What a build leaves out, such as its own output, is a plain folder once it is named."""
    between = [source]
    for folder in islice(source.parents, 4):
        if (between[-1] / ".git").exists():
            break
        if (generator := generator_at(folder)) and (site := site_at(folder)):
            if not isinstance(generator.reading, _Output):
                return None if any(site.leaves_out(path, "/") for path in between) else site
            is_input = any(map(between[-1].match, generator.reading.inputs))
            is_output = source.is_relative_to(site.root) or site.root.is_relative_to(source)
            site.unbuilt = generator.name  # Even if it is built, that lies outside the source.
            return site if is_input and not is_output else None
        between.append(folder)
    return None


def _web_root(source: Path) -> Path | None:
    """The folder that a repository publishes as it is, as GitHub Pages does with `docs`."""
    if (source / ".git").exists() and not any(source.glob("index.*")):
        gate = FolderRules.at(source, Site(source))
        for folder in (source / name for name in _WEB_ROOTS):
            signs = (folder / name for name in ("index.html", "CNAME", ".nojekyll"))
            if any(map(Path.exists, signs)) and not gate.refuses(folder, is_folder=True):
                return folder
    return None


def generator_at(folder: Path) -> _Generator | None:
    names = os.listdir(folder) if folder.is_dir() and os.access(folder, os.R_OK) else ()
    for generator in _GENERATORS if any(map(_ANY_CONFIGURATION.match, names)) else ():
        files = generator.files(folder)
        fits = files and any(folder.glob(generator.beside))
        if fits and (not generator.says or re.search(generator.says, read_rules(files[0]))):
            return generator
    return None


def site_at(folder: Path) -> Site | None:
    if not (generator := generator_at(folder)):
        return None
    files = generator.files(folder)
    config = {key: value for file in files for key, value in read_config(file).items()}
    if isinstance(generator.reading, _Output):
        return _built_site(folder, generator.name, generator.reading, config)
    site = Site(folder, generator.name, waived=frozenset(["future"]))  # Most builds ignore dates.
    try:
        generator.reading(site, config)
        site.includes = [site.root / "_includes", site.root, folder]
        site.includes += [site.root / name for name in site.folders]
        site.includes += [folder / value for key, value in config.items() if "base_path" in key]
        GitIgnoreSpec.from_lines(site.exclude)
        list(map(re.compile, site.exclude_expressions))
    except (ValueError, re.error) as exc:
        raise broken(files[0], exc) from exc
    return site


def _built_site(folder: Path, name: str, output: _Output, config: Matter) -> Site:
    root = Path(os.path.normpath(folder / _folder(config, output.folder_key, output.folder)))
    if (root / "client").is_dir() and (root / "server").is_dir():  # Astro, with a server.
        root /= "client"
    is_there = folder in root.parents and any(root.rglob("*.html"))
    base = urlsplit(config.get(output.base_key, "")).path
    return Site(root, base=base, is_built=True, unbuilt="" if is_there else name)
