"""What a sentence about oneself is about, in units that English and Chinese share."""

import re
from dataclasses import dataclass

from toolrouter.knowledge.words import content_terms
from toolrouter.language import language_of


def pattern(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{english})\b|{chinese}", re.I | re.A)


# A fact about one of these answers no question about another, nor about the speaker.
_OTHERS = {
    "@wife": ("wife", "妻子|老婆|太太"),
    "@husband": ("husband", "丈夫|老公"),
    "@partner": ("partner|girlfriend|boyfriend", "[男女]朋友|[男女]友|伴侣"),
    "@mother": ("mother|mum|mom", "母亲|妈妈?"),
    "@father": ("father|dad", "父亲|爸爸?"),
    "@parents": ("parents", "父母"),
    "@sister": ("sisters?", "姐姐?|妹妹?"),
    "@brother": ("brothers?", "哥哥?|弟弟?"),
    "@son": ("sons?", "儿子"),
    "@daughter": ("daughters?", "女儿"),
    "@friend": ("friends?", "朋友"),
    "@colleague": ("colleagues?|coworkers?", "同事"),
    "@boss": ("boss|manager", "老板|上司"),
    "@cat": ("cats?|kittens?", "猫咪?"),
    "@dog": ("dogs?|pupp(?:y|ies)", "狗狗?"),
}
_LIKING = ("likes?|loves?|enjoys?|prefers?|adores?|hates?|dislikes?", "喜欢|喜爱|讨厌|爱(?!好)")
_SYNONYMS = {
    "@birthday": (
        "birthday|date of birth|born on|born in(?= \\d)|when (?:was|were) \\w+ born",
        "生日|(?:年|时候)出生|出生[在于](?=\\d)",
    ),
    "@origin": (
        "home ?town|born|grew up|grow up|(?:come|comes|am|is) from|where (?:am|is) \\w+ from",
        "老家|家乡|来自|出生|哪里人",
    ),
    "@home": (
        "lives?|living|resides?|based|moved|relocated|home|address|location|city|town",
        "居?住在?|搬[到去来家]+|家在|地址|城市",
    ),
    "@name": ("name|named|called|call me|who am i", "名字|姓名|叫做?|是谁"),
    "@work": (
        "work(?:s|ing)?(?: from home| at home)?|job|employer|employed|company|occupation|"
        "profession|for a living",
        "(?:在家)?(?:工作|上班)|职业|公司|任职|[做干]什么的",
    ),
    "@age": ("age|how old|years old", "年龄|年纪|多大|岁"),
    "@like": (f"{_LIKING[0]}|favou?rite|hobby|hobbies", f"爱好|{_LIKING[1]}"),
    "@allergy": ("allergic|allerg(?:y|ies)|intolerant", "过敏"),
    "@car": ("cars?|drives?", "汽?车"),
    "@colour": ("colou?rs?", "颜色"),
    "@language": ("languages?|speaks?", "语言|会说"),
    "@phone": ("(?:phone|mobile|cell)(?: number)?", "(?:手机|电话)(?:号码?)?"),
    "@email": ("e-?mail(?: address)?", "邮箱"),
    "@pet": ("pets?|animals?", "宠物"),
    "@child": ("child|children|kids?", "孩子|小孩"),
}
_CONCEPTS = {name: pattern(*words) for name, words in (_OTHERS | _SYNONYMS).items()}
# Tried first, since their words hold those of another concept.
_CONCEPTS = {name: _CONCEPTS[name] for name in ("@email", "@work")} | _CONCEPTS
_BROADER = {"@cat": "@pet", "@dog": "@pet", "@son": "@child", "@daughter": "@child"}

