"""The demo's shop: a few orders for each demo shopper, and the tools that act on them."""

import secrets
import time
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from toolrouter.errors import ToolError
from toolrouter.events import Ref, Result, Visitor
from toolrouter.question import Question
from toolrouter.registry.tool import MARK, Tool, tool

Number = Annotated[str, Field(description="order number / 订单号")]
_MOST_SHOPPERS = 1000
_ORDERS = (
    ("1041", {"en": "Enamel mug", "zh": "搪瓷杯"}, "shipped"),
    ("1042", {"en": "Canvas bag", "zh": "帆布包"}, "being packed"),
    ("1043", {"en": "Sticker set", "zh": "贴纸套装"}, "being packed"),
)
_STATUS_ZH = {"shipped": "已发货", "being packed": "正在打包", "cancelled": "已取消"}
_UNKNOWN = {"en": "You have no order with that number.", "zh": "你没有这个编号的订单。"}
_TOO_LATE = {"en": "Order {} is already {}.", "zh": "订单 {} {}，无法取消。"}


@dataclass
class Order:
    number: str
    item: dict[str, str]
    status: str

    def state(self, language: str) -> str:
        return _STATUS_ZH[self.status] if language == "zh" else self.status

    def sentence(self, language: str) -> str:
        form = "订单 {}（{}）{}。" if language == "zh" else "Order {} ({}) is {}."
        return form.format(self.number, self.item[language], self.state(language))


class Shop:
    """Lives in memory, with a secret of its own that ends with the process."""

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
            if len(self._orders) >= _MOST_SHOPPERS:
                del self._orders[next(iter(self._orders))]
            self._orders[visitor.id] = [Order(*each) for each in _ORDERS]
        return self._orders[visitor.id]

    def order(self, visitor: Visitor, number: str, language: str) -> Order:
        for order in self.orders(visitor):
            if order.number == number.lstrip("#"):
                return order
        raise ToolError(_UNKNOWN[language])

    def cancel(self, visitor: Visitor, number: str, language: str) -> Order:
        order = self.order(visitor, number, language)
        if order.status != "being packed":
            raise ToolError(_TOO_LATE[language].format(order.number, order.state(language)))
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
            return _report(self.orders(visitor), question.language)

        @tool(
            examples=[
                *("Where is order 1042?", "Has order 1041 shipped?", "Track order 1043"),
                *("订单 1042 到哪了？", "订单 1041 发货了吗？", "查询订单 1043"),
            ]
        )
        async def order_status(number: Number, visitor: Visitor, question: Question) -> Result:
            """Look up where one order is."""
            return _report([self.order(visitor, number, question.language)], question.language)

        @tool(
            writes=True,
            description="Cancel an order. / 取消一个订单。",
            examples=[
                *("Cancel order 1042", "Cancel it", "I don't want it any more"),
                *("取消订单 1042", "取消它", "帮我取消订单", "不想要了"),
            ],
        )
        async def cancel_order(number: Number, visitor: Visitor, question: Question) -> Result:
            return _report([self.cancel(visitor, number, question.language)], question.language)

        return [getattr(each, MARK) for each in (my_orders, order_status, cancel_order)]


def _report(orders: list[Order], language: str) -> Result:
    text = "\n".join(order.sentence(language) for order in orders)
    title = "你的订单" if language == "zh" else "Your orders"
    return Result(text, [Ref(title, "/shop#orders")], final=True)
