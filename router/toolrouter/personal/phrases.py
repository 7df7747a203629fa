"""Plain requests for the bundled personal tools, which need no model to be understood."""

import re

from toolrouter.config import Settings
from toolrouter.events import Call
from toolrouter.language import count_tokens

_FLAGS = re.I | re.A
_POLITE = r"^\s*(?:(?:hey|ok|please|(?:can|could|would) you|请|麻烦|帮我)[,，]?\s*)*"
_REMINDER = r"(?:\b(?:reminder|alarm|timer)s?\b|提醒|闹钟)"
_DROP = r"(?:(?:cancel|delete|remove|clear|drop|forget|never mind|get rid of)\b|取消|删[除掉]|清空)"
_CANCEL = re.compile(
    rf"{_POLITE}(?:{_DROP}.*{_REMINDER}|把.*{_REMINDER}.*(?:取消|删)|"
    rf"(?:don['’]t|do not|stop) remind|i no longer need.*{_REMINDER})|(?:不用|别)再?提醒我|"
    rf"{_REMINDER}(?:不[要用]了|取消|删[除掉了])[吧了。！]*$",
    _FLAGS,
)
_TAKE_BACK = re.compile(rf"{_POLITE}{_DROP}\s*(?:that|it|它|吧)?[\s.!。！]*$", _FLAGS)
_LIST = re.compile(
    rf"{_POLITE}(?:list|show|wh(?:at|en)(?:['’]s| are| is)?|which|any|do i have)"
    rf"(?: (?:me|all|of|my|the|any|next|upcoming|pending))* {_REMINDER}|"
    r"^what (?:did|have) i .*\bremind me\b|"
    rf"(?:哪些|什么|列出|查看|看看|显示).{{0,5}}提醒(?!我)|提醒(?:列表|有哪些)|"
    rf"^(?:my |我的)?{_REMINDER}.?$",
    _FLAGS,
)
_SET = re.compile(
    r"\bremind me\b(?! (?:what|where|who|when|how|which|why|of my)\b)|\bto be reminded\b|"
    rf"{_POLITE}(?:(?:set|add|create|make|i need|i want)\b.{{0,30}}{_REMINDER}|reminder:|"
    r"remember to\b|don['’]t let me forget\b|(?:wake|ping|notify|alert|nudge) me\b|tell me at \d)|"
    r"提醒(?:一下)?我(?!.*(?:哪[里儿]?|什么|谁)[？?]?$)|[点后].{0,4}(?:叫|喊|通知)我|(?:设置?|定|添加|创建).{0,20}(?:提醒|闹钟)",
    _FLAGS,
)
_ABOUT_HOW = re.compile(r"^\s*(?:how|why)\b|怎么|如何|为什么", _FLAGS)
_ANSWERS_WHEN = re.compile(
    r"\d|\b(?:[ap]\.?m|at|in|on|noon|midnight|morning|afternoon|evening|tonight|tomorrow|\w+day|"
    r"o'clock)\b|[点午晚早后天周号]|星期",
    _FLAGS,
)
_ASKS = re.compile(r"^\s*(?:wh\w+|how|i|my)\b|[?？]|什么|我", _FLAGS)
# Without some such word, a small model's choice of the tool is a slip.
_CUES = {
    "read_file": re.compile(
        r"\b(?:read|open|show|summar|file|note|doc)|\w\.[a-z]|文[件档]|笔记|[开读看]", _FLAGS
    ),
    "fetch_page": re.compile(
        r"\w\.[a-z]|\b(?:page|link|site|result|open)|网[页站]|链接|打开", _FLAGS
    ),
    "set_reminder": re.compile(
        rf"{_REMINDER}|\b(?:remind|forget|me know)|[叫喊]我|告诉我|别忘", _FLAGS
    ),
    "list_reminders": re.compile(rf"{_REMINDER}|\b(?:remind|coming up|schedule)|日程|安排", _FLAGS),
    "cancel_reminder": re.compile(rf"(?=.*{_REMINDER}).*(?:\b{_DROP}|取消|删|不要)", _FLAGS),
}

