"""Render a result as HTML, for a notebook's cell and for the pages that embed it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from prostep.results import outline
from prostep.schema.steps import Passage

if TYPE_CHECKING:
    from prostep.results.result import Result


@dataclass(frozen=True)
class Entry:
    """A result to render, with its gold answers if it comes from an evaluation."""

    result: Result
    run: str = ""
    """Which of an evaluation's runs gave it."""
    gold: Sequence[str] = ()
    right: bool = False


def cell(result: Result) -> str:
    """Return a result's HTML for a notebook. It has no script, so it also shows in a notebook that is not trusted."""
    return TEMPLATES.get_template("cell.html").render(entry=Entry(result))


def _marked(passage: Passage, result: Result) -> list[str]:
    """Split a passage's text into parts, of which every second one is quoted as evidence."""
    evidence = (item for step in result.steps if step.verdict for item in step.verdict.evidence)
    quotes = sorted({item.quote for item in evidence if item.passage_id == passage.id and item.quote}, reverse=True)
    return re.split(f"({'|'.join(map(re.escape, quotes))})", passage.text) if quotes else [passage.text]


TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.globals.update(outline=outline, marked=_marked)
