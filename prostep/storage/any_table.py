"""Read a table whose columns are not known beforehand, by finding its header from its shape."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, islice, pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

from prostep.storage import tables, workbooks
from prostep.storage.grids import first_full_row, is_header, is_value, stacked
from prostep.storage.rows import NotRowsError, Row, field_name
from prostep.storage.text_files import read_lines

_SAMPLE_ROWS = 60


class Table(NamedTuple):
    rows: Iterable[Row]
    sheet: str = ""
    caption: str = ""
    """What stands above the header, such as "Prices in euros, without tax"."""


def read_tables(path: Path, names: Collection[str], encoding: str | None = None) -> Iterator[Table]:
    """Yield a file's tables. A line that has a column of one of the `names` is preferred as the header."""
    suffix = path.suffix.lower()
    if suffix in workbooks.SUFFIXES:
        for sheet, grid in workbooks.read_sheets(path):
            yield from (_from_grid(path, sheet, part) for part in _stacked_tables(grid))
    elif suffix in tables.DELIMITED:
        yield from _delimited(path, names, encoding)
    else:
        yield Table(tables.read_table(path, names, encoding))


def _delimited(path: Path, names: Collection[str], encoding: str | None) -> Iterator[Table]:
    samples = {delimiter: _sample(path, delimiter, encoding) for delimiter in "\t;,|"}
    delimiter = max(samples, key=lambda delimiter: _regularity(samples[delimiter]))
    ends, rows = list(samples[delimiter]), list(samples[delimiter].values())
    if not any(map(any, rows)):
        return
    start = first_full_row(rows)
    with suppress(NotRowsError):
        named = tables.find_header(path, names, encoding)
        if named.line <= ends[start] or not _is_data(named, rows[start:], ends[start:]):
            yield Table(tables.delimited_rows(path, named, encoding))
            return
    has_header = is_header(rows[start]) or _is_numbered_header(rows[start:])
    end = start + has_header
    start, end, columns = _with_groups_and_units(
        rows, start, end, rows[start] if has_header else [""] * len(rows[start])
    )
    header = tables.Header(ends[end - 1] if end else 0, delimiter, _column_names(columns, rows[end:]))
    yield Table(tables.delimited_rows(path, header, encoding), caption=_caption(rows[:start]))


def _sample(path: Path, delimiter: str, encoding: str | None) -> dict[int, list[str]]:
    """Return the first rows, each under the number of its last line."""
    reader, rows = tables.csv_reader(read_lines(path, encoding), delimiter, strict=False), {}
    with suppress(csv.Error):  # it is reported, with its line, if this delimiter is chosen
        for cells in islice(reader, _SAMPLE_ROWS):
            rows[reader.line_num] = [cell.strip() for cell in cells]
    return rows


def _regularity(rows: dict[int, list[str]]) -> tuple[int, int]:
    """Return how many rows agree on a number of columns above one, and that number. A lone column scores nothing."""
    widths = [len(cells) for cells in rows.values() if any(cells)]
    for width, count in Counter(width for width in widths if width > 1).most_common(1):
        if count > 1 and 2 * count > len(widths) - widths.index(width):
            return count, width
    return 0, 0


def _is_data(named: tables.Header, rows: list[list[str]], ends: list[int]) -> bool:
    """Return whether a line that looks like a header is only a row in which a cell says "text" or "content"."""
    above = [cells for cells, end in zip(rows, ends, strict=True) if end < named.line]
    unbroken = all(any(cells) and len(cells) == len(named.cells) > 1 for cells in above)
    return unbroken and {"id", "_id", "title"}.isdisjoint(map(field_name, named.cells))


def _stacked_tables(grid: workbooks.Grid) -> Iterator[workbooks.Grid]:
    """Split a sheet where, after rows with numbers and a blank row, a new title or header stands over more."""
    numbers, start, seen = list(grid), 0, False
    for at, (above, number) in enumerate(pairwise(numbers), 1):
        seen = seen or any(map(is_value, grid[above]))
        if seen and number > above + 1 and _opens_table([grid[n] for n in numbers[at : at + 4]]):
            yield {n: grid[n] for n in numbers[start:at]}
            start, seen = at, False
    if numbers:
        yield {n: grid[n] for n in numbers[start:]}


