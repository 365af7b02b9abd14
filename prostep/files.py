"""Reading the files that people give us, and writing ours so that a kill leaves nothing half done."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from prostep.errors import InputError

MAX_FILE_BYTES = 2**30


@dataclass(frozen=True)
class Row:
    """One JSON object of a file, with its keys in lower case and its place for error messages."""

    fields: dict[str, Any]
    place: str

    def get(self, *names: str) -> Any:
        """The value under the first of these names that has one."""
        return next((self.fields[name] for name in names if self.fields.get(name) is not None), None)

    def text(self, *names: str, required: bool = False) -> str:
        """Like `get`, for a field that holds text. A number counts as text."""
        value = self.get(*names)
        if value is None and required:
            raise self.error(f"no '{names[0]}' field (found: {', '.join(self.fields) or 'none'})")
        if isinstance(value, dict | list):
            raise self.error(f"'{names[0]}' must be text, not a {'list' if isinstance(value, list) else 'mapping'}")
        return "" if value is None else str(value)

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
    """The objects of a file that holds JSON Lines or a JSON array."""
    text, decoder = read_text(path), json.JSONDecoder()
    position, line = 0, 1
    while True:
        start = json.decoder.WHITESPACE.match(text, position).end()  # type: ignore[attr-defined]
        line += text.count("\n", position, start)
        if start == len(text):
            return
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path}, line {line}: JSON nested too deeply, or a number too long") from error
        if isinstance(value, list):
            yield from (_row(item, f"{path}, item {n}") for n, item in enumerate(value, 1))
        else:
            yield _row(value, f"{path}, line {line}")
        line += text.count("\n", start, position)


def json_line(value: Any) -> bytes:
    # A lone surrogate has no UTF-8 form; `backslashreplace` writes the JSON escape that it was read from.
    return (json.dumps(value, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def write_rows(path: Path, rows: Iterable[Any]) -> None:
    """Replace a JSON Lines file in one move."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.writelines(map(json_line, rows))
    partial.replace(path)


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


def _row(value: Any, place: str) -> Row:
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected a JSON object, found {type(value).__name__}")
    return Row({key.strip().lower(): item for key, item in value.items()}, place)
