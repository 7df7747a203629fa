"""What a question asks, read from its words: enough to tell a paraphrase from a near neighbour."""

import re
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_lowercase

from toolrouter.knowledge.words import stop_words_as_names, terms
from toolrouter.language import language_of
from toolrouter.likeness import fold, subject

# Two questions differ if one has such a sign and the other has not.
_SIGNS = {
    "not": r"n't\b|\b(not|no|never|cannot|cant|dont|wont|without|unable|non)\b|[不没未无别]",
    "why": r"\bwhy\b|\bhow come\b|为什么|为何|为啥",
    "when": r"^(\w+ ){0,2}when\b|\bwhat time\b|什么时候|何时|几点|啥时候",
    "where": r"\bwhere\b|哪里|哪儿|在哪|什么地方",
    "who": r"^(\w+ )?whom?\b|谁",
    "how long": r"\bhow (long|soon|quickly|fast|many (days|weeks))\b|多久|多长时间|几天|多少天",
    "how many": r"\bhow (many(?! days| weeks)|much|often)\b|多少(?!天)|几[个次]",
    "what if": r"\bwhat (will happen |happens )?(if|when)\b|会怎[么样]样?",
    "is it done": r"^(did|was|were|has|have|(is|are) my)\b|了吗|了没有?",
}
_SIGN = {name: re.compile(pattern) for name, pattern in _SIGNS.items()}
_ASKS_WHAT = re.compile(r"^what('s| is| are) (?!the (\w+ )?(way|step|proce))|什么是")
_ASKS_TO_DO = re.compile(
    r"\bhow (do|can|to|should|would)\b|^(do(?! you have)|does|can|will)\b|怎么|如何|怎样"
)
# Words that embedders place beside their own opposites and siblings.
_DECISIVE = frozenset(
    terms(
        "off out up down before after over under above below more less most least first last next "
        "previous minimum maximum min max only all again twice half part partial open close start "
        "stop begin end add delete buy sell send receive increase decrease raise lower early late "
        "old new left right man men woman women male female adult child children daily weekly "
        "monthly yearly annual hour day week month year morning evening night today tomorrow "
        "yesterday weekday weekend monday tuesday wednesday thursday friday saturday sunday "
        "january february march april june july august september october november december "
        "spring summer autumn winter two three four five six seven eight nine ten twelve hundred "
        "second third small medium large black white red green blue yellow credit debit price "
        "上 下 前 后 开 关 增 减 大 小 新 旧 买 卖 男 女 年 月 日 一 二 两 三 四 五 六 七 八 九 十"
    )
)
_PREFIX = re.compile(r"^(un|de|dis|re|in|im|ex|en|up|down|out|non|pre|post|over|under)(?=...)")
_NAME = re.compile(r"(?<=[\w,] )[A-Za-z]*[A-Z][A-Za-z]+")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*|(?<=[a-z])(?:\+\+|#)|[$€£¥%]|(?<=[\d)]) ?[-+*/^] ?(?=[\d(])")
_DIRECTION = re.compile(r"\b(to|into|from|than|for|with)\b|([到从比给转换成])")
_ACTOR = re.compile(r"\b(?:(i|me|we)|you)\b|(我)|[你您]")
_OWNER = re.compile(r"\b(?:(my|our)|your)\b")
# Here a person is only a way of asking: "Do you offer gift wrap?" is "Can I get gift wrap?".
_IMPERSONAL = re.compile(
    r"\b(you )?(please )?(tell|show|help) me\b|\bthank you\b|\bi (get|wonder|want|need|would)\b|"
    r"\byou (guys )?(offer|have|take|accept|allow|support|know|explain)\b|"
    r"[你您]好|(?:告诉|帮)我|我(?=想|需?要)|[你您]们?(?=都?(?:支持|提供|有))"
)
_CONTINUES = re.compile(r"^(and|but|also|then|so|or|what about|how about)\b|^那|^还有|呢\W*$")
_POINTS = re.compile(
    r"\b(them|they|their|its|those|these|he|she|one(?!-)|ones|same|else|instead|too|"
    r"(this|that)(?! (site|website|shop|store|service|company)))\b|\bit\b(?! (\w+ ){1,2}to\b)|"
    r"(?<!\bis )(?<!\bare )\bthere\b|(?<!其)[它他她]|[这那][个些样种款]"
)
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


def plainly(text: str) -> str:
    """The question with one word for each row of synonyms, and without its filler."""
    plain = fold(text)
    for word, pattern in _SAME:
        plain = pattern.sub(word, plain)
    return " ".join(_FILLER.sub(" ", plain).split()).lstrip(",.!: ")


@dataclass(frozen=True)
class Wording:
    text: str
    language: str
    verbatim: str  # Letter case, spacing and punctuation aside.
    words: tuple[str, ...]  # Stems, and single Chinese characters, that say what it is about.
    signs: frozenset[str]
    asks: str  # "what" a thing is, something about "doing" it, or neither.
    names: frozenset[str]
    actors: str  # In order, "1" for the visitor and "2" for the site: "Can I call you?" is "12".
    owners: str  # Likewise, for "my" and "your".
    directions: frozenset[tuple[str, str]]  # A preposition and the word after it.
    spans: frozenset[tuple[str, str]]  # Words on either side of a preposition.


def read(text: str) -> Wording:
    folded, plain = fold(text), plainly(text)
    numbers = [number.strip() for number in _NUMBER.findall(folded)]
    signs = {name for name, sign in _SIGN.items() if sign.search(plain)}
    bare = re.sub(r"\btakes?\b", " ", plain) if "how long" in signs else plain
    for name in sorted(signs):
        bare = _SIGN[name].sub(" ", bare)
    pieces = [piece for piece in _DIRECTION.split(bare) if piece is not None]
    named = stop_words_as_names(text)
    parts = [_subject(piece, named) for piece in pieces[::2]]
    personal = _IMPERSONAL.sub(" ", folded)
    return Wording(
        text=text,
        language=language_of(text),
        verbatim=" ".join([*re.findall(r"\w", folded), *numbers]),
        words=tuple(_subject(bare, named)),
        signs=frozenset(signs | ({" ".join(numbers)} - {""})),
        asks=_asks(folded) if not {"price", "价格"} & set(terms(plain)) else "",
        names=frozenset(terms(" ".join([*_NAME.findall(text), *named]))),
        actors=_persons(_ACTOR, personal),
        owners=_persons(_OWNER, personal),
        directions=frozenset(
            (way, part[0]) for way, part in zip(pieces[1::2], parts[1:], strict=True) if part
        ),
        spans=frozenset((a, b) for x, y in pairwise(parts[:8]) for a in x[-3:] for b in y[:3]),
    )


def leans_on_history(wording: Wording) -> bool:
    """Whether the question takes its subject from earlier turns, as "How much is it?" does."""
    folded = wording.text.casefold().strip()
    if _CONTINUES.search(folded):
        return True
    # A pronoun that follows the question's own subject points at that: "an item that broke".
    if pointer := _POINTS.search(folded):
        return len(subject(plainly(folded[: pointer.start()]))) < (
            4 if wording.language == "zh" else 2
        )
    return False


def is_terse(wording: Wording) -> bool:
    """Whether the question says so little that earlier turns may hold the rest."""
    if wording.language == "zh":
        return len(wording.words) <= 2 and not re.search("[我你]", wording.text)
    said = re.findall(r"\w+", wording.text.casefold())
    return len(wording.words) <= 1 and (len(said) < 3 or "the" in said)


def conflict(one: Wording, other: Wording) -> bool:
    """Whether something shows that the two ask different things, however alike they sound."""
    if one.language != other.language or one.signs != other.signs:
        return True
    if {one.asks, other.asks} == {"doing", "what"} or _reversed(one, other):
        return True
    for ours, theirs in ((one.actors, other.actors), (one.owners, other.owners)):
        if ours not in theirs and theirs not in ours:  # A person may be left out, but not swapped.
            return True
    differing = set(one.words) ^ set(other.words)
    letters = set(ascii_lowercase)  # As in "plan B" and "vitamin D".
    if differing & (_DECISIVE | letters | one.names | other.names):
        return True
    # Words that differ only in a prefix are opposites more often than not.
    return len({_PREFIX.sub("", word) for word in differing}) < len(differing)


def same_words(one: Wording, other: Wording) -> bool:
    if not one.words or set(one.words) != set(other.words):
        return False
    # The same characters in another order can be other words, so most neighbours must stay.
    pairs = [set(pairwise(each.words)) for each in (one, other)]
    return one.language != "zh" or len(pairs[0] & pairs[1]) * 2 >= len(pairs[0])


def _subject(plain: str, named: set[str]) -> list[str]:
    """`plain` has lost its capitals, so the stop words that were names are put back."""
    return subject(plain) + terms(" ".join(w for w in re.findall("[a-z]+", plain) if w in named))


def _persons(pronoun: re.Pattern[str], folded: str) -> str:
    found = ("1" if each.lastindex else "2" for each in pronoun.finditer(folded))
    return "".join(dict.fromkeys(found))


def _asks(folded: str) -> str:
    return "doing" if _ASKS_TO_DO.search(folded) else "what" if _ASKS_WHAT.search(folded) else ""


def _reversed(one: Wording, other: Wording) -> bool:
    """As "PDF to Word" and "Word to PDF" are, or "to Oslo" and "from Oslo"."""
    turned = {"to": "from", "from": "to", "到": "从", "从": "到"}
    ways = one.directions - other.directions
    return any((b, a) in other.spans for a, b in one.spans - other.spans) or any(
        (turned.get(way), word) in other.directions for way, word in ways
    )
