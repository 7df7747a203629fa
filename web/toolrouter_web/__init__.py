"""The widget, the console's pages, the page at `/`, the demo site and the catalogues, as files."""

from pathlib import Path

ROOT = Path(__file__).parent
HOME = ROOT / "home"
DEMO = ROOT / "demo"
LANGUAGES = ROOT / "languages"
