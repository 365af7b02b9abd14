"""Passages from a file of rows or of prose, or from a folder of such files."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from prostep import tables
from prostep.errors import InputError
from prostep.files import NotRowsError, Row, read_rows, read_text
from prostep.steps import Passage
from prostep.text import pieces

PASSAGE_CHARACTERS = 800
"""The length to which a file of prose is split."""
ROW_CHARACTERS = 4000
"""A row is a passage already, and is split only if it is longer than this."""

_PROSE = (".md", ".markdown", ".txt")
SUFFIXES = (*_PROSE, ".jsonl", ".ndjson", ".json", *tables.SUFFIXES)
_TEXT_FIELDS = ("text", "contents", "content", "page_content")
# A longer line stays text: as a title it would be repeated in every passage under it.
_HEADING = re.compile(r"^(?:(```|~~~).*?^\1[^\n]*|(#{1,6})[ \t]+(\S[^\n]{0,199}))$", re.MULTILINE | re.DOTALL)


def corpus_files(path: Path, skip: Collection[Path] = ()) -> tuple[list[Path], list[Path]]:
    """The files that make up a corpus, and those that cannot be read. Hidden ones and `skip` are in neither list."""
    if not path.exists():
        raise InputError(f"the corpus {path} does not exist")
    if not path.is_dir():
        if not _readable(path):
            raise InputError(f"{path}: a corpus file must end in one of {', '.join(SUFFIXES)}")
        return [path], []
    found = sorted(_walk(path, {os.path.realpath(item) for item in skip}))
    return [file for file in found if _readable(file)], [file for file in found if not _readable(file)]


def holds_passages(file: Path) -> bool:
    """False for the questions, results and settings that lie in a folder beside its documents."""
    try:
        return file.suffix.lower() in _PROSE or any(row.fields.keys() & _TEXT_FIELDS for row in _rows(file))
    except NotRowsError:
        return False


def read_passages(file: Path, corpus: Path) -> Iterator[Passage]:
    name = file.name if file == corpus else file.relative_to(corpus).as_posix()
    if file.suffix.lower() in _PROSE:
        parts = [(title, part) for title, text in _sections(file) for part in split(text, PASSAGE_CHARACTERS)]
        for number, (title, text) in enumerate(parts, 1):
            yield Passage(text, title, f"{name}#{number}" if len(parts) > 1 else name, metadata={"file": name})
        return
    for number, row in enumerate(_rows(file), 1):
        passage = _from_row(row, f"{name}:{number}")
        if len(passage.text) > ROW_CHARACTERS:
            for part, text in enumerate(split(passage.text, PASSAGE_CHARACTERS), 1):
                yield replace(passage, text=text, id=f"{passage.id}#{part}")
        elif passage.text:
            yield passage


def passage_text(row: Row) -> str:
    """The field may be empty, but not absent."""
    return row.text(*_TEXT_FIELDS, required=not row.fields.keys() & _TEXT_FIELDS)


def split(text: str, limit: int) -> Iterator[str]:
    """Exact stretches of a text, each of whole sentences and at most about `limit` characters."""
    start = end = 0
    for piece in pieces(text, limit):
        at = text.index(piece, end)
        if at + len(piece) - start > limit and end > start:
            yield text[start:end].strip()
            start = at
        end = at + len(piece)
    if end > start:
        yield text[start:end].strip()


def _walk(folder: Path, skip: set[str]) -> Iterator[Path]:
    """A link to a folder is not followed, since it may lead in a circle."""
    for entry in folder.iterdir():
        if entry.name.startswith(".") or os.path.realpath(entry) in skip:
            continue
        yield from _walk(entry, skip) if entry.is_dir() and not entry.is_symlink() else [entry]


def _readable(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES and file.is_file()


def _rows(file: Path) -> Iterator[Row]:
    return tables.read_table(file, _TEXT_FIELDS) if file.suffix.lower() in tables.SUFFIXES else read_rows(file)


def _from_row(row: Row, place: str) -> Passage:
    title, text = row.text("title"), passage_text(row)
    if not title and row.get("contents") and (flashrag := re.fullmatch(r'"([^\n]+)"\n(.+)', text, re.DOTALL)):
        title, text = flashrag.groups()
    metadata = row.get("metadata") if isinstance(row.get("metadata"), dict) else {}
    return Passage(text.strip(), title.strip(), row.text("id", "_id") or place, metadata=metadata)


def _sections(file: Path) -> Iterator[tuple[str, str]]:
    """A file's text under each heading, titled by the headings above it, or else by the file's name."""
    text = read_text(file)
    headings = [] if file.suffix.lower() == ".txt" else [match for match in _HEADING.finditer(text) if match[2]]
    above = {1: re.sub(r"[_-]+", " ", file.stem)}
    yield above[1], text[: headings[0].start()] if headings else text
    for heading, following in zip_longest(headings, headings[1:]):
        level, name = len(heading[2]), re.sub(r"[ \t]#+$", "", heading[3].strip()).strip()
        above = {depth: title for depth, title in above.items() if depth < level} | {level: name}
        body = text[heading.end() : following.start() if following else None].strip()
        # A heading with nothing under it would be in no passage's title, so it is a passage itself.
        yield ": ".join(above.values()), body or ("" if following and len(following[2]) > level else name)
