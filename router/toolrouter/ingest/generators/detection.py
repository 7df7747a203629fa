"""Recognising each site generator, and reading from its configuration what it publishes.

A generator's sources are read only if tests/bench/generators.py checks the result against a real
build. For the others, the build's output is read. A configuration that is code is searched for
literal values, and never run.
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

from toolrouter.ingest.formats.front_matter import FrontMatter, is_off, is_on, nested
from toolrouter.ingest.generators.site import (
    Site,
    config_error,
    numbered_items,
    read_config,
    read_utf8,
)

_JEKYLL_PERMALINKS = {
    "date": "/:categories/:year/:month/:day/:title.html",
    "pretty": "/:categories/:year/:month/:day/:title/",
    "none": "/:categories/:title.html",
}


def _get_list(config: FrontMatter, key: str) -> list[str]:
    """A setting that may be a list or a single value."""
    return list(filter(None, [*nested(config, key).values(), config.get(key)]))


def _get_folder(config: FrontMatter, key: str, default: str) -> str:
    name = Path(config.get(key) or default).as_posix()
    return "" if name == "." else name


def _anchored(globs: Iterable[str]) -> list[str]:
    """The globs as .gitignore patterns that match only from the site's root."""
    return ["/" + glob.removeprefix("./").lstrip("/") for glob in globs]


def _configure_hugo(site: Site, config: FrontMatter) -> None:
    site.folders = {_get_folder(config, "contentdir", "content"): ""}
    site.static = (_get_folder(config, "staticdir", "static"),)
    site.exclude_regexes = _get_list(config, "ignorefiles")
    flags = {"draft": "builddrafts", "future": "buildfuture", "expired": "buildexpired"}
    site.ignored_rules = frozenset(rule for rule, flag in flags.items() if is_on(config, flag))
    site.url_style = "html" if is_on(config, "uglyurls") else "slash"
    site.base = urlsplit(config.get("baseurl", "")).path
    for language in dict.fromkeys(key.partition(".")[0] for key in nested(config, "languages")):
        _add_hugo_language(site, config, language)
    for folder in site.folders:
        site.cascade(folder, config)
        for section, pattern in nested(config, "permalinks").items():
            site.inherit(f"/{folder}/{section.removeprefix('page.')}/", {"permalinks": pattern})


def _add_hugo_language(site: Site, config: FrontMatter, language: str) -> None:
    options = nested(config, f"languages.{language}")
    is_default = language == config.get("defaultcontentlanguage", "en").lower()
    prefix = "" if is_default and not is_on(config, "defaultcontentlanguageinsubdir") else language
    site.language_prefixes[language] = prefix
    disabled = [name.lower() for name in _get_list(config, "disablelanguages")]
    is_disabled = is_on(options, "disabled") or language in disabled
    if is_disabled:
        site.exclude_regexes.append(rf"(?i)\.{re.escape(language)}\.\w+$")
    if "contentdir" in options:
        folder = options["contentdir"].strip("/")
        site.folders[folder] = prefix
        if is_disabled:
            site.exclude.append(f"/{folder}/")


def _configure_jekyll(site: Site, config: FrontMatter) -> None:
    site.root = site.root / _get_folder(config, "source", ".")
    destination = Path(config.get("destination", "_site")).as_posix()
    site.exclude = ["_*", "!_posts/", "**/_posts/**/[!0-9]*.*", "/vendor/", f"/{destination}/"]
    for glob in _get_list(config, "exclude"):
        # Jekyll's patterns match the start of a path, and `*` crosses folders.
        site.exclude.append(glob if glob[:1] == "*" else f"/{glob.removeprefix('./').lstrip('/')}*")
    site.exclude += [f"!{glob}" for glob in _get_list(config, "include")]
    style = config.get("permalink", "date")
    permalink = _JEKYLL_PERMALINKS.get(style, style)
    site.inherit("_posts/", {"permalink": permalink})
    site.url_style = "slash" if permalink.endswith("/") else "html"
    _add_jekyll_collections(site, config)
    for rule in numbered_items(nested(config, "defaults")):
        path, kind = rule.get("scope.path", "").strip("/."), rule.get("scope.type", "pages")
        everything = "*" if kind == "pages" else f"_{kind}/"
        exceptions = ["!**/_*/**"] if rule.get("scope.type") == "pages" else []
        site.inherit(f"/{path}" if path else everything, nested(rule, "values"), *exceptions)
    site.ignored_rules = frozenset(["future"] if is_on(config, "future") else [])
    site.variables = {f"site.{key}": value for key, value in config.items()}
    site.variables["jekyll.environment"] = "production"
    site.base = config.get("baseurl", "")


