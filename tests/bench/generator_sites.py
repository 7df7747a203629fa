"""A small site for each generator: its files, its command, its output, and what it generates."""

BODY = """
Boil only water. <!-- A secret comment. -->

## Prices & sizes

| Model | Price |
| --- | --- |
| Classic | $30 |

## 保修 期限

1. Unplug it.
2. Run `descale --now`.

```yaml
# in days
every: 30
```

## Prices & sizes

Spare lids cost $4. <span hidden>Secret code 77.</span>
"""


def page(title, *matter, text=""):
    return "\n".join(["---", f"title: {title}", *matter, "---", f"About {title}.", "", text])


HUGO = {
    "hugo.toml": 'baseURL = "/"\nignoreFiles = ["notes"]\ndisableKinds = ["taxonomy", "term"]\n'
    '[permalinks]\nposts = "/:year/:month/:slug/"\n[markup.goldmark.renderer]\nunsafe = true',
    "layouts/_default/single.html": "<main><h1>{{ .Title }}</h1>{{ .Content }}</main>",
    "layouts/_default/list.html": "<main><h1>{{ .Title }}</h1>{{ .Content }}</main>",
    "layouts/shortcodes/comment.html": "{{ if false }}{{ .Inner }}{{ end }}",
    "layouts/shortcodes/tab.html": '<details><summary>{{ .Get "name" }}</summary>'
    "{{ .Inner | markdownify }}</details>",
    "README.md": "Secret notes for developers.",
    "archetypes/default.md": page("Secret template"),
    "content/_index.md": page("Home"),
    "content/Guide/Care Tips.md": page("Care", text=BODY),
    "content/tabs.md": page(
        "Tabs",
        "slug: jugs",
        text='## Soak\n{{< tab name="Glass" >}}\n10 minutes.\n{{< /tab >}}\n\n'
        "{{< comment >}}Secret.{{< /comment >}}\n\n{{< highlight sh >}}\nsoak\n{{< /highlight >}}",
    ),
    "content/bundle/index.md": page("Bundle"),
    "content/bundle/part.md": page("Secret part"),
    "content/posts/one.md": page("First Post", "date: 2020-03-05"),
    "content/posts/draft.md": page("Secret draft", "draft: true"),
    "content/posts/future.md": page("Secret future", "date: 2999-01-01"),
    "content/posts/expired.md": page("Secret sale", "expiryDate: 2020-01-01"),
    "content/soon/_index.md": page("Secret section", "cascade: {draft: true}"),
    "content/soon/a.md": page("Secret by cascade"),
    "content/notes.md": page("Secret ignored"),
}
JEKYLL = {
    "_config.yml": "city: Leeds\nexclude: [notes, todo.md]\npermalink: pretty\n"
    "collections: {help: {output: true}, staff: {output: false}}\n"
    "defaults: [{scope: {path: ''}, values: {layout: page}},"
    " {scope: {path: _posts/soon}, values: {published: false}}]",
    "_layouts/page.html": "<main><h1>{{ page.title }}</h1>{{ content }}</main>",
    "index.md": page(
        "Home",
        text="We are in {{ site.city }}.{% comment %}Secret.{% endcomment %}\n\n"
        "{% if site.sale %}Secret sale.{% else %}Usual prices.{% endif %}",
    ),
    "guide/care.md": page("Care", text=BODY),
    "plain.html": page("Plain", "permalink: /about/"),
    "_posts/soon/2020-03-07-a.md": page("Secret by default"),
    "_help/lids.md": page("Lids"),
    "_posts/2020-03-05-one.md": page("One", "categories: [news]"),
    "_posts/2999-01-01-future.md": page("Secret future"),
    "_posts/2020-03-06-off.md": page("Secret unpublished", "published: false"),
    **{
        name: page(f"Secret {number}")
        for number, name in enumerate(
            [
                "_drafts/a.md",
                "_private/a.md",
                "_staff/a.md",
                "notes/a.md",
                "todo.md",
            ]
        )
    },
}
MKDOCS = {
    "mkdocs.yml": "site_name: !ENV [NAME, Kettles]\n"
    "theme: {name: material, custom_dir: overrides}\n"
    "exclude_docs: |\n  todo.md\n  /old/\ndraft_docs: soon.md\n"
    "markdown_extensions: [admonition, pymdownx.details, pymdownx.superfences, pymdownx.snippets,"
    " pymdownx.highlight: {pygments_lang_class: true}, pymdownx.tabbed: {alternate_style: true}]",
    "overrides/main.html": '{% extends "base.html" %}',
    "README.md": "Secret notes for developers.",
    "docs/index.md": page("Home"),
    "docs/guide/care.md": page("Care", text=BODY),
    "docs/timer.md": '# Timer\n\n## Reset\n\n!!! warning "Hot"\n\n    Wait first.\n\n'
    '=== "Classic"\n\n    Hold for 4 seconds.\n\n=== "Pro"\n\n    Hold for 9 seconds.\n\n'
    '    ??? note "Older firmware"\n\n        Unplug it.\n',
    "docs/todo.md": page("Secret excluded"),
    "docs/old/a.md": page("Secret old"),
    "docs/soon.md": page("Secret draft"),
    "docs/.hidden.md": page("Secret hidden"),
}

