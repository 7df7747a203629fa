"""Rewriting the Markdown extensions of site generators as CommonMark with a little HTML."""

import re
import textwrap
from collections.abc import Callable
from html import escape

Match = re.Match[str]

# A fenced code block, and any code. Other patterns include these as alternatives, to skip code.
FENCE = r"^[ \t>]*(?P<fence>`{3,}(?![^\n]*`)|~{3,})(?s:.*?)(?:^[ \t>]*(?P=fence)[`~]*[ \t]*$|\Z)"
CODE = rf"(?P<code>{FENCE}|``[^\n]+?``|`[^`\n]+`)"
# Stands for code while the rules run. Delimited by \0 within Markdown, and \1 within an HTML label.
_CODE_PLACEHOLDER = re.compile("([\0\1])(\\d+)[\0\1]")
_INDENT = r"(?P<indent>^[ \t]*)?"
_LABEL = re.compile(
    r"""\b(?:title|label|header|question|summary|name|tabName)=(["'])(?P<named>.*?)\1"""
)
_FIRST_ARGUMENT = re.compile(r"""\s*(?:value=)?(["'])(?P<named>.*?)\1""")
# Tabs and collapsible blocks. The label becomes a subheading above the content.
_ENTRY_TAGS = {
    "tab",
    "tabitem",
    "tab-item",
    "details",
    "dropdown",
    "expand",
    "accordion",
    "collapse",
}
_NOTE_TAGS = {"warning", "caution", "danger", "aside", "admonition", "callout"}
_ICON = r":(?:material|octicons|fontawesome-\w+|simple)-(?P<icon>[\w-]+):"
_WRAPPER_TAGS = {"code-group", "tab-set", "tabs", "raw", "v-pre", "grid"}
# A quick test, which spares plain CommonMark the rules below.
_ANY_EXTENSION = re.compile(
    r"\{[\w:-]+\}|\)=|\+\+\w|:\w+-[\w-]+:|"
    r"\{[{%:.#]|:::|///|!!!|\?\?\?|=== |\[TOC|\[\[|\[!|(?:```|~~~).*[\[={]"
)


def _indented_html(match: Match, markup: str) -> str:
    """Put the markup on a line of its own, indented like the tag so that it stays in its list."""
    indent = match["indent"] or ""
    return f"\n{indent}{markup}\n\n{indent}"


def _escape_label(label: str) -> str:
    return escape(label.strip().replace("`", "").replace("**", "").replace("\0", "\1"))


def _open_entry(label: str) -> str:
    return f'<div data-entry="{_escape_label(label)}">'


def _note_title(label: str) -> str:
    return f'<p class="admonition-title">{_escape_label(label)}</p>'


def _rewrite_tag(match: Match) -> str:
    """Rewrite a shortcode, a Liquid tag or a component."""
    name, arguments = match["name"], match["arguments"]
    label = _LABEL.search(arguments)
    if name.lower() in _ENTRY_TAGS:
        label = label or _FIRST_ARGUMENT.match(arguments)
        markup = "</div>" if match["end"] else _open_entry(label["named"] if label else "")
    elif label and not label[0].startswith("name"):
        markup = _note_title(label["named"])
        if match[0].endswith("/>"):  # Close it, or its label would apply to the text that follows.
            description = re.search(r'description="([^"]*)"', arguments)
            text = _escape_label(description[1]) if description else ""
            markup = f"<div>{markup}<p>{text}</p></div>"
    elif name.lower() in _NOTE_TAGS and not match["end"]:
        kind = re.search(r'(?:type|style|color)="(\w+)"', arguments)
        markup = _note_title((kind[1] if kind else name).capitalize())
    else:
        return match["indent"] or ""
    return _indented_html(match, markup)


def _rewrite_container(match: Match) -> str:
    name, title = match["name"], match["title"].strip(" |[]")
    if not name:
        return _indented_html(match, "</div>")
    if name in _ENTRY_TAGS:
        return _indented_html(match, _open_entry(title or name.capitalize()))
    label = "" if name in _WRAPPER_TAGS else _note_title(title or name.capitalize())
    return _indented_html(match, f"<div>{label}")


def _rewrite_alert(match: Match) -> str:
    label = _note_title(match["title"].strip() or match["name"].capitalize())
    return f"{match['quote']}{label}\n{match['quote']}"


def _fenced_code(match: Match) -> str:
    return f"```{match['language'] or ''}\n{match['listing']}```"


