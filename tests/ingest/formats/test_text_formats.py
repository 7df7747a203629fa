"""What is read from each kind of file."""

import json
import os
import zlib
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.reading import parts, read, table
from tests.ingest.sites import pdf
from tests.support import write_site
from toolrouter import decode
from toolrouter.ingest.formats import dom
from toolrouter.ingest.formats.reader import encoding_warnings, read_document
from toolrouter.ingest.outcomes import Unreadable

MARKDOWN = {
    "nested headings": (
        "# T\nIntro\n## Cards & cash\nA\n### 退款 时间\nB\n## Cards & cash\nC",
        [
            ("", "", "Intro"),
            ("Cards & cash", "cards--cash", "A"),
            ("Cards & cash > 退款 时间", "退款-时间", "B"),
            ("Cards & cash", "cards--cash-1", "C"),
        ],
    ),
    "named anchors": (
        '## A<a name="x.y"></a>\na\n## B {#own}\nb\n\n<a id="up"></a>\n\n## C {curly}\nc',
        [("A", "x.y", "a"), ("B", "own", "b"), ("C {curly}", "up", "c")],
    ),
    "inline markup": (r"**Pay** [here](/x) \(now\)\. `a<b>`", [("", "", "Pay here (now). `a<b>`")]),
    "a component in a heading": ('## A <Badge text="new" /> {#own}\na', [("A", "own", "a")]),
    "footnotes": ("$5[^a]\n\n[^a]: Net.", [("", "", "$5[1]\n\n[1] Net.")]),
    "wrapped lines": ("one\ntwo\n\n退款需要\n五天", [("", "", "one two\n\n退款需要五天")]),
    "lists": ("3. a\n   - b\n4. c", [("", "", "3. a\n   - b\n4. c")]),
    "tables": ("a|b\n-|-\n1|x\\|y", [("", "", "| a | b |\n| --- | --- |\n| 1 | x\\|y |")]),
    "code": ("~~~\n# no heading\n  {% x %}\n~~~", [("", "", "```\n# no heading\n  {% x %}\n```")]),
    "comments": ("a <!-- private -->\n\n<script>x()</script>", [("", "", "a")]),
    "notes": ('!!! tip "Mind"\n\n    Go **on**.\n', [("", "", "Mind: Go on.")]),
    "shortcodes": ("{{< note >}}\nHi\n{{< /note >}}", [("", "", "Hi")]),
    "a note with a title": (":::tip[Mind]\n\nGo on.\n:::", [("", "", "Mind: Go on.")]),
    "Liquid's comments": (
        "a {% comment %}private `code`\n\n{% endcomment %} b `{% comment %}` c",
        [("", "", "a b `{% comment %}` c")],
    ),
    "tags that never close": (
        "The {% comment %} tag.\n\n{% highlight sh %}\nls{% endhighlight %}\n\n## B\nb",
        [("", "", "The tag.\n\nls"), ("B", "b", "b")],
    ),
    "code between a generator's tags": (
        "{% highlight sh %}\n# a\n{% endhighlight %}\n"
        "{{< highlight sh >}}\n# b\n{{< /highlight >}}",
        [("", "", "```sh\n# a\n```\n\n```sh\n# b\n```")],
    ),
    "a note within a tab": (
        '=== "Pro"\n\n    Hold it.\n\n    ??? note "Old"\n\n        Unplug.\n\nThen wait.',
        [("Pro", "", "Hold it."), ("Pro > Old", "", "Unplug."), ("", "", "Then wait.")],
    ),
    "Hugo's tabs": (
        '{{< tabs >}}\n{{% tab name="Glass" %}}\nSoak.\n{{% /tab %}}\n{{< /tabs >}}',
        [("Glass", "", "Soak.")],
    ),
    "a group of code": (
        "::: code-group\n```sh{1} [npm]\nnpm i // [!code ++]\n```\n:::\n> [!TIP]\n> Wait.",
        [("npm", "", "```sh\nnpm i\n```"), ("", "", "Tip: Wait.")],
    ),
    "code in a label": ("::: tip Use `<style>`\nSo.\n:::", [("", "", "Use <style>: So.")]),
    "a rule at the top": ("---\nHello\n\n---\nBye", [("", "", "Hello\n\nBye")]),
    "only headings": (
        "## Open daily\n## B\nb",
        [("Open daily", "open-daily", "Open daily"), ("B", "b", "b")],
    ),
}


