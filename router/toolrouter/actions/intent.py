"""Whether the visitor's own words ask for a write. No page or tool result has a say."""

import re

from toolrouter.actions.identifiers import mentions, without_mentions
from toolrouter.knowledge.words import content_terms, terms
from toolrouter.registry.tool import Tool

# Ways to ask for the same deed, so that a tool described in one language serves both.
_DEEDS = [
    frozenset(terms(words))
    for words in (
        "cancel revoke withdraw 取消 撤销 撤回 退订",
        "delete remove erase forget clear 删除 删掉 移除 清空 忘记 忘掉",
        "refund reimburse 退款 退钱",
        "return 退货 退回",
        "book reserve schedule 预订 预约 预定",
        "create add make save 创建 新建 添加 加入 保存",
        "update change edit modify set rename move 修改 更改 更新 改成 改为 改到 设置",
        "send submit post 发送 提交",
        "buy purchase pay 购买 下单 支付 付款",
        "subscribe register 订阅 注册 报名",
        "unsubscribe 退订",
        "transfer 转账",
        "run execute 运行 执行",
        "remind 提醒",
    )
]
_CLAUSE = re.compile(r"[.?!;,](?:\s|$)|[。？！；，\n]|\b(?:and|then|but)\b", re.IGNORECASE)
_ENQUIRY = re.compile(
    r"^\W*(?:(?:how|what)(?! about)|why|when|where|which|who|is|are|was|were|does|did|has)\b"
    r"|\b(?:tell me|explain|know) (?:about|how|what|if|whether)\b|\bpolicy\b"
    r"|怎么|怎样|如何|什么|为何|哪|多久|多少|是否|了吗|了没|政策",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"^\W*(?:please )?(?:i )?(?:don['’]?t|do not|never) (?!(?:want|need) (?!to\b))"
    r"|^\W*[请先我]*(?:别|不要|不用|不想)(?![了要这那]|$)",
    re.IGNORECASE,
)
_WONDERING = re.compile(
    r"\b(?:can|could|may|do|should) (?:i|we)\b|\bif\b|可以|能不能|能否|如果", re.I
)
_POLITE = re.compile(r"^\W*(?:please|(?:can|could|would) you(?: please)?|请|帮我|麻烦)*", re.I)


def is_enquiry(text: str) -> bool:
    return bool(_ENQUIRY.search(text))


def only_wonders(text: str) -> bool:
    """Asking whether one can cancel may be a request, but no page can make it one."""
    return bool(_WONDERING.search(text)) and not mentions(text)


def is_about_pages(text: str, tool: Tool, pages: str, looked_up: str) -> bool:
    """Whether it shares only a verb with the tool, and names something that the pages cover.

    To cancel a subscription is not to cancel an order.
    """
    subject, words = set(name_terms(tool.name)[1:]), _words(text)
    shared = words & vocabulary(tool)
    if not subject or words & subject or mentions(text) or shared - set().union(*_DEEDS):
        return False
    return bool((words - shared - _words(looked_up)) & _words(pages))


def may_ask(text: str, tool: Tool) -> bool:
    """Whether the message could be a request at all, and is no mere question or denial."""
    return bool(_requests(text, tool))


def asks_for(text: str, tool: Tool, reads: list[Tool]) -> bool:
    """Whether the message names the tool's deed, or is worded like one of its examples."""
    name = name_terms(tool.name)
    deeds = {*name[:1], *terms(tool.description)[:1]}
    known = [group for group in _DEEDS if group & (deeds | {*name})]
    if known:  # `order_cancel` starts with its subject.
        deeds = set().union(*known) | set(terms(tool.description)[:1])
    looked_up = {term for each in reads for term in vocabulary(each)}
    deeds -= {term for each in reads for term in name_terms(each.name)} - set().union(*known)
    # Naming an order is not asking to cancel it.
    subject = looked_up | {*name, *content_terms(tool.description)}
    examples = [_words(example) - subject for example in tool.examples]
    openings = {_opening(example) for example in tool.examples} - {""}
    return any(
        _words(clause) & deeds
        or _opening(clause) in openings
        or any(len(_words(clause) & example) * 2 > len(example) for example in examples)
        for clause in _requests(text, tool)
    )


def name_terms(name: str) -> list[str]:
    return terms(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def vocabulary(tool: Tool) -> set[str]:
    """The words in which a tool is described."""
    texts = [tool.description, *tool.examples]
    words = set(name_terms(tool.name))
    for name, spec in tool.parameters["properties"].items():
        words.update(name_terms(name))
        texts.append(spec.get("description", ""))
    return words | _words("\n".join(texts))


def _requests(text: str, tool: Tool) -> list[str]:
    """The clauses that ask for something. A question does, if the owner's examples say so."""
    asked = [_words(example) for example in tool.examples if is_enquiry(example)]
    return [
        clause
        for clause in _CLAUSE.split(text)
        if content_terms(clause)
        and not _DENIAL.search(clause)
        and (not is_enquiry(clause) or any(each and each <= _words(clause) for each in asked))
    ]


def _words(text: str) -> set[str]:
    return set(content_terms(without_mentions(text)))


def _opening(text: str) -> str:
    """The verb of a command."""
    first = terms(_POLITE.sub("", text))[:1]
    return first[0] if first and first[0] in _words(text) else ""
