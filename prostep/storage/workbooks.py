"""Read the sheets of an Excel workbook as grids of text, with each number's unit as the sheet shows it."""

import logging
import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from prostep.errors import InputError, needs_extra
from prostep.storage.archives import MAX_BYTES, check_unpacked, converting
from prostep.storage.text_files import check_size

SUFFIXES = (".xlsx", ".xlsm")
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_CELLS = 20_000_000
MAX_CHARACTERS = 256_000_000
"""A workbook stores a repeated text once, so its size says little about this."""

Grid = dict[int, list[str]]
"""The cells of each row that has any, by the row's number."""

_LOG = logging.getLogger("prostep")
_HIDDEN = re.compile(rb"""<(?:\w+:)?(col|row)\s([^<>]*?\bhidden=["'](?:1|true)["'][^<>]*)""")
_ATTRIBUTE = re.compile(rb"""(?<!\w)(\w++)=["'](\d+)""")
_FILTER = re.compile(rb"<(?:\w+:)?(?:filterColumn|tablePart)\b|filterMode=")
_NO_VALUE = re.compile(rb'<c (?![^<>]*t="str")[^<>]*+><f\b[^<>]*+>(?:[^<]*+</f>)?(?:<v ?/>|<v></v>)?</c>')
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})""")
_LITERAL = re.compile(r'"([^"]*)"|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|\\(.)|([$€£¥₹ ])')


def read_sheets(path: Path) -> Iterator[tuple[str, Grid]]:
    """Yield the name and the cells of each visible sheet. A formula gives the value that was saved with it."""
    with needs_extra("documents"):
        from openpyxl.reader.excel import ExcelReader
        from openpyxl.utils import range_boundaries

    with converting(path):
        check_size(path, path.stat().st_size, MAX_BYTES)
        check_unpacked(path, MAX_UNPACKED_BYTES)
        reader: Any = ExcelReader(path, read_only=True, data_only=True, keep_links=False, rich_text=True)
        with reader.archive:
            reader.read()
            parts, sheets, size = {sheet.name: rel.target for sheet, rel in reader.parser.find_sheets()}, [], _Size()
            for sheet in reader.wb.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()  # some programs state them wrongly, and rows would be lost
                    grid = _grid(sheet.iter_rows(), size)
                    markup = reader.archive.read(parts[sheet.title])
                    if _NO_VALUE.search(markup):
                        _LOG.warning(
                            "%s, sheet %s: formulas have no saved value; open it and save it again", path, sheet.title
                        )
                    for merged in _MERGED.findall(markup):
                        _fill(grid, range_boundaries(merged.decode()), size)
                    sheets.append((sheet.title, _visible(grid, markup)))
    return iter(sheets)


class _Size:
    def __init__(self) -> None:
        self._cells = self._characters = 0

    def add(self, cells: int, characters: int) -> None:
        self._cells += cells
        self._characters += characters
        if self._cells > MAX_CELLS or self._characters > MAX_CHARACTERS:
            raise InputError(f"more than the limit of {MAX_CELLS:,} cells or {MAX_CHARACTERS:,} characters; split it")


def _grid(rows: Iterable[Any], size: _Size) -> Grid:
    grid = {}
    for number, row in enumerate(rows, 1):
        cells = ["" if cell.value is None else _shown(cell) for cell in row]
        size.add(len(cells) + 1, sum(map(len, cells)))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            grid[number] = cells
    return grid


def _visible(grid: Grid, markup: bytes) -> Grid:
    """Leave out hidden rows and columns. What a filter or a folded group hides is one click away, and so stays."""
    is_filtered, rows, spans = _FILTER.search(markup), set(), set()
    for kind, attributes in _HIDDEN.findall(markup) if b"hidden=" in markup else []:
        numbers = {name: int(value) for name, value in _ATTRIBUTE.findall(attributes)}
        if numbers.get(b"outlineLevel"):
            continue
        if kind == b"col":
            spans.add((numbers[b"min"] - 1, numbers[b"max"]))
        elif not is_filtered:
            rows.add(numbers.get(b"r"))
    if not rows and not spans:
        return grid
    width = max(map(len, grid.values()), default=0)
    columns = {at for first, end in spans for at in range(first, min(end, width))}
    kept = ((n, [cell for at, cell in enumerate(cells) if at not in columns]) for n, cells in grid.items())
    return {number: cells for number, cells in kept if number not in rows and any(cells)}


def _fill(grid: Grid, bounds: Any, size: _Size) -> None:
    """Repeat a merged cell's text in each row and column that it covers."""
    left, top, right, bottom = bounds
    if text := "".join(grid.get(top, [])[left - 1 : left]):
        covered = (right - left + 1) * (bottom - top + 1)
        size.add(covered, covered * len(text))
        for cells in filter(None, map(grid.get, range(top, bottom + 1))):
            cells += [""] * (right - len(cells))
            cells[left - 1 : right] = [text] * (right - left + 1)


def _shown(cell: Any) -> str:
    match cell.value:
        case str(text):
            return text.replace("_x000D_", "").strip()
        case bool(value):
            return "yes" if value else "no"
        case int(number) | float(number):
            return _number(number, cell.number_format or "")
        case datetime() as moment:
            return _moment(moment)
        case date() | time():
            return str(cell.value)
        case list(runs):
            return "".join(f"^{run}" if _is_exponent(run) else str(run) for run in runs).strip()
    return str(cell.value)


def formatted(value: float, number_format: str) -> str:
    """Return a number, or the date that it stands for, as a cell with this format is read."""
    from openpyxl.styles.numbers import is_date_format
    from openpyxl.utils.datetime import from_excel

    if not is_date_format(number_format):
        return _number(value, number_format)
    moment = from_excel(value)
    return _moment(moment) if isinstance(moment, datetime) else str(moment)


def _moment(moment: datetime) -> str:
    return str(moment.date() if moment.time() == time() else moment.replace(microsecond=0))


def _is_exponent(run: Any) -> bool:
    raised = not isinstance(run, str) and run.font.vertAlign == "superscript"
    return raised and str(run).lstrip("-−+")[:1].isdigit()


def _number(value: float, number_format: str) -> str:
    """Return a number with its format's currency, unit, percent sign or leading zeros. It is never rounded."""
    text = str(value) if isinstance(value, int) else f"{value:.15g}"
    if number_format == "General":
        return text
    first = number_format.split(";")[0].replace("General", "#")
    bare = _LITERAL.sub(lambda literal: " " * len(literal[0]), first)
    digits = re.search(r"[#0?][#0?,.]*", bare)
    if "%" in bare:
        return f"{value * 100:.12g}%"
    if not digits or digits[0].endswith(","):  # a closing comma shows thousands, to which the unit then belongs
        return text
    if re.fullmatch("0+", bare):
        return text.zfill(len(bare))
    if text.isdigit() and re.fullmatch(r"0+(?:[- ]+0+)+", bare) and len(text) <= bare.count("0"):  # a postcode
        padded = iter(text.zfill(bare.count("0")))
        return re.sub("0", lambda _: next(padded), re.sub(r'["\\]', "", first), count=bare.count("0"))
    if digits[0].endswith(".00") and round(value, 2) == value:
        text = f"{value:.2f}"
    before, after = (
        "".join("".join(literal) for literal in _LITERAL.findall(side))
        for side in (first[: digits.start()], first[digits.end() :])
    )
    return text if re.search("[#0]", bare[digits.end() :]) else f"{before}{text}{after}".strip()
