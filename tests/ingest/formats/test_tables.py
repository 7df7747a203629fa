"""Tables keep their meaning, in every format."""

import csv
import io
from datetime import datetime, timedelta

import openpyxl
import pytest

from tests.ingest.formats.test_documents import saved, word
from tests.ingest.reading import parts, read, table
from tests.ingest.sites import pdf
from toolrouter.ingest.formats.reader import read_document
from toolrouter.ingest.outcomes import Unreadable

FARES = [
    ["Fares", "", "", "", ""],
    ["Route", "Summer", "", "Winter", ""],
    ["", "Adult", "Child", "Adult", "Child"],
    ["Ferry", "", "", "", ""],
    ["Return", "9", "4", "7", "3"],
    ["Bus", "", "", "", ""],
    ["Return", "5", "2", "5", "1"],
]
MERGED = ["A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:E4"]
COLUMNS = ["Route", "Summer, Adult", "Summer, Child", "Winter, Adult", "Winter, Child"]


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([cell or None for cell in row])
    for area in merged:
        book.active.merge_cells(area)
    return saved(book)


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("name", ["merged.xlsx", "unmerged.xlsx", "exported.csv"])
def test_two_header_rows_and_sections(folder, name):
    content = workbook(FARES, MERGED if name == "merged.xlsx" else ())
    page = read(folder, name, as_csv(FARES) if name.endswith("csv") else content)
    lines = ["\n".join(map("- {}: {}".format, COLUMNS, FARES[row])) for row in (4, 6)]
    assert parts(page) == [("Ferry > Return", "", lines[0]), ("Bus > Return", "", lines[1])]


HTML = {
    "two header rows and sections": (
        "<tr><th colspan=3>Fares<tr><th rowspan=2>Route<th colspan=2>Summer<tr><th>Adult<th>Child"
        "<tr><th colspan=3>Ferry<tr><td>Return<td>9<td>4<tr><th colspan=3>Bus"
        "<tr><td>Return<td colspan=2>5",
        "Fares\n\n| Route | Summer, Adult | Summer, Child |\n| --- | --- | --- |\n"
        "| Ferry > Return | 9 | 4 |\n| Bus > Return | 5 | 5 |",
    ),
    "a merged last column": (
        "<tr><th>To<th>Fee<tr><td>Oslo<td rowspan=2>$9<tr><td>Rome",
        "| To | Fee |\n| --- | --- |\n| Oslo | $9 |\n| Rome | $9 |",
    ),
    "a wide heading over data": (
        "<tr><th colspan=2>Plan<th>Help<tr><td>Pro<td>monthly<td>No<tr><td>Pro<td>yearly<td>Yes",
        "| Plan | Plan | Help |\n| --- | --- | --- |\n"
        "| Pro | monthly | No |\n| Pro | yearly | Yes |",
    ),
    "a note below its row": (
        "<tr><th>Dish<th>Price<tr><td>Soup<td>4<tr><td colspan=2>Has nuts<tr><td>Pie<td>6",
        "| Dish | Price |\n| --- | --- |\n| Soup | 4 |\n| Has nuts |  |\n| Pie | 6 |",
    ),
}


@pytest.mark.parametrize(("rows", "text"), **table(HTML))
def test_tables_in_a_page(folder, rows, text):
    assert parts(read(folder, "a.html", f"<table>{rows}</table>")) == [("", "", text)]


NAMES = {
    "an item with no price": ("Name,Price\nGift card,\nJug,3\nMug,2", ["Gift card", "Jug", "Mug"]),
    "a labelled total": ("No.,Name,Price\n1,Jug,3\n2,Mug,2\nTotal,,5", ["Jug", "Mug", "Total"]),
    "variants below their name": ("Name,Size,Price\nJug,S,3\n,L,4\nMug,S,2", ["Jug", "Jug", "Mug"]),
    "variants that share a key": ("Handle,Title,Price\nj-1,Jug,3\nj-1,,4", ["Jug", "Jug"]),
    "a bare total": ("Name,Stock,Price\nJug,1,3\nMug,1,2\n,2,5", ["Jug", "Mug"]),
    "sections in Chinese": (
        "项目,价格\n成人,\n剪发,38\n儿童,\n剪发,19",
        ["成人 > 剪发", "儿童 > 剪发"],
    ),
    "sections of an FAQ": (
        "q,a\nBus,\nWhen?,Six.\nFerry,\nWhy?,So.",
        ["Bus > When?", "Ferry > Why?"],
    ),
}


