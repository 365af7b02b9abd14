"""Choose the steps that a person reviews, and their order, and turn each mark into a label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from prostep.errors import InputError
from prostep.formats.labels import LabelledStep
from prostep.formats.trajectories import trajectory_from_row, trajectory_to_dict
from prostep.results.result import Result
from prostep.schema.steps import Step, Trajectory, Verdict
from prostep.storage.rows import Row
from prostep.verifiers.calibration import confidence
from prostep.verifiers.rules import RULES


@dataclass(frozen=True)
class Case:
    """A step to review. A `sampled` one was drawn at random, so its mark can be used for calibration."""

    result: Result
    step: Step
    sampled: bool = False

    @property
    def trajectory(self) -> Trajectory:
        """The path that ends in this step."""
        others, steps = {step.id: step for step in (*self.result.steps, *self.result.tree)}, [self.step]
        while parent := others.pop(steps[0].parent or "", None):
            steps.insert(0, parent)
        return Trajectory(self.result.question, tuple(steps))

    @property
    def key(self) -> str:
        """The key under which this step's label is stored."""
        return LabelledStep(
            trajectory_from_row(Row(trajectory_to_dict(self.trajectory), self.step.id)), True, "person"
        ).key

    def marked(self, label: str, failed: tuple[str, ...], critique: str, by: str) -> dict[str, Any]:
        """Return the line of the labels file for a person's mark on this step."""
        own = LabelledStep(
            self.trajectory, label == "good", "person", failed, critique, question_id=self.result.id or "", by=by
        )
        row = own.to_dict() | {"label": label}
        if self.sampled:
            scores = [step.verdict.score for step in self.result.steps if step.verdict]
            row["sample"] = {"verifier": _verifier(self.result), "scores": scores}
        return row


def doubtful(results: Sequence[Result]) -> list[Case]:
    """Return the steps of deferred answers, and then every other step that a model judged, least certain first."""
    deferred = [Case(result, step) for result in results if result.status == "deferred" for step in result.steps]
    judged = [Case(result, step) for result in results for step in (*result.steps, *result.tree) if step.verdict]
    cases = (*deferred, *sorted(judged, key=_certainty))
    return [case for case in cases if not (case.step.verdict and case.step.verdict.by == RULES)]


def sampled(results: Sequence[Result], seed: int) -> list[Case]:
    """Return the judged answers in a random order, so that the marks are a random sample wherever a person stops."""
    cases = [Case(item, item.steps[-1], sampled=True) for item in results if confidence(item.steps, None) is not None]
    Random(seed).shuffle(cases)
    return cases


def sampled_marks(rows: Sequence[Row]) -> Iterator[tuple[str, list[Step], bool]]:
    """Yield the verifier, the path's scores and whether it was last marked good, for each sampled answer."""
    latest = {LabelledStep.from_row(row).key: row for row in rows}
    for key, row in {LabelledStep.from_row(row).key: row for row in rows if row.get("sample")}.items():
        match row.get("sample"):
            case {"verifier": str(name), "scores": [*scores, int() | float() as last]} if all(map(_is_score, scores)):
                path = [Step(verdict=Verdict("unknown", score)) for score in (*scores, last)]
            case _:
                raise row.error("'sample' must hold the verifier's name, and its scores from 0 to 1")
        if (label := latest[key].text("label").lower()) != "unknown":
            yield name, path, label == "good"


def _certainty(case: Case) -> float:
    score = case.step.verdict.score if case.step.verdict else None
    return 0.0 if score is None else abs(score - 0.5)


def _is_score(value: Any) -> bool:
    return value is None or (isinstance(value, int | float) and 0 <= value <= 1)


def _verifier(result: Result) -> str:
    match result.run:
        case {"models": {"verifier": str(name)}}:
            return name
    raise InputError("a result does not name its verifier in run.models.verifier")
