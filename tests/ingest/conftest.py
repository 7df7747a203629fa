import pytest

from tests.ingest.sites import Shelf, Site


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / "data")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pages").mkdir()
    return tmp_path / "pages"
