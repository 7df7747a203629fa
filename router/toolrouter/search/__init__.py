"""The site's pages and the owner's pins, and the search that finds answers in them."""

import os

from toolrouter.search.findings import Findings
from toolrouter.search.pages import Hit, Page, Section
from toolrouter.search.search import Asker, Search

__all__ = ["Asker", "Findings", "Hit", "Page", "Search", "Section"]

# onnxruntime reports to its makers unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
