"""Passages from a file of rows, of prose or of a document, or from a folder of such files."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

from prostep.errors import InputError, MissingExtraError
from prostep.formats import qa_datasets
from prostep.formats.passages import TEXT_FIELDS, passage_text
from prostep.retrieval import documents
from prostep.schema.steps import Passage
from prostep.storage import tables
from prostep.storage.rows import NotRowsError, Row
from prostep.storage.text_files import read_text
from prostep.storage.writing import is_our_page
from prostep.text.sentences import pieces

PASSAGE_CHARACTERS = 800
"""The length to which a file of prose is split."""
ROW_CHARACTERS = 4000
"""A row is a passage already, and is split only if it is longer than this."""

_PROSE = (".md", ".markdown", ".txt")
SUFFIXES = (*_PROSE, *tables.SUFFIXES, *documents.SUFFIXES)
_TEXT_KEY = re.compile(rf'"(?:{"|".join(TEXT_FIELDS)})"\s*:'.encode(), re.IGNORECASE)
# A longer line stays text: as a title it would be repeated in every passage under it.
_HEADING = re.compile(
    r"^(?:(```|~~~).*?^\1[^\n]*|\A---\n(?P<front>\S.*?)^---"
    r"|(?P<marks>#{1,6})[ \t]+(?P<name>\S[^\n]{0,199})"
    r"|(?<![^\n]\n)(?P<underlined>\w[^\n]{0,199})\n(?:(?P<top>={3,})|-{3,})[ \t]*)$",
    re.MULTILINE | re.DOTALL,
)
"""Code and front matter match too, so that a comment in either is no heading."""
_FRONT_TITLE = re.compile(r"""^title: *(["']?)(\w[^\n]{0,199}?)\1 *$""", re.MULTILINE | re.IGNORECASE)
_HEADING_END = re.compile(r"[ \t]#+$|¶$")
"""Markdown's closing marks, or the link that Sphinx and MkDocs put after a heading."""


def corpus_files(path: Path, skip: Collection[Path] = ()) -> tuple[list[Path], list[Path]]:
    """The files that make up a corpus, and those that cannot be read. Hidden ones and `skip` are in neither list."""
    if not path.exists():
        raise InputError(f"the corpus {path} does not exist")
    if not path.is_dir():
        if not _readable(path):
            raise InputError(f"{path}: a corpus file must end in one of {', '.join(SUFFIXES)}")
        return [path], []
    found = sorted(_walk(path, {os.path.realpath(item) for item in skip}))
    found = [file for file in found if not (file.suffix.lower() == ".html" and file.is_file() and is_our_page(file))]
    return [file for file in found if _readable(file)], [file for file in found if not _readable(file)]


def read_member(file: Path, corpus: Path) -> Iterator[Passage]:
    """The passages of one file of a folder. NotRowsError says why the file is no part of the corpus.

    A table of passages that is damaged stops the corpus, since it may be all of it. A document is only skipped.
    """
    suffix = file.suffix.lower()
    try:
        if suffix in tables.SUFFIXES and not any(row.fields.keys() & TEXT_FIELDS for row in _rows(file)):
            raise NotRowsError(f"{file}: no 'text' field")
        yield from read_passages(file, corpus)
    except MissingExtraError as error:
        raise NotRowsError(f"{file}: {error}") from error
    except InputError as error:
        if suffix in documents.SUFFIXES or (suffix in (".json", ".jsonl", ".ndjson") and not _mentions_text(file)):
            raise NotRowsError(str(error)) from error
        raise


def read_passages(file: Path, corpus: Path) -> Iterator[Passage]:
    name = file.name if file == corpus else file.relative_to(corpus).as_posix()
    if file.suffix.lower() not in tables.SUFFIXES:
        parts = [(title, part) for title, text in _sections(file) for part in split(text, PASSAGE_CHARACTERS)]
        for number, (title, text) in enumerate(parts, 1):
            yield Passage(text, title, f"{name}#{number}" if len(parts) > 1 else name, metadata={"file": name})
        return
    for passage in _pooled(file) if holds_paragraphs(file) else _listed(file, name):
        if len(passage.text) > ROW_CHARACTERS:
            for part, text in enumerate(split(passage.text, PASSAGE_CHARACTERS), 1):
                yield replace(passage, text=text, id=f"{passage.id}#{part}")
        elif passage.text:
            yield passage


def holds_paragraphs(file: Path) -> bool:
    """Whether it is a data set whose questions bring their own paragraphs, so that it can be its own corpus."""
    suffix = file.suffix.lower()
    return (
        suffix in tables.SUFFIXES
        and suffix not in (".csv", ".tsv")
        and any(map(qa_datasets.is_native, islice(_rows(file), 1)))
    )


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


def _mentions_text(file: Path) -> bool:
    with file.open("rb") as stream:
        return bool(_TEXT_KEY.search(stream.read(2**16).replace(b"\0", b"")))  # so that UTF-16 matches too


def _rows(file: Path) -> Iterator[Row]:
    return tables.read_table(file, TEXT_FIELDS)


def _pooled(file: Path) -> Iterator[Passage]:
    return iter(dict.fromkeys(passage for row in _rows(file) for passage in qa_datasets.paragraphs(row)))


def _listed(file: Path, name: str) -> Iterator[Passage]:
    return (_from_row(row, f"{name}:{number}") for number, row in enumerate(_rows(file), 1))


def _from_row(row: Row, place: str) -> Passage:
    title, text = row.text("title"), passage_text(row)
    if not title and row.get("contents") and (flashrag := re.fullmatch(r'"([^\n]+)"\n(.+)', text, re.DOTALL)):
        title, text = flashrag.groups()
    if len(title) > ROW_CHARACTERS:  # it is repeated in each part of a text that is split
        raise row.error(f"the title has {len(title):,} characters, and the limit is {ROW_CHARACTERS:,}")
    metadata = row.get("metadata") if isinstance(row.get("metadata"), dict) else {}
    return Passage(text.strip(), title.strip(), row.text("id", "_id") or place, metadata=metadata)


def _sections(file: Path) -> Iterator[tuple[str, str]]:
    """A file's text under each heading, titled by the headings above it, or else by the file's name."""
    suffix = file.suffix.lower()
    title, text = documents.convert(file) if suffix in documents.SUFFIXES else ("", read_text(file))
    blocks = [] if suffix in (".txt", ".pdf") else list(_HEADING.finditer(text))
    headings = [block for block in blocks if block["name"] or block["underlined"]]
    if blocks and (stated := _FRONT_TITLE.search(blocks[0]["front"] or "")):
        title = stated[2]
    above = {1: title or re.sub(r"[_-]+", " ", file.stem)}
    yield above[1], text[: headings[0].start()] if headings else text
    for heading, following in zip_longest(headings, headings[1:]):
        level, name = _level(heading), _HEADING_END.sub("", (heading["name"] or heading["underlined"]).strip()).strip()
        above = {depth: title for depth, title in above.items() if depth < level} | {level: name}
        body = text[heading.end() : following.start() if following else None].strip()
        # A heading with nothing under it would be in no passage's title, so it is a passage itself.
        yield ": ".join(above.values()), body or ("" if following and _level(following) > level else name)


def _level(heading: re.Match[str]) -> int:
    return len(heading["marks"] or "") or (1 if heading["top"] else 2)
