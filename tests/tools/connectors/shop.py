"""A shop's own API, on FastAPI, and what the tests of actions share."""

import time
from typing import Annotated, Literal

import httpx
import jwt
from fastapi import FastAPI, Header, HTTPException
from pydantic import BaseModel, Field

from tests.support import events_of, make_service
from toolrouter import Tool

SECRET = "an-identity-secret-of-more-than-32-bytes"
KEY = "shop-key-8f3a1c77"


def token(sub="ann", secret=SECRET, algorithm="HS256", **claims):
    claims = {"sub": sub, "exp": int(time.time()) + 86_400} | claims
    return jwt.encode({k: v for k, v in claims.items() if v is not None}, secret, algorithm)


def signed_in(sub="ann"):
    return {"Authorization": f"Bearer {token(sub)}"}


def decide(url, events, approve=True, headers=None, **changes):
    """The response to a verdict on the action that the events end with."""
    body = {"session": events[0]["session"], "id": events[-1]["confirm"]["id"], "approve": approve}
    return httpx.post(f"{url}/agent/confirm", json=body | changes, headers=headers, timeout=120)


def outcome(url, events, approve=True, headers=None):
    return events_of(decide(url, events, approve, headers))[-1]


def declared(folder, toml, model=None, **settings):
    """A service with the tables of a settings file."""
    (file := folder / "shop.toml").write_text(toml, encoding="utf-8")
    service = make_service(folder, model, config=file, identity_secret=SECRET, **settings)
    for tool in service.registry.tools.values():
        if tool.timeout == Tool.timeout:  # A loaded machine can miss the default.
            tool.timeout = 120
    return service


class Address(BaseModel):
    street: str
    floor: int | None = Field(None, gt=0)


class Change(BaseModel):
    address: Address
    speed: Literal["slow", "fast"] = "slow"


def shop_api():
    """Ann has orders 1042 and 1043, and Bo has 2077. Cancellations gather in `state.cancelled`."""
    app = FastAPI()
    app.state.cancelled, app.state.customers = [], []
    orders = {
        "1042": {"number": "1042", "item": "teapot", "status": "packed", "customer": "ann"},
        "1043": {"number": "1043", "item": "lamp", "status": "shipped", "customer": "ann"},
        "2077": {"number": "2077", "item": "piano", "status": "packed", "customer": "bo"},
    }
    Given = Annotated[str, Header()]

    def own(customer, key, number=None):
        if key != KEY:
            raise HTTPException(401)
        app.state.customers.append(customer)
        if number and number not in orders:
            raise HTTPException(404, "No such order.")
        if number and orders[number]["customer"] != customer:
            raise HTTPException(403, "That order is someone else's.")
        return orders.get(number) or [o for o in orders.values() if o["customer"] == customer]

    @app.get("/api/orders", operation_id="list_orders")
    def list_orders(x_customer: Given, x_key: Given):
        """List the shopper's orders."""
        return {"orders": own(x_customer, x_key)}

    @app.get("/api/orders/{number}", operation_id="get_order")
    def get_order(number: str, x_customer: Given, x_key: Given):
        """Look up an order."""
        return own(x_customer, x_key, number)

    @app.post("/api/orders/{number}/cancel", operation_id="cancel_order")
    def cancel_order(number: str, x_customer: Given, x_key: Given):
        """Cancel an order."""
        order = own(x_customer, x_key, number)
        if order["status"] == "shipped":
            raise HTTPException(409, "It has already shipped.")
        app.state.cancelled.append(number)
        order["status"] = "cancelled"
        return order

    @app.put("/api/customers/{customer}/delivery")
    def change_delivery(customer: str, change: Change, x_customer: Given, x_key: Given):
        return {"customer": customer, **change.model_dump()}

    return app
