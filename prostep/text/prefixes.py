"""Find how much of a text that is still being written could be shown by itself."""

import re

from prostep.text.markdown import prose_spans
from prostep.text.sentences import sentence_spans

_FULL_STOP = re.compile(r"[.!?。！？][*_\"”')]*\Z")


def finished_prefix(text: str) -> str:
    """Return a text up to its last sentence or list item that is followed by more.

    It never ends in a table, code, JSON or bold text, or on a heading or a lead-in. Those wait for what follows them.
    """
    written, finished = len(text.rstrip()), 0
    for offset, limit in prose_spans(text):
        block = text[offset:limit]
        for start, end in sentence_spans(block) if "|" not in block else ():
            sentence = block[start:end]
            ends_block = not block[end:].strip() and not sentence.rstrip("*_").endswith(":")
            is_whole = (ends_block or _FULL_STOP.search(sentence)) and any(map(str.isalpha, sentence))
            is_open = block.count("`", 0, end) % 2 or block.count("**", 0, end) % 2
            if is_whole and not is_open and offset + end < written:
                finished = offset + end
    return text[:finished]


def continues(text: str, prefix: str) -> bool:
    """Return whether a text starts with a prefix that it leaves whole, as "It is 5.5" does not leave "It is 5."."""
    if not prefix or not text.startswith(prefix):
        return not prefix
    return not text[len(prefix) :][:1].strip() or prefix.endswith(("。", "！", "？"))