SPHINX = {
    "conf.py": 'project = "Kettles"\nexclude_patterns = ["notes/*", "_build", "*.inc"]\n'
    "smartquotes = False",
    "index.rst": "Home\n====\n\nAbout kettles.\n\n.. toctree::\n   :hidden:\n\n   guide/care\n",
    "guide/care.rst": "Care\n====\n\n.. A secret comment.\n\nPrices & sizes\n--------------\n\n"
    ".. list-table::\n   :header-rows: 1\n\n   * - Model\n     - Price\n   * - Classic\n"
    "     - $30\n\n.. warning:: It is hot.\n\n2. Descaling\n------------\n\n"
    "#. Unplug it.\n#. Run ``descale``, as :doc:`at home </index>`.\n\n.. include:: wait.inc\n\n"
    ".. code-block:: yaml\n\n   every: 30\n\n.. literalinclude:: boil.python\n"
    "   :language: python\n   :start-after: start\n",
    "guide/wait.inc": "Wait an hour.\n",
    "guide/boil.python": "secret()\n# start\nboil()\n",
    "notes/a.rst": "Secret\n======\n\nSecret notes.",
}
VITEPRESS = {
    ".vitepress/config.mjs": "export default { srcExclude: ['**/todo.md', 'parts/**'] }",
    "index.md": "# Home\n\nAbout kettles.",
    "guide/care.md": f"# Care\n{BODY}",
    "timer.md": "# Timer\n\n## 1. Reset it\n\n::: warning Hot\nWait first.\n:::\n\n"
    "::: code-group\n```sh [npm]\nnpm i timer\n```\n```sh [pnpm]\npnpm add timer\n```\n:::\n\n"
    "::: details Older firmware\nUnplug it.\n:::\n\n<!--@include: ./parts/wait.md-->\n\n"
    "<<< @/parts/boil.js#boil\n",
    "parts/wait.md": "Wait an hour.",
    "parts/boil.js": "secret()\n// #region boil\nboil()\n// #endregion boil\n",
    "guide/todo.md": page("Secret excluded"),
}

MDBOOK = {
    "book.toml": '[book]\ntitle = "Kettles"\n[output.html]\nsmart-punctuation = false',
    "src/README.md": "# Home\n\nAbout kettles.",
    "src/SUMMARY.md": "[Home](README.md)\n\n- [Care](guide/care.md)\n- [Lids][lids]\n"
    "- [Jugs](<jugs(2).md>)\n\n[lids]: lids.md\n<!-- - [Old](old.md) -->",
    "src/guide/care.md": f"# Care\n{BODY}",
    "src/lids.md": "# Lids\n\nA lid costs $4.",
    "src/jugs(2).md": "# Jugs\n\nJugs are glass.",
    "src/old.md": "# Secret\n\nIt is in no chapter.",
}

SITES = {
    "mdbook": (MDBOOK, "mdbook build", "book", {"/404.html", "/print.html", "/toc.html"}),
    "hugo": (HUGO, "hugo --quiet", "public", set()),
    "jekyll": (JEKYLL, "jekyll build --quiet", "_site", set()),
    "mkdocs": (MKDOCS, "mkdocs build --quiet", "site", {"/404.html"}),
    "sphinx": (SPHINX, "sphinx-build -q . _build", "_build", {"/genindex.html", "/search.html"}),
    "vitepress": (VITEPRESS, "vitepress build", ".vitepress/dist", {"/404.html"}),
}
