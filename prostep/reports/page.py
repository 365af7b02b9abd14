"""Write results as one self-contained HTML page."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader

from prostep.errors import InputError
from prostep.results.html import TEMPLATES, Entry
from prostep.storage.writing import is_our_page, write_bytes

_LOADER = ChoiceLoader([PackageLoader("prostep.reports"), PackageLoader("prostep.results")])
_TEMPLATES = TEMPLATES.overlay(loader=_LOADER)
_STYLE = "".join(_LOADER.get_source(_TEMPLATES, name)[0] for name in ("result.css", "page.css"))
_SCRIPT = _LOADER.get_source(_TEMPLATES, "page.js")[0]


def check_free(path: Path) -> None:
    """Raise `InputError` if writing a page here would overwrite a file that prostep did not write."""
    if path.is_file() and path.stat().st_size and not is_our_page(path):
        raise InputError(f"{path} exists, and is not a page that prostep wrote; choose another --out")


def write_page(path: Path, title: str, entries: Sequence[Entry], template: str = "page.html", **more: Any) -> None:
    """Write the page. Its content security policy allows only our own style and script, and loads nothing."""
    parts = _TEMPLATES.get_template(template).generate(
        title=title,
        entries=entries,
        statuses=Counter(entry.result.status for entry in entries).most_common(),
        run_names=list(dict.fromkeys(entry.run for entry in entries)),
        style=_STYLE,
        script=_SCRIPT,
        policy=f"default-src 'none'; base-uri 'none'; style-src {_hash(_STYLE)}; script-src {_hash(_SCRIPT)}",
        **more,
    )
    write_bytes(path, (part.encode(errors="backslashreplace") for part in parts))


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
