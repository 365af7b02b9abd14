"""Take a PDF's lines of text, with the position and the font that tell what each one is."""

import ctypes
import math
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

from prostep.errors import InputError, needs_extra
from prostep.retrieval.readers.blocks import raised
from prostep.retrieval.readers.pdf_grids import Grid, Slot, grids

MAX_PAGES = 10_000
MAX_CHARACTERS = 16_000_000
BROKEN = "\xad"
"""Ends a line whose last word goes on in the next."""

_LOCK = threading.Lock()  # PDFium is not thread-safe
_BOLD = re.compile(r"bold|black|demi|medi\b|cmb|sfb", re.IGNORECASE)
_MONOSPACED = re.compile(r"mono|monl|courier|consol|menlo|cmtt|cmsltt|sftt|typewriter", re.IGNORECASE)
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\uf0b7": "•", "\uf0a7": "•"})
_STRAIGHT = {"‘": "'", "’": "'", "“": '"', "”": '"'}
"""Typesetters curl the quotes of code, which then no longer runs. TeX's own font has its backtick at `‘`."""
_CELL_LINES = 25
"""Ruled text of more lines is a column of the page, and no cell."""
_TERM_WORDS = 6
_COLUMN_GAP = 1.1
"""In font sizes. A space is about a quarter of one, and seldom more than one even in justified text."""
_NARROW_GAP = 0.45


class Cell(NamedTuple):
    text: str
    left: float
    right: float


@dataclass(frozen=True)
class Line:
    cells: list[Cell]
    """Its stretches of text between wide gaps. Prose has one."""
    pieces: list[Cell]
    """The same between narrow gaps, if that makes more. A full cell comes that close to the next."""
    y: float
    size: float
    bold: bool = False
    monospaced: bool = False
    opens_with_code: bool = False
    ends_with_code: bool = False
    words: Sequence[float] = ()
    """Where each of its first few words starts."""
    rows: Sequence[list[str]] = ()
    """The cells of a ruled table, if it is one."""

    @property
    def text(self) -> str:
        return " ".join(cell.text for cell in self.cells)

    @property
    def left(self) -> float:
        return self.cells[0].left

    @property
    def right(self) -> float:
        return self.cells[-1].right


class _Glyph(NamedTuple):
    text: str
    spaced: bool
    left: float
    right: float
    y: float
    size: float
    font: bytes


def read_pages(path: Path) -> list[list[Line]]:
    with needs_extra("documents"):
        import pypdfium2

    pages, characters = [], 0
    with _LOCK, closing(pypdfium2.PdfDocument(path)) as document:
        if len(document) > MAX_PAGES:
            raise InputError(f"more than the limit of {MAX_PAGES:,} pages; split it")
        for page in document:
            with closing(page), closing(page.get_textpage()) as text:
                characters += text.count_chars()
                if characters > MAX_CHARACTERS:
                    raise InputError(f"more than the limit of {MAX_CHARACTERS:,} characters of text; split it")
                pages.append(list(_page(list(_glyphs(pypdfium2.raw, text.raw)), grids(pypdfium2.raw, page))))
    return pages


def _page(glyphs: list[_Glyph], ruled: Iterable[Grid]) -> Iterator[Line]:
    """Yield a page's lines. A ruled table is one line, which stands where its first character does."""
    tables: list[Line] = []
    owners: dict[int, int] = {}
    for grid in ruled:
        inside = {n: slot for n, one in enumerate(glyphs) if (slot := grid.slot((one.left + one.right) / 2, one.y + 1))}
        if table := _table(grid, [(glyphs[n], slot) for n, slot in inside.items()]):
            owners |= dict.fromkeys(inside, len(tables))
            tables.append(table)
    waiting = dict(enumerate(tables))
    for owner, run in groupby(range(len(glyphs)), owners.get):
        if owner is None:
            yield from _lines(glyphs[n] for n in run)
        elif owner in waiting:
            yield waiting.pop(owner)


def _table(grid: Grid, glyphs: list[tuple[_Glyph, Slot]]) -> Line | None:
    """Return a ruled table, with a merged cell's text in each row and column that it covers."""
    cells, inside = grid.cells(), defaultdict[Slot, list[_Glyph]](list)
    for glyph, slot in glyphs:
        inside[cells[slot]].append(glyph)
    lines = {slot: [line.text for line in _lines(found)] for slot, found in inside.items()}
    rows = [[lines.get(cells[slot], []) for slot in row] for _, row in groupby(cells, lambda slot: slot[0])]
    if any(len(cell) > _CELL_LINES for cell in lines.values()):
        return None
    # If only the columns are ruled, each cell is a whole column of short lines.
    if len(lines) < 2 or any(len(set(map(len, row))) == 1 and len(row[0]) > 2 and row[0] != row[-1] for row in rows):
        return None
    texts = [[" ".join(cell) for cell in row] for row in rows if any(row)]
    size = Counter(round(glyph.size, 1) for glyph, _ in glyphs).most_common(1)[0][0]
    whole = Cell(" ".join(filter(None, chain(*texts))), grid.xs[0], grid.xs[-1])
    return Line([whole], [], round(grid.ys[-1] - size), size, rows=texts)


