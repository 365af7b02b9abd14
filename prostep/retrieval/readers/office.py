"""Read Word and PowerPoint files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from prostep.errors import needs_extra
from prostep.retrieval.readers import blocks
from prostep.retrieval.readers.blocks import TERM_CHARACTERS, Block, Break, Document, Element, Heading
from prostep.retrieval.readers.html import read_html
from prostep.retrieval.readers.word_markup import CODE_STYLE, INDENTED_STYLE, equation, prepared, with_item_numbers
from prostep.storage.archives import check_unpacked
from prostep.storage.grids import is_header
from prostep.storage.workbooks import formatted

MAX_UNPACKED_BYTES = 40 * 2**20
"""Its parsed form takes dozens of times as much."""

_WORD_STYLES = f"""
p[style-name='Title'] => h1:fresh
p[style-name='Caption'] => p.title:fresh
p[style-name^='toc'] => !
p[style-name='Table of Figures'] => !
p[style-name='HTML Preformatted'] => pre:separator('\\n')
p[style-name='Preformatted Text'] => pre:separator('\\n')
p[style-name='Source Code'] => pre:separator('\\n')
p[style-name='Code'] => pre:separator('\\n')
p.{CODE_STYLE} => pre:separator('\\n')
p.{INDENTED_STYLE} => blockquote > p:fresh
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
"""
_SLIDE_MARGINS = ("FOOTER", "HEADER", "SLIDE_NUMBER", "DATE")


def read_word(path: Path) -> Document:
    with needs_extra("documents"):
        import mammoth

    check_unpacked(path, MAX_UNPACKED_BYTES)
    converted = mammoth.convert_to_html(
        prepared(path), style_map=_WORD_STYLES, include_embedded_style_map=False, convert_image=lambda image: []
    )
    return read_html(with_item_numbers(converted.value))


def read_slides(path: Path) -> Document:
    """Read each slide that is not hidden, under its title, with its tables and charts. Speaker's notes are private."""
    with needs_extra("documents"):
        from pptx import Presentation

    check_unpacked(path, MAX_UNPACKED_BYTES)
    slides = enumerate(Presentation(str(path)).slides, 1)
    shown = ((number, slide) for number, slide in slides if slide.element.get("show") not in ("0", "false"))
    return Document([item for number, slide in shown for item in _slide(slide, number)])


def _slide(slide: Any, number: int) -> Iterator[Element]:
    for choice in slide.element.xpath(".//*[local-name() = 'Choice']/p:sp"):  # a text box with an equation
        choice.getparent().getparent().addprevious(choice)
    for hidden in slide.element.xpath(".//p:spTree//*[*/p:cNvPr[@hidden = '1' or @hidden = 'true']]"):
        hidden.getparent().remove(hidden)
    shape = slide.shapes.title
    title = " ".join(_text(shape.text_frame).split()) if shape is not None and shape.has_text_frame else ""
    is_heading = 0 < len(title) <= TERM_CHARACTERS
    if is_heading:
        yield Heading(2, title, {"slide": number})
    else:
        yield from (Heading(2, f"Slide {number}"), Break({"slide": number}))
    yield from _shapes(other for other in slide.shapes if not (is_heading and other == shape))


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
        elif links := shape.element.xpath(".//*[local-name() = 'relIds']/@r:dm"):
            yield from _diagram(shape.part.related_part(links[0]).blob)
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
    """Yield a chart's data. It is read from the XML, since python-pptx refuses 3-D and stock charts."""
    title = _text(chart.chart_title.text_frame) if chart.has_title else ""
    plots: dict[tuple[tuple[int, str], ...], list[Any]] = {}
    for series in chart.element.xpath(".//c:ser"):
        plots.setdefault(tuple(_points(series, "cat", "xVal").items()), []).append(series)
    for labels, plot in plots.items():
        columns = [dict(labels), *(_points(series, "val", "yVal") for series in plot)]
        if rows := [[column.get(at, "") for column in columns] for at in sorted(set().union(*columns))]:
            table = blocks.table(["", *(" ".join(series.xpath("c:tx//c:v/text()")) for series in plot)], rows)
            yield blocks.under(f"{title}\n", [table]) if title else table


def _points(series: Any, *names: str) -> dict[int, str]:
    """Return a series' labels or values by their position. An outer label, such as a year, covers those after it."""
    points: dict[int, str] = {}
    for data in series.iterchildren(*(f"{{*}}{name}" for name in names)):
        number_format = data.findtext(".//{*}formatCode")
        for level in data.iter("{*}lvl", "{*}strCache", "{*}numCache", "{*}strLit", "{*}numLit"):
            texts = {int(point.get("idx")): point.findtext("{*}v", "") for point in level.iterchildren("{*}pt")}
            outer = ""
            for at in sorted(points or texts):
                outer = texts.get(at, outer)
                points[at] = f"{_point(outer, number_format)} {points.get(at, '')}".strip()
    return points


def _point(text: str, number_format: str | None) -> str:
    try:
        return formatted(float(text), number_format) if number_format else text
    except (ValueError, OverflowError):  # "#N/A"
        return text


def _diagram(content: bytes) -> Iterator[Block]:
    """Yield the texts of a SmartArt diagram."""
    root = etree.fromstring(content, etree.XMLParser(resolve_entities=False))
    if lines := [text for line in root.iter("{*}p") if (text := "".join(line.itertext("{*}t", with_tail=False)))]:
        yield blocks.under("", [Block(line, gap="\n") for line in lines])


def _text(frame: Any) -> str:
    return "\n".join(_lines(frame))


def _lines(frame: Any) -> list[str]:
    lines = (("  " * paragraph.level, _paragraph(paragraph)) for paragraph in frame.paragraphs)
    return [f"{indent}- {text}" if indent else text for indent, text in lines if text]


def _paragraph(paragraph: Any) -> str:
    parts: list[str] = []
    # Its public `runs` leave out fields, line breaks and equations.
    for run in paragraph._element.xpath("a:r | a:br | a:fld | *[local-name() = 'm']"):
        if run.tag.endswith("}m"):
            parts.append(equation(run))
        elif run.xpath("./a:rPr[number(@baseline) > 0]"):
            parts.append(blocks.raised("".join(parts[-4:]), run.text))
        else:
            parts.append(run.text)
    return " ".join("".join(parts).split())
