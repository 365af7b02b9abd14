"""Cut a document into passages that each make sense alone, and title them with their heading path."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from prostep.retrieval.readers.blocks import TERM_CHARACTERS, Block, Document, Element, Heading, Location, under
from prostep.text.sentences import pieces, sentences

PASSAGE_CHARACTERS = 800
TITLE_CHARACTERS = 120
"""As much of a title as the small models read."""

_LEAST_ROOM = 200
"""A head that leaves less than this for the text is given once, and not in every part."""
_NUMBER = re.compile(r"(?:(?:Chapter|Appendix|Section)\s+)?((?:\d{1,3}|[A-Z])(?:\.\d{1,3})*)\.?\s+(?=\S)")
_SURE_NUMBER = re.compile(r"(?:(?:\d+|[A-Z])(?:\.\d+)+\.|(?:Chapter|Appendix)\s+(?:\d+|[A-Z])[.:]?)\s+(?=\w)")
_RELEASE_DATE = re.compile(r"[-–—] |\([^)]*\)$|\d{4}-\d\d")
_CAPTION = re.compile(r"(?:Table|Listing|Example) \d[\d.-]*[.:] ")
_TITLE_SEPARATOR = re.compile(r"\s+[-–—|·»]\s+")
_CONTENTS = re.compile(
    r"(?:table of )?contents|list of .*|navigation|on this page|see also|.*\bindex(?:es)?(?: of .*)?", re.IGNORECASE
)


class Chunk(NamedTuple):
    title: str
    text: str
    location: Location


def chunks(document: Document, name: str) -> Iterator[Chunk]:
    """Yield a document's passages. `name` is the top of the heading path if the document has no title."""
    elements = _unnumbered(document.elements)
    top = _top(document.title, elements)
    firsts = [item.text for item in document.elements if isinstance(item, Heading) and item.level == 1]
    # A lone heading of level 1 is the title. Several, or a first of a count, are sections under the title.
    are_sections = len(firsts) > 1 or any(first.startswith("1. ") for first in firsts)
    path = {0 if top and are_sections else 1: top or name}
    location: Location = {}
    blocks: list[Block] = []
    empty: Heading | None = None
    for element in (*elements, Heading(0, "")):
        if isinstance(element, Block):
            blocks += [element] if element.text != top or len(elements) == 1 else []
            empty = None
            continue
        title = _title(path.values())
        yield from (Chunk(title, text, location) for text in pack(blocks))
        blocks = []
        if isinstance(element, Heading):
            # A heading with nothing under it would be in no passage's title, so it is a passage itself.
            if empty and element.level <= empty.level and not _CONTENTS.fullmatch(empty.text):
                yield Chunk(title, empty.text, empty.location)
            path = {level: text for level, text in path.items() if level < element.level}
            path[element.level], empty = element.text, element
        location = element.location


def pack(blocks: Sequence[Block], limit: int = PASSAGE_CHARACTERS) -> Iterator[str]:
    """Yield texts of at most `limit` characters, each with as many whole blocks as fit."""
    text = ""
    for block in _introduced(blocks, limit):
        for number, part in enumerate(_parts(block, limit)):
            if text and (number or len(text) + len(block.gap) + len(part) > limit):
                yield text
                text = ""
            text = text + block.gap + part if text else part
    if text:
        yield text


def split(text: str, limit: int = PASSAGE_CHARACTERS) -> Iterator[str]:
    """Yield exact stretches of a text, each of whole sentences and at most `limit` characters."""
    start = end = 0
    for piece in pieces(text, limit):
        at = text.index(piece, end)
        if at + len(piece) - start > limit and end > start:
            yield text[start:end].strip()
            start = at
        end = at + len(piece)
    if end > start:
        yield text[start:end].strip()


