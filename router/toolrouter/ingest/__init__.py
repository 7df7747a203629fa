"""Reading folders and sites into the knowledge base, and keeping it in step with them."""

from toolrouter.ingest.indexer import Indexer
from toolrouter.ingest.reports import Report
from toolrouter.ingest.sources import read_source
from toolrouter.service import Service

__all__ = ["Indexer", "Report", "install", "read_source"]


def install(service: Service) -> Indexer:
    indexer = Indexer(service)
    service.openers.append(indexer.open)
    service.jobs.append(indexer.run)
    return indexer
