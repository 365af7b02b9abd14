"""Read a PDF. It stores no structure, so headings, paragraphs, tables and code are told from their layout."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path
from statistics import median

from prostep.retrieval.readers import blocks
from prostep.retrieval.readers.blocks import TERM_CHARACTERS, Block, Break, Document, Element, Heading
from prostep.retrieval.readers.pdf_lines import BROKEN, Cell, Line, read_pages
from prostep.storage.grids import is_header
from prostep.text.sentences import sentences

_ITEM = re.compile(r"(?:([•◦▪‣∙●■–*-])|\d{1,3}[.)]|\(?[a-z]\)) ")
_NUMBERED = re.compile(r"\d+(?:\.\d+)+\.? \S")
_LEADER = re.compile(r"(?:\. ?){4} ?(\d{1,4}|[ivx]+)(?:, \d+)*$")
_CONTENTS = re.compile(r"(?:table of )?contents", re.IGNORECASE)
_SUBHEADING = re.compile(r"(?!(?:note|tip|warning|caution|important)$)[^\W\d].{1,79}(?<![.:,!])", re.IGNORECASE)
_INDEX_ENTRIES = 10
_LARGER = 1.12
"""A heading's font is at least this many times the size of the text's."""
_BROKEN_WORD = re.compile(rf"(?<!\w)(\w*+){BROKEN}\s?(\w*)")
_SENTENCE_END = tuple('.!?:;。”")')


@dataclass
class _Paragraph:
    """A block with what is needed to tell whether it is a term, or stands under one."""

    block: Block
    page: int
    left: float
    is_short: bool = False


def read_pdf(path: Path) -> Document:
    pages = read_pages(path)
    sizes = Counter[float]()
    for line in (line for page in pages for line in page if not line.monospaced):
        sizes[line.size] += len(line.text)
    body = max(sizes, key=sizes.__getitem__, default=10.0)
    pages = [_without_contents(page, len(pages), body) for page in _without_running_lines(pages, body)]
    return Document(list(_with_terms(_Layout(pages, body).read())))


def _without_running_lines(pages: list[list[Line]], body: float) -> list[list[Line]]:
    """Drop headers, footers and page numbers: lines at a page's edge that recur, or count on with the pages."""

    def marks(line: Line, page: int) -> set[tuple[float, str]]:
        numbers = (number for number in re.finditer(r"\b\d{1,4}\b", line.text[:200]) if abs(int(number[0]) - page) < 50)
        offsets = (f"{int(number[0]) - page}" for number in numbers if not number.start() or _ends(line, number))
        return {(line.y, mark) for mark in (line.text, *offsets)}

    edges = [[line for line in _edges(page) if line.size < _LARGER * body] for page in pages]
    seen = Counter(mark for n, lines in enumerate(edges) for line in lines for mark in marks(line, n))
    least = max(2, min(3, len(pages)))
    running = [
        [line for line in lines if max(map(seen.__getitem__, marks(line, n))) >= least] for n, lines in enumerate(edges)
    ]
    return [[line for line in page if line not in gone] for page, gone in zip(pages, running, strict=True)]


def _ends(line: Line, number: re.Match[str]) -> bool:
    return bool(re.fullmatch(r"(?: ?(?:of|/) ?\d+| ?[-–])?", line.text[number.end() :]))


def _edges(page: list[Line]) -> list[Line]:
    """Return the one or two lines that stand apart at the top, and those at the bottom."""
    found: list[Line] = []
    downward = sorted(page, key=lambda line: -line.y)
    for lines in (downward[:3], downward[::-1][:3]):
        gaps = (n for n, (line, inner) in enumerate(pairwise(lines), 1) if abs(line.y - inner.y) > 2.2 * line.size)
        found += [line for line in lines[: next(gaps, 0)] if line not in found]
    return found


def _without_contents(page: list[Line], pages: int, body: float) -> list[Line]:
    """Drop a list of contents or an index. A price list has leaders too, but not to pages, nor in their order."""
    targets = [_LEADER.search(line.text[-60:]) for line in page]
    listed = [target[1] for target in targets if target]
    if pages < 5 or len(listed) < 3 or any(target.isdigit() and int(target) > pages for target in listed):
        return page
    at = [number for number, target in enumerate(targets) if target]
    numbers = [int(target) if target.isdigit() else 0 for target in listed]
    initials = [ord(page[number].text[0].lower()[0]) for number in at]
    if not _ascends(numbers) and not (len(listed) >= _INDEX_ENTRIES and _ascends(initials)):
        return page
    inside = range(at[0], at[-1]) if 2 * len(listed) > len(page) else range(0)  # entries that were wrapped
    kept = (line for n, line in enumerate(page) if not targets[n] and (n not in inside or line.size >= _LARGER * body))
    return [line for line in kept if not _CONTENTS.fullmatch(line.text)]


def _ascends(values: Sequence[int]) -> bool:
    """Return whether values rise, but for a few, such as an index's subentries or the start of a list of figures."""
    return sum(later < earlier for earlier, later in pairwise(values)) <= len(values) // 5