def _glyphs(pdfium: Any, page: Any) -> Iterator[_Glyph]:
    """Yield a page's characters. Each is placed along its own baseline, so that a rotated page reads as others do."""
    matrix, box, font = pdfium.FS_MATRIX(), pdfium.FS_RECTF(), ctypes.create_string_buffer(128)
    x, y, spaced = ctypes.c_double(), ctypes.c_double(), False
    for index in range(pdfium.FPDFText_CountChars(page)):
        text = chr(min(pdfium.FPDFText_GetUnicode(page, index), 0x10FFFF))
        if text in "\x02\ufffe":  # PDFium's marks for a hyphen at the end of a line
            text = BROKEN
        elif text.isspace() or text < " ":
            spaced = True
            continue
        pdfium.FPDFText_GetMatrix(page, index, matrix)
        pdfium.FPDFText_GetCharOrigin(page, index, x, y)
        pdfium.FPDFText_GetLooseCharBox(page, index, box)
        pdfium.FPDFText_GetFontInfo(page, index, font, len(font), None)
        if text in _STRAIGHT and _MONOSPACED.search(name := font.value.decode("latin-1")):
            text = "`" if text == "‘" and "CMTT" in name else _STRAIGHT[text]
        size = pdfium.FPDFText_GetFontSize(page, index) * math.hypot(matrix.c, matrix.d)
        if abs(matrix.a) >= abs(matrix.b):
            along, across, width = x.value, y.value, box.right - box.left
        else:
            turn = math.copysign(1, matrix.b)
            along, across, width = turn * y.value, -turn * x.value, box.top - box.bottom
        yield _Glyph(text, spaced, along, along + width, across, max(abs(size), 1), font.value)
        spaced = False


def _lines(glyphs: Iterable[_Glyph]) -> Iterator[Line]:
    line: list[_Glyph] = []
    for glyph in glyphs:
        if line and abs(glyph.y - line[0].y) > 0.7 * max(glyph.size, line[0].size):
            yield _line(line)
            line = []
        line.append(glyph)
    if line:
        yield _line(line)


def _line(glyphs: list[_Glyph]) -> Line:
    fonts = {font: font.decode("latin-1") for font in {glyph.font for glyph in glyphs}}
    code = {font for font, name in fonts.items() if _MONOSPACED.search(name)}
    plain = [glyph for glyph in glyphs if glyph.font not in code and glyph.text.isalpha()]  # code may be set smaller
    ((size, y), _) = Counter((round(glyph.size, 1), round(glyph.y)) for glyph in plain or glyphs).most_common(1)[0]
    runs, narrow = _runs(glyphs, _COLUMN_GAP * size), _runs(glyphs, _NARROW_GAP * size)

    def cells(runs: list[list[_Glyph]]) -> list[Cell]:
        return [Cell(_text(run, y, size, code), run[0].left, run[-1].right) for run in runs]

    return Line(
        cells=cells(runs),
        pieces=cells(narrow) if len(narrow) > len(runs) else [],
        y=y,
        size=size,
        bold=all(map(_BOLD.search, fonts.values())),
        monospaced=len(code) == len(fonts),
        opens_with_code=glyphs[0].font in code,
        ends_with_code=glyphs[-1].font in code,
        words=[glyph.left for run in runs for glyph in run if glyph.spaced or glyph is run[0]][:_TERM_WORDS],
    )


def _runs(glyphs: list[_Glyph], gap: float) -> list[list[_Glyph]]:
    runs = [[glyphs[0]]]
    for glyph in glyphs[1:]:
        if glyph.left - runs[-1][-1].right > gap:
            runs.append([])
        runs[-1].append(glyph)
    return runs


def _text(glyphs: list[_Glyph], baseline: float, size: float, code: set[bytes]) -> str:
    parts: list[str] = []
    superscript = ""
    for glyph in (*glyphs, None):
        is_raised = glyph is not None and glyph.y - baseline > 0.2 * size and glyph.size < 0.9 * size
        if glyph and glyph.font in code and not glyph.text.isdigit():
            is_raised = False  # a cell of smaller code, at the top of its row
        if superscript and not is_raised:
            parts.append(raised("".join(parts[-30:]), superscript) if parts else f"{superscript} ")
            superscript = ""
        if glyph and is_raised:
            superscript += glyph.text
        elif glyph:
            parts.append(" " * glyph.spaced + glyph.text)
    text = "".join(parts).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return " ".join(text.translate(_LIGATURES).split())
