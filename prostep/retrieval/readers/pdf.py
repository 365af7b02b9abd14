"""Read a PDF. It stores no structure, so headings, paragraphs, tables and code are told from their layout."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from pathlib import Path
from statistics import median

from prostep.retrieval.readers import blocks
from prostep.retrieval.readers.blocks import TERM_CHARACTERS, Block, Document, Heading
from prostep.retrieval.readers.pdf_lines import BROKEN, Cell, Line, read_pages
from prostep.retrieval.readers.pdf_nesting import Paragraph, nested, with_footnotes
from prostep.retrieval.readers.pdf_pages import (
    LARGER,
    take_footnotes,
    without_contents,
    without_number,
    without_running_lines,
)
from prostep.storage.grids import is_header
from prostep.text.sentences import sentences

_ITEM = re.compile(r"(?:([•◦▪‣∙●■–−*-])|\d{1,3}[.)]|\(?[a-z]\)) ")
_NUMBERED = re.compile(r"(?:\d+|[A-Z])(?:\.\d+)+\.? \S")
_CHAPTER = re.compile(r"(?:chapter|appendix|part)(?: ?\w+)?", re.IGNORECASE)
_SUBHEADING = re.compile(
    r"(?!(?:note|tip|warning|caution|important)$|(?:table|figure|example|listing) \d)[^\W\d].{1,79}(?<![.:,!])",
    re.IGNORECASE,
)
_BROKEN_WORD = re.compile(rf"(?<!\w)(\w*+){BROKEN}\s?(\w*)")
_SENTENCE_END = tuple('.!?:;。”")')
_COVER_LINES = 15
_DEPTHS = 10
"""Levels that are kept free for the headings of one size, which their numbers tell apart."""


def read_pdf(path: Path) -> Document:
    pages = read_pages(path)
    sizes = Counter[float]()
    for line in (line for page in pages for line in page if not line.monospaced):
        sizes[line.size] += len(line.text)
    body = max(sizes, key=sizes.__getitem__, default=10.0)
    pages = [without_contents(page, n, len(pages)) for n, page in enumerate(without_running_lines(pages, body), 1)]
    title = _take_title(pages, body)
    return Document(list(nested(_Layout(pages, body, has_cover=bool(title)).read())), title)


def _take_title(pages: list[list[Line]], body: float) -> str:
    """Return the title on a book's cover, and make its other large lines, such as authors, plain text."""
    if len(pages) < 5 or not 0 < len(cover := pages[0]) <= _COVER_LINES:
        return ""
    largest = max(line.size for line in cover)
    title = " ".join(line.text for line in cover if line.size == largest).replace(f"{BROKEN} ", "")
    is_slide = sum(bool(page) and page[0].size == largest for page in pages) > len(pages) / 2
    has_prose = any(line.text.endswith(".") and len(line.text) > 70 for line in cover)
    if largest < LARGER * body or len(title) > TERM_CHARACTERS or is_slide or has_prose:
        return ""
    pages[0] = [replace(line, size=body, bold=False) for line in cover if line.size != largest]
    return title


