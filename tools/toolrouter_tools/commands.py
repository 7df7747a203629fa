"""Running a command that the owner has allowed, with no shell."""

import asyncio
import os
import re
import shlex
import signal
from contextlib import suppress
from pathlib import Path

from toolrouter import Context, Result, ToolError, tool

_MAX_BYTES = 4000
# A `*` in an allowed command matches no control character and no shell metacharacter.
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
    argv = await asyncio.to_thread(_allowed_argv, command, allowed, folder)
    if not argv:
        raise ToolError(say("commands.not_allowed", command=command, allowed=", ".join(allowed)))
    seconds = context.setting("command_timeout")
    try:
        async with asyncio.timeout(seconds):
            status, output = await _run(argv, folder)
    except TimeoutError:
        raise ToolError(say("commands.stopped", command=command, seconds=f"{seconds:g}")) from None
    except OSError as exc:
        raise ToolError(say("commands.unstarted", program=argv[0], why=exc.strerror)) from exc

    text = output[:_MAX_BYTES].decode(errors="replace").rstrip()
    if status:
        raise ToolError(say("commands.failed", command=command, status=status, output=text))
    if not text:
        return Result(say("commands.silent"), final=True)
    # The fence must be longer than any run of backticks in the output.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    note = "\n" + say("commands.cut") if len(output) > _MAX_BYTES else ""
    return Result(f"{fence}\n{text}\n{fence}{note}", final=True)


def _allowed_argv(command: str, allowed: list[str], folder: str) -> list[str]:
    """Split a command into its arguments. Empty unless an allowed pattern matches them all."""
    with suppress(ValueError):  # An unclosed quote.
        argv = shlex.split(command)
        for pattern in map(shlex.split, allowed):
            if len(pattern) == len(argv) and all(
                _matches(argument, wanted, folder)
                for argument, wanted in zip(argv, pattern, strict=True)
            ):
                return argv
    return []


def _matches(argument: str, pattern: str, folder: str) -> bool:
    if "*" not in pattern:
        return argument == pattern
    prefix, _, suffix = pattern.partition("*")
    if not re.fullmatch(re.escape(prefix) + _WILDCARD + re.escape(suffix), argument):
        return False
    if not prefix and argument.startswith(("-", "+", "@", "~")):  # It could be read as an option.
        return False
    # The program may use it as a path, so it must stay in the working folder, as with
    # `--file=*`, or in the folder that the pattern names, as with `logs/*`.
    if prefix.endswith("="):
        return _is_visible_inside(argument.removeprefix(prefix), "", folder)
    return _is_visible_inside(argument, os.path.dirname(prefix), folder)


def _is_visible_inside(path: str, root: str, folder: str) -> bool:
    """Whether `path` is under `root` and is not hidden. Both are relative to `folder`."""
    real_root = Path(os.path.realpath(Path(folder, root)))
    real_path = Path(os.path.realpath(Path(folder, path)))
    return (
        ".." not in Path(path).parts
        and real_path.is_relative_to(real_root)
        and not any(part.startswith(".") for part in real_path.relative_to(real_root).parts)
    )


async def _run(argv: list[str], folder: str) -> tuple[int, bytes]:
    """Return the exit status and output. A command that exceeds the output limit is killed."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("TOOLROUTER_")
    }
    process = await asyncio.create_subprocess_exec(
        *argv,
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
                os.killpg(process.pid, signal.SIGKILL)  # Kills its children too.
            else:
                process.kill()
        with suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(), 1)
