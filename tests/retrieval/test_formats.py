"""PDF, Word, PowerPoint, reStructuredText, notebooks and source code."""

from datetime import date
from pathlib import Path
from unittest.mock import call, patch

import docx
import pptx
import pytest
from docx.oxml import parse_xml
from lxml import etree
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI

from prostep import Corpus, InputError
from tests.support.documents import at, laid_out, notebook, passages_of, pdf, saved, texts_of

pytestmark = pytest.mark.usefixtures("cache")

LONG = "The pump by the old northern harbour wall hums all through the day and"


def located(path, content, key):
    return [(item.title, item.text, item.metadata.get(key)) for item in passages_of(path, content)]


def test_a_word_broken_over_a_line_is_found_on_its_page(tmp_path):
    second = [at(72, 700, "Odile Fenwick the painter was born in Harrow-"), at(72, 686, "down in 1871.")]
    (tmp_path / "a.pdf").write_bytes(laid_out([at(72, 700, "It hums.")], second))
    (found,) = Corpus(tmp_path)("Harrowdown")
    assert (found.text[-19:], found.metadata) == ("Harrowdown in 1871.", {"file": "a.pdf", "page": 2})


def test_a_hyphen_that_belongs_to_a_word_stays(tmp_path):
    (text,) = texts_of(tmp_path / "a.pdf", pdf("A well-known mill and a well-", "known inn stand in Saxe-", "Coburg."))
    assert text == "A well-known mill and a well-known inn stand in Saxe-Coburg."


def test_a_pdf_has_headings_and_exponents_and_no_running_lines(tmp_path):
    pages = [
        [at(72, 720, "Heron", 24), at(72, 680, "Seals", 16), at(72, 650, LONG)],
        [at(72, 700, "then it rests. It lasts 10"), at(196, 705, "6", 8), at(205, 700, "turns.")],
        [at(72, 700, "Oil", font="bold"), at(72, 686, "Change it in May.")],
    ]
    framed = ([at(72, 770, "Acme Ltd"), *page, at(300, 40, f"Page {n} of 3")] for n, page in enumerate(pages, 1))
    assert located(tmp_path / "a.pdf", laid_out(*framed), "page") == [
        ("Heron: Seals", f"{LONG} then it rests.", 1),
        ("Heron: Seals", "It lasts 10^6 turns.", 2),
        ("Heron: Seals: Oil", "Change it in May.", 3),
    ]


def test_a_pdf_table_keeps_its_header_on_the_next_page(tmp_path):
    rows = [("Model", "Weight"), *((f"pump{n}", f"{n} kg") for n in range(80))]
    pages = (
        [at(x, 720 - 14 * n, cell) for n, row in enumerate(part) for x, cell in zip((72, 200), row, strict=True)]
        for part in (rows[:45], rows[45:])
    )
    parts = [text.split("\n") for text in texts_of(tmp_path / "a.pdf", laid_out(*pages))]
    assert {part[0] for part in parts} == {"| Model | Weight |"}
    assert [line for part in parts for line in part[2:]] == [f"| {model} | {weight} |" for model, weight in rows[1:]]


def test_a_pdf_term_is_in_each_part_of_its_definition(tmp_path):
    first = [at(72, 700, "--force"), at(100, 686, f"{LONG} night.")]
    second = [at(100, 700, "It asks nothing."), at(72, 660, "That is all.")]
    assert texts_of(tmp_path / "a.pdf", laid_out(first, second)) == [
        f"--force: {LONG} night.",
        "--force: It asks nothing.\n\nThat is all.",
    ]


def code(x, y, text):
    return at(x, y, text, font="code")


def test_a_pdf_option_keeps_its_name_and_its_commands(tmp_path):
    first = [code(72, 700, "prime"), code(160, 684, "prime [-m ’mode’]"), at(130, 668, "Fills the pump.")]
    first += [code(130, 648, "-m mode"), at(188, 648, "Sets how the pump hums all through"), at(188, 634, "the day.")]
    second = [
        at(188, 700, "It may be loud."),
        code(130, 680, "-n"),
        at(188, 680, "Waits."),
        at(72, 650, "That is all."),
    ]
    assert texts_of(tmp_path / "a.pdf", laid_out(first, second)) == [
        "prime\n```\nprime [-m 'mode']\n```\n\nFills the pump.\n\n-m mode: Sets how the pump hums all through the day.",
        "prime\n-m mode: It may be loud.\n\n-n: Waits.\n\nThat is all.",
    ]