@pytest.mark.parametrize(("text", "sections"), **table(MARKDOWN))
def test_markdown(folder, text, sections):
    assert parts(read(folder, "a.md", text)) == sections


def test_mdx_keeps_the_prose_and_the_code(folder):
    text = (
        'import {\n  Tab,\n} from "x"\n\n{/* private */}\n<Tabs>\n  <Tab label="Linux">\n'
        "    Run **it**.\n\n    ```\n    import a from 'b'\n    ```\n  </Tab>\n</Tabs>\n"
    )
    expected = "Run it.\n\n```\nimport a from 'b'\n```"
    assert parts(read(folder, "a.mdx", text)) == [("Linux", "", expected)]


HTML = {
    "boilerplate around the content": (
        "<header><a href=/>Shop</a></header><nav>Menu</nav><div class=has-sidebar><h1>T</h1>"
        "<p>Text<div class=sidebar>Other</div></div><div id=cookie-bar>We use cookies"
        "<button>OK</button></div><footer>©</footer>",
        [("", "", "Text")],
    ),
    "code deep within code or a heading": (
        "<h2><a><code>a</code></a></h2><p><code>b-<em><code>c</code></em></code>"
        "<pre><code><b><span class=literal>1</span></b></code></pre>",
        [("a", "", "`b-c`\n\n```\n1\n```")],
    ),
    "a page that is nearly all contents": (
        "<main><h1>T</h1><p>Hi<div class=toc><dl>"
        + "<dt><a href=b.html#c>May I sell copies of this manual?</a>" * 9
        + "</dl></div></main>",
        [("", "", "Hi")],
    ),
    "a menu with no name": (
        "<div><a href=a>A</a> <a href=b>B</a> <a href=c>C</a></div><p>Text",
        [("", "", "Text")],
    ),
    "chapters named like boilerplate": (
        "<main><section id=comments><h2>Comments</h2>a</section>"
        "<div id=cookies><h2>Cookies</h2>We use two.</div><div class=menu>Soup, 4</div></main>",
        [("Comments", "comments", "a"), ("Cookies", "cookies", "We use two.\n\nSoup, 4")],
    ),
    "collapsed entries": (
        "<h2 id=f>FAQ</h2><details id=a><summary>Why?</summary>So.</details><p>More</p>"
        "<button aria-expanded=false>How?</button><div hidden>Thus.</div>",
        [("FAQ > Why?", "a", "So."), ("FAQ", "f", "More"), ("FAQ > How?", "f", "Thus.")],
    ),
    "a permalink": (
        '<h2 id=a>A<a href="#a">¶</a></h2><pre>x<br>  y</pre><button>Copy</button>',
        [("A", "a", "```\nx\n  y\n```")],
    ),
    "a heading that links to itself": (
        "<main><h2 id=a><a class=toclink href=#a>A</a></h2>a</main>",
        [("A", "a", "a")],
    ),
    "anchors in XHTML": (
        '<div><h2><a id="a"/>A</h2></div><div><h2> <a id="b"/>B</h2></div><p>b',
        [("A", "a", "A"), ("B", "b", "b")],
    ),
    "questions in bold": (
        "<p>Ask.</p><a name=q1></a><p><b>Why?</b><p>So.<p>Is <b>this</b> one?",
        [("", "", "Ask."), ("Why?", "q1", "So.\n\nIs this one?")],
    ),
    "links under a name that marks boilerplate": (
        "<main>Text<div class=theme-share-box><a href=a>Tweet</a></div>"
        "<div class=share-price>4.50</div></main>",
        [("", "", "Text\n\n4.50")],
    ),
    "merged cells": (
        "<table><tr><th>Plan<th>Term<tr><td rowspan=2>Pro<td>month<tr><td>year</table>",
        [("", "", "| Plan | Term |\n| --- | --- |\n| Pro | month |\n| Pro | year |")],
    ),
    "ticks in a table": (
        "<table><tr><td>SSO <img alt=logo><td><img alt=No><td><svg aria-label=Yes></svg>"
        "<td><svg></svg><span class=sr-only>Included</span></table>",
        [("", "", "| SSO | No | Yes | Included |")],
    ),
    "several icons in a cell": (
        "<table><tr><td>Cards<td><img alt=Visa><img alt=JCB></table>",
        [("", "", "- Cards: Visa JCB")],
    ),
    "the foot of a card": (
        "<main><p>Pro<div class=foot>$29</div></main>",
        [("", "", "Pro: $29")],
    ),
    "the foot of a page": ("<p>Text</p><div id=foot>All rights reserved</div>", [("", "", "Text")]),
    "what only the looks tell apart": (
        "<p><s></s><del>$10</del> $8 for 10<sup>3</sup> m<sup>2</sup>"
        "<p><span>Monday</span><span>Closed</span>, <span>un</span><span>less</span> "
        "<code><span>get</span><span>Day</span></code>",
        [("", "", "~~$10~~ $8 for 10^3 m2\n\nMonday Closed, unless `getDay`")],
    ),
    "a table for layout": (
        "<table><tr><td><h2>A</h2>one<br>two</table>",
        [("A", "", "one\ntwo")],
    ),
    "several articles": ("<article>a</article><article>b</article>", [("", "", "a\n\nb")]),
    "a form around everything": ("<form><p>Text</p><button>Go</button></form>", [("", "", "Text")]),
    "a forum that keeps its page in noscript": (
        "<noscript><nav>Menu</nav><div role=main><h2 id=a>退款</h2>五天到账。</div></noscript>"
        "<main>Loading</main><script></script>",
        [("退款", "a", "五天到账。")],
    ),
    "a notice in noscript": (
        "<noscript><h1>Sorry</h1><p>Please <a href=/how>turn scripts on</a>.</noscript><p>Text",
        [("", "", "Text")],
    ),
    "tabs that name their panels": (
        "<main><h2 id=t>Reset</h2><nav><button role=tab aria-controls=b>Pro</button>"
        "<button role=tab aria-controls=a>Classic</button></nav><div><div role=tabpanel id=a>4 s"
        "</div><div role=tabpanel id=b hidden>9 s</div></div><p>Then wait.",
        [
            ("Reset > Classic", "t", "4 s"),
            ("Reset > Pro", "t", "9 s"),
            ("Reset", "t", "Then wait."),
        ],
    ),
    "tabs within a step": (
        "<ol><li>Install.<div class=tabbed-set><label>pip</label><div class=tabbed-content>"
        "<div class=language-sh><pre>pip x</pre></div></div></div><li>Run.</ol>",
        [("", "", "1. Install.\n   pip:\n   ```sh\n   pip x\n   ```\n2. Run.")],
    ),
    "terms and their values": (
        "<dl><dt>Monday<dd>Closed<div><dt>Sunday:<dd>9–5</div></dl>",
        [("", "", "- Monday: Closed\n- Sunday: 9–5")],
    ),
    "prices on cards": (
        "<div><div>Day pass</div><div>$22</div></div><div><p>88元<p>月卡</div>",
        [("", "", "Day pass: $22\n\n88元 月卡")],
    ),
    "an accordion of plain boxes": (
        "<div class=faq-q>Cash?</div><div class=faq-a>No.</div>"
        "<button aria-expanded=false>Parking and bicycles</button><div>Free.</div>",
        [("Cash?", "", "No."), ("Parking and bicycles", "", "Free.")],
    ),
    "a minified script": (f"<script>{'if(a<b )c;' * 6000}</script><p>Text", [("", "", "Text")]),
}


