"""Give each file to the reader for its kind, and name the passages that come of it."""

import logging
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from prostep.errors import InputError, MissingExtraError
from prostep.formats.passages import TEXT_FIELDS
from prostep.retrieval.readers import source_code
from prostep.retrieval.readers.blocks import Document
from prostep.retrieval.readers.chunking import chunks
from prostep.retrieval.readers.html import read_html
from prostep.retrieval.readers.markdown import read_markdown, read_plain
from prostep.retrieval.readers.office import read_slides, read_word
from prostep.retrieval.readers.pdf import read_pdf
from prostep.retrieval.readers.restructured_text import read_restructured_text
from prostep.retrieval.readers.rows import has_text, holds_paragraphs, is_result, read_rows, readable_name
from prostep.retrieval.secrets import is_secret_file, is_secret_note
from prostep.schema.steps import Passage
from prostep.storage import tables, workbooks
from prostep.storage.archives import MAX_BYTES, converting
from prostep.storage.rows import NotRowsError
from prostep.storage.text_files import MAX_FILE_BYTES, check_size, read_text

__all__ = ["SUFFIXES", "holds_paragraphs", "read_member", "read_passages"]

_MB = 2**20
_TEXT_READERS: dict[str, tuple[Callable[[str], Document], int]] = {
    ".md": (read_markdown, MAX_FILE_BYTES),
    ".markdown": (read_markdown, MAX_FILE_BYTES),
    ".txt": (read_plain, MAX_FILE_BYTES),
    ".html": (read_html, 16 * _MB),
    ".htm": (read_html, 16 * _MB),
    ".rst": (read_restructured_text, 2 * _MB),
    ".ipynb": (source_code.read_notebook, 64 * _MB),
}
"""For each suffix, its reader and the most bytes that a file may have."""
_BINARY_READERS: dict[str, Callable[[Path], Document]] = {".pdf": read_pdf, ".docx": read_word, ".pptx": read_slides}
_MAX_CODE_BYTES = 2 * _MB
SUFFIXES = (*_TEXT_READERS, *_BINARY_READERS, *tables.SUFFIXES, *source_code.SUFFIXES)

_LOG = logging.getLogger("prostep")
_TEXT_KEY = re.compile(rf'"(?:{"|".join(TEXT_FIELDS)})"\s*:'.encode(), re.IGNORECASE)
_MINIFIED = 300
"""Characters in the average line of code that no person wrote."""


def _warn(skipped: str) -> None:
    _LOG.warning("Skipped %s", skipped)


def read_passages(
    file: Path, corpus: Path, encoding: str | None = None, skip: Callable[[str], None] = _warn
) -> Iterator[Passage]:
    """Yield a file's passages, named by its path within the corpus. `skip` is told of each row that gives none."""
    name = file.name if file == corpus else file.relative_to(corpus).as_posix()
    if file.suffix.lower() in tables.SUFFIXES:
        yield from read_rows(file, name, encoding, skip, chosen=file == corpus)
        return
    with converting(file):
        found = list(chunks(_document(file, encoding), readable_name(file)))
    for number, (title, text, location) in enumerate(found, 1):
        yield Passage(text, title, f"{name}#{number}" if len(found) > 1 else name, metadata={"file": name, **location})


def read_member(file: Path, corpus: Path, encoding: str | None, skip: Callable[[str], None]) -> Iterator[Passage]:
    """Yield the passages of one file of a folder, or tell `skip` why it gives none.

    A damaged table with a text column is an error, since it may be the whole corpus. Any other file is only skipped.
    """
    name, is_vital, count = str(file.relative_to(corpus)), False, 0
    try:
        is_vital = _is_table_of_passages(file, encoding)
        if not is_vital and (cause := _why_unwanted(file, encoding)):
            raise NotRowsError(cause)
        passages = read_passages(file, corpus, encoding, skip)
        for passage in passages if is_vital else list(passages):  # all of a file that may be skipped, or none
            count += 1
            yield passage
    except (InputError, MissingExtraError) as error:
        if is_vital and (count or not isinstance(error, NotRowsError)):
            raise
        skip(f"{name} ({str(error).removeprefix(str(file)).lstrip(':, ')})")
    else:
        if not count:
            skip(f"{name} (no text)")


def _document(file: Path, encoding: str | None) -> Document:
    suffix, size = file.suffix.lower(), file.stat().st_size
    if suffix in _BINARY_READERS:
        check_size(file, size, MAX_BYTES)
        return _BINARY_READERS[suffix](file)
    if suffix in source_code.SUFFIXES:
        check_size(file, size, _MAX_CODE_BYTES)
        return source_code.read_code(read_text(file, encoding), file)
    reader, limit = _TEXT_READERS[suffix]
    check_size(file, size, limit)
    return reader(read_text(file, encoding))


def _is_table_of_passages(file: Path, encoding: str | None) -> bool:
    suffix = file.suffix.lower()
    if suffix not in tables.SUFFIXES or suffix in workbooks.SUFFIXES:
        return False
    try:
        if suffix in tables.DELIMITED:
            return tables.find_header(file, TEXT_FIELDS, encoding) is not None
        rows = tables.read_table(file, TEXT_FIELDS, encoding)
        return any(has_text(row) and not is_result(row) for row in islice(rows, None if suffix in tables.JSON else 1))
    except NotRowsError:
        return False
    except InputError:
        return suffix not in tables.JSON or _mentions_text(file)


def _mentions_text(file: Path) -> bool:
    with file.open("rb") as stream:
        return bool(_TEXT_KEY.search(stream.read(2**16).replace(b"\0", b"")))  # so that UTF-16 matches too


def _why_unwanted(file: Path, encoding: str | None) -> str | None:
    """Return why a table or a file of code that lies in a folder is likely not meant to be part of the corpus."""
    suffix = file.suffix.lower()
    is_data = suffix in (*tables.SUFFIXES, *source_code.SUFFIXES, ".ipynb")
    if (is_data and is_secret_file(file.name)) or (suffix == ".txt" and is_secret_note(file.stem)):
        return "its name suggests secrets"
    if suffix in source_code.SUFFIXES and (size := file.stat().st_size) <= _MAX_CODE_BYTES:
        return "minified" if size > _MINIFIED * (file.read_bytes().count(b"\n") + 10) else None
    if suffix in tables.JSON:
        rows = list(islice(tables.read_table(file, TEXT_FIELDS, encoding), 2))
        return "no 'text' field, and not a table" if len(rows) == 1 and not is_result(rows[0]) else None
    return None