def test_a_pdf_keeps_nested_items_one_line_of_code_and_a_broken_path(tmp_path):
    page = [at(72, 700, "• Seals"), at(82, 682, "– Change them in May."), at(72, 650, LONG), at(72, 636, "then run")]
    page += [code(100, 618, "prime --all"), at(72, 590, LONG[:-12]), code(400, 590, "/etc/pump/")]
    page += [code(72, 576, "seals"), at(112, 576, "is read.")]
    assert texts_of(tmp_path / "a.pdf", laid_out(page))[0].split("\n\n") == [
        "- Seals\n  - Change them in May.",
        f"{LONG} then run",
        "```\nprime --all\n```",
        f"{LONG[:-12]} /etc/pump/seals is read.",
    ]


def test_a_printed_page_loses_its_small_head_and_keeps_a_row_whose_cells_are_close(tmp_path):
    rows = [("Model", "Weight"), ("a", "1 kg"), ("Big Heron", "2 kg"), ("c", "3 kg")]
    table = [at(x, 730 - 20 * n, cell) for n, row in enumerate(rows) for x, cell in zip((72, 133), row, strict=True)]
    pages = [
        [at(72, 754, "Table 1. Pumps", font="bold"), *table],
        [at(72, 754, "It hums.")],
        [at(72, 754, "It rests.")],
    ]
    printed = ([*page, at(24, 770, "1 May, Pumps", 8), at(24, 17, f"{n}/3", 8)] for n, page in enumerate(pages, 1))
    assert [found[:2] for found in located(tmp_path / "a.pdf", laid_out(*printed), "page")] == [
        ("a", "Table 1. Pumps\n\n| Model | Weight |\n| --- | --- |\n| a | 1 kg |\n| Big Heron | 2 kg |\n| c | 3 kg |"),
        ("a", "It hums."),
        ("a", "It rests."),
    ]


def ruled(xs, ys, sides=slice(None)):
    lines = [(x, ys[0], x, ys[-1]) for x in xs[sides]] + [(xs[0], y, xs[-1], y) for y in ys]
    return ["{} {} m {} {} l S".format(*line) for line in lines]


@pytest.mark.parametrize("sides", [slice(None), slice(1, 2)], ids=["closed", "open"])
def test_a_ruled_pdf_table_has_its_wrapped_and_merged_cells_on_each_page(tmp_path, sides):
    xs = (70, 110, 200)
    first = [*ruled(xs, (720, 700, 640), sides), "110 660 m 200 660 l S", at(72, 705, "Site"), at(112, 705, "Rule")]
    first += [at(72, 675, "Oslo"), at(112, 685, "Shut on"), at(112, 670, "Sundays"), at(112, 645, "No dogs")]
    second = [*ruled(xs, (720, 700)), at(72, 705, "Lima"), at(112, 705, "Open"), at(72, 600, "That is all.")]
    assert texts_of(tmp_path / "a.pdf", laid_out(first, second)) == [
        "| Site | Rule |\n| --- | --- |\n| Oslo | Shut on Sundays |\n| Oslo | No dogs |",
        "| Site | Rule |\n| --- | --- |\n| Lima | Open |\n\nThat is all.",
    ]


@pytest.mark.parametrize("lines", [ruled((70, 190, 300), (735, 715, 660)), ruled((20, 590), (780, 20))])
def test_lines_that_do_not_part_a_pdfs_rows_do_not_make_them_one(tmp_path, lines):
    rows = [("Model", "Weight"), ("a", "1 kg"), ("b", "2 kg"), ("c", "3 kg")]
    page = [at(x, 720 - 16 * n, cell) for n, row in enumerate(rows) for x, cell in zip((72, 200), row, strict=True)]
    assert texts_of(tmp_path / "a.pdf", laid_out([*lines, *page]))[0].endswith("| b | 2 kg |\n| c | 3 kg |")


