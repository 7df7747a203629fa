"""Telling what a message wants of the memory: to keep, recall, list or forget something."""

import re

from toolrouter.personal.meaning import meaning, pattern

MAX_FACT = 500  # Characters.
_FLAGS = re.I | re.A
_LEAD_IN = re.compile(
    r"^(?:(?:hi|hello|hey|ok|okay|oh|well|so|and|but|also|now|no|yes|actually|btw|fyi|by the way|"
    r"wait|sorry|correction|please|(?:can|could) you(?= (?:please )?(?:forget|remember that)))\b|"
    r"你好|对了|其实|另外|顺便说一下|现在|请|帮我|[\s,，:：!！.])+",
    _FLAGS,
)
_SENTENCES = re.compile(r"(?<=[!?。！？;；\n])|(?<=\.)(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bSt\.)\s+")
_VERBS = "live|work|like|love|hate|have|am|speak|drive|study|own|prefer|don't"
_CLAUSES = re.compile(
    rf"(?:,? (?:and|but|so)|,) (?=i\b|my\b|wh(?:at|ere|en)|how\b|can you\b|(?:{_VERBS}) )|"
    r"[，,]\s*(?=我|住在|今年|喜欢|是[一个名]|在.{1,15}(?:工作|上班)|.{0,20}(?:吗|什么|怎么|哪|[?？]))",
    _FLAGS,
)
_NO_SUBJECT = re.compile(rf"({_VERBS}) |住在|今年|喜欢|是|在", _FLAGS)
_QUESTION = re.compile(
    r"[?？]|^(?:wh(?:at|ere|en|o|ich|y)|how|do|does|did|am|is|are|was|can|could|should|tell me|"
    r"remind me (?:wh\w+|how|of my))\b|"
    r"[吗呢]|什么|哪|谁|几(?!乎)|多[少大久]|怎[么样]|啥|(.)[不没]\1",
    _FLAGS,
)
_KEEP = re.compile(
    r"(?:(?:remember|keep in mind|don['’]t forget)\b(?! to\b| when\b| what\b| where\b)"
    r"(?: that\b| this\b)?|"
    r"note that\b|你?要?(?:记住|记一下|记下))[\s:：,，]*(.+)",
    _FLAGS | re.S,
)
_OWN = re.compile(
    r"(?:i|we)(?:['’](?:m|ve|re))? \S|(?:my|our) \S+ .*\S|call me \S|我.{2}|叫我", _FLAGS
)
_HAS_VERB = pattern(r"is|are|was|has|have|\w{2,}s|moved|turned", "(?!)")
# Requests, troubles and passing moods start with "I" as well.
_PASSING = re.compile(
    r"^(?:i|we)(?:['’](?:m|ve|re))?"
    r"(?: (?:am|are|was|have|just|really|also|still|do|don['’]t|not|been))* "
    r"(?:want\w*|need\w*|would|will|shall|should|must|can(?! speak)|can['’]t|cannot|"
    r"could\w*|might|may|"
    r"think|thought|guess|wonder\w*|hope|wish|mean|meant|see|know|understand|agree|said|asked|told|"
    r"forg[eo]t\w*|remember|lost|tried|get|keep|found|feel|did\w*|wrote|to|"
    r"a (?:quick )?(?:question|problem)|no idea|sorry|sure|fine|good|ok|okay|back|here|done|tired|"
    r"hungry|bored|confused|curious|unable|(?!living|working|studying|learning)\w{2,}ing|"
    r"(?:like|love|hate) (?:it|that|this|you))\b|"
    r"^my (?:question|bad|mistake|point|notes|files|reminders|todos?)\b|"
    r"\b(?:error|broken|(?:not|n['’]t) work(?:ing)?$|remind(?:er)?s?)\b|"
    r"^我们?[也还就只是]?(?:想|要|需要|能|可以|该|应该|得|觉得|以为|希望|不?(?:知道|明白|懂)|[在来]?[找问看]|"
    r"忘|刚才|说|有个?问题|没事|[好很]?[累饿困]|的?(?:问题|笔记|待办|文件))|提醒|报错|坏了|不了",
    _FLAGS,
)
# News of the day, which is no fact unless it changes one: "I moved to Oslo today".
_NEWS = re.compile(
    r"\b(?:today|tonight|tomorrow|yesterday|right now|this (?:morning|afternoon|evening|week))\b|"
    r"^i(?: have|['’]ve)? (?:just|went|had|ate|saw|finished)\b|^i have an? \w+ at \d|"
    r"[今明昨][天晚早]|刚刚|马上|[等一]会|吧$|^我们?(?:去|先|[吃睡走到回做写]).*了$",
    _FLAGS,
)
_FORGET = re.compile(
    r"(?:i want you to |now )?(?:forget|stop remembering|(?:don['’]t|do not) remember)\b"
    r"(?: about\b)?(.*)|"
    r"(?:delete|erase|clear|remove|wipe) (.*?)(?:from )?(?:your |my |the )?memor(?:y|ies)(.*)|"
    r"你?(?:忘掉|忘[记了](?!.*了$)|别再?记着?|不要再?记[住着]?)(.*)|把(.*?)都?给?忘[掉记了].{0,2}|(?:清空|清除|删除)(.*)记忆",
    _FLAGS | re.S,
)
_DELETE = re.compile(
    r"(?:delete|erase|remove) ((?:my|the facts?|what|where) .+)|(?:删[除掉]|清除)((?:关于)?我.+)|"
    r"把((?:关于)?我.+?)都?给?(?:删[除掉了]|清除)吧?",
    _FLAGS,
)
_LIST = re.compile(
    r"(?:what (?:do you|have you) (?:know|remember(?:ed)?)(?: about me| of me| so far)?|"
    r"what(?: \w+)? (?:do|have) you (?:\w+ ){1,2}(?:about|on) me|"
    r"what have i told you(?: about (?:me|myself))?|tell me about myself|"
    r"(?:list|show|tell)(?: me)?(?: all)?(?: (?:my|your|the))? "
    r"(?:memory|memories|facts|(?:what|everything) you (?:know|remember))(?: about me)?|"
    r"(?:关于我，?)?你都?还?(?:记得|记住了?|知道|了解)(?:关于)?我?的?(?:些?什么|哪些|多少)(?:事情?|信息)?|"
    r"(?:列出|显示|查看|看看)(?:所有|你的|我的)*(?:记忆|你?记住的.{0,4}))[\s.?!。？！]*",
    _FLAGS,
)
SELF = pattern("i|me|my|mine|myself|we|our", "我")
_COURTESY = pattern("(?:tell|show|give|remind) me", "告诉我|帮我|给我")


