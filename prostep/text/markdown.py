"""Find the blocks of a Markdown text, and the parts of it that are prose."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from markdown_it import MarkdownIt

Span = tuple[int, int]

_BLOCKS = MarkdownIt("commonmark").enable("table").disable(["inline", "reference", "html_block"])
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*+(?:["{\[\]]|[\d\s,.-]*+\]\s*\Z))')


def blocks(text: str, level: int = 0) -> Iterator[tuple[str, int, int]]:
    """Yield each block's kind, such as `paragraph` or `fence`, and where it starts and ends. Level 0 is outermost."""
    starts = _line_starts(text)
    for token in _BLOCKS.parse(text):
        if token.map and token.level == level:
            start = starts[token.map[0]]
            yield token.type.removesuffix("_open"), start, start + len(text[start : starts[token.map[1]]].rstrip())


def prose_spans(text: str) -> Iterator[Span]:
    """Yield where each paragraph, list item and row of a table's body starts and ends. Code and JSON have none."""
    if _JSON.match(text):
        return
    starts, in_body = _line_starts(text), False
    for token, following in pairwise(_BLOCKS.parse(text)):
        in_body = token.type == "tbody_open" or (in_body and token.type != "tbody_close")
        is_paragraph = token.type == "paragraph_open" and not _JSON.match(following.content)
        if token.map and (is_paragraph or (token.type == "tr_open" and in_body)):
            yield starts[token.map[0]], starts[token.map[1]]


def line_spans(text: str) -> Iterator[Span]:
    """Yield where each line starts and ends, without its line break."""
    return ((line.start(), line.start() + len(line[0].rstrip())) for line in _LINE.finditer(text) if line[0])


def _line_starts(text: str) -> list[int]:
    return [0, *accumulate(map(len, _LINE.findall(text)))]
