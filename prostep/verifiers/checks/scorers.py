"""The models that can answer a check, behind one small protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from prostep.models.local.workers import T5, Judge, Rank, Ranker
from prostep.runtime.tasks import Task, call, gather
from prostep.verifiers.checks.check import GROUNDING, Check


@dataclass(frozen=True)
class Reply:
    """A model's reply to one check."""

    logit: float
    """The log-odds of yes."""
    fault: str = ""
    """One of `check.FAULTS`, if the model named one."""


class CheckScorer(Protocol):
    """Anything that can answer checks."""

    def score(self, checks: Sequence[Check]) -> Task[list[Reply]]:
        """Return a reply for each of one or more checks."""


@dataclass(frozen=True)
class T5Scorer:
    """An instruction-tuned T5 model, with or without an adapter, which is asked each check's prompt."""

    model: T5

    def score(self, checks: Sequence[Check]) -> Task[list[Reply]]:
        scores = yield from call(self.model, Judge(tuple(check.prompt for check in checks)))
        return list(map(Reply, scores.logits, scores.remarks))


@dataclass(frozen=True)
class EntailmentScorer:
    """An NLI or grounding cross-encoder. It can answer only the grounding checks."""

    model: Ranker

    def score(self, checks: Sequence[Check]) -> Task[list[Reply]]:
        scores = yield from gather(call(self.model, Rank(check.context, (check.hypothesis,))) for check in checks)
        return [Reply(item.logits[0]) for item in scores]


@dataclass(frozen=True)
class SplitScorer:
    """One model for whether passages support something, and another for whether a step follows."""

    grounding: CheckScorer
    logic: CheckScorer

    def score(self, checks: Sequence[Check]) -> Task[list[Reply]]:
        scorers = [self.grounding if check.kind in GROUNDING else self.logic for check in checks]
        parts = {scorer: [c for c, own in zip(checks, scorers, strict=True) if own == scorer] for scorer in scorers}
        replies = yield from gather(scorer.score(part) for scorer, part in parts.items())
        queues = dict(zip(parts, map(iter, replies), strict=True))
        return [next(queues[scorer]) for scorer in scorers]
