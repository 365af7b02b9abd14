"""Find the header in a grid of cells, as a spreadsheet or a web page gives one."""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from statistics import multimode

TITLE_LINES = 20
"""A header is looked for among this many lines."""

_YEAR = re.compile(r"(?:19|20)\d\d")
_VALUE = re.compile(r"[-−+(]?[$€£¥]? ?\d[\d\s.,:/-]*+[%$€£)]?")
_NAME_CHARACTERS = 120


def is_header(cells: Sequence[str]) -> bool:
    """Return whether cells could be the names of columns: short, and no number but a year."""
    return any(cells) and not any(len(cell) > _NAME_CHARACTERS or is_value(cell) for cell in cells)


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell)) and not _YEAR.fullmatch(cell)


def first_full_row(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the row at which a table starts, below any title, date or note."""
    widths = [_width(row) for row in rows]
    usual = max(multimode([width for width in widths if width > 1] or [1]))
    if widths.count(1) > TITLE_LINES:
        usual = 1
    full = [number for number, width in enumerate(widths[:TITLE_LINES]) if width >= usual]
    for number, following in pairwise(full):
        wider = widths[following] > widths[number] and is_header(rows[following]) and any(rows[number][:1])
        apart = following > number + 1 and not is_header(rows[number]) and is_header(rows[following])
        if not (wider or apart) or (wider and _overflows(rows, widths, following)):
            return number
    return full[-1] if full else next((number for number, width in enumerate(widths) if width), 0)


def _width(cells: Sequence[str]) -> int:
    """Return how many columns a row fills. A merged title fills one, and a header may leave its corner empty."""
    filled = [cell for cell in cells if cell]
    if len(set(filled)) < 2:
        return len(set(filled))
    return len(filled) + (not cells[0])


def _overflows(rows: Sequence[Sequence[str]], widths: list[int], number: int) -> bool:
    """Return whether a row is wider than all below it, so that it is a ragged row, and no header."""
    return all(len(row) < widths[number] for row in rows[number + 1 :])


def stacked(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return one name for each column of a header that has several rows: "2023" over "Q1" is "2023 Q1"."""
    return [" ".join(dict.fromkeys(filter(None, column))) for column in zip_longest(*rows, fillvalue="")]
