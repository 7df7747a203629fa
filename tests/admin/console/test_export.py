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


def test_a_cell_that_starts_like_a_formula_gets_an_apostrophe(tmp_path):
    asked = [
        "=cmd|'/c calc'!A1 export",
        "+1 export",
        "-1 export",
        "@SUM(1) export",
        'export "退款",\nok',
    ]
    with console(tmp_path) as owner:
        for question in asked:
            chat(owner.url, question)
        reply = owner.get("/admin/questions.csv", params={"text": "export"})
    rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))
    assert [row["question"] for row in rows[::-1]] == [*(f"'{q}" for q in asked[:4]), asked[4]]
