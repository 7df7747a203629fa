"""Reading and searching the text files in the allowed folders."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from toolrouter import Context, Result, ToolError, tool
from toolrouter_tools.folders import File, Folders
from toolrouter_tools.keywords import keywords

_SHOWN = 3500  # Characters of a file, or of matching lines.
_READ = 900  # Characters of matching lines for a model, which reads slowly.
_SEARCH_SECONDS = 8
_TASK_MARK = re.compile(
    r"\b(?:TODO|FIXME)\b|(?i:\bto-?do\s*[:：])|^\s*[-*+] \[ \]|待办\s*[:：]", re.A
)
_TASK_TITLE = re.compile(r"\bto-?dos?\b|\bto do(?: list)?\W*$|\btasks\b|待办", re.I | re.A)
_TASKS = re.compile(r"\bto[- ]?dos?\b(?: list)?|\btasks\b|待办(?:事项)?", re.I | re.A)
_DONE = re.compile(r"\s*(?:[-*+] \[[xX]\]|[-*+]? ?~~|[-=]{3,})")
_HEADING = re.compile(r"#{1,6} |\W*(?:to-?dos?|待办(?:事项)?)\W*$|\w.{0,40}[:：]\s*$", re.I)
_WRAPPED = re.compile(r"(?=.{60}|.{25}[\u4e00-\u9fff]).*[^.!?。！？|]$")
_ITEM = re.compile(r"[-*+|>] |\d+[.)] ")


@dataclass
class _Line:
    file: File
    number: int
    heading: str
    text: str
    under: str = ""  # The heading, where the line alone would not show why it matched.


@tool(
    personal=True,
    untrusted=True,
    max_chars=_SHOWN + 500,
    examples=[
        "Read ideas.md",
        "Open the file budget.txt",
        "What does notes/trip.md say?",
        "Show me the contents of recipes.md",
        "Summarise the file meeting.txt",
        "打开 ideas.md",
        "读一下 预算.txt 这个文件",
        "notes/旅行.md 里写了什么？",
        "显示 菜谱.md 的内容",
        "总结一下文件 会议.txt",
    ],
)
def read_file(path: str, context: Context, line: int = 1) -> Result:
    """Read one of the person's text files from a line on, or list a folder."""
    folders = Folders(context)
    file = folders.locate(path)
    if file.path.is_dir():
        return _listing(folders.walk(file.path), context)
    text = "".join(folders.read(file).splitlines(keepends=True)[max(line, 1) - 1 :])
    text = text.replace("\r\n", "\n").rstrip()
    if not text:
        return Result(context.say("files.no_text", name=file.name), [file.ref("")], final=True)
    if len(text) > _SHOWN:
        text = text[:_SHOWN].rpartition("\n")[0] or text[:_SHOWN]
        more = max(line, 1) + text.count("\n") + 1
        text += "\n" + context.say("files.goes_on", line=more)
    return Result(text, [file.ref(text)])


@tool(
    personal=True,
    untrusted=True,
    max_chars=_SHOWN + 500,
    timeout=_SEARCH_SECONDS + 7,
    examples=[
        "What are the TODOs in my notes?",
        "Search my notes for the boiler warranty",
        "Which of my files mention the budget?",
        "What did I write about the trip?",
        "What files are in my folder?",
        "我的笔记里有哪些待办？",
        "在笔记里搜索保修",
        "哪个文件提到了预算？",
        "关于旅行我记了什么？",
        "我的文件夹里有哪些文件？",
    ],
)
def search_files(query: str, context: Context) -> Result:
    """Search the person's notes and files for words, or for open TODOs."""
    folders = Folders(context)
    tasks, words = bool(_TASKS.search(query)), keywords(_TASKS.sub(" ", query))
    if not words and not tasks:
        return _listing(folders.walk(), context)

    until = time.monotonic() + _SEARCH_SECONDS
    lines = _lines(folders, [_TASK_MARK, _TASK_TITLE] if tasks else words, until)
    found = list(filter(_is_task, lines)) if tasks else _best(lines, words)
    if tasks and words:  # Other words narrow the list, unless they were only a way of asking.
        found = _best(iter(found), words) or found
    final = tasks or not found
    result = _report(found, context, _SHOWN if final else _READ)
    if tasks and not found:
        result.text = context.say("files.no_tasks")
    if time.monotonic() > until:
        result.text += "\n" + context.say("files.out_of_time")
    result.final = final
    return result


