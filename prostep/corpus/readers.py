"""Passages from a JSON Lines file, or from a folder of Markdown, text and JSON Lines files."""

import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from prostep.errors import InputError
from prostep.files import Row, read_rows, read_text
from prostep.steps import Passage
from prostep.text import pieces

PASSAGE_CHARACTERS = 800
"""The length to which a file of prose is split."""
ROW_CHARACTERS = 4000
"""A row is a passage already, and is split only if it is longer than this."""

_LOG = logging.getLogger("prostep")
_PROSE = (".md", ".markdown", ".txt")
_ROWS = (".jsonl", ".json", ".ndjson")
_TEXT_FIELDS = ("text", "contents", "content", "page_content")
_HEADING = re.compile(r"^(?:(```|~~~).*?^\1[^\n]*|(#{1,6})[ \t]+([^\n]+))$", re.MULTILINE | re.DOTALL)
_NAMED_SKIPS = 10


def corpus_files(path: Path, skip: Collection[Path] = ()) -> list[Path]:
    """The files that make up a corpus. Hidden ones are passed over; any other that is skipped is named."""
    if not path.exists():
        raise InputError(f"the corpus {path} does not exist")
    if not path.is_dir():
        if path.suffix.lower() not in _PROSE + _ROWS:
            raise InputError(f"{path}: a corpus file must end in one of {', '.join(_PROSE + _ROWS)}")
        return [path]
    ours = {file.resolve() for file in skip}
    visible = (
        file for file in path.rglob("*") if not any(part.startswith(".") for part in file.relative_to(path).parts)
    )
    files = sorted(file for file in visible if file.is_file() and file.resolve() not in ours)
    if skipped := [str(file.relative_to(path)) for file in files if file.suffix.lower() not in _PROSE + _ROWS]:
        more = f" and {len(skipped) - _NAMED_SKIPS} more" if len(skipped) > _NAMED_SKIPS else ""
        _LOG.warning("Skipped, as neither Markdown, text nor JSON: %s%s", ", ".join(skipped[:_NAMED_SKIPS]), more)
    return [file for file in files if file.suffix.lower() in _PROSE + _ROWS]


def read_passages(file: Path, corpus: Path) -> Iterator[Passage]:
    name = file.name if file == corpus else file.relative_to(corpus).as_posix()
    if file.suffix.lower() in _PROSE:
        parts = [(title, part) for title, text in _sections(file) for part in split(text, PASSAGE_CHARACTERS)]
        for number, (title, text) in enumerate(parts, 1):
            yield Passage(text, title, f"{name}#{number}" if len(parts) > 1 else name, metadata={"file": name})
        return
    for number, row in enumerate(read_rows(file), 1):
        if number == 1 and file != corpus and row.get(*_TEXT_FIELDS) is None:
            _LOG.warning("Skipped %s: its rows have no 'text' field", name)  # questions, results or settings
            return
        passage = _from_row(row, f"{name}:{number}")
        if len(passage.text) > ROW_CHARACTERS:
            for part, text in enumerate(split(passage.text, PASSAGE_CHARACTERS), 1):
                yield replace(passage, text=text, id=f"{passage.id}#{part}")
        elif passage.text:
            yield passage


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


def _from_row(row: Row, place: str) -> Passage:
    title, text = row.text("title"), row.text(*_TEXT_FIELDS, required=not row.fields.keys() & set(_TEXT_FIELDS))
    if not title and row.get("contents") and (flashrag := re.fullmatch(r'"([^\n]+)"\n(.+)', text, re.DOTALL)):
        title, text = flashrag.groups()
    metadata = row.get("metadata") if isinstance(row.get("metadata"), dict) else {}
    return Passage(text.strip(), title.strip(), row.text("id", "_id") or place, metadata=metadata)


def _sections(file: Path) -> Iterator[tuple[str, str]]:
    """A file's text under each heading, titled by the headings above it, or else by the file's name."""
    text, start = read_text(file), 0
    stem = re.sub(r"[_-]+", " ", file.stem)
    headings = [] if file.suffix.lower() == ".txt" else [match for match in _HEADING.finditer(text) if match[2]]
    above: dict[int, str] = {1: stem}
    for heading in headings:
        yield ": ".join(above.values()), text[start : heading.start()]
        level, start = len(heading[2]), heading.end()
        above = {depth: title for depth, title in above.items() if depth < level} | {level: heading[3].strip()}
    yield ": ".join(above.values()), text[start:].strip() or (headings[-1][3] if headings else "")
