"""Greetings, thanks and "what can you do?", which need neither a tool nor the model."""

import re
from collections.abc import Iterable

from toolrouter.knowledge.words import content_terms, terms
from toolrouter.language import language_of
from toolrouter.registry import SEARCH
from toolrouter.registry.tool import Tool

_SAID = {
    "greeting": "hi | hello | hey there | hiya | howdy | greetings | good morning | good afternoon"
    " | good evening | good day | nice to meet you | anyone there | are you there | yo | "
    "how are you | how are you doing today | how is it going | what's up | how have you been | "
    "你好 | 您好 | 你好呀 | 嗨 | 哈喽 | 早上好 | 下午好 | 晚上好 | 早安 | 在吗 | 有人吗 | 你好吗",
    "thanks": "thanks | thank you | thank you very much | thanks a lot | thanks so much | thx | "
    "many thanks for your help | cheers | I appreciate it | much appreciated | I am grateful | "
    "that was helpful | thanks for the answer | great | perfect | ok | okay | got it | cool | "
    "谢谢 | 谢谢你 | 多谢 | 非常感谢 | 感谢你的帮助 | 谢啦 | 辛苦了 | "
    "好的 | 明白了 | 知道了 | 太好了",
    "farewell": "bye | goodbye | bye for now | see you later | good night | talk to you soon | "
    "have a nice day | take care | that is all | I have to go | it was nice talking to you | "
    "再见 | 拜拜 | 晚安 | 下次见 | 回头聊 | 没有别的问题了",
    "abilities": "what can you do | what can you help me with | how can you help | help | "
    "what can I ask you | who are you | what are you | what is your name | are you a bot | "
    "are you a real person | what kinds of questions can you answer | can you help me | "
    "你能做什么 | 你会做什么 | 你可以帮我做什么 | 你是谁 | 你叫什么名字 | 你有什么功能 | 帮助 | "
    "我可以问你什么 | 你是机器人吗 | 你能干什么 | 介绍一下你自己",
}
EXAMPLES = {topic: said.split(" | ") for topic, said in _SAID.items()}
_VOCABULARY = {term for said in _SAID.values() for term in terms(said)}
_ASKS = re.compile(r"[?？]|\b(?:what|who|when|where|why|which|how)\b|什么|怎么|哪|谁|多少|吗", re.I)
_REPLIES = {
    "greeting": {"en": "Hello! What would you like to know?", "zh": "你好！想了解点什么？"},
    "thanks": {"en": "Glad to help. Ask me anything else.", "zh": "不客气，有问题随时问我。"},
    "farewell": {"en": "Goodbye!", "zh": "再见！"},
    "abilities": {
        "en": "I am this site's automated assistant. I answer from its pages, with sources.",
        "zh": "我是本站的自动助手，会根据站内页面回答问题，并附上来源。",
    },
}
_ALSO = {"en": "You can also ask, for example:", "zh": "你还可以这样问："}


def asks_more(text: str) -> bool:
    """Whether a real question follows the pleasantries."""
    return bool(_ASKS.search(text)) and not _VOCABULARY.issuperset(content_terms(text))


def reply(topic: str, language: str, tools: Iterable[Tool]) -> str:
    text = _REPLIES[topic][language]
    if topic != "abilities":
        return text
    samples = [
        next((q for q in tool.examples if language_of(q) == language), "")
        for tool in tools
        if tool.name != SEARCH
    ]
    lines = [f"- {sample}" for sample in samples if sample][:4]
    return "\n".join([f"{text} {_ALSO[language]}\n", *lines]) if lines else text
