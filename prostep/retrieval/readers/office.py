"""Read Word and PowerPoint files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from prostep.errors import needs_extra
from prostep.retrieval.readers import blocks
from prostep.retrieval.readers.blocks import TERM_CHARACTERS, Block, Break, Document, Element, Heading
from prostep.retrieval.readers.html import read_html
from prostep.storage.archives import check_unpacked
from prostep.storage.grids import is_header

MAX_UNPACKED_BYTES = 40 * 2**20
"""Its parsed form takes dozens of times as much."""

_WORD_STYLES = """
p[style-name='Title'] => h1:fresh
p[style-name='Caption'] => p.title:fresh
p[style-name^='toc'] => !
p[style-name='Table of Figures'] => !
p[style-name='HTML Preformatted'] => pre:separator('\\n')
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='Code'] => pre:separator('\\n')
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
"""
_SLIDE_MARGINS = ("FOOTER", "HEADER", "SLIDE_NUMBER", "DATE")


def read_word(path: Path) -> Document:
    with needs_extra("documents"):
        import mammoth

    check_unpacked(path, MAX_UNPACKED_BYTES)
    with path.open("rb") as file:
        converted = mammoth.convert_to_html(
            file, style_map=_WORD_STYLES, include_embedded_style_map=False, convert_image=lambda image: []
        )
    return read_html(converted.value)


def read_slides(path: Path) -> Document:
    """Read each slide that is not hidden, under its title, with its tables, charts and speaker's notes."""
    with needs_extra("documents"):
        from pptx import Presentation

    check_unpacked(path, MAX_UNPACKED_BYTES)
    slides = enumerate(Presentation(str(path)).slides, 1)
    return Document(
        [item for number, slide in slides if slide.element.get("show") != "0" for item in _slide(slide, number)]
    )


def _slide(slide: Any, number: int) -> Iterator[Element]:
    shape = slide.shapes.title
    title = " ".join(_text(shape.text_frame).split()) if shape is not None and shape.has_text_frame else ""
    is_heading = 0 < len(title) <= TERM_CHARACTERS
    if is_heading:
        yield Heading(2, title, {"slide": number})
    else:
        yield from (Heading(2, f"Slide {number}"), Break({"slide": number}))
    yield from _shapes(other for other in slide.shapes if not (is_heading and other == shape))
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) is not None and (text := _text(notes)):
        yield blocks.definition("Notes", [Block(text)])


def _shapes(shapes: Iterable[Any]) -> Iterator[Block]:
    for shape in sorted(shapes, key=lambda shape: (shape.top or 0, shape.left or 0)):
        if shape.is_placeholder and getattr(shape.placeholder_format.type, "name", "") in _SLIDE_MARGINS:
            continue
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif getattr(shape, "has_table", False):
            yield _table(shape.table)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)
        elif shape.has_text_frame and (lines := _lines(shape.text_frame)):
            yield blocks.under("", [Block(line, gap="\n") for line in lines])


def _table(table: Any) -> Block:
    cells = [list(row.cells) for row in table.rows]
    grid = [[_text(cell.text_frame) for cell in row] for row in cells]
    for top, row in enumerate(cells):
        for left, cell in enumerate(row):
            for covered in grid[top : top + cell.span_height] if cell.is_merge_origin else []:
                width = len(covered[left : left + cell.span_width])
                covered[left : left + width] = [grid[top][left]] * width
    return blocks.table(grid[0], grid[1:]) if table.first_row or is_header(grid[0]) else blocks.table([], grid)


def _chart(chart: Any) -> Iterator[Block]:
    title = _text(chart.chart_title.text_frame) if chart.has_title else ""
    for plot in chart.plots:
        columns = [["" if value is None else f"{value:.15g}" for value in series.values] for series in plot.series]
        if rows := list(zip(map(str, plot.categories), *columns, strict=False)):
            table = blocks.table(["", *(series.name for series in plot.series)], rows)
            yield blocks.under(f"{title}\n", [table]) if title else table


def _text(frame: Any) -> str:
    return "\n".join(_lines(frame))


def _lines(frame: Any) -> list[str]:
    lines = (("  " * paragraph.level, _paragraph(paragraph)) for paragraph in frame.paragraphs)
    return [f"{indent}- {text}" if indent else text for indent, text in lines if text]


def _paragraph(paragraph: Any) -> str:
    parts: list[str] = []
    for run in paragraph._element.content_children:  # its public `runs` leave out fields and line breaks
        is_raised = run.xpath("./a:rPr[number(@baseline) > 0]")
        parts.append(blocks.raised("".join(parts[-4:]), run.text) if is_raised else run.text)
    return " ".join("".join(parts).split())
