"""Results as one page that needs nothing else, and a result as a notebook's cell."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from prostep.audit import outline
from prostep.errors import InputError
from prostep.files import is_our_page, write_bytes
from prostep.results import Result
from prostep.steps import Passage

_FOLDER = Path(__file__).parent / "templates"
_STYLE = "".join((_FOLDER / name).read_text(encoding="utf-8") for name in ("result.css", "page.css"))
_SCRIPT = (_FOLDER / "page.js").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Entry:
    result: Result
    run: str = ""
    """Which of an evaluation's runs gave it."""
    gold: Sequence[str] = ()
    right: bool = False


def check_free(path: Path) -> None:
    if path.is_file() and path.stat().st_size and not is_our_page(path):
        raise InputError(f"{path} exists, and is not a page that prostep wrote; choose another --out")


def write_page(path: Path, title: str, entries: Sequence[Entry], template: str = "page.html", **more: Any) -> None:
    """Its policy lets the browser run our own style and script, and load nothing."""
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


def cell(result: Result) -> str:
    """It has no script, so it also shows in a notebook that is not trusted."""
    return _TEMPLATES.get_template("cell.html").render(entry=Entry(result))


def _marked(passage: Passage, result: Result) -> list[str]:
    """A passage's text in parts, of which every second one is quoted as evidence."""
    evidence = (item for step in result.steps if step.verdict for item in step.verdict.evidence)
    quotes = sorted({item.quote for item in evidence if item.passage_id == passage.id and item.quote}, reverse=True)
    return re.split(f"({'|'.join(map(re.escape, quotes))})", passage.text) if quotes else [passage.text]


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals.update(outline=outline, marked=_marked)