def test_a_pdf_footnote_follows_the_text_that_cites_it(tmp_path):
    first = [at(72, 740, "Seals", 16), at(72, 700, "They last."), at(125, 705, "1", 8), at(72, 660, "Oil", 16)]
    first += [at(72, 640, LONG), at(72, 100, "1 Unless they are dry.", 9)]
    assert located(tmp_path / "a.pdf", laid_out(first, [at(72, 700, "then it rests.")]), "page") == [
        ("Seals", "They last.\n\nFootnote: Unless they are dry.", 1),
        ("Oil", f"{LONG} then it rests.", 1),
    ]


@pytest.mark.parametrize("entry", ["{} . . . . . . 4", "{}, 4, 5"])
def test_a_book_has_its_covers_title_and_no_contents_or_index(tmp_path, entry):
    cover = [at(72, 600, "Heron", 20), at(72, 200, "Ida Varnek", 16)]
    front = [[at(500, 760, number), at(72, 700, f"For {name}.")] for number, name in (("i", "Bo"), ("ii", "Al"))]
    contents = [at(500, 760, "iii"), at(72, 700, "Contents", 16), at(72, 670, "1 Seals . . . . . 4", 16)]
    contents += [at(72, 640, "2 Oil and all", 16), at(72, 620, "its uses . . . . . 4", 16)]
    contents += [at(72, 600, "2.1 Wear . . . . . 5"), at(72, 570, "Index . . 6", 16)]
    chapter = [at(72, 700, "Chapter 1", 20), at(72, 650, "Seals", 24), at(72, 610, "1.1 Wear", 16)]
    chapter += [at(72, 570, "1.1.1 Cracks", 16), at(72, 540, f"{LONG} night."), at(72, 500, "1.2 Oil", 16)]
    index = [at(72, 740, "Index", 24), at(72, 715, "A", 16)]
    index += [at(72, 700 - 14 * n, entry.format(f"{letter}pump")) for n, letter in enumerate("abcdefghijkl")]
    book = laid_out(cover, *front, contents, [*chapter, at(72, 480, "It is thin.")], index)
    assert [found[:2] for found in located(tmp_path / "a.pdf", book, "page")] == [
        *(("Heron", text) for text in ("Ida Varnek", "For Bo.", "For Al.")),
        ("Heron: Seals: Wear: Cracks", f"{LONG} night."),
        ("Heron: Seals: Oil", "It is thin."),
    ]


def test_word_keeps_exponents_lists_and_merged_cells(tmp_path):
    document = docx.Document()
    document.add_heading("Heron", 1)
    document.add_paragraph("It lasts 10").add_run("6").font.superscript = True
    for step in ("Open it.", "Shut it."):
        document.add_paragraph(step, style="List Number")
    table = document.add_table(3, 2)
    for place, text in {(0, 0): "Site", (0, 1): "Pumps", (1, 1): "3", (2, 1): "4"}.items():
        table.cell(*place).text = text
    table.cell(1, 0).merge(table.cell(2, 0)).text = "Oslo"
    (passage,) = passages_of(tmp_path / "a.docx", saved(document))
    assert (passage.title, passage.text.split("\n\n")) == (
        "Heron",
        ["It lasts 10^6", "1. Open it.\n2. Shut it.", "| Site | Pumps |\n| --- | --- |\n| Oslo | 3 |\n| Oslo | 4 |"],
    )


def test_word_keeps_what_only_its_formatting_shows(tmp_path):
    document = docx.Document()
    document.styles.add_style("Power", 2).font.superscript = True
    paragraph = document.add_paragraph("It lasts 10")
    position = etree.SubElement(paragraph.add_run("6")._r.get_or_add_rPr(), docx.oxml.ns.qn("w:position"))
    position.set(docx.oxml.ns.qn("w:val"), "8")
    for text, style in ((" turns, or 10", None), ("3", "Power"), (" days.", None)):
        paragraph.add_run(text, style)
    for line in ("# oil it", "  prime --all"):
        document.add_paragraph().add_run(line).font.name = "Consolas"
    document.add_paragraph("--force")
    for _ in range(3):
        document.add_paragraph(f"{LONG} night. " * 6).paragraph_format.left_indent = docx.shared.Pt(30)
    first, *rest = texts_of(tmp_path / "a.docx", saved(document))
    assert first.startswith("It lasts 10^6 turns, or 10^3 days.\n\n```\n# oil it\n  prime --all\n```\n\n--force: The")
    assert [text[:12] for text in rest] == ["--force: The"] * 2


