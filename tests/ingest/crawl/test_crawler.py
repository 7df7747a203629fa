"""Which pages of a site are read, and how."""

import gzip
import itertools
import time
from datetime import date, timedelta

import pytest

from tests.ingest.sites import Site, html, pdf, redirect, sitemap
from tests.support import write_site
from toolrouter.ingest.crawl import crawler, listings


def test_the_crawl_stays_in_the_folder_that_its_start_redirects_to(site, index):
    with Site() as other:
        leaving = ["/out", "../docs2/", "%2e%2e/out", "..%2fout", other.url, "mailto:a", "http://["]
        site.pages = {
            "/start": redirect("/docs/"),
            "/docs/": html("home", "a#top", "a?utm_source=x", "away", "off", "a.png", *leaving),
            "/docs/a": html("a", "退款", "%e9%80%80%e6%ac%be", "index.html", "loop"),
            "/docs/%E9%80%80%E6%AC%BE": html("退款"),
            "/docs/index.html": html("home"),
            "/docs/away": redirect("/out"),
            "/docs/off": redirect(f"{other.url}/docs/"),
            "/docs/loop": redirect("/docs/loop"),
        }
        report = index.refresh(f"{site.url}/start")
    assert site.paths(report.added) == ["/docs/", "/docs/%E9%80%80%E6%AC%BE", "/docs/a"]
    assert sorted(site.requested) == sorted(
        [*site.pages, "/robots.txt", "/docs/sitemap.xml", "/docs/llms.txt"]
    )
    assert other.log == report.failed == []


def test_the_start_may_redirect_to_another_host(site, index):
    with Site() as other:
        site.pages = {"/": redirect(other.url)}
        other.pages = {"/": html("home", "/a"), "/a": html("a")}
        assert other.paths(index.refresh(site.url).added) == ["/", "/a"]


def test_robots_noindex_and_canonical_links_are_obeyed(site, index):
    def canonical(text, target):
        return html(text, head=f'<link rel=canonical href="{target}">')

    pages = {
        "/robots.txt": "User-agent: *\nDisallow: /*secret\nAllow: /secret/open$",
        "/x/secret": html("forbidden"),
        "/secret/open": html("allowed"),
        "/meta": html("meta", "/behind", head="<meta name=robots content=noindex>"),
        "/header": (200, {"X-Robots-Tag": "noindex"}, html("header")),
        "/others": (200, {"X-Robots-Tag": "otherbot: noindex"}, html("others")),
        "/end": html("end", "/unfollowed", head="<meta name=robots content=nofollow>"),
        "/print": canonical("/real.", "/real"),
        "/stand-in": canonical("stand-in", "/missing"),
        "/staged": canonical("staged", "https://example.invalid/staged"),
        "/old": html("moved", head='<meta http-equiv=refresh content="0; url=/new">'),
    }
    site.pages = {"/": html("home", *list(pages)[1:]), **pages}
    site.pages |= {path: html(path) for path in ("/behind", "/unfollowed", "/real", "/new")}
    expected = "/ /behind /end /new /others /real /secret/open /staged /stand-in"
    for _ in range(2):
        index.refresh(site.url)
        assert site.paths(index.pages()) == expected.split()
    assert "/x/secret" not in site.requested


def test_a_canonical_link_to_a_page_with_other_text_is_ignored(site, index):
    head = "<link rel=canonical href=/>"
    texts = {"/a": "Delivery takes two days.", "/?p=2": "Returns are free for a month."}
    site.pages = {path: html(text, head=head) for path, text in texts.items()}
    site.pages["/"] = html("We sell kettles and teapots.", *texts, "/?sort=new", head=head)
    site.pages["/?sort=new"] = html("We sell kettles and teapots. Newest first.", head=head)
    for _ in range(2):
        index.refresh(site.url)
        assert site.paths(index.pages()) == ["/", "/?p=2", "/a"]


def test_a_style_sheet_of_the_site_hides_text(site, index, folder):
    page = html("In stock. <b class=out>Sold out</b>", head="<link rel=stylesheet href=/s.css?v=2>")
    sheet = ".out { display: none }"
    site.pages = {"/": page, "/s.css?v=2": (200, {"Content-Type": "text/css"}, sheet)}
    index.refresh_all(site.url, write_site(folder, {"a.html": page, "s.css": sheet}))
    assert [index.text(name) for name in index.pages()] == ["In stock."] * 2
    write_site(folder, {"s.css": ""})
    index.refresh_all()
    assert index.text("a.html") == "In stock. Sold out"


