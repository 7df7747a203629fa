"""Plain requests for the bundled personal tools, which then need no model to be understood."""

import re

from toolrouter import endings
from toolrouter.events import Call, Done, Step
from toolrouter.language import count_tokens
from toolrouter.question import Answerer, Question
from toolrouter.service import Service

_FLAGS = re.I | re.A
_POLITE = r"^\s*(?:(?:hey|ok|please|(?:can|could|would) you|请|麻烦|帮我)[,，]?\s*)*"
_REMINDER = r"(?:\breminders?\b|提醒)"
_CANCEL = re.compile(
    rf"{_POLITE}(?:(?:cancel|delete|remove|clear|drop|forget)\b|取消|删[除掉]|清空).*{_REMINDER}|"
    rf"{_POLITE}把.*提醒.*(?:取消|删)|不用再?提醒我",
    _FLAGS,
)
_LIST = re.compile(
    rf"{_POLITE}(?:list|show|what(?:['’]s| are| is)?|which|any|do i have)"
    rf"(?: (?:me|all|of|my|the|any|next|upcoming|pending))* {_REMINDER}|"
    rf"(?:哪些|什么|列出|查看|看看|显示).{{0,5}}提醒(?!我)|提醒(?:列表|有哪些)|^(?:my |我的)?{_REMINDER}.?$",
    _FLAGS,
)
_SET = re.compile(
    r"\bremind me\b(?! (?:what|where|who|when|how|which|why|of my)\b)|"
    rf"{_POLITE}(?:(?:set|add|create|make)\b.{{0,30}}\breminder\b|remember to\b|"
    r"set an? (?:alarm|timer)\b|don['’]t let me forget\b)|"
    r"提醒(?:一下)?我|点.{0,4}叫我|(?:设置?|定|添加|创建).{0,20}(?:提醒|闹钟)",
    _FLAGS,
)
_ABOUT_HOW = re.compile(r"^\s*(?:how|why)\b|怎么|如何|为什么", _FLAGS)
_URL = re.compile(r"https?://[^\s<>\"，。；？！、）\u4e00-\u9fff]+", re.I)
_WEB = re.compile(
    rf"{_POLITE}(?:(?:search|look up)(?: on)? (?:the web|the internet|online)(?: for)?|"
    r"web search(?: for)?|google|(?:上网|在?网上)(?:搜索?|查查?|找找?)(?:一下)?)[:：]?\s*(.+)",
    _FLAGS,
)
_RUN = re.compile(
    rf"{_POLITE}(?:(?:run|execute)(?: the command)?\s|(?:运行|执行)(?:一下|命令)*)(.+)", _FLAGS
)
_OPENING = re.compile(
    r"\b(?:read|open|show|cat|print|summari[sz]e|says?|in|file)\b|打开|读|显示|看|总结|里|文件",
    _FLAGS,
)
_VERBS = re.compile(r"^(?:请|帮我|给我|打开|读取?|显示|查?看看?|总结|一下|文件)+")
_PATH = re.compile(
    r"""["“`]([^"”`\n]{1,200}\.[a-z]\w{0,7})["”`]|"""
    r"((?<![^\s\u4e00-\u9fff])(?:~|\.\.?)?/[^\s，。？]+|(?<!\S)\.[a-z][\w./-]*|"
    r"(?<![^\s，：])[^\s，。：？\"“`]{1,200}\.(?!com|org|net|io|cn)[a-z][a-z0-9]{1,7}(?![a-z0-9]))",
    re.I,
)
_NOTES = re.compile(
    r"\btodos?\b|\bto-dos?\b|\b(?:my|the) (?:notes|files|folder)\b|\b(?:which|what) (?:files?|notes?)\b|"
    r"待办|(?:笔记|文件夹?)[里中]|我的笔记|哪[个些](?:文件|笔记)",
    _FLAGS,
)
_ANSWERS_WHEN = re.compile(
    r"\d|\b(?:[ap]\.?m|at|in|noon|midnight|morning|afternoon|evening|tonight|tomorrow|o'clock)\b|"
    r"[点午晚早]|后",
    _FLAGS,
)
_ASKS = re.compile(r"^\s*(?:wh\w+|how|i|my)\b|[?？]|什么|我", _FLAGS)
_WAITING = "unset_reminder"  # In the conversation's notes: a request that lacked a clear time.


