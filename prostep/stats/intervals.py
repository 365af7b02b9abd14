"""Confidence intervals and bounds."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

_RESAMPLES = 1000
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def text(self, digits: int, scale: float = 1) -> str:
        """Return it as `value (low to high)`, with each number multiplied by `scale`."""
        value, low, high = (f"{scale * number:z,.{digits}f}" for number in (self.value, self.low, self.high))
        return f"{value} ({low} to {high})"


def bootstrap(
    statistic: Callable[[NDArray[np.intp]], float], count: int, groups: Sequence[Hashable] | None = None
) -> Estimate:
    """Return a statistic of `count` items, with its percentile bootstrap interval.

    `statistic` is given the positions of the items in a resample. The items of one group are drawn together, since the
    steps of one question are not independent.
    """
    members: dict[Hashable, list[int]] = defaultdict(list)
    for position, group in enumerate(groups or ()):
        members[group].append(position)
    clusters, random, values = list(members.values()), np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        drawn = random.integers(len(clusters) or count, size=len(clusters) or count)
        values.append(statistic(np.array([n for at in drawn for n in clusters[at]]) if clusters else drawn))
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return Estimate(float(statistic(np.arange(count))), float(low), float(high))


def wilson(hits: int, count: int) -> Estimate:
    """Return a proportion with its Wilson interval, which has a width even when all items are hits, or none is."""
    middle = (hits + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return Estimate(hits / count, middle - half if hits else 0.0, middle + half if hits < count else 1.0)


def error_bound(errors: int, count: int, risk: float) -> float:
    """Return the Clopper-Pearson upper bound on an error rate, which holds with a confidence of `1 - risk`."""

    def at_most(rate: float) -> float:
        ways = (math.lgamma(count + 1) - math.lgamma(k + 1) - math.lgamma(count - k + 1) for k in range(errors + 1))
        return sum(math.exp(w + k * math.log(rate) + (count - k) * math.log1p(-rate)) for k, w in enumerate(ways))

    low, high = errors / count, 1.0
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if at_most(middle) > risk else (low, middle)
    return high
