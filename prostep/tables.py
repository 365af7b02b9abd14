"""Rows from a spreadsheet's export."""

import csv
import io
from collections.abc import Collection, Iterator
from pathlib import Path

from prostep.errors import InputError
from prostep.files import NotRowsError, Row, read_text

SUFFIXES = (".csv", ".tsv")
_TITLE_LINES = 20


def read_table(path: Path, names: Collection[str]) -> Iterator[Row]:
    """The rows under the header, which is the first line with a column of one of these names."""
    lines = io.StringIO(read_text(path)).readlines()
    top, delimiter, header = _header(path, lines, names)
    reader = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = top + 1
    try:
        for cells in reader:
            fields = {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}
            row = Row(dict.fromkeys(filter(None, header), "") | fields, f"{path}, line {line}")
            if any(map(str.strip, cells[len(header) :])):
                raise row.error(f"more cells than the header has; put text that holds {delimiter!r} in quotes")
            if any(fields.values()):
                yield row
            line = top + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: not valid CSV ({error})") from error


def _header(path: Path, lines: list[str], names: Collection[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_TITLE_LINES], 1):
        for delimiter in "\t,;":  # tab first, so that the cells of a lone column may hold the others
            (cells,) = csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
            header = [cell.strip().lower() for cell in cells]
            if any(header.count(name) > 1 for name in names):
                raise InputError(f"{path}, line {number}: two columns have the same name")
            if any(name in header for name in names):
                return number, delimiter, header
    raise NotRowsError(f"{path}: no header with a '{next(iter(names))}' column in its first {_TITLE_LINES} lines")
