"""Other files, or parts of them, that a page's generator would put into it."""

import os
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from toolrouter.ingest import front_matter
from toolrouter.ingest.dialects import CODE
from toolrouter.ingest.formats import to_text
from toolrouter.ingest.outcomes import Unreadable

_START = r"^(?P<indent>[ \t]*)"
_OPTIONS = r"(?P<part>(?:\n[ \t]*:[\w-]+:.*)*)"
# Each names a `file`, and perhaps a `part` of it. With a group `listing`, it is shown as code.
_IN_PROSE = {
    "VitePress": r"<!--\s*@include:\s*(?P<file>[^\s#{]+?)(?P<part>[#{]\S*?)?\s*-->",
    "VitePress's code": _START
    + r"(?P<listing><<<) *(?P<file>[^\s#{]+)(?P<part>#[\w-]+)?(?:\{.*\})?(?P<label> \[.*\])?",
    "Liquid and Jinja": r"(?<!\{)\{%-? *include(?:_relative|-markdown)? +"
    r"""["']?(?P<file>[^\s"'%]+)["']?"""
    r"(?P<arguments>[^{}]*)%\}",
    "Hugo": r"""\{\{[<%] *(?:include|readfile) +(?:\w+=)?"(?P<file>[^"]+)"[^{}]*\}\}""",
    "MyST": _START + rf"```\{{(?P<listing>literal)?include\}} *(?P<file>.+){_OPTIONS}\s*```",
    "Sphinx": _START + rf"\.\. (?P<listing>literal)?include:: *(?P<file>.+){_OPTIONS}",
}
_ANYWHERE = {
    "MkDocs": _START + r'-+8<-+ +"(?P<file>[^":\n]+)(?P<part>:[^"\n]*)?"',
    "mdBook": r"(?<!\\)\{\{ *#(?:rustdoc_)?include +(?P<file>[^\s:{}]+)(?P<lines>:[^\s{}]*)? *\}\}",
}
_IMPORT = re.compile(r"""(?m)^import +([A-Z]\w*) +from +["']([^"'\n]+\.mdx?)["']""")
_SIGN = re.compile(r"include|readfile|<<<|8<-|\.mdx?[\"']")
_MARKER = re.compile(r"(?m)^.*(?:-8<- \[(?:start|end):|\W#(?:end)?region\b|ANCHOR(?:_END)?:).*\n")
_REGIONS = (
    ("#region {}", "#endregion {}"),
    ("[start:{}]", "[end:{}]"),
    ("ANCHOR: {}\n", "ANCHOR_END: {}"),
)
_MOST_FILES, _MOST_CHARACTERS = 300, 20_000_000


@dataclass
class Includes:
    """Those of one page."""

    is_concealed: Callable[[Path], bool]
    bases: list[Path]  # Where a file is sought, after the including file's own folder.
    content_type: str = ""
    warnings: list[str] = field(default_factory=list)
    _files: int = 0
    _characters: int = 0

    def resolve(self, text: str, chain: tuple[Path, ...]) -> str:
        """`chain` holds the files that lead to the text, the page first."""
        if not _SIGN.search(text):
            return text
        imports = _IMPORT.findall(text) if chain[-1].suffix != ".rst" else []
        components = {
            rf"(?P<indent>^[ \t]*)?<{name}(?:\s[^<>]*)?/>": file for name, file in imports[:100]
        }
        # One pass over the text for each syntax, so an included file must not be passed over twice.
        pieces: list[str] = []

        def held(found: re.Match[str], file: str = "") -> str:
            if found.groupdict().get("code"):
                return found[0]
            pieces.append(self._included(found.groupdict(""), file or found["file"], chain))
            return f"\0{len(pieces) - 1}\0"

        for pattern in _ANYWHERE.values():
            text = re.sub(f"(?m){pattern}", held, text)
        for pattern, file in (dict.fromkeys(_IN_PROSE.values(), "") | components).items():
            text = re.sub(f"(?m){pattern}|{CODE}", partial(held, file=file), text)
        return re.sub("\0(\\d+)\0", lambda found: pieces[int(found[1])], text)

    def _included(self, tag: dict[str, str], name: str, chain: tuple[Path, ...]) -> str:
        try:
            file = self._find(name.strip(), chain)
            lines = re.sub(r"^:\d+$", r"\g<0>\g<0>", tag.get("lines", ""))  # One number, one line.
            selector = lines + tag.get("part", "") + tag.get("arguments", "")
            text = _part(to_text(file.read_bytes(), self.content_type), selector)
        except (Unreadable, OSError, ValueError) as exc:
            self.warnings.append(
                f"It includes {name[:200]}, which {getattr(exc, 'strerror', exc)}."
            )
            return ""
        if tag.get("listing") and chain[-1].suffix == ".rst":
            text = f".. code-block:: {file.suffix[1:]}\n\n{textwrap.indent(text, '   ')}\n"
        elif tag.get("listing"):
            text = f"````{file.suffix[1:]}{tag.get('label', '')}\n{text.rstrip()}\n````"
        else:
            if file.suffix in (".md", ".mdx", ".markdown", ".html"):
                text = front_matter.split(text)[1]
            text = self.resolve(text.strip("\n"), (*chain, file))
        for key, value in re.findall(r'(\w+)="([^"]*)"', tag.get("arguments", "")):
            text = value.join(re.split(rf"\{{\{{ *include\.{key}\b[^{{}}]*\}}\}}", text))
        return textwrap.indent(text, tag.get("indent", ""))

    def _find(self, name: str, chain: tuple[Path, ...]) -> Path:
        relative = re.sub(r"^(?:@\w*)?/+", "", name)
        bases = self.bases if relative != name else [chain[-1].parent, *self.bases]
        places = (Path(os.path.realpath(base / relative)) for base in bases)
        if (file := next((each for each in places if each.is_file()), None)) is None:
            raise Unreadable("does not exist")
        if self.is_concealed(file):
            raise Unreadable("is hidden, is ignored by git or lies outside the source")
        if file in chain:
            raise Unreadable("includes itself")
        self._files += 1
        self._characters += file.stat().st_size
        if self._files > _MOST_FILES or self._characters > _MOST_CHARACTERS or len(chain) > 20:
            raise Unreadable("is more than one page may include")
        return file


def _part(text: str, selector: str) -> str:
    """If the part is not found, the rest of the file may not be meant for visitors."""
    options = dict(re.findall(r"(?m)^[ \t]*:([\w-]+): *(.*)", selector))
    options |= dict(re.findall(r'(start|end)="([^"]*)"', selector))
    start = options.get("start-after") or options.get("start")
    end = options.get("end-before") or options.get("end")
    if named := re.match(r"[#:]([A-Za-z][\w-]*)", selector):
        pairs = [(first.format(named[1]), last.format(named[1])) for first, last in _REGIONS]
        start, end = next((pair for pair in pairs if pair[0] in text), pairs[0])
    elif span := re.fullmatch(r"[{:]?(\d*)[,:-]?(\d*)\}?", options.get("lines", selector or "?")):
        text = "".join(
            text.splitlines(True)[int(span[1] or 1) - 1 : int(span[2] or _MOST_CHARACTERS)]
        )
    elif options.keys() & {"pyobject", "lines", "start-at", "end-at", "start-line", "end-line"}:
        raise Unreadable("is cut in a way that is not understood")
    if any(mark and mark not in text for mark in (start, end)):
        raise Unreadable("lacks the part that is named")
    text = text[text.index(start) :].partition("\n")[2] if start else text
    return _MARKER.sub("", text.partition(end)[0].rpartition("\n")[0] if end else text)
