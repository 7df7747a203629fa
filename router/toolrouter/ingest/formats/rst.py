"""reStructuredText as HTML, with Sphinx's own directives and roles reduced to their text."""

import re
from html import escape
from typing import Any, ClassVar

from docutils import nodes
from docutils.core import publish_parts
from docutils.parsers.rst import Directive, directives, roles

from toolrouter.ingest.outcomes import Unreadable

_MAX_LENGTH = 2_000_000  # Characters. docutils reads a few hundred thousand a second.
_SETTINGS = {
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "strip_comments": True,
    "doctitle_xform": False,
    "initial_header_level": 1,
    "syntax_highlight": "none",
    "report_level": 5,
    "halt_level": 5,
    "embed_stylesheet": False,
    "_disable_config": True,
}
_BUILT_IN_DIRECTIVES = {
    "list-table",
    "csv-table",
    "table",
    "replace",
    "unicode",
    "rubric",
    "role",
    "math",
}
# The directives of each kind, by the last part of their name. Any other shows only its content.
_DIRECTIVE_KINDS = {
    "code": "code|code-block|sourcecode|doctest|testcode|testoutput|prompt|parsed-literal",
    "nothing": "toctree|todo|only|ifconfig|index|contents|meta|raw|highlight|image|include|"
    "testsetup|testcleanup|default-\\w+|(?:current)?module|auto\\w+|(?:section|code|module)author",
    "note": "note|tip|hint|important|warning|caution|attention|danger|error|seealso|version\\w+|"
    "deprecated",
    "titled": "admonition|topic|sidebar|card|grid-item-card",
    "entry": "tab|tab-item|(?:group|code)-tab|dropdown|collapse|function|class|\\w*method|"
    "attribute|property|exception|data|option|cmdoption|envvar|confval|describe|object",
}
_LABELS = {
    "seealso": "See also",
    "versionadded": "Added in version",
    "versionchanged": "Changed in version",
    "deprecated": "Deprecated since version",
}
_PROSE_ROLES = {"ref", "doc", "term", "guilabel", "menuselection", "abbr", "dfn", "download", "kbd"}


class _AnyOption(dict[str, Any]):
    """An option specification that accepts every option."""

    def __missing__(self, name: str) -> Any:
        return directives.unchanged


class _SphinxDirective(Directive):  # type: ignore[misc]
    """Stands in for any directive that docutils lacks, or whose output is not wanted."""

    optional_arguments, final_argument_whitespace, has_content = 1, True, True
    option_spec: ClassVar[dict[str, Any]] = _AnyOption(name=directives.unchanged)

    def run(self) -> list[nodes.Node]:
        name, argument = self.name.lower().rpartition(":")[2], "".join(self.arguments)
        kind = next(
            (kind for kind, names in _DIRECTIVE_KINDS.items() if re.fullmatch(names, name)), ""
        )
        if kind == "nothing":
            return []
        if kind == "code":
            code = escape("\n".join(self.content))
            return [_html(f'<pre data-lang="{escape(argument)}">{code}</pre>')]
        body = nodes.container()
        if kind == "note" and argument:
            body += nodes.paragraph("", "", *self.state.inline_text(argument, self.lineno)[0])
        self.state.nested_parse(self.content, self.content_offset, body)
        label = escape(_LABELS.get(name, name.capitalize()) if kind == "note" else argument)
        if kind in ("note", "titled"):
            return [_html(f'<div><p class="admonition-title">{label}</p>'), body, _html("</div>")]
        # An "entry" keeps its label, which becomes a heading. An unknown directive has none.
        return [_html(f'<div data-entry="{label if kind else ""}">'), body, _html("</div>")]


def _html(markup: str) -> nodes.raw:
    return nodes.raw("", markup, format="html")


def _role(name: str, raw: str, text: str, *_: Any, **__: Any) -> tuple[list[nodes.Node], list[Any]]:
    """Show a role's text without its target: `the guide <guide>` shows as `the guide`."""
    shown = re.sub(r"(?s)(?<=\S)\s*<[^<>]*>$|^!|^~(?:.*\.)?", "", text.replace("\0", ""))
    return [nodes.Text(shown) if name in _PROSE_ROLES else nodes.literal(raw, shown)], []


def rst_html(text: str) -> str:
    if len(text) > _MAX_LENGTH:
        raise Unreadable("takes too long to read; split it")
    for name in set(re.findall(r"\.\. ([\w:-]+)::", text.lower())) - _BUILT_IN_DIRECTIVES:
        directives.register_directive(name, _SphinxDirective)
    for name in set(re.findall(r":([\w:-]{1,40}):`", text.lower())) - {"sub", "sup", "math"}:
        roles.register_local_role(name, _role)
    try:
        return str(publish_parts(text, writer="html5", settings_overrides=_SETTINGS)["body"])
    except Exception as exc:  # docutils raises many kinds of exception on bad input.
        raise Unreadable("is not valid reStructuredText") from exc