@pytest.mark.parametrize(("text", "sections"), **table(HTML))
def test_html(folder, text, sections):
    assert parts(read(folder, "a.html", text)) == sections


PROSE = {
    "en": "Step {} of the repair is to take the wheel off, and to check the tube for any holes. ",
    "zh": "修理的第{}步是把车轮拆下来，仔细检查内胎上有没有破洞，然后再把它装回去。",
}


@pytest.mark.parametrize("sentence", **table(PROSE))
@pytest.mark.parametrize("is_a_post", [True, False])
def test_only_a_post_is_trimmed_to_its_article(folder, sentence, is_a_post):
    paragraphs = [sentence.format(number) * 4 for number in range(24)]
    page = read(
        folder,
        "a.html",
        f"{'<meta name=date content=2024-03-05>' * is_a_post}<main><h1>Flats</h1>"
        f"<div class=byline>By the workshop</div><div class=entry-content><p>{paragraphs[0]}"
        f"<h2 id=b>Price</h2><div>$4</div><p>{'<p>'.join(paragraphs[1:])}</div>"
        "<details><summary>Sundays?</summary>No.</details>"
        "<div id=respond><h3>Leave a reply</h3><p>Your address stays private.</div></main>",
    )
    text = "\n".join(section.text for section in page.sections)
    assert all(part.strip() in text for part in [*paragraphs, "$4", "No."])
    assert (page.title, page.sections[1].anchor) == ("Flats", "b")
    assert ["workshop" in text, "private" in text] == [not is_a_post] * 2


