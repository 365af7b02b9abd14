"""Text from a file, in the encodings in which people save it, and never more than a limit at once."""

import io
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO, TextIO

from prostep.errors import InputError

MAX_FILE_BYTES = 2**30
MAX_ROW = 16_000_000
"""Characters of one line, JSON object or table cell."""

_LOG = logging.getLogger("prostep")
_CHUNK = 2**20


def check_size(path: Path, size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise InputError(f"{path}: larger than the limit of {limit // 2**20} MB for such a file; split it")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """From UTF-8, UTF-16 or Windows-1252, with plain newlines."""
    try:
        check_size(path, path.stat().st_size)
        with path.open("rb") as file:
            source = file if file.seekable() else io.BytesIO(piped := file.read(MAX_FILE_BYTES + 1))
            if source is not file:
                check_size(path, len(piped))
            yield io.TextIOWrapper(source, _encoding(source, path), errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW + 1), ""), 1):
            if len(line) > MAX_ROW:
                raise InputError(f"{path}, line {number}: longer than the limit of {MAX_ROW:,} characters")
            yield line.removeprefix("\ufeff")  # files that were joined keep their byte-order marks


def _encoding(source: BinaryIO, path: Path) -> str:
    """Windows-1252 only if most of what is not ASCII is not UTF-8 either. One bad byte must not garble the rest."""
    encoding = json.detect_encoding(source.read(4))
    source.seek(0)
    text, sound, bad, line = io.TextIOWrapper(source, encoding, errors="surrogateescape"), 0, 0, 1
    try:
        while chunk := text.read(_CHUNK):
            if "\0" in chunk:
                raise InputError(f"{path}: not a text file")
            kept = chunk if chunk.isascii() else chunk.encode(errors="ignore").decode()
            if not bad:
                line += chunk.count("\n", 0, None if kept == chunk else _first_bad(chunk))
            bad += len(chunk) - len(kept)
            sound += len(kept) - len(kept.encode("ascii", "ignore"))
    except UnicodeError as error:
        raise InputError(f"{path}: not a text file, or damaged ({error})") from error
    text.detach().seek(0)
    if bad > sound and encoding == "utf-8":
        return "cp1252"
    if bad:
        _warn_once(f"{path}, line {line}: a byte is not UTF-8, and is read as \ufffd ({bad} in all)")
    return encoding


@cache
def _warn_once(message: str) -> None:
    """A table is opened more than once."""
    _LOG.warning("%s", message)


def _first_bad(chunk: str) -> int:
    return next(at for at, character in enumerate(chunk) if "\udc80" <= character <= "\udcff")


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()
