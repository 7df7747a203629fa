"""The `include` and `exclude` patterns."""

from fnmatch import fnmatchcase
from urllib.parse import unquote, urlsplit

from toolrouter.config import Settings


def is_excluded(settings: Settings, *names: str) -> bool:
    """`names` are the ways to write one page, such as its path and its whole address."""
    # Many servers and disks pay no heed to letter case, and a miss here would publish a page.
    return _matches([each.lower() for each in settings.exclude], tuple(map(str.lower, names)))


def excludes_page(settings: Settings, link: str) -> bool:
    """An owner knows a page by its link, which in a folder need not be its file's path."""
    path = urlsplit(link)._replace(scheme="", netloc="").geturl()
    return is_excluded(settings, unquote(path), unquote(link), link)


def is_included(settings: Settings, *names: str) -> bool:
    return not settings.include or _matches(settings.include, names)


def _matches(patterns: list[str], names: tuple[str, ...]) -> bool:
    return any(
        fnmatchcase(name, form) for each in patterns for form in _forms(each) for name in names
    )


def _forms(pattern: str) -> tuple[str, ...]:
    """A pattern covers all that is below it, and with no leading slash it fits at any depth."""
    pattern = pattern.removeprefix("./").replace("?", "[?]").replace("**/", "*").rstrip("/")
    if not pattern.startswith(("/", "*", "[?]")) and "://" not in pattern:
        pattern = f"*/{pattern}"
    elif pattern.startswith("[?]"):
        pattern = f"*{pattern}"
    return pattern, f"{pattern}/*", f"{pattern}[?]*"