def test_a_page_that_takes_too_long_is_refused(monkeypatch):
    monkeypatch.setattr(dom, "MAX_CPU_SECONDS", 0.05)
    with pytest.raises(Unreadable, match="too long"):
        read_document(b"<div class=sidebar-x>" * 400 + b"<a href=a>a</a>" * 9000, "html", "a")


FACTS = [
    ("a.md", "---\ntitle: A\ndate: 2024-3-5\nlang: de\n---\n# B\nx", "A", "2024-03-05", "de"),
    (
        "a.md",
        "\ufeff---\r\nTitle: A: b\r\ndate: May 1, 2024\r\n---\r\nx",
        "A: b",
        "2024-05-01",
        "",
    ),
    ("a.md", '+++\ntitle = "A"\ndate = 2024-03-05T10:00:00Z\n+++\nx', "A", "2024-03-05", ""),
    ("a.md", '{\n  "title": "A",\n  "date": "2024-03-05"\n}\nx', "A", "2024-03-05", ""),
    ("a.md", "---\ntitle: No\ndate: 01/02/2024\n---\nx", "No", "", ""),
    ("2024-03-05-a.MD", "退款\n===\n五天到账", "退款", "2024-03-05", ""),
    ("opening_hours.md", "x", "opening hours", "", ""),
    ("a.txt", "Hours\nNine to five.", "Hours", "", ""),
    (
        "a.html",
        "<html lang=fr><title>A</title><time datetime=2024-03-05>x",
        "A",
        "2024-03-05",
        "fr",
    ),
    ("a.html", "<title>A | Shop</title><h1>A</h1><main>x</main>", "A", "", ""),
    ("a.html", "<title>A</title><header><h1><a href=/>Shop</a></h1></header>x", "A", "", ""),
]


@pytest.mark.parametrize(("name", "text", "title", "date", "language"), FACTS)
def test_title_date_and_language(folder, name, text, title, date, language):
    page = read(folder, name, text)
    assert (page.title, page.date, page.language) == (title, date, language)


def test_the_footer_and_structured_data_give_the_facts_of_the_business(folder):
    shop = {
        "name": "Spokes",
        "description": "Bicycle repairs.",
        "address": {"streetAddress": "4 Mill Lane", "addressLocality": "Leeds"},
        "openingHoursSpecification": [
            {"dayOfWeek": ["https://schema.org/Monday"], "opens": "09:00:00", "closes": "17:00"}
        ],
    }
    page = read(
        folder,
        "a.html",
        "<script type=application/ld+json>{broken</script>"
        f"<script type=application/ld+json>{json.dumps({'@graph': [shop]})}</script><p>Text"
        "<footer><h3>More</h3><ul><li><a href=/a>About</a></ul><h3>Workshop</h3><p>Bay 2"
        "<p><a href=tel:+44113496>Call us</a><p><a href=mailto:a@example.com>a@example.com</a>",
    )
    assert (page.description, parts(page)) == ("Bicycle repairs.", [("", "", "Text")])
    assert page.facts.split("\n\n") == [
        "Workshop: Bay 2",
        "Call us: +44113496",
        "Email: a@example.com",
        "- Name: Spokes\n- Address: 4 Mill Lane, Leeds\n- Opening hours: Monday 09:00–17:00",
    ]


def test_text_keeps_its_first_line_and_rejoins_wrapped_ones(folder):
    long = "We are open on every day of the week, and that includes"
    page = read(folder, "a.txt", f"Hours\n{long}\nSunday.\n* one\n* two")
    assert parts(page) == [("", "", f"Hours\n\n{long} Sunday.\n- one\n- two")]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.html", "<meta charset=gb2312>朱镕基说退款需要五天", "gbk"),
        ("a.html", "<p>退款需要五个工作日。", "gbk"),
        ("a.md", "退款需要五个工作日。", "gbk"),
        ("a.md", "`<meta charset=gbk>`退款", "utf-8"),
        ("a.txt", "退款需要五天", "utf-16"),
        ("a.txt", "It’s £5 at the café", "cp1252"),
        ("a.txt", "Tasse 10,90 €, Kanne 24,50 €", "cp1252"),
        ("a.txt", "Zwrot pieniędzy trwa pięć dni.", "cp1250"),
        ("a.txt", "Возврат занимает пять дней.", "cp1251"),
        ("a.txt", "退款需要五天", "utf-8-sig"),
        ("a.txt", "x [\xa0-\xa0]\xa0|\xa0≥", "utf-8"),
    ],
)
def test_encodings(folder, name, text, encoding):
    [section] = read(folder, name, text.encode(encoding)).sections
    assert section.text.endswith(" ".join(text.rpartition(">")[2].strip("`").split()))


