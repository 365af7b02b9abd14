"""Figures with their 95% intervals, and tables of them in Markdown."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from prostep.stats import auroc as ranking
from prostep.stats import intervals

NO_FIGURE = "none"
_BINS = 10


class Table:
    """One table of a benchmark.

    Args:
        name: The last part of its marker on the page, or None for a table that is only printed.
        header: The columns' titles.
        rows: The cells.
        caption: A sentence for under the table, with figures that fit in no column.
    """

    def __init__(
        self, name: str | None, header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = ""
    ) -> None:
        self.name, self.header, self.rows, self.caption = name, list(header), list(map(list, rows)), caption

    @classmethod
    def of(cls, name: str | None, title: str, rows: Mapping[str, Mapping[str, object]], caption: str = "") -> "Table":
        """Return the table of labelled rows that name their own columns. `title` heads the labels."""
        header = [title, *next(iter(rows.values()))]
        return cls(name, header, ([label, *cells.values()] for label, cells in rows.items()), caption)

    def __str__(self) -> str:
        header, *rows = ("| " + " | ".join(map(str, row)) + " |" for row in (self.header, *self.rows))
        return "\n".join([header, "|" + "---|" * len(self.header), *rows, *(["", self.caption] * bool(self.caption))])


def bootstrap(
    statistic: Callable[[NDArray[np.intp]], float],
    count: int,
    digits: int = 1,
    groups: Sequence[Hashable] | None = None,
) -> str:
    """Return a statistic of the items at the positions that it is given, with its percentile interval."""
    if not count or math.isnan(statistic(np.arange(count))):
        return NO_FIGURE
    return intervals.bootstrap(statistic, count, groups).text(digits).replace("-", "−")


def mean(values: Sequence[float], digits: int = 1, groups: Sequence[Hashable] | None = None) -> str:
    """Return a mean with its interval. The items of one group are drawn together."""
    array = np.asarray(values)
    return bootstrap(lambda at: float(array[at].mean()), len(array), digits, groups)


def spread(values: Sequence[float], digits: int = 2) -> str:
    """Return the median and the range of repeated timings."""
    return f"{np.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def share(flags: Sequence[bool]) -> str:
    """Return the share of true flags, with their number and its Wilson interval."""
    if not flags:
        return NO_FIGURE
    found = intervals.wilson(sum(flags), len(flags))
    return f"{found.value:.0%} of {len(flags):,} ({100 * found.low:.0f} to {100 * found.high:.0f})"


def tally(flags: Sequence[bool]) -> str:
    """Return the count of true flags, with its Wilson interval as a share. It suits a sample of a few dozen."""
    if not flags:
        return NO_FIGURE
    found = intervals.wilson(sum(flags), len(flags))
    return f"{sum(flags)} of {len(flags)} ({100 * found.low:.0f} to {100 * found.high:.0f}%)"


def auroc(
    scores: Sequence[float],
    good: Sequence[bool],
    *,
    sizes: Sequence[int] | None = None,
    groups: Sequence[Hashable] | None = None,
) -> str:
    """Return the AUROC. With `sizes` it is matched: a good item is compared only with bad ones of its size."""
    columns = [np.array(column) for column in (scores, good, sizes) if column is not None]
    return bootstrap(lambda at: ranking.auroc(*(column[at].tolist() for column in columns)), len(good), 2, groups)


def balanced_accuracy(accepted: Sequence[bool], good: Sequence[bool], groups: Sequence[Hashable] | None = None) -> str:
    """Return the mean of the share of good items that are accepted and of bad ones that are not."""
    return auroc(list(map(float, accepted)), good, groups=groups)  # the two are equal for scores of 0 and 1


def calibration_error(confidences: Sequence[float | None], right: Sequence[bool]) -> str:
    """Return the expected calibration error over ten equal bins. A declined question has no confidence to count."""
    stated = np.array([value for value in confidences if value is not None])
    gap = stated - [flag for value, flag in zip(confidences, right, strict=True) if value is not None]
    bins = np.minimum(stated * _BINS, _BINS - 1).astype(int)
    return bootstrap(lambda at: np.abs(np.bincount(bins[at], gap[at])).sum() / len(at), len(stated), digits=3)
