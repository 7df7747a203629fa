"""Reading and searching the text files in the allowed folders."""

import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from toolrouter import Context, Result, ToolError, tool
from toolrouter_tools.folders import File, Folders
from toolrouter_tools.keywords import keywords

_MAX_CHARS = 3500  # Of a file, or of a list of tasks.
_MAX_CHARS_FOR_MODEL = 900  # Of search results, since a small model reads slowly.
_SEARCH_SECONDS = 8
_MAX_LINE_CHARS = 400
_TASK_MARK = re.compile(
    r"\b(?:TODO|FIXME)\b|(?i:\bto-?do\s*[:：])|^\s*[-*+] \[ \]|待办\s*[:：]", re.A
)
_TASK_TITLE = re.compile(r"\bto-?dos?\b|\bto do(?: list)?\W*$|\btasks\b|待办", re.I | re.A)
_ASKS_FOR_TASKS = re.compile(r"\bto[- ]?dos?\b(?: list)?|\btasks\b|待办(?:事项)?", re.I | re.A)
_DONE = re.compile(r"\s*(?:[-*+] \[[xX]\]|[-*+]? ?~~|[-=]{3,})")
_HEADING = re.compile(r"#{1,6} |\W*(?:to-?dos?|待办(?:事项)?)\W*$|\w.{0,40}[:：]\s*$", re.I)
# A long line with no closing punctuation, which the next line continues.
_WRAPPED = re.compile(r"(?=.{60}|.{25}[\u4e00-\u9fff]).*[^.!?。！？|]$")
_ITEM = re.compile(r"[-*+|>] |\d+[.)] ")
Pattern = re.Pattern[str]


@dataclass
class _Line:
    file: File
    number: int
    heading: str
    text: str


