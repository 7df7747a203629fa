"""The examples of docs/sources.md hold."""

import re
from pathlib import Path

import pytest

from tests.ingest.reading import read_source
from tests.support import write_site
from toolrouter.config import Settings

MANUAL = (Path(__file__).parents[2] / "docs/sources.md").read_text(encoding="utf-8")
LINKS = re.findall(r"(?m)^\| `(\S+)` \|(?: `(.*?)`)? \| `(\w+)` \| `(\S+)` \|$", MANUAL)


@pytest.mark.parametrize(("name", "facts", "style", "link"), LINKS)
def test_links(folder, name, facts, style, link):
    write_site(folder, {name: f"---\n{facts}\n---\ntext"})
    [page] = read_source(folder, Settings(url_style=style))
    assert page.url == link


def test_the_faq_example(folder):
    write_site(folder, {"faq.csv": re.search(r"(?s)```csv\n(.*?)```", MANUAL)[1]})
    [page] = read_source(folder, Settings())
    [section] = page.sections
    assert section.headings == ["Billing", "How long do refunds take?"]
    assert section.text == "Five days; often less."
