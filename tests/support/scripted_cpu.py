"""The CPU profile with a function in place of each model. Its policy, checks and search are the real ones."""

from dataclasses import dataclass, field
from typing import get_args

import pytest

from prostep import ProStep
from prostep.evidence.reader import Reader
from prostep.models.local import registry
from prostep.models.local.workers import T5, Generate, Generated, Rank, Scores
from prostep.runtime.tasks import Usage
from prostep.text.words import coverage
from prostep.verifiers.checks.check import Kind
from prostep.verifiers.checks.manifest import MODEL_ALONE, Scoring
from prostep.verifiers.checks.scorers import T5Scorer
from prostep.verifiers.checks.verifier import CheckVerifier


@dataclass(eq=False)
class Models(T5):
    """Ranks by shared words. Each script maps a cue to the reply for a prompt that holds it, and the first cue wins."""

    name: str = "scripted"
    writes: dict[str, str] = field(default_factory=dict)
    """Plans and readings. With no cue, it writes nothing."""
    runners_up: dict[str, str] = field(default_factory=dict)
    """What it writes when it is asked for another than its best. With no cue, that is the same."""
    logits: dict[str, float] = field(default_factory=dict)
    """The log-odds of yes. With no cue, it is sure of a yes."""
    written: list[str] = field(default_factory=list)
    judged: list[str] = field(default_factory=list)
    queries: list[str] = field(default_factory=list)

    def estimate(self, request):
        return Usage(input_tokens=1)

    def run(self, requests):
        return list(map(self._reply, requests))

    def engine(self, retriever, **settings):
        scoring = Scoring(weights=dict.fromkeys(get_args(Kind), MODEL_ALONE))
        verifier = CheckVerifier(self.name, T5Scorer(self), Reader(self, self), scoring, "auto")
        return ProStep(retriever if callable(retriever) else lambda query: retriever, verifier=verifier, **settings)

    def _reply(self, request):
        if isinstance(request, Generate):
            self.written.append(request.text)
            best = _cued(self.writes, request.text, "")
            return Generated(_cued(self.runners_up, request.text, best) if request.rank else best, 0.99, False)
        if isinstance(request, Rank):
            self.queries.append(request.query)
            return Scores(tuple(10 * coverage(request.query, text) for text in request.texts))
        self.judged += request.texts
        return Scores(tuple(_cued(self.logits, text, 9.0) for text in request.texts), ("",) * len(request.texts))


def _cued(script, prompt, default):
    return next((reply for cue, reply in script.items() if cue in prompt), default)


@pytest.fixture
def models(monkeypatch):
    scripted = Models()
    monkeypatch.setattr(registry, "t5", lambda adapter=None, base=None: scripted)
    monkeypatch.setattr(registry, "ranker", lambda name=None: scripted)
    return scripted
