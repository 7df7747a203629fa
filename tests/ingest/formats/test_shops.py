"""The markup of shops and page builders."""

import json

import pytest

from tests.ingest.reading import parts, read, table
from tests.ingest.sites import html
from toolrouter.ingest.formats.reader import read_document


def text_of(markup, sheets={}):  # noqa: B006
    document = read_document(markup.encode(), "html", "a", "", lambda href: sheets.get(href, ""))
    return "\n\n".join(section.text for section in document.sections)


def product(**fields):
    data = json.dumps({"@graph": [{"@type": "Product", "name": "Jug"} | fields]})
    return f"<script type=application/ld+json>{data}</script>"


def offer(price, state="InStock", **more):
    availability = f"https://schema.org/{state}"
    return {"price": price, "priceCurrency": "EUR", "availability": availability} | more


THEME = (
    ".tag{display:inline-block}.cost .tag-gone,.cost .tag-offer,.cost-offer{display:none}"
    ".cost.gone .tag-gone{display:inline}.flex{display:flex}"
)
BADGES = (
    "<link rel=stylesheet href=theme.css><div class='cost {}'><b>€8</b> <b class=cost-offer>€8</b>"
    " <b class='tag tag-offer'>Angebot</b> <b class='tag tag-gone'>Ausverkauft</b></div>"
)


@pytest.mark.parametrize(("state", "text"), [("", "€8"), ("gone", "€8 Ausverkauft")])
def test_a_linked_style_sheet_decides_which_badge_shows(state, text):
    assert text_of(BADGES.format(state), {"theme.css": THEME}) == text


SHOWN_BY = {
    "a click": ".box .body{display:none}.box.is-open .body{display:block}",
    "a pointer": ".body{display:none}.box:hover .body{display:block}",
    "a wide screen": ".body{display:none}@media (min-width:40em){.body{display:block}}",
    "an entrance animation": ".body{visibility:hidden}",
    "a later rule": ".body{display:none}.wide{display:block}",
    "every screen": "@media print{.body{display:none}}",
    "a parser's leniency": ".body:-moz-odd(,{display:none}",
}


@pytest.mark.parametrize("sheet", **table(SHOWN_BY))
def test_text_that_a_visitor_can_see_stays(sheet):
    assert text_of(f"<style>{sheet}</style><div class=box><p class='body wide'>Free") == "Free"


@pytest.mark.parametrize("name", ["owl-carousel", "price-yearly", "w-dropdown-list"])
def test_text_that_a_script_shows_stays(name):
    tag = "nav" if name.startswith("w-") else "div"
    markup = f"<style>.{name}{{display:none}}</style><p>Hi</p><{tag} class={name}>Free</{tag}>"
    assert text_of(markup) == "Hi\n\nFree"


PRICES = {
    "cents in sup": ("<p>$24<sup>99</sup> a month", "$24.99 a month"),
    "cents in a span": ("<p><span>$</span><b>1,024</b><span class=t>50</span>", "$1,024.50"),
    "cents before the euro": ("<p>1.024<small>50</small> €", "1.024,50 €"),
    "Elementor's price table": (
        "<div><span>£</span><span>39</span> <div><span class=x__fractional-part>95</span></div>",
        "£39.95",
    ),
    "a currency in letters": ("<p>49<sup>99</sup>&nbsp;zł", "49.99 zł"),
    "yuan": ("<p><em>¥</em><em>128</em><em>00</em>", "¥128.00"),
    "an exponent": ("<p>$8 for 10<sup>12</sup> cells", "$8 for 10^12 cells"),
    "a count beside a price": ("<p>$8 <span>12</span> left", "$8 12 left"),
    "struck inline": ("<p><b style='text-decoration:line-through'>$49</b> $29", "~~$49~~ $29"),
    "struck by Tailwind": ("<p><span class='mr-2 line-through'>$49</span> $29", "~~$49~~ $29"),
    "struck by a sheet": (
        "<style>.p u{text-decoration:line-through}</style><p class=p><u>$49</u> $29",
        "~~$49~~ $29",
    ),
    "struck twice over": ("<p><del><s class=line-through>$49</s></del> $29", "~~$49~~ $29"),
    "a market price": ("<p>¥88 <span class=market_price>¥128</span>", "¥88 ~~¥128~~"),
    "the only price": ("<p><span class=original-price>$49</span>", "$49"),
}


