"""Split a text into sentences, and pick the ones nearest to a query."""

import re
from collections.abc import Iterator

from prostep.text.words import terms

_NAME = re.compile(r"[^\W_]+")
_BREAK = re.compile(r"(?:(?<=[.!?])|(?<=[.!?][\"”')]))[ \t]+(?=[^\sa-z])|(?<=[。！？])|(?<!\s)\s*\n\s*")
_ABBREVIATION = re.compile(r"(?:\b[A-Z]|\b(?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|Mt|No|Inc|Ltd|Co|Bros|vs|ca?|b|d)|^\d+)\.$")
_REPLIES_NO = re.compile(r"No\.\s++(?!\d)")
_OWN_LINE = re.compile(r"\s*(?:[-*•+>|#]|\d+[.)] |\w[\w ]{0,24}: |[^\n]{0,400} → )")
_WRAPPED_AT = 40
"""Characters. A shorter line was ended on purpose."""


def sentences(text: str) -> list[str]:
    """A text's sentences and lines, each an exact quote of it."""
    return [text[start:end] for start, end in sentence_spans(text)]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each sentence or line starts and ends, without the space around it."""
    start = 0
    for gap in _BREAK.finditer(text):
        abbreviated = bool(_ABBREVIATION.search(text[max(start, gap.start() - 8) : gap.start()]))
        if gap.start() - start == len("No.") and _REPLIES_NO.match(text, start):
            abbreviated = False
        if not (_wraps(text, gap, abbreviated) if "\n" in gap[0] else abbreviated):
            yield from _trimmed(text, start, gap.start())
            start = gap.end()
    yield from _trimmed(text, start, len(text))


def _trimmed(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    if part := text[start:end].lstrip():
        yield end - len(part), end - len(part) + len(part.rstrip())


def _wraps(text: str, gap: re.Match[str], abbreviated: bool) -> bool:
    """Whether a newline only wraps prose: a full line stops in mid-sentence, and the next is no item of its own."""
    line = text[text.rfind("\n", 0, gap.start()) + 1 : gap.start()]
    unfinished = abbreviated or not line.rstrip("\"”')").endswith(tuple(".!?:|。！？"))
    full = len(line) >= _WRAPPED_AT and not line.startswith("#") and " → " not in line
    return full and unfinished and gap[0].count("\n") == 1 and not _OWN_LINE.match(text, gap.end())


def pieces(text: str, limit: int) -> Iterator[str]:
    """A text's sentences, with any that is longer than `limit` characters cut at spaces."""
    return (text[start:end] for start, end in piece_spans(text, limit))


def piece_spans(text: str, limit: int) -> Iterator[tuple[int, int]]:
    """Yield where each of a text's `pieces` starts and ends."""
    for start, end in sentence_spans(text):
        if end - start <= limit:
            yield start, end
        else:
            piece = re.compile(rf"\S.{{0,{limit - 1}}}(?=\s|$)|\S{{1,{limit}}}", re.DOTALL)
            yield from (match.span() for match in piece.finditer(text, start, end))


def excerpt(text: str, about: str, limit: int, *, keep_lines: bool = False) -> str:
    """At most `limit` characters of a text: the sentences nearest to `about`, in their order.

    The opening sentence is favoured, since it says what the rest is about, and so is the sentence after a match,
    since it may go on with a pronoun or take the match back. With `keep_lines`, what began a line still does, with
    its indentation.
    """
    if len(text) <= limit:
        return text
    parts, done = [], 0
    for start, end in piece_spans(text, max(limit // 2, min(limit, 400), 2)):
        _, newline, indent = text[done:start].rpartition("\n")
        parts.append((newline + indent if keep_lines and newline else " ") + text[start:end])
        done = end
    matches = [len(terms(about) & terms(part[1:])) for part in parts]
    worth = [match + (0.4 * matches[n - 1] if n else 1.5) for n, match in enumerate(matches)]
    kept, room = [], limit + 1
    for n in sorted(range(len(parts)), key=lambda n: -worth[n]):
        if len(parts[n]) <= room:
            kept.append(n)
            room -= len(parts[n])
    return "".join(parts[n] for n in sorted(kept))[1:]


def names(text: str) -> list[str]:
    """The numbers, and the words with a capital that do not just open a sentence."""
    found = [word for part in sentences(text) for n, word in enumerate(_NAME.findall(part)) if n or not word.istitle()]
    return [word for word in found if not word.islower() and terms(word) and word != "I"]
