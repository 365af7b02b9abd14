"""From a verifier's scores to the chance that an answer is right, and the confidence that holds an error rate."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from prostep.errors import InputError
from prostep.schema.steps import Step
from prostep.stats import logistic
from prostep.stats.intervals import error_bound
from prostep.storage.rows import Row, read_rows

FORMAT = 1
MIN_SAMPLE = 20
RISK = 0.1
"""The chance that a threshold's stated bound does not hold."""

_SHARES = 10
"""Thresholds are tried that keep one tenth of the sample, two tenths, and so on."""


@dataclass(frozen=True)
class Calibration:
    verifier: str
    weights: logistic.Weights
    sample_size: int
    min_confidence: float | None = None
    error_bound: float | None = None
    """With probability 1 - RISK, at most this share of the answers at or over `min_confidence` is wrong."""
    coverage: float | None = None
    """The share of the sample at or over `min_confidence`."""

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_row(cls, row: Row) -> "Calibration":
        row.check_format(FORMAT)
        weights = row.get("weights")
        if not isinstance(weights, dict) or "bias" not in weights:
            raise row.error("not a calibration; make one with `prostep calibrate`")
        limits = [row.get(name) for name in ("min_confidence", "error_bound", "coverage")]
        if not all(isinstance(weight, int | float) and abs(weight) < math.inf for weight in weights.values()):
            raise row.error("a calibration's weights must be numbers")
        if not all(limit is None or (isinstance(limit, int | float) and 0 <= limit <= 1) for limit in limits):
            raise row.error("min_confidence, error_bound and coverage must each be null or a number from 0 to 1")
        return cls(row.text("verifier", required=True), weights, row.get("sample_size"), *limits)

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        return cls.from_row(next(read_rows(path), Row({}, str(path))))


def confidence(steps: Sequence[Step], calibration: Calibration | None) -> float | None:
    """The chance that a path's answer is right; uncalibrated, its lowest score. None if it has no judged answer."""
    signals = _signals(steps)
    if signals is None:
        return None
    return round(logistic.predict(calibration.weights, signals) if calibration else min(_scores(steps)), 4)


def calibrate(verifier: str, paths: Sequence[Sequence[Step]], right: Sequence[bool], error_rate: float) -> Calibration:
    """Fit to a random sample of answers. `min_confidence` is None if no threshold can be shown to hold the rate."""
    judged = [(signals, label) for path, label in zip(paths, right, strict=True) if (signals := _signals(path))]
    if len(judged) < MIN_SAMPLE:
        raise InputError(
            f"calibration needs at least {MIN_SAMPLE} labelled results with a judged answer, not {len(judged)}"
        )
    rows, labels = zip(*judged, strict=True)
    if len(set(labels)) == 1:
        raise InputError(f"every labelled answer is {'right' if labels[0] else 'wrong'}; calibration needs both kinds")
    weights = logistic.fit(rows, labels)
    scored = [(round(logistic.predict(weights, row), 4), label) for row, label in judged]
    return Calibration(verifier, weights, len(scored), *_threshold(scored, error_rate))


def _threshold(scored: list[tuple[float, bool]], error_rate: float) -> tuple[float, float, float] | tuple[()]:
    """The lowest threshold whose bound holds the rate. The risk is split among all that might have been chosen."""
    ranked = sorted((score for score, _ in scored), reverse=True)
    thresholds = sorted({ranked[math.ceil(len(ranked) * n / _SHARES) - 1] for n in range(1, _SHARES + 1)})
    for threshold in thresholds:
        kept = [label for score, label in scored if score >= threshold]
        bound = error_bound(kept.count(False), len(kept), RISK / len(thresholds))
        if bound <= error_rate:
            return threshold, round(bound, 4), round(len(kept) / len(scored), 4)
    return ()


def _scores(steps: Sequence[Step]) -> list[float]:
    """A step that could not be judged counts as a toss-up."""
    verdicts = (step.verdict for step in steps if step.verdict)
    return [0.5 if verdict.score is None else verdict.score for verdict in verdicts]


def _signals(steps: Sequence[Step]) -> dict[str, float] | None:
    if not steps or steps[-1].declines or steps[-1].kind == "small_talk":
        return None
    if steps[-1].verdict is None or steps[-1].verdict.score is None:
        return None
    scores, logic = _scores(steps), steps[-1].verdict.axes.get("logic", steps[-1].verdict.score)
    answer = logistic.logit(scores[-1])
    # An unsupported remark on the way sinks a step, and yet its answer may be right.
    return {"answer": answer, "weakest": logistic.logit(min(scores)), "aside": max(0, logistic.logit(logic) - answer)}
