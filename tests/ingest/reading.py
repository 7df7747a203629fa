"""Reading a source without an index, and summarising the pages for comparison."""

from threading import Event

from toolrouter.config import Settings
from toolrouter.ingest.sources import normalize_source, read_outcomes, with_audience
from toolrouter.search import Page


def read_source(source, settings):
    outcomes = read_outcomes(normalize_source(str(source)), settings, {}, Event())
    return [with_audience(page, settings) for page in outcomes if isinstance(page, Page)]


def read(folder, name, content, **settings):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    [page] = read_source(str(folder), Settings(**settings))
    return page


def table(cases):
    """Arguments for `parametrize`, from cases by their ids."""
    return {"argvalues": cases.values(), "ids": list(cases)}


def parts(page):
    """Each section as (headings, anchor, text)."""
    return [
        (" > ".join(section.headings), section.anchor, section.text) for section in page.sections
    ]
