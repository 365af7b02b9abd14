"""Combine several verifiers into one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeVar

from prostep.errors import InputError
from prostep.runtime.tasks import T, Task, gather
from prostep.schema.steps import Passage, Trajectory, Verdict
from prostep.verifiers.base import BaseVerifier

_Found = TypeVar("_Found", bound=Verdict | None)


@dataclass(frozen=True)
class Ensemble:
    """Several verifiers to use as one `verifier`.

    With `"min"` and `"mean"`, every member is asked. Disagreement lowers a step's score, and if a member cannot judge
    a step, the step is not `good`.

    Attributes:
        members: A list of anything that `ProStep` takes as `verifier`.
        combine: With `"min"`, every member must accept a step. With `"mean"`, the weighted mean of their scores must
            reach 0.5, so one member can be outvoted. With `"cascade"`, each member is asked only about the steps that
            the one before it doubts or cannot judge, and the last that is asked decides.
        weights: One positive number for each member, for `"mean"` only. By default they are equal.

    Raises:
        InputError: If there is no member, `combine` is unknown, or the weights do not fit.

    Example:
        ```python
        verifier = Ensemble([llm, "cpu"], combine="mean", weights=[2, 1])
        engine = ProStep(retriever, llm=llm, verifier=verifier)
        ```
    """

    members: Sequence[Any]
    combine: Literal["min", "mean", "cascade"] = "min"
    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.members, list | tuple) or not self.members:
            raise InputError("an ensemble needs a list of at least one verifier")
        if self.combine not in ("min", "mean", "cascade"):
            raise InputError(f"combine must be 'min', 'mean' or 'cascade', not {self.combine!r}")
        if self.weights is not None and (
            self.combine != "mean"
            or len(self.weights) != len(self.members)
            or not all(isinstance(w, Real) and 0 < float(w) < math.inf for w in self.weights)
        ):
            raise InputError("weights need combine='mean', and one positive number for each member")


class EnsembleVerifier(BaseVerifier):
    """Asks each member of an `Ensemble` concurrently, and combines their verdicts."""

    def __init__(self, ensemble: Ensemble, members: Sequence[BaseVerifier]) -> None:
        self._members, self._by_minimum = members, ensemble.combine == "min"
        self._weights = [1.0] * len(members) if ensemble.weights is None else list(map(float, ensemble.weights))
        self.prompt = next((member.prompt for member in members if member.prompt), None)
        self.prompt_hash = next((member.prompt_hash for member in members if member.prompt_hash), None)
        self.gives_evidence = any(member.gives_evidence for member in members)
        self.judges_paths = any(member.judges_paths for member in members)
        parts = (m.name if w == 1 else f"{w:g}*{m.name}" for m, w in zip(members, self._weights, strict=True))
        self.name = f"{ensemble.combine}({', '.join(parts)})"

    def judge(self, trajectory: Trajectory) -> Task[Verdict]:
        return self._combined((yield from gather(member.verify(trajectory) for member in self._members)))

    def judge_steps(self, trajectory: Trajectory, numbers: Sequence[int]) -> Task[list[Verdict | None]]:
        each = yield from gather(member.judge_steps(trajectory, numbers) for member in self._members)
        return [self._within_budget(verdicts) for verdicts in zip(*each, strict=True)]

    def screen(self, trajectory: Trajectory, query: str, passages: Sequence[Passage]) -> Task[list[Verdict]]:
        each = yield from gather(member.screen(trajectory, query, passages) for member in self._members)
        return [self._combined(verdicts) for verdicts in zip(*each, strict=True)]

    def _within_budget(self, verdicts: Sequence[Verdict | None]) -> Verdict | None:
        """Return the combined verdict. If the budget left a member unasked, only a rejection stands."""
        unasked = (Verdict("unknown", reason="the budget ran out", by=member.name) for member in self._members)
        combined = self._combined([verdict or other for verdict, other in zip(verdicts, unasked, strict=True)])
        return combined if all(verdicts) or combined.label == "bad" else None

    def _combined(self, verdicts: Sequence[Verdict]) -> Verdict:
        """Return one verdict from the members'. One that could not judge might have objected, so none is then good."""
        scored = [(v.score, weight) for v, weight in zip(verdicts, self._weights, strict=True) if v.score is not None]
        scores = [score for score, _ in scored]
        if self._by_minimum:
            score, passed = min(scores, default=1.0), all(verdict.label != "bad" for verdict in verdicts)
        else:
            score = sum(score * weight for score, weight in scored) / sum(w for _, w in scored) if scored else 1.0
            passed = score >= 0.5
        reason = " ".join(f"{v.by}: {v.reason}" for v in verdicts if v.label != "good") or verdicts[0].reason
        if passed and len(scored) < len(verdicts):
            return Verdict("unknown", reason=reason, by=self.name, retryable=any(v.retryable for v in verdicts))
        axes = {axis: min(v.axes[axis] for v in verdicts if axis in v.axes) for v in verdicts for axis in v.axes}
        evidence = tuple(dict.fromkeys(item for verdict in verdicts for item in verdict.evidence))
        # Disagreement takes away up to half of what the score has over its label's floor.
        floor = min(score, 0.5) if passed else 0.0
        score = floor + (score - floor) * (1 - (max(scores) - min(scores)) / 2)
        doubted = not passed and all(verdict.doubted for verdict in verdicts if verdict.label == "bad")
        return Verdict("good" if passed else "bad", round(score, 4), axes, reason, evidence, self.name, doubted)


class CascadeVerifier(EnsembleVerifier):
    """Asks the members in turn, so that a costly one is spared the steps that a cheap one is sure of."""

    def judge(self, trajectory: Trajectory) -> Task[Verdict]:
        for member in self._members:
            verdict = yield from member.verify(trajectory)
            if not _is_open(verdict):
                break
        return verdict

    def judge_steps(self, trajectory: Trajectory, numbers: Sequence[int]) -> Task[list[Verdict | None]]:
        return self._in_turn(numbers, lambda member, some: member.judge_steps(trajectory, some))

    def screen(self, trajectory: Trajectory, query: str, passages: Sequence[Passage]) -> Task[list[Verdict]]:
        return self._in_turn(passages, lambda member, some: member.screen(trajectory, query, some))

    def _in_turn(
        self, items: Sequence[T], ask: Callable[[BaseVerifier, Sequence[T]], Task[list[_Found]]]
    ) -> Task[list[_Found]]:
        first, *others = self._members
        verdicts = yield from ask(first, items)
        for member in others:
            if places := [n for n, verdict in enumerate(verdicts) if _is_open(verdict)]:
                found = yield from ask(member, [items[n] for n in places])
                for n, verdict in zip(places, found, strict=True):
                    verdicts[n] = verdict
        return verdicts


def _is_open(verdict: Verdict | None) -> bool:
    return verdict is not None and (verdict.doubted or verdict.label == "unknown")
