"""Say in words what an evaluation's paired differences show: which run is better, or that it may be noise."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from prostep.evaluation.metrics import METRICS, EvalRun, Metric
from prostep.evaluation.summary import Summary
from prostep.results.outline import counted
from prostep.stats.intervals import Estimate

_FEWEST = 6
"""With fewer items, even a win on every one is within chance: a two-sided sign test on five gives p = 0.06."""
_BETTER = {
    **dict.fromkeys(("em", "declined_uncovered", "evidence_recall", "cites_gold", "verified_precision"), 1),
    **dict.fromkeys(("good_accepted", "bad_rejected"), 1),
    **dict.fromkeys(("wrong_unmarked", "unknown", "model_calls", "retrievals", "tokens"), -1),
    **dict.fromkeys(("cpu_seconds", "money", "kwh"), -1),
}
"""The better direction of the metrics that the gate ignores. Others, such as the share answered, have none."""


@dataclass(frozen=True)
class Comparison:
    """The paired differences of one run from another, or from the baseline."""

    run: str
    minus: str
    differences: Mapping[Metric, Estimate]
    counts: Mapping[Metric, int]
    """How many items each metric applies to, in the run where they are fewer."""
    noun: str

    def winner(self, metric: Metric) -> str | None:
        """Return the run that is better beyond noise on a metric, if either is."""
        lead = self._sign(metric) * (metric.better or _BETTER.get(metric.name, 0))
        return None if not lead else self.run if lead > 0 else self.minus

    def note(self, metric: Metric) -> str:
        """Return the few words that stand under a difference in the table."""
        if metric not in self.differences:
            return ""
        if winner := self.winner(metric):
            return f"{winner} is better"
        if sign := self._sign(metric):
            return f"{self.run} is {'higher' if sign > 0 else 'lower'}"
        if self._rounds_to_zero(metric):
            return "no difference"
        return "too few to tell" if self.counts[metric] < _FEWEST else "within noise"

    @property
    def headline(self) -> str:
        """A sentence on the main metric, which is the first that the release gate checks."""
        metric = next((item for item in self.differences if item.better), None)
        if metric is None:
            return f"{self.run} and {self.minus} have no main figure in common."
        found, size = self.differences[metric], counted(self.counts[metric], self.noun)
        if winner := self.winner(metric):
            gap = found if found.value > 0 else Estimate(-found.value, -found.high, -found.low)
            loser = self.minus if winner == self.run else self.run
            return f"{winner} is better than {loser} on {metric.title}, by {metric.text(gap)} over {size}."
        if self._rounds_to_zero(metric):
            return f"{self.run} and {self.minus} are level on {metric.title}: {metric.text(found)} over {size}."
        subject = f"The difference in {metric.title} between {self.run} and {self.minus}, {metric.text(found)},"
        why = f"it rests on only {size}" if self.counts[metric] < _FEWEST else f"its interval over {size} includes zero"
        return f"{subject} may be noise: {why}."

    @property
    def wins(self) -> Iterator[str]:
        """A sentence for each run that is better on anything, with those metrics."""
        for run in (self.run, self.minus):
            if titles := [metric.title for metric in self.differences if self.winner(metric) == run]:
                yield f"Beyond noise, {run} is better on: {' · '.join(titles)}."

    def _sign(self, metric: Metric) -> int:
        if self.counts[metric] < _FEWEST or self._rounds_to_zero(metric):
            return 0
        found = self.differences[metric]
        return int(found.low > 0) - int(found.high < 0)

    def _rounds_to_zero(self, metric: Metric) -> bool:
        return round(metric.scale * self.differences[metric].value, metric.digits) == 0


def comparisons(summary: Summary) -> list[Comparison]:
    """Return a comparison for each column of differences in the summary's table, in the same order."""
    stored, noun = summary.to_dict(), "question" if summary.kind == "answers" else "step"
    found = []
    for column in (*stored["differences"], *stored["gate"]):
        figures = column["figures"]
        differences = {item: Estimate(**figures[item.name]) for item in METRICS[summary.kind] if item.name in figures}
        runs = [run for run in summary.runs if run.name in (column["run"], column["minus"])]
        counts = {item: min(_count(item, run) for run in runs) for item in differences}
        found.append(Comparison(column["run"], column["minus"], differences, counts, noun))
    return found


def _count(metric: Metric, run: EvalRun) -> int:
    """Return how many of a run's items have any of a metric's measures."""
    known = [~np.isnan(run.column(name)) for name in metric.columns or (metric.name,)]
    return int(np.count_nonzero(np.any(known, axis=0)))
