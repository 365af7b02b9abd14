"""How well scores tell good items from bad ones."""

from collections.abc import Hashable, Sequence

import numpy as np


def auroc(scores: Sequence[float], good: Sequence[bool], groups: Sequence[Hashable] | None = None) -> float:
    """The chance that a good item outscores a bad one. With `groups`, only items of the same group are compared."""
    values, truth = np.asarray(scores, dtype=float), np.asarray(good, dtype=bool)
    wins = pairs = 0.0
    for group in set(groups or [None]):
        members = np.array([item == group for item in groups]) if groups else np.ones(len(values), dtype=bool)
        better, worse = values[members & truth], np.sort(values[members & ~truth])
        wins += float((np.searchsorted(worse, better, "left") + np.searchsorted(worse, better, "right")).sum()) / 2
        pairs += len(better) * len(worse)
    return wins / pairs if pairs else float("nan")
