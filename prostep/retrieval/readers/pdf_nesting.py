"""Put a PDF's paragraphs under the term or item that they are indented from, and its footnotes after their text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from prostep.retrieval.readers import blocks
from prostep.retrieval.readers.blocks import TERM_CHARACTERS, Block, Break, Element, Heading
from prostep.retrieval.readers.pdf_pages import SUPERSCRIPTS

_NEXT_COLUMN = 160
"""In points. What starts further right than this is in another column, and not indented."""
_DEEPEST = 8
# After a digit or a letter or two, a raised number is an exponent, as in 10^6 and m^2.
_NOTE_MARK = re.compile(r"(?:(?<=[^\W\d]{3})|(?<=[.,:;”’]))(?: ?\^(\d{1,3})\b| ?([⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3}))")


@dataclass(eq=False)
class Paragraph:
    """A block with what is needed to tell whether it is a term, or stands under one."""

    block: Block
    page: int
    left: float
    term: str = ""
    """What it names, if indented text follows."""
    usage: Block | None = None
    """The lines of code that are not part of `term`."""
    stands_out: bool = False
    marker: str = ""
    """A list item's bullet or number."""


def with_footnotes(
    items: Sequence[Paragraph | Heading], notes: Mapping[int, dict[str, str]]
) -> Iterator[Paragraph | Heading]:
    """Put each of a page's notes after the sentences that cite it. At the page's foot it would get a wrong title."""
    for page, on_page in groupby(items, _page_of):
        waiting, due, left = dict(notes[page]), list[str](), 0.0
        for item in on_page:
            if isinstance(item, Heading):
                yield from _footnotes(due, page, left)
                yield item
                continue
            for mark in [*_NOTE_MARK.finditer(item.block.text)] if waiting and not item.block.children else []:
                if note := waiting.pop(mark[1] or mark[2].translate(SUPERSCRIPTS), ""):
                    unmarked = re.sub(rf"(?<=\D){re.escape(mark[0])}(?!\d)", "", item.block.text, count=1)
                    item.block, item.term = replace(item.block, text=unmarked), item.term and unmarked
                    due.append(note)
            yield item
            left = item.left
            if item.block.text.endswith(".") and not item.marker:
                yield from _footnotes(due, page, left)
        yield from _footnotes([*due, *waiting.values()], page, left)


def _footnotes(due: list[str], page: int, left: float) -> Iterator[Paragraph]:
    while due:
        yield Paragraph(Block(f"Footnote: {due.pop(0)}"), page, left)


def nested(items: Sequence[Paragraph | Heading]) -> Iterator[Element]:
    """Yield the elements. A definition has its term on each page that it reaches."""
    owned = zip(items, _owners(items), strict=True)
    for page, on_page in groupby(owned, lambda pair: _page_of(pair[0])):
        yield Break({"page": page})
        for are_headings, run in groupby(on_page, lambda pair: isinstance(pair[0], Heading)):
            if are_headings:
                yield from (item for item, _ in run if isinstance(item, Heading))
            else:
                yield from _blocks([(item, owners) for item, owners in run if isinstance(item, Paragraph)])


def _owners(items: Sequence[Paragraph | Heading]) -> Iterator[tuple[Paragraph, ...]]:
    """Yield the terms and list items that each item stands under, outermost first, and then itself if it is one."""
    owners: list[Paragraph] = []
    for item, following in zip(items, [*items[1:], None], strict=False):
        while owners and not (isinstance(item, Paragraph) and 4 < item.left - owners[-1].left < _NEXT_COLUMN):
            owners.pop()
        if isinstance(item, Paragraph) and isinstance(following, Paragraph) and len(owners) < _DEEPEST:
            owners += [item] if _owns(item, following) else []
        yield tuple(owners)


def _owns(item: Paragraph, following: Paragraph) -> bool:
    indent = following.left - item.left
    if item.marker:
        return 4 < indent < _NEXT_COLUMN
    if item.block.kind == "code":  # the paragraph after a listing may only have its first line indented
        return bool(item.term) and 18 < indent < _NEXT_COLUMN
    return bool(item.term) and 10 < indent < _NEXT_COLUMN and (item.stands_out or following.block.kind != "code")


def _blocks(owned: Sequence[tuple[Paragraph, tuple[Paragraph, ...]]]) -> Iterator[Block]:
    for owner, run in groupby(owned, lambda pair: next(iter(pair[1]), None)):
        pairs = list(run)
        if owner is None:
            yield from (item.block for item, _ in pairs)
            continue
        opens = pairs[0][0] is owner
        inside = [*_blocks([(item, owners[1:]) for item, owners in pairs[opens:]])]
        if not owner.marker:
            inside = [owner.usage, *inside] if opens and owner.usage else inside
            yield from [blocks.definition(owner.term, inside)] if inside else []
        elif opens or len(owner.block.text) <= TERM_CHARACTERS / 2:
            yield blocks.item(owner.marker, [Block(owner.block.text.removeprefix(owner.marker)), *inside])
        else:
            yield from inside


def _page_of(item: Paragraph | Heading) -> int:
    return item.page if isinstance(item, Paragraph) else int(item.location["page"])
