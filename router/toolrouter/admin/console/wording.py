"""The console's words in Chinese. English is written where it is used, and is the key."""

import re
import tomllib

from toolrouter_web import ROOT

CHINESE: dict[str, str] = tomllib.loads((ROOT / "console/zh.toml").read_text(encoding="utf-8"))
# Errors arrive as finished English sentences, in which `{}` stands for what varies.
_ERRORS = [
    (re.compile("(.*?)".join(map(re.escape, english.split("{}"))), re.S), chinese)
    for english, chinese in sorted(CHINESE.items(), key=lambda pair: -len(pair[0]))
    if "{}" in english
]
_LONGEST = 1000


def in_english(text: str, /, **values: object) -> str:
    return text.format(**values) if values else text


def in_chinese(text: str, /, **values: object) -> str:
    if text in CHINESE or len(text) > _LONGEST:
        return in_english(CHINESE.get(text, text), **values)
    for pattern, chinese in _ERRORS:
        if match := pattern.fullmatch(text):
            return chinese.format(*map(in_chinese, match.groups()))
    return in_english(text, **values)
