import re
from pathlib import Path

from toolrouter.config import Settings, load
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
    assert len(examples) == 2
    for text in examples:
        Path("toolrouter.toml").write_text(text, encoding="utf-8")
        assert connect(load()).state == "loading"  # Nothing is sent until it runs.
