"""Read the rows of a table in any of its forms: JSON, CSV, Excel or Parquet."""

import ast
import csv
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, pairwise, repeat
from pathlib import Path
from typing import Any, NamedTuple

from prostep.errors import InputError, needs_extra
from prostep.storage import workbooks
from prostep.storage.grids import TITLE_LINES
from prostep.storage.rows import NotRowsError, Row, field_name, read_rows, row_of
from prostep.storage.text_files import MAX_ROW, check_size, read_lines

JSON = (".jsonl", ".ndjson", ".json")
DELIMITED = (".csv", ".tsv")
SUFFIXES = (*JSON, *DELIMITED, *workbooks.SUFFIXES, ".parquet")
FENCE = re.compile(r"```\w*")
"""It is left around a file that was copied from a chat."""

_WRAPPERS = ("data", "rows", "items", "records", "examples", "questions", "documents")
_NESTED = frozenset(
    "golden_answers answers answer answer_aliases gold_answer gold_ids metadata context supporting_facts evidences "  # noqa: SIM905
    "paragraphs question_decomposition steps messages failed helpful".split()
)
"""The columns in which a cell may hold a list or a mapping. In any other, brackets are just text."""
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""


class Header(NamedTuple):
    """The header of a CSV or TSV file."""

    line: int
    delimiter: str
    cells: list[str]


def read_table(path: Path, names: Collection[str], encoding: str | None = None) -> Iterator[Row]:
    """Yield the rows of a table that has a column of one of these names. A file of an unknown kind is read as JSON."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        yield from _parquet(path)
    elif suffix in workbooks.SUFFIXES:
        yield from _workbook(path, names)
    elif suffix in DELIMITED:
        yield from delimited_rows(path, find_header(path, names, encoding), encoding)
    else:
        yield from _unwrapped(path, names, encoding)


def _unwrapped(path: Path, names: Collection[str], encoding: str | None) -> Iterator[Row]:
    """Yield JSON rows, which may stand in one object, as in `{"data": [...]}`. A question's documents are not rows."""
    for row in read_rows(path, encoding):
        wrapper = next((name for name in _WRAPPERS if _is_list_of_rows(row.get(name))), None)
        if wrapper and row.fields.keys().isdisjoint({*names, "question", "query"}):
            yield from row.rows(wrapper)
        elif isinstance(labels := next(iter(row.fields.values()), None), dict) and _is_frame(row, labels):
            for label in labels:
                cells = {name: column[label] for name, column in (row.written or row.fields).items()}
                yield row_of(cells, f"{row.place}, row {label}")
        else:
            yield row


def _is_list_of_rows(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value[:1])


def _is_frame(row: Row, labels: dict[str, Any]) -> bool:
    """Return whether it is a table as pandas writes one: an object of columns, each from row numbers to cells."""
    same = all(isinstance(column, dict) and column.keys() == labels.keys() for column in row.fields.values())
    return same and bool(labels) and all(map(str.isdigit, labels))


def delimited_rows(path: Path, header: Header, encoding: str | None = None) -> Iterator[Row]:
    """Yield the rows under a header."""
    top, delimiter, columns = header
    names = _names(columns)
    bare = delimiter == "\t" and not _is_quoted(path, top, encoding)
    reader, line = csv_reader(islice(read_lines(path, encoding), top, None), delimiter, bare=bare), top + 1
    try:
        for cells in reader:
            place, line = f"{path}, line {line}", top + reader.line_num + 1
            cells = [cell.strip() for cell in cells]
            if not any(cells) or FENCE.fullmatch("".join(cells)) or _names(cells) == names:
                continue
            if any(cells[len(columns) :]):
                raise InputError(
                    f"{place}: more cells than the header has; put text that holds {delimiter!r} in quotes"
                )
            if bare and len(cells) < len(columns):
                raise InputError(f"{place}: fewer cells than the header has; a quote may have been left open")
            yield _row(columns, cells, place)
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: not valid CSV ({error})") from error


def sheet_rows(path: Path, sheet: str, header: list[str], rows: Iterable[tuple[int, list[str]]]) -> Iterator[Row]:
    """Yield a sheet's rows, from each one's number and cells."""
    return (_row(header, cells, f"{path}, sheet {sheet}, row {number}", number) for number, cells in rows)


def _row(header: Sequence[str], cells: list[str], place: str, number: int | None = None) -> Row:
    """Return a row whose `written` cells are not parsed, since "[1.10]" in an FAQ must not become 1.1."""
    written = {name: cell for name, cell in zip(header, chain(cells, repeat("")), strict=False) if name}
    parsed = {name: nested(cell) for name, cell in written.items() if field_name(name) in _NESTED}
    return (
        replace(row_of(written | parsed, place, number), written=written) if parsed else row_of(written, place, number)
    )


