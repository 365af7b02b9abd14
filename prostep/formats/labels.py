"""Read and write labelled steps. The format is the same whoever labelled them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from prostep.formats.trajectories import trajectory_from_row, trajectory_rows, trajectory_to_dict
from prostep.schema.steps import Trajectory
from prostep.storage.cache import digest
from prostep.storage.rows import Row
from prostep.text.words import normalize

FORMAT = 1

CHECKS = {
    "entity": "it takes the wrong entity or relation, or a fact that no earlier document gives",
    "search": "its query is off target, repeats an earlier one, or asks for what is already known",
    "reasoning": "its conclusion does not follow from the evidence so far",
    "answer": "its answer is unsupported, of the wrong kind, or answers another question",
    "recovery": "after a useless search it carries on as if the search had worked",
    "overconfidence": "it answers from memory before it has evidence",
}
"""A step fails a check if this is so. It is good only if it passes all six."""

ORIGINS = ("near_miss", "gold", "model", "teacher", "person")
"""Where two label the same step, the later of these wins."""


@dataclass(frozen=True)
class LabelledStep:
    """A judgement of the last step of `trajectory`."""

    trajectory: Trajectory
    good: bool
    origin: str
    failed: tuple[str, ...] = ()
    critique: str = ""
    claim: str = ""
    """The claim at fault, if that is known."""
    fault: str = ""
    """The one-word critique that a T5 verifier learns to write, if that is known."""
    helpful: tuple[str, ...] | None = None
    """The ids of the step's own passages that the question needs, if that is known."""
    question_id: str = ""
    by: str = ""
    """Which teacher, person, rule or kind of near miss."""

    @cached_property
    def key(self) -> str:
        """A hash of the step and those before it, which all labels of one step share."""
        return digest(trajectory_to_dict(self.trajectory))

    @property
    def group(self) -> str:
        """What the labels of one question share, so that they are never split between training and validation."""
        return self.question_id or normalize(self.trajectory.question)

    def to_dict(self) -> dict[str, Any]:
        """Return the row of a labels file."""
        names = ("origin", "by", "failed", "critique", "claim", "fault", "helpful", "question_id")
        own = {"label": "good" if self.good else "bad", **{name: getattr(self, name) for name in names}}
        return {"format": FORMAT, **own, **trajectory_to_dict(self.trajectory)}

    @classmethod
    def from_row(cls, row: Row) -> "LabelledStep":
        """Return the label in a row. An `unknown` is read as not good, so a caller must test the row for it."""
        row.check_format(FORMAT)
        if row.get("label") is None:
            raise row.error("no 'label' field, so this is not a labels file; make one with `prostep-train label`")
        label, origin = (row.text(name, required=True).lower() for name in ("label", "origin"))
        failed = row.get("failed") or []
        if label not in ("good", "bad", "unknown"):
            raise row.error(f"'label' must be good, bad or unknown, not {label!r}")
        if origin not in ORIGINS:
            raise row.error(f"'origin' must be one of {', '.join(ORIGINS)}, not {origin!r}")
        if not isinstance(failed, list) or any(name not in list(CHECKS) for name in failed):
            raise row.error(f"'failed' must be a list of some of {', '.join(CHECKS)}, not {failed!r}")
        trajectory = trajectory_from_row(row)
        if not trajectory.steps:
            raise row.error("'steps' is empty, so there is no step to label")
        helpful = None if row.get("helpful") is None else tuple(row.texts("helpful"))
        texts = {name: row.text(name) for name in ("critique", "claim", "fault", "question_id", "by")}
        return cls(
            trajectory, label == "good", origin, () if label == "good" else tuple(failed), helpful=helpful, **texts
        )


def read_labels(paths: Iterable[Path]) -> list[LabelledStep]:
    """Return one label for each step: the one from the most trusted origin, and of those the last.

    `unknown` is never a training label. From a person, it withdraws the step until a person labels it again.
    """
    rivals: dict[str, list[LabelledStep]] = defaultdict(list)
    withdrawn = set()
    for row in (row for path in paths for row in trajectory_rows(path)):
        label = LabelledStep.from_row(row)
        if row.text("label").lower() != "unknown":
            rivals[label.key].append(label)
            if label.origin == "person":
                withdrawn.discard(label.key)
        elif label.origin == "person":
            withdrawn.add(label.key)
    return [_winner(labels) for key, labels in rivals.items() if key not in withdrawn]


def _winner(labels: Sequence[LabelledStep]) -> LabelledStep:
    """Return the label that wins among those of one step.

    A correction that was made by copying a line may still hold the critique that it overturns, which is then dropped.
    """
    best = max(reversed(labels), key=lambda label: ORIGINS.index(label.origin))
    stale = any(other.good != best.good and other.critique == best.critique != "" for other in labels)
    return replace(best, critique="", claim="", fault="") if stale else best
