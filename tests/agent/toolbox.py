"""The five paste tools, as the manual prints them."""

import re
from pathlib import Path


def write_toolbox(folder):
    page = (Path(__file__).parents[2] / "docs/paste-tools.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    (file := folder / "toolbox.py").write_text(code, encoding="utf-8")
    return file
