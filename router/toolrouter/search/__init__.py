"""The site's pages, and the search that finds answers in them."""

import os

# onnxruntime reports to its makers unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