@tool(
    personal=True,
    untrusted=True,
    max_chars=_MAX_CHARS + 500,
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
    """Read one of the user's text files from a line on, or list a folder."""
    folders = Folders(context)
    file = folders.locate(path)
    if file.path.is_dir():
        return _listing(folders.walk(file.path), context)
    line = max(line, 1)
    lines = folders.read(file).splitlines(keepends=True)
    text = "".join(lines[line - 1 :]).replace("\r\n", "\n").rstrip()
    if not text:
        return Result(context.say("files.no_text", name=file.name), [file.ref("")], final=True)
    if len(text) > _MAX_CHARS:
        text = text[:_MAX_CHARS].rpartition("\n")[0] or text[:_MAX_CHARS]
        next_line = line + text.count("\n") + 1
        text += "\n" + context.say("files.goes_on", line=next_line)
    return Result(text, [file.ref(text)])


@tool(
    personal=True,
    untrusted=True,
    max_chars=_MAX_CHARS + 500,
    timeout=_SEARCH_SECONDS + 7,
    examples=[
        "What are the TODOs in my notes?",
        "Search my notes for the boiler warranty",
        "Which of my files mention the budget?",
        "What did I write about the trip?",
        "What files are in my folder?",
        "Is the policy number in my notes?",
        "Which TODOs does ideas.md have?",
        "我的笔记里有哪些待办？",
        "在笔记里搜索保修",
        "哪个文件提到了预算？",
        "关于旅行我记了什么？",
        "我的文件夹里有哪些文件？",
    ],
)
def search_files(query: str, context: Context) -> Result:
    """Search the user's notes and files for words, or for open TODOs."""
    folders = Folders(context)
    wants_tasks = bool(_ASKS_FOR_TASKS.search(query))
    words = keywords(_ASKS_FOR_TASKS.sub(" ", query))
    if not words and not wants_tasks:
        return _listing(folders.walk(), context)

    deadline = time.monotonic() + _SEARCH_SECONDS
    if wants_tasks:
        lines = _candidate_lines(folders, [_TASK_MARK, _TASK_TITLE], deadline)
        tasks = list(filter(_is_task, lines))
        # Other words narrow the list, unless no task has them.
        matching = _best_lines(tasks, words)
        result = _report(matching or tasks, words if matching else [], context, _MAX_CHARS)
        result.text = result.text or context.say("files.no_tasks")
        result.final = True
    else:
        matching = _best_lines(_candidate_lines(folders, words, deadline), words)
        result = _report(matching, words, context, _MAX_CHARS_FOR_MODEL)
        result.final = not matching
    if time.monotonic() > deadline:
        result.text += "\n" + context.say("files.out_of_time")
    return result


def _candidate_lines(folders: Folders, patterns: list[Pattern], deadline: float) -> Iterator[_Line]:
    """The lines of each file in which at least half of the patterns match."""
    multiline = [re.compile(pattern.pattern, pattern.flags | re.M) for pattern in patterns]
    for file in folders.walk():
        if time.monotonic() > deadline:
            return
        try:
            text = folders.read(file)
        except ToolError:
            continue
        if len(_found_in(f"{file.name}\n{text}", multiline)) * 2 >= len(patterns):
            yield from _logical_lines(file, text)


def _logical_lines(file: File, text: str) -> list[_Line]:
    """A file's lines under their headings. Lines that an editor wrapped are joined again."""
    lines: list[_Line] = []
    heading, is_wrapped = "", False
    for number, raw in enumerate(text.splitlines(), 1):
        line = raw.strip()
        if not line or _HEADING.match(raw):
            heading, is_wrapped = line[:200].strip("#:： ") or heading, False
            continue
        starts_item = _ITEM.match(line) or _TASK_MARK.match(line)
        if is_wrapped and not starts_item and len(lines[-1].text) < _MAX_LINE_CHARS:
            lines[-1].text += f" {line}" if line[0].isascii() else line
        else:
            lines.append(_Line(file, number, heading, line))
        is_wrapped = bool(_WRAPPED.match(line))
    return lines


def _is_task(line: _Line) -> bool:
    in_task_list = _TASK_TITLE.search(line.heading) or _TASK_TITLE.search(line.file.path.stem)
    return bool(in_task_list or _TASK_MARK.search(line.text)) and not _DONE.match(line.text)


def _found_in(text: str, patterns: list[Pattern]) -> set[Pattern]:
    return {pattern for pattern in patterns if pattern.search(text)}


def _best_lines(lines: Iterable[_Line], words: list[Pattern]) -> list[_Line]:
    """The lines that match the most words, those with rarer words first.

    A line's context is the line itself, its heading and its file's name.
    """
    matches = []
    in_file: defaultdict[File, set[Pattern]] = defaultdict(set)
    for line in lines:
        if in_context := _found_in(f"{line.file.name}\n{line.heading}\n{line.text}", words):
            matches.append((line, _found_in(line.text, words), in_context))
            in_file[line.file] |= in_context
    frequency = Counter(word for _, _, in_context in matches for word in in_context)
    scored = []
    for line, in_text, in_context in matches:
        # One word of two may be chance, unless it is in a title or the file has the other too.
        is_chance = len(words) == 2 and len(in_file[line.file]) < 2 and in_context == in_text
        if len(in_context) * 2 >= len(words) and not is_chance:
            idf = sum(0.1 / math.log2(1 + frequency[word]) for word in in_text)
            scored.append((len(in_context) + idf, line))
    scored.sort(key=lambda pair: -pair[0])
    return [line for score, line in scored if score > scored[0][0] - 0.9]


def _report(lines: list[_Line], words: list[Pattern], context: Context, max_chars: int) -> Result:
    """List as many lines as fit, each with its file and line number."""
    rows: list[str] = []
    snippets: dict[File, str] = {}
    for line in lines:
        excerpt = _excerpt(line.text, words)
        location = f"{line.file.name}:{line.number}"
        if _found_in(line.heading, words) - _found_in(excerpt, words):
            location += f", {line.heading}"  # The line alone would not show why it matched.
        text = re.sub(r"^[-*+] (?:\[ \] )?", "", excerpt[:_MAX_LINE_CHARS])
        row = f"- {text} ({location})"
        if len("\n".join([*rows, row])) > max_chars:
            rows.append(context.say("files.more", count=len(lines) - len(rows)))
            break
        rows.append(row)
        snippets[line.file] = f"{snippets.get(line.file, '')} {text}".strip()
    return Result("\n".join(rows), [file.ref(text) for file, text in snippets.items()])


def _excerpt(text: str, words: list[Pattern]) -> str:
    """The text from shortly before its first match, if that is far in."""
    start = min((match.start() for word in words if (match := word.search(text))), default=0)
    return text if start < 250 else "…" + text[start - 100 :]


def _listing(files: Iterator[File], context: Context) -> Result:
    first = list(islice(files, 60))
    text = "\n".join(f"- {file.name}" for file in first) or context.say("files.empty")
    if next(files, None):
        text += "\n…"
    return Result(text, [file.ref("") for file in first[:10]], final=True)