@pytest.mark.parametrize(("text", "names"), **table(NAMES))
def test_the_heading_of_a_row(folder, text, names):
    assert [name for name, _, _ in parts(read(folder, "a.csv", text))] == names


def test_html_in_cells(folder):
    rows = [["Name", "About"], ["Jug &amp; lid", "<p>A <b>blue</b>&nbsp;jug.</p><p hidden>Secret"]]
    page = read(folder, "a.csv", as_csv([*rows, ["Tag", "Type <b> for a < b"]]))
    assert [section.text for section in page.sections] == [
        "- Name: Jug & lid\n- About: A blue jug.",
        "- Name: Tag\n- About: Type <b> for a < b",
    ]


@pytest.mark.parametrize(("row", "column"), [(",Five days.", "question"), ("Why?,", "answer")])
def test_an_faq_with_an_empty_column_says_which(row, column):
    with pytest.raises(Unreadable, match=f"nothing in its {column} column"):
        read_document(f"Question,Answer\n{row}".encode(), "table", "a")


def test_cells_read_as_excel_shows_them(folder):
    cases = [
        (2.5, "£0", "£3"),
        (3_400_000, '0.0,,"M"', "3.4M"),
        (-5, "0.00;(0.00)", "(5.00)"),
        (0, '0;-0;"free"', "free"),
        (88, '[$-804]0"元"', "88元"),
        (2.5, "# ?/?", "2 1/2"),
        (4006381333931, "General", "4006381333931"),
        (datetime(2024, 3, 5), "dd/mm/yy", "2024-03-05"),
        (datetime(2024, 3, 5), "mmm yyyy", "Mar 2024"),
        (timedelta(hours=36), "[h]:mm", "36:00"),
        ("Secret", ";;;", "Item"),
    ]
    book = openpyxl.Workbook()
    book.active.append(["Name", "Value"])
    for number, (value, code, _) in enumerate(cases, 2):
        book.active.append(["Item", value])
        book.active.cell(number, 2).number_format = code
    sections = read(folder, "a.xlsx", saved(book)).sections
    assert [section.text.rpartition(": ")[2] for section in sections] == [c[2] for c in cases]


def test_a_merged_cell_is_repeated_in_each_of_its_rows(folder):
    rows = [["To", "Days", "Fee"], ["Oslo", "2", "$9"], ["Rome", "3", ""]]
    page = read(folder, "a.xlsx", workbook(rows, ["C2:C3"]))
    assert page.sections[1].text == "- To: Rome\n- Days: 3\n- Fee: $9"


def test_a_pdf_keeps_its_columns(folder):
    rows = [["", "Day", "Week"], ["Canoe", "20", "90"], ["Paddle", "", "15"], ["Map", "2", ""]]
    cells = [
        f"1 0 0 1 {9 + 70 * column} {180 - 14 * line} Tm ({text}"
        for line, row in enumerate(rows)
        for column, text in enumerate(row)
    ]
    page = read(folder, "a.pdf", pdf(") Tj ".join(["Hire", *cells, "1 0 0 1 9 90 Tm (Thanks."])))
    assert page.sections[0].text == (
        "Hire\n\n| | Day | Week |\n| --- | --- | --- |\n| Canoe | 20 | 90 |\n| Paddle | | 15 |\n"
        "| Map | 2 | |\n\nThanks."
    )


def test_a_pdf_with_right_aligned_numbers_below_left_aligned_headings(folder):
    cells = [(9, 0, "Room"), (79, 0, "Day"), (149, 0, "Deposit"), (9, 1, "Annexe"), (205, 1, "80")]
    cells += [(9, 2, "Hall"), (139.5, 2, "40"), (205, 2, "90")]
    placed = [f"1 0 0 1 {left} {180 - 14 * line} Tm ({text}" for left, line, text in cells]
    page = read(folder, "a.pdf", pdf(") Tj ".join(["Hire", *placed])))
    assert page.sections[0].text.endswith("| Annexe | | 80 |\n| Hall | 40 | 90 |")


