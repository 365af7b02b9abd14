"""Render a result as HTML, for a notebook's cell and for the pages that embed it."""

from __future__ import annotations

import re
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from prostep.results import markdown, outline, references
from prostep.results.support import Support, cited_sentence, supports
from prostep.schema.steps import Passage, Step
from prostep.text.sentences import sentences

if TYPE_CHECKING:
    from prostep.results.result import Result

_STATEMENT_CHARACTERS = 600
_CITATION = Markup('<a class="cite" href="#{}" title="{}">{}</a>')
_LINK = Markup('<a href="#{}"><bdi>{}</bdi></a>')
_LAID_OUT = re.compile(r"^(?: {0,8}(?:```|~~~|\|)|(?: {4}|\t)\S)", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    """A result to render, with its gold answers if it comes from an evaluation."""

    result: Result
    run: str = ""
    """Which of an evaluation's runs gave it."""
    gold: Sequence[str] = ()
    """It is empty for a question that the documents do not cover."""
    right: bool | None = None
    """It is None if the result was not scored."""


class Piece(NamedTuple):
    """A stretch of a passage's text, with an id if a link leads to it."""

    text: str
    id: str
    quoted: bool


class View:
    """What the templates show of one result, with the links from its texts to its passages' sentences.

    Every id is `anchor` followed by numbers, so no text of a user's is ever part of an id or an address.
    """

    def __init__(self, entry: Entry, anchor: str) -> None:
        self.entry, self.result, self.anchor = entry, entry.result, anchor
        result = entry.result
        self._titles = outline.titles(result)
        self._passages = {passage.id: passage for passage in (*result.sources, *result.passages)}
        self._numbers = {id: number for number, id in enumerate(self._passages, 1)}
        self._supports = {id(step): supports(step, result) for step in (*result.steps, *result.tree)}
        self._path = [support for step in result.steps for support in self._supports[id(step)]]
        # For each passage, the stretches that links lead to, and whether each is evidence on the winning path.
        self._targets: dict[str, dict[tuple[int, int], bool]] = defaultdict(dict)
        for step in (*result.tree, *result.steps):
            on_path = any(step is taken for taken in result.steps)
            for item in (item for support in self._supports[id(step)] for item in support.quotes):
                if span := self._span(item.passage_id, item.quote):
                    self._targets[item.passage_id][span] = on_path
        self.reply = markdown.render(result.text, list(self._citations()))

    def supports(self, step: Step) -> list[Support]:
        """Return a step's claims, each with the quotes that are shown for it."""
        return self._supports[id(step)]

    def address(self, passage_id: str, quote: str = "") -> str:
        """Return the id of a quote within its passage, or else of the passage."""
        span = self._span(passage_id, quote)
        return f"{self.anchor}-p{self._numbers[passage_id]}" + (f"-{span[0]}" if span else "")

    def link(self, passage_id: str, quote: str = "") -> str:
        """Return a passage's title as a link to it. An id that names no passage stays plain text."""
        if passage_id not in self._passages:
            return passage_id
        return _LINK.format(self.address(passage_id, quote), self._titles[passage_id])

    def source_link(self, passage: Passage) -> str:
        """Return a link to the last words that the winning path quotes from a source."""
        quotes = [item.quote for support in self._path for item in support.quotes if item.passage_id == passage.id]
        return self.link(passage.id, quotes[-1] if quotes else "")

    def linked(self, text: str, step: Step | None) -> Markup:
        """Return a reason, a thought or a warning, with a linked title wherever it names a passage."""
        parts = references.resolved(text, step, self.result)
        return Markup().join(part if isinstance(part, str) else self.link(part.id) for part in parts)

    def title(self, passage: Passage) -> str:
        """Return a passage's display name."""
        return self._titles[passage.id]

    def pieces(self, passage: Passage) -> Iterator[Piece]:
        """Yield a passage's text, cut wherever a quote or a cited sentence starts or ends. They may overlap."""
        targets, address = self._targets[passage.id], self.address(passage.id)
        starts = {start for start, _ in targets}
        for start, end in pairwise(sorted({0, len(passage.text), *(edge for span in targets for edge in span)})):
            quoted = any(is_quote and first <= start < last for (first, last), is_quote in targets.items())
            yield Piece(passage.text[start:end], f"{address}-{start}" if start in starts else "", quoted)

    def _citations(self) -> Iterator[markdown.Insert]:
        text, done, statement = self.result.text, 0, ""
        for start, end, passage in references.markers(self.result):
            before = text[max(done, start - _STATEMENT_CHARACTERS) : start]
            statement, done = next(reversed(sentences(before)), statement), end  # [1][2] share their statement
            sentence = cited_sentence(statement, passage, self._path)
            if span := self._span(passage.id, sentence):
                self._targets[passage.id].setdefault(span, False)
            hint = ": ".join(filter(None, [self.title(passage), sentence[:_STATEMENT_CHARACTERS]]))
            html = _CITATION.format(self.address(passage.id, sentence), hint, text[start:end])
            yield markdown.Insert(start, end, html)

    def _span(self, passage_id: str, quote: str) -> tuple[int, int] | None:
        start = self._passages[passage_id].text.find(quote) if quote and passage_id in self._passages else -1
        return (start, start + len(quote)) if start >= 0 else None


def cell(result: Result) -> str:
    """Return a result's HTML for a notebook. It has no script, so it also shows in a notebook that is not trusted."""
    # All of a notebook's cells share one document, and two may show the same result.
    return TEMPLATES.get_template("cell.html").render(view=View(Entry(result), f"prostep-{secrets.token_hex(4)}"))


TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.globals.update(outline=outline, warned_step=references.warned_step)
TEMPLATES.filters["markdown"] = markdown.render
TEMPLATES.tests["laid_out"] = lambda text: bool(_LAID_OUT.search(text))
