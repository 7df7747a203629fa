"""Office files, catalogues, reStructuredText, notebooks and OpenAPI documents."""

import io
import json
import zipfile
from datetime import datetime

import openpyxl
import pptx
import pytest

from tests.ingest.reading import parts, read, table
from tests.ingest.sites import html, pdf
from tests.support import write_site


def packed(files):
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return file.getvalue()


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
TERMS = packed(
    {
        "word/document.xml": f"<w:document {WORD}><w:body>"
        + "".join(
            f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'
            for style, text in [("Title", "Terms"), ("Heading1", "退款")]
        )
        + "<w:p><w:del><w:r><w:delText>Ninety</w:delText></w:r></w:del>"
        "<w:ins><w:r><w:t>Five</w:t></w:r></w:ins><w:r><w:t> days.</w:t></w:r>"
        '<w:r><w:rPr><w:vanish/></w:rPr><w:t>Secret</w:t></w:r><w:r><w:commentReference w:id="0"/>'
        "</w:r></w:p></w:body></w:document>",
        "word/comments.xml": f'<w:comments {WORD}><w:comment w:id="0"><w:p><w:r><w:t>Secret</w:t>'
        "</w:r></w:p></w:comment></w:comments>",
    }
)


def test_word_without_comments_deletions_or_hidden_text(site, index):
    site.pages = {"/": html("home", "/terms.docx")}
    site.pages["/terms.docx"] = 200, {"Content-Type": "application/octet-stream"}, TERMS
    index.refresh(site.url)
    page = index.search.page(f"{site.url}/terms.docx")
    assert (page.title, parts(page)) == ("Terms", [("退款", "", "Five days.")])


def word(body, styles="", numbering=""):
    return packed(
        {
            "word/document.xml": f"<w:document {WORD}><w:body>{body}</w:body></w:document>",
            "word/styles.xml": f"<w:styles {WORD}>{styles}</w:styles>",
            "word/numbering.xml": f"<w:numbering {WORD}>{numbering}</w:numbering>",
        }
    )


def paragraph(text, style="", run=""):
    own = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{own}<w:r><w:rPr>{run}</w:rPr><w:t>{text}</w:t></w:r></w:p>"


STYLES = "".join(
    f'<w:style w:type="paragraph" w:styleId="{name}">{rules}</w:style>'
    for name, rules in {
        "Chapter": '<w:basedOn w:val="1"/>',
        "1": '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>',
        "10": '<w:name w:val="toc 1"/>',
        "Aside": '<w:basedOn w:val="Staff"/>',
        "Staff": "<w:rPr><w:vanish/></w:rPr>",
    }.items()
)


@pytest.mark.parametrize("looks", [{"style": "Chapter"}, {"run": "<w:b/>"}])
def test_words_styles_make_headings_and_hide_text(folder, looks):
    body = paragraph("Terms", "Title") + paragraph("Refunds 1", "10")
    body += paragraph("Refunds", **looks) + paragraph("Five days.", run="<w:b/>")
    body += paragraph("Secret", "Aside") + paragraph("Secret", run='<w:rStyle w:val="Staff"/>')
    assert parts(read(folder, "a.docx", word(body, STYLES))) == [("Refunds", "", "Five days.")]


def test_word_keeps_struck_prices_and_exponents(folder):
    runs = [("$9", "<w:strike/>"), ("/10", ""), ("3", '<w:vertAlign w:val="superscript"/>')]
    body = "".join(f"<w:r><w:rPr>{looks}</w:rPr><w:t>{text}</w:t></w:r>" for text, looks in runs)
    assert parts(read(folder, "a.docx", word(f"<w:p>{body}</w:p>"))) == [("", "", "~~$9~~/10^3")]


def test_a_word_footnote_keeps_its_reference_mark(folder):
    mark = '<w:r><w:footnoteReference w:id="7"/></w:r></w:p>'
    body = paragraph("Hire is $70.").replace("</w:p>", mark)
    note = f'<w:footnote w:id="7">{paragraph("Weekdays only.")}</w:footnote>'
    files = {
        "word/document.xml": f"<w:document {WORD}><w:body>{body}</w:body></w:document>",
        "word/footnotes.xml": f"<w:footnotes {WORD}>{note}</w:footnotes>",
    }
    [section] = read(folder, "a.docx", packed(files)).sections
    assert section.text == "Hire is $70.[1]\n\n[1] Weekdays only."


def test_a_workbook_without_what_is_hidden(folder):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["Price list"])
    sheet.append(["Product", "Cost", "Price", "From"])
    sheet.append(["Kettle", "Secret", 4.5, datetime(2024, 3, 5)])
    sheet.append(["Secret", 1, 2, 3])
    sheet["C3"].number_format, sheet["A3"].hyperlink = '"$"#,##0.00', "https://example.com/kettle"
    sheet["A3"].comment = openpyxl.comments.Comment("Secret", "")
    sheet.column_dimensions["B"].hidden = sheet.row_dimensions[4].hidden = True
    (margins := book.create_sheet("Margins")).sheet_state = "hidden"
    margins.append(["Secret"])
    text = "- Product: Kettle\n- Price: $4.50\n- From: 2024-03-05"
    page = read(folder, "a.xlsx", saved(book))
    assert parts(page) == [("Kettle", "<https://example.com/kettle>", text)]


def test_slides_without_notes_or_hidden_ones(folder):
    deck = pptx.Presentation()
    for title in ("Plans", "", "Secret"):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, "Solo\nTeam"
        slide.notes_slide.notes_text_frame.text = "Secret"
    slide.element.set("show", "0")
    expected = [(title, "", "- Solo\n- Team") for title in ("Plans", "…")]
    assert parts(read(folder, "a.pptx", saved(deck))) == expected


