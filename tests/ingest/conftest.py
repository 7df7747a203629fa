import pytest

from tests.ingest.sites import Index, Site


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
