"""Find the parts of an answer that are prose, as against code, data, headings and a table's header."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from markdown_it import MarkdownIt

Span = tuple[int, int]

_BLOCKS = MarkdownIt("commonmark").enable("table").disable(["inline", "reference", "html_block"])
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*+(?:["{\[\]]|[\d\s,.-]*+\]\s*\Z))')


def prose_spans(text: str) -> Iterator[Span]:
    """Yield where each paragraph, list item and row of a table's body starts and ends."""
    if _JSON.match(text):
        return
    starts = [0, *accumulate(map(len, _LINE.findall(text)))]
    in_body = False
    for token, following in pairwise(_BLOCKS.parse(text)):
        in_body = token.type == "tbody_open" or (in_body and token.type != "tbody_close")
        is_paragraph = token.type == "paragraph_open" and not _JSON.match(following.content)
        if token.map and (is_paragraph or (token.type == "tr_open" and in_body)):
            yield starts[token.map[0]], starts[token.map[1]]
