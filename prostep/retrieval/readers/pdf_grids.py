"""Find the tables that a PDF's page rules with lines. These tell the cells apart, however their text is wrapped."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

_THIN = 3
"""In points. Two lines that are closer than this are one."""
_MAX_OBJECTS = 20_000
_MAX_TABLES = 50
_MAX_CELLS = 5_000
"""A page with more of any of these is a drawing."""

Slot = tuple[int, int]
"""A row, counted from the top, and a column."""


class Rule(NamedTuple):
    """An upright line at x = `at`, or a level one at y = `at`."""

    at: float
    start: float
    end: float


class Grid:
    def __init__(self, upright: Sequence[Rule], level: Sequence[Rule]) -> None:
        self._upright, self._level = _lines(upright), _lines(level)
        self.xs, self.ys = [*self._upright], [*self._level]

    def is_table(self) -> bool:
        """Return whether it has columns from top to bottom, as a frame or a diagram has not."""
        if len(self.xs) < 3 or len(self.ys) < 2 or len(self.xs) * len(self.ys) > _MAX_CELLS:
            return False
        parted = (
            top - bottom
            for bottom, top in pairwise(self.ys)
            if any(_crosses(self._upright[x], (top + bottom) / 2) for x in self.xs[1:-1])
        )
        return sum(parted) > 0.7 * (self.ys[-1] - self.ys[0])

    def slot(self, x: float, y: float) -> Slot | None:
        if self.xs[0] < x < self.xs[-1] and self.ys[0] < y < self.ys[-1]:
            return len(self.ys) - 1 - bisect(self.ys, y), bisect(self.xs, x) - 1
        return None

    def cells(self) -> dict[Slot, Slot]:
        """Return the first slot of the cell that covers each slot, which is another where cells are merged."""
        found: dict[Slot, Slot] = {}
        for row, (top, y) in enumerate(zip(self.ys[:0:-1], _middles(self.ys)[::-1], strict=True)):
            for column, (left, x) in enumerate(zip(self.xs, _middles(self.xs), strict=False)):
                if column and not _crosses(self._upright[left], y):
                    found[row, column] = found[row, column - 1]
                elif row and not _crosses(self._level[top], x):
                    found[row, column] = found[row - 1, column]
                else:
                    found[row, column] = row, column
        return found


def grids(pdfium: Any, page: Any) -> Iterator[Grid]:
    """Yield a grid for each stretch of the page that upright lines run through without a break."""
    upright, level = _rules(pdfium, page)
    groups: list[list[Rule]] = []
    top = 0.0
    for rule in sorted(upright, key=lambda rule: rule.start):
        if not groups or rule.start > top + _THIN:
            groups.append([])
            top = rule.end
        groups[-1].append(rule)
        top = max(top, rule.end)
    for group in groups if len(groups) <= _MAX_TABLES else []:
        bottom, top = group[0].start, max(rule.end for rule in group)
        across = [rule for rule in level if bottom - _THIN < rule.at < top + _THIN]
        if len(_lines(across)) < (2 if len(group) > 2 else 3):
            continue
        # A table's sides may be open, and so may its top or bottom where a page ends.
        left, right = min(rule.start for rule in across), max(rule.end for rule in across)
        sides = [Rule(left, bottom, top), Rule(right, bottom, top)]
        if (grid := Grid([*group, *sides], [*across, Rule(bottom, left, right), Rule(top, left, right)])).is_table():
            yield grid


def _rules(pdfium: Any, page: Any) -> tuple[list[Rule], list[Rule]]:
    """Return the upright lines and the level ones. Programs draw one as a stroke, or fill a thin box."""
    upright, level = [], []
    if pdfium.FPDFPage_CountObjects(page.raw) <= _MAX_OBJECTS:
        for path in page.get_objects([pdfium.FPDF_PAGEOBJ_PATH], max_depth=1):
            left, bottom, right, top = path.get_bounds()
            if right - left < _THIN < top - bottom:
                upright.append(Rule((left + right) / 2, bottom, top))
            elif top - bottom < _THIN < right - left:
                level.append(Rule((bottom + top) / 2, left, right))
    return upright, level


def _lines(rules: Iterable[Rule]) -> dict[float, list[Rule]]:
    """Return the rules by their position, in ascending order."""
    found, at = defaultdict(list), None
    for rule in sorted(rules):
        at = rule.at if at is None or rule.at > at + _THIN else at
        found[at].append(rule)
    return dict(found)


def _crosses(rules: Iterable[Rule], point: float) -> bool:
    return any(rule.start <= point <= rule.end for rule in rules)


def _middles(edges: Sequence[float]) -> list[float]:
    return [(low + high) / 2 for low, high in pairwise(edges)]
