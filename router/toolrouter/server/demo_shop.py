"""The HTTP API of the demo's shop, which the page at `/shop` reads."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.errors import Refusal
from toolrouter.language.catalogue import Catalogue
from toolrouter.server.access import Access
from toolrouter.server.responses import json
from toolrouter.tools.connectors.shop import Order, Shop


def routes(access: Access, shop: Shop, catalogue: Catalogue) -> list[BaseRoute]:
    def row(order: Order) -> dict[str, object]:
        en = order.words(lambda key: catalogue.say(key, "en"))
        zh = order.words(lambda key: catalogue.say(key, "zh"))
        return vars(order) | {
            "item": {"en": en["item"], "zh": zh["item"]},
            "status_zh": zh["state"],
        }

    async def sign_in(request: Request) -> Response:
        # Each new shopper has a fresh quota, so making one spends the address's.
        await access.spend_quota(access.caller(request, token=""), "sign-in")
        return json({"token": shop.sign_in()})

    async def orders(request: Request) -> Response:
        if not (visitor := access.caller(request).visitor):
            raise Refusal(401, "bad_token", "Sign in first.")
        rows = [row(order) for order in shop.orders(visitor)]
        return json({"orders": rows})

    return [
        Route("/shop/api/sign-in", sign_in, methods=["POST"]),
        Route("/shop/api/orders", orders),
    ]
