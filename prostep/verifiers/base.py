"""What a strategy needs of a verifier, the rules that come before any verifier, and a user's function as one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from prostep.answer_kinds import with_kind
from prostep.calibration import Calibration
from prostep.errors import InputError
from prostep.functions import Function, Verifier
from prostep.models.exchange import PromptError
from prostep.small_talk import is_courtesy, may_be_small_talk
from prostep.steps import Passage, Step, Trajectory, Verdict
from prostep.tasks import CallFailed, Task, call, gather
from prostep.text import plain

RULES = "rules/1"


class StepJudge(ABC):
    name: str
    """The verifier and its version. It is each verdict's `by`, and what a calibration is tied to."""
    prompt_hash: str | None = None
    prompt: str | None = None
    """The system prompt, if it has one that `prompts=` can replace."""
    calibration: Calibration | None = None
    """The one that it comes with, if any."""

    def verify(self, trajectory: Trajectory) -> Task[Verdict]:
        """The verdict on a trajectory's last step."""
        trajectory = with_kind(trajectory)
        return by_rule(trajectory) or (yield from self._signed(self.judge(trajectory)))

    def verify_all(self, trajectory: Trajectory) -> Task[list[Step]]:
        """A finished trajectory's steps, each with its verdict."""
        trajectory = with_kind(trajectory)
        verdicts = yield from gather(self.verify(trajectory.first(n + 1)) for n in range(len(trajectory.steps)))
        return [replace(step, verdict=verdict) for step, verdict in zip(trajectory.steps, verdicts, strict=True)]

    @abstractmethod
    def judge(self, trajectory: Trajectory) -> Task[Verdict]:
        """The verdict on a last step that no rule decides."""

    def screen(self, trajectory: Trajectory, query: str, passages: Sequence[Passage]) -> Task[list[Verdict]]:
        """For each passage, whether it helps, as the result of searching for `query` after these steps."""
        searches = (trajectory.then(Step(search=query, passages=(passage,))) for passage in passages)
        return (yield from gather(self._signed(self.judge_passage(search)) for search in searches))

    def judge_passage(self, trajectory: Trajectory) -> Task[Verdict]:
        """The verdict on the one passage of a trajectory's last step."""
        return self.judge(trajectory)

    def _signed(self, judging: Task[Verdict]) -> Task[Verdict]:
        try:
            verdict = yield from judging
        except (CallFailed, PromptError) as failure:
            verdict = Verdict("unknown", reason=str(failure), retryable=isinstance(failure, CallFailed))
        return replace(verdict, by=verdict.by or self.name)


def by_rule(trajectory: Trajectory) -> Verdict | None:
    """The verdicts that need no model."""
    step, before = trajectory.steps[-1], trajectory.before
    if step.search is not None:
        if not before.steps and not step.thought and plain(step.search) == plain(trajectory.question):
            return Verdict("good", 1.0, {"logic": 1.0}, "It searches for the question itself.", by=RULES)
        covering = (earlier for earlier in before.steps if earlier.source in (None, step.source))
        if any(plain(step.search) == plain(earlier.search or "") for earlier in covering):
            reason = f'The search "{step.search}" was already made.'
            return Verdict("bad", 0.0, {"logic": 0.0}, reason, by=RULES, doubted=True)
    if step.kind == "small_talk" and is_courtesy(step.answer or "") and may_be_small_talk(trajectory.question):
        return Verdict("good", 1.0, {"grounding": 1.0}, "It is a courtesy, and states nothing.", by=RULES)
    if step.declines or step.kind == "small_talk":  # these need no passage, so only a verifier can find fault
        return None
    if not next((text for text in (step.answer, step.search) if text is not None), step.thought).strip():
        return Verdict("bad", 0.0, {"coherence": 0.0}, "The step says nothing.", by=RULES)
    if step.answer is not None and not before.passages:
        return Verdict("bad", 0.0, {"grounding": 0.0}, "It answers before any passage was retrieved.", by=RULES)
    return None


class FunctionVerifier(StepJudge):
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
