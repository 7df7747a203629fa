import re
import tomllib
from pathlib import Path

from toolrouter.config import Settings
from toolrouter.models import limits_for
from toolrouter.models.client import connect
from toolrouter.models.engine.table import MB, TABLE

PAGE = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")


def test_the_table_of_models_is_the_real_one():
    tokens = 2 * limits_for(Settings(), capable=False).context_size
    rows = re.findall(r"^\| `([\w.-]+)`.*\| ([\d,]+) MB", PAGE, re.MULTILINE)
    assert rows == [(entry.name, f"{entry.memory(tokens) // MB:,}") for entry in TABLE]


def test_the_example_settings_make_a_model():
    examples = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
    assert [connect(Settings(**tomllib.loads(text))).state for text in examples] == ["loading"] * 2
