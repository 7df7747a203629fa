"""The allowed folders: which files are inside them, and the text of one."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from toolrouter import Context, Ref, ToolError, decode
from toolrouter.language.text import has_characters
from toolrouter_tools.keywords import keywords

MAX_BYTES = 1024 * 1024
_BINARY = re.compile(r"\A%PDF-|[\x00-\x06\x0e-\x19]")


@dataclass(frozen=True)
class File:
    path: Path  # With every link followed.
    name: str  # From the allowed folder down.

    def ref(self, snippet: str) -> Ref:
        return Ref(self.name, self.path.as_uri(), snippet[:200], self.name)


class Folders:
    def __init__(self, context: Context) -> None:
        folders = context.setting("allowed_folders")
        self.roots = [Path(folder).expanduser().resolve() for folder in folders]
        self._data = Path(context.setting("data")).resolve()
        self._say = context.say

    def locate(self, name: str) -> File:
        """The file or folder that a path means. A bare name is looked for in subfolders too."""
        asked = PurePosixPath(os.path.expanduser(name.strip().replace("\\", "/")))
        if ".." in asked.parts or "\0" in name:
            raise self._refusal("outside", name)
        for root in self.roots:
            starts_with_root = asked.parts[:1] == (root.name,)  # As in "notes/todo.md".
            for path in [root / asked, root.parent / asked] if starts_with_root else [root / asked]:
                # Checked before looking, so that nothing is told about what exists outside.
                file = self._inside(path)
                if file is None:
                    raise self._refusal("outside", name)
                if os.path.exists(file.path):
                    return file
        matches = [file for file in self.walk() if _is_named(file, str(asked).casefold())]
        if len(matches) == 1:
            return matches[0]
        if names := ", ".join(file.name for file in matches[:10]):
            raise ToolError(self._say("files.which", names=names))
        raise self._refusal("absent", name)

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
                raise self._refusal("not_text", file.name)
            if file.path.stat().st_size > MAX_BYTES:
                raise self._refusal("large", file.name)
            text = decode(file.path.read_bytes())
        except OSError as exc:
            raise self._refusal("unreadable", file.name, exc.strerror) from exc
        if _BINARY.search(text):
            raise self._refusal("not_text", file.name)
        return text

    def _inside(self, path: Path) -> File | None:
        real = Path(os.path.realpath(path))
        for root in self.roots:
            if real.is_relative_to(root):
                parts = real.relative_to(root).parts
                # Hidden files hold keys, and so does the data folder.
                is_data = real.is_relative_to(self._data) and not root.is_relative_to(self._data)
                if not is_data and not any(part.startswith(".") for part in parts):
                    prefix = [root.name] if len(self.roots) > 1 else []
                    return File(real, "/".join([*prefix, *parts]))
        return None

    def _refusal(self, key: str, name: str, why: str | None = None) -> ToolError:
        return ToolError(self._say(f"files.{key}", name=name, why=why))


def _is_named(file: File, name: str) -> bool:
    path = file.path.as_posix().casefold()
    if path.endswith((f"/{name}", f"/{name}{file.path.suffix.casefold()}")):
        return True
    # Chinese puts no space before a name, so it arrives with the word for "open": "打开家.md".
    lead_in = name.removesuffix(file.path.name.casefold())
    return lead_in != name and has_characters(lead_in) and not keywords(lead_in)
