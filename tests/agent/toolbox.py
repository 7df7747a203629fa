"""The manual's five paste tools."""

import shutil
from pathlib import Path


def write_toolbox(folder):
    return Path(shutil.copy(Path(__file__).parents[2] / "docs/examples/toolbox.py", folder))
