"""Reading JSON-LD: a business's contact details, and a product's price and availability."""

import re
from collections.abc import Iterator
from contextlib import suppress
from html import unescape
from typing import Any

import orjson
from selectolax.lexbor import LexborHTMLParser
from selectolax.lexbor import LexborNode as Node

from toolrouter.events import Json
from toolrouter.ingest.formats.dom import one_line, remove
from toolrouter.ingest.formats.visual import MONEY

_PROPERTIES = {
    "telephone": "Phone",
    "faxNumber": "Fax",
    "email": "Email",
    "address": "Address",
    "openingHours": "Opening hours",
    "openingHoursSpecification": "Opening hours",
}
_ADDRESS = ("streetAddress", "addressLocality", "addressRegion", "postalCode", "addressCountry")
# Keys under which a site describes itself. Others, such as `location`, may be a third party.
_NESTED_KEYS = ("@graph", "publisher", "provider", "mainEntity", "contactPoint", "department")
_SOLD_OUT = re.compile(r"(?i)sold out|out of stock|unavailable|已?售[罄完]|缺货|无货")
_CHINESE = {"Price": "价格", "Availability": "库存", "in stock": "有货", "out of stock": "缺货"}
_MAX_VARIANTS = 10


def read_objects(tree: LexborHTMLParser) -> list[Json]:
    """The objects of the page's JSON-LD."""
    found: list[Json] = []
    for script in tree.css('script[type="application/ld+json"]'):
        with suppress(orjson.JSONDecodeError):
            found += _objects(orjson.loads(script.text()))
    return found


def _objects(value: Any) -> Iterator[Json]:
    for item in _dicts(value):
        yield item
        for key in _NESTED_KEYS:
            yield from _objects(item.get(key))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _dicts(value: Any) -> list[Json]:
    return [item for item in _as_list(value) if isinstance(item, dict)]


def describe_business(item: Json) -> str:
    """An object's name, contact details and hours as a Markdown list, if it has any."""
    lines = [
        f"- {label}: {text}"
        for key, label in _PROPERTIES.items()
        if (text := "; ".join(filter(None, map(_as_text, _as_list(item.get(key))))))
    ]
    name = _as_text(item.get("name") or item.get("contactType"))
    if lines and name:
        lines.insert(0, f"- Name: {name}")
    return "\n".join(lines)


def _as_text(value: Any) -> str:
    """A JSON-LD value as one line: a literal, opening hours, an address or a named thing."""
    if not isinstance(value, dict):
        return one_line(unescape(str(value or ""))).removeprefix("mailto:")
    if "opens" in value:
        days = [_as_text(day).rpartition("/")[2] for day in _as_list(value.get("dayOfWeek"))]
        dates = [_as_text(value[key]) for key in ("validFrom", "validThrough") if key in value]
        opens, closes = (_as_text(value.get(key))[:5] for key in ("opens", "closes"))
        hours = "closed" if opens == closes else f"{opens}–{closes}"
        return one_line(f"{', '.join(days)} {'–'.join(dates)} {hours}")
    parts = [_as_text(value[key]) for key in _ADDRESS if value.get(key)]
    return ", ".join(parts) or _as_text(value.get("name"))


def product_offers(objects: list[Json]) -> list[Json]:
    """The offers of the page's product. A page with several products is a listing, and has none."""
    products = [
        item
        for item in objects
        if "Product" in str(item.get("@type")) and ("offers" in item or "hasVariant" in item)
    ]
    if len({_as_text(product.get("name")) for product in products}) != 1:
        return []
    return [
        {"name": variant.get("name")} | offer
        for variant in _dicts(products[0].get("hasVariant")) or products[:1]
        for offer in _dicts(variant.get("offers"))
    ]


def remove_false_badges(main: Node, offers: list[Json]) -> None:
    """Remove "Sold out" from a product in stock. Themes send every badge and hide it by CSS."""
    if {_availability(offer) for offer in offers} != {"in stock"}:
        return
    # An aggregate offer is in stock if any one variant is.
    if any("lowPrice" in offer for offer in offers):
        return
    candidates = main.css(":is(span, div, p, strong):not(td *, li *)")
    badges = [node for node in candidates if _SOLD_OUT.fullmatch(node.text(deep=False).strip())]
    remove(list(filter(_is_about_the_product, badges)))


def _is_about_the_product(badge: Node) -> bool:
    """Whether a badge is beside the title or the price, and not a size or another product."""
    box = badge
    while box.parent and box.text(strip=True) == badge.text(strip=True):
        box = box.parent
    is_price_box = MONEY.search(box.text()) and not box.css_first("a[href], h2, h3, h4")
    return bool(is_price_box or box.css_first("h1"))


def describe_offers(offers: list[Json], language: str) -> str:
    """The price and availability: a line for each variant if a few differ, or else one line."""
    translations = _CHINESE if language.lower().startswith("zh") else {}
    variants = {_as_text(offer["name"]): _describe_price([offer], translations) for offer in offers}
    if len(variants) == len(offers) <= _MAX_VARIANTS and len(set(variants.values())) > 1:
        return "\n".join(f"- {name} ({facts})" for name, facts in variants.items() if facts)
    return _describe_price(offers, translations)


def _describe_price(offers: list[Json], translations: dict[str, str]) -> str:
    prices = sorted({price for offer in offers for price in _prices(offer)})
    states = {_availability(offer) for offer in offers}
    facts = {}
    if len({currency for _, currency in prices}) == 1:
        ends = sorted({prices[0][0], prices[-1][0]})
        facts["Price"] = f"{'–'.join(f'{amount:.2f}' for amount in ends)} {prices[0][1]}".strip()
    if len(states) == 1:
        facts["Availability"] = states.pop()
    return "; ".join(
        f"{translations.get(label, label)}: {translations.get(fact, fact)}"
        for label, fact in facts.items()
        if fact
    )


def _prices(offer: Json) -> Iterator[tuple[float, str]]:
    # A specification with a `priceType` is a list price or a former one.
    current = [part for part in _dicts(offer.get("priceSpecification")) if "priceType" not in part]
    stated = (current[0] if current else {}) | offer
    for key in ("price", "lowPrice", "highPrice"):
        # 0 means "price on request", and 1.200 is ambiguous, so both are left out.
        amount = _as_text(stated.get(key))
        if re.fullmatch(r"[0-9]+(?:\.[0-9]{1,2}|\.[0-9]{4,})?", amount) and float(amount):
            yield float(amount), _as_text(stated.get("priceCurrency"))


def _availability(offer: Json) -> str:
    """`https://schema.org/InStock` becomes "in stock"."""
    name = _as_text(offer.get("availability")).rpartition("/")[2]
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
