"""Small indexed sites to search."""

from tests.support import write_site
from toolrouter.config import Settings
from toolrouter.ingest.library import Library
from toolrouter.search import Asker, Search
from toolrouter.store import Store


def index(folder, pages=None, **settings):
    """A knowledge base of these pages, or of the `sources`: words only, unless told otherwise."""
    if pages is not None:
        settings["sources"] = [str(write_site(folder / "site", pages))]
    settings = Settings(**{"data": folder / "data", "embedder": "none"} | settings)
    store = Store(settings.data)
    knowledge = Search(store, settings)
    assert all(report.ok for report in Library(settings, store, knowledge).refresh())
    return knowledge


def embedded(knowledge):
    knowledge.load()
    assert knowledge.embedder, "the embedder could not be loaded"
    while knowledge.embed_some():
        pass
    return knowledge


def pages_for(knowledge, q, *earlier, k=5):
    history = [{"role": "user", "content": text} for text in earlier]
    return [hit.ref.page for hit in knowledge.search(q, Asker(history), k)]
