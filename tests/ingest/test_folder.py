"""Only what a site publishes is indexed, and nothing that it publishes is lost."""

from datetime import date, datetime, timedelta, timezone

import pytest

from tests.cli.running import run
from tests.ingest.reading import read_source, table
from tests.ingest.sites import html
from tests.support import command, write_site
from toolrouter.config import Settings
from toolrouter.ingest.formats import dates

PAGE = "---\ntitle: A\n---\ntext"
NEXT_MONTH = date.today() + timedelta(30)
CASCADE = "---\ncascade: {draft: true}\n---\ntext"
FUTURE = ("01/02/2099", "20990105", "2099-01", "March 2099", "5. März 2099", "2099년 1월 5일")
FAQ = "question,reply\nWhere is my order?,Sent to Ann."


def page(*matter):
    return "\n".join(["---", *matter, "---", "text"])


def in_hours(hours, zone):
    moment = datetime.now(timezone(timedelta(hours=zone))) + timedelta(hours=hours)
    return f"{moment:%Y-%m-%d %H:%M:%S %z}"


def text_of(source):
    pages = read_source(source, Settings())
    return "\n".join(section.text for page in pages for section in page.sections)


# The files that are public, then all the others.
REPOSITORIES = {
    "git's ignore files": (
        {"a.md": PAGE, "b/kept.log.md": PAGE},
        {".gitignore": "notes/\n*.log.md", "b/.gitignore": "!kept.log.md\n/own.md"}
        | {".git/info/exclude": "mine.md", "mine.md": PAGE}
        | dict.fromkeys(["notes/a.md", "x.log.md", "b/own.md"], PAGE),
    ),
    "git set to ignore letter case": (
        {"a.md": PAGE},
        {".git/config": "[core]\n\tignorecase = true", ".gitignore": "Notes/", "NOTES/a.md": PAGE},
    ),
    "tools' own files": (
        {"a.md": PAGE},
        {"env/pyvenv.cfg": "", "env/LICENSE.txt": "x", "CLAUDE.md": "x", "_site/a.html": "x"}
        | {"requirements.txt": "x", "_private/a.md": PAGE, "_part.mdx": "x"},
    ),
    "a server's rules": (
        {"a.md": PAGE, "open/a.md": PAGE},
        {"staff/.htaccess": "AuthType Basic\nRequire valid-user", "staff/b/a.md": PAGE}
        | {"open/.htaccess": '<Files "pay*">\nRequire all denied\n</Files>', "open/pay.md": PAGE}
        | {"robots.txt": "User-agent: *\nDisallow: /cart", "cart.md": PAGE},
    ),
    "an export beside the pages": (
        {"a.md": "[Questions](files/faq.csv)", "files/faq.csv": FAQ},
        {".git/HEAD": "", "customers.csv": FAQ},
    ),
    "Jekyll": (
        {"a.md": PAGE, "_posts/2020-01-01-a.md": PAGE, "_help/a.md": PAGE, "_pages/a.md": PAGE},
        {
            "_config.yml": "exclude: [todo.md, notes]\ninclude: [_pages]\n"
            "collections: {help: {output: true}, staff: {output: false}}\n"
            "defaults: [{scope: {path: soon}, values: {published: false}}]",
            "customers.csv": FAQ,
        }
        | dict.fromkeys(["todo.md", "notes/a.md", "_private/a.md", "_staff/a.md"], PAGE)
        | dict.fromkeys(["soon/a.md", f"_posts/{NEXT_MONTH}-a.md", "_posts/undated.md"], PAGE),
    ),
    "Hugo": (
        {"content/a.md": "[Q](/faq.csv)", "content/b/index.md": PAGE, "static/faq.csv": FAQ},
        {"hugo.toml": "ignoreFiles = ['\\.old\\.md$']", "content/c/index.md": page("draft: true")}
        | {"content/d/_index.md": page("cascade: {draft: true}"), "content/c/faq.csv": FAQ}
        | dict.fromkeys(["README.md", "content/a.old.md", "content/b/part.md"], PAGE)
        | dict.fromkeys(["content/d/e/a.md", "archetypes/a.md", "public/a.html"], PAGE),
    ),
    "MkDocs": (
        {"docs/a.md": PAGE},
        {
            "mkdocs.yml": "site_name: !ENV [NAME, A]\nx: !!python/name:os.abort\n"
            "exclude_docs: |\n  todo.md\n  /old/\ndraft_docs: soon.md",
            "docs/staff/.meta.yml": "search:\n  exclude: true",
        }
        | dict.fromkeys(["README.md", "overrides/main.html", "docs/todo.md"], PAGE)
        | dict.fromkeys(["docs/old/a.md", "docs/soon.md", "docs/staff/a.md"], PAGE),
    ),
    "a configuration in code, in a project's folder": (
        {"docs/a.md": PAGE},
        {"docs/.vitepress/config.mts": "export default run({ srcExclude: ['**/TODO.md'] })"}
        | dict.fromkeys(["docs/b/TODO.md", "src/NOTES.md"], PAGE),
    ),
    "an ignore file that lists what is kept": (
        {"pages/a.md": PAGE},
        {".git/HEAD": "", ".gitignore": "/*\n!/pages", "notes.md": PAGE},
    ),
    "a site that is published from docs as it is": (
        {"docs/index.html": html("Hi", "faq.csv"), "docs/faq.csv": FAQ},
        {".git/HEAD": "", "NOTES.md": PAGE, "src/todo.txt": "x"},
    ),
    "a generator's site within a plain one": (
        {"index.html": PAGE, "blog/a.md": PAGE},
        {"blog/_config.yml": "exclude: [todo.md]", "blog/todo.md": PAGE},
    ),
    "all the rules of such sites, at any depth": (
        {"index.html": PAGE, "a/blog/a.md": PAGE, "book/content/a.md": PAGE},
        {"a/blog/_config.yml": "defaults: [{scope: {path: soon}, values: {published: false}}]"}
        | {"book/hugo.toml": "", "book/content/b/_index.md": CASCADE}
        | dict.fromkeys(["a/blog/soon/a.md", "book/content/b/a.md"], PAGE),
    ),
    "a second generator, within the first one's pages or beside them": (
        {"docs/a.md": PAGE},
        {"mkdocs.yml": "", "docs/staff/_config.yml": "exclude: [", "website/hugo.toml": ""}
        | dict.fromkeys(["docs/staff/a.md", "website/content/a.md"], PAGE),
    ),
    "mdBook": (
        dict.fromkeys(["text/a.md", "text/b/c d.md", "text/r.md", "text/g(x).md"], PAGE),
        {"book.toml": "[book]\nsrc = 'text'\n[output.html.search.chapter]\n'F.md'.enable = false"}
        | {
            "text/SUMMARY.md": "[A](./a.md)\n- [C](b/c%20d.md)\n- [F](F.md)\n- [R][r]\n"
            "- [G](<g(x).md>)\n\n[r]: r.md\n<!-- [E](e.md) -->"
        }
        | dict.fromkeys(
            ["README.md", "text/b/a.md", "text/e.md", "text/F.md", "book/a.html"], PAGE
        ),
    ),
    "loose files beside an HTML site": (
        {"index.html": html("Hi", "a/Owner's%20list%20(2).txt", "b.md"), "b.md": "[C](c.csv)"}
        | {"a/Owner's list (2).txt": "text", "c.csv": FAQ, "other.html": PAGE},
        {"ftp.txt": "x", "TODO.md": "[N](a/notes.txt)", "a/notes.txt": "x", "a/index.md": PAGE}
        | {"hidden.html": html("x", "d.csv", head="<meta name=robots content=noindex>")}
        | {"d.csv": FAQ, "scan.pdf": "x", "plan.docx": "x"},
    ),
    "loose files beside Markdown pages, and below a plain folder": (
        {"notes.txt": "x", "a/index.md": "[N](n.txt)", "a/b.md": PAGE, "a/n.txt": "x"}
        | {"r/index.rst": ":download:`Prices <p.csv>`", "r/p.csv": FAQ},
        {"a/ftp.txt": "x", "a/c/faq.csv": FAQ},
    ),
    "a site that shows its Markdown by script": (
        {"index.html": f"{html('Hi')}<script>window.$docsify = {{}}</script>", "care.md": PAGE},
        {"ftp.txt": "x"},
    ),
    "a plain folder of documents": (
        {"a.txt": "x", "faq.csv": FAQ, "shops.csv": "Branch,Phone\nLeeds,0113 496 0000"}
        | {"stock.csv": "Name,EAN\nKettle,4006381333931", "a.md": "[Our team](team.csv)"}
        | {"team.csv": "Name,Email\nAnn,ann@example.com"},
        {"b.csv": "Name;Tel.\nAnn;0171 2345678", "c.csv": "姓名,住址\n张三,杭州"}
        | {"d.csv": "from,question,reply\nann@example.com,Where is it?,At 4 Elm Street."}
        | {"e.csv": "who,reach\nAnn,+44 7700 900123\nBo,+44 7700 900456"}
        | {"f.txt": "\n".join(f"Member {n}: m{n}@example.com" for n in range(5))},
    ),
    "a stray byte in an ignore file": (
        {"a.md": PAGE},
        {".gitignore": "# Ann\udc92s\nEntwürfe/", "Entwürfe/a.md": PAGE},
    ),
    "a coming event, which most builds publish": (
        {"a/docs/a.md": page(f"date: {NEXT_MONTH}"), "b/a.md": page(f"date: {NEXT_MONTH}")},
        {"a/mkdocs.yml": "", "b/_config.yml": "", "b/_posts/2020-01-01-a.md": page("date: 2999")}
        | {"c/hugo.toml": "", "c/content/a.md": page(f"date: {NEXT_MONTH}")},
    ),
    "an ignored build, which is not the site's only folder": (
        {"pages/a.md": PAGE},
        {".git/HEAD": "", ".gitignore": "public", "public/index.html": PAGE},
    ),
    "other logins, and rules for other methods": (
        {"a/a.md": PAGE},
        {"a/.htaccess": "<LimitExcept GET POST>\ndeny from all\n</LimitExcept>"}
        | {
            "b/.htaccess": "AuthType Basic\rRequire ldap-group staff",
            "b/a.md": PAGE,
            "c/a.md": PAGE,
        }
        | {"c/.htaccess": "<Files 'a.md'>\nRequire host example.org\n</Files>"},
    ),
    "an export whose link is a comment, or a namesake's": (
        {"a.md": "[A](/shop/files/faq.csv) <!-- [B](old.csv) -->", "files/faq.csv": FAQ}
        | {"b/a.md": "[C]({{ '/c d.csv' | relative_url }}) [E](../e%20f.csv)"}
        | {"c d.csv": FAQ, "e f.csv": FAQ},
        {".git/HEAD": "", "faq.csv": FAQ, "exports/faq.csv": FAQ, "old.csv": FAQ},
    ),
    "a namesake on another site, in a code sample or in an archive's name": (
        {
            "index.md": "[A](https://example.org/x/notes.txt) [B](keys.txt.zip)\n"
            "[C](https://example.com/c.txt) <A HREF = 'd.txt'>D</A>\n```\n[E](e.txt)\n```",
            "c.txt": "x",
            "d.txt": "x",
        },
        dict.fromkeys(["notes.txt", "keys.txt", "e.txt"], "x"),
    ),
    "index pages and repositories of other systems": (
        dict.fromkeys(["a/Index.HTML", "b/default.htm", "c/a.html", "d/a.md"], PAGE),
        dict.fromkeys(["c/Default.aspx", "d/.hg/x", *(f"{name}/ftp.txt" for name in "abcd")], "x"),
    ),
    "Jekyll, written otherwise": (
        {"a.md": PAGE},
        {"todo.md": PAGE, "soon/a.md": PAGE}
        | {
            "_config.yml": "exclude: [./todo.md]\nx: &x {published: false}\n"
            "defaults: [{scope: {path: soon}, values: {<<: *x}}]"
        },
    ),
    "Hugo in several languages and files": (
        {"content/a.md": PAGE, "content/b/a.md": PAGE},
        {"hugo.toml": "disableLanguages = ['fr']", "content/b/_index.zh.md": CASCADE}
        | {"config/_default/languages.toml": "[en]\n[zh]\n[fr]\n[de]\ndisabled = true"}
        | dict.fromkeys(["content/a.fr.md", "content/a.de.md", "content/b/a.zh.md"], PAGE),
    ),
    "dates, however they are spelled": (
        {"a.md": page("date: 01/02/2020", "published: true", "expiryDate: 1.2.2099")}
        | {"b.md": page(f"date: {in_hours(-1, 14)}", f"expiryDate: {in_hours(1, -12)}")},
        {f"{n}.md": page(f"date: {day}") for n, day in enumerate([*FUTURE, in_hours(1, -12)])}
        | {f"{key}.md": page(f"{key}: {NEXT_MONTH}") for key in ("published", "pubDatetime")}
        | {"expired.md": page("expiryDate: 01/02/2020")},
    ),
    "front matter, written otherwise": (
        {"a.md": PAGE},
        {"b.md": page("  title: A: b", "\tdraft: true"), "c.md": page("robots: none")}
        | {"d.md": '---json\n{"draft": true}\n---\ntext', "e.md": page("hidden: true")},
    ),
    "front matter": (
        {"a.md": page("date: 2020-01-01", "expiryDate: 2999-01-01", "password:", "search: true")},
        {
            "future.md": page(f"date: {NEXT_MONTH}T08:00:00Z"),
            "expired.md": "+++\nexpiryDate = 2020-01-01\n+++\ntext",
            "password.md": page("password: open sesame"),
            "unlisted.md": page("unlisted: true"),
            "noindex.md": page("robots: noindex, nofollow"),
            "unsearched.md": page("search:", "  exclude: true"),
            "pelican.md": "Title: A\nStatus: draft\n\ntext",
            "dots.md": "---\ndraft: true\n...\ntext",
        },
    ),
}


