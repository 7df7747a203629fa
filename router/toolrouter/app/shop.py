"""The HTTP API of the demo's shop, which the page at `/shop` reads."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from toolrouter.app.requests import caller
from toolrouter.app.responses import json
from toolrouter.connectors.shop import Shop
from toolrouter.errors import Refusal, ToolError
from toolrouter.events import Visitor
from toolrouter.service import Service


def routes(service: Service) -> list[BaseRoute]:
    connectors = service.features.get("connectors")
    if not (connectors and connectors.shop):
        return []
    shop: Shop = connectors.shop

    def shopper(request: Request) -> Visitor:
        if visitor := caller(request, service.settings).visitor:
            return visitor
        raise Refusal(401, "bad_token", "Sign in first.")

    async def sign_in(request: Request) -> Response:
        # Each new shopper has a fresh quota, so making one spends the address's.
        await service.quota.spend(caller(request, service.settings, token="").client, "sign-in")
        return json({"token": shop.sign_in()})

    async def orders(request: Request) -> Response:
        return json({"orders": shop.orders(shopper(request))})

    async def order(request: Request) -> Response:
        visitor, number = shopper(request), request.path_params["number"]
        try:
            found = shop.order(visitor, number, "en")
        except ToolError as exc:
            raise Refusal(404, "not_found", str(exc)) from exc
        try:
            return json(shop.cancel(visitor, number, "en") if request.method == "POST" else found)
        except ToolError as exc:
            raise Refusal(409, "too_late", str(exc)) from exc

    return [
        Route("/shop/api/sign-in", sign_in, methods=["POST"]),
        Route("/shop/api/orders", orders),
        Route("/shop/api/orders/{number}", order),
        Route("/shop/api/orders/{number}/cancel", order, methods=["POST"]),
    ]
