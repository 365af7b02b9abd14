"""Keep a local model's scores, so that a growing answer costs one check for each new sentence."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from prostep.models.local.workers import Judge, Scores
from prostep.runtime.tasks import Call, Task, Worker, intercept, outcome_of
from prostep.schema.steps import Trajectory, Verdict
from prostep.verifiers.base import BaseVerifier


class CachedVerifier(BaseVerifier):
    """Another verifier, for one question, whose T5 models are asked each check only once.

    A step's checks go to such a model as one request, so the meter's cache misses as soon as one of them is new.
    """

    def __init__(self, verifier: BaseVerifier) -> None:
        self.name, self.gives_evidence = verifier.name, verifier.gives_evidence
        self._verifier = verifier
        self._scores: defaultdict[Worker, dict[str, tuple[float, str]]] = defaultdict(dict)

    def judge(self, trajectory: Trajectory) -> Task[Verdict]:
        return intercept(self._verifier.judge(trajectory), self._outcome)

    def _outcome(self, item: Call) -> Task[Any]:
        if not isinstance(item.request, Judge):
            return (yield from outcome_of(item))
        texts, known = item.request.texts, self._scores[item.worker]
        if new := tuple(text for text in texts if text not in known):
            scores = yield from outcome_of(replace(item, request=Judge(new)))
            if isinstance(scores, Exception):
                return scores
            known.update(zip(new, zip(scores.logits, scores.remarks, strict=True), strict=True))
        return Scores(tuple(known[text][0] for text in texts), tuple(known[text][1] for text in texts))
