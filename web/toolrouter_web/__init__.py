"""The widget, the page at `/` and the demo site, as files."""

from pathlib import Path

ROOT = Path(__file__).parent
WIDGET = ROOT / "widget.js"
DEMO = ROOT / "demo"
