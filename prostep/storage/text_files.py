"""Read text from a file, in whichever encoding it was saved, and never more than a limit at once."""

import codecs
import io
import logging
import re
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
_WESTERN_PRIOR = 1.25
"""A lone "£" or "°" fits many encodings about equally well, and Windows-1252 is by far the commonest of them."""
_DECLARATION = re.compile(rb"<meta[^<>]+charset=(?![\"']?utf)", re.IGNORECASE)
_FOREIGN_WORD = re.compile(r"[A-Za-zÀ-ɏ][À-ɏ]|[À-ɏ][A-Za-z]|[^\W\0-ɏ]{2}")
"""Two letters of one script, not both ASCII. An encoding that gives none has only made letters of signs such as §."""
_ADVICE = "save it as UTF-8, or give the corpus an encoding"


def check_size(path: Path, size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise InputError(f"{path}: larger than the limit of {limit // 2**20} MB for such a file; split it")


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"unknown encoding {encoding!r}; use a name such as cp1250, gbk or shift_jis") from None


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a file as text with plain newlines. `encoding` is for a file that is not UTF-8, and is else detected."""
    try:
        check_size(path, path.stat().st_size)
        with path.open("rb") as file:
            source = file if file.seekable() else io.BytesIO(piped := file.read(MAX_FILE_BYTES + 1))
            if source is not file:
                check_size(path, len(piped))
            encoding = _encoding(source, path, encoding)
            source.seek(0)
            yield io.TextIOWrapper(source, encoding, errors="replace" if encoding == "utf-8-sig" else "strict")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: damaged, or not {encoding}; {_ADVICE}") from error


def read_text(path: Path, encoding: str | None = None) -> str:
    with open_text(path, encoding) as file:
        return file.read()


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_ROW + 1), ""), 1):
            if len(line) > MAX_ROW:
                raise InputError(f"{path}, line {number}: longer than the limit of {MAX_ROW:,} characters")
            yield line.removeprefix("\ufeff")  # files that were joined keep their byte-order marks


def _encoding(source: BinaryIO, path: Path, given: str | None) -> str:
    """Return a file's encoding. UTF-8 is checked and never guessed, and a stray byte does not garble the rest of it."""
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    sample, size, valid, letters = b"", 0, 0, 0
    while chunk := source.read(_CHUNK):
        text, zeros = decoder.decode(chunk), chunk.count(0)
        # UTF-16, or no text at all, unless it is sound UTF-8 with a stray zero, as a database's export may be.
        if zeros and (
            zeros > (len(chunk) + 980) // 1000 or len(text.encode()) + len(decoder.getstate()[0]) < len(chunk)
        ):
            return given if given and b"\0" in "a".encode(given) else _detected(chunk, path)
        size, valid = size + len(chunk), valid + len(text.encode())
        letters += len(text) - len(text.encode("ascii", "ignore"))
        sample = sample or (b"" if chunk.isascii() else chunk)
    if size == valid:
        return "utf-8-sig"
    if given or size - valid > letters:
        return given or _detected(sample, path)
    source.seek(0)
    line = next(n for n, line in enumerate(source, 1) if line.decode(errors="ignore").encode() != line)
    _warn_once(f"{path}, line {line}: a byte is not UTF-8, and is read as \ufffd ({size - valid} in all)")
    return "utf-8-sig"


def _detected(sample: bytes, path: Path) -> str:
    import chardet

    era = chardet.EncodingEra  # a rare encoding is believed only of a page that declares it
    is_declared = _DECLARATION.search(sample, 0, 4096)
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=era.ALL if is_declared else era.MODERN_WEB,
        max_bytes=_CHUNK - 4,  # so that it knows when a sample may end in the middle of a character
        prefer_superset=True,
        compat_names=False,
    )
    best = max(
        guesses, key=lambda guess: guess["confidence"] * (_WESTERN_PRIOR if guess["encoding"] == "cp1252" else 1)
    )
    encoding = best["encoding"]
    if not encoding or (b"\0" in sample and not encoding.startswith(("utf-16", "utf-32"))):
        raise InputError(f"{path}: not a text file")
    if not encoding.startswith("utf"):
        if not is_declared and not _FOREIGN_WORD.search(sample.decode(encoding, "ignore")) and _is_western(sample):
            encoding = "cp1252"
        _warn_once(f"{path}: not UTF-8, so it is read as {encoding}; if that is wrong, {_ADVICE}")
    return encoding


def _is_western(sample: bytes) -> bool:
    return "\ufffd" not in sample.decode("cp1252", "replace")


@cache
def _warn_once(message: str) -> None:
    """Log a warning only the first time, since a table is opened more than once."""
    _LOG.warning("%s", message)
