"""What pins and gaps compare questions by: their words, and their meaning."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from toolrouter.knowledge.words import content_terms
from toolrouter.language import HAN

if TYPE_CHECKING:
    from toolrouter.knowledge.encoders import Embedder, Floats

_CHINESE = re.compile(f"[{HAN}]")
# Ways of asking that leave the question as it is.
_FILLER = re.compile(
    r"\b(hi|hello|hey|thanks?( you)?|kindly|pls|plz|find out|go about|i wonder|wondering|"
    r"(want|wanna|like|need|wish|trying)(?= to\b| an?\b)|wanna|(is it )?possible|able|allowed|"
    r"(best |easiest )?ways?(?= to| of| for)|(steps?|process|procedure|instructions)(?= to| for)|"
    r"(help|show)(?= me\b)|know|explain|exactly|actually|really|currently|get|got|here|guys|"
    r"offers?|available|usual(ly)?|typical(ly)?|normally|anyone|possibly|simply)\b|(?<=价格)是?多少|"
    r"都(?=支持|[有可能是])|(?<!技术|客户|售后)(?:支持|提供)|(?<![什怎])么|(?<=开)具|"
    r"你好|您好|谢谢|麻烦|请问|请教|一下|告诉我|想知道|我想要?|我要|我需要|能不能|可不可以|能否|可否|"
    r"是不是|有没有|会不会|要不要|应该|该(?=怎|如)|需要|才能|能够|可以|进行|操作|方法|办法|步骤|流程|"
    r"怎么办|到底|大概|一般|(?<![申邀])请(?!假|求)|帮我|您|(?<![功性智节])能(?![源力量])|要(?=怎|如|多)|有"
)
# The first of each row stands for the rest.
_SYNONYMS = [
    "price|prices|pricing|costs?|fees?|(?:what|how much) do you charge|"
    "how much(?= is| are| do| does| will| would| for)",
    "refund|money back|reimburse(?:ment|d)?",
    "order|(?<=my )purchase|order (?:that )?i (?:have |just |already )?(?:placed|made)",
    "buy|purchase",
    "ship|deliver(?:y|ies|ed|s)?",
    "package|parcels?",
    "item|products?|goods",
    "abroad|overseas|worldwide|international(?:ly)?|(?:to )?(?:other|foreign) countries",
    "delete|remove|erase",
    "change|modify|alter|edit|amend|"
    "update(?= (?:my|our) (?:\\w+ )?(?:address|e-?mail|name|details))",
    "enable|activate|(?:turn|switch) on",
    "disable|deactivate|(?:turn|switch) off",
    "reset|recover(?= (?:\\w+ )?password)",
    "contact|get in touch with|reach out to|reach|(?:talk|speak) (?:to|with)",
    "support|(?:customer )?support team|customer (?:support|service|care)|help ?desk",
    "login|log ?in(?:to)?|sign ?in(?:to)?|log ?on",
    "logout|log ?out|sign ?out|log ?off",
    "register|sign ?up|(?:create|open|make) an account",
    "setup|set up",
    "email|e-?mail address|e-mail",
    "app|(?<=mobile )application",
    "mobile|(?:mobile|cell|smart) ?phones?",
    "child|children|kids?",
    "policy|rules|terms",
    "payment method|payment (?:options?|types?)|(?:forms?|types?|kinds?|means) of payment",
    "accept|take(?= (?:credit|debit|cash|cards?|che(?:ck|que)s?)\\b)",
    "hours|(?:opening|business|office) (?:hours|times)",
    "价格|多少钱|价钱|费用|售价|怎么收费|如何收费",
    "退款|退钱|退费",
    "取消|撤销",
    "修改|更改|变更|更换|改(?![善进革变])",
    "删除|删掉|移除",
    "购买|(?<![购收])买",
    "查询|查看|查找",
    "开启|启用|打开",
    "关闭|停用|关掉",
    "账号|账户|帐号|帐户",
    "登录|登陆|登入",
    "付款|支付|付钱",
    "配送|送货",
    "包邮|免运费|免邮费?",
    "运费|邮费|快递费",
    "优惠|折扣|打折",
    "营业时间|开门时间",
    "客服|客户服务",
    "联系|联络",
    "密码|口令",
    "重置|重设|找回",
    "忘记|忘了|忘掉",
]
_SAME = [
    (word, re.compile(rf"\b(?:{rest})\b" if word.isascii() else f"{rest}|{word}"))
    for word, _, rest in (row.partition("|") for row in _SYNONYMS)
]
_UNRELATED = (
    "When does the museum open?",
    "How do I compile this program?",
    "Is rice poisonous to birds?",
    "Who won the chess final?",
    "Why was my card refused?",
)


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").casefold().split())


def plainly(text: str) -> str:
    """The question with one word for each row of synonyms, and without its filler."""
    plain = fold(text)
    for word, pattern in _SAME:
        plain = pattern.sub(word, plain)
    return " ".join(_FILLER.sub(" ", plain).split()).lstrip(",.!: ")


def subject(text: str) -> list[str]:
    """The stems and Chinese characters that say what a question is about, in order.

    Chinese goes by character, because a dropped particle would change the pairs around it.
    """
    found: list[str] = []
    for term in content_terms(text):
        if not _CHINESE.match(term):
            found.append(term)
        else:  # Pairs overlap.
            found += term[1:] if found[-1:] == [term[0]] else term
    return found


def likeness(embedder: "Embedder", vectors: "Floats", vector: "Floats") -> Sequence[float]:
    """For each of the vectors, 1 if it means the same and about 0 if it is unrelated.

    Some embedders give unrelated texts a cosine of 0.75, so raw cosines suit no fixed threshold.
    """
    floor = _floor(embedder)
    scaled: list[float] = ((vectors @ vector - floor) / (1 - floor)).tolist()
    return scaled


@lru_cache(maxsize=2)
def _floor(embedder: "Embedder") -> float:
    vectors, count = embedder.embed(_UNRELATED), len(_UNRELATED)
    return max(0.0, (float((vectors @ vectors.T).sum()) - count) / (count * (count - 1)))
