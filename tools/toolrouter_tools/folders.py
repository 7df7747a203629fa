"""The allowed folders: which files are inside them, and the text of one."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

import chardet

from toolrouter import Context, Ref, ToolError
from toolrouter_tools.bilingual import refusal

MAX_BYTES = 1024 * 1024
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "gb18030", "cp1252"]
_BINARY = re.compile(r"\A%PDF-|[\x00-\x06\x0e-\x19]")


@dataclass(frozen=True)
class File:
    path: Path  # With every link followed.
    name: str  # From the allowed folder down.

    def ref(self, snippet: str) -> Ref:
        return Ref(self.name, self.path.as_uri(), snippet[:200], self.name)


@lru_cache(maxsize=20_000)  # Every search reads every file, and this would be half of its time.
def _encoding(path: Path, *version: int) -> str:
    guess = chardet.detect(path.read_bytes(), max_bytes=MAX_BYTES, include_encodings=ENCODINGS)
    return guess["encoding"] or "utf-8"


class Folders:
    def __init__(self, context: Context) -> None:
        self.roots = [
            Path(each).expanduser().resolve() for each in context.setting("allowed_folders")
        ]
        self._data = Path(context.setting("data")).resolve()
        self._language = context.language

    def locate(self, name: str) -> File:
        """The file or folder that a path means. A bare name is looked for in subfolders too."""
        asked = PurePosixPath(os.path.expanduser(name.strip().replace("\\", "/")))
        if ".." in asked.parts or "\0" in name:
            raise self._outside(name)
        for root in self.roots:
            named_too = asked.parts[:1] == (root.name,)  # As in "notes/todo.md".
            for path in [root / asked, root.parent / asked][: 1 + named_too]:
                # Checked before looking, so that nothing is told about what exists outside.
                file = self._inside(path)
                if file is None:
                    raise self._outside(name)
                if os.path.exists(file.path):
                    return file
        tail = f"/{asked}".casefold()
        alike = [
            file
            for file in self.walk()
            if str(file.path).casefold().endswith((tail, tail + file.path.suffix.casefold()))
        ]
        if len(alike) == 1:
            return alike[0]
        if names := ", ".join(file.name for file in alike[:10]):
            raise refusal(self._language, f"Which one? {names}", f"哪一个？{names}")
        raise refusal(
            self._language,
            f"There is no {name} in the allowed folders.",
            f"允许的文件夹里没有 {name}。",
        )

    def walk(self, top: Path | None = None) -> Iterator[File]:
        """Every file that may be read. Links to folders are not followed, so nothing loops."""
        for root in [top] if top else self.roots:
            for folder, folders, names in os.walk(root):
                folders[:] = sorted(n for n in folders if n[0] != "." and n != "node_modules")
                for name in sorted(names):
                    if file := self._inside(Path(folder, name)):
                        yield file

    def read(self, file: File) -> str:
        try:
            if not file.path.is_file():  # Opening a pipe would wait for ever.
                raise self._not_text(file)
            if (status := file.path.stat()).st_size > MAX_BYTES:
                raise refusal(
                    self._language,
                    f"{file.name} is over 1 MiB, which is too large to read.",
                    f"{file.name} 超过 1 MiB，太大了，无法读取。",
                )
            encoding = _encoding(file.path, status.st_mtime_ns, status.st_size)
            text = file.path.read_bytes().decode(encoding, "replace")
        except OSError as exc:
            raise refusal(
                self._language,
                f"Cannot read {file.name}: {exc.strerror}.",
                f"无法读取 {file.name}：{exc.strerror}。",
            ) from exc
        if _BINARY.search(text):
            raise self._not_text(file)
        return text

    def _inside(self, path: Path) -> File | None:
        real = Path(os.path.realpath(path))
        for root in self.roots:
            if real.is_relative_to(root):
                parts = real.relative_to(root).parts
                # Hidden files hold keys, and so does the service's own folder.
                own = real.is_relative_to(self._data) and not root.is_relative_to(self._data)
                if not own and not any(part.startswith(".") for part in parts):
                    return File(real, "/".join((root.name,) * (len(self.roots) > 1) + parts))
        return None

    def _outside(self, name: str) -> ToolError:
        return refusal(
            self._language,
            f"{name} is hidden or leads outside the allowed folders, so I will not read it.",
            f"{name} 是隐藏文件或指向允许的文件夹之外，不能读取。",
        )

    def _not_text(self, file: File) -> ToolError:
        return refusal(
            self._language, f"{file.name} is not a text file.", f"{file.name} 不是文本文件。"
        )
