"""Turn a verifier's scores into the chance that an answer is right, and find the threshold for an error rate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, SkipValidation

from prostep.errors import InputError
from prostep.schema.steps import Step
from prostep.stats import logistic
from prostep.stats.intervals import error_bound
from prostep.storage.rows import Row, read_rows
from prostep.storage.validation import Number, Probability, validated

FORMAT = 1
MIN_SAMPLE = 20
RISK = 0.1
"""The chance that a threshold's stated bound does not hold."""

_SHARES = 10
"""Thresholds are tried that keep one tenth of the sample, two tenths, and so on."""


@dataclass(frozen=True)
class Calibration:
    """A logistic map from one verifier's scores to confidence, with the threshold that was found for it."""

    verifier: str
    """The name of the verifier whose scores it was fitted to."""
    weights: Mapping[str, Annotated[Number, Field(allow_inf_nan=False)]]
    """The logistic regression's `bias`, and its weight for each signal."""
    sample_size: SkipValidation[int | None] = None
    """The number of labelled answers that it was fitted to. It is only a record, so any value is read."""
    min_confidence: Probability | None = None
    """The lowest confidence that holds the error rate, or None if none could be shown to."""
    error_bound: Probability | None = None
    """With probability 1 - RISK, at most this share of the answers at or over `min_confidence` is wrong."""
    coverage: Probability | None = None
    """The share of the sample at or over `min_confidence`."""

    def to_dict(self) -> dict[str, Any]:
        """Return the form in which a file or a manifest stores it."""
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_row(cls, row: Row) -> "Calibration":
        """Return the calibration in a row, or raise `InputError` with the field that is wrong."""
        row.check_format(FORMAT)
        weights = row.get("weights")
        if not isinstance(weights, dict) or "bias" not in weights:
            raise row.error("not a calibration; make one with `prostep calibrate`")
        return validated(cls, row.fields | {"verifier": row.text("verifier", required=True)}, row.place)

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        """Return the calibration in a file that `prostep calibrate` wrote."""
        return cls.from_row(next(read_rows(path), Row({}, str(path))))


def confidence(steps: Sequence[Step], calibration: Calibration | None) -> float | None:
    """Return the chance that a path's answer is right, or uncalibrated its lowest score. None if it is not judged."""
    signals = _signals(steps)
    if signals is None:
        return None
    return round(logistic.predict(calibration.weights, signals) if calibration else min(_scores(steps)), 4)


def calibrate(verifier: str, paths: Sequence[Sequence[Step]], right: Sequence[bool], error_rate: float) -> Calibration:
    """Fit a calibration to a random sample of answers.

    Args:
        verifier: The name of the verifier that judged them.
        paths: The steps of each answer, with their verdicts.
        right: Whether each answer is right.
        error_rate: The share of the answers at or over the threshold that may be wrong.

    Returns:
        The calibration. Its `min_confidence` is None if no threshold can be shown to hold the rate.

    Raises:
        InputError: If too few answers were judged, or all are right, or all are wrong.
    """
    judged = [(signals, label) for path, label in zip(paths, right, strict=True) if (signals := _signals(path))]
    if len(judged) < MIN_SAMPLE:
        raise InputError(
            f"calibration needs at least {MIN_SAMPLE} labelled results with a judged answer, not {len(judged)}"
        )
    rows, labels = zip(*judged, strict=True)
    if len(set(labels)) == 1:
        raise InputError(f"every labelled answer is {'right' if labels[0] else 'wrong'}; calibration needs both kinds")
    weights = logistic.fit(rows, labels)
    if weights["weakest"] < 0:  # a small sample can say so by chance, but a weaker step must never raise confidence
        weights = logistic.fit([row | {"weakest": 0.0} for row in rows], labels)
    scored = [(round(logistic.predict(weights, row), 4), label) for row, label in judged]
    return Calibration(verifier, weights, len(scored), *_threshold(scored, error_rate))


def _threshold(scored: list[tuple[float, bool]], error_rate: float) -> tuple[float, float, float] | tuple[()]:
    """Return the lowest threshold that holds the rate, its bound and its coverage. All candidates share the risk."""
    ranked = sorted((score for score, _ in scored), reverse=True)
    thresholds = sorted({ranked[math.ceil(len(ranked) * n / _SHARES) - 1] for n in range(1, _SHARES + 1)})
    for threshold in thresholds:
        kept = [label for score, label in scored if score >= threshold]
        bound = error_bound(kept.count(False), len(kept), RISK / len(thresholds))
        if bound <= error_rate:
            return threshold, round(bound, 4), round(len(kept) / len(scored), 4)
    return ()


def _scores(steps: Sequence[Step]) -> list[float]:
    """Return the score of each step that has a verdict. One that could not be judged counts as 0.5."""
    verdicts = (step.verdict for step in steps if step.verdict)
    return [0.5 if verdict.score is None else verdict.score for verdict in verdicts]


def _signals(steps: Sequence[Step]) -> dict[str, float] | None:
    """Return the regression's features for a path, or None if it does not end in a judged answer."""
    if not steps or steps[-1].declines or steps[-1].kind == "small_talk":
        return None
    if steps[-1].verdict is None or steps[-1].verdict.score is None:
        return None
    scores, logic = _scores(steps), steps[-1].verdict.axes.get("logic", steps[-1].verdict.score)
    answer = logistic.logit(scores[-1])
    # An unsupported remark on the way sinks a step, and yet its answer may be right.
    return {"answer": answer, "weakest": logistic.logit(min(scores)), "aside": max(0, logistic.logit(logic) - answer)}
