"""Finding and reading files, only ever inside the allowed folders."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from toolrouter import Context, Ref, ToolError, decode
from toolrouter.language.text import has_unspaced_script
from toolrouter_tools.keywords import keywords

_MAX_BYTES = 1024 * 1024
_BINARY = re.compile(r"\A%PDF-|[\x00-\x06\x0e-\x19]")


@dataclass(frozen=True)
class File:
    path: Path  # With symlinks resolved.
    name: str  # Relative to the allowed folder.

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
            candidates = [root / asked]
            if asked.parts[:1] == (root.name,):  # As in "notes/todo.md" for the folder "notes".
                candidates.append(root.parent / asked)
            for path in candidates:
                # Checked first, so that the error does not reveal whether an outside file exists.
                file = self._allowed_file(path)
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
            for folder, subfolders, names in os.walk(root):
                subfolders[:] = sorted(
                    name for name in subfolders if name[0] != "." and name != "node_modules"
                )
                for name in sorted(names):
                    if file := self._allowed_file(Path(folder, name)):
                        yield file

    def read(self, file: File) -> str:
        try:
            if not file.path.is_file():  # Opening a pipe would block forever.
                raise self._refusal("not_text", file.name)
            if file.path.stat().st_size > _MAX_BYTES:
                raise self._refusal("large", file.name)
            text = decode(file.path.read_bytes())
        except OSError as exc:
            raise self._refusal("unreadable", file.name, exc.strerror) from exc
        if _BINARY.search(text):
            raise self._refusal("not_text", file.name)
        return text

    def _allowed_file(self, path: Path) -> File | None:
        real = Path(os.path.realpath(path))
        for root in self.roots:
            if real.is_relative_to(root):
                parts = real.relative_to(root).parts
                # Hidden files and the service's data folder may hold secrets.
                is_data = real.is_relative_to(self._data) and not root.is_relative_to(self._data)
                if not is_data and not any(part.startswith(".") for part in parts):
                    prefix = [root.name] if len(self.roots) > 1 else []
                    return File(real, "/".join([*prefix, *parts]))
        return None

    def _refusal(self, key: str, name: str, why: str | None = None) -> ToolError:
        return ToolError(self._say(f"files.{key}", name=name, why=why))


def _is_named(file: File, name: str) -> bool:
    """Whether the file's path ends in `name`, with or without its extension."""
    path = file.path.as_posix().casefold()
    if path.endswith((f"/{name}", f"/{name}{file.path.suffix.casefold()}")):
        return True
    # Chinese puts no space before a name, so it arrives with the word for "open": "打开家.md".
    lead_in = name.removesuffix(file.path.name.casefold())
    return lead_in != name and has_unspaced_script(lead_in) and not keywords(lead_in)