def test_a_footnote_mark_in_a_pdf_does_not_join_the_price(folder):
    page = read(folder, "a.pdf", pdf("In 2026 hire is $70) Tj /F1 6 Tf 3.5 Ts (1"))
    assert page.sections[0].text == "In 2026 hire is $70^1"


def test_words_numbering_is_what_word_shows(folder):
    def item(text, level):
        numbering = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>'
        return f"<w:p><w:pPr>{numbering}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"

    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
        for level, (kind, label) in enumerate(
            [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "%3.")]
        )
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    )
    body = item("Pay", 0) + "<w:p><w:r><w:t>Note.</w:t></w:r></w:p>" + item("Return", 0)
    body += item("Unused", 1) + item("Boxed", 2)
    [section] = read(folder, "a.docx", word(body, numbering=numbering)).sections
    assert section.text == "1. Pay\n\nNote.\n\n2. Return\n   - 2.1 Unused\n     - i. Boxed"


EXPORTS = {
    "Shopify": "Handle,Title,Published,Variant Price,Cost per item,Status\n"
    "jug,Jug,TRUE,9,SECRET,active\nmug,SECRET,FALSE,4,1,active\nmug,,,SECRET,1,\n"
    "cup,SECRET,TRUE,3,1,archived",
    "WooCommerce": "ID,Name,Published,Regular price,Download 1 URL\n"
    "1,Jug,1,9,https://example.com/SECRET.zip\n2,SECRET,-1,4,",
    "variants with no key": "Name,Price,Visible\nSECRET,4,No\n,SECRET,\nJug,9,Yes",
    "Chinese": "商品名称,售价,进价,状态\nJug,9,SECRET,上架\nSECRET,4,1,下架",
    "a help desk": "Status,Question,Answer\nDraft,Why?,SECRET\nLive,Jug,9",
}


@pytest.mark.parametrize("export", **table(EXPORTS))
def test_an_export_loses_its_costs_and_unpublished_rows(folder, index, export):
    (folder / "export.csv").write_text(export, encoding="utf-8")
    report = index.refresh(folder / "export.csv")
    [(name, anchor, text)] = parts(index.search.page("export.csv"))
    assert (name, "9" in text, "SECRET" in anchor + text) == ("Jug", True, False)
    assert "not published" in report.warnings[0][1]


def test_a_cost_that_the_visitor_pays_stays(folder):
    page = read(folder, "a.csv", "Name,Cost,Shipping cost,Status\nJug,9,2,In stock")
    assert page.sections[0].text.count("- ") == 4


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_tables_below_one_another_keep_their_own_headers(folder, name):
    rows = [["Boat", "Hour", "Day"], ["Skiff", "14", "60"], [], ["Raft", "Free", "Free"]]
    rows += [
        ["Punt", "18", "75"],
        [],
        ["Moorings"],
        ["Place", "Metres", "Year"],
        ["Quay", "8", "900"],
    ]
    found = parts(read(folder, name, as_csv(rows) if name == "a.csv" else workbook(rows)))
    assert [heading for heading, _, _ in found] == ["Skiff", "Raft", "Punt", "Moorings > Quay"]
    assert found[-1][2] == "- Place: Quay\n- Metres: 8\n- Year: 900"


def test_years_can_be_column_names_and_a_cover_sheet_needs_no_header(folder):
    book = openpyxl.Workbook()
    book.active.append(["Updated", datetime(2026, 1, 5)])
    book.active.append(["By", "Front desk"])
    fees = book.create_sheet("Fees")
    for row in ["Member", 2025, 2026], ["Adult", 40, 44]:
        fees.append(row)
    assert parts(read(folder, "a.xlsx", saved(book))) == [
        ("Sheet", "", "Updated: 2026-01-05\n\nBy: Front desk"),
        ("Fees > Adult", "", "- Member: Adult\n- 2025: 40\n- 2026: 44"),
    ]
