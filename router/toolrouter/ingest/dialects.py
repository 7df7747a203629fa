"""What site generators add to Markdown, rewritten as the HTML that they would build from it."""

import re
import textwrap
from collections.abc import Callable
from html import escape

Found = re.Match[str]

FENCE = r"^[ \t>]*(?P<fence>`{3,}(?![^\n]*`)|~{3,})(?s:.*?)(?:^[ \t>]*(?P=fence)[`~]*[ \t]*$|\Z)"
CODE = rf"(?P<code>{FENCE}|``[^\n]+?``|`[^`\n]+`)"
_MASK = re.compile("([\0\1])(\\d+)[\0\1]")  # Stands for code: \0 in Markdown, \1 in HTML.
_INDENT = r"(?P<indent>^[ \t]*)?"
_LABEL = re.compile(
    r"""\b(?:title|label|header|question|summary|name|tabName)=(["'])(?P<named>.*?)\1"""
)
_FIRST_ARGUMENT = re.compile(r"""\s*(?:value=)?(["'])(?P<named>.*?)\1""")
# Tags whose content stands under its label as a subheading.
_ENTRIES = {"tab", "tabitem", "tab-item", "details", "dropdown", "expand", "accordion", "collapse"}
_NOTES = {"warning", "caution", "danger", "aside", "admonition", "callout"}
_ICON = r":(?:material|octicons|fontawesome-\w+|simple)-(?P<icon>[\w-]+):"
_WRAPPERS = {"code-group", "tab-set", "tabs", "raw", "v-pre", "grid"}
_SYNTAX = re.compile(
    r"\{[\w:-]+\}|\)=|\+\+\w|:\w+-[\w-]+:|"
    r"\{[{%:.#]|:::|///|!!!|\?\?\?|=== |\[TOC|\[\[|\[!|(?:```|~~~).*[\[={]"
)


def _html(found: Found, markup: str) -> str:
    """Indented as the tag was, so that it stays within its list item."""
    indent = found["indent"] or ""
    return f"\n{indent}{markup}\n\n{indent}"


def _escaped(label: str) -> str:
    return escape(label.strip().replace("`", "").replace("**", "").replace("\0", "\1"))


def _entry(label: str) -> str:
    return f'<div data-entry="{_escaped(label)}">'


def _note(label: str) -> str:
    return f'<p class="admonition-title">{_escaped(label)}</p>'


def _tag(found: Found) -> str:
    """A shortcode, a Liquid tag or a component."""
    label = _LABEL.search(found["arguments"])
    if found["name"].lower() in _ENTRIES:
        label = label or _FIRST_ARGUMENT.match(found["arguments"])
        return _html(found, "</div>" if found["end"] else _entry(label["named"] if label else ""))
    if label and not label[0].startswith("name"):
        about = re.search(r'description="([^"]*)"', found["arguments"])
        # A tag that closes itself has no text for its label to go with.
        ending = (
            "" if not found[0].endswith("/>") else f"<p>{_escaped(about[1] if about else '')}</p>"
        )
        return _html(
            found,
            f"<div>{_note(label['named'])}{ending}</div>" if ending else _note(label["named"]),
        )
    if found["name"].lower() in _NOTES and not found["end"]:
        kind = re.search(r'(?:type|style|color)="(\w+)"', found["arguments"])
        return _html(found, _note((kind[1] if kind else found["name"]).capitalize()))
    return found["indent"] or ""


def _container(found: Found) -> str:
    name, title = found["name"], found["title"].strip(" |[]")
    if not name:
        return _html(found, "</div>")
    if name in _ENTRIES:
        return _html(found, _entry(title or name.capitalize()))
    return _html(found, "<div>" + ("" if name in _WRAPPERS else _note(title or name.capitalize())))


def _listing(found: Found) -> str:
    return f"```{found['language'] or ''}\n{found['listing']}```"