@pytest.mark.parametrize(("public", "others"), **table(REPOSITORIES))
def test_only_what_the_build_publishes_is_indexed(folder, index, public, others):
    for name, text in (public | others).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")
    report = index.refresh(folder)
    assert (index.pages(), report.failed) == (sorted(public), [])


def test_parent_folders_rules_apply_unless_they_exclude_the_source_itself(folder):
    rules = {".git/HEAD": "", ".gitignore": "site/\nmine.md", "mkdocs.yml": "exclude_docs: b.md"}
    pages = dict.fromkeys(["docs/a.md", "docs/b.md", "docs/mine.md", "site/a/index.html"], PAGE)
    write_site(folder, rules | pages | {"site/.gitignore": "*", "faq.csv": FAQ})
    found = [
        [page.page for page in read_source(folder / name, Settings())]
        for name in ("docs", "site", "faq.csv", "docs/mine.md")
    ]
    assert found == [["a.md"], ["a/index.html"], ["faq.csv"], ["mine.md"]]


def test_the_report_lists_skipped_files_and_how_to_include_them(folder, tmp_path):
    write_site(folder, {"a.md": PAGE, ".gitignore": "b*", "b\n1.md": PAGE})
    done = command("index", folder, "--data", tmp_path / "data", "--embedder", "none")
    assert "  left out b\\n1.md is ignored by git; name it as a source" in done.stdout


