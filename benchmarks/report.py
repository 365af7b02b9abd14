"""Figures with their 95% intervals, and tables of them in Markdown."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from prostep.stats import intervals


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def bootstrap(statistic: Callable[[NDArray[np.intp]], float], count: int, digits: int = 1) -> str:
    """A statistic of the items at the positions that it is given, and its percentile interval."""
    return intervals.bootstrap(statistic, count).text(digits)


def mean(values: Sequence[float]) -> str:
    array = np.asarray(values)
    return bootstrap(lambda sample: float(array[sample].mean()), len(array))


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median and the range of repeated timings."""
    return f"{np.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def share(flags: Sequence[bool]) -> str:
    """With its Wilson interval."""
    if not flags:
        return "none"
    found = intervals.wilson(sum(flags), len(flags))
    return f"{found.value:.0%} of {len(flags)} ({100 * found.low:.0f} to {100 * found.high:.0f})"