@pytest.mark.parametrize(
    ("start", "kind", "content_type"),
    [
        (b"<meta charset=utf-8>", "html", ""),
        (b"<meta charset=gbk>", "html", "text/html; charset=utf-8"),
        (b"\xef\xbb\xbf", "markdown", "text/plain; charset=gbk"),
        (b"\xef\xbb\xbf", "text", ""),
    ],
)
def test_a_stray_byte_costs_one_character_if_the_encoding_is_declared(start, kind, content_type):
    data = start + "Süße 退款 €5".encode() + b"\x92"
    [section] = read_document(data, kind, "a", content_type).sections
    assert section.text == "Süße 退款 €5\ufffd"
    assert encoding_warnings(data, kind, content_type) == []


@pytest.mark.parametrize(
    ("kind", "guess"), [("html", "gbk"), ("markdown", "gb18030"), ("table", "gb18030")]
)
def test_a_guessed_encoding_is_reported_with_the_remedy(kind, guess):
    text = "名称,价格\n退款需要五个工作日,88元"
    [warning] = encoding_warnings(text.encode("gbk"), kind)
    assert f"read as {guess}." in warning.lower()
    assert "Save it as UTF-8" in warning
    assert (
        encoding_warnings(text.encode(), kind)
        == encoding_warnings(text.encode("utf-16"), kind)
        == []
    )


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufeff")))
def test_utf_8_is_never_taken_for_anything_else(text):
    assert decode(text.encode()) == text


TABLES = {
    "plain": 'question,answer\nWhy?,"Yes, so."',
    "semicolons, a title and gaps": "Our FAQ;;\n;;\nNo.;Answer ;QUESTION\n\n1;Yes, so.;Why?\n;;",
    "Excel's hint": "sep=;\r\nQ;A\r\nWhy?;Yes, so.\r\n",
    "tabs, in UTF-16": "Question\tAnswer\nWhy?\tYes, so.".encode("utf-16"),
    "Chinese, in GBK": '序号,常见问题,参考答案\n1,Why?,"Yes, so."'.encode("gbk"),
    "no header": 'Why?, "Yes, so."',
    "like names": 'Question ID,Question,Answer\n7,Why?,"Yes, so."',
}


@pytest.mark.parametrize("content", **table(TABLES))
def test_tables(folder, content):
    assert parts(read(folder, "faq.csv", content)) == [("Why?", "", "Yes, so.")]


def test_a_pdf_has_a_section_for_each_page(folder):
    page = read(folder, "user guide.pdf", pdf("Plug it in.", "", "LX-204 is a jam.", password=""))
    assert (page.title, page.url) == ("user guide", "/user%20guide.pdf")
    assert parts(page) == [("", "page=1", "Plug it in."), ("", "page=3", "LX-204 is a jam.")]


ADDRESSES = [
    ("a/b.md", "", {}, "/a/b"),
    ("a/b.html", "", {}, "/a/b.html"),
    ("a/index.html", "", {}, "/a/"),
    ("README.md", "", {}, "/"),
    ("a/_index.md", "", {}, "/a/"),
    ("退款 #1.md", "", {}, "/%E9%80%80%E6%AC%BE%20%231"),
    ("a/b.md", "slug: c", {"url_style": "slash"}, "/a/c/"),
    ("a/b/index.md", "slug: c", {}, "/a/c"),
    ("a/b.md", "slug: /c", {"public_url": "https://example.com/d"}, "https://example.com/d/c"),
    ("a.md", "permalink: /x/y/", {}, "/x/y/"),
    ("a.md", "permalink: //example.org/", {}, "/example.org/"),
    ("a.md", "url: javascript:alert(1)", {}, "/a"),
    ("_posts/2024-03-05-hi.md", "", {"url_style": "html"}, "/2024/03/05/hi.html"),
    ("a.html", "", {"url_style": "bare"}, "/a"),
    ("a.md", "", {"url_style": "file", "public_url": "/docs/"}, "/docs/a.md"),
]


