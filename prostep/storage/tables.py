"""Rows from a table in any of its forms: JSON, a spreadsheet's export, or Parquet."""

import ast
import csv
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from prostep.errors import InputError, needs_extra
from prostep.storage.rows import NotRowsError, Row, field_name, read_rows, row_of
from prostep.storage.text_files import MAX_ROW, check_size, read_lines

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")
FENCE = re.compile(r"```\w*")
"""It is left around a file that was copied from a chat."""

_TITLE_LINES = 20
_WRAPPERS = ("data", "rows", "items", "records", "examples", "questions", "documents")
_NESTED = frozenset(
    "golden_answers answers answer answer_aliases gold_answer gold_ids metadata context supporting_facts evidences "  # noqa: SIM905
    "paragraphs question_decomposition steps messages failed helpful".split()
)
"""The columns in which a cell may hold a list or a mapping. In any other, brackets are just text."""
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""


def read_table(path: Path, names: Collection[str]) -> Iterator[Row]:
    """The rows of a table that has a column of one of these names. A file of an unknown kind is read as JSON."""
    if path.suffix.lower() == ".parquet":
        return _parquet(path)
    return _delimited(path, names) if path.suffix.lower() in (".csv", ".tsv") else _unwrapped(path, names)


def _unwrapped(path: Path, names: Collection[str]) -> Iterator[Row]:
    """JSON rows may stand in one object, as in `{"data": [...]}`. A question's own documents are not such rows."""
    for row in read_rows(path):
        wrapper = next((name for name in _WRAPPERS if isinstance(row.get(name), list)), None)
        if wrapper and row.fields.keys().isdisjoint({*names, "question", "query"}):
            yield from row.rows(wrapper)
        elif isinstance(labels := row.get(*names), dict) and _is_frame(row, labels):
            for label in labels:
                yield Row({name: column[label] for name, column in row.fields.items()}, f"{row.place}, row {label}")
        else:
            yield row


def _is_frame(row: Row, labels: dict[str, Any]) -> bool:
    """By default pandas writes a table as one object of columns, each of which maps a row's number to its cell."""
    same = all(isinstance(column, dict) and column.keys() == labels.keys() for column in row.fields.values())
    return same and bool(labels) and all(map(str.isdigit, labels))


def _delimited(path: Path, names: Collection[str]) -> Iterator[Row]:
    """The rows under the header, which is the first line with a column of one of the names."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW))
    top, delimiter, header = _header(path, names)
    bare = delimiter == "\t" and not _is_quoted(path, top)
    reader, line = _reader(path, top, delimiter, bare=bare), top + 1
    try:
        for cells in reader:
            place, line = f"{path}, line {line}", top + reader.line_num + 1
            cells = [cell.strip() for cell in cells]
            if not any(cells) or FENCE.fullmatch("".join(cells)) or _names(cells) == header:
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"{place}: more cells than the header has; put text that holds {delimiter!r} in quotes"
                )
            if bare and len(cells) < len(header):
                raise InputError(f"{place}: fewer cells than the header has; a quote may have been left open")
            cells += [""] * len(header)
            pairs = ((name, cell) for name, cell in zip(header, cells, strict=False) if name)
            yield row_of({name: nested(cell) if name in _NESTED else cell for name, cell in pairs}, place)
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: not valid CSV ({error})") from error


def _reader(path: Path, top: int, delimiter: str, *, bare: bool = False) -> Any:
    lines, quote = islice(read_lines(path), top, None), None if bare else '"'
    return csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True)


def _is_quoted(path: Path, top: int) -> bool:
    """A spreadsheet quotes its TSV as it does its CSV. Most programs do not, and then a quote is just text."""
    try:
        return all(True for _ in _reader(path, top, "\t"))
    except csv.Error:
        return False


def _header(path: Path, names: Collection[str]) -> tuple[int, str, list[str]]:
    lines = enumerate(islice(read_lines(path), _TITLE_LINES), 1)
    found = ((number, *_columns(line, names)) for number, line in lines if line.strip("\t\n ,;"))
    for (number, delimiter, header), (_, _, following) in pairwise(chain(found, [(0, "", list[str]())])):
        fuller = {"id", "_id", "title", *_NESTED}.intersection(following)
        if not header or (fuller and sum(map(bool, header)) == 1):  # a title may be "Question" too
            continue
        if twice := next((name for name in header if name in {*names, *_NESTED} and header.count(name) > 1), None):
            raise InputError(f"{path}, line {number}: two columns have the same name, '{twice}'")
        return number, delimiter, header
    raise NotRowsError(f"{path}: no header with a '{next(iter(names))}' column in its first {_TITLE_LINES} lines")


def _columns(line: str, names: Collection[str]) -> tuple[str, list[str]]:
    """A line's delimiter and its cells, or no cells if none is one of the names."""
    for delimiter in "\t,;":  # tab first, so that the cells of a lone column may hold the others
        (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        if set(header := _names(cells)) & set(names):
            return delimiter, header
    return "", []


def _names(cells: list[str]) -> list[str]:
    return list(map(field_name, cells))


def nested(cell: str) -> Any:
    """A list or a mapping as JSON, Python or NumPy writes it. NumPy puts no commas between the items."""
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
    """A date is text, and so are the bytes of a writer that marks no column as text. An image is left out."""
    try:
        return value.decode() if isinstance(value, bytes) else str(value)
    except UnicodeDecodeError:
        return None
