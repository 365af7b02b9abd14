"""The metrics that an evaluation reports, and which of them the release gate checks."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prostep.stats.auroc import auroc
from prostep.stats.intervals import Estimate, bootstrap, wilson

Values = NDArray[np.float64]
Measures = Mapping[str, float | None]
"""The measures of one question or labelled step. One that does not apply to it is None or absent."""


@dataclass(frozen=True)
class EvalRun:
    """One strategy, policy or verifier, measured on each item."""

    name: str
    keys: Sequence[str]
    """A hash of each item and its gold answer or label, by which two runs are paired."""
    items: Sequence[Measures]
    groups: Sequence[str] | None = None
    about: Mapping[str, Any] = field(default_factory=dict)

    def column(self, name: str) -> Values:
        """Return one measure of every item, with NaN where it does not apply."""
        return np.array([item.get(name) for item in self.items], dtype=np.float64)


def _mean(values: Values) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan


@dataclass(frozen=True)
class Metric:
    """One row of an evaluation's table: a statistic over the items' measures, and how it is shown."""

    name: str
    title: str
    digits: int = 1
    scale: float = 100
    """The factor for display. Stored values are never scaled."""
    share: bool = False
    """Whether it is a proportion, which gets a Wilson interval in place of a bootstrap."""
    better: int = 0
    """1 if higher is better, -1 if lower is, and 0 if the release gate ignores it."""
    columns: tuple[str, ...] = ()
    """The measures that `statistic` is given. The default is the one with the metric's own name."""
    statistic: Callable[..., float] = _mean

    def of(self, run: EvalRun) -> Estimate | None:
        """Return the metric's value and interval for a run, or None if it applies to no item."""
        value, everything = self._at(run), np.arange(len(run.items))
        if math.isnan(value(everything)):
            return None
        if self.share:
            flags = run.column(self.name)
            return wilson(int(np.nansum(flags)), int(np.count_nonzero(~np.isnan(flags))))
        return bootstrap(value, len(everything), run.groups)

    def difference(self, run: EvalRun, other: EvalRun) -> Estimate | None:
        """Return `run` minus `other`, by a paired bootstrap. The two must hold the same items in the same order.

        A metric that the gate checks leaves out the items that only one of them measured. Otherwise a baseline that
        applied it to fewer questions would differ from an identical run.
        """
        ours, theirs, everything = self._at(run, other), self._at(other, run), np.arange(len(run.items))
        if math.isnan(ours(everything) - theirs(everything)):
            return None
        return bootstrap(lambda at: ours(at) - theirs(at), len(everything), run.groups)

    def is_worse(self, difference: Estimate) -> bool:
        """Return whether a difference is worse beyond noise: its whole interval is on the wrong side of zero."""
        return max(self.better * difference.low, self.better * difference.high) < 0

    def text(self, estimate: Estimate | None) -> str:
        """Return an estimate as the table shows it."""
        return estimate.text(self.digits, self.scale) if estimate else ""

    def _at(self, run: EvalRun, paired: EvalRun | None = None) -> Callable[[NDArray[np.intp]], float]:
        both = paired if paired and self.better else run
        names = self.columns or (self.name,)
        columns = [np.where(np.isnan(both.column(name)), np.nan, run.column(name)) for name in names]
        return lambda at: self.statistic(*(column[at] for column in columns))


def estimates(figures: Iterable[Metric], run: EvalRun, minus: EvalRun | None = None) -> dict[str, Estimate]:
    """Return each metric that applies to a run, or to its difference from the run `minus`."""
    found = {figure.name: figure.difference(run, minus) if minus else figure.of(run) for figure in figures}
    return {name: estimate for name, estimate in found.items() if estimate}


ANSWERS = (
    Metric("em", "exact match, %", share=True),
    Metric("f1", "F1", better=1),
    Metric("accuracy", "right, or rightly declined, %", share=True, better=1),
    Metric("declined_covered", "declined, % of covered", share=True, better=-1),
    Metric("declined_uncovered", "declined, % of uncovered", share=True),
    Metric("wrong_unmarked", "shown unmarked, % of wrong", share=True),
    Metric("evidence_recall", "evidence recall, %"),
    Metric("cites_gold", "cites a gold passage, % of answers", share=True),
    Metric("answered", "answered, %", share=True),
    Metric("verified", "verified, %", share=True),
    Metric("verified_precision", "right, % of verified", share=True),
    Metric("verified_right", "verified and right, %", share=True, better=1),
    Metric("verified_wrong", "verified but wrong, %", share=True, better=-1),
    Metric("right_but_flawed", "with a rejected step, % of right", share=True),
    Metric("model_calls", "model calls a question", scale=1),
    Metric("retrievals", "retrievals a question", scale=1),
    Metric("tokens", "tokens a question", digits=0, scale=1),
    Metric("cpu_seconds", "CPU seconds a question", digits=2, scale=1),
    Metric("money", "money for 1,000 questions", digits=2, scale=1000),
    Metric("kwh", "Wh for 1,000 questions", digits=2, scale=10**6),
)
STEPS = (
    Metric(
        "auroc",
        "AUROC",
        digits=3,
        scale=1,
        better=1,
        columns=("score", "good"),
        statistic=lambda score, good: auroc(score.tolist(), good.tolist()),
    ),
    Metric(
        "balanced_accuracy",
        "balanced accuracy, %",
        better=1,
        columns=("good_accepted", "bad_rejected"),
        statistic=lambda accepted, rejected: (_mean(accepted) + _mean(rejected)) / 2,
    ),
    Metric("good_accepted", "accepted, % of good steps", share=True),
    Metric("bad_rejected", "rejected, % of bad steps", share=True),
    Metric("unknown", "could not be judged, %", share=True),
)
METRICS = {"answers": ANSWERS, "steps": STEPS}