def test_the_global_gitignore_applies(folder, index, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_site(tmp_path, {".gitconfig": "[core]\n\texcludesFile = ~/mine", "mine": "*.local.md"})
    index.refresh(write_site(folder, {".git/HEAD": "", "a.md": PAGE, "a.local.md": PAGE}))
    assert index.pages() == ["a.md"]


def test_exclude_matches_a_files_url_in_any_letter_case(folder, index):
    pages = dict.fromkeys(["content/a.md", "content/Staff/a.md", "content/pay.md"], PAGE)
    index.refresh(write_site(folder, pages | {"hugo.toml": ""}), exclude=["/staff", "/Pay"])
    assert index.pages() == ["content/a.md"]


def test_a_symlinked_folder_is_reported_as_skipped(folder, index, tmp_path):
    (folder / "shared").symlink_to(write_site(tmp_path / "shared", {"a.md": PAGE}))
    report = index.refresh(write_site(folder, {"a.md": PAGE}))
    assert (index.pages(), [*dict(report.left_out)]) == (["a.md"], ["shared/"])


@pytest.mark.parametrize("name", ["notes/a.md", "b/mine.md", ".private/a.md", ".a.md"])
def test_no_link_or_include_leads_to_an_ignored_or_hidden_file(folder, index, name):
    rules = {".gitignore": "notes/", "b/.gitignore": "mine.md"}
    write_site(folder, rules | {name: "secret", "_b.md": "Hi", "a.md": '--8<-- "_b.md"'})
    (folder / "b.md").symlink_to(name)
    (folder / "c.md").symlink_to("_b.md")
    write_site(folder, {"d.md": f'Hi\n\n--8<-- "{name}"\n\n--8<-- "b.md"'})
    assert "is a link to what is hidden" in dict(index.refresh(folder).left_out)["b.md"]
    assert text_of(folder).split() == ["Hi"] * 3


def test_a_file_with_two_names_is_indexed_once(folder, index):
    write_site(folder, {"guide.md": PAGE, "_part.md": "part", "staff/pay.md": "pay"})
    links = {"a.md": "guide.md", "b.md": "_part.md", "c.md": "_part.md", "d.md": "staff/pay.md"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    report = index.refresh(folder, exclude=["/staff"])
    assert index.pages() == ["b.md", "guide.md"]
    assert dict(report.left_out)["a.md"] == "is the same file as guide.md"


def test_an_unlinked_file_is_removed_and_extract_says_why(folder, index):
    index.refresh(write_site(folder, {"index.md": "[Questions](faq.csv)", "faq.csv": FAQ}))
    assert "Left out" not in run("extract", folder / "faq.csv", "--sources", folder).stdout
    write_site(folder, {"index.md": "No link."})
    assert index.refresh().removed == ["faq.csv"]
    assert "linked from no page" in run("extract", folder / "faq.csv", "--sources", folder).stdout


def test_with_a_public_url_only_links_to_its_host_count(folder, index):
    links = "[A](https://www.example.com/k/a.txt) [B](https://example.org/k/b.txt)"
    write_site(folder, {"index.md": links, "a.txt": "x", "b.txt": "x"})
    index.refresh(folder, public_url="https://example.com/k")
    assert index.pages() == ["a.txt", "index.md"]


def test_a_folder_that_kubernetes_mounts_is_read(folder):
    write_site(folder, {"..2020/a.md": "Hi"})
    (folder / "..data").symlink_to("..2020")
    (folder / "a.md").symlink_to("..data/a.md")
    assert text_of(folder) == "Hi"


BROKEN = {"b/.gitignore": "a\\", "_config.yml": "exclude: [a", "hugo.toml": "ignoreFiles = ['(']"}


@pytest.mark.parametrize(("name", "text"), BROKEN.items())
def test_a_broken_ignore_file_or_configuration_fails_the_refresh(folder, index, name, text):
    report = index.refresh(write_site(folder, {"a.md": PAGE, "content/a.md": PAGE, name: text}))
    assert (name in report.problem, report.is_refused, index.pages()) == (True, True, [])


def test_dates_and_ignore_files_apply_to_unchanged_files(folder, index, monkeypatch):
    dated = {"post.md": page(f"date: {NEXT_MONTH}"), "sale.md": page(f"expiryDate: {NEXT_MONTH}")}
    index.refresh(write_site(folder, dated | {"b/a.md": PAGE}))
    assert index.pages() == ["b/a.md", "sale.md"]
    write_site(folder, {".gitignore": "b"})

    class NextMonth(date):
        today = staticmethod(lambda: NEXT_MONTH)

    monkeypatch.setattr(dates, "date", NextMonth)
    index.refresh()
    assert index.pages() == ["post.md"]


UNSEEN = {
    "Hugo": "{{/* secret */}}{{< comment >}}\nsecret\n{{< /comment >}}",
    "Nunjucks": "{# secret\n\n`secret` #}{#secret#}",
    "Obsidian": "%%secret%%\n\n%%\nsecret\n%%",
    "kramdown, Handlebars and EJS": "{::comment}\nsecret\n{:/}{{!-- secret --}}<%# secret %>",
    "a tag over several lines": "{%-\n comment\n-%}secret{% endcomment %}",
    "a style with a comment": "<style>/* Sold */ .x{display:none}</style><b class=x>secret</b>",
    "a dead branch": "{% if false %}secret{% if true %}secret{% endif %}{% endif %}",
    "an else": "{% unless false %}{% else %}secret{% endunless %}",
    "a branch in doubt": "{% if user.is_staff %}secret{% else %}secret{% endif %}",
    "hidden": "<p hidden>secret</p><button></button><div style='DISPLAY: none'>secret</div>",
    "a class": "<style>.oos{display:none}</style><b class=oos>secret</b><b class=d-none>secret</b>",
}


@pytest.mark.parametrize("unseen", **table(UNSEEN))
def test_comments_and_hidden_text_are_dropped(folder, unseen):
    write_site(folder, {"a.md": f"Before\n\n{unseen}\n\nAfter"})
    write_site(folder, {"b.html": f"---\n---\n<p>Before</p>{unseen}<p>After"})
    assert text_of(folder).split() == ["Before", "After"] * 2


def test_the_taken_branch_of_a_liquid_conditional_is_kept(folder):
    text = (
        "{% if site.sale %}Half price{% elsif site.city == 'Leeds' %}In {{ site.city }}{% endif %}"
        " {% raw %}`{% if x %}`{% endraw %}"
    )
    write_site(folder, {"_config.yml": "city: Leeds", "a.md": f"---\n---\n{text}"})
    assert text_of(folder) == "In Leeds `{% if x %}`"


OPENABLE = {
    "a closed tab": "<div role=tabpanel hidden>kept</div>",
    "a tab that a script opens": "<a onclick=\"show('x')\">X</a><div id=x hidden>kept</div>",
    "an accordion": "<button aria-controls=a>Parking</button><p></p><p id=a hidden>kept",
    "an answer": "<h3>Why?</h3><div style=display:none>kept</div>",
    "details": "<details><summary>More</summary>kept</details>",
    "text that a search reveals": "<p hidden=until-found>kept",
    "text for wide screens": "<p class='hidden md:block'>kept",
    "text that is only not printed": "<style>@media print{.a{display:none}}</style><p class=a>kept",
    "a page that waits for its script": "<div style=display:none><h1>T</h1>kept</div>",
    "a streamed block": "<main><!--$?--><template id=B:0></template><p>Wait</p><!--/$--></main>"
    "<div hidden id=S:0><p>kept</div>",
}


@pytest.mark.parametrize("markup", **table(OPENABLE))
def test_collapsed_text_is_kept(folder, markup):
    text = text_of(write_site(folder, {"a.html": f"<body>{markup}"}))
    assert (text.count("kept"), "Wait" in text) == (1, False)


ENCODINGS = {
    "utf-8": 'It’s `<meta charset="gbk">` at the café.',
    "big5": "退款需要五個工作天，請耐心等候。",
    "shift_jis": "返金には五営業日かかります。",
    "cp1251": "Возврат занимает пять рабочих дней.",
    "cp1250": "Vrácení peněz trvá pět pracovních dnů.",
}


@pytest.mark.parametrize(("encoding", "text"), ENCODINGS.items())
def test_any_encoding_is_read(folder, encoding, text):
    (folder / "a.md").write_bytes(text.encode(encoding))
    assert text_of(folder) == text
