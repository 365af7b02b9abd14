"""The interface of a verifier, and the adapter that makes a user's function into one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from prostep.errors import InputError
from prostep.evidence.answer_kinds import with_kind
from prostep.models.chat.retry import PromptError
from prostep.runtime.callables import Function
from prostep.runtime.tasks import CallFailed, OutOfBudget, Task, call, gather
from prostep.schema.options import Verifier
from prostep.schema.steps import Passage, Step, Trajectory, Verdict
from prostep.verifiers.calibration import Calibration
from prostep.verifiers.rules import by_rule


class BaseVerifier(ABC):
    """Judges steps. A subclass sets `name` and implements `judge`; callers use the `verify` methods and `screen`."""

    name: str
    """The verifier and its version. It is each verdict's `by`, and what a calibration is tied to."""
    prompt_hash: str | None = None
    prompt: str | None = None
    """The system prompt, if it has one that `prompts=` can replace."""
    calibration: Calibration | None = None
    """The calibration that it comes with, if any."""
    gives_evidence = False
    """Whether a verdict's evidence is the sentences on which each claim was accepted, and not a match of words."""
    judges_paths = False
    """Whether it judges several steps in one call, so that a search should wait for a path to end."""

    def verify(self, trajectory: Trajectory) -> Task[Verdict]:
        """Return the verdict on a trajectory's last step: by rule if one applies, and otherwise from `judge`."""
        trajectory = with_kind(trajectory)
        return by_rule(trajectory) or (yield from self._signed(self.judge(trajectory)))

    def verify_all(self, trajectory: Trajectory) -> Task[list[Step]]:
        """Return a finished trajectory's steps, each with its verdict."""
        trajectory = with_kind(trajectory)
        verdicts = yield from gather(self.verify(trajectory.first(n + 1)) for n in range(len(trajectory.steps)))
        return [replace(step, verdict=verdict) for step, verdict in zip(trajectory.steps, verdicts, strict=True)]

    def verify_steps(self, trajectory: Trajectory, numbers: Sequence[int]) -> Task[list[Verdict | None]]:
        """Return the verdicts on the steps with these numbers, from 1; None where the budget had no room for one."""
        trajectory = with_kind(trajectory)
        verdicts = {number: by_rule(trajectory.first(number)) for number in numbers}
        if undecided := [number for number in numbers if verdicts[number] is None]:
            verdicts.update(zip(undecided, (yield from self.judge_steps(trajectory, undecided)), strict=True))
        return [verdicts[number] for number in numbers]

    @abstractmethod
    def judge(self, trajectory: Trajectory) -> Task[Verdict]:
        """Return the verdict on a last step that no rule decides."""

    def judge_steps(self, trajectory: Trajectory, numbers: Sequence[int]) -> Task[list[Verdict | None]]:
        """Return the verdicts on steps that no rule decides. A rejection is kept even if the budget stops the rest."""

        def within_budget(number: int) -> Task[Verdict | None]:
            try:
                return (yield from self._signed(self.judge(trajectory.first(number))))
            except OutOfBudget:
                return None

        return (yield from gather(map(within_budget, numbers)))

    def screen(self, trajectory: Trajectory, query: str, passages: Sequence[Passage]) -> Task[list[Verdict]]:
        """Return a verdict on whether each passage helps, as a result of searching for `query` after these steps."""
        searches = (trajectory.then(Step(search=query, passages=(passage,))) for passage in passages)
        return (yield from gather(self._signed(self.judge_passage(search)) for search in searches))

    def judge_passage(self, trajectory: Trajectory) -> Task[Verdict]:
        """Return the verdict on the one passage of a trajectory's last step."""
        return self.judge(trajectory)

    def _signed(self, judging: Task[Verdict]) -> Task[Verdict]:
        """Return the verdict with this verifier's name on it. A failed call gives `unknown`, never `bad`."""
        try:
            verdict = yield from judging
        except (CallFailed, PromptError) as failure:
            verdict = Verdict("unknown", reason=str(failure), retryable=isinstance(failure, CallFailed))
        return replace(verdict, by=verdict.by or self.name)


class FunctionVerifier(BaseVerifier):
    """A user's `Verifier` function, with whatever it returns turned into a `Verdict`."""

    def __init__(self, function: Verifier) -> None:
        self._function = Function(function, is_model=True)
        self.name = self._function.name

    def judge(self, trajectory: Trajectory) -> Task[Verdict]:
        return self._verdict((yield from call(self._function, trajectory)))

    def _verdict(self, reply: Any) -> Verdict:
        if reply is None:
            return Verdict("unknown", reason=f"{self.name} could not tell")
        if isinstance(reply, Verdict) and reply.label == "unknown":
            return replace(reply, score=None)
        if isinstance(reply, Verdict) and reply.label in ("good", "bad"):
            return replace(reply, score=self._score(reply.label == "good" if reply.score is None else reply.score))
        score = self._score(reply)
        return Verdict("good", score) if score >= 0.5 else Verdict("bad", score, reason=f"It fails {self.name}.")

    def _score(self, value: Any) -> float:
        if not isinstance(value, Real | np.bool_) or not 0 <= float(value) <= 1:
            raise InputError(
                f"the verifier {self.name} must return a Verdict, a bool, a score from 0 to 1 or None, not {value!r}"
            )
        return float(value)
