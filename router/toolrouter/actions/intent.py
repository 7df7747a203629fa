"""Whether the visitor's own words ask for a write. No page or tool result has a say."""

import re
from collections.abc import Iterable
from functools import lru_cache

from toolrouter.actions.identifiers import mentions, without_mentions
from toolrouter.knowledge.words import content_terms, terms
from toolrouter.language import language_of
from toolrouter.registry.tool import Tool

Words = frozenset[str]


def _groups(*lines: str) -> list[Words]:
    return [frozenset(terms(line)) for line in lines]


# Ways to name the same deed or thing, so that a tool described in one language serves both.
_DEEDS = _groups(
    "cancel revoke withdraw scrap abort annul void 作废 取消 撤销 撤回 退订 退掉 退了",
    "delete remove erase forget clear 删除 删掉 删了 移除 清空 忘记 忘掉",
    "close 关闭 注销",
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
_THINGS = _groups(
    "order purchase 订单 单子",
    "booking reservation appointment 预订 预约",
    "account 账号 账户 帐号",
    "subscription membership 订阅 会员",
    "address 地址",
    "email 邮箱",
    "phone 电话 手机",
    "ticket 工单",
    "cart basket 购物车",
)
# To cancel is often put as no longer wanting.
_UNWANTED = re.compile(
    r"\b(?:get rid of|call(?: it| that)? off|no longer (?:want|need))\b"
    r"|\b(?:don['’]?t|do not) (?:want|need)(?= (?!to\b).{0,40}\bany ?(?:more|longer)\b)"
    r"|(?:不想?要|不想?买|不需要)了",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"[.?!;,:](?:\s|$)|[。？！；，：\n]|\b(?:and|then|but|so)\b", re.IGNORECASE)
_ENQUIRY = re.compile(
    r"^\W*(?:(?:how|what)(?! about)|why|when|where|which|who|is(?! it possible)|are|was|were|does"
    r"|did|has)\b|\b(?:tell me|explain|know) (?:about|how|what|if|whether)\b"
    r"|\b(?:check|see|find out|confirm|verify) (?:if|whether)\b(?! (?:you|i|we) c(?:an|ould)\b)"
    r"|\bupdate (?:me|us|on)\b|(?:有没有|是不是)(?!办法|可能|可以|能)"
    r"|怎么|怎样|如何|什么|为何|哪|多久|多少|是否(?!可以|能)|了吗|了没",
    re.IGNORECASE,
)
_LOOKING = re.compile(r"\b(?:check|track|find|look|where|status)\b|[查看哪]", re.IGNORECASE)
_PROGRESS = frozenset(terms("status progress 状态 进度 进展"))
_RULES = frozenset(terms("policy fee deadline 政策 规则 流程"))
_DENIAL = re.compile(
    r"^\W*(?:please )?(?:i )?(?:don['’]?t|do not|never) (?!forget|(?:want|need) (?!to\b))"
    r"|^\W*[请先我]*(?:别|不要|不用|不想)(?![了要这那忘]|订单|\s*\d|$)",
    re.IGNORECASE,
)
_PLEASANTRIES = frozenset(terms("thanks thank great good hello hi bye 谢谢 多谢 再见"))
_FILLER = frozenset(terms("want like need now one ok okay yes no actually 请帮把要想掉 麻烦 给"))
_WONDERING = re.compile(
    r"\b(?:can|could|may|do|should) (?:i|we)\b|\bif\b|\bpossible\b|可以|能不能|能否|如果", re.I
)
_OWN = re.compile(r"\b(?:i|my|me|mine|our|we|it|that|this|them|one)\b|[我它这那]", re.IGNORECASE)
_QUESTION = re.compile(r"[?？吗呢]\W*$|^\W*(?:can|could|may|do|should|will) (?:i|we|you)\b", re.I)
_FAVOUR = re.compile(r"\b(?:(?:can|could|would|will) you|please)\b|[帮给替]我|麻烦", re.IGNORECASE)
_POLITE = re.compile(r"^\W*(?:please|(?:can|could|would) you(?: please)?|请|帮我|麻烦)*", re.I)


def is_enquiry(text: str) -> bool:
    return bool(_ENQUIRY.search(text))


def asks_after(text: str) -> bool:
    """Whether it wants something looked up."""
    return bool(_LOOKING.search(text))


def only_wonders(text: str) -> bool:
    """Asking whether one can cancel may be a request, but no page can make it one."""
    return bool(_WONDERING.search(text)) and not mentions(text)


def denies(text: str, tool: Tool) -> bool:
    """Whether the message only says what is not to be done."""
    clauses = [clause for clause in _CLAUSE.split(text) if terms(clause)]
    return bool(clauses) and all(_is_denial(clause, tool) for clause in clauses)


def requests(text: str, tool: Tool) -> list[str]:
    """The clauses that may ask for the tool. A question does, if the owner's examples say so."""
    asked = [words(example) for example in tool.examples if is_enquiry(example)]
    rules = _RULES - vocabulary(tool)

    def asks(clause: str) -> bool:
        if is_enquiry(clause) or (words(clause) & rules and not mentions(clause)):
            return any(_resembles(clause, each) for each in asked)
        polite = words(clause) and words(clause) <= _PLEASANTRIES and not mentions(clause)
        return bool(terms(clause)) and not (polite or _is_denial(clause, tool))

    return list(filter(asks, _CLAUSE.split(text)))


def asks_for(text: str, tool: Tool, reads: Iterable[Tool]) -> bool:
    """Whether the message names the tool's deed, or is worded like one of its examples."""
    # Naming an order is not asking to cancel it.
    things = set(words(tool.description)).union(name_terms(tool.name), *map(vocabulary, reads))
    examples = [words(example) - things for example in tool.examples]
    openings = {_opening(example) for example in tool.examples} - {""}
    return any(
        words(clause) & deeds(tool)
        or _opening(clause) in openings
        or any(_resembles(clause, example) for example in examples)
        for clause in requests(text, tool)
    )


def is_plain_request(text: str, tool: Tool, looked_up: str) -> bool:
    """Whether it names the deed, and what to do it to: "cancel it", "cancel the lamp"."""
    foreign = bool(mentions(text)) and language_of(text) != language_of(tool.description)
    # In "refund status" the deed is a noun, unless a status is what the tool sets.
    own = name_terms(" ".join([tool.name, *tool.parameters["properties"]]))
    progress = _PROGRESS if _PROGRESS.isdisjoint(own) else frozenset()
    return not only_wonders(text) and any(
        words(clause) & deeds(tool)
        and not words(clause) & progress
        and (foreign or words(clause) & subject(tool) or not _others(clause, tool, looked_up))
        for clause in requests(text, tool)
    )


def concerned(text: str, tools: list[Tool], looked_up: str) -> list[Tool]:
    """The tools that it might ask for, in words that we do not know: "bin that order"."""
    if _QUESTION.search(text) and not _FAVOUR.search(text):
        return []
    said = words(text)
    meant = said | words(looked_up) if _OWN.search(text) else said
    # Chinese shortens a noun to its last character: "这单" for "这个订单".
    shortened = set(re.findall(r"[这那此该][一个笔]?([^\x00-\x7f])", text))
    touched = [
        tool
        for tool in tools
        if any(each in meant or each[-1] in shortened for each in subject(tool))
        or said & deeds(tool)
    ]
    touched.sort(key=lambda tool: not said & deeds(tool))
    return [tool for tool in touched[:3] if requests(text, tool)]


def is_about_pages(text: str, tool: Tool, pages: str, looked_up: str) -> bool:
    """Whether the pages tell how to do the tool's deed to another thing, which the text names.

    To cancel a subscription is not to cancel an order.
    """
    if not subject(tool) or words(text) & subject(tool) or mentions(text):
        return False
    others = _others(text, tool, looked_up)
    covered = {*content_terms(pages)}
    another = any(others & group for group in _THINGS) or len(others & covered) * 2 > len(others)
    return another and bool(words(text) & deeds(tool) & covered)


def is_general(text: str, tool: Tool) -> bool:
    """Whether it goes beyond the tool's words, and points at nothing of the visitor's own."""
    return not (mentions(text) or _OWN.search(text) or says_only(text, tool))


def says_only(text: str, tool: Tool) -> bool:
    """Whether the text, its identifiers aside, has no word that could be an argument."""
    return not _others(text, tool)


def mentions_deed(text: str, tool: Tool) -> bool:
    """Whether a text that the model has read could have put the tool into its head."""
    return not deeds(tool).isdisjoint(terms(text)) or tool.name in text


def deeds(tool: Tool) -> Words:
    """The verbs for what a tool does."""
    return _deeds(tool.name, tool.description)


def subject(tool: Tool) -> Words:
    """The nouns for what it does it to."""
    return _subject(tool.name, deeds(tool))


def with_synonyms(nouns: Iterable[str]) -> Words:
    given = frozenset(nouns)
    return given.union(*(group for group in _THINGS if group & given))


def vocabulary(tool: Tool) -> Words:
    """The words in which a tool is described."""
    specs = tool.parameters["properties"]
    texts = [tool.description, *tool.examples, *(s.get("description", "") for s in specs.values())]
    return words("\n".join(texts)).union(*map(name_terms, (tool.name, *specs)))


def name_terms(name: str) -> list[str]:
    return terms(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def words(text: str) -> Words:
    """A tool's texts come up for every question, so the short ones are remembered."""
    return _words(text) if len(text) <= 500 else _words.__wrapped__(text)


@lru_cache(maxsize=1024)
def _words(text: str) -> Words:
    return frozenset(content_terms(_UNWANTED.sub(" cancel ", without_mentions(text))))


@lru_cache(maxsize=1024)
def _deeds(name: str, description: str) -> Words:
    named, opening = name_terms(name), terms(description)[:1]
    # `order_cancel` starts with its subject, so a verb that we know comes before a first word.
    known = [group for group in _DEEDS if group.intersection(named + opening)]
    return frozenset(opening).union(*known or [frozenset(named[:1])])


@lru_cache(maxsize=1024)
def _subject(name: str, verbs: Words) -> Words:
    return with_synonyms(frozenset(content_terms(" ".join(name_terms(name)))) - verbs)


def _others(text: str, tool: Tool, also: str = "") -> Words:
    """The words that are not the tool's own. Chinese goes by character: pairs straddle words."""
    own = vocabulary(tool) | deeds(tool) | subject(tool) | _FILLER | words(also)
    characters = set("".join(own))
    return frozenset(t for t in words(text) - own if t.isascii() or not characters.issuperset(t))


def _is_denial(clause: str, tool: Tool) -> bool:
    """Only of this deed: "I don't want to keep it" may well be a request to cancel."""
    return bool(_DENIAL.search(clause) and (words(clause) & deeds(tool) or not words(clause)))


def _resembles(clause: str, example: Words) -> bool:
    return len(words(clause) & example) * 2 > len(example)


def _opening(text: str) -> str:
    """The verb of a command."""
    first = terms(_POLITE.sub("", text))[:1]
    return first[0] if first and first[0] in words(text) else ""
