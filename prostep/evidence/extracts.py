"""Cut a passage into the parts that can be quoted as an answer: runs of sentences, whole lists and code, table rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prostep.schema.steps import Passage
from prostep.text.markdown import blocks, line_spans
from prostep.text.sentences import piece_spans
from prostep.text.words import terms

EXTRACT_CHARACTERS = 600
BLOCK_CHARACTERS = 1500
"""A list, a block of code or a sentence is quoted whole up to this size, since half a procedure is a wrong one."""
LONGEST = EXTRACT_CHARACTERS + BLOCK_CHARACTERS
"""Characters in a block and what leads in to it. No extract has more."""


class _Unit(NamedTuple):
    """Text that is never cut. Its kind is a block's, or `sentence`, or a long table's `header` or `row`."""

    kind: str
    start: int
    end: int
    in_long_list: bool = False
    introduction: str = ""
    """What introduces that list, unless the unit begins with it."""


def extracts(passage: Passage) -> list[str]:
    """Return each longest part of a passage that fits in an answer, in the passage's own words and layout.

    None crosses into another section, or starts just after a lead-in. A long table's row comes under its header,
    and a long list's items under its lead-in, which may be "Never do these:".
    """
    text, found, run, header = _body(passage), list[str](), list[_Unit](), ""
    for unit in _with_lead_ins(text):
        if unit.kind in ("heading", "header"):
            found += _runs(text, run)
            run = []
        if unit.kind == "header":
            header = text[unit.start : unit.end]
        elif unit.kind == "row":
            found.append(f"{header}\n{text[unit.start : unit.end]}")
        else:
            run.append(unit)
    return [item for item in (*found, *_runs(text, run)) if len(item) <= LONGEST and terms(item)]


def source_of(text: str, passages: Sequence[Passage]) -> Passage | None:
    """Return the first passage of which a text is one of the `extracts`.

    Standing in a passage is not enough: "press the button" stands in "Never press the button".
    """
    last_line = text.rpartition("\n")[2]
    return next((item for item in passages if last_line in item.text and text in extracts(item)), None)


def _body(passage: Passage) -> str:
    """Return a passage's text without the lines of metadata that LlamaIndex puts first, such as a file's path."""
    text = passage.text
    for key, value in passage.metadata.items():
        text = text.removeprefix(f"{key}: {value}\n")
    return text if passage.text == text or text.startswith("\n") else passage.text


def _with_lead_ins(text: str) -> Iterator[_Unit]:
    """Yield the units, with a heading, a question or a sentence that ends in a colon joined to what follows it."""
    lead: _Unit | None = None
    last, introduction = "", None
    for unit in _units(text):
        own, opens_section = unit, unit.kind == "heading" and last != "heading"
        repeated = introduction = introduction if own.in_long_list else None
        if own.in_long_list and repeated is None:
            introduction = text[lead.start : lead.end] if lead else ""
        if lead and not opens_section and unit.end - lead.start <= LONGEST:
            unit = _Unit("header" if unit.kind == "header" else lead.kind, lead.start, unit.end)
        elif lead:
            yield from _if_complete(text, lead, last)
        leads_in = own.kind == "heading" or (own.kind == "sentence" and text[own.end - 1] in ":?")
        lead, last = unit if leads_in else None, own.kind
        if not leads_in:
            yield unit._replace(introduction=repeated or "")
    if lead:
        yield from _if_complete(text, lead, last)


def _if_complete(text: str, lead: _Unit, last_kind: str) -> Iterator[_Unit]:
    """Yield a lead-in that nothing follows only if it is a question. A bare heading matches well and says nothing."""
    if last_kind == "sentence" and text[lead.end - 1] == "?":
        yield lead


def _units(text: str, offset: int = 0, level: int = 0) -> Iterator[_Unit]:
    for kind, start, end in blocks(text, level):
        block, at = text[start:end], offset + start
        if kind != "paragraph" and len(block) <= (EXTRACT_CHARACTERS if kind == "table" else BLOCK_CHARACTERS):
            yield _Unit(kind, at, at + len(block))
        elif kind == "table":
            _, (_, last), *rows = line_spans(block)
            yield _Unit("header", at, at + last)
            yield from (_Unit("row", at + left, at + right) for left, right in rows)
        elif kind.endswith("_list"):
            yield from (unit._replace(in_long_list=True) for unit in _units(block, at, level=1))
        else:
            yield from (
                _Unit("sentence", at + left, at + right) for left, right in piece_spans(block, BLOCK_CHARACTERS)
            )


def _runs(text: str, units: Sequence[_Unit]) -> Iterator[str]:
    """Yield from each unit as many as fit, unless an earlier run holds them all."""
    done = 0
    for first, unit in enumerate(units):
        last = max(first + 1, done)
        while last < len(units) and units[last].end - unit.start <= EXTRACT_CHARACTERS:
            last += 1
        if last > done:
            run = text[unit.start : units[last - 1].end]
            yield f"{unit.introduction}\n\n{run}" if unit.introduction else run
            done = last