LISTINGS = {
    "a sitemap": lambda url: sitemap(f"{url}/a"),
    "gzip": lambda url: gzip.compress(sitemap(f"{url}/a").encode()),
    "plain text": lambda url: (200, {"Content-Type": "text/plain"}, f"\ufeff{url}/a\r\n\r\n"),
    "an index": lambda url: sitemap(f"{url}/part", root="sitemapindex", entry="sitemap"),
    "RSS": lambda url: f"<rss><channel><item><link>{url}/a</link></item></channel></rss>",
    "Atom": lambda url: '<feed><entry><link rel="edit" href="/x"/><link href="/a"/></entry></feed>',
    "RSS with only a guid": lambda url: f"<rss><item><guid>{url}/a</guid></item></rss>",
    "Atom with a base": lambda url: '<feed xml:base="/"><entry><link href="a"/></entry></feed>',
    "RSS in GBK": lambda url: (
        '<?xml version="1.0" encoding="gbk"?><rss><item><title>退款</title>'
        "<link><![CDATA[/a]]></link></item></rss>"
    ).encode("gbk"),
}


@pytest.mark.parametrize("listing", LISTINGS.values(), ids=LISTINGS)
def test_a_sitemap_or_feed_covers_the_whole_host(site, index, listing):
    site.pages = {"/maps/all": listing(site.url), "/part": sitemap(f"{site.url}/a")}
    site.pages |= {"/a": html("a", "/b/c"), "/b/c": html("c")}
    report = index.refresh(f"{site.url}/maps/all")
    assert (site.paths(report.added), report.failed) == (["/a", "/b/c"], [])


def test_a_sitemap_in_robots_txt_is_read_and_its_pages_stay_if_it_fails(site, index):
    site.pages = {"/robots.txt": f"Sitemap: {site.url}/map", "/d/": html("home"), "/d/a": html("a")}
    site.pages["/map"] = sitemap(f"{site.url}/d/a", f"{site.url}/out")
    assert site.paths(index.refresh(f"{site.url}/d/").added) == ["/d/", "/d/a"]
    site.pages["/map"] = 500
    assert index.refresh().unchanged == 2
    assert "/out" not in site.requested


def test_a_staging_site_is_read_by_its_own_sitemap(site, index):
    site.pages = {"/robots.txt": "Sitemap: https://example.invalid/sitemap.xml", "/": html("home")}
    site.pages |= {"/sitemap.xml": sitemap(f"{site.url}/a"), "/a": html("a")}
    assert site.paths(index.refresh(site.url).added) == ["/", "/a"]


def test_urls_that_differ_only_in_a_return_address_are_fetched_once(site, index):
    site.pages = {"/": html("home", "/in?next=/", "/in?returnUrl=%2Fa", "/list?next=7")}
    index.refresh(site.url)
    assert site.requested == [
        "/robots.txt",
        "/",
        "/sitemap.xml",
        "/llms.txt",
        "/in",
        "/list?next=7",
    ]


def test_a_post_that_leaves_the_feed_stays(site, index):
    site.pages = {path: html(path) for path in ("/a", "/b", "/c")}
    for posts in ("abc", "bc"):
        items = "".join(f"<item><link>/{post}</link></item>" for post in posts)
        site.pages["/feed"] = f"<rss>{items}</rss>"
        index.refresh(f"{site.url}/feed")
    assert site.paths(index.pages()) == ["/a", "/b", "/c"]


def test_a_blog_is_cited_by_its_posts_and_not_by_their_lists(site, index):
    def post(path, title, text):
        heading = f"<h1><a href={path}>{title}</a></h1>"
        return f"<article><time datetime=2024-03-05></time>{heading}<p>{text}</article>"

    posts = {
        "/go": post("/go", "调度", "goroutine 由运行时调度。"),
        "/db": post("/db", "备份", "每晚备份数据库。"),
    }
    site.pages = {"/": f"<title>博客</title><main>{''.join(posts.values())}</main>"}
    site.pages |= {"/go": "<title>调度 | 博客</title>" + posts["/go"] + posts["/db"] * 2}
    site.pages |= {"/db": posts["/db"]}
    report = index.refresh(site.url)
    assert (site.paths(report.added), report.failed) == (["/db", "/go"], [])
    assert index.text(f"{site.url}/go") == "goroutine 由运行时调度。"


