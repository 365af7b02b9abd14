"""Compute the reward for a sampled step from a verifier's scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

from prostep.errors import ModelError
from prostep.models.chat.base import MAX_TOKENS, ChatReply
from prostep.models.chat.retry import Unreadable
from prostep.policies.parsing import read_step
from prostep.retrieval.session import RetrievalSession
from prostep.runtime.callables import Function
from prostep.runtime.run import run_in_order
from prostep.runtime.tasks import Task
from prostep.schema.options import Retriever
from prostep.schema.steps import Passage, Trajectory, Verdict
from prostep.search.requests import Retrieve
from prostep.verifiers.base import BaseVerifier

_MAX_UNJUDGED = 20
"""Steps in a row that the verifier may fail to judge."""


def verdict_reward(verdict: Verdict) -> float | None:
    """Return the product of a verdict's axes, so that none makes up for another, capped at the verdict's score."""
    return None if verdict.score is None else min(verdict.score, math.prod(verdict.axes.values()))


def is_idle(found: Sequence[Passage], state: Trajectory) -> bool:
    """Return whether a search found nothing new. Such a search earns nothing, however sensible it reads."""
    return {passage.whole for passage in found} <= {passage.whole for passage in state.passages}


class _Sample(NamedTuple):
    state: int
    reward: float | None
    searches: bool | None = None
    """None for text that is no step."""


def _centered(draw: _Sample, draws: Sequence[_Sample]) -> float | None:
    """Return a sample's reward, shifted so that a group's searches and its answers both have the group's mean.

    A search is far easier to get accepted than an answer. Set against each other, they teach a policy to stall.
    """
    if draw.reward is None or draw.searches is None:
        return draw.reward
    group = [
        (kind, reward) for at, reward, kind in draws if at == draw.state and reward is not None and kind is not None
    ]
    own = fmean(reward for kind, reward in group if kind == draw.searches)
    return draw.reward - own + fmean(reward for _, reward in group)


@dataclass
class StepReward:
    """Reward for one sampled step, from the verifier's scores. It never sees the gold answer.

    A step that cannot be judged is left out of its group.
    """

    states: Sequence[Trajectory]
    verifier: BaseVerifier
    retriever: Retriever
    token_cost: float = 0.0
    _unjudged: int = 0

    def reward(
        self, completions: list[str], completion_ids: list[list[int]], state: list[int], **_: Any
    ) -> list[float | None]:
        """Return each sample's reward. TRL calls this with an item for each sample in each argument."""
        samples = list(zip(state, completions, map(len, completion_ids), strict=True))
        distinct = list(dict.fromkeys(samples))
        judged = dict(zip(distinct, run_in_order(self._judge(*sample) for sample in distinct), strict=True))
        if self._unjudged >= _MAX_UNJUDGED:
            raise ModelError(f"{self.verifier.name} could not judge {self._unjudged} steps in a row")
        draws = [judged[sample] for sample in samples]
        return [_centered(draw, draws) for draw in draws]

    def _judge(self, state: int, text: str, tokens: int) -> Task[_Sample]:
        try:
            step = read_step(ChatReply(text, cut_off=tokens >= MAX_TOKENS))
        except Unreadable:
            # Below the least that centering can leave a step, so that writing nothing never pays.
            return _Sample(state, -1 - 2 * self.token_cost * MAX_TOKENS)
        cost = self.token_cost * tokens
        if step.search is not None:
            found = yield from RetrievalSession(Function(self.retriever, is_model=False)).search(Retrieve(step.search))
            if is_idle(found, self.states[state]):
                return _Sample(state, -cost, searches=True)
            step = replace(step, passages=found)
        value = verdict_reward((yield from self.verifier.verify(self.states[state].then(step))))
        self._unjudged = self._unjudged + 1 if value is None else 0
        return _Sample(state, None if value is None else value - cost, searches=step.search is not None)