def test_documents_that_cannot_be_opened_are_reported(folder, index):
    bad = {
        "locked.docx": (b"\xd0\xcf\x11\xe0" + bytes(99), "encrypted"),
        "cut.xlsx": (TERMS[:99], "corrupt"),
        "bomb.docx": (packed(dict.fromkeys("abcde", bytes(41_000_000))), "unpacks"),
        "cut.ipynb": (b'{"cells": [', "corrupt"),
    }
    for name, (content, _) in bad.items():
        (folder / name).write_bytes(content)
    others = {"data.json": "{}", "old.doc": "x", "people.csv": "name,email\nAnn,ann@example.com"}
    report = index.refresh(write_site(folder, others | {"a.md": "a"}))
    assert {name: bad[name][1] in why for name, why in report.failed} == dict.fromkeys(bad, True)
    assert (dict(report.left_out).keys(), report.added) == (others.keys(), ["a.md"])


CATALOGUES = {
    "plain": 'SKU,Name,Price,Link\n7,Kettle,"4,50",/kettle\n8,Jug,3,',
    "semicolons, a title and gaps": "Stock;;;\n\nSKU;Name;Price;Link\n7;Kettle;4,50;/kettle\n;;;\n"
    "8;Jug;3;",
    "grouped columns": 'What,,Sale,Web\nSKU,Name,Price,Link\n7,Kettle,"4,50",/kettle\n8,Jug,3,',
    "tabs": "SKU\tName\tPrice\tLink\r\n7\tKettle\t4,50\t/kettle\r\n8\tJug\t3".encode("utf-16"),
}


@pytest.mark.parametrize("content", **table(CATALOGUES))
def test_a_catalogue_has_a_section_for_each_row(folder, content):
    assert parts(read(folder, "a.csv", content)) == [
        ("Kettle", "</kettle>", "- SKU: 7\n- Name: Kettle\n- Price: 4,50"),
        ("Jug", "", "- SKU: 8\n- Name: Jug\n- Price: 3"),
    ]


def test_a_row_of_units_joins_the_header(folder):
    page = read(folder, "a.csv", "Name,Price\n,$\nJug,3")
    assert parts(page) == [("Jug", "", "- Name: Jug\n- Price ($): 3")]


def test_a_long_cell(folder):
    [section] = read(folder, "a.csv", f'q,a\nWhy?,"{"So. " * 40_000}"').sections
    assert len(section.text) == 159_999


RST = """:orphan:

Kettle
======

.. A secret comment.

.. toctree::

   secret

Care and use
------------

Call :func:`~kettle.boil`, as in :ref:`the guide <guide>`.

.. warning:: It is hot.

.. tab:: Pro

   .. code-block:: sh
      :linenos:

      boil --now

.. raw:: html
   :file: secret.html
"""


def test_restructured_text(folder):
    page = read(folder, "a.rst", RST)
    assert (page.title, parts(page)) == (
        "Kettle",
        [
            (
                "Care and use",
                "care-and-use",
                "Call `boil`, as in the guide.\n\nWarning: It is hot.",
            ),
            ("Care and use > Pro", "care-and-use", "```sh\nboil --now\n```"),
        ],
    )


def test_a_notebook_without_outputs_or_removed_cells(folder):
    output = {"output_type": "stream", "name": "stdout", "text": "Secret"}
    cells = [
        {"cell_type": "markdown", "metadata": {}, "source": ["# Boil\n", "Run:"]},
        {"cell_type": "code", "metadata": {}, "source": "boil()", "outputs": [output]},
        {"cell_type": "code", "metadata": {"tags": ["remove-cell"]}, "source": "Secret"},
    ]
    page = read(folder, "a.ipynb", json.dumps({"nbformat": 4, "metadata": {}, "cells": cells}))
    assert parts(page) == [("", "", "Run:\n\n```python\nboil()\n```")]


def test_a_notebook_of_version_3(folder):
    cells = [{"cell_type": "heading", "level": 2, "source": ["Boil"]}]
    cells += [{"cell_type": "code", "input": ["boil()"], "outputs": [{"text": "Secret"}]}]
    page = read(folder, "a.ipynb", json.dumps({"nbformat": 3, "worksheets": [{"cells": cells}]}))
    assert parts(page) == [("Boil", "boil", "```python\nboil()\n```")]


OPENAPI = """
openapi: 3.1.0
info: {title: Kettles}
paths:
  /boil:
    post:
      summary: Boil water
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Boil'}}}}
      responses: {201: {description: Started.}}
    delete: {summary: Secret, x-internal: true}
components:
  schemas:
    Boil: {required: [heat], properties: {heat: {type: integer, description: Degrees.}}}
"""


def test_openapi_as_a_reference(folder):
    text = "`POST /boil`\n\nParameters:\n\n- `heat` (integer, required) Degrees.\n\nResponses:"
    page = read(folder, "api.yaml", OPENAPI)
    assert (page.title, parts(page)) == (
        "Kettles",
        [("Boil water", "", f"{text}\n\n- 201: Started.")],
    )


def test_a_pdf_loses_its_running_headers_and_line_end_hyphens(folder):
    bodies = ["A worn ele-|ment.", "Ask for AB-|12, a two-|pin plug.", "Any two-pin plug.", "Done."]
    texts = [f"Manual|{body}|Page {n}" for n, body in enumerate(bodies, 3)]
    page = read(folder, "a.pdf", pdf(*(text.replace("|", ") Tj 0 -12 Td (") for text in texts)))
    assert [section.text for section in page.sections] == [
        "Manual\nA worn element.\nPage 3",
        "Ask for AB-12, a two-pin plug.",
        "Any two-pin plug.",
        "Done.",
    ]