class _Layout:
    """Groups lines into headings and blocks."""

    def __init__(self, pages: list[list[Line]], body: float, *, has_cover: bool) -> None:
        self._pages, self._body = pages, body
        self._notes = [take_footnotes(page, body) for page in pages]
        self._tabs: dict[int, float] = {}
        lines = [line for page in pages for line in page]
        self._sizes = sorted({line.size for line in lines if self._is_heading(line)}, reverse=True)
        later = {line.size for page in pages[1:] for line in page if self._is_heading(line)}
        self._has_title = not has_cover and bool(self._sizes) and self._sizes[0] not in later
        numbered = sorted(((_depth(line), line.size) for line in lines if self._is_heading(line)), reverse=True)
        self._least_depth = {size: depth for depth, size in numbered if depth}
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

    def read(self) -> list[Paragraph | Heading]:
        found: list[Paragraph | Heading] = []
        for number, lines in enumerate(self._pages, 1):
            page = list(self._page(lines, number))
            if found and page and isinstance(found[-1], Paragraph) and isinstance(page[0], Paragraph):
                self._finish_sentence(found[-1], page[0])
            found += page
        for item in found:
            if isinstance(item, Paragraph) and BROKEN in item.block.text and not item.block.children:
                item.block = replace(item.block, text=self._unbroken(item.block.text))
        notes = {
            page: {mark: self._unbroken(without_number(_joined(lines))) for mark, lines in on_page.items()}
            for page, on_page in enumerate(self._notes, 1)
        }
        return list(with_footnotes([item for item in found if isinstance(item, Heading) or item.block.text], notes))

    def _page(self, lines: list[Line], number: int) -> Iterator[Paragraph | Heading]:
        right, at, margin = max((line.right for line in lines), default=0), 0, self._margins[number % 2]
        while at < len(lines):
            first, end = lines[at], at + 1
            if table := self._table(lines, at):
                block, at = table
                yield Paragraph(block, number, first.left - margin)
                continue
            while end < len(lines) and self._continues(lines[end - 1], lines[end], first, right):
                end += 1
            text, self._header = _joined(lines[at:end]), []
            if self._is_heading(first) and len(text) <= TERM_CHARACTERS:
                if not (_CHAPTER.fullmatch(text) and end < len(lines) and self._is_heading(lines[end])):
                    yield Heading(self._level(first), self._unbroken(text), {"page": number})
            elif end == at + 1 < len(lines) and _is_subheading(first, lines[end]):
                yield Heading(_DEPTHS * (len(self._sizes) + 1), text, {"page": number})
            else:
                yield from self._paragraphs(lines[at:end], number, margin)
            at = end

    def _paragraphs(self, lines: list[Line], page: int, margin: float) -> Iterator[Paragraph]:
        """Yield the paragraph that some lines make, after its term if that hangs in the margin."""
        first, text = lines[0], _joined(lines)
        left, indent = first.left - margin, lines[-1].left - margin  # a first line may be indented, or hang
        if first.monospaced:
            names = [*takewhile(lambda line: line.left < first.left + 1, lines)]
            usage = lines[len(names) :]
            term = ", ".join(line.text for line in names)
            is_term = len(term) <= TERM_CHARACTERS and all(line.left > first.left + 4 * line.size for line in usage)
            rest = blocks.code(_listing(usage)) if usage else None
            yield Paragraph(blocks.code(_listing(lines)), page, left, term if is_term else "", rest, stands_out=True)
        elif (item := _ITEM.match(text)) and not first.opens_with_code:
            marker = "- " if item[1] else item[0]
            yield Paragraph(Block(marker + text[item.end() :], gap="\n", kind="structure"), page, left, marker=marker)
        elif words := self._hanging_words(lines):
            term, tab = " ".join(text.split(" ")[:words]), first.words[words] - margin
            yield Paragraph(Block(term), page, left, term, stands_out=True)
            yield Paragraph(Block(text[len(term) + 1 :]), page, tab)
        else:
            is_short = len(lines) == 1 and len(text) <= 100 and not text.endswith((".", ":", BROKEN))
            stands_out = first.bold or first.opens_with_code
            yield Paragraph(Block(text), page, indent, text if is_short else "", stands_out=stands_out)

    def _hanging_words(self, lines: list[Line]) -> int:
        """Return how many words stand left of where a definition's lines start, as an option's name does."""
        first = lines[0]
        tab = self._tabs.get(round(first.left), 0) if first.opens_with_code else 0
        if len(lines) > 1:
            tab = lines[1].left
        elif len(first.cells) == 2 and first.opens_with_code:
            tab = first.cells[1].left
        if tab < first.left + 2 * first.size:
            return 0
        words = next((count for count, left in enumerate(first.words) if abs(left - tab) < 0.5), 0)
        if words:
            self._tabs[round(first.left)] = tab
        return words if words < len(first.text.split(" ")) else 0

    def _level(self, heading: Line) -> int:
        """Return a heading's level by its size, and then by its number. The title has level 1."""
        depth = min(max(_depth(heading) - self._least_depth.get(heading.size, 0), 0), _DEPTHS - 3)
        return (1 if self._has_title else 2) + _DEPTHS * self._sizes.index(heading.size) + depth

    def _is_heading(self, line: Line) -> bool:
        if not re.search(r"[^\W\d]", line.text) or len(line.text) > 120 or line.rows:
            return False
        if line.size >= LARGER * self._body:
            return not line.monospaced or line.bold
        return line.bold and bool(_NUMBERED.match(line.text))

    def _continues(self, above: Line, line: Line, first: Line, right: float) -> bool:
        """Return whether a line belongs to the same heading, listing or paragraph as the one above."""
        if line.rows:
            return False
        step = (above.y - line.y) / line.size
        if self._is_heading(above) != self._is_heading(line) or abs(above.size - line.size) > 0.15 * line.size:
            return False
        if self._is_heading(line):
            return above.size == line.size and 0 < step < 1.5 and not _NUMBERED.match(line.text)
        if first.monospaced:
            return line.monospaced and 0 < step < 2.2 * self._leading and line.left > first.left - 4 * line.size
        if step < 0:  # the top of the next column
            return not above.text.endswith(_SENTENCE_END) and line.text[0].islower()
        if above.text.endswith(BROKEN):
            return True
        is_indented = line.left > above.left + 0.8 * line.size
        if step > 1.12 * self._leading and (above.text.endswith(_SENTENCE_END) or line.monospaced or is_indented):
            return False
        if above is not first and is_indented and above.text.endswith(_SENTENCE_END):
            return False
        if above is first and _is_subheading(above, line) and not line.text[0].islower():
            return False
        ended = above.right - above.left < 0.4 * (right - above.left) and not line.text[0].islower()
        is_term = above is first and line.left > above.left + line.size and not _ITEM.match(above.text)
        hangs = any(abs(left - line.left) < 0.5 for left in above.words)
        is_term = is_term and not hangs and above.right < line.right - 4 * line.size
        return step < 1.25 * self._leading and not (ended or is_term or _ITEM.match(line.text))

    def _table(self, lines: list[Line], start: int) -> tuple[Block, int] | None:
        """Return the table that starts at a line, and where it ends. At a page's top, the last one may go on."""
        first = lines[start]
        if first.rows:
            return self._ruled_table(first, opens_page=start == 0), start + 1
        goes_on = start == 0 and len(first.cells) == len(self._header) > 1 and _columns_of(first, self._header)
        if len(first.cells) < 2 or _ITEM.match(first.text) or (first.monospaced and not goes_on):
            return None
        if len(first.cells) == 2 and first.opens_with_code and not goes_on:
            return None  # options and what they do, which may run to several paragraphs
        rows: list[list[str]] = []
        full, end = 0, start
        while end < len(lines) and (columns := _columns_of(line := _cut_at(lines[end], first.cells), first.cells)):
            is_apart = abs(lines[end - 1].y - line.y) > 3.5 * line.size or self._is_heading(line) or line.rows
            if rows and (is_apart or columns == [0]):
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
            self._header = [cell._replace(text=name) for cell, name in zip(first.cells, _names(rows), strict=True)]
        header = [cell.text for cell in self._header]
        return blocks.table(header, ([cell.replace(BROKEN, "-") for cell in row] for row in rows if row != header)), end

    def _ruled_table(self, table: Line, *, opens_page: bool) -> Block:
        rows = [[self._unbroken(cell) for cell in row] for row in table.rows]
        if not opens_page or len(rows[0]) != len(self._header):
            self._header = [Cell(name, table.left, table.right) for name in _names(rows)]
        header = [cell.text for cell in self._header]
        return blocks.table(header, (row for row in rows if row != header))

    def _finish_sentence(self, last: Paragraph, first: Paragraph) -> None:
        """Move the end of a sentence that runs over a page back to where it began."""
        text, following = last.block.text, first.block.text
        is_open = not text.endswith(_SENTENCE_END) and not last.block.children and first.block.kind == "prose"
        is_open = is_open and not (last.term and last.stands_out) and not (first.term and first.stands_out)
        if is_open and (text.endswith(BROKEN) or following[0].islower() or len(text) > 70):
            rest = sentences(following)[0]
            last.block, last.term = replace(last.block, text=f"{text} {rest}"), ""
            first.block, first.term = Block(following.removeprefix(rest).strip()), ""

    def _unbroken(self, text: str, *, final: bool = True) -> str:
        """Join words that were broken over lines. The hyphen stays if the rest of the document suggests so."""

        def whole(match: re.Match[str]) -> str:
            start, end = match.groups()
            if not end:
                return f"{start}-" if final else match[0]
            known = f"{start}-{end}".lower() in self._words or {start.lower(), end.lower()} <= self._words
            is_compound = not (start[-1:].isalpha() and end[0].islower()) or known or start[1:].isupper()
            return f"{start}-{end}" if is_compound and (start + end).lower() not in self._words else start + end

        return _BROKEN_WORD.sub(whole, text)


