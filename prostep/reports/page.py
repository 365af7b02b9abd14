"""Write results, or an evaluation's report, as one self-contained HTML page."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader

from prostep.errors import InputError
from prostep.evaluation.metrics import METRICS
from prostep.evaluation.summary import Summary
from prostep.reports.conclusions import comparisons
from prostep.reports.plots import plots
from prostep.results.html import TEMPLATES, Entry, View
from prostep.storage.writing import is_our_page, write_bytes
from prostep.text.words import normalize

_LOADER = ChoiceLoader([PackageLoader("prostep.reports"), PackageLoader("prostep.results")])
_TEMPLATES = TEMPLATES.overlay(loader=_LOADER)
_STYLE = "".join(_LOADER.get_source(_TEMPLATES, name)[0] for name in ("result.css", "page.css"))
_SCRIPT = _LOADER.get_source(_TEMPLATES, "page.js")[0]


def check_free(path: Path) -> None:
    """Raise `InputError` if writing a page here would overwrite a file that prostep did not write."""
    if path.is_file() and path.stat().st_size and not is_our_page(path):
        raise InputError(f"{path} exists, and is not a page that prostep wrote; choose another --out")


def write_page(path: Path, title: str, entries: Sequence[Entry]) -> None:
    """Write a page with one card for each result."""
    _write(path, "page.html", title, [[entry] for entry in entries])


def write_report(path: Path, title: str, summary: Summary, entries: Sequence[Entry]) -> None:
    """Write an evaluation's report, with one card for each question. `entries` holds one whole run after another."""
    count = len(entries) // len(summary.runs)
    _write(
        path,
        "report.html",
        title,
        [entries[number::count] for number in range(count)],
        table=summary.table(),
        metrics={metric.title: metric for metric in METRICS[summary.kind]},
        comparisons=comparisons(summary),
        gate=summary.gate(),
        plots=plots(summary),
    )


def _write(path: Path, template: str, title: str, rows: Sequence[Sequence[Entry]], **more: Any) -> None:
    """Write a page. Its content security policy allows only our own style and script, and loads nothing."""
    outcomes = [_outcomes(row) for row in rows]
    sources = f"style-src {_hash(_STYLE)}; script-src {_hash(_SCRIPT)}"
    parts = _TEMPLATES.get_template(template).generate(
        title=title,
        cards=zip(_views(rows), outcomes, strict=True),
        statuses=Counter(status for row in rows for status in {entry.result.status: 1 for entry in row}).most_common(),
        outcomes=Counter(outcome for found in outcomes for outcome in found),
        run_names=[entry.run for entry in rows[0]] if rows else [],
        style=_STYLE,
        script=_SCRIPT,
        policy=f"default-src 'none'; base-uri 'none'; form-action 'none'; {sources}",
        **more,
    )
    write_bytes(path, (part.encode(errors="backslashreplace") for part in parts))


def _views(rows: Sequence[Sequence[Entry]]) -> Iterator[list[View]]:
    """Yield each card's views only as it is written, so that a long page is never all in memory."""
    for number, row in enumerate(rows, 1):
        yield [View(entry, f"r{number}-{place}") for place, entry in enumerate(row, 1)]


def _outcomes(row: Sequence[Entry]) -> list[str]:
    """Return the values of the outcome filter that one question's results match."""
    marks = {entry.right for entry in row}
    answers = {(normalize(entry.result.best_guess or ""), entry.result.answer is None) for entry in row}
    split = marks >= {True, False}
    found = {"wrong": False in marks, "right": True in marks, "split": split, "differ": split or len(answers) > 1}
    return [name for name, holds in found.items() if holds]


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