def _lines(folders: Folders, wanted: list[re.Pattern[str]], until: float) -> Iterator[_Line]:
    """The lines of each file that holds half of the patterns."""
    anywhere = [re.compile(each.pattern, each.flags | re.M) for each in wanted]
    for file in folders.walk():
        if time.monotonic() > until:
            return
        try:
            text = folders.read(file)
        except ToolError:
            continue
        held = sum(bool(each.search(file.name) or each.search(text)) for each in anywhere)
        if held * 2 >= len(wanted):
            yield from _unwrapped(file, text)


def _unwrapped(file: File, text: str) -> list[_Line]:
    """A file's lines under their headings, with those that an editor has wrapped joined again."""
    lines: list[_Line] = []
    heading, goes_on = "", False
    for number, raw in enumerate(text.splitlines(), 1):
        line = raw.strip()
        if not line or _HEADING.match(raw):
            heading, goes_on = line[:200].strip("#:： ") or heading, False
            continue
        fresh = _ITEM.match(line) or _TASK_MARK.match(line)
        if goes_on and not fresh and len(lines[-1].text) < 400:
            lines[-1].text += " " * line[0].isascii() + line
        else:
            lines.append(_Line(file, number, heading, line))
        goes_on = bool(_WRAPPED.match(line))
    return lines


def _is_task(line: _Line) -> bool:
    listed = _TASK_TITLE.search(line.heading) or _TASK_TITLE.search(line.file.path.stem)
    return bool(listed or _TASK_MARK.search(line.text)) and not _DONE.match(line.text)


def _best(lines: Iterator[_Line], words: list[re.Pattern[str]]) -> list[_Line]:
    """The lines that, with their heading and file name, hold most of the words, rare ones first."""
    held = []
    in_file: defaultdict[File, set[re.Pattern[str]]] = defaultdict(set)
    for line in lines:
        own = {word for word in words if word.search(line.text)}
        if every := own | {w for w in words if w.search(f"{line.file.name} {line.heading}")}:
            held.append((line, own, every))
            in_file[line.file] |= every
    counts = Counter(word for _, _, every in held for word in every)
    scored = [
        (len(every) + sum(0.1 / math.log2(1 + counts[word]) for word in own), line)
        for line, own, every in held
        if len(every) * 2 >= len(words)
        # One word of two is chance, unless it is the subject there or the other is nearby.
        and (len(words) != 2 or len(in_file[line.file]) == 2 or every != own)
    ]
    scored.sort(key=lambda pair: -pair[0])
    best = [line for score, line in scored if score > scored[0][0] - 0.9]
    for line in best[:50]:  # In a long line, show the part that matched.
        start = min((m.start() for word in words if (m := word.search(line.text))), default=0)
        line.text = line.text if start < 250 else "…" + line.text[start - 100 :]
        if any(word.search(line.heading) and not word.search(line.text) for word in words):
            line.under = f", {line.heading}"
    return best


def _report(lines: list[_Line], context: Context, room: int) -> Result:
    rows: list[str] = []
    snippets: dict[File, str] = {}
    for line in lines:
        text = re.sub(r"^[-*+] (?:\[ \] )?", "", line.text[:400])
        row = f"- {text} ({line.file.name}:{line.number}{line.under})"
        if sum(map(len, rows)) + len(rows) + len(row) > room:
            rows.append(context.say("files.more", count=len(lines) - len(rows)))
            break
        rows.append(row)
        snippets[line.file] = f"{snippets.get(line.file, '')} {text}".strip()
    return Result("\n".join(rows), [file.ref(text) for file, text in snippets.items()])


def _listing(files: Iterator[File], context: Context) -> Result:
    first = list(islice(files, 61))
    rows = [f"- {file.name}" for file in first[:60]] + ["…"] * (len(first) > 60)
    text = "\n".join(rows) or context.say("files.empty")
    return Result(text, [file.ref("") for file in first[:10]], final=True)
