"""The size of the decision prompt, and the time that choosing takes, with 10 tools and with 200."""

import argparse
import asyncio
import re
import statistics
import tempfile
import time
from itertools import islice, product
from pathlib import Path

from tests.support import ScriptedModel, ask, make_service
from toolrouter import Tool, Visitor
from toolrouter.language.detection import count_tokens

_THINGS = """
order:订单 invoice:发票 parcel:包裹 ticket:工单 booking:预约 voucher:代金券 domain:域名
server:服务器 backup:备份 licence:许可证 contract:合同 quote:报价单 payment:付款 device:设备
course:课程 report:报表 project:项目 mailbox:邮箱 warranty:保修单 repair:维修单 listing:商品
review:评价 badge:工牌 locker:储物柜 permit:通行证 claim:理赔 loan:贷款 card:卡片 survey:问卷
shift:班次 vehicle:车辆 room:房间 certificate:证书 webhook:回调 album:相册 playlist:歌单
donation:捐款 prescription:处方 lease:租约 meter:电表
"""
THINGS = dict(pair.split(":") for pair in _THINGS.split())
# Each deed's examples, and the questions asked, which are worded otherwise.
DEEDS = {
    "track": ("Where is {} 12?|Status of my {}|{} 12 到哪了？", "Any news on {} 7?|查查{} 7 到哪"),
    "price": ("What does {} 12 cost?|Price of my {}|{} 12 多少钱？", "Cost of {} 7|{} 7 要多少钱"),
    "cancel": ("Cancel {} 12|Call off my {}|取消{} 12", "Please cancel {} 7|帮我取消{} 7"),
    "renew": ("Renew {} 12|Extend my {}|续期{} 12", "I want to renew {} 7|请给{} 7 续期"),
    "share": ("Share {} 12|Show a friend my {}|分享{} 12", "Can you share {} 7?|把{} 7 分享出去"),
}
# Two parameters, so that no question is settled without the model.
PARAMETERS = {
    "properties": {"number": {"type": "string"}, "note": {"type": "string"}},
    "required": ["number"],
}


async def report(**args):
    return f"Done: {args}"


def worded(templates, thing):
    return [
        each.format(thing if each.isascii() else THINGS[thing]) for each in templates.split("|")
    ]


def catalog(count):
    for thing, (deed, (examples, _)) in islice(product(THINGS, DEEDS.items()), count):
        writes = deed not in ("track", "price")
        about = f"{deed.capitalize()} one {thing}."
        yield Tool(
            f"{deed}_{thing}", about, PARAMETERS, report, worded(examples, thing), writes=writes
        )


async def measure(count, embedder, repeats):
    """Every catalog holds the first ten tools, and every question is meant for one of those."""
    cases = [
        (text, f"{deed}_{thing}")
        for thing, (deed, (_, asked)) in islice(product(THINGS, DEEDS.items()), 10)
        for text in worded(asked, thing)
    ]
    model, times, sizes, listed, offered = ScriptedModel(), [], [], [], 0
    with tempfile.TemporaryDirectory() as folder:
        service = make_service(Path(folder), model, list(catalog(count)), embedder=embedder)
        scores = service.registry.scores

        def timed(text, owner):
            began = time.perf_counter()
            try:
                return scores(text, owner)
            finally:
                times.append(time.perf_counter() - began)

        async with service:
            await service.status.ready(timeout=120)
            await ask(service, "Where is order 1?")  # The examples are embedded once.
            service.registry.scores = timed
            for number, (text, name) in product(range(7, 7 + repeats), cases):
                model.prompts.clear()
                await ask(service, text.replace("7", str(number)), visitor=Visitor("ann"))
                for prompt in [each for each in model.prompts if each.purpose == "decide"][:1]:
                    sizes.append(sum(count_tokens(each["content"]) for each in prompt.messages))
                    asked = prompt.messages[-1]["content"]
                    listed.append(len(re.findall(r"^\w+\(", asked, re.MULTILINE)))
                    offered += f"\n{name}(" in asked
    median = statistics.median(times) * 1000
    print(
        f"{count:4} tools: prompt mean {statistics.mean(sizes):.0f} tokens, longest {max(sizes)}, "
        f"listing at most {max(listed)} tools; "
        f"choosing median {median:.1f} ms, p95 {statistics.quantiles(times, n=20)[-1] * 1000:.1f}; "
        f"right tool on offer {offered}/{len(cases) * repeats}"
    )
    return max(sizes), median


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=int, default=200, choices=range(10, 201), metavar="N")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--embedder", default="auto")
    given = parser.parse_args()
    few, many = (asyncio.run(measure(n, given.embedder, given.repeats)) for n in (10, given.tools))
    print(f"longest prompt: {many[0] - few[0]:+} tokens (target: no longer)")
    print(f"choosing: {many[1] - few[1]:+.1f} ms (target: under 10 ms more)")


if __name__ == "__main__":
    main()
