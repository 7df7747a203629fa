"""The exported questions stay text, wherever a spreadsheet splits them."""

import csv
import io

from tests.admin.console.owner import console
from tests.support import chat


def test_no_cell_is_a_formula_under_any_separator(tmp_path):
    with console(tmp_path) as owner:
        for question in [
            "a;=1+1;b",
            "a\n@SUM(1)",
            'a;"-2+3',
            "a|+1",
            "a\t =2",
            "a,=3",
            "x - y = z",
        ]:
            chat(owner.url, question)
        text = owner.get("/admin/questions.csv").content.decode("utf-8-sig")
    assert '"x - y = z"' in text
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        cells = [cell.lstrip() for row in rows for cell in row]
        assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == []
