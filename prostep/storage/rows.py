"""Read JSON files as rows, each of which knows its place for error messages."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from prostep.errors import InputError
from prostep.storage.text_files import MAX_ROW, open_text

MAX_NESTING = 64

_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
# Files that were joined keep their byte-order marks, and one that was copied from a chat keeps its fences.
_GAP = re.compile(r"(?:[\s\ufeff]+|```\w*)*+")


class NotRowsError(InputError):
    """A file is sound, but holds something other than the rows that were asked for."""


@dataclass(frozen=True)
class Row:
    """One JSON object of a file, with its keys in lower case and its place for error messages."""

    fields: dict[str, Any]
    place: str
    written: dict[str, Any] | None = field(default=None, compare=False, repr=False)
    """The same, with the keys as the file has them."""
    number: int | None = field(default=None, compare=False)
    """Of the row in its sheet, if it comes from one."""

    def get(self, *names: str) -> Any:
        """Return the value under the first of these names that has one. A blank counts only if the others have none."""
        found = self._name(names)
        return None if found is None else self.fields[found]

    def text(self, *names: str, required: bool = False) -> str:
        """Return a field that holds text, chosen as by `get`. A number counts as text."""
        found = self._name(names)
        if found is None and required:
            raise self.error(f"no '{names[0]}' field (found: {self.names})")
        return "" if found is None else self._text(found, self.fields[found])

    def texts(self, *names: str) -> list[str]:
        """Return a field that holds one text or a list of them. Blank ones are left out."""
        name, value = self._name(names) or "", self.get(*names)
        found = (self._text(name, item) for item in (value if isinstance(value, list) else [value]))
        return [text for text in found if text.strip()]

    @property
    def names(self) -> str:
        return ", ".join(name for name, value in self.fields.items() if value is not None)[:200] or "none"

    def rows(self, name: str) -> list["Row"]:
        """Return the objects in the list under a name."""
        values = self.get(name) or []
        if not isinstance(values, list):
            raise self.error(f"'{name}' must be a list")
        return [row_of(value, f"{self.place}, {name} item {n}") for n, value in enumerate(values, 1)]

    def check_format(self, newest: int) -> None:
        """Refuse a row that a later release wrote in a format that this one does not know."""
        found = self.get("format")
        if found not in (None, "") and str(found).removesuffix(".0") not in map(str, range(1, newest + 1)):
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


def read_rows(path: Path, encoding: str | None = None) -> Iterator[Row]:
    """Yield the objects of a JSON Lines file or a JSON array. NaN, as pandas writes a gap, is read as null."""
    with open_text(path, encoding) as file:
        window = _Window(file, path)
        while window.peek():
            if not window.take("["):
                yield window.row()
                continue
            for number in count(1):
                if window.take("]"):
                    break
                yield window.row(f", item {number}")
                if not window.take(",") and window.peek() != "]":
                    raise InputError(f"{window.place}: not valid JSON (expected ',' or ']' after item {number})")


class _Window:
    """The part of a JSON file that is in memory. It holds the longest row allowed, so no longer one is ever read."""

    _DECODER = json.JSONDecoder(parse_constant=lambda _: None)

    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path, self._text, self._ended = file, path, "", False
        self._at, self._line, self._line_start = 0, 1, 0

    @property
    def place(self) -> str:
        return f"{self._path}, line {self._line}"

    def peek(self) -> str:
        """Return the next character that is not a gap, or nothing at the end."""
        while True:
            if not self._ended and len(self._text) - self._at <= MAX_ROW:
                more = self._file.read(MAX_ROW + 1)
                self._text, self._ended = self._text[self._at :] + more, len(more) <= MAX_ROW
                self._at, self._line_start = 0, self._line_start - self._at
            if not (gap := _GAP.match(self._text, self._at)) or not gap[0]:
                return self._text[self._at : self._at + 1]
            self._move(gap.end())

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self._move(self._at + 1)
        return found

    def row(self, item: str = "") -> Row:
        place = self.place + item
        try:
            value, end = self._DECODER.raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            end = len(self._text) if error.msg.startswith("Unterminated") else error.pos
            if end - self._at < MAX_ROW - 16:  # else it is the window's edge that cut a token short
                raise self._invalid(error) from error
        except RecursionError as error:
            raise InputError(f"{place}: {_TOO_DEEP}") from error
        except ValueError as error:
            raise InputError(f"{place}: a number has too many digits") from error
        else:
            if end - self._at <= MAX_ROW:
                self._move(end)
                return row_of(value, place)
        raise InputError(f"{place}: longer than the limit of {MAX_ROW:,} characters a row")

    def _invalid(self, error: json.JSONDecodeError) -> InputError:
        """Return the error with its lines. A line that was cut short is noticed only on the next one."""
        first = self._line
        self._move(error.pos)
        lines = f"line {first}" if self._line == first else f"lines {first} to {self._line}"
        return InputError(
            f"{self._path}, {lines}: not valid JSON ({error.msg}: column {self._at - self._line_start + 1})"
        )

    def _move(self, to: int) -> None:
        if breaks := self._text.count("\n", self._at, to):
            self._line, self._line_start = self._line + breaks, self._text.rindex("\n", self._at, to) + 1
        self._at = to


def _is_too_deep(value: Any, depth: int = 0) -> bool:
    """Return whether a value could overflow the stack when it is written again, which the parser allows."""
    items = value.values() if isinstance(value, dict) else value
    return depth == MAX_NESTING or any(_is_too_deep(item, depth + 1) for item in items if isinstance(item, dict | list))


def field_name(key: str) -> str:
    """Return a key as a field's name: `golden_answers` for "Golden Answers"."""
    return "_".join(key.lower().split())


def row_of(value: Any, place: str, number: int | None = None) -> Row:
    if isinstance(value, dict | list) and _is_too_deep(value):
        raise InputError(f"{place}: {_TOO_DEEP}")
    if not isinstance(value, dict):
        raise NotRowsError(f"{place}: expected a JSON object, found {type(value).__name__}")
    fields = {field_name(key): item for key, item in value.items()}
    if len(fields) < len(value):  # of "Text" and "text", the exact name wins
        fields |= {key: item for key, item in value.items() if key in fields}
    return Row(fields, place, value, number)
