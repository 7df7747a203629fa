"""Reading and searching the text files in the allowed folders."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from toolrouter import Context, Result, ToolError, tool
from toolrouter_tools.bilingual import say
from toolrouter_tools.folders import File, Folders
from toolrouter_tools.keywords import keywords

_SHOWN = 3500  # Characters of a file, or of matching lines.
_READ = 900  # Characters of matching lines for a model, which reads slowly.
_SEARCH_SECONDS = 8
_WANTS_TEXT = re.compile(
    r"^\W*(?:please |can you |请|帮我)*(?:read|show|open|cat|print|find|search|grep|list|"
    r"打开|读|显示|查?看|搜|查?找|列出)",
    re.I,
)
_WANTS_MORE = re.compile(r"\b(?:and|then|summar\w+)\b|然后|并|总结|概括", re.I)
_PLACES = re.compile(
    r"\b(?:notes?|files?|folders?|documents?)\b|笔记|文件夹?|文档|目录", re.I | re.A
)
_TASKS = re.compile(
    r"\bto-?dos?\b|\b(?:left|have|need) to do\b|\bto do list\b|\btasks\b|"
    r"待办(?:事项)?|要做的事?|没做完?",
    re.I | re.A,
)
_STILL = re.compile(
    r"\b(?:still|open|left|items?|outstanding|remaining|get)\b|还|清单|列表|中", re.I
)
_TASK_MARK = re.compile(
    r"\b(?:TODO|FIXME)\b|(?i:\bto-?do\s*[:：])|^\s*[-*+] \[ \]|待办\s*[:：]", re.A
)
_TASK_TITLE = re.compile(r"\bto-?dos?\b|\bto do(?: list)?\W*$|\btasks\b|待办", re.I | re.A)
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
    folders, language = Folders(context), context.language
    file = folders.locate(path)
    if file.path.is_dir():
        return _listing(folders.walk(file.path), language)
    text = "".join(folders.read(file).splitlines(keepends=True)[max(line, 1) - 1 :])
    text = text.replace("\r\n", "\n").rstrip()
    if not text:
        empty = say(language, f"{file.name} has no text there.", f"{file.name} 里没有内容。")
        return Result(empty, [file.ref("")], final=True)
    if len(text) > _SHOWN:
        text = text[:_SHOWN].rpartition("\n")[0] or text[:_SHOWN]
        more = max(line, 1) + text.count("\n") + 1
        text += say(language, f"\n(It goes on from line {more}.)", f"\n（第 {more} 行起未显示。）")
    return Result(text, [file.ref(text)], final=_wants_text(context))


@tool(
    personal=True,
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
    folders, language = Folders(context), context.language
    tasks = bool(_TASKS.search(query))
    subject = _PLACES.sub(" ", _STILL.sub(" ", _TASKS.sub(" ", query)) if tasks else query)
    words = keywords(subject)
    if not words and not tasks:
        return _listing(folders.walk(), language)

    until = time.monotonic() + _SEARCH_SECONDS
    lines = _lines(folders, [_TASK_MARK, _TASK_TITLE] if tasks else words, until)
    found = list(filter(_is_task, lines)) if tasks else _best(lines, words)
    if tasks and words:  # Other words narrow the list, unless they were only a way of asking.
        found = _best(iter(found), words) or found
    final = tasks or not found or _wants_text(context)
    result = _report(found, language, _SHOWN if final else _READ)
    if tasks and not found:
        result.text = say(language, "I found no TODOs in your files.", "文件里没有找到待办事项。")
    if time.monotonic() > until:
        result.text += say(
            language,
            "\n(Time ran out before every file was searched. Allow a smaller folder.)",
            "\n（时间用完，还有文件没搜到。请改用小一些的文件夹。）",
        )
    result.final = final
    return result


def _wants_text(context: Context) -> bool:
    """Whether the person asked to see the text, which a model could only garble."""
    return bool(_WANTS_TEXT.match(context.question)) and not _WANTS_MORE.search(context.question)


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


def _report(lines: list[_Line], language: str, room: int) -> Result:
    rows: list[str] = []
    snippets: dict[File, str] = {}
    for line in lines:
        text = re.sub(r"^[-*+] (?:\[ \] )?", "", line.text[:400])
        row = f"- {text} ({line.file.name}:{line.number}{line.under})"
        if sum(map(len, rows)) + len(rows) + len(row) > room:
            more = len(lines) - len(rows)
            rows.append(say(language, f"(And {more} more lines.)", f"（另有 {more} 行。）"))
            break
        rows.append(row)
        snippets[line.file] = f"{snippets.get(line.file, '')} {text}".strip()
    return Result("\n".join(rows), [file.ref(text) for file, text in snippets.items()])


def _listing(files: Iterator[File], language: str) -> Result:
    first = list(islice(files, 61))
    rows = [f"- {file.name}" for file in first[:60]] + ["…"] * (len(first) > 60)
    text = "\n".join(rows) or say(language, "The folder is empty.", "文件夹是空的。")
    return Result(text, [file.ref("") for file in first[:10]], final=True)