_JOBS = pattern(
    "(?:teach|engine|develop|programm|design|lawy|writ|research|manag|farm|driv|photograph)er|"
    "(?:scient|dent|journal|art|pharmac|therap|analy)i?st|doctor|nurse|student|professor|chef|"
    "accountant|architect|consultant|editor|translator|pilot|musician|electrician|librarian",
    "工程师|程序员|[老教律厨]师|设计师|医生|护士|学生|会计|记者|司机|经理|教授|作家|研究员|公务员",
)
_IS = r"(?:am|is|are)(?: not| now| no longer| currently)*"
# What a person has one of at a time, so that a newer statement replaces an older.
_SLOTS = {
    "@birthday": (r"(?:was )?born on|birthday is", "生日[是在]"),
    "@birthday year": (r"(?:was )?born in(?= \d{4})", r"\d{4}年出生|出生[在于]\d{4}"),
    "@origin": (
        rf"{_IS} from|comes? from|(?:was )?born in|grew up in|hometown is",
        "来自|老家[是在]|出生[在于]",
    ),
    "@home": (
        rf"(?:lives?|{_IS} living|resides?|{_IS} based) (?:in|at|on|near)|home is|"
        r"(?:moved|relocated)(?: back| house| from [\w ]{1,30})? to",
        "居?住在?(?![院宿])|(?:从.{1,10})?搬家?[到去来回]|家在|在.{1,10}(?:定居|生活|居住)",
    ),
    "@name": (rf"{_IS} (?:called|named)|call me|name is", "名字[是叫]|名?叫(?!了)"),
    "@work employer": (
        rf"(?:works?|{_IS} working|{_IS} employed) (?:at|for|by)(?! night| home| week)|employer is",
        "在(?!家).{1,15}(?:工作|上班|任职)|就职于",
    ),
    "@work job": (
        rf"works? as|(?:job|occupation) is|{_IS} an? (?:\w+ ){{0,2}}(?:{_JOBS.pattern})",
        f"(?:职业|工作)是|是.{{0,6}}(?:{_JOBS.pattern})$",
    ),
    "@age": (rf"{_IS} \d\d?(?= years|$)|turned \d\d?|age is", r"[\d一二三四五六七八九十]+岁"),
    "@car": ("drives? an?|car is an?", "开的车是|车是"),
    "diet": (rf"{_IS}(?: an?)? (?:vegan|vegetarian|pescatarian)", "吃素|是素食"),
    "marital": (
        rf"{_IS} (?:married|single|divorced|engaged)|got (?:married|divorced)",
        "单身|[结离已]婚",
    ),
    "school": ("stud(?:y|ies) at", "在.{1,15}(?:上学|读书)"),
}
_SLOT_PATTERNS = {name: pattern(*words) for name, words in _SLOTS.items()}
_POSSESSION = re.compile(
    r"(?:my|our|the) (.{1,60}?) is (an? )?(.+)|(?:我们?的?)?(.{2,20}?)是()(.+)", re.I
)
_MANY = pattern("hobby|goal|plan|dream|problem|friend|colleague", "爱好|目标|计划|朋友|同事")
_NEGATION = pattern(
    r"not|no longer|no|never|\w+n['’]t|hates?|dislikes?|stopped|quit", "不再|不|没有?|讨厌"
)
_FILLER = pattern(
    "now|currently|actually|really|still|again|anymore|any more|recently|these days|nowadays|"
    "remember|know|told|said|say|kind|sort|type|got|new|remind|one",
    "现在|目前|如今|已经|其实|最近|今年|非常|记得|提醒|知道|告诉|说过|一下|来着|[很最也都还在有对刚个只种几啥]",
)
_NUMBER = pattern(
    r"\d+|two|three|four|five|six|seven|eight|nine|ten|[ap]m",
    "[一二两三四五六七八九十]+(?=[个只点台辆])",
)
_LIKES = pattern(*_LIKING)
_TOGETHER = pattern("and i", "我[和跟]|[和跟]我")
_SHORT_IS = re.compile(r"(?<=\bi)['’]m\b|(?<=name)['’]s\b", re.I)


@dataclass(frozen=True)
class Meaning:
    units: frozenset[str]
    about: frozenset[str]  # Whom it is about, if not the speaker.
    topic: str  # What it gives the one value of, or nothing.
    claim: frozenset[str]  # What it says, leaving out whether it is so and how many.
    denies: bool

    def replaces(self, older: "Meaning") -> bool:
        if self.topic != older.topic:
            return False
        # "I don't live in Paris" leaves "I live in Rome" standing.
        return self.claim == older.claim or bool(
            self.topic and not self.denies and not older.denies
        )


def units(text: str) -> frozenset[str]:
    """Concepts, the stems of other words, and single Chinese characters."""
    found = set()
    text = _spelled(text)
    for name, words in _CONCEPTS.items():
        text, count = words.subn(" ", text)
        if count:
            found.add(name)
    terms = content_terms(_FILLER.sub(" ", _NEGATION.sub(" ", text)))
    return frozenset(
        found.union(*(term if language_of(term) == "zh" else [term] for term in terms))
    )


def others(found: frozenset[str]) -> frozenset[str]:
    return frozenset(unit for unit in found if unit in _OTHERS or unit in ("@pet", "@child"))


def meaning(fact: str) -> Meaning:
    text = _spelled(fact)
    subject, slot = _topic(text)
    found = units(text) | {word for word in slot.split() if word[0] == "@"}
    found |= {_BROADER[unit] for unit in found if unit in _BROADER}
    opening = re.match(r"(?:my|our) (?:\S+ ?){1,2}|我们?的?[^有养和跟喜爱不对]{1,3}", text, re.I)
    about = others(
        units(text if "@name" in found else f"{opening[0] if opening else ''} {subject}")
    )
    if _TOGETHER.search(subject):
        about, subject = frozenset(), ""
    topic = " ".join([slot, *sorted(units(subject))]) if slot else ""

    bare = _FILLER.sub(" ", _NEGATION.sub(" ", _LIKES.sub(" like ", text)))
    if slot and slot != "is":
        claim = found
    else:  # "I have three cats" replaces "I have two cats", but room 12 is not room 14.
        counted = not slot and re.match(r"i\b|我", text, re.I)
        uncounted = _NUMBER.sub(" ", _LIKES.sub(" like ", text))
        bare = _FILLER.sub(" ", _NEGATION.sub(" ", uncounted)) if counted else bare
        claim = frozenset(content_terms(bare) or [text])
    return Meaning(found, about, topic, claim, bool(_NEGATION.search(text)))


def _topic(text: str) -> tuple[str, str]:
    """Whose or which value the sentence gives, and of what kind."""
    for name, words in _SLOT_PATTERNS.items():
        if match := words.search(text):
            subject = text[: match.start()]
            return subject, "" if _MANY.fullmatch(
                re.sub(r"(?i)^my |^我的?", "", subject).strip()
            ) else name
    if (match := _POSSESSION.fullmatch(text)) and not re.match("我们?[不也还就]?是", text):
        thing, article, value = (
            group or "" for group in match.groups()[3 * (match[1] is None) :][:3]
        )
        if _MANY.search(thing):
            return "", ""
        if units(thing) - others(units(thing)):
            return f"{thing} {'article' * bool(article)}", "is"
        if value.istitle():  # "My wife is Mei"
            return thing, "@name"
    return "", ""


def _spelled(text: str) -> str:
    return _SHORT_IS.sub(lambda match: " am" if match[0][1] in "mM" else " is", text)
