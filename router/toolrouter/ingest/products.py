"""A product's price and availability, from the JSON-LD of its page."""

import re
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborNode as Node

from toolrouter.events import Json
from toolrouter.ingest.facts import as_list, as_text
from toolrouter.ingest.outline import remove

_SOLD_OUT = re.compile(r"(?i)sold out|out of stock|unavailable|已?售[罄完]|缺货|无货")
_CHINESE = {"Price": "价格", "Availability": "库存", "in stock": "有货", "out of stock": "缺货"}
_MOST_VARIANTS = 10


def offers_of(objects: list[Json]) -> list[Json]:
    """The offers of the page's one product. A page with several products is a listing."""
    products = [
        thing
        for thing in objects
        if "Product" in str(thing.get("@type")) and ("offers" in thing or "hasVariant" in thing)
    ]
    if len({as_text(product.get("name")) for product in products}) != 1:
        return []
    return [
        {"name": variant.get("name")} | offer
        for variant in _dicts(products[0].get("hasVariant")) or products[:1]
        for offer in _dicts(variant.get("offers"))
    ]


def _dicts(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def remove_false_badges(main: Node, offers: list[Json]) -> None:
    """Shop themes send every badge with every product, and hide those that do not apply."""
    if offers and all(_availability(offer) == "in stock" for offer in offers):
        badges = main.css(":is(span, div, p, strong):not(td *, li *)")
        remove([badge for badge in badges if _SOLD_OUT.fullmatch(badge.text(deep=False).strip())])


def describe_offers(offers: list[Json], language: str) -> str:
    """A line for each variant where there are a few that differ, or else one line for all."""
    words = _CHINESE if language.lower().startswith("zh") else {}
    variants = {as_text(offer["name"]): _describe([offer], words) for offer in offers}
    if len(variants) == len(offers) <= _MOST_VARIANTS and len(set(variants.values())) > 1:
        return "\n".join(f"- {name} ({facts})" for name, facts in variants.items() if facts)
    return _describe(offers, words)


def _describe(offers: list[Json], words: dict[str, str]) -> str:
    prices = sorted({price for offer in offers for price in _prices(offer)})
    states = {_availability(offer) for offer in offers}
    facts = {}
    if len({currency for _, currency in prices}) == 1:
        ends = sorted({prices[0][0], prices[-1][0]})
        facts["Price"] = f"{'–'.join(f'{amount:.2f}' for amount in ends)} {prices[0][1]}".strip()
    if len(states) == 1:
        facts["Availability"] = states.pop()
    return "; ".join(
        f"{words.get(label, label)}: {words.get(fact, fact)}"
        for label, fact in facts.items()
        if fact
    )


def _prices(offer: Json) -> Iterator[tuple[float, str]]:
    # A specification with a `priceType` is a list price or a former one.
    current = [part for part in _dicts(offer.get("priceSpecification")) if "priceType" not in part]
    stated = (current[0] if current else {}) | offer
    for key in ("price", "lowPrice", "highPrice"):
        # Shops state 0 for what is priced on request, and 1.200 may be more than a thousand.
        amount = as_text(stated.get(key))
        if re.fullmatch(r"[0-9]+(?:\.[0-9]{1,2})?", amount) and float(amount):
            yield float(amount), as_text(stated.get("priceCurrency"))


def _availability(offer: Json) -> str:
    """`https://schema.org/InStock` becomes "in stock"."""
    name = as_text(offer.get("availability")).rpartition("/")[2]
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
