"""Evaluating enough of Liquid and other template languages to drop comments and dead branches."""

import re
from dataclasses import dataclass

from toolrouter.ingest.formats.dialects import CODE
from toolrouter.ingest.formats.front_matter import FrontMatter, is_off, nested

# The opening and closing pattern of each kind of comment. An opening that is never closed is left
# as text, since the page must be writing about it.
_COMMENTS = {
    r"\{%-?\s*comment\s*-?%\}": r"\{%-?\s*endcomment\s*-?%\}",  # Liquid
    r"\{%-?\s*capture\b": r"\{%-?\s*endcapture\s*-?%\}",
    r"\{%-?\s*#": r"%\}",
    r"\{\{-? */\*": r"\*/ *-?\}\}",  # Hugo
    r"\{\{[<%] *comment\b": r"\{\{[<%] */ *comment *[>%]\}\}",
    r"\{#(?![\w:.-]+[^{}#\n]*\})": r"#\}",  # Nunjucks and Jinja, but not a heading's `{#id}`.
    r"\{/\*(?! ?#)": r"\*/\}",  # MDX
    r"\{::comment\}": r"\{:/(?:comment)?\}",  # kramdown
    r"\{\{!--": r"--\}\}",  # Handlebars
    r"<%#": r"%>",  # EJS and ERB
    r"(?<![\w%])%%(?!\{)": r"%%",  # Obsidian
}
_OPENINGS = "|".join(f"(?P<c{number}>{pattern})" for number, pattern in enumerate(_COMMENTS))
_CLOSINGS = {f"c{number}": re.compile(pattern) for number, pattern in enumerate(_COMMENTS.values())}
_CLOSINGS["raw"] = re.compile(r"\{%-?\s*endraw\s*-?%\}")
_TAGS = (
    rf"{_OPENINGS}|(?P<raw>\{{%-?\s*raw\s*-?%\}})"
    rf"|\{{\{{-? *(?P<variable>(?:site|page|include|\$frontmatter)\.[\w.]+)"
    r"[^{}]*\}\}|\{%-?\s*(?P<tag>(?:end)?(?:if|unless|case)|else|els?if|when)\b(?P<test>[^{}]*)%\}"
)
_EVERYWHERE, _OUTSIDE_CODE = re.compile(_TAGS), re.compile(f"(?m){CODE}|{_TAGS}")
_COMPARISON = re.compile(r"""("[^"]*"|'[^']*'|[\w.]+)(?: *([=!]=) *("[^"]*"|'[^']*'|[\w.]+))?""")


@dataclass
class _Branch:
    is_live: bool
    is_decided: bool  # An earlier branch was taken, or may have been.


def render_template(text: str, variables: FrontMatter, within_code: bool = False) -> str:
    """Fill in variables, and drop comments and every branch that is not certainly taken.

    `within_code` is for Jekyll, which runs Liquid inside code blocks too.
    """
    if not re.search(r"\{[{%#/:]|%[%#]", text):
        return text
    tags = _EVERYWHERE if within_code else _OUTSIDE_CODE
    has_conditionals = bool(re.search(r"\{%-?\s*end(?:if|unless|case)", text))
    closings, branches = dict(_CLOSINGS), [_Branch(True, True)]
    kept, position = [], 0
    while found := tags.search(text, position):
        start, shown, after = position, found[0], found.end()
        if (kind := found.lastgroup or "") in closings:
            if end := closings[kind].search(text, after):
                shown = text[after : end.start()] if kind == "raw" else ""
                after = end.end()
            else:
                del closings[kind]
        elif found["variable"]:
            shown = variables.get(found["variable"].lower().replace("$frontmatter", "page"), "")
        elif found["tag"] and has_conditionals:
            shown = ""
        if branches[-1].is_live:
            kept += [text[start : found.start()], shown]
        if found["tag"] and has_conditionals:
            _update_branches(branches, found["tag"], found["test"].strip(" -\n"), variables)
        position = after
    return "".join(kept) + (text[position:] if branches[-1].is_live else "")


def _update_branches(branches: list[_Branch], tag: str, test: str, variables: FrontMatter) -> None:
    """Apply a conditional tag to the stack. If its test cannot be evaluated, no branch shows."""
    if tag in ("if", "unless", "case"):
        branches.append(_Branch(False, tag == "case" or not branches[-1].is_live))
    if len(branches) == 1:
        return
    if tag.startswith("end"):
        branches.pop()
        return
    result = True if tag == "else" else _evaluate(test, variables)
    is_taken = result is False if tag == "unless" else result is True
    branch = branches[-1]
    branch.is_live = is_taken and not branch.is_decided
    branch.is_decided |= is_taken or result is None


def _evaluate(test: str, variables: FrontMatter) -> bool | None:
    """The value of a single term, or of an `==` or `!=` comparison. None if it is unknown."""
    found = _COMPARISON.fullmatch(test)
    left = _term_value(found[1], variables) if found else None
    if not found or left is None:
        return None
    if not found[2]:
        return left not in ("false", "nil")
    right = _term_value(found[3], variables)
    return None if right is None else (left == right) == (found[2] == "==")


def _term_value(term: str, variables: FrontMatter) -> str | None:
    key = term.lower()
    if term[0] in "\"'" or key in ("true", "false", "nil") or key.isdigit():
        return term.strip("\"'")
    if key in variables:
        return "false" if is_off(variables, key) else variables[key] or "nil"
    if nested(variables, key):
        return "true"
    # Jekyll adds variables of its own, such as `site.data`. Any other that is not set is nil.
    is_absent = re.fullmatch(r"(?:site|page)\.(?!data$|posts$|pages$|url$)\w+", key)
    return "nil" if is_absent and "jekyll.environment" in variables else None