class _Layout:
    """Groups lines into headings and blocks."""

    def __init__(self, pages: list[list[Line]], body: float) -> None:
        self._pages, self._body = pages, body
        lines = [line for page in pages for line in page]
        self._sizes = sorted({line.size for line in lines if self._is_heading(line)}, reverse=True)
        later = {line.size for page in pages[1:] for line in page if self._is_heading(line)}
        self._has_title = bool(self._sizes) and self._sizes[0] not in later
        self._words = set(
            re.findall(r"\w+(?:-\w+)*", _BROKEN_WORD.sub("", " ".join(line.text for line in lines)).lower())
        )
        steps = [(a.y - b.y) / b.size for page in pages for a, b in pairwise(page) if a.size == b.size and a.y > b.y]
        self._leading = sorted(steps)[len(steps) // 4] if len(steps) > 8 else 1.3
        self._header: list[Cell] = []
        margins = defaultdict[int, list[float]](list)  # a book's odd and even pages have different ones
        for number, page in enumerate(pages if len(pages) >= 8 else [], 1):
            margins[number % 2] += [min(line.left for line in page)] if page else []
        self._margins = [median(margins[side] or [0]) for side in (0, 1)]

    def read(self) -> list[_Paragraph | Heading]:
        found: list[_Paragraph | Heading] = []
        for number, lines in enumerate(self._pages, 1):
            page = list(self._page(lines, number))
            if found and page and isinstance(found[-1], _Paragraph) and isinstance(page[0], _Paragraph):
                self._finish_sentence(found[-1], page[0])
            found += page
        for item in found:
            if isinstance(item, _Paragraph) and BROKEN in item.block.text and not item.block.children:
                item.block = replace(item.block, text=self._unbroken(item.block.text))
        return [item for item in found if isinstance(item, Heading) or item.block.text]

    def _page(self, lines: list[Line], number: int) -> Iterator[_Paragraph | Heading]:
        right, at = max((line.right for line in lines), default=0), 0
        while at < len(lines):
            first, end = lines[at], at + 1
            left = first.left - self._margins[number % 2]
            if table := self._table(lines, at):
                block, end = table
                yield _Paragraph(block, number, left)
                at = end
                continue
            while end < len(lines) and self._continues(lines[end - 1], lines[end], first, right):
                end += 1
            text, self._header = " ".join(line.text for line in lines[at:end]), []
            if self._is_heading(first) and len(text) <= TERM_CHARACTERS:
                yield Heading(self._level(first), self._unbroken(text), {"page": number})
            elif end == at + 1 < len(lines) and _is_subheading(first, lines[end]):
                yield Heading(100 + len(self._sizes), text, {"page": number})
            elif first.monospaced and end > at + 1:
                yield _Paragraph(blocks.code(_listing(lines[at:end])), number, left)
            elif item := _ITEM.match(text):
                yield _Paragraph(Block(f"- {text[2:]}" if item[1] else text, gap="\n", kind="structure"), number, left)
            else:
                is_short = end == at + 1 and len(text) <= 100 and not text.endswith((".", ":", BROKEN))
                left += lines[end - 1].left - first.left  # a first line may be indented, or hang
                yield _Paragraph(Block(text), number, left, is_short)
            at = end

    def _level(self, heading: Line) -> int:
        """Return a heading's level by its size, or by its number if it is only bold. The title has level 1."""
        depth = heading.text.split()[0].rstrip(".").count(".") if heading.size < _LARGER * self._body else 0
        return (1 if self._has_title else 2) + self._sizes.index(heading.size) + depth

    def _is_heading(self, line: Line) -> bool:
        if not re.search(r"[^\W\d]", line.text) or len(line.text) > 120:
            return False
        if line.size >= _LARGER * self._body:
            return not line.monospaced or line.bold
        return line.bold and bool(_NUMBERED.match(line.text))

    def _continues(self, above: Line, line: Line, first: Line, right: float) -> bool:
        """Return whether a line belongs to the same heading, listing or paragraph as the one above."""
        step = (above.y - line.y) / line.size
        if self._is_heading(above) != self._is_heading(line) or abs(above.size - line.size) > 0.15 * line.size:
            return False
        if self._is_heading(line):
            return above.size == line.size and 0 < step < 1.5 and not _NUMBERED.match(line.text)
        if first.monospaced:
            return line.monospaced and 0 < step < 2.2 * self._leading
        if step < 0:  # the top of the next column
            return not above.text.endswith(_SENTENCE_END) and line.text[0].islower()
        if above.text.endswith(BROKEN):
            return True
        if above is first and _is_subheading(above, line) and not line.text[0].islower():
            return False
        ended = above.right - above.left < 0.4 * (right - above.left) and not line.text[0].islower()
        is_term = above is first and line.left > above.left + line.size and not _ITEM.match(above.text)
        is_term = is_term and above.right < line.right - 4 * line.size
        return step < 1.25 * self._leading and not (ended or is_term or _ITEM.match(line.text))

    def _table(self, lines: list[Line], start: int) -> tuple[Block, int] | None:
        """Return the table that starts at a line, and where it ends. At a page's top, the last one may go on."""
        first = lines[start]
        goes_on = start == 0 and len(first.cells) == len(self._header) > 1 and _columns_of(first, self._header)
        if len(first.cells) < 2 or _ITEM.match(first.text) or (first.monospaced and not goes_on):
            return None
        rows: list[list[str]] = []
        full, end = 0, start
        while end < len(lines) and (columns := _columns_of(lines[end], first.cells)):
            line = lines[end]
            if rows and (abs(lines[end - 1].y - line.y) > 3.5 * line.size or self._is_heading(line) or columns == [0]):
                break
            if not rows or columns[0] == 0:
                rows.append([""] * len(first.cells))
                full += 1
            for column, cell in zip(columns, line.cells, strict=True):  # a line with no first cell is wrapped text
                rows[-1][column] = self._unbroken(f"{rows[-1][column]} {cell.text}".strip(), final=False)
            end += 1
        if full < (1 if goes_on else 3):
            return None
        if not goes_on:
            self._header = [cell._replace(text=text) for cell, text in zip(first.cells, rows[0], strict=True)]
            if not is_header(rows[0]) or (len(rows[0]) == 2 and max(map(len, rows[0])) > 25):
                self._header = [cell._replace(text="") for cell in first.cells]
        header = [cell.text for cell in self._header]
        return blocks.table(header, ([cell.replace(BROKEN, "-") for cell in row] for row in rows if row != header)), end

    def _finish_sentence(self, last: _Paragraph, first: _Paragraph) -> None:
        """Move the end of a sentence that runs over a page back to where it began."""
        text, following = last.block.text, first.block.text
        is_open = not text.endswith(_SENTENCE_END) and not last.block.children and first.block.kind == "prose"
        if is_open and (text.endswith(BROKEN) or following[0].islower() or len(text) > TERM_CHARACTERS):
            rest = sentences(following)[0]
            last.block = replace(last.block, text=f"{text} {rest}")
            first.block = Block(following.removeprefix(rest).strip())

    def _unbroken(self, text: str, *, final: bool = True) -> str:
        """Join words that were broken over lines. The hyphen stays if the rest of the document suggests so."""

        def whole(match: re.Match[str]) -> str:
            start, end = match.groups()
            if not end:
                return f"{start}-" if final else match[0]
            known = f"{start}-{end}".lower() in self._words or {start.lower(), end.lower()} <= self._words
            is_compound = not (start[-1:].isalpha() and end[0].islower()) or known
            return f"{start}-{end}" if is_compound and (start + end).lower() not in self._words else start + end

        return _BROKEN_WORD.sub(whole, text)


def _is_subheading(line: Line, below: Line) -> bool:
    """Return whether a short bold line stands over plain text. Over indented text it would be a term."""
    stands_out = line.bold and not line.monospaced and not below.bold and below.left < line.left + 10
    return stands_out and len(line.cells) == 1 and bool(_SUBHEADING.fullmatch(line.text))


def _columns_of(line: Line, header: Sequence[Cell]) -> list[int]:
    """Return the column of each of a line's cells, or nothing if they do not line up with a header's."""
    found = []
    for cell in line.cells:
        under = [n for n, top in enumerate(header) if cell.left < top.right + 2 and top.left < cell.right + 2]
        if len(under) > 1:
            return []
        found.append(under[0] if under else min(range(len(header)), key=lambda n: abs(header[n].left - cell.left)))
    return found if len(set(found)) == len(found) else []


def _listing(lines: Sequence[Line]) -> str:
    margin = min(line.left for line in lines)
    indents = (" " * min(round((line.left - margin) / (0.6 * line.size)), 80) for line in lines)
    return "\n".join(indent + line.text.replace(BROKEN, "-") for indent, line in zip(indents, lines, strict=True))


def _with_terms(items: list[_Paragraph | Heading]) -> Iterator[Element]:
    """Yield the elements. What is indented under a short line is its definition, on each page that it reaches."""
    owners: list[tuple[_Paragraph | Heading, _Paragraph | None]] = []
    term = None
    for item, following in zip(items, [*items[1:], None], strict=False):
        if isinstance(item, Heading) or (term and item.left < term.left + 5):
            term = None
        left = following.left if isinstance(following, _Paragraph) else -math.inf
        if not term and isinstance(item, _Paragraph) and item.is_short and left > item.left + 10:
            term = item
        else:
            owners.append((item, term))
    page = None
    for (on_page, _), run in groupby(owners, lambda pair: (_page_of(pair[0]), id(pair[1]))):
        pairs = list(run)
        if on_page != page:
            yield Break({"page": (page := on_page)})
        if term := pairs[0][1]:
            yield blocks.definition(term.block.text, [item.block for item, _ in pairs if isinstance(item, _Paragraph)])
        else:
            yield from (item.block if isinstance(item, _Paragraph) else item for item, _ in pairs)


def _page_of(item: _Paragraph | Heading) -> int:
    return item.page if isinstance(item, _Paragraph) else int(item.location["page"])
