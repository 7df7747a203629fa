"""Running a command that the owner has allowed, with no shell."""

import asyncio
import os
import re
import shlex
import signal
from contextlib import suppress
from itertools import repeat
from pathlib import Path

from toolrouter import Context, Result, ToolError, tool

_MAX_BYTES = 4000
# What a `*` may stand for: no option, and nothing that a shell would have acted on.
_WILDCARD = r"[^\x00-\x1f;|&<>`$]*"


@tool(
    personal=True,
    untrusted=True,
    sensitive=True,
    timeout=65,
    max_chars=_MAX_BYTES + 500,
    examples=[
        "Run git status",
        "Run the command df -h",
        "Execute date",
        "Execute the command uptime",
        "How much disk space is left on this computer?",
        "Are there uncommitted changes on this computer?",
        "运行 git status",
        "执行 df -h",
        "运行 uptime",
        "执行 date",
        "这台电脑还剩多少磁盘空间？",
        "电脑上有没有未提交的修改？",
    ],
)
async def run_command(command: str, context: Context) -> Result:
    """Run a read-only command on this computer. / 在这台电脑上运行只读命令。"""
    say, allowed = context.say, context.setting("allowed_commands")
    folder = os.path.expanduser(next(iter(context.setting("allowed_folders")), "."))  # noqa: ASYNC240
    words = await asyncio.to_thread(_allowed_words, command, allowed, folder)
    if not words:
        raise ToolError(say("commands.not_allowed", command=command, allowed=", ".join(allowed)))
    seconds = context.setting("command_timeout")
    try:
        async with asyncio.timeout(seconds):
            status, output = await _run(words, folder)
    except TimeoutError:
        raise ToolError(say("commands.stopped", command=command, seconds=f"{seconds:g}")) from None
    except OSError as exc:
        raise ToolError(say("commands.unstarted", program=words[0], why=exc.strerror)) from exc

    text = output[:_MAX_BYTES].decode(errors="replace").rstrip()
    if status:
        raise ToolError(say("commands.failed", command=command, status=status, output=text))
    if not text:
        return Result(say("commands.silent"), final=True)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    note = "\n" + say("commands.cut") if len(output) > _MAX_BYTES else ""
    return Result(f"{fence}\n{text}\n{fence}{note}", final=True)


def _allowed_words(command: str, allowed: list[str], folder: str) -> list[str]:
    """The command's arguments if some pattern matches every one of them, or else none."""
    with suppress(ValueError):  # A quote is left open.
        words = shlex.split(command)
        for pattern in map(shlex.split, allowed):
            if len(pattern) == len(words) and all(map(_matches, words, pattern, repeat(folder))):
                return words
    return []


def _matches(word: str, pattern_word: str, folder: str) -> bool:
    if "*" not in pattern_word:
        return word == pattern_word
    before, _, after = pattern_word.partition("*")
    if not re.fullmatch(re.escape(before) + _WILDCARD + re.escape(after), word):
        return False
    if not before and word.startswith(("-", "+", "@", "~")):
        return False
    # The program may take it as a path, so it must stay in the pattern's folder or the working one.
    value = word.removeprefix(before) if before.endswith("=") else word
    root = Path(os.path.realpath(Path(folder, "" if value != word else os.path.dirname(before))))
    real = Path(os.path.realpath(Path(folder, value)))
    return (
        ".." not in Path(value).parts
        and real.is_relative_to(root)
        and not any(part.startswith(".") for part in real.relative_to(root).parts)
    )


async def _run(words: list[str], folder: str) -> tuple[int, bytes]:
    """The exit status and the output. A command that prints past the cap is stopped there."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TOOLROUTER_")}
    process = await asyncio.create_subprocess_exec(
        *words,
        cwd=folder,
        # Otherwise `git status` writes to the repository's index.
        env=environment | {"GIT_OPTIONAL_LOCKS": "0", "NO_COLOR": "1"},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    try:
        return 0, await process.stdout.readexactly(_MAX_BYTES + 1)
    except asyncio.IncompleteReadError as ended:
        return await process.wait(), ended.partial
    finally:
        with suppress(ProcessLookupError, PermissionError):
            if os.name == "posix":
                os.killpg(process.pid, signal.SIGKILL)  # Its children go with it.
            else:
                process.kill()
        with suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(), 1)