def _add_jekyll_collections(site: Site, config: FrontMatter) -> None:
    collections, parent = nested(config, "collections"), _get_folder(config, "collections_dir", ".")
    for name in {key.partition(".")[0] for key in collections} - {"posts"}:
        if is_on(collections, f"{name}.output"):
            folder = f"{parent}/_{name}".lstrip("/")
            site.folders[folder] = name
            site.exclude.insert(1, f"!/{folder}/")  # After `_*`, and before the owner's patterns.
            pattern = collections.get(f"{name}.permalink", "")
            site.inherit(f"/{folder}/", {"permalink": pattern.replace(":collection", name)})


def _configure_mkdocs(site: Site, config: FrontMatter) -> None:
    # `config` has its keys, and so the titles, in lower case.
    navigation = read_utf8(site.root / "mkdocs.yml")
    docs_dir = _get_folder(config, "docs_dir", "docs")
    site.root = (site.root / docs_dir).resolve()
    if theme := config.get("theme.custom_dir"):
        site.exclude += _anchored([theme.removeprefix(docs_dir)])
    site.exclude += [
        "/templates/",
        *_get_list(config, "exclude_docs"),
        *_get_list(config, "draft_docs"),
    ]
    for key, value in nested(config, "plugins").items():
        if "exclude.glob" in key:
            site.exclude.append(value if value[:1] == "*" else f"/{value}")
        elif "exclude.regex" in key:
            site.exclude_regexes.append(f"^/(?:{value.lstrip('^')})")
    site.url_style = "html" if is_off(config, "use_directory_urls") else "slash"
    site.base = urlsplit(config.get("site_url", "")).path
    for title, name in re.findall(r"- +(.+?): +(\S+\.\w+)", navigation):
        site.titles[name] = title.strip("\"'")


def _configure_vitepress(site: Site, config: FrontMatter) -> None:
    site.root = (site.root / _get_folder(config, "srcdir", ".")).resolve()
    site.static = ("public",)
    site.exclude = ["/dist/", r"\[*\].md", *_anchored(_get_list(config, "srcexclude"))]
    site.url_style = "bare" if is_on(config, "cleanurls") else "html"
    site.base = config.get("base", "")


def _configure_sphinx(site: Site, config: FrontMatter) -> None:
    not_pages = (
        *_get_list(config, "templates_path"),
        *_get_list(config, "html_static_path"),
        "build",
    )
    site.exclude = ["*.*", "!*.rst", "!*.md", "!*.ipynb", "!*/"]
    site.exclude += _anchored([*not_pages, *_get_list(config, "exclude_patterns")])
    site.url_style = "html"


def _configure_mdbook(site: Site, config: FrontMatter) -> None:
    """mdBook builds the chapters that SUMMARY.md links to, and copies what is not Markdown."""
    site.root = (site.root / _get_folder(config, "book.src", "src")).resolve()
    summary = re.sub(r"(?s)<!--.*?-->", "", read_utf8(site.root / "SUMMARY.md"))
    chapters = re.findall(r'href="([^"]*)"', pyromark.html(summary))
    names = "|".join(re.escape(unquote(unescape(name)).removeprefix("./")) for name in chapters)
    site.exclude_regexes = [rf"^/(?!(?:{names})$).*\.md$"]
    searched = nested(config, "output.html.search.chapter")
    unsearched = (key.removesuffix(".enable") for key in searched if is_off(searched, key))
    site.exclude_regexes += [f"(?i)^/{re.escape(name)}(?:/|$)" for name in unsearched]
    site.url_style, site.base = "html", config.get("output.html.site-url", "")


@dataclass(frozen=True)
class _BuildOutput:
    """Where a generator puts the built site, for one whose sources are not read."""

    folder: str
    folder_key: str  # The configuration key that overrides `folder`.
    base_key: str  # The key that holds the site's URL or base path.
    inputs: tuple[str, ...]  # Patterns of the folders that it builds from.


@dataclass(frozen=True)
class _Generator:
    name: str
    config_files: tuple[str, ...]
    # A function that describes the sources, or else where to find the built site.
    layout: Callable[[Site, FrontMatter], None] | _BuildOutput
    # Where the configuration has a common name: a file that must also exist, or text it must hold.
    marker: str = "*"
    config_pattern: str = ""

    def is_used_in(self, folder: Path) -> bool:
        files = self._find_config(folder)
        if not files or not any(folder.glob(self.marker)):
            return False
        return not self.config_pattern or bool(re.search(self.config_pattern, read_utf8(files[0])))

    def read_site(self, folder: Path) -> Site:
        """Describe the site in this folder. Raises `SettingsError` if its configuration is bad."""
        files = self._find_config(folder)
        config = {key: value for file in files for key, value in read_config(file).items()}
        if isinstance(self.layout, _BuildOutput):
            return _built_site(folder, self.name, self.layout, config)
        # Most generators publish a page with a future date.
        site = Site(folder, self.name, ignored_rules=frozenset(["future"]))
        try:
            self.layout(site, config)
            # Compiled now, so that the error for a bad pattern names the file.
            GitIgnoreSpec.from_lines(site.exclude)
            for regex in site.exclude_regexes:
                re.compile(regex)
        except (ValueError, re.error) as exc:
            raise config_error(files[0], exc) from exc
        site.includes = [site.root / "_includes", site.root, folder]
        site.includes += [site.root / name for name in site.folders]
        site.includes += [folder / value for key, value in config.items() if "base_path" in key]
        return site

    def _find_config(self, folder: Path) -> list[Path]:
        return [file for name in self.config_files for file in sorted(folder.glob(name))]