def test_a_slide_gives_its_text_table_and_chart_but_not_its_notes(tmp_path):
    deck = pptx.Presentation()
    hidden, slide = (deck.slides.add_slide(deck.slide_layouts[1]) for _ in range(2))
    hidden.shapes.title.text, slide.shapes.title.text, slide.placeholders[1].text = "Old", "Sales", "Up by 10"
    hidden.element.set("show", "0")
    exponent = slide.placeholders[1].text_frame.paragraphs[0].add_run()
    exponent.text = "6"
    exponent.font._element.set("baseline", "30000")
    table = slide.shapes.add_table(3, 2, 0, 4_000_000, 100, 100).table
    for place, text in {(0, 0): "Site", (0, 1): "Pumps", (1, 0): "Oslo", (1, 1): "3", (2, 1): "4"}.items():
        table.cell(*place).text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    data = CategoryChartData()
    data.categories = ["May"]
    data.add_series("Sold", [7])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 5_000_000, 100, 100, data)
    slide.notes_slide.notes_text_frame.text = "Thank Bo."
    parts = [
        "Up by 10^6",
        "| Site | Pumps |\n| --- | --- |\n| Oslo | 3 |\n| Oslo | 4 |",
        "|  | Sold |\n| --- | --- |\n| May | 7 |",
    ]
    assert located(tmp_path / "deck.pptx", saved(deck), "slide") == [("deck: Sales", "\n\n".join(parts), 2)]


RST = """\
Heron
=====

.. toctree::
   :maxdepth: 2

   other

Seals
-----

See :ref:`the list <list>` and :func:`~seal` for 10\\ :sup:`6` turns.

.. option:: --force
   :noindex:

   Asks nothing.

.. code-block:: python
   :linenos:

   seal()

.. note:: Mind.

==========  ======
Call        Weight
==========  ======
:func:`on`  3
==========  ======
"""


def test_restructured_text_with_sphinx_markup(tmp_path):
    parts = [
        "See the list and seal for 10^6 turns.",
        "--force: Asks nothing.",
        "```\nseal()\n```",
        "Note: Mind.",
        "| Call | Weight |\n| --- | --- |\n| on | 3 |",
    ]
    assert located(tmp_path / "a.rst", RST, "anchor") == [("Heron: Seals", "\n\n".join(parts), "seals")]


@pytest.mark.parametrize("directive", ["include:: {}", "raw:: html\n   :file: {}", "csv-table::\n   :file: {}"])
def test_restructured_text_reads_no_other_file(tmp_path, directive):
    (other := tmp_path / "other").write_text("Private")
    assert "Private" not in str(texts_of(tmp_path / "a.rst", f"It hums.\n\n.. {directive.format(other)}\n"))


def test_a_notebook_gives_its_prose_code_and_output(tmp_path):
    outputs = [{"name": "stdout", "text": ["42\n"]}, {"data": {"image/png": "AAAA", "text/plain": "<Figure>"}}]
    content = notebook(
        {"cell_type": "markdown", "source": ["# Heron\n", "Count them."]},
        {"cell_type": "code", "source": "# count\nprint(n)", "outputs": outputs},
        {"cell_type": "markdown", "source": "That is all."},
    )
    assert located(tmp_path / "a.ipynb", content, "cell") == [
        ("Heron", "Count them.\n\n```python\n# count\nprint(n)\n```\n\nOutput:\n```\n42\n```", 1),
        ("Heron", "That is all.", 3),
    ]


