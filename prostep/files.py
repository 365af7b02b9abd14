"""Reading the files that people give us, and writing ours so that a kill leaves nothing half done."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from prostep.errors import InputError

MAX_FILE_BYTES = 2**30
MAX_NESTING = 64

_GAP = re.compile(r"[\s\ufeff]*")  # files that were joined keep their byte-order marks
# Valid in JSON, but a terminal would obey them, a line reader would split on them, or UTF-8 has no form for them.
_UNSAFE = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class NotRowsError(InputError):
    """A file is sound, but holds something other than the rows that were asked for."""


@dataclass(frozen=True)
class Row:
    """One JSON object of a file, with its keys in lower case and its place for error messages."""

    fields: dict[str, Any]
    place: str

    def get(self, *names: str) -> Any:
        """The value under the first of these names that has one. A blank counts only if the others have none."""
        found = self._name(names)
        return None if found is None else self.fields[found]

    def text(self, *names: str, required: bool = False) -> str:
        """Like `get`, for a field that holds text. A number counts as text."""
        found = self._name(names)
        if found is None and required:
            raise self.error(f"no '{names[0]}' field (found: {self.names})")
        return "" if found is None else self._text(found, self.fields[found])

    def texts(self, *names: str) -> list[str]:
        """Like `text`, for a field that holds one text or a list of them. Blank ones are left out."""
        value = self.get(*names)
        found = (self._text(names[0], item) for item in (value if isinstance(value, list) else [value]))
        return [text for text in found if text.strip()]

    @property
    def names(self) -> str:
        return ", ".join(name for name, value in self.fields.items() if value is not None)[:200] or "none"

    def rows(self, name: str) -> list["Row"]:
        """The objects in the list under a name."""
        values = self.get(name) or []
        if not isinstance(values, list):
            raise self.error(f"'{name}' must be a list")
        return [_row(value, f"{self.place}, {name} item {n}") for n, value in enumerate(values, 1)]

    def check_format(self, newest: int) -> None:
        """Refuse a row that a later release wrote in a format that this one does not know."""
        if (found := self.get("format")) is not None and found not in range(1, newest + 1):
            raise self.error(
                f"format {found!r} is unknown to this release, which reads up to {newest}; upgrade prostep"
            )

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")

    def _name(self, names: Iterable[str]) -> str | None:
        present = (name for name in names if self.fields.get(name) is not None)
        return min(present, key=lambda name: self.fields[name] in ("", []), default=None)

    def _text(self, name: str, value: Any) -> str:
        if isinstance(value, dict | list):
            raise self.error(f"'{name}' must be text, not a {'list' if isinstance(value, list) else 'mapping'}")
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float):  # pandas writes 1902 as 1902.0 once its column has a gap
            return str(value).removesuffix(".0")
        return "" if value is None else str(value)


def read_text(path: Path) -> str:
    """A file's text, from UTF-8, UTF-16 or Windows-1252, with plain newlines."""
    from bs4.dammit import UnicodeDammit  # slow to import, and a cached index needs no file read

    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 2**20} MB a file; split it")
        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if "\0" in text:
        raise InputError(f"{path}: not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_rows(path: Path) -> Iterator[Row]:
    """The objects of a file that holds JSON Lines or a JSON array. NaN, as pandas writes a gap, is read as null."""
    text, decoder = read_text(path), json.JSONDecoder(parse_constant=lambda _: None)
    position, line = 0, 1
    while (gap := _GAP.match(text, position)) and (start := gap.end()) < len(text):
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
            _check_nesting(value)
        except json.JSONDecodeError as error:
            # A line that was cut short is noticed only on the next one.
            place = f"line {line}" if error.lineno == line else f"lines {line} to {error.lineno}"
            raise InputError(f"{path}, {place}: not valid JSON ({error.msg}: column {error.colno})") from error
        except RecursionError as error:
            raise InputError(f"{path}, line {line}: nested deeper than the limit of {MAX_NESTING} levels") from error
        except ValueError as error:
            raise InputError(f"{path}, line {line}: a number has too many digits") from error
        if isinstance(value, list):
            yield from (_row(item, f"{path}, item {n}") for n, item in enumerate(value, 1))
        else:
            yield _row(value, f"{path}, line {line}")
        line += text.count("\n", start, position)


def json_line(value: Any) -> bytes:
    text = _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
    return f"{text}\n".encode()


def writable(path: Path) -> Path:
    """Where an output goes, with its folder made. It is replaced by a move, which must spare links and devices."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file; choose another --out")
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def write_rows(path: Path, rows: Iterable[Any]) -> None:
    """Replace a JSON Lines file in one move."""
    write_bytes(path, map(json_line, rows))


def write_bytes(path: Path, parts: Iterable[bytes]) -> None:
    path = writable(path)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.writelines(parts)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_our_page(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="prostep">' in file.read(256)


def digest(*parts: Any) -> str:
    """A short, stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def cache_root() -> Path:
    return Path(os.environ.get("PROSTEP_CACHE") or user_cache_path("prostep"))


def cached(folder: Path, fill: Callable[[Path], None]) -> Path:
    """A folder that is filled once. It appears whole or not at all, and of several processes only one fills it."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if not folder.exists():
                partial = folder.with_name(f".{folder.name}.partial")
                shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
    return folder


def _check_nesting(value: Any, depth: int = 0) -> None:
    """The parser's own limit is too high: what it lets through could overflow the stack when it is written again."""
    if isinstance(value, dict | list):
        if depth == MAX_NESTING:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, depth + 1)


def _row(value: Any, place: str) -> Row:
    if not isinstance(value, dict):
        raise NotRowsError(f"{place}: expected a JSON object, found {type(value).__name__}")
    fields = {key.strip().lower(): item for key, item in value.items()}
    if len(fields) < len(value):  # of "Text" and "text", the exact name wins
        fields |= {key: item for key, item in value.items() if key in fields}
    return Row(fields, place)
