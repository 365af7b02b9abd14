"""Append a person's marks to a labels file, so that a failed write loses only that one mark."""

import json
import logging
import os
import re
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from prostep.formats.labels import FORMAT
from prostep.storage.writing import json_line

_LOG = logging.getLogger("prostep")
_OPENING = f'{{"format": {FORMAT}, "label": "'.encode()
_CLOSINGS = ("}]}", "]}}")
_CUT_TOKEN = re.compile(r"[\w.+\\-]*")


def add_mark(path: Path, row: dict[str, Any]) -> None:
    """Append a mark, and sync it to the disk. If this raises, it leaves no partial line for other readers."""
    drop_torn_mark(path)
    try:
        with path.open("ab") as file:
            gap = b"\n" if _open_line(path) else b""  # an editor may have left the last line open
            file.write(gap + json_line(row))
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        with suppress(OSError):  # the first error is the cause, and the next run tries this again
            drop_torn_mark(path)
        raise


def drop_torn_mark(path: Path) -> None:
    """Cut off a last line that is a partly written mark. Other damage is left, since it may hold a person's work."""
    line = _open_line(path)
    if line and _is_torn(line):
        os.truncate(path, path.stat().st_size - len(line))
        _LOG.warning("%s: the last mark was not written in full, so its step will be asked again", path)


def _open_line(path: Path) -> bytes:
    """Return what follows the file's last newline."""
    if not path.exists():
        return b""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        if file.read(1) in (b"", b"\n"):
            return b""
        file.seek(0)
        return deque(file, maxlen=1)[0]


def _is_torn(line: bytes) -> bool:
    """Return whether a line is a mark that was cut short. An edited line, by contrast, is invalid before its end."""
    if not line.startswith(_OPENING[: len(line)]):
        return False
    text = line.decode(errors="ignore")
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated"):
            return not text.rstrip().endswith(_CLOSINGS)  # else it is whole, and has lost its last quote
        return error.msg != "Extra data" and bool(_CUT_TOKEN.fullmatch(text, error.pos))
    except (RecursionError, ValueError):  # the file's reader names these faults
        return False
    return False
