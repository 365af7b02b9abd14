"""Put a Markdown table in a form that a small model can read. As it stands, the model takes the wrong row or column."""

import re
from collections.abc import Iterator
from itertools import groupby

from prostep.text.words import terms

_BAR = re.compile(r"(?<!\\)\|")
_NAME_CHARACTERS = 60


def named_cells(header: str, row: str) -> str | None:
    """Return a row as "Region: South; 2023: 95.", or None unless it is a whole row under this header."""
    names, cells = _cells(header[: _NAME_CHARACTERS * len(row)]), _cells(row)  # cut, so that time stays linear
    if len(cells) < 2 or len(names) != len(cells) or _is_rule(row):
        return None
    pairs = ((name[:_NAME_CHARACTERS], cell) for name, cell in zip(names, cells, strict=True) if cell)
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs).removesuffix(".") + "."


def with_named_cells(text: str, about: str) -> str:
    """Return a text in which each table is the rows that share most words with `about`, with their cells named.

    A comparison, as in "more than South", is about the rows that it does not name, so it keeps them all.
    """
    lines, wanted = list[str](), frozenset() if " than " in about else terms(about)
    for header, block in _blocks(text):
        if header:
            shared = {row: len(wanted & terms(row)) for row in block}
            most = max(shared.values())
            block = [named_cells(header, row) or row for row, count in shared.items() if count == most]
        lines += block
    return "\n".join(lines)


def table_rows(text: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Yield each row of a text's tables, with its filled cells under the names of their columns."""
    for header, block in _blocks(text):
        for row in block if header else ():
            yield row, [pair for pair in zip(_cells(header), _cells(row), strict=False) if pair[1]]


def _blocks(text: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each table's header and rows, and with no header, each run of other lines."""
    for is_table, run in groupby(text.split("\n"), key=lambda line: bool(_cells(line))):
        header, *rest = block = list(run)
        yield (header, rest[1:]) if is_table and len(rest) > 1 and _is_rule(rest[0]) else ("", block)


def _cells(line: str) -> list[str]:
    parts = [part.strip() for part in _BAR.split(line)]
    return parts[1:-1] if not parts[0] and not parts[-1] else []


def _is_rule(line: str) -> bool:
    return "|" in line and "-" in line and not line.strip("|-: \r")