def _parts(block: Block, limit: int) -> Iterator[str]:
    room = limit - len(block.head) - len(block.foot)
    if len(block.text) <= limit:
        yield from [block.text] if block.text.strip() else []
    elif not block.children:
        yield from split(block.text, limit)
    elif room < _LEAST_ROOM:
        yield from pack([Block(block.head.strip()), *block.children, Block(block.foot.strip())], limit)
    else:
        yield from (block.head + part + block.foot for part in pack(block.children, room))


def _introduced(blocks: Sequence[Block], limit: int) -> Iterator[Block]:
    """Keep a caption or a lead-in with the list, table or code that it introduces, and with each part."""
    taken = False
    for block, following in pairwise((*blocks, Block(""))):
        if taken:
            taken = False
            continue
        if block.kind != "prose" or not _introduces(block, following):
            yield block
            continue
        fits = len(block.text) + len(following.gap) + len(following.text) <= limit
        lead = block.text if fits or _CAPTION.match(block.text) else sentences(block.text)[-1]
        rest, both = block.text.removesuffix(lead), under(lead + following.gap, [following])
        splits_code = following.kind == "code" and len(following.text) <= limit < len(both.text)
        if taken := fits or (len(lead) <= TERM_CHARACTERS and not splits_code):
            yield replace(block, text=rest.rstrip(), children=())
            yield replace(both, gap=rest[len(rest.rstrip()) :] or block.gap)
        else:
            yield block


def _introduces(block: Block, following: Block) -> bool:
    if following.kind == "code" and block.text[-1:].isalpha():  # "To build it, run"
        return True
    return following.kind not in ("prose", "label") and bool(block.text.endswith(":") or _CAPTION.match(block.text))


def _unnumbered(elements: Sequence[Element]) -> list[Element]:
    """Take section numbers off headings. "2.4 GHz" or "3.1.0" is one only among headings that count on in order."""
    headings = ((at, item.text) for at, item in enumerate(elements) if isinstance(item, Heading))
    numbers = {at: number[1].split(".") for at, text in headings if (number := _NUMBER.match(text))}
    in_order = [pair for pair in pairwise(numbers) if _follows(*map(numbers.__getitem__, pair))]
    dotted = {at for at, number in numbers.items() if len(number) > 1}
    # A plain number must itself be in order, or else "404 errors" would lose it.
    counted = dotted.union(*in_order) if dotted and len(in_order) >= max(2, 0.6 * len(numbers)) else set()
    return [
        replace(item, text=_without_number(item.text, at in counted)) if isinstance(item, Heading) else item
        for at, item in enumerate(elements)
    ]


def _without_number(text: str, counted: bool = False) -> str:
    number = _SURE_NUMBER.match(text) or (_NUMBER.match(text) if counted else None)
    if not number or re.fullmatch(r"[A-Z]\s+", number[0]) or _RELEASE_DATE.match(text, number.end()):
        return text  # "A note", or "1.2 (May)" in a changelog
    return text[number.end() :]


def _follows(earlier: list[str], later: list[str]) -> bool:
    """Return whether a section's number may come right after another's, as 2.1.1, 2.2 and 3 may after 2.1."""
    depth = len(later) - 1
    if earlier[:depth] != later[:depth] or not later[depth].isdigit():
        return False
    before = earlier[depth] if depth < len(earlier) else "0"
    return before.isdigit() and int(later[depth]) == int(before) + 1


def _top(title: str, elements: Sequence[Element]) -> str:
    """Return a document's title, or its first heading if the title only adds a site's name or a number to that."""
    first = next((element.text for element in elements if isinstance(element, Heading)), "")
    parts = (_without_number(part, counted=True).casefold() for part in _TITLE_SEPARATOR.split(title))
    return first if first and first.casefold() in parts else _without_number(title)


def _title(path: Iterable[str]) -> str:
    """Join a heading path. One that is too long keeps its nearest headings, and its top if there is room."""
    names = [name for name, below in pairwise((*path, "")) if name.casefold() != below.casefold()]
    while len(names) > 2 and len(": ".join(names)) > TITLE_CHARACTERS:
        del names[1 if len(names) > 3 else 0]
    return ": ".join(names)