@pytest.mark.parametrize(("markup", "text"), **table(PRICES))
def test_prices(markup, text):
    assert text_of(markup) == text


OFFERS = {
    "a badge that no sheet explains": (
        product(offers=offer("8.5")) + "<h1>Jug</h1><span>Sold out</span><p>Blue.",
        "Price: 8.50 EUR; Availability: in stock\n\nBlue.",
    ),
    "a size and another product that are sold out": (
        product(offers=offer(8)) + "<h1>Jug</h1><p><b>Large:</b> <span>Sold out</span>"
        "<div><h3>Mug</h3>€3 <span>Sold out</span>",
        "Price: 8.00 EUR; Availability: in stock\n\nLarge: Sold out\n\n€3 Sold out",
    ),
    "one offer for all variants": (
        product(offers=offer(None, lowPrice=8)) + "<h1>Jug</h1><p>Large, €9: <span>Sold out</span>",
        "Price: 8.00 EUR; Availability: in stock\n\nLarge, €9: Sold out",
    ),
    "sold out": (
        product(offers=offer(8, "OutOfStock")) + "<span>Sold out</span>",
        "Price: 8.00 EUR; Availability: out of stock\n\nSold out",
    ),
    "variants": (
        product(offers=[offer(8, name="Small"), offer(9, "PreOrder", name="Large")]) + "Blue.",
        "- Small (Price: 8.00 EUR; Availability: in stock)\n"
        "- Large (Price: 9.00 EUR; Availability: pre order)\n\nBlue.",
    ),
    "nameless variants": (
        product(offers=[offer(9), offer(12, "OutOfStock")]) + "Blue.",
        "Price: 9.00–12.00 EUR\n\nBlue.",
    ),
    "WooCommerce's sale": (
        product(offers={"priceSpecification": [offer(9, priceType="ListPrice"), offer(7)]}) + "A",
        "Price: 7.00 EUR\n\nA",
    ),
    "Chinese, on request": ("<html lang=zh>" + product(offers=offer(0)) + "壶", "库存: 有货\n\n壶"),
    "six decimals": (product(offers={"price": "32.500000"}) + "A", "Price: 32.50\n\nA"),
    "a listing": (product(offers=offer(8)) + product(name="Mug", offers=offer(3)) + "All", "All"),
}


@pytest.mark.parametrize(("markup", "text"), **table(OFFERS))
def test_offers_in_structured_data(markup, text):
    assert text_of(markup) == text


ICONS = {
    "Bootstrap": ("<i class='bi bi-check-lg'></i>", "<i class='bi bi-x-lg'></i>", "✓ | ✗"),
    "Material": ("<i class=material-icons>done</i>", "<i class=material-icons>close</i>", "✓ | ✗"),
    "sprites": ("<svg><use href=#i-tick /></svg>", "<svg><use href=#i-cross /></svg>", "✓ | ✗"),
    "pictures": ("<img src=/5f_Check.svg alt=''>", "<img src=/img/no.png>", "✓ | ✗"),
    "a sign": ("<i class=ok>✔</i>", "<i class='fa fa-minus'></i>", "✔ | ✗"),
    "no name": ("<svg><path d='M0 0' /></svg>", "", "[icon] | "),
}


