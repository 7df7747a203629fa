"""Expanding the include directives of site generators, such as `{% include %}`."""

import os
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from toolrouter.ingest.formats import front_matter
from toolrouter.ingest.formats.dialects import CODE
from toolrouter.ingest.formats.reader import to_text
from toolrouter.ingest.outcomes import Unreadable

_INDENT = r"^(?P<indent>[ \t]*)"
_OPTIONS = r"(?P<part>(?:\n[ \t]*:[\w-]+:.*)*)"
# Each pattern captures the `file`, and may capture the `part` of it to include. If `listing`
# matches, the file is shown as a code block. These syntaxes are not expanded inside code.
_OUTSIDE_CODE = {
    "VitePress": r"<!--\s*@include:\s*(?P<file>[^\s#{]+?)(?P<part>[#{]\S*?)?\s*-->",
    "VitePress's code": _INDENT
    + r"(?P<listing><<<) *(?P<file>[^\s#{]+)(?P<part>#[\w-]+)?(?:\{.*\})?(?P<label> \[.*\])?",
    "Liquid and Jinja": r"(?<!\{)\{%-? *include(?:_relative|-markdown)? +"
    r"""["']?(?P<file>[^\s"'%]+)["']?"""
    r"(?P<arguments>[^{}]*)%\}",
    "Hugo": r"""\{\{[<%] *(?:include|readfile) +(?:\w+=)?"(?P<file>[^"]+)"[^{}]*\}\}""",
    "MyST": _INDENT + rf"```\{{(?P<listing>literal)?include\}} *(?P<file>.+){_OPTIONS}\s*```",
    "Sphinx": _INDENT + rf"\.\. (?P<listing>literal)?include:: *(?P<file>.+){_OPTIONS}",
}
# These are expanded inside code blocks too.
_ANYWHERE = {
    "MkDocs": _INDENT + r'-+8<-+ +"(?P<file>[^":\n]+)(?P<part>:[^"\n]*)?"',
    "mdBook": r"(?<!\\)\{\{ *#(?:rustdoc_)?include +(?P<file>[^\s:{}]+)(?P<lines>:[^\s{}]*)? *\}\}",
}
_IMPORT = re.compile(r"""(?m)^import +([A-Z]\w*) +from +["']([^"'\n]+\.mdx?)["']""")
_MAY_INCLUDE = re.compile(r"include|readfile|<<<|8<-|\.mdx?[\"']")
_REGION_MARKER = re.compile(
    r"(?m)^.*(?:-8<- \[(?:start|end):|\W#(?:end)?region\b|ANCHOR(?:_END)?:).*\n"
)
# The lines that open and close a named region, in VitePress, MkDocs and mdBook.
_REGIONS = (
    ("#region {}", "#endregion {}"),
    ("[start:{}]", "[end:{}]"),
    ("ANCHOR: {}\n", "ANCHOR_END: {}"),
)
_LINE_RANGE = re.compile(r"[{:]?(\d*)[,:-]?(\d*)\}?")  # As in {3,9}, :3:9 or 3-9.
_MAX_FILES, _MAX_CHARACTERS = 300, 20_000_000


