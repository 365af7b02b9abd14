"""Read a table as passages, one for each row."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from prostep.formats import qa_datasets
from prostep.formats.passages import TEXT_FIELDS, passage_text
from prostep.retrieval.readers import blocks
from prostep.retrieval.readers.chunking import PASSAGE_CHARACTERS, TITLE_CHARACTERS, pack, split
from prostep.retrieval.secrets import is_secret_name, masked
from prostep.schema.steps import Passage
from prostep.storage import tables
from prostep.storage.any_table import Table, read_tables
from prostep.storage.rows import NotRowsError, Row, field_name

ROW_CHARACTERS = 4000
"""A row's text is a passage already, and is split only if it is longer than this."""

_OWN_FIELDS = frozenset({*TEXT_FIELDS, "title", "id", "_id", "metadata"})
_GOLD_FIELDS = frozenset({"golden_answers", "gold_answer", "gold_ids", "answer_aliases", "answers"})
_ROW_INDEX = re.compile(r"unnamed:_0(?:\.\d+)?|__index_level_\d+__")
_EMBEDDING = re.compile(r"\w*(?:embedding|vector)s?")
_NUMBERS = re.compile(r"[\d\s,.e+\[\]-]+|\S{100,}")
_YES_OR_NO = frozenset({"yes", "no", "true", "false", "required", "optional", "none"})
_FOR_EVALUATION = "no 'text' field, and it holds questions for evaluation"
_VECTOR = 32
"""A longer list of numbers is an embedding or the like, and no text."""


def read_rows(
    file: Path, name: str, encoding: str | None, skip: Callable[[str], None], *, chosen: bool
) -> Iterator[Passage]:
    """Yield a table's passages. `skip` is told of each row that lacks the text field which other rows have.

    Questions with gold answers, and results, are refused unless the file was `chosen`, and not just found in a folder.
    """
    if chosen and holds_paragraphs(file, encoding):
        pooled = (passage for row in _rows(file, encoding) for passage in qa_datasets.paragraphs(row))
        yield from (part for passage in dict.fromkeys(pooled) for part in _parts(passage))
        return
    stem = readable_name(file)
    needs_text = file.suffix.lower() in tables.JSON and any(map(has_text, _rows(file, encoding)))
    for table in read_tables(file, TEXT_FIELDS, encoding):
        if len(table.caption) > blocks.TERM_CHARACTERS:
            id = ":".join(filter(None, (name, table.sheet, "0")))
            yield from _parts(Passage(table.caption, table.sheet or stem, id, metadata={"file": name}))
            table = table._replace(caption="")
        for number, row in enumerate(table.rows, 1):
            if not chosen and (is_result(row) or (not needs_text and not has_text(row) and _has_gold(row))):
                raise NotRowsError(f"{file}: " + ("results" if is_result(row) else _FOR_EVALUATION))
            if number == 1 and (secret := [*filter(is_secret_name, row.written or row.fields)]):
                skip(f"secrets under {', '.join(secret)} in {name}")
            where = {"sheet": table.sheet, "row": row.number} if table.sheet else {}
            id = f"{name}:{table.sheet}:{row.number}" if table.sheet else f"{name}:{number}"
            own = row.get("metadata") if isinstance(row.get("metadata"), dict) else {}
            blank = Passage("", _title(row), _id(row) or id, metadata={"file": name, **where, **own})
            if has_text(row):
                yield from _parts(_with_text(blank, row))
            elif needs_text:
                skip(f"{name}{row.place.removeprefix(str(file))} (no text)")
            else:
                yield from _with_columns(blank, row, table, stem)


def has_text(row: Row) -> bool:
    return not row.fields.keys().isdisjoint(TEXT_FIELDS)


def is_result(row: Row) -> bool:
    return {"question", "steps", "status"} <= row.fields.keys()


def _has_gold(row: Row) -> bool:
    """Return whether a row is a question for evaluation or a trajectory, which no model may read."""
    asks = not row.fields.keys().isdisjoint({"question", "query"})
    metadata = row.get("metadata") if isinstance(row.get("metadata"), dict) else {}
    marks = _GOLD_FIELDS | {"steps", "documents", "supporting_facts", "paragraphs"}
    return asks and not marks.isdisjoint({*row.fields, *metadata})


def holds_paragraphs(file: Path, encoding: str | None = None) -> bool:
    """Return whether a file is a data set whose questions bring their own paragraphs, and so its own corpus."""
    is_nested = file.suffix.lower() in (*tables.JSON, ".parquet")
    return is_nested and any(map(qa_datasets.is_native, islice(_rows(file, encoding), 1)))