def _workbook(path: Path, names: Collection[str]) -> Iterator[Row]:
    """Yield the rows of each sheet that has a header with one of the names."""
    found = False
    for sheet, grid in workbooks.read_sheets(path):
        rows = list(grid.items())
        headers = [at for at, (_, cells) in enumerate(rows[:TITLE_LINES]) if set(_names(cells)) & set(names)]
        if headers:  # a title may be "Question" too
            at, found = next((at for at in headers if len(set(rows[at][1])) > 1), headers[0]), True
            yield from sheet_rows(path, sheet, rows[at][1], rows[at + 1 :])
    if not found:
        raise _no_header(path, names)


def csv_reader(lines: Iterable[str], delimiter: str, *, bare: bool = False, strict: bool = True) -> Any:
    """Return a reader of cells. With `bare`, a quote is just text."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
    quote = None if bare else '"'
    return csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=strict)


def _is_quoted(path: Path, top: int, encoding: str | None) -> bool:
    """Return whether a TSV file is quoted, as a spreadsheet writes it. Most programs do not quote."""
    try:
        return all(True for _ in csv_reader(islice(read_lines(path, encoding), top, None), "\t"))
    except csv.Error:
        return False


def find_header(path: Path, names: Collection[str], encoding: str | None = None) -> Header:
    """Return the first line that has a column of one of the names."""
    lines = enumerate(islice(read_lines(path, encoding), TITLE_LINES), 1)
    found = (Header(number, *_columns(line, names)) for number, line in lines if line.strip("\t\n ,;"))
    for header, following in pairwise(chain(found, [Header(0, "", [])])):
        columns, fuller = _names(header.cells), {"id", "_id", "title", *_NESTED}.intersection(_names(following.cells))
        if not columns or (fuller and sum(map(bool, columns)) == 1):  # a title may be "Question" too
            continue
        if twice := next((name for name in columns if name in {*names, *_NESTED} and columns.count(name) > 1), None):
            raise InputError(f"{path}, line {header.line}: two columns have the same name, '{twice}'")
        return header
    raise _no_header(path, names)


def _no_header(path: Path, names: Collection[str]) -> NotRowsError:
    return NotRowsError(f"{path}: no header with a '{next(iter(names))}' column in its first {TITLE_LINES} lines")


def _columns(line: str, names: Collection[str]) -> tuple[str, list[str]]:
    """Return a line's delimiter and its cells, or no cells if none is one of the names."""
    for delimiter in "\t,;|":  # tab first, so that the cells of a lone column may hold the others
        (cells,) = csv_reader([line], delimiter, strict=False)
        if set(_names(cells)) & set(names):
            return delimiter, [cell.strip() for cell in cells]
    return "", []


def _names(cells: list[str]) -> list[str]:
    return list(map(field_name, cells))


def nested(cell: str) -> Any:
    """Return the list or mapping in a cell, as JSON, Python or NumPy writes it, or else the cell's text."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return cell or None
    with suppress(RecursionError, ValueError):
        return json.loads(cell)
    with suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
        if re.fullmatch(rf"\[(?:\s*+(?:{_QUOTED})[\s,]*+)++\]", cell):
            return [ast.literal_eval(item) for item in re.findall(_QUOTED, cell)]
        if len(cell) < MAX_ROW // 16:  # a syntax tree takes hundreds of bytes for a character
            return json.loads(json.dumps(ast.literal_eval(cell)))
    return cell


def _parquet(path: Path) -> Iterator[Row]:
    with needs_extra("documents"):
        import pyarrow
        from pyarrow.parquet import ParquetFile
    try:
        with ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_size(path, sum(group.total_byte_size for group in groups))
            for number, values in enumerate((row for batch in file.iter_batches(32) for row in batch.to_pylist()), 1):
                text = json.dumps(values, ensure_ascii=False, default=_as_text)
                if len(text) > MAX_ROW:
                    raise InputError(f"{path}, row {number}: longer than the limit of {MAX_ROW:,} characters")
                yield row_of(json.loads(text, parse_constant=lambda _: None), f"{path}, row {number}")
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path}: cannot be read as Parquet ({error})") from error


def _as_text(value: Any) -> str | None:
    """Return a date as text, and bytes too, since some writers mark no column as text. An image is left out."""
    try:
        return value.decode() if isinstance(value, bytes) else str(value)
    except UnicodeDecodeError:
        return None
