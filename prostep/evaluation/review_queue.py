"""Which steps a person is asked about, in what order, and the line that each mark becomes."""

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
    """A step of a result. A `sampled` one was drawn at random, so that its mark can calibrate."""

    result: Result
    step: Step
    sampled: bool = False

    @property
    def trajectory(self) -> Trajectory:
        others, steps = {step.id: step for step in (*self.result.steps, *self.result.tree)}, [self.step]
        while parent := others.pop(steps[0].parent or "", None):
            steps.insert(0, parent)
        return Trajectory(self.result.question, tuple(steps))

    @property
    def key(self) -> str:
        """That of its label, as it will be read back."""
        return LabelledStep(
            trajectory_from_row(Row(trajectory_to_dict(self.trajectory), self.step.id)), True, "person"
        ).key

    def marked(self, label: str, failed: tuple[str, ...], critique: str, by: str) -> dict[str, Any]:
        own = LabelledStep(
            self.trajectory, label == "good", "person", failed, critique, question_id=self.result.id or "", by=by
        )
        row = own.to_dict() | {"label": label}
        if self.sampled:
            scores = [step.verdict.score for step in self.result.steps if step.verdict]
            row["sample"] = {"verifier": _verifier(self.result), "scores": scores}
        return row


def doubtful(results: Sequence[Result]) -> list[Case]:
    """The paths of deferred answers, and then every other step that a model judged, the least certain first."""
    deferred = [Case(result, step) for result in results if result.status == "deferred" for step in result.steps]
    judged = [Case(result, step) for result in results for step in (*result.steps, *result.tree) if step.verdict]
    cases = (*deferred, *sorted(judged, key=_certainty))
    return [case for case in cases if not (case.step.verdict and case.step.verdict.by == RULES)]


def sampled(results: Sequence[Result], seed: int) -> list[Case]:
    """Each judged answer, in a random order. So wherever a person stops, the marks are a random sample."""
    cases = [Case(item, item.steps[-1], sampled=True) for item in results if confidence(item.steps, None) is not None]
    Random(seed).shuffle(cases)
    return cases


def sampled_marks(rows: Sequence[Row]) -> Iterator[tuple[str, list[Step], bool]]:
    """For each answer of a random sample: its verifier, its path's verdicts, and whether it was last marked good."""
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
