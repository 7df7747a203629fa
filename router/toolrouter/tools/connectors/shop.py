"""The demo's shop: a few orders for each demo shopper, and the tools that act on them."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import regex
from pydantic import Field

from toolrouter.config import Settings
from toolrouter.errors import ToolError
from toolrouter.events import Ref, Result, Visitor
from toolrouter.question import Question
from toolrouter.tools.tool import MARK, Tool, Verbatim, tool

Number = Annotated[str, Field(description="order number / 订单号")]
Engraving = Annotated[Verbatim, Field(description="text to engrave / 要刻的文字")]
_MAX_ENGRAVED_CHARS = 20  # As the page on the mug says.
_MAX_SHOPPERS = 1000
_ORDERS = (
    ("1041", "mug", "shipped"),
    ("1042", "bag", "being packed"),
    ("1043", "stickers", "being packed"),
)


@dataclass
class Order:
    number: str
    item: str
    status: str

    def words(self, say: Callable[[str], str]) -> dict[str, str]:
        """The translated values for the placeholders of a sentence about this order."""
        state = say(f"shop.{self.status.split()[-1]}")
        return {"number": self.number, "item": say(f"shop.{self.item}"), "state": state}


class Shop:
    """The shoppers' orders, in memory. The secret that signs tokens is new in each process."""

    def __init__(self) -> None:
        self.secret = secrets.token_urlsafe(32)
        self._orders: dict[str, list[Order]] = {}

    def sign_in(self) -> str:
        """The token of a new shopper."""
        import jwt

        claims = {"sub": f"demo-{secrets.token_hex(8)}", "exp": int(time.time()) + 86_400}
        return jwt.encode(claims, self.secret, "HS256")

    def orders(self, visitor: Visitor) -> list[Order]:
        if visitor.id not in self._orders:
            if len(self._orders) >= _MAX_SHOPPERS:
                del self._orders[next(iter(self._orders))]
            self._orders[visitor.id] = [Order(*fields) for fields in _ORDERS]
        return self._orders[visitor.id]

    def order(self, visitor: Visitor, number: str, question: Question) -> Order:
        for order in self.orders(visitor):
            if order.number == number.lstrip("#"):
                return order
        raise ToolError(question.say("shop.unknown"))

    def cancel(self, visitor: Visitor, number: str, question: Question) -> Order:
        order = self.order(visitor, number, question)
        if order.status != "being packed":
            raise ToolError(question.say("shop.too_late", **order.words(question.say)))
        order.status = "cancelled"
        return order

    def tools(self) -> list[Tool]:
        @tool(
            examples=[
                *("Show my orders", "What have I ordered?", "Where is my order?"),
                *("查看我的所有订单", "我买了什么？", "我的订单到哪了？"),
            ]
        )
        async def my_orders(visitor: Visitor, question: Question) -> Result:
            """List all of the shopper's orders."""
            return _orders_result(self.orders(visitor), question)

        @tool(
            examples=[
                *("Where is order 1042?", "Has order 1041 shipped?", "Track order 1043"),
                *("订单 1042 到哪了？", "订单 1041 发货了吗？", "查询订单 1043"),
            ]
        )
        async def order_status(number: Number, visitor: Visitor, question: Question) -> Result:
            """Look up where one order is."""
            return _orders_result([self.order(visitor, number, question)], question)

        @tool(
            writes=True,
            description="Cancel an order. / 取消一个订单。",
            examples=[
                *("Cancel order 1042", "Cancel it", "I don't want it any more"),
                *("取消订单 1042", "取消它", "帮我取消订单", "不想要了"),
            ],
        )
        async def cancel_order(number: Number, visitor: Visitor, question: Question) -> Result:
            return _orders_result([self.cancel(visitor, number, question)], question)

        functions = (my_orders, order_status, cancel_order, preview_text)
        return [getattr(function, MARK) for function in functions]


@tool(
    examples=[
        *("Preview this text", "Preview this engraving", "Does this text fit?"),
        *("预览这段文字", "预览刻字", "这句话会不会太长？"),
    ]
)
def preview_text(text: Engraving, question: Question) -> str:
    """Preview a pasted text and check its length.

    It shows what would be engraved on a mug. The pages answer questions about engraving.
    """
    characters = regex.findall(r"\X", text.strip())  # An emoji or an accented letter is one.
    verdict = "shop.fits" if len(characters) <= _MAX_ENGRAVED_CHARS else "shop.too_long"
    engraved = "".join(characters[:_MAX_ENGRAVED_CHARS])
    return f"{engraved}\n\n{question.say(verdict, count=len(characters), most=_MAX_ENGRAVED_CHARS)}"


def _orders_result(orders: list[Order], question: Question) -> Result:
    text = "\n".join(question.say("shop.order", **order.words(question.say)) for order in orders)
    return Result(text, [Ref(question.say("shop.title"), "/shop#orders")], final=True)


def may_open(settings: Settings) -> bool:
    """Whether to run the demo shop. It signs anyone in, so not beside a real secret or tools."""
    has_own_tools = "tools" in settings.model_fields_set or settings.http or settings.openapi
    return not (settings.identity_secret or has_own_tools or settings.mcp)
