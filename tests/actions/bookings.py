"""A salon's bookings API, and its declaration: a second kind of thing to act on."""

from collections import defaultdict
from typing import Annotated

from fastapi import FastAPI, Header, HTTPException

BOOKINGS = (
    ("B-201", "haircut", "理发", "Friday", "周五", "10:00"),
    ("B-202", "massage", "按摩", "Saturday", "周六", "15:00"),
    ("B-203", "yoga class", "瑜伽课", "Sunday", "周日", "09:00"),
)
PAGES = {
    "salon.md": "# Visiting\n\n## Hours\n\nWe are open every day from 9:00 to 19:00.\n\n"
    "## Prices\n\nA haircut costs $30, a massage $60 and a yoga class $15.\n\n"
    "## Cancelling\n\nYou can cancel a booking free of charge until the day before.\n",
    "zh/salon.md": "# 到店须知\n\n## 营业时间\n\n每天 9:00 到 19:00 营业。\n\n"
    "## 价格\n\n理发 80 元，按摩 200 元，瑜伽课 60 元。\n\n"
    "## 取消规则\n\n提前一天可以免费取消预约。\n",
}
_SHARED = """
headers = { X-Customer = "{visitor.id}" }
text.en = "Booking {ref}: {what} on {day} at {time}, {state}."
text.zh = "预约 {ref}：{day_zh} {time} {what_zh}，{state_zh}。"
"""
_REF = 'parameters.ref = { type = "string", description = "booking reference / 预约号" }'


def declaration(url):
    return f"""
[http.my_bookings]
description = "List the customer's bookings."
examples = ["Show my bookings", "What have I booked?", "我有哪些预约？"]
url = "{url}/bookings"{_SHARED}
[http.booking_details]
description = "Look up one booking."
examples = ["When is booking B-100?", "Is B-100 confirmed?", "预约 B-100 是几点？"]
url = "{url}/bookings/{{ref}}"
{_REF}{_SHARED}
[http.cancel_booking]
description = "Cancel a booking. / 取消一个预约。"
examples = ["Cancel booking B-100", "Cancel my appointment", "取消预约 B-100"]
method = "POST"
url = "{url}/bookings/{{ref}}/cancel"
{_REF}{_SHARED}"""


def bookings_api():
    """Every customer has the same three. What each has cancelled gathers in `state.cancelled`."""
    app, Customer = FastAPI(), Annotated[str, Header()]
    app.state.cancelled = defaultdict(set)

    @app.get("/bookings")
    def every(x_customer: Customer):
        names = ("ref", "what", "what_zh", "day", "day_zh", "time")
        rows = [dict(zip(names, each, strict=True)) for each in BOOKINGS]
        for row in rows:
            gone = row["ref"] in app.state.cancelled[x_customer]
            row["state"], row["state_zh"] = (
                ("cancelled", "已取消") if gone else ("confirmed", "已确认")
            )
        return rows

    @app.get("/bookings/{ref}")
    def one(ref: str, x_customer: Customer):
        for row in every(x_customer):
            if row["ref"] == ref:
                return row
        raise HTTPException(404)

    @app.post("/bookings/{ref}/cancel")
    def cancel(ref: str, x_customer: Customer):
        app.state.cancelled[x_customer].add(one(ref, x_customer)["ref"])
        return one(ref, x_customer)

    return app
