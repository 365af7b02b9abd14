"""The reward for one sampled step, from a verifier's axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from prostep.errors import ModelError
from prostep.functions import Function, Retriever
from prostep.models.chat import MAX_TOKENS, ChatReply
from prostep.models.exchange import Unreadable
from prostep.policies.replies import read_step
from prostep.runtime.chores import run_in_order
from prostep.runtime.retrieval import Retrieval
from prostep.search.requests import Retrieve
from prostep.steps import Trajectory, Verdict
from prostep.tasks import Task
from prostep.verifiers.base import StepJudge

_UNREADABLE = -0.5
"""With the cost of a longest step added, so that writing nothing is never the way to save tokens."""
_MAX_BLIND = 20
"""Steps in a row that the verifier may fail to judge."""


def worth(verdict: Verdict) -> float | None:
    """The product of the axes, so that no axis makes up for another; never more than the verdict's own score."""
    return None if verdict.score is None else min(verdict.score, math.prod(verdict.axes.values()))


@dataclass
class StepReward:
    """It is given no gold answer. A step that cannot be judged is left out of its group."""

    states: Sequence[Trajectory]
    verifier: StepJudge
    retriever: Retriever
    token_cost: float = 0.0
    flat: list[bool] = field(default_factory=list)
    """For each group of samples, whether all got one reward. Such a group teaches nothing."""
    _blind: int = 0

    def reward(
        self, completions: list[str], completion_ids: list[list[int]], state: list[int], **_: Any
    ) -> list[float | None]:
        """As TRL calls it: each argument has an item for each sample."""
        samples = list(zip(state, completions, map(len, completion_ids), strict=True))
        distinct = list(dict.fromkeys(samples))
        judged = dict(zip(distinct, run_in_order(self._judge(*sample) for sample in distinct), strict=True))
        if self._blind >= _MAX_BLIND:
            raise ModelError(f"{self.verifier.name} could not judge {self._blind} steps in a row")
        self.flat += [len({judged[item] for item in distinct if item[0] == one}) == 1 for one in set(state)]
        return [judged[sample] for sample in samples]

    def _judge(self, state: int, text: str, tokens: int) -> Task[float | None]:
        try:
            step = read_step(ChatReply(text, cut_off=tokens >= MAX_TOKENS))
        except Unreadable:
            return _UNREADABLE - self.token_cost * MAX_TOKENS
        if step.search is not None:
            found = yield from Retrieval(Function(self.retriever, is_model=False)).search(Retrieve(step.search))
            step = replace(step, passages=found)
        value = worth((yield from self.verifier.verify(self.states[state].then(step))))
        self._blind = self._blind + 1 if value is None else 0
        return None if value is None else value - self.token_cost * tokens