_CONFIG_SUFFIXES = ("toml", "yaml", "yml", "json")
_HUGO_FILES = (*(f"hugo.{suffix}" for suffix in _CONFIG_SUFFIXES), "config/_default/*.*")
_OLD_HUGO_FILES = (*(f"config.{suffix}" for suffix in _CONFIG_SUFFIXES), "config/_default/*.*")
_VITEPRESS_FILES = (".vitepress/config.*", ".vitepress/config/index.*")
_DOCUSAURUS = _BuildOutput("build", "", "baseurl", ("*docs", "blog", "src", "i18n"))
_ZOLA = _BuildOutput("public", "output_dir", "base_url", ("content",))
_HEXO = _BuildOutput("public", "public_dir", "url", ("source",))
_PELICAN = _BuildOutput("output", "output_path", "siteurl", ("content",))
_ELEVENTY = _BuildOutput("_site", "output", "pathprefix", ("*",))
# The first match wins, so one that shares a file's name with another comes before it.
_GENERATORS = (
    _Generator("MkDocs", ("mkdocs.yml", "mkdocs.yaml"), _configure_mkdocs),
    _Generator("Docusaurus", ("docusaurus.config.*",), _DOCUSAURUS),
    _Generator("VitePress", _VITEPRESS_FILES, _configure_vitepress),
    _Generator("Astro", ("astro.config.*",), _BuildOutput("dist", "outdir", "base", ("src",))),
    _Generator("mdBook", ("book.toml",), _configure_mdbook),
    _Generator("Zola", ("zola.toml", "config.toml"), _ZOLA, "content", r"(?m)^\s*base_url\s*="),
    _Generator("Hugo", _HUGO_FILES, _configure_hugo, "hugo.*"),
    _Generator("Hugo", _OLD_HUGO_FILES, _configure_hugo, "content"),
    _Generator("Hexo", ("_config.yml",), _HEXO, "source/_posts"),
    _Generator("Jekyll", ("_config.yml", "_config.yaml", "_config.toml"), _configure_jekyll),
    _Generator("Sphinx", ("conf.py",), _configure_sphinx, "index.*"),
    _Generator("Pelican", ("pelicanconf.py",), _PELICAN),
    _Generator("Eleventy", (".eleventy.js", "eleventy.config.*"), _ELEVENTY),
)
_CONFIG_NAMES = {name.partition("/")[0] for entry in _GENERATORS for name in entry.config_files}
_ANY_CONFIG_NAME = re.compile("|".join(map(fnmatch.translate, _CONFIG_NAMES)))


def site_above(source: Path) -> Site | None:
    """The site that the source is a subfolder of, unless its build leaves that folder out."""
    below = [source]  # The source and its parents, up to the folder that is being examined.
    for folder in islice(source.parents, 4):
        if (below[-1] / ".git").exists():
            break
        if generator := generator_at(folder):
            site = generator.read_site(folder)
            if not isinstance(generator.layout, _BuildOutput):
                is_left_out = any(site.refusal(path, is_folder=True) for path in below)
                return None if is_left_out else site
            is_input = any(map(below[-1].match, generator.layout.inputs))
            is_output = source.is_relative_to(site.root) or site.root.is_relative_to(source)
            site.unbuilt = (
                generator.name
            )  # Any build lies outside the source, so it cannot be read.
            return site if is_input and not is_output else None
        below.append(folder)
    return None


def generator_at(folder: Path) -> _Generator | None:
    """The generator whose configuration is in this folder, if any."""
    names = os.listdir(folder) if folder.is_dir() and os.access(folder, os.R_OK) else ()
    if not any(map(_ANY_CONFIG_NAME.match, names)):  # Much quicker than trying each generator.
        return None
    return next((generator for generator in _GENERATORS if generator.is_used_in(folder)), None)


def _built_site(folder: Path, name: str, output: _BuildOutput, config: FrontMatter) -> Site:
    root = Path(os.path.normpath(folder / _get_folder(config, output.folder_key, output.folder)))
    if (root / "client").is_dir() and (root / "server").is_dir():  # Astro, with a server.
        root /= "client"
    is_built = folder in root.parents and any(root.rglob("*.html"))
    base = urlsplit(config.get(output.base_key, "")).path
    return Site(root, base=base, is_built=True, unbuilt="" if is_built else name)