def test_a_forum_is_followed_through_its_noscript(site, index):
    def page(inner):
        return f"<body><div id=app></div><noscript><main>{inner}</main></noscript><script></script>"

    site.pages = {"/": page("<a href=/t/1>Refunds</a>"), "/t/1": page("Five days.")}
    index.refresh(site.url)
    assert index.text(f"{site.url}/t/1") == "Five days."


BAD_STARTS = {
    "a missing start": ({}, "404"),
    "robots.txt fails": ({"/robots.txt": 500, "/": html("a")}, "robots.txt answered 500"),
    "robots.txt forbids": ({"/robots.txt": "User-agent: *\nDisallow: /"}, "forbids"),
    "a redirect loop": ({"/": redirect("/")}, "redirects without end"),
    "a scripted site": ({"/": "<noscript>No</noscript><div></div><script></script>"}, "JavaScript"),
    "a cut sitemap": ({"/": sitemap("/a")[:-5]}, "not valid XML"),
    "another host's sitemap": ({"/": sitemap("https://example.invalid/")}, "lies outside"),
    "a gzip bomb": ({"/": gzip.compress(bytes(60_000_000), 1)}, "larger than"),
    "a long pause": ({"/": (429, {"Retry-After": "9999"}, "")}, "pause"),
}


def test_a_page_of_links_with_the_widgets_tag_is_not_taken_for_a_scripted_one(site, index):
    home = '<h1>Blog</h1><ul><li><a href="/a">A</a><li><a href="/b">B</a></ul>'
    site.pages = {
        "/": f'{home}<script src="/agent/widget.js"></script>',
        "/a": html("a"),
        "/b": html("b"),
    }
    assert index.refresh(site.url, render="off").failed == []


@pytest.mark.parametrize(("pages", "cause"), BAD_STARTS.values(), ids=BAD_STARTS)
def test_a_site_that_cannot_be_read_names_the_cause(site, index, pages, cause):
    site.pages = pages
    assert cause in index.refresh(site.url, render="off").problem


def test_patterns_and_the_page_limit(site, index):
    paths = ["/docs/a", "/docs/a?print=1", "/docs/v1/a", "/docs/b", "/docs/c"]
    site.pages = {"/": html("home", "/hub"), "/hub": html("hub", *paths)}
    site.pages |= {path: html(path) for path in paths}
    report = index.refresh(site.url, include=["/docs"], exclude=["*/v1/*", "?print*"], max_pages=2)
    assert site.paths(report.added) == ["/docs/a", "/docs/b"]
    assert "max_pages" in report.failed[0][1]
    assert not {"/docs/a?print=1", "/docs/v1/a", "/docs/c"} & set(site.requested)


def following(path):
    return int("0" + "".join(filter(str.isdigit, path))) + 1


def day(path):
    shown = date(2024, 1, 1) + timedelta(following(path) * 9)
    return html(f"No events on {shown:%A %d %B}", f"/cal/{following(path)}")


TRAPS = {
    "a calendar with names": day,
    "a calendar": lambda path: html(f"No events in {following(path)}", f"/cal/{following(path)}"),
    "filters": lambda path: html("Shoes", *(f"/trap?{n}={following(path)}" for n in "abc")),
    "a relative link": lambda path: html(path, "more/"),
    "redirects": lambda path: redirect(f"/hop/{following(path)}"),
}


@pytest.mark.parametrize("trap", TRAPS.values(), ids=TRAPS)
def test_the_crawl_leaves_a_crawler_trap(site, index, trap):
    site.pages = {"/": html("home", "/trap", "/a"), "/a": html("a"), "/robots.txt": 404}
    site.otherwise = trap
    report = index.refresh(site.url)
    assert "/a" in site.paths(report.added)
    assert len(site.log) < 100
    assert "endless" in report.failed[0][1]


def test_a_numbered_series_is_no_trap(site, index):
    words = ["".join(letters) for letters in itertools.product("abcdefgh", repeat=2)]
    site.pages = {f"/?p={n}": html(word, f"/?p={n + 1}") for n, word in enumerate(words)}
    assert len(index.refresh(f"{site.url}/?p=0").added) == len(words)