# Each syntax's pattern and replacement. They are applied in order, outside code.
_RULES: dict[str, tuple[str, str | Callable[[Match], str]]] = {
    "mkdocstrings": (r"^::: \w+\.[\w.]+\n(?:[ \t]+.*\n)*", ""),
    "containers of Docusaurus, VitePress, Starlight and MyST": (
        r"^(?P<indent>[ \t]*)(?::{3,}|/{3,}(?= |$)) *\{?(?P<name>[\w-]*)\}?(?P<title>[^\n{]*).*",
        _rewrite_container,
    ),
    "Hugo's shortcodes": (
        _INDENT + r"\{\{[<%] *(?P<end>/?) *(?P<name>[\w./-]+)(?P<arguments>[^{}]*)\}\}",
        _rewrite_tag,
    ),
    "Liquid's tags": (
        _INDENT + r"\{%-? *(?P<end>end)?(?P<name>\w+)(?P<arguments>[^{}]*)%\}",
        _rewrite_tag,
    ),
    "GitHub's alerts": (
        r"^(?P<quote>[ \t]*> ?)\[!(?P<name>\w+)\][+-]?(?P<title>[^\n{]*).*",
        _rewrite_alert,
    ),
    "MyST's labels": (r"^\([\w.-]+\)=$", ""),
    "Material's icons in a cell": (rf"(?<=\|) *{_ICON} *(?=\|)", r" \g<icon> "),
    "Material's other icons": (_ICON, ""),
    "Material's keys": (r"(?<![\w+])\+\+(\w+(?:\+[\w-]+)*)\+\+", r"\1"),
    "tables of contents": (r"^(?:\[TOC\]|\[\[toc\]\]|[*-] .*\n\{:toc\})$", ""),
    "lists of attributes": (r"\{:[^{}\n#]*\}|(?<=[)\0])\{ ?(?:\.|\w+=)[^{}\n]*\}", ""),
}
_MDX_RULES: dict[str, tuple[str, str | Callable[[Match], str]]] = {
    "imports": (r"^(?:import\s.*['\"{].*|export\s+(?:const|default|function)\b.*)(?:\n.+)*", ""),
    "components": (
        _INDENT + r"<(?P<end>/?)(?P<name>[A-Z][\w.]*)(?P<arguments>(?:\s(?:=>|[^<>])*+)?)/?>",
        _rewrite_tag,
    ),
}
# Code between Jekyll's, Hexo's or Hugo's highlighting tags.
_HIGHLIGHT_TAG = re.compile(
    rf"(?m){CODE}|^\{{(?:%-?|\{{<) *(?:highlight|codeblock) *(?P<language>\w+)?"
    r"[^\n{}]*\}\}? *\n"
    r"(?P<listing>(?:(?!\{(?:%-?|\{<) *(?:highlight|codeblock)).*\n)*?)"
    r"\{(?:%-?|\{<) *(?:end|/ ?)(?:highlight|codeblock)[^\n{}]*\}\}? *$"
)
# An admonition, tab or component with an indented body, which CommonMark would read as code.
_INDENTED_BLOCK = re.compile(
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


def to_commonmark(text: str, mdx: bool) -> str:
    """Rewrite the extensions. Code is replaced by placeholders meanwhile, to keep it unchanged."""
    if not mdx and not _ANY_EXTENSION.search(text):
        return text
    text = _INDENTED_BLOCK.sub(_dedent_block, _DIRECTIVE.sub(_rewrite_directive, text) + "\n")
    text = _ROLE.sub(lambda match: match["code"] or match["shown"], text)
    text = _HIGHLIGHT_TAG.sub(lambda match: match["code"] or _fenced_code(match), text)
    codes: list[str] = []

    def mask(match: Match) -> str:
        opened = text.rfind(":::", max(0, match.start() - 20_000), match.start())
        codes.append(_label_code_block(match[0], "code-group" in text[opened : opened + 20]))
        return f"\0{len(codes) - 1}\0"

    def unmask(match: Match) -> str:
        code = codes[int(match[2])]
        return code if match[1] == "\0" else _escape_label(code)

    text = re.sub(f"(?m){CODE}", mask, text)
    for pattern, replacement in (_RULES | _MDX_RULES if mdx else _RULES).values():
        text = re.sub(pattern, replacement, text, flags=re.M)
    return _CODE_PLACEHOLDER.sub(unmask, text)


def _rewrite_directive(match: Match) -> str:
    """Rewrite a MyST directive. An unknown name is taken as the language of a code cell."""
    name, title, body = match["name"], match["title"], match["body"]
    if not name:
        return match[0]
    if name in ("toctree", "only", "todo", "contents", "eval-rst", "raw", "image", "index"):
        return ""
    if name in _ENTRY_TAGS | _WRAPPER_TAGS | _NOTE_TAGS | {
        "note",
        "tip",
        "hint",
        "important",
        "seealso",
    }:
        return f"::: {name} {title}\n{_DIRECTIVE.sub(_rewrite_directive, body)}:::"
    return f"{match['ticks']}{title.strip() if 'code' in name else name}\n{body}{match['ticks']}"


def _dedent_block(match: Match) -> str:
    if match["fence"]:
        return match[0]
    indent = match["indent"]
    body = textwrap.indent(
        _INDENTED_BLOCK.sub(_dedent_block, textwrap.dedent(match["body"])), indent
    )
    if match["tag"]:
        return f"{indent}{match['tag']}\n{body}"
    label = match["title"] or match["name"].partition(" ")[0].capitalize()
    opening = f"<div>{_note_title(label)}" if match["mark"] == "!!!" else _open_entry(label)
    return f"\n{indent}{opening}\n\n{body}\n{indent}</div>\n\n"


def _label_code_block(code: str, is_grouped: bool) -> str:
    """Move a code block's tab or file name into a label, and drop VitePress's line markers."""
    code = re.sub(r" ?(?://|#|<!--) \[!code [^\]\n]*\](?: -->)?", "", code)
    match = _FENCE_LABEL.match(code) if "\n" in code else None
    if not match:
        return code
    label = match["label"].strip('"')
    if not is_grouped:
        return f"\n{match['indent']}{_note_title(label)}\n\n{code}"
    return f"\n{match['indent']}{_open_entry(label)}\n\n{code}\n\n{match['indent']}</div>\n"