def facts_in(message: str) -> tuple[list[str], bool]:
    """The statements to keep, and whether the message holds anything else to answer."""
    message = _LEAD_IN.sub("", message)
    if (asked := _KEEP.fullmatch(message)) and (
        not message.endswith(("?", "？", "吗")) or " that " in message
    ):
        facts, more = facts_in(asked[1])
        return facts if facts and not more else [_trimmed(asked[1])], False
    facts, more = [], False
    for sentence in _SENTENCES.split(message):
        own = False
        for part in _CLAUSES.split(sentence):
            clause = _LEAD_IN.sub("", part)
            if own and (verb := _NO_SUBJECT.match(clause)):
                clause = f"I {clause}" if verb[1] else f"我{clause}"
            if own := _is_statement(clause):
                facts.append(_trimmed(clause))
            more |= not own and any(map(str.isalnum, clause))
    # Among many other sentences, "I" is likelier a pasted text's than the person's.
    return ([], True) if more and len(message) > MAX_FACT else (facts, more)


def is_question(message: str) -> bool:
    return bool(_QUESTION.search(_LEAD_IN.sub("", message)))


def is_about_self(message: str) -> bool:
    return bool(SELF.search(_COURTESY.sub("", message)))


def wants_list(message: str) -> bool:
    return bool(_LIST.fullmatch(_LEAD_IN.sub("", message)))


def to_forget(message: str) -> str | None:
    """The words for what to forget, which may be none at all. None if that is not what it asks."""
    asked = _FORGET.fullmatch(_trimmed(_LEAD_IN.sub("", message)))
    if not asked or re.search(r"\breminders?\b|提醒|怎么办", message, _FLAGS):
        return None
    return " ".join(filter(None, asked.groups())).strip() or (
        "everything" if re.search("memor|记忆", message, _FLAGS) else ""
    )


def to_delete(message: str) -> str | None:
    """The words of "delete my address", which is for the memory only if it holds such a fact."""
    asked = _DELETE.fullmatch(_trimmed(_LEAD_IN.sub("", message)))
    return asked and (asked[1] or asked[2] or asked[3])


def _is_statement(clause: str) -> bool:
    text = _trimmed(clause)
    if not _OWN.match(text) or _QUESTION.search(clause) or _PASSING.search(text):
        return False
    if _NEWS.search(text) and not meaning(text).topic:
        return False
    owned = text.lower().startswith(("my ", "our "))
    return len(text) <= MAX_FACT and (
        not owned or bool(_HAS_VERB.search(text.split(" ", 2)[2])) or "'s " in text
    )


def _trimmed(text: str) -> str:
    return " ".join(text.split()).rstrip(" .,!?;。，！？；")
