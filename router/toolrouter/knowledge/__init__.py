"""The knowledge base: the site's pages, and the search that finds answers in them."""

import os

from toolrouter.knowledge.pages import Findings, Hit, Page, Section
from toolrouter.knowledge.search import Asker, Knowledge

__all__ = ["Asker", "Findings", "Hit", "Knowledge", "Page", "Section"]

# onnxruntime reports to its makers unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