@pytest.mark.parametrize(("yes", "no", "cells"), **table(ICONS))
def test_icons_in_a_table(yes, no, cells):
    markup = f"<table><tr><td><th>A<th>B<tr><td>Seats<td>1<td>9<tr><td>SSO<td>{yes}<td>{no}</table>"
    assert text_of(markup).endswith(f"| SSO | {cells} |")


def test_a_cross_in_a_list_of_features():
    markup = (
        "<ul><li><span><i class='fas fa-check'></i></span> Email</li>"
        "<li><span><svg class='lucide lucide-x'></svg></span> Phone</li>"
        "<li>Red <i class='fa fa-times'></i></li><li><i>The Times</i> quoted us</li>"
        "<li><img src=cross-stitch.jpg>Kits</li></ul>"
    )
    assert text_of(markup) == "- Email\n- ✗ Phone\n- Red\n- The Times quoted us\n- Kits"


def test_obfuscated_addresses(folder):
    scrambled = bytes([7, *(byte ^ 7 for byte in b"hi@example.com")]).hex()
    page = read(
        folder,
        "a.html",
        f"<p>Ask <a data-cfemail={scrambled}>[email protected]</a>, <a data-cfemail=z>us</a> or "
        "<joomla-hidden-mail text=YUBleGFtcGxlLm9yZw==>Needs JavaScript</joomla-hidden-mail>."
        f"<footer><a href=/cdn-cgi/l/email-protection#{scrambled}>Write</a></footer>",
    )
    assert page.sections[0].text == "Ask hi@example.com, us or a@example.org."
    assert page.facts == "Write: hi@example.com"


NOTICES = {
    "a link as its button": "<div id=cookie-notice>Usiamo i biscotti. <a href=#>Va bene</a></div>",
    "Complianz": "<div class=cmplz-box>Wij meten bezoek.<a class=cmplz-btn>Prima</a></div>",
    "Elementor's parts": "<div data-elementor-type=popup>Hei</div><p data-elementor-type=footer>Oy",
}


@pytest.mark.parametrize("notice", **table(NOTICES))
def test_cookie_notices_are_dropped_in_any_language(notice):
    cookies = "<div class=cookie-card>Oat cookies, $3<button>Add</button></div>"
    assert text_of(f"<h1>Bakery</h1>{cookies}{notice}") == "Oat cookies, $3"


def test_an_answer_that_is_hidden_inside_its_panel(folder):
    page = read(
        folder,
        "a.html",
        "<button aria-controls=a aria-expanded=false>Warranty?</button>"
        "<div id=a><div><div style=display:none>Two years.</div></div></div>"
        "<div><p>Thanks.</p><div><p style=display:none>Secret</div></div>",
    )
    assert parts(page) == [("Warranty?", "", "Two years.\n\nThanks.")]


def test_hreflang_links_are_followed_and_action_links_are_not(site, index):
    acting = ["data-method=delete", "data-turbo-method=post", "data-confirm=Sure", "hx-delete=/x"]
    acting += ["onclick='return confirm(1)'", "data-hx-post=/x"]
    links = "".join(f"<a href=/act {attribute}>x</a>" for attribute in acting)
    site.pages = {name: html(name) for name in ("/fr/", "/act", "/read")}
    site.pages["/"] = (
        f"<link rel=alternate hreflang=fr href=/fr/><main>Home {links}"
        "<a href=/read data-method=get>Read</a>"
    )
    assert sorted(index.refresh(site.url).added) == [f"{site.url}/{p}" for p in ("", "fr/", "read")]


DATES = {
    "a byline": ("<article><p>Posted on <time datetime=2024-03-05>", "2024-03-05"),
    "running text": ("<p>We met on <time datetime=2024-03-05>", ""),
    "a coming event": ("<article><time datetime=2999-03-05>", ""),
}


@pytest.mark.parametrize(("markup", "date"), **table(DATES))
def test_only_a_post_has_a_date(folder, markup, date):
    assert read(folder, "a.html", f"{markup}Tuesday</time>").date == date