def test_code_is_titled_by_its_definitions_and_found_by_their_words(tmp_path):
    source = "import os\n\nclass RetryPolicy:\n    tries = 3\n\n"
    source += "    # In seconds.\n    def wait(self):\n        pass\n\nN = 2\n"
    assert located(tmp_path / "a.py", source, "line") == [
        ("a.py", "```py\nimport os\n```", 1),
        ("a.py: RetryPolicy", "```py\nclass RetryPolicy:\n    tries = 3\n```", 3),
        ("a.py: RetryPolicy: wait", "```py\n    # In seconds.\n    def wait(self):\n        pass\n```", 6),
        ("a.py", "```py\nN = 2\n```", 10),
    ]
    assert Corpus(tmp_path)("retry policy")[0].metadata["line"] == 3


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.go", "func (p *Pump) start(n int) error {"),
        ("a.ts", "export const start = async (n) => {"),
        ("a.java", "public static List<Pump> start(int n) {"),
        ("a.rs", "pub fn start<T>(n: T) {"),
        ("a.c", "static char *start(int n)"),
        ("a.sql", "CREATE TABLE start ("),
    ],
)
def test_definitions_are_found_in_other_languages(tmp_path, name, line):
    assert [item.title for item in passages_of(tmp_path / name, f"{line}\n  x\n")] == [f"{name}: start"]


@pytest.mark.parametrize(
    ("name", "megabytes"), [("a.py", 2), ("a.rst", 2), ("a.ipynb", 64), ("a.pptx", 128), ("a.xlsx", 128)]
)
def test_a_file_past_its_limit_is_refused_unread(tmp_path, name, megabytes):
    with (tmp_path / name).open("wb") as file:
        file.truncate(megabytes * 2**20 + 1)
    with pytest.raises(InputError, match=f"{name}: larger than the limit of {megabytes} MB"):
        Corpus(tmp_path / name)


@pytest.mark.parametrize("name", ["a.ipynb", "a.pptx", "a.xlsx", "a.docx", "a.pdf"])
def test_a_damaged_file_is_refused_by_name(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: cannot be converted"):
        passages_of(tmp_path / name, "oops")


def test_only_a_pdfs_contents_are_left_out(tmp_path):
    def leaders(*entries):
        return [at(72, 600 - 14 * n, f"{name} . . . . . . {to}") for n, (name, to) in enumerate(entries)]

    contents = [at(72, 614, "Read this first."), *leaders(("Seals", 2), ("Oil", 3), ("Wear", 5))]
    settings = leaders(("Retries", 3), ("Workers", 1), ("Ports", 2))
    rest = ([at(72, 700, f"It {verb}.")] for verb in ("hums", "rests", "stops"))
    text = " ".join(texts_of(tmp_path / "a.pdf", laid_out(contents, settings, *rest)))
    assert [word for word in ("Read this", "Seals", "Retries", "Ports") if word not in text] == ["Seals"]


EQUATION = (
    '<oMath xmlns="http://schemas.openxmlformats.org/officeDocument/2006/math"><f><num><sSup><e><r><t>10</t></r></e>'
    "<sup><r><t>6</t></r></sup></sSup></num><den><rad><deg/><e><r><t>2</t></r></e></rad></den></f></oMath>"
)


def test_word_reads_as_it_is_shown(tmp_path):
    document = docx.Document()
    document.styles.add_style("Aside", 1).font.hidden = True
    document.add_paragraph("Private", style="Aside")
    document.add_paragraph("Open it.", style="List Number").add_run(" Private").font.hidden = True
    document.add_paragraph("It lasts ")._p.append(parse_xml(EQUATION))
    document.add_paragraph("Shut it.", style="List Number")
    numbering = document.part.numbering_part.element
    again = numbering.add_num(
        numbering.num_having_numId(document.styles["List Number"].element.pPr.numPr.numId.val).abstractNumId.val
    )
    again.add_lvlOverride(0).add_startOverride(1)
    for step in ("Oil it.", "Dry it."):
        document.add_paragraph(step, "List Number")._p.pPr.get_or_add_numPr().get_or_add_numId().val = again.numId
    assert texts_of(tmp_path / "a.docx", saved(document)) == [
        "1. Open it.\n\nIt lasts (10^6)/(√2)\n\n2. Shut it.\n1. Oil it.\n2. Dry it."
    ]


def test_any_chart_is_read_with_its_dates_and_units(tmp_path):
    deck = pptx.Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    dated, points, nested = CategoryChartData(number_format="0%"), XyChartData(), CategoryChartData()
    dated.categories = [date(2024, 2, 1), date(2024, 3, 1)]
    dated.add_series("Share", [None, 0.25])
    points.add_series("Flow").add_data_point(1.5, 8)
    year = nested.add_category("2024")
    for quarter in ("Q1", "Q2"):
        year.add_sub_category(quarter)
    nested.add_series("Sold", [1, 2])
    (plot,) = shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, dated).chart.element.xpath(".//c:lineChart")
    plot.tag = plot.tag.replace("lineChart", "line3DChart")
    shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 10, 9, 9, points)
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, 20, 9, 9, nested)
    (text,) = texts_of(tmp_path / "a.pptx", saved(deck))
    assert [table.split("\n")[2:] for table in text.split("\n\n")] == [
        ["| 2024-02-01 |  |", "| 2024-03-01 | 25% |"],
        ["| 1.5 | 8 |"],
        ["| 2024 Q1 | 1 |", "| 2024 Q2 | 2 |"],
    ]


