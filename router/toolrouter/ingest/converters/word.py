"""A Word file as HTML, with the headings that its readers see and nothing that they do not."""

import io
import re
import zipfile
from typing import Any

import mammoth
from lxml import etree

_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_VALUE = f"{{{_NAMESPACE}}}val"
_ON = "[not(@w:val='0' or @w:val='false')]"
_UNSEEN = f"//w:r[w:rPr/w:vanish{_ON}] | //w:moveFrom | //w:tr[w:trPr/w:del]"
_SHORT_AND_BOLD = (
    f"w:body/w:p[not(w:pPr/w:numPr | w:pPr/w:pStyle | .//w:r[w:t][not(w:rPr/w:b{_ON})])]"
    "[w:r/w:t and string-length(.) < 80]"
)
_HEADING = f'<w:pPr xmlns:w="{_NAMESPACE}"><w:pStyle w:val="Heading2"/></w:pPr>'
_STYLE_MAP = "p.Title => h1:fresh\np[style-name='Title'] => h1:fresh\np[style-name^='toc '] => !"


def word_html(file: io.BytesIO) -> str:
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
        styles = old.read("word/styles.xml") if "word/styles.xml" in old.namelist() else b"<none/>"
        hidden = _by_style(styles, f"w:rPr/w:vanish{_ON}")
        levels = _by_style(styles, "w:pPr/w:outlineLvl")
        for name in old.namelist():
            data = b"" if "/media/" in name else old.read(name)
            if re.fullmatch(r"word/\w+\.xml", name):
                _remove_unseen(root := _parse(data), hidden)
                _mark_headings(root, levels)
                data = etree.tostring(root)
            new.writestr(name, data)
    return str(
        mammoth.convert_to_html(copy, style_map=_STYLE_MAP, convert_image=lambda _: []).value
    )


def _parse(data: bytes) -> Any:
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False))


def _find(node: Any, path: str) -> Any:
    return node.xpath(path, namespaces={"w": _NAMESPACE})


def _by_style(styles: bytes, path: str) -> dict[str, str]:
    """A property's value in each style that has it, or is based on one that does."""
    values: dict[str, str] = {}
    bases: dict[str, str] = {}
    for style in _find(_parse(styles), "w:style"):
        name = _find(style, "string(@w:styleId)")
        bases[name] = _find(style, "string(w:basedOn/@w:val)")
        if found := _find(style, path):
            values[name] = found[0].get(_VALUE, "")
    while heirs := [name for name in bases if bases[name] in values and name not in values]:
        values |= {name: values[bases[name]] for name in heirs}
    return values


def _remove_unseen(root: Any, hidden: dict[str, str]) -> None:
    """mammoth drops comments and tracked deletions, but shows text that is formatted as hidden."""
    uses = _find(root, "//w:p/w:pPr/w:pStyle | //w:r/w:rPr/w:rStyle")
    styled = [each.getparent().getparent() for each in uses if each.get(_VALUE) in hidden]
    for unseen in {*_find(root, _UNSEEN), *styled}:
        unseen.getparent().remove(unseen)


def _mark_headings(root: Any, levels: dict[str, str]) -> None:
    """mammoth knows only Word's own heading styles. Many writers use their own, or just bold."""
    uses = [each for each in _find(root, "//w:p/w:pPr/w:pStyle") if each.get(_VALUE) != "Title"]
    headings = [each for each in uses if levels.get(each.get(_VALUE)) in tuple("012345")]
    for use in headings:
        use.set(_VALUE, f"Heading{int(levels[use.get(_VALUE)]) + 1}")
    for paragraph in () if headings else _find(root, _SHORT_AND_BOLD):
        if not _find(paragraph, "string(.)").rstrip().endswith((*".!,。！，",)):
            paragraph.insert(0, _parse(_HEADING.encode()))
