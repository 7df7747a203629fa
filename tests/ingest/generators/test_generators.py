"""A generator's includes, home pages and links."""

import pytest

from tests.ingest.reading import parts, read_source, table
from tests.ingest.sites import html
from tests.support import write_site
from toolrouter.config import Settings
from toolrouter.errors import SettingsError


def pages(folder, files, **settings):
    found = read_source(write_site(folder, files), Settings(**settings))
    return {page.page: page for page in found}


CODE = {"k.py": "secret\n# #region a\nboil()\n# #endregion a\n"}
INCLUDES = {
    "MDX": ({"a.mdx": "import Web from './_web.mdx';\n\n<Web />", "_web.mdx": "Hi"}, "Hi"),
    "MkDocs": ({"a.md": '```py\n--8<-- "k.py:3:3"\n```', **CODE}, "```py\nboil()\n```"),
    "VitePress": ({"a.md": "<!--@include: ./_b.md-->", "_b.md": "---\nx: y\n---\nHi"}, "Hi"),
    "VitePress's code": ({"a.md": "<<< @/k.py#a{1}", **CODE}, "```py\nboil()\n```"),
    "Liquid": (
        {"a.md": '{% include n.html text="Hi" %}', "_includes/n.html": "{{ include.text }}"},
        "Hi",
    ),
    "Hugo": ({"a.md": '{{% include "_b.md" %}}', "_b.md": "Hi{{/* secret */}}"}, "Hi"),
    "Sphinx": (
        {"a.rst": ".. literalinclude:: k.py\n   :lines: 3-3\n", **CODE},
        "```py\nboil()\n```",
    ),
    "mdBook": (
        {"a.md": "```\n{{#include k.rs:on}}\n{{#include k.rs:1}}\n```"}
        | {"k.rs": "fill()\n// ANCHOR: on\nboil()\n// ANCHOR_END: on\nsecret()"},
        "```\nboil()\nfill()\n```",
    ),
    "MyST": ({"a.md": "```{note}\nSee {ref}`this <x>`.\n```"}, "Note: See this."),
    "one that is only shown": ({"a.md": "`<!--@include: b-->`"}, "`<!--@include: b-->`"),
}


@pytest.mark.parametrize(("files", "text"), **table(INCLUDES))
def test_includes(folder, files, text):
    [page] = pages(folder, files).values()
    assert parts(page) == [("", "", text)]


@pytest.mark.parametrize("name", ["../secret.md", "link", ".env", "a.md", "k.py:nothing"])
def test_an_include_cannot_leave_the_folder_or_loop(folder, name):
    (folder.parent / "secret.md").write_text("secret")
    (folder / "link").symlink_to(folder.parent / "secret.md")
    page = pages(folder, {"a.md": f'Hi\n\n--8<-- "{name}"', ".env": "secret", **CODE})["a.md"]
    assert (parts(page), len(page.stamp["warnings"])) == ([("", "", "Hi")], 1)


def test_a_page_that_is_only_an_include_says_why_it_is_empty(folder, index):
    report = index.refresh(write_site(folder, {"a.md": "Hi", "b.rst": ".. include:: ../c.rst"}))
    assert dict(report.failed)["b.rst"] == "has no text; it includes ../c.rst, which does not exist"


def test_a_page_changes_with_what_it_includes(folder, index):
    index.refresh(write_site(folder, {"a.md": '--8<-- "_price.md"', "_price.md": "$4"}))
    write_site(folder, {"_price.md": "$5"})
    assert (index.refresh().changed, index.text("a.md")) == (["a.md"], "$5")


def test_a_home_page_that_is_all_front_matter(folder):
    matter = "hero: {name: Kettles, tagline: Hot.}\nfeatures: [{title: Fast, details: A minute.}]"
    page = pages(folder, {"index.md": f"---\n{matter}\n---\n"})["index.md"]
    assert (page.title, parts(page)) == ("Kettles", [("", "", "Hot."), ("Fast", "", "A minute.")])


def test_a_page_with_no_heading_has_its_title_in_the_navigation(folder):
    files = {"mkdocs.yml": "nav:\n  - Guide:\n    - Getting Started: a.md", "docs/a.md": "x"}
    assert pages(folder, files)["docs/a.md"].title == "Getting Started"


def test_a_file_in_the_navigation_counts_as_linked(folder):
    files = {"mkdocs.yml": "nav:\n  - Terms: a.txt", "docs/a.txt": "x", "docs/b.txt": "x"}
    assert list(pages(folder, files)) == ["docs/a.txt"]