def readable_name(file: Path) -> str:
    return re.sub(r"[_-]+", " ", file.stem)


def _rows(file: Path, encoding: str | None) -> Iterator[Row]:
    return tables.read_table(file, TEXT_FIELDS, encoding)


def _id(row: Row) -> str:
    value = row.get("id", "_id")
    return str(value["$oid"]) if isinstance(value, dict) and "$oid" in value else row.text("id", "_id")


def _title(row: Row) -> str:
    title = row.text("title").strip()
    if len(title) > ROW_CHARACTERS:  # it is repeated in each part of a text that is split
        raise row.error(f"the title has {len(title):,} characters, and the limit is {ROW_CHARACTERS:,}")
    return title


def _with_text(blank: Passage, row: Row) -> Passage:
    """Return a row's text, and then any columns that have no other place in a passage."""
    title, text = blank.title, passage_text(row)
    if not title and row.get("contents") and (flashrag := re.fullmatch(r'"([^\n]{1,4000})"\n(.+)', text, re.DOTALL)):
        title, text = flashrag.groups()
    cells = {name: cell for name in TEXT_FIELDS if isinstance(cell := row.fields.get(name), str)}
    own = _OWN_FIELDS - {name for name, cell in cells.items() if cell not in text and text not in cell}
    others = [] if row.fields.keys() <= own else _cells(row, own | _GOLD_FIELDS if _has_gold(row) else own)
    lines = [f"{name}: {cell}" for name, cell in others if (name, cell) != ("type", "Document")]  # LangChain's mark
    return replace(blank, title=title.strip(), text="\n".join([text.strip(), *lines]).strip())


def _parts(passage: Passage) -> Iterator[Passage]:
    if len(passage.text) > ROW_CHARACTERS:
        for number, text in enumerate(split(passage.text), 1):
            yield replace(passage, text=text, id=f"{passage.id}#{number}")
    elif passage.text:
        yield passage


def _with_columns(blank: Passage, row: Row, table: Table, file_name: str) -> Iterator[Passage]:
    """Yield a row as its columns with their names. Its title is its table's name and the first cell that names it."""
    if not (cells := _cells(row, frozenset({"metadata"}))):
        return
    names, values = zip(*cells, strict=True)
    record = blocks.record(names, values)
    key = row.get("name") if isinstance(row.get("name"), str) and row.get("name") else None
    worded = (cell for name, cell in cells if re.search(r"[^\W\d]{2}", cell) and name.lower() != "id")
    key = " ".join((key or next((cell for cell in worded if cell.lower() not in _YES_OR_NO), "")).split())
    sheet = "" if re.fullmatch(r"Sheet ?\d*", table.sheet) else table.sheet
    title = f"{sheet or file_name}: {key}" if key else ""
    title = blank.title or (title if 0 < len(title) <= TITLE_CHARACTERS else sheet or file_name)
    whole = blocks.under(f"{table.caption}\n", [record]) if table.caption else record
    texts = [whole.text] if len(whole.text) <= PASSAGE_CHARACTERS else list(pack([whole]))
    for number, text in enumerate(texts, 1):
        yield replace(blank, text=text, title=title, id=f"{blank.id}#{number}" if len(texts) > 1 else blank.id)


def _cells(row: Row, left_out: frozenset[str]) -> list[tuple[str, str]]:
    """Return each filled column's name as it was written, and its value as text."""
    kept = ((name, value) for name, value in (row.written or row.fields).items() if field_name(name) not in left_out)
    return [(name, masked(text)) for name, value in kept if (text := _as_text(value)) and _is_content(name, text)]


def _is_content(name: str, text: str) -> bool:
    """Return whether a cell is no secret, row number or embedding. "Attack vector: Network" is none of them."""
    if is_secret_name(name):
        return text.lower() in _YES_OR_NO
    if _ROW_INDEX.fullmatch(field_name(name)):
        return not text.isdigit()
    return not (_EMBEDDING.fullmatch(field_name(name)) and _NUMBERS.fullmatch(text))


def _as_text(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return str(value).removesuffix(".0")
        case list() if len(value) > _VECTOR and all(isinstance(item, float | int) for item in value):
            return ""
        case list():
            return ("; " if any(isinstance(item, dict) for item in value) else ", ").join(
                filter(None, map(_as_text, value))
            )
        case dict():
            return ", ".join(
                f"{key}: {text}" for key, item in value.items() if (text := _as_text(item)) and _is_content(key, text)
            )
    return str(value).strip()