# In order. Each applies outside code.
_RULES: dict[str, tuple[str, str | Callable[[Found], str]]] = {
    "mkdocstrings": (r"^::: \w+\.[\w.]+\n(?:[ \t]+.*\n)*", ""),
    "containers of Docusaurus, VitePress, Starlight and MyST": (
        r"^(?P<indent>[ \t]*)(?::{3,}|/{3,}(?= |$)) *\{?(?P<name>[\w-]*)\}?(?P<title>[^\n{]*).*",
        _container,
    ),
    "Hugo's shortcodes": (
        _INDENT + r"\{\{[<%] *(?P<end>/?) *(?P<name>[\w./-]+)(?P<arguments>[^{}]*)\}\}",
        _tag,
    ),
    "Liquid's tags": (
        _INDENT + r"\{%-? *(?P<end>end)?(?P<name>\w+)(?P<arguments>[^{}]*)%\}",
        _tag,
    ),
    "GitHub's alerts": (
        r"^(?P<quote>[ \t]*> ?)\[!(?P<name>\w+)\][+-]?(?P<title>[^\n{]*).*",
        lambda found: "{0}{1}\n{0}".format(
            found["quote"], _note(found["title"].strip() or found["name"].capitalize())
        ),
    ),
    "MyST's labels": (r"^\([\w.-]+\)=$", ""),
    "Material's icons in a cell": (rf"(?<=\|) *{_ICON} *(?=\|)", r" \g<icon> "),
    "Material's other icons": (_ICON, ""),
    "Material's keys": (r"(?<![\w+])\+\+(\w+(?:\+[\w-]+)*)\+\+", r"\1"),
    "tables of contents": (r"^(?:\[TOC\]|\[\[toc\]\]|[*-] .*\n\{:toc\})$", ""),
    "lists of attributes": (r"\{:[^{}\n#]*\}|(?<=[)\0])\{ ?(?:\.|\w+=)[^{}\n]*\}", ""),
}
_MDX_RULES: dict[str, tuple[str, str | Callable[[Found], str]]] = {
    "imports": (r"^(?:import\s.*['\"{].*|export\s+(?:const|default|function)\b.*)(?:\n.+)*", ""),
    "components": (
        _INDENT + r"<(?P<end>/?)(?P<name>[A-Z][\w.]*)(?P<arguments>(?:\s(?:=>|[^<>])*+)?)/?>",
        _tag,
    ),
}
_LISTING = re.compile(
    rf"(?m){CODE}|^\{{(?:%-?|\{{<) *(?:highlight|codeblock) *(?P<language>\w+)?"
    r"[^\n{}]*\}\}? *\n"
    r"(?P<listing>(?:(?!\{(?:%-?|\{<) *(?:highlight|codeblock)).*\n)*?)"
    r"\{(?:%-?|\{<) *(?:end|/ ?)(?:highlight|codeblock)[^\n{}]*\}\}? *$"
)
# Below these lines, indentation shows nesting and not code.
_NESTING = re.compile(
    rf"(?m){FENCE}|^(?P<indent>[ \t]*)(?:(?P<mark>!!!|\?\?\?\+?|===[+!]*) +(?P<name>[\w -]{{0,60}})"
    r'(?:"(?P<title>.*)")?[ \t]*|(?P<tag><[A-Z].*>|\{\{[<%].*\}\})[ \t]*)\n'
    r"(?P<body>(?:(?P=indent)[ \t].*\n|[ \t]*\n)+)"
)
_DIRECTIVE = re.compile(
    r"(?m)^(?P<ticks>`{3,})\{(?P<name>[\w-]+)\}(?P<title>.*)\n(?::[\w-]+:.*\n)*"
    rf"(?P<body>(?s:.*?))(?:^(?P=ticks) *$|\Z)|{FENCE}"
)
_ROLE = re.compile(rf"(?m)\{{[a-z:]+\}}`(?P<shown>[^`<\n]+?) ?(?:<[^`\n]*>)?`|{CODE}")
_FENCE_LABEL = re.compile(r'(?P<indent>[ \t]*)[`~]+.*?(?: \[|title=)(?P<label>.+(?=\])|".+?")')


def plain_markdown(text: str, mdx: bool) -> str:
    if not mdx and not _SYNTAX.search(text):
        return text
    text = _NESTING.sub(_unnest, _DIRECTIVE.sub(_directive, text) + "\n")
    text = _ROLE.sub(lambda found: found["code"] or found["shown"], text)
    text = _LISTING.sub(lambda found: found["code"] or _listing(found), text)
    codes: list[str] = []

    def mask(found: Found) -> str:
        opened = text.rfind(":::", max(0, found.start() - 20_000), found.start())
        codes.append(_labelled(found[0], "code-group" in text[opened : opened + 20]))
        return f"\0{len(codes) - 1}\0"

    def unmask(found: Found) -> str:
        code = codes[int(found[2])]
        return code if found[1] == "\0" else _escaped(code)

    text = re.sub(f"(?m){CODE}", mask, text)
    for pattern, replacement in (_RULES | _MDX_RULES if mdx else _RULES).values():
        text = re.sub(pattern, replacement, text, flags=re.M)
    return _MASK.sub(unmask, text)


def _directive(found: Found) -> str:
    """MyST writes them as fences. Any other name is the language of a cell of code."""
    name, title, body = found["name"], found["title"], found["body"]
    if not name:
        return found[0]
    if name in ("toctree", "only", "todo", "contents", "eval-rst", "raw", "image", "index"):
        return ""
    if name in _ENTRIES | _WRAPPERS | _NOTES | {"note", "tip", "hint", "important", "seealso"}:
        return f"::: {name} {title}\n{_DIRECTIVE.sub(_directive, body)}:::"
    return f"{found['ticks']}{title.strip() if 'code' in name else name}\n{body}{found['ticks']}"


def _unnest(found: Found) -> str:
    if found["fence"]:
        return found[0]
    indent = found["indent"]
    body = textwrap.indent(_NESTING.sub(_unnest, textwrap.dedent(found["body"])), indent)
    if found["tag"]:
        return f"{indent}{found['tag']}\n{body}"
    label = found["title"] or found["name"].partition(" ")[0].capitalize()
    opening = f"<div>{_note(label)}" if found["mark"] == "!!!" else _entry(label)
    return f"\n{indent}{opening}\n\n{body}\n{indent}</div>\n\n"


def _labelled(code: str, is_grouped: bool) -> str:
    """A fence may name its tab or its file, and mark lines for highlighting."""
    code = re.sub(r" ?(?://|#|<!--) \[!code [^\]\n]*\](?: -->)?", "", code)
    found = _FENCE_LABEL.match(code) if "\n" in code else None
    if not found:
        return code
    label = found["label"].strip('"')
    if not is_grouped:
        return f"\n{found['indent']}{_note(label)}\n\n{code}"
    return f"\n{found['indent']}{_entry(label)}\n\n{code}\n\n{found['indent']}</div>\n"
