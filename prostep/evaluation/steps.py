"""Read labelled steps, and measure a verifier's verdict on each."""

from collections.abc import Iterator
from pathlib import Path

from prostep.errors import InputError
from prostep.evaluation.metrics import Measures
from prostep.formats.labels import LabelledStep, read_labels
from prostep.formats.trajectories import trajectory_from_row, trajectory_rows
from prostep.schema.steps import UNJUDGED
from prostep.storage.rows import NotRowsError, Row

_HINT = "to answer questions, give --corpus or --retriever"


def read_labelled(path: Path) -> list[LabelledStep]:
    """Return the labelled steps of a labels file, or of trajectories whose steps have a `judge_label`."""
    try:
        first = next(trajectory_rows(path), Row({}, ""))
    except NotRowsError as error:
        raise InputError(f"{error}; {_HINT}") from error
    if first.get("origin"):
        labels = read_labels([path])
    else:
        labels = [label for row in trajectory_rows(path) for label in _step_labels(row)]
    if not labels:
        raise InputError(f"{path} holds no labelled steps; {_HINT}")
    return labels


def measure_step(good: bool, label: str, score: float | None) -> Measures:
    """Return the measures of one verdict.

    A step that could not be judged is neither accepted nor rejected, so an outage cannot pass for accuracy.
    """
    return {
        "good": good,
        "score": UNJUDGED if score is None else score,
        "good_accepted": label == "good" if good else None,
        "bad_rejected": None if good else label == "bad",
        "unknown": label == "unknown",
    }


def _step_labels(row: Row) -> Iterator[LabelledStep]:
    marks = [step.text("judge_label").lower() for step in row.rows("steps")]
    if wrong := set(marks) - {"good", "bad", "unknown", ""}:
        raise row.error(f"'judge_label' must be GOOD, BAD or UNKNOWN, not {min(wrong)!r}")
    for count, mark in enumerate(marks, 1):
        if mark in ("good", "bad"):
            yield LabelledStep(trajectory_from_row(row).first(count), mark == "good", "gold")
