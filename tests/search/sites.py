"""Small indexed sites to search."""

from tests.support import write_site
from toolrouter.config import Settings
from toolrouter.ingest.manager import SourceManager
from toolrouter.search import Asker, Search
from toolrouter.storage.store import Store


def index(folder, pages=None, **settings):
    """An index of these pages, or of the `sources`: words only, unless told otherwise."""
    if pages is not None:
        settings["sources"] = [str(write_site(folder / "site", pages))]
    settings = Settings(**{"data": folder / "data", "embedder": "none"} | settings)
    store = Store(settings.data)
    search = Search(store, settings)
    assert all(report.ok for report in SourceManager(settings, store, search).refresh())
    return search


def embedded(search):
    search.load()
    assert search.embedder, "the embedder could not be loaded"
    search.embed_all()
    return search


def pages_for(search, q, *earlier, k=5):
    history = [{"role": "user", "content": text} for text in earlier]
    return [hit.ref.page for hit in search.search(q, Asker(history), k)]
