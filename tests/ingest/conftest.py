import pytest

from tests.ingest.sites import PATHS, Index, Site, html


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path / "data")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pages").mkdir()
    return tmp_path / "pages"


@pytest.fixture
def indexed(site, index):
    """Index a site whose home page links to each of `PATHS`."""
    site.pages = {"/": html("home", *PATHS)} | {path: html(f"old {path}") for path in PATHS}
    assert len(index.refresh(site.url).added) == 9
    site.log.clear()
