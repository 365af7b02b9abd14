"""Cut a passage into the parts that can be quoted as an answer: runs of sentences, whole lists and code, table rows."""

from collections.abc import Iterator, Sequence

from prostep.evidence.quotes import SENTENCE_CHARACTERS
from prostep.schema.steps import Passage
from prostep.text.markdown import Span, blocks
from prostep.text.sentences import piece_spans

EXTRACT_CHARACTERS = 600
BLOCK_CHARACTERS = 1500
"""A list or a block of code is quoted whole up to this size, since half a procedure is a wrong one."""


def extracts(text: str) -> list[str]:
    """Return each longest part of a text that fits in an answer, in the text's own words and layout."""
    found, run = [], list[Span]()
    for kind, start, end in blocks(text):
        if end - start <= (EXTRACT_CHARACTERS if kind == "table" else BLOCK_CHARACTERS) and kind != "paragraph":
            run.append((start, end))
        elif kind == "table":
            header, rule, *rows = text[start:end].splitlines()
            found += [*_runs(text, run), *(f"{header}\n{rule}\n{row}" for row in rows if len(row) <= BLOCK_CHARACTERS)]
            run = []
        else:
            run += [(start + left, start + right) for left, right in piece_spans(text[start:end], SENTENCE_CHARACTERS)]
    return [*found, *_runs(text, run)]


def source_of(extract: str, passages: Sequence[Passage]) -> Passage | None:
    """Return the first passage in which every line of a text stands, letter for letter."""
    lines = extract.splitlines()
    fits = len(extract) <= 2 * BLOCK_CHARACTERS
    return next((item for item in passages if fits and all(line in item.text for line in lines)), None)


def _runs(text: str, units: Sequence[Span]) -> Iterator[str]:
    """From each unit, as many as fit. A lead-in, which ends in a colon, is never parted from what it introduces."""
    done = 0
    for first, (start, _) in enumerate(units):
        last = max(first + 1, done)
        while last < len(units) and units[last][1] - start <= EXTRACT_CHARACTERS:
            last += 1
        leads_in = text[units[last - 1][1] - 1] == ":"
        if leads_in and last < len(units) and units[last][1] - start <= EXTRACT_CHARACTERS + BLOCK_CHARACTERS:
            last += 1
        if last > done:
            yield text[start : units[last - 1][1]]
            done = last