class Errands:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._named = set(service.settings.tools)

    async def answer(self, question: Question, inner: Answerer) -> Done:
        if not question.owner:
            return await inner(question)
        waiting = question.notes.pop(_WAITING, "")
        if call := self._plain_call(question.text, waiting):
            step = await self._run(call, question)
            question.emit(step)
            return self._refused(step, question) or await self._go_on(step, question, inner)

        done = await inner(question)
        if done.kind != "declined":
            return done
        for step in reversed(question.steps):  # Why it failed says more than "I found nothing".
            tool = self._service.registry.tools.get(step.tool)
            if tool and tool.personal and (refused := self._refused(step, question)):
                return refused
        # The person's notes are to them what the pages are to a site: the place to look last.
        if "search_files" in self._named and all(s.tool != "search_files" for s in question.steps):
            step = await self._run(Call("search_files", {"query": question.text}), question)
            if step.found and step.result.refs and not step.result.final:
                question.emit(step)
                return await self._go_on(step, question, self._service.loop.answer)
        return done

    def _plain_call(self, text: str, waiting: str) -> Call | None:
        named = self._named
        if "reminders" in named and (call := _reminder_call(text, waiting)):
            return call
        if "run_command" in named:
            asked = _RUN.match(text)
            command = (asked[1] if asked else text).strip().rstrip("?。？").strip("` ")
            allowed = self._service.settings.allowed_commands
            if command in allowed or (asked and not command.startswith(("a ", "me ", "the "))):
                return Call("run_command", {"command": command})
        if url := _URL.search(text):
            address = url[0].rstrip(".,;:!?)'")
            return Call("fetch_page", {"url": address}) if "fetch_page" in named else None
        if "web_search" in named and (asked := _WEB.match(text)):
            return Call("web_search", {"query": asked[1].strip("?？。. ")})
        if "read_file" in named and _OPENING.search(text) and (path := _PATH.search(text)):
            return Call("read_file", {"path": path[1] or _VERBS.sub("", path[2]).rstrip(".?!,")})
        if "search_files" in named and _NOTES.search(text):
            return Call("search_files", {"query": text})
        return None

    async def _run(self, call: Call, question: Question) -> Step:
        began = question.seconds_left
        step = await self._service.registry.run(call, question)
        question.note("tool", tool=step.tool, ok=step.ok, seconds=began - question.seconds_left)
        return step

    def _refused(self, step: Step, question: Question) -> Done | None:
        if step.ok:
            return None
        if step.tool == "set_reminder":
            question.notes[_WAITING] = str(step.args.get("request", ""))[:1000]
        return Done(step.result.text, "clarify")

    async def _go_on(self, step: Step, question: Question, inner: Answerer) -> Done:
        if not step.found:
            return endings.declined(question)
        if step.result.final:
            return endings.quoted([step])
        if self._service.settings.rounds <= 2:  # It has run, so the loop goes straight to writing.
            question.planned = [Call(step.tool, step.args)]
        return await inner(question)


def _reminder_call(text: str, waiting: str) -> Call | None:
    line = " ".join(text.split())
    if _ABOUT_HOW.match(line):
        return None
    if _CANCEL.search(line):
        return Call("cancel_reminder", {"which": line})
    if _LIST.search(line):
        return Call("list_reminders", {})
    if _SET.search(line):
        return Call("set_reminder", {"request": line})
    if (
        waiting
        and count_tokens(line) <= 12
        and _ANSWERS_WHEN.search(line)
        and not _ASKS.search(line)
    ):
        reply = f"at {line}" if line.isdecimal() else line
        return Call("set_reminder", {"request": f"{waiting}\n{reply}"})
    return None