@dataclass
class Includes:
    """Expands the includes of one page, within limits on their number and size."""

    is_off_limits: Callable[[Path], bool]
    bases: list[Path]  # Folders to search, after that of the including file.
    content_type: str = ""
    warnings: list[str] = field(default_factory=list)
    _files: int = 0
    _characters: int = 0

    def resolve(self, text: str, chain: tuple[Path, ...]) -> str:
        """Expand the includes in `text`. `chain` is the page, then each file included since."""
        if not _MAY_INCLUDE.search(text):
            return text
        imports = _IMPORT.findall(text) if chain[-1].suffix != ".rst" else []
        # MDX imports a file as a component, and includes it wherever that tag appears.
        components = {
            rf"(?P<indent>^[ \t]*)?<{name}(?:\s[^<>]*)?/>": file for name, file in imports[:100]
        }
        # Each syntax takes one pass. Included text is replaced by a placeholder until the end, so
        # that later passes do not expand it again.
        pieces: list[str] = []

        def placeholder(found: re.Match[str], file: str = "") -> str:
            if found.groupdict().get("code"):
                return found[0]
            pieces.append(self._included_text(found.groupdict(""), file or found["file"], chain))
            return f"\0{len(pieces) - 1}\0"

        for pattern in _ANYWHERE.values():
            text = re.sub(f"(?m){pattern}", placeholder, text)
        for pattern, file in (dict.fromkeys(_OUTSIDE_CODE.values(), "") | components).items():
            text = re.sub(f"(?m){pattern}|{CODE}", partial(placeholder, file=file), text)
        return re.sub("\0(\\d+)\0", lambda found: pieces[int(found[1])], text)

    def _included_text(self, tag: dict[str, str], name: str, chain: tuple[Path, ...]) -> str:
        try:
            file = self._find(name.strip(), chain)
            lines = re.sub(r"^:\d+$", r"\g<0>\g<0>", tag.get("lines", ""))  # `:3` means `:3:3`.
            selector = lines + tag.get("part", "") + tag.get("arguments", "")
            text = _select_part(to_text(file.read_bytes(), self.content_type), selector)
        except (Unreadable, OSError, ValueError) as exc:
            cause = getattr(exc, "strerror", exc)
            self.warnings.append(f"It includes {name[:200]}, which {cause}.")
            return ""
        if tag.get("listing") and chain[-1].suffix == ".rst":
            text = f".. code-block:: {file.suffix[1:]}\n\n{textwrap.indent(text, '   ')}\n"
        elif tag.get("listing"):
            text = f"````{file.suffix[1:]}{tag.get('label', '')}\n{text.rstrip()}\n````"
        else:
            if file.suffix in (".md", ".mdx", ".markdown", ".html"):
                text = front_matter.split(text)[1]
            text = self.resolve(text.strip("\n"), (*chain, file))
        # Liquid passes `key="value"` to the included file as `{{ include.key }}`.
        for key, value in re.findall(r'(\w+)="([^"]*)"', tag.get("arguments", "")):
            text = value.join(re.split(rf"\{{\{{ *include\.{key}\b[^{{}}]*\}}\}}", text))
        return textwrap.indent(text, tag.get("indent", ""))

    def _find(self, name: str, chain: tuple[Path, ...]) -> Path:
        relative = re.sub(r"^(?:@\w*)?/+", "", name)
        bases = self.bases if relative != name else [chain[-1].parent, *self.bases]
        places = (Path(os.path.realpath(base / relative)) for base in bases)
        if (file := next((path for path in places if path.is_file()), None)) is None:
            raise Unreadable("does not exist")
        if self.is_off_limits(file):
            raise Unreadable("is hidden, is ignored by git or lies outside the source")
        if file in chain:
            raise Unreadable("includes itself")
        self._files += 1
        self._characters += file.stat().st_size
        if self._files > _MAX_FILES or self._characters > _MAX_CHARACTERS or len(chain) > 20:
            raise Unreadable("is more than one page may include")
        return file


def _select_part(text: str, selector: str) -> str:
    """Return the lines or region that `selector` names.

    Raises `Unreadable` if it is missing, since the rest of the file may be private.
    """
    options = dict(re.findall(r"(?m)^[ \t]*:([\w-]+): *(.*)", selector))
    options |= dict(re.findall(r'(start|end)="([^"]*)"', selector))
    start = options.get("start-after") or options.get("start")
    end = options.get("end-before") or options.get("end")
    line_range = _LINE_RANGE.fullmatch(options.get("lines", selector))
    if region := re.match(r"[#:]([A-Za-z][\w-]*)", selector):
        pairs = [(first.format(region[1]), last.format(region[1])) for first, last in _REGIONS]
        start, end = next((pair for pair in pairs if pair[0] in text), pairs[0])
    elif selector and line_range:
        first_line, last_line = int(line_range[1] or 1), int(line_range[2] or _MAX_CHARACTERS)
        text = "".join(text.splitlines(keepends=True)[first_line - 1 : last_line])
    elif options.keys() & {"pyobject", "lines", "start-at", "end-at", "start-line", "end-line"}:
        raise Unreadable("is included in part, with an unsupported option")
    if any(mark and mark not in text for mark in (start, end)):
        raise Unreadable("lacks the part that is named")
    if start:
        text = text[text.index(start) :].partition("\n")[2]
    if end:
        text = text.partition(end)[0].rpartition("\n")[0]
    return _REGION_MARKER.sub("", text)
