"""The HTTP API of the demo's shop, which the page at `/shop` reads."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.errors import Refusal
from toolrouter.server.access import caller
from toolrouter.server.responses import json
from toolrouter.service import Service
from toolrouter.tools.connectors.shop import Order


def routes(service: Service) -> list[BaseRoute]:
    if not (shop := service.shop):
        return []

    def row(order: Order) -> dict[str, object]:
        en, zh = (order.words(partial(say, language=tag)) for tag in ("en", "zh"))
        return vars(order) | {
            "item": {"en": en["item"], "zh": zh["item"]},
            "status_zh": zh["state"],
        }

    def say(key: str, language: str) -> str:
        return service.catalogue.say(key, language)

    async def sign_in(request: Request) -> Response:
        # Each new shopper has a fresh quota, so making one spends the address's.
        await service.quota.spend(caller(request, service.settings, token="").client, "sign-in")
        return json({"token": shop.sign_in()})

    async def orders(request: Request) -> Response:
        if not (visitor := caller(request, service.settings).visitor):
            raise Refusal(401, "bad_token", "Sign in first.")
        rows = [row(each) for each in shop.orders(visitor)]
        return json({"orders": rows})

    return [
        Route("/shop/api/sign-in", sign_in, methods=["POST"]),
        Route("/shop/api/orders", orders),
    ]
