"""The patterns of `include` and `exclude`."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from unicodedata import normalize
from urllib.parse import unquote, urlsplit

from toolrouter.locations import is_address

_EXTENSION = re.compile(r"(?<=[^/])\.[A-Za-z]\w{1,7}$")


def paths_of(name: str, *links: str) -> list[str]:
    """Every way in which a pattern may name a page: by its file, its path or its whole address.

    Each also comes without its file extension, so that `/staff` covers `staff.html`.
    """
    paths = [] if is_address(name) else ["/" + name.removeprefix("/")]
    for link in filter(None, [name, *links] if is_address(name) else links):
        path = urlsplit(link)._replace(scheme="", netloc="").geturl()
        paths += [path, link, unquote(path), unquote(link)]
    without_extension = [_EXTENSION.sub("", path.partition("?")[0]) for path in paths]
    # macOS may store an accent as a character of its own.
    return [normalize("NFC", path) for path in dict.fromkeys(paths + without_extension)]


def matches(patterns: Sequence[str], paths: Iterable[str], ignore_case: bool = False) -> bool:
    if not patterns:
        return False
    return any(map(_compile(tuple(patterns), ignore_case).match, paths))


@lru_cache(maxsize=1024)
def _compile(patterns: tuple[str, ...], ignore_case: bool) -> re.Pattern[str]:
    globs = [glob for pattern in patterns for glob in _globs(pattern)]
    return re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE if ignore_case else 0)


def _globs(pattern: str) -> list[str]:
    """A pattern covers all that is below it, and with no leading slash it fits at any depth."""
    glob = normalize("NFC", pattern).removeprefix("./").replace("**/", "*").rstrip("/")
    if glob.startswith("?"):
        glob = f"*{glob}"
    elif not glob.startswith(("/", "*")) and "://" not in glob:
        glob = f"*/{glob}"
    glob = glob.replace("?", "[?]")  # Here it starts a query, and is no wildcard.
    return [glob, f"{glob}/*", f"{glob}[?]*"]
