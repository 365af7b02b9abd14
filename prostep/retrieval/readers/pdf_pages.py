"""Take out of a PDF's pages what is not their running text: heads, page numbers, contents, indexes and footnotes."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, takewhile

from prostep.retrieval.readers.pdf_lines import Line

LARGER = 1.12
"""A heading's font is at least this many times the size of the text's."""
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")

_ROMAN = [
    tens + ones for tens in ("", "x", "xx") for ones in ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
]
_PAGE = rf"(?:[0-9]{{1,4}}|{'|'.join(_ROMAN[:0:-1])})"
_LEADER = re.compile(rf"(?:\. ?){{4}} ?({_PAGE})(?:, \d+)*$")
_INDEX_ENTRY = re.compile(r"\D, ([0-9]{1,4})(?:(?:, |[-–])\d+)*$")
_CONTENTS = re.compile(r"(?:table of )?contents", re.IGNORECASE)
_INDEX_ENTRIES = 10
_NOTE_NUMBER = re.compile(r"([0-9⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3})(?: (?=\S)|(?=[^\W\d]|[(“\"]))")


def without_running_lines(pages: list[list[Line]], body: float) -> list[list[Line]]:
    """Drop headers, footers and page numbers: lines at a page's edge that recur, or count on with the pages."""

    def marks(line: Line, page: int) -> set[tuple[float, str]]:
        numbers = (n for n in re.finditer(rf"\b{_PAGE}\b", line.text[:200]) if not n.start() or _ends(line, n))
        offsets = (_value(number[0]) - page for number in numbers)
        return {(line.y, mark) for mark in (line.text, *(str(offset) for offset in offsets if abs(offset) < 50))}

    edges = [[line for line in _edges(page) if line.size < LARGER * body] for page in pages]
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
        gaps = (n for n, (line, inner) in enumerate(pairwise(lines), 1) if _stands_apart(line, inner))
        found += [line for line in lines[: next(gaps, 0)] if line not in found]
    return found


def _stands_apart(line: Line, inner: Line) -> bool:
    """Return whether a gap sets a line off. A browser prints its small head closer to the text than a book does."""
    return abs(line.y - inner.y) > (1.3 if line.size < 0.8 * inner.size else 2.2) * line.size


def _value(page_number: str) -> int:
    return int(page_number) if page_number.isdigit() else _ROMAN.index(page_number)


def without_contents(page: list[Line], number: int, pages: int) -> list[Line]:
    """Drop a list of contents or an index. A price list has leaders too, but not to pages, nor in their order."""
    letters = sum(len(line.text) == 1 for line in page)  # those that head an index's entries
    targets = [_LEADER.search(line.text[-60:]) for line in page]
    if not any(targets) and number > 0.8 * pages and 4 * len(_initials_in_order(page)) > len(page) > _INDEX_ENTRIES:
        targets = [_INDEX_ENTRY.search(line.text[-60:]) for line in page]
    listed = {at: int(target[1]) if target[1].isdigit() else 0 for at, target in enumerate(targets) if target}
    if pages < 5 or len(listed) < 3 or max(listed.values()) > pages:
        return page
    initials = [ord(page[at].text[0].lower()[0]) for at in listed]
    is_index = letters >= 3 or (len(listed) >= _INDEX_ENTRIES and _ascends(initials))
    is_full = 2 * sum(at in listed or _is_entry(line) for at, line in enumerate(page)) > len(page) - letters
    if not (_ascends([*listed.values()]) or is_index or (is_full and len(listed) >= 3 * _INDEX_ENTRIES)):
        return page
    inside = range(min(listed), max(listed)) if is_full else range(0)  # chapters, and entries that were wrapped
    kept = (line for at, line in enumerate(page) if at not in listed and at not in inside and len(line.text) > 1)
    return [line for line in kept if not _CONTENTS.fullmatch(line.text) and not (is_full and _is_entry(line))]


def _initials_in_order(page: list[Line]) -> list[int]:
    """Return the initials of the lines that end as an index's entries do, if they follow the alphabet."""
    initials = [ord(line.text[0].lower()[0]) for line in page if _INDEX_ENTRY.search(line.text[-60:])]
    return initials if _ascends(initials) else []


def _is_entry(line: Line) -> bool:
    """Return whether a line of the contents has a page number, as a chapter's has with few leaders or none."""
    return bool(re.search(rf"\. \. {_PAGE}$", line.text[-20:]) or re.fullmatch(_PAGE, line.cells[-1].text))


def _ascends(values: Sequence[int]) -> bool:
    """Return whether values rise, but for a few, such as an index's subentries or the start of a list of figures."""
    return sum(later < earlier for earlier, later in pairwise(values)) <= len(values) // 5


def take_footnotes(page: list[Line], body: float) -> dict[str, list[Line]]:
    """Remove the numbered notes in small type from the foot of a page, and return their lines by their numbers."""
    small = [*takewhile(lambda line: line.size < 0.93 * body and not line.rows, reversed(page))][::-1]
    notes: dict[str, list[Line]] = {}
    last = 0
    for line in small if len(small) < len(page) else []:
        number = _NOTE_NUMBER.match(line.text)
        value = int(number[1].translate(SUPERSCRIPTS)) if number else 0
        if value == last + 1 if notes else value and not line.monospaced and len(line.cells) <= 2:
            notes[str(last := value)] = []
        if notes:
            notes[str(last)].append(line)
    del page[len(page) - sum(map(len, notes.values())) :]
    return notes


def without_number(note: str) -> str:
    number = _NOTE_NUMBER.match(note)
    return note[number.end() :] if number else note