def test_a_catalogue_that_differs_only_in_numbers_is_no_trap(site, index):
    site.pages = {f"/p/{n}": html(f"Bolt {n}: {n * 3} mm", f"/p/{n + 1}") for n in range(61)}
    assert len(index.refresh(f"{site.url}/p/0").added) == 61


@pytest.mark.parametrize("rule", ["noindex", "max-image-preview:large, noindex"])
@pytest.mark.parametrize("has_etags", [True, False])
def test_x_robots_tag_removes_an_unchanged_page(site, index, rule, has_etags):
    site.pages, site.has_etags = {"/": html("home", "/a"), "/a": html("a")}, has_etags
    index.refresh(site.url)
    site.pages["/a"] = 200, {"X-Robots-Tag": rule}, html("a")
    assert site.paths(index.refresh().removed) == ["/a"]


def test_robots_may_be_long_and_on_another_host(site, index):
    with Site() as other:
        other.pages = {"/rules": "User-agent: *\nDisallow: /a\n" + f"#{'-' * 999}\n" * 3000}
        site.pages = {"/robots.txt": redirect(f"{other.url}/rules"), "/": html("home", "/a")}
        site.pages["/a"] = html("a")
        assert site.paths(index.refresh(site.url).added) == ["/"]


def test_sitemaps_over_a_limit_are_reported(site, index, monkeypatch):
    monkeypatch.setattr(listings, "MAX_URLS", 3)
    monkeypatch.setattr(crawler, "_MAX_SITEMAPS", 2)
    site.pages = {"/all": sitemap("/1", "/2", "/3", root="sitemapindex", entry="sitemap")}
    site.pages |= dict.fromkeys(["/1", "/2"], sitemap("/a", "/a", "/a", "/b")) | {"/a": html("a")}
    remedies = [reason.partition("; ")[2] for _, reason in index.refresh(f"{site.url}/all").failed]
    assert remedies == ["split it", "merge some"]


def test_the_crawl_obeys_retry_after(site, index):
    times = []

    def busy_at_first(path):
        times.append(time.monotonic())
        return html("a") if times[1:] else (429, {"Retry-After": "1"}, "")

    site.pages = {"/": busy_at_first}
    assert index.refresh(site.url).added
    assert times[1] - times[0] >= 1


def test_bad_pages_are_reported_and_the_rest_is_indexed(site, index):
    packed = {"Content-Encoding": "gzip"}
    bad = {
        "/endless": ((200, {}, itertools.repeat(b"x" * 65536)), "larger than 1 MB"),
        "/bomb": ((200, packed, gzip.compress(bytes(9_000_000))), "larger than 1 MB"),
        "/corrupt": ((200, packed, "plain"), "corrupt"),
        "/cut": ((200, {"Content-Length": "999"}, "short"), "cannot be reached"),
        "/binary": (bytes(range(256)), "binary"),
        "/image": ((200, {"Content-Type": "image/png"}, "x"), "image/png"),
        "/broken": (500, "500"),
    }
    good = {
        "/gbk": (200, {"Content-Type": "text/html; charset=GBK"}, html("退款").encode("gbk")),
        "/packed": (200, packed, gzip.compress(html("packed").encode())),
        "/manual": (200, {"Content-Type": "application/pdf"}, pdf("Plug it in.")),
    }
    site.pages = {"/": html("home", *bad, *good, "/missing"), **good}
    site.pages |= {path: page for path, (page, _) in bad.items()}

    report = index.refresh(site.url, max_page_mb=1)

    assert [index.text(site.url + path) for path in good] == ["退款", "packed", "Plug it in."]
    reasons = {address.removeprefix(site.url): reason for address, reason in report.failed}
    assert (reasons.keys(), site.paths(report.dead_links)) == (bad.keys(), ["/missing"])
    assert [reason for path, reason in reasons.items() if bad[path][1] not in reason] == []


def test_requests_go_through_the_proxy_in_the_environment(site, index, monkeypatch):
    with Site() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        proxy.pages = {f"{site.url}/": html("by proxy")}
        index.refresh(site.url)
    assert (index.text(f"{site.url}/"), site.log) == ("by proxy", [])
