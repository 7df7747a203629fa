"""Translation of the console. The English text is the key into `zh.toml`."""

import re
import tomllib

from toolrouter_web import ROOT

CHINESE: dict[str, str] = tomllib.loads((ROOT / "console/zh.toml").read_text(encoding="utf-8"))
# Error messages arrive already formatted, so a key with `{}` is matched as a pattern. The longest
# keys are the most specific, and are tried first.
_PATTERNS = [
    (re.compile("(.*?)".join(map(re.escape, english.split("{}"))), re.S), CHINESE[english])
    for english in sorted(CHINESE, key=len, reverse=True)
    if "{}" in english
]
_MAX_MATCHED_CHARS = 1000  # The patterns backtrack, which would be slow on a long text.


def in_english(text: str, /, **values: object) -> str:
    return text.format(**values) if values else text


def in_chinese(text: str, /, **values: object) -> str:
    """Translate a label or an error message. A text with no translation stays English."""
    if text not in CHINESE and len(text) <= _MAX_MATCHED_CHARS:
        for pattern, chinese in _PATTERNS:
            if match := pattern.fullmatch(text):
                return chinese.format(*map(in_chinese, match.groups()))
    translated = CHINESE.get(text, text)
    return translated.format(**values) if values else translated