@pytest.mark.parametrize(("name", "facts", "settings", "url"), ADDRESSES)
def test_addresses(folder, name, facts, settings, url):
    page = read(folder, name, f"---\n{facts}\n---\ntext", **settings)
    assert (page.page, page.url) == (name, url)


def test_what_is_not_published_is_not_read(folder, index):
    hidden = {
        ".git/a.md": "x",
        "_drafts/a.md": "x",
        "_layouts/post.html": "{{ content }}",
        "a.md": "---\ndraft: true\n---\nx",
        "b.md": "---\ntitle: Broken: yaml\npublished: False # later\n---\nx",
        "c.md": "+++\ndraft = true\n+++\nx",
        "json.md": '{\n\t"title": "A",\n\t"draft": true,\n\t"tags": []\n}\nx',
        "quoted.md": '---\n"draft": true\n---\nx',
        "d.html": "<meta name=ROBOTS content='NOINDEX, follow'>x",
        "e.html": "---\npublished: false\n---\n<p>x",
        "old/v1/a.md": "x",
        "a.png": "x",
    }
    write_site(folder, hidden | {"v10.md": "---\ndraft: false\n---\nx"})
    report = index.refresh(folder, exclude=["v1"])
    assert (report.added, report.failed) == (["v10.md"], [])


def gigabyte_of_zeros():
    packer = zlib.compressobj()
    first, later = (packer.compress(bytes(10**7)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    return first + later * 99


def test_bad_files_are_reported_and_the_rest_is_indexed(folder, index, tmp_path):
    bad = {
        "large.txt": (b"x" * 1_000_001, "larger than 1 MB"),
        "binary.md": (bytes(range(256)) * 9, "binary"),
        "empty.md": (b"", "no text"),
        "app.html": (b"<div id=app>Loading...</div><script></script>", "without JavaScript"),
        "deep.html": (b"<div></x>" * 100_000, "nested"),
        "deep.md": (b">" * 2000 + b" x", "nested"),
        "locked.pdf": (pdf("x", password="secret"), "encrypted"),
        "cut.pdf": (pdf("x")[:200], "corrupt"),
        "scan.pdf": (pdf(""), "scan"),
        "bomb.pdf": (pdf("", stream=gigabyte_of_zeros()), "split it"),
        "prices.csv": (b"soup;4\ntea;2", "no row of column names"),
        "two.csv": (b"question en,question zh,answer\na,b,c", '"question en", "question zh"'),
        "quote.csv": (b'q,a\nWhy?,"So\nHow?,Thus', "quotation marks"),
        "comma.csv": (b"q,a\nWhy?,Yes, so", "row 2"),
    }
    for name, (content, _) in bad.items():
        (folder / name).write_bytes(content)
    write_site(tmp_path, {"private.md": "x", "pages/good.md": "x"})
    (folder / "link.md").symlink_to(tmp_path / "private.md")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.md")
    reasons = {name: reason for name, (_, reason) in bad.items()}
    reasons |= {"link.md": "out of the folder", "pipe.md": "not a regular file"}

    report = index.refresh(folder, max_page_mb=1)

    assert (report.ok, report.added) == (True, ["good.md"])
    assert dict(report.failed).keys() == reasons.keys()
    assert [(name, why) for name, why in report.failed if reasons[name] not in why] == []


PIECES = [*'\n\n\n ,;"#`|-{}:?退\0', "---\n", "+++\n", "a: ", "q,a\n", "{#", "```", "&#xd800;"]
PIECES += [f"<{tag}>" for tag in ("h1", "/h1", "table", "td", "ol", "details", "summary", "nav")]
PIECES += [
    "<main>",
    "<a name>",
    "<div class id>",
    "<br>",
    "<frameset>",
    "<tr><td colspan=2 rowspan=3>",
    "<style>.a{display:none}</style><s class=a>",
    "<li><i class=fa-times></i>",
    "$1<sup>99",
    "<Tab>",
    "<svg>",
    '"\\ud800"',
]


@given(
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
    st.sampled_from(["markdown", "mdx", "html", "text", "table"]),
)
def test_any_text_is_read_or_refused(text, kind):
    with suppress(Unreadable):
        page = read_document(text.encode(), kind, "name").to_page("name", "/name", {})
        assert page.title
        assert all(section.text.strip() for section in page.sections)