def test_a_slide_gives_its_diagram_and_equation_but_no_hidden_shape(tmp_path):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    hidden, box = (slide.shapes.add_textbox(0, 0, 9, 9) for _ in range(2))
    hidden.text, box.text = "Private", "It lasts "
    hidden.element.nvSpPr.cNvPr.set("hidden", "1")
    box.element.xpath(".//a:p")[0].append(etree.fromstring(f'<m xmlns="urn:a14">{EQUATION}</m>'))
    slide.shapes.element.append(etree.fromstring("<AlternateContent><Choice/></AlternateContent>"))
    slide.shapes.element[-1][0].append(box.element)
    data = Part(PackURI("/ppt/data.xml"), "application/xml", deck.part.package, b"<d><p><r><t>Plan</t></r></p></d>")
    (frame,) = slide.shapes.add_table(1, 1, 0, 10, 9, 9).element.xpath(".//a:graphicData")
    frame.clear()
    frame.set("uri", "http://schemas.openxmlformats.org/drawingml/2006/diagram")
    etree.SubElement(frame, "relIds").set(pptx.oxml.ns.qn("r:dm"), slide.part.relate_to(data, "diagramData"))
    assert texts_of(tmp_path / "a.pptx", saved(deck)) == ["It lasts (10^6)/(√2)\n\nPlan"]


def test_a_role_loses_only_its_target(tmp_path):
    source = ":file:`~/.ssh` if :math:`a < b` or :code:`!x`, by :pep:`8` and :ref:`it <a>`.\n\n.. todo:: Private\n"
    assert texts_of(tmp_path / "a.rst", source) == ["~/.ssh if a < b or !x, by PEP 8 and it."]


def test_a_huge_paragraph_of_open_markup_is_read_as_it_was_written(tmp_path):
    first, *rest = texts_of(tmp_path / "a.rst", "*Mind*\n\nA\n-----\n\n**Bold** " + "*open markup\n" * 5000)
    assert (first, rest[0][:8], " ".join(rest).count("*open")) == ("Mind", "**Bold**", 5000)


def test_a_notebook_keeps_the_start_of_one_long_line_of_output(tmp_path):
    cell = {"cell_type": "code", "source": "n", "outputs": [{"text": "12345 " * 999}]}
    assert " ".join(texts_of(tmp_path / "a.ipynb", notebook(cell))).count("12345") == 333


@pytest.mark.parametrize("opening", ["Use::", "Use:\n\n.. code-block:: rst\n   :linenos:"])
def test_markup_in_a_block_of_code_stays_as_it_is(tmp_path, opening):
    source = f"{opening}\n\n   .. toctree::\n      :glob:\n\n   :ref:`a <b>`\n\nSee :ref:`it <b>`."
    assert texts_of(tmp_path / "a.rst", source) == [
        "Use:\n\n```\n.. toctree::\n   :glob:\n\n:ref:`a <b>`\n```\n\nSee it."
    ]


def test_restructured_text_opens_no_picture(tmp_path):
    (picture := tmp_path / "a.png").write_text("Private")
    source = f".. |x| image:: {picture}\n   :loading: embed\n\nIt hums. |x|"
    with patch.object(Path, "read_bytes", autospec=True, side_effect=Path.read_bytes) as read:
        assert texts_of(tmp_path / "a.rst", source) == ["It hums."]
    assert call(picture) not in read.call_args_list


def test_restructured_text_with_too_many_lines_is_refused(tmp_path):
    with pytest.raises(InputError, match="more than the limit of 50,000 lines"):
        passages_of(tmp_path / "a.rst", "a\n" * 50_001)
