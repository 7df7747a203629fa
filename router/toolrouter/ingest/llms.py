"""What a site offers to machines: llms.txt, llms-full.txt, and each page's twin in Markdown."""

import re

from toolrouter.ingest.addresses import resolve

_LINK = re.compile(r"(?m)^\s*[-*+] +\[[^\n]*?\]\(<?([^\s()<>]+)")
# How a page begins in llms-full.txt: a title with its address below, or front matter.
_PAGE = re.compile(
    r"(?m)^(?:(?P<title># .*\n)\s*(?:Source|URL): *(?P<below>\S+)"
    r"|---\n(?:[\w ].*\n)*?url: *(?:>-\n +)?['\"]?(?P<within>[^\s'\"]+).*\n(?:[\w ].*\n)*---)$"
)


def page_of(twin: str) -> str:
    """The address at which people see what a Markdown twin says."""
    return re.sub(r"(?:(?<=/)index(?:\.html)?)?\.mdx?$", "", twin)


def key_of(address: str) -> str:
    """The same for a page and its twin, however each is spelled."""
    return re.sub(r"(?:/index)?\.html$|/$", "", page_of(address).partition("://")[2])


def listed(text: str, base: str) -> list[str]:
    return list(filter(None, (resolve(base, link) for link in _LINK.findall(text))))


def full_texts(text: str, base: str) -> dict[str, str]:
    """The Markdown of each page that names its address."""
    starts = list(_PAGE.finditer(text))
    ends = [*(each.start() for each in starts[1:]), len(text)]
    return {
        page_of(address): (start["title"] or "") + text[start.end() : end]
        for start, end in zip(starts, ends, strict=False)
        if (address := resolve(base, start["below"] or start["within"]))
    }