def _opens_table(rows: list[list[str]]) -> bool:
    """Return whether rows are any titles, then a header, and then a row with a number."""
    header = next((n for n, cells in enumerate(rows) if len(set(cells) - {""}) > 1), len(rows))
    return header + 1 < len(rows) and any(map(is_value, rows[header + 1])) and all(map(is_header, rows[: header + 1]))


def _from_grid(path: Path, sheet: str, grid: workbooks.Grid) -> Table:
    margin = min(next(n for n, cell in enumerate(cells) if cell) for cells in grid.values())
    numbers, rows = list(grid), [cells[margin:] for cells in grid.values()]
    start = end = first_full_row(rows[:_SAMPLE_ROWS])
    if len(rows) > start + 1 and (is_header(rows[start]) or _is_numbered_header(rows[start : start + _SAMPLE_ROWS])):
        end += 1
        while end < len(rows) - 1 and _spans_columns(stacked(rows[start:end])) and is_header(rows[end]):
            end += 1
    start, end, names = _with_groups_and_units(rows, start, end, stacked(rows[start:end]))
    header = _column_names(names + [""] * (max(map(len, rows)) - len(names)), rows[end : end + _SAMPLE_ROWS])
    body = ((number, cells) for number, cells in zip(numbers[end:], rows[end:], strict=True) if cells != names)
    return Table(tables.sheet_rows(path, sheet, header, body), sheet, _caption(rows[:start]))


def _with_groups_and_units(rows: list[list[str]], start: int, end: int, names: list[str]) -> tuple[int, int, list[str]]:
    """Widen a header to the row above, if that tells columns of one name apart, and to a row of units below."""
    filled = [name for name in names if name]
    if start and len(set(filled)) < len(filled) and len(set(rows[start - 1]) - {""}) > 1:
        start -= 1
        padded = rows[start] + [""] * (len(names) - len(rows[start]))
        groups: Iterator[str] = accumulate(padded, lambda left, group: group or left)
        names = stacked([list(groups), names])
    if filled and len(rows) > end + 1 and _is_units(rows[end], rows[end + 1]):
        units = [f"({unit.strip('()[]')})" if unit else "" for unit in rows[end]]
        end, names = end + 1, stacked([names, units])
    return start, end, names


def _is_units(cells: list[str], below: list[str]) -> bool:
    pairs = [(unit, value) for unit, value in zip_longest(cells, below, fillvalue="") if unit]
    return (
        bool(pairs)
        and all(len(unit) <= 12 and not is_value(unit) and is_value(value) for unit, value in pairs)
        and not cells[0]
    )


def _spans_columns(names: Sequence[str]) -> bool:
    return any(name and name == following for name, following in pairwise(names))


def _is_numbered_header(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether a row with numbers or dates is a header all the same, as "Region, 2024-01, 2024-02" may be."""

    def shape(cells: Sequence[str]) -> list[str]:
        return ["".join(sorted(set(cell) & set("-/:"))) if is_value(cell) else "text" for cell in cells]

    top, *body = map(shape, rows)
    return bool(body) and top not in body and all(rows[0][1:])


def _column_names(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Return a distinct name for each column, and none for the row numbers that pandas writes first."""
    seen, found = Counter[str](), []
    for number, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"Column {number}"
        seen[field_name(name)] += 1
        found.append(name if seen[field_name(name)] == 1 else f"{name} ({seen[field_name(name)]})")
    is_index = not names[0] and any(names) and all(cells[:1] == [str(n)] for n, cells in enumerate(filter(any, rows)))
    return ["", *found[1:]] if is_index else found


def _caption(rows: Iterable[Sequence[str]]) -> str:
    lines = (" ".join(dict.fromkeys(filter(None, cells))) for cells in rows)
    return "\n".join(line for line in lines if line and not line.startswith(("sep=", "```")))