def _joined(lines: Sequence[Line]) -> str:
    """Join lines of prose. A path, an address or a name in code may be broken after its punctuation."""
    text = [lines[0].text]
    for above, line in pairwise(lines):
        in_code = above.ends_with_code and line.opens_with_code and re.search(r"\S[/_.]$", above.text[-2:])
        is_whole = not in_code and not re.search(r"\d-$", above.text[-2:])
        text.append(" " * is_whole + line.text)
    return "".join(text)


def _depth(heading: Line) -> int:
    return heading.text.split()[0].rstrip(".").count(".") if _NUMBERED.match(heading.text) else 0


def _is_subheading(line: Line, below: Line) -> bool:
    """Return whether a short bold line stands over plain text. Over indented text it would be a term."""
    stands_out = line.bold and not line.monospaced and not below.bold and below.left < line.left + 10
    return stands_out and len(line.cells) == 1 and bool(_SUBHEADING.fullmatch(line.text))


def _names(rows: Sequence[list[str]]) -> list[str]:
    """Return a table's first row if it is a header, and else no name for any column."""
    top = rows[0]
    is_entry = len(top) == 2 and max(map(len, top)) > 25
    return top if len(rows) > 1 and is_header(top) and not is_entry else [""] * len(top)


def _cut_at(line: Line, header: Sequence[Cell]) -> Line:
    """Return a line with its cells parted wherever a narrow gap ends right under the start of a header's cell."""
    starts = {cell.left for cell in line.cells}
    cells: list[Cell] = []
    for piece in line.pieces:
        if piece.left in starts or any(abs(piece.left - top.left) < 1 for top in header):
            cells.append(piece)
        else:
            cells[-1] = Cell(f"{cells[-1].text} {piece.text}", cells[-1].left, piece.right)
    return replace(line, cells=cells) if cells else line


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
