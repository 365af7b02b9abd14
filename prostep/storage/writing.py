"""Write files so that a kill leaves nothing half done."""

import json
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from prostep.errors import InputError

# Valid in JSON, but a terminal would obey them, a line reader would split on them, or UTF-8 has no form for them.
_UNSAFE = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def json_line(value: Any) -> bytes:
    text = _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
    return f"{text}\n".encode()


def writable(path: Path) -> Path:
    """Return where an output goes, with its folder made. It is replaced by a move, which must spare links."""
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
