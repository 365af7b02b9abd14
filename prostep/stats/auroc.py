"""AUROC: how well scores tell good items from bad ones."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence


def auroc(scores: Sequence[float], good: Sequence[bool], groups: Sequence[Hashable] | None = None) -> float:
    """Return the chance that a good item outscores a bad one, or NaN if there is no such pair.

    A tie counts as half. With `groups`, only items of the same group are compared.
    """
    sides: dict[Hashable, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for score, label, group in zip(scores, good, [None] * len(scores) if groups is None else groups, strict=True):
        if score is None or math.isnan(score):
            raise ValueError("an item has no score; give it one, or leave it out")
        sides[group][bool(label)].append(score)
    wins = pairs = 0.0
    for worse, better in sides.values():
        worse.sort()
        wins += sum(bisect_left(worse, score) + bisect_right(worse, score) for score in better) / 2
        pairs += len(better) * len(worse)
    return wins / pairs if pairs else math.nan