HUGO = {"hugo.toml": "baseURL = 'https://example.com/k/'\n[languages.en]\n[languages.zh]"}
LINKS = [
    ({}, "02-care/01-lids.md", "", "/02-care/01-lids"),
    ({}, "a.md", "permalink: /n/{{ page.fileSlug }}/", "/a"),
    ({"hugo.toml": "languages.zh.contentDir = 'text/zh'"}, "text/zh/a.md", "", "/zh/a/"),
    (HUGO, "content/Care Tips.zh.md", "", "/k/zh/care-tips/"),
    ({".vitepress/config.ts": "({ cleanUrls: true, base: '/d/' })"}, "a.md", "", "/d/a"),
    ({"mkdocs.yml": "site_url: https://example.com/m/"}, "docs/a/b.md", "", "/m/a/b/"),
    ({"book.toml": "", "src/SUMMARY.md": "[A](a/b.md)"}, "src/a/b.md", "", "/a/b.html"),
    ({"index.html": "Hi", "blog/hugo.toml": ""}, "blog/content/a.md", "", "/blog/a/"),
    ({"_config.yml": "permalink: /:year/:title/"}, "_posts/2020-03-05-hi.md", "", "/2020/hi/"),
]


@pytest.mark.parametrize(("configuration", "name", "matter", "url"), LINKS)
def test_links_are_those_of_the_built_site(folder, configuration, name, matter, url):
    assert pages(folder, configuration | {name: f"---\n{matter}\n---\nx"})[name].url == url


# A configuration, a source file, the built folder, and the link of the built page.
BUILT = {
    "Docusaurus": ({"docusaurus.config.ts": "({ baseUrl: '/k/' })"}, "docs/a.md", "build", "/k/b/"),
    "Astro": ({"astro.config.mjs": "({ outDir: './out' })"}, "src/pages/a.md", "out", "/b/"),
    "Eleventy": ({"eleventy.config.js": ""}, "internal/a.md", "_site", "/b/"),
    "Hexo": (
        {"_config.yml": "url: https://example.com/k"},
        "source/_posts/a.md",
        "public",
        "/k/b/",
    ),
    "Zola": ({"config.toml": "base_url = 'https://example.com'"}, "content/a.md", "public", "/b/"),
    "Pelican": ({"pelicanconf.py": "SITEURL = ''"}, "content/a.md", "output", "/b/"),
}


@pytest.mark.parametrize("name", BUILT)
def test_other_generators_are_read_from_their_build_alone(folder, index, name):
    configuration, source, output, url = BUILT[name]
    index.refresh(write_site(folder, {source: "Unreleased"}))  # As an earlier release read it.
    write_site(folder, configuration | {".git/HEAD": "", ".gitignore": output})
    report = index.refresh()
    assert (report.is_refused, index.pages()) == (True, [])
    assert name in report.problem and f"give {folder / output} as the source" in report.problem

    write_site(folder / output, {"b/index.html": html("Released"), "b.md": "x", "dump.txt": "x"})
    assert index.refresh().ok
    assert [(page.page, page.url) for page in index.search.pages()] == [
        (f"{output}/b/index.html", url)
    ]
    assert [page.url for page in read_source(folder / output, Settings(include=["*.html"]))] == [
        "/b/"
    ]
    with pytest.raises(SettingsError, match=name):
        list(read_source(folder / source.partition("/")[0], Settings()))

    (folder / output).rename(folder / "_rebuilding")
    assert (index.refresh().ok, len(index.pages())) == (False, 1)


def test_a_site_within_a_site_is_read_once_it_is_built(folder, index):
    files = {"index.html": html("Hi"), "blog/astro.config.mjs": "", "blog/src/a.html": html("x")}
    assert "build it" in dict(index.refresh(write_site(folder, files)).left_out)["blog/"]
    assert pages(folder, {"blog/dist/a.html": html("x")})["blog/dist/a.html"].url == "/blog/a.html"


def test_a_generators_markdown_is_read_in_a_plain_folder(folder):
    text = "import Tabs from '@theme/Tabs';\n\n:::tip\nDescale it.\n:::\n"
    assert parts(pages(folder, {"a.md": text})["a.md"]) == [("", "", "Tip: Descale it.")]


def test_a_generators_source_with_a_stray_byte_loses_one_character(folder):
    write_site(folder, {"mkdocs.yml": "", "docs/a.md": ""})
    (folder / "docs/a.md").write_bytes("Größere Mengen: 60 €. Ann".encode() + b"\x92s")
    assert parts(pages(folder, {})["docs/a.md"]) == [("", "", "Größere Mengen: 60 €. Ann\ufffds")]
