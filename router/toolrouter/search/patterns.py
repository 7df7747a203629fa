"""The patterns of `include` and `exclude`."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote, urlsplit

from rapidfuzz.distance import OSA

from toolrouter.search.locations import is_address

_EXTENSION = re.compile(r"(?<=[^/])\.[A-Za-z]\w{1,7}$")
_HOST = re.compile(r"^[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}(?=/.)")
_MIN_SIMILARITY = 0.8  # One typo in five letters.


def paths_of(name: str, *links: str) -> list[str]:
    """Every way in which a pattern may name a page: by its file, its path or its whole address.

    Each also comes without its file extension, so that `/staff` covers `staff.html`.
    """
    paths = [] if is_address(name) else ["/" + name.removeprefix("/")]
    for link in filter(None, [name, *links] if is_address(name) else links):
        path = urlsplit(link)._replace(scheme="", netloc="").geturl()
        paths += [path, link, unquote(path), unquote(link)]
        bare_path, _, query = unquote(path).partition("?")
        if "&" in query:  # A pattern may name any one parameter.
            paths += [f"{bare_path}?{parameter}" for parameter in query.split("&")]
    without_extension = [_EXTENSION.sub("", path.partition("?")[0]) for path in paths]
    # macOS may store an accent as a character of its own.
    return [normalize("NFC", path) for path in dict.fromkeys(paths + without_extension)]


def matches(patterns: Sequence[str], paths: Iterable[str], ignore_case: bool = False) -> bool:
    if not patterns:
        return False
    return any(map(_compile(tuple(patterns), ignore_case).match, paths))


def as_site_path(pattern: str, source: str) -> str:
    """Make a file path relative to its source: `site/private` in `site` becomes `/private`."""
    typed, wildcards = pattern, ""
    if "*" in pattern:
        typed = pattern.partition("*")[0].rpartition("/")[0]
        wildcards = pattern.removeprefix(typed)
    path, folder = Path(os.path.expanduser(typed)), Path(os.path.realpath(source))
    if not typed or not os.path.lexists(path) or os.path.lexists(folder / typed.lstrip("/")):
        return pattern
    # A file that is a symbolic link is known by its own name.
    real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    if not real.is_relative_to(folder) or (real == folder and not wildcards):
        return pattern
    return "".join(f"/{glob.escape(name)}" for name in real.relative_to(folder).parts) + wildcards


def nearly_matches(pattern: str, paths: Sequence[str], source: str) -> bool:
    """Whether it would match but for a typo, its depth, its host or its file extension.

    A list typed as one pattern also counts, as does one with quotes or a regex's anchors.
    """
    pieces = re.split(r"""[\s,;|{}()^$#'"]+""", pattern)
    return any(_nearly_matches(piece, paths, source) for piece in {pattern, *pieces})


def _nearly_matches(pattern: str, paths: Sequence[str], source: str) -> bool:
    literal = _HOST.sub("", pattern.strip("*").removeprefix("./"))
    wanted, own_folders = _segments(literal), _segments(source)
    while len(wanted) > 1 and wanted[0] in own_folders:
        del wanted[0]
    if wanted[1:] and wanted[-1] == "index":
        del wanted[-1]
    if not wanted or re.search(r"[*?]|^\.", literal):
        return False
    for segments in map(_segments, paths):
        for start in range(len(segments) - len(wanted) + 1):
            if all(map(_are_alike, wanted, segments[start:])):
                return True
    return False


def _segments(path: str) -> list[str]:
    """In lower case, without the origin or the file extension."""
    path = _EXTENSION.sub("", re.sub(r"^\w+://[^/]*", "", path.lower()))
    return [segment for segment in re.split(r"[/\\]", path) if segment.strip(".")]


def _are_alike(one: str, other: str) -> bool:
    if OSA.normalized_similarity(one, other) < _MIN_SIMILARITY:
        return False
    return re.findall(r"\d", one) == re.findall(r"\d", other)  # /2024-q1 is no typo for /2024-q2.


@lru_cache(maxsize=1024)
def _compile(patterns: tuple[str, ...], ignore_case: bool) -> re.Pattern[str]:
    forms = [form for pattern in patterns for form in _forms(pattern)]
    return re.compile("|".join(map(fnmatch.translate, forms)), re.IGNORECASE if ignore_case else 0)


def _forms(pattern: str) -> list[str]:
    """A pattern's globs. They cover all below it and, with no leading slash, any depth."""
    form = normalize("NFC", pattern).removeprefix("./").replace("**/", "*").rstrip("/")
    if form.startswith("?"):
        form = f"*{form}"
    elif not form.startswith(("/", "*")) and "://" not in form:
        form = f"*/{form}"
    path, mark, query = form.partition("?")
    # The crawler sorts an address's parameters, and a browser's address bar does not.
    parameters = sorted(query.split("&"), key=lambda parameter: parameter.partition("=")[0])
    spellings = {form, path + mark + "&".join(parameters)}
    # `?` starts a query here, and is no wildcard.
    return [text.replace("?", "[?]") + below for text in spellings for below in ("", "/*", "[?]*")]