_URL = re.compile(r"https?://[^\s<>\"，。；？！、）\u4e00-\u9fff]+", re.I)
_WEB = re.compile(
    rf"{_POLITE}(?:(?:search|look up)(?: on)? (?:the web|the internet|online)(?: for)?|"
    r"web search(?: for)?|google\b|(?:上网|在?网上)(?:搜索?|查查?|找找?)(?:一下)?)[:：]?\s*(.+)",
    _FLAGS,
)
_RUN = re.compile(
    rf"{_POLITE}(?:(?:run|execute)(?: the command)?\s|(?:运行|执行)(?:一下|命令)*)(.+)", _FLAGS
)
_OPENING = re.compile(
    r"\b(?:read|open|show|cat|print|summari[sz]e|says?|file|contents?)\b|\bin \S+\.[a-z]|"
    r"打开|读|显示|看|总结|里|文件",
    _FLAGS,
)
_VERBS = re.compile(r"^(?:请|帮我|给我|打开|读取?|显示|查?看看?|总结|一下|文件)+")
_PATH = re.compile(
    r"""["“`]([^"”`\n]{1,200}\.[a-z]\w{0,7})["”`]|"""
    r"((?<![^\s\u4e00-\u9fff])(?:~|\.\.?)?/[^\s，。？]+|(?<!\S)\.[a-z][\w./-]*|"
    r"(?<![^\s，：])[^\s，。：？\"“`]{1,200}\.(?!com|org|net|io|cn)[a-z][a-z0-9]{1,7}(?![a-z0-9])|"
    r"(?:(?<=read the file )|(?<=open the file ))\S+$)",
    re.I,
)
_TASKS = re.compile(r"\bto-?dos?\b|\b(?:my|open) tasks\b|待办", _FLAGS)
_NOTES = re.compile(
    r"\b(?:my|the) (?:notes|files|folder)\b|\b(?:which|what) (?:files?|notes?)\b|"
    r"(?:笔记|文件夹?)[里中]|我的笔记|哪[个些](?:文件|笔记)",
    _FLAGS,
)


def may_want(tool: str, text: str) -> bool:
    return tool not in _CUES or bool(_CUES[tool].search(text))


def reminder_call(text: str, unset: str, just_set: bool) -> Call | None:
    """`unset` is the last request, if it lacked a clear time."""
    line = " ".join(text.split())
    if _ABOUT_HOW.match(line):
        return None
    if just_set and _TAKE_BACK.match(line):
        return Call("cancel_reminder", {"which": "last"})
    if _CANCEL.search(line):
        return Call("cancel_reminder", {"which": line})
    if _LIST.search(line):
        return Call("list_reminders", {})
    if _SET.search(line):
        return Call("set_reminder", {"request": line})
    if unset and count_tokens(line) <= 12 and _ANSWERS_WHEN.search(line) and not _ASKS.search(line):
        reply = f"at {line}" if line.isdecimal() else line
        return Call("set_reminder", {"request": f"{unset}\n{reply}"})
    return None


def other_call(text: str, settings: Settings) -> Call | None:
    """The command, page, search or file that the words ask for, if its tool is on."""
    named = settings.tools
    if "run_command" in named:
        asked = _RUN.match(text)
        command = (asked[1] if asked else text).strip().rstrip("?。？").strip("` ")
        if command in settings.allowed_commands or (
            asked and not command.startswith(("a ", "me ", "the "))
        ):
            return Call("run_command", {"command": command})
    if url := _URL.search(text):
        address = url[0].rstrip(".,;:!?)'")
        return Call("fetch_page", {"url": address}) if "fetch_page" in named else None
    if "web_search" in named and (asked := _WEB.match(text)):
        return Call("web_search", {"query": asked[1].strip("?？。. ")})
    if "search_files" in named and _TASKS.search(_PATH.sub(" ", text)):
        return Call("search_files", {"query": text})
    if "read_file" in named and _OPENING.search(text) and (path := _PATH.search(text)):
        return Call("read_file", {"path": path[1] or _VERBS.sub("", path[2]).rstrip(".?!,")})
    if "search_files" in named and _NOTES.search(text):
        return Call("search_files", {"query": text})
    return None
