"""The CPU verifier. A model answers each of a step's checks, and the step is as good as the worst of them."""

from collections.abc import Sequence

from prostep.evidence.follow_ups import spelled_out
from prostep.evidence.reader import Reader
from prostep.runtime.tasks import Task
from prostep.schema.options import Checking
from prostep.schema.steps import Passage, Trajectory, Verdict
from prostep.stats import logistic
from prostep.text.language import is_foreign
from prostep.text.words import contains_phrase, subject
from prostep.verifiers.base import BaseVerifier
from prostep.verifiers.checks.build import StepChecks, passage_checks
from prostep.verifiers.checks.check import Check
from prostep.verifiers.checks.manifest import Scoring
from prostep.verifiers.checks.scorers import CheckScorer, Reply
from prostep.verifiers.checks.verdicts import CheckScore, verdict_of

HELPS = 0.04
"""A passage is kept on a small chance that it helps: losing a bridge costs far more than keeping a stray."""


class CheckVerifier(BaseVerifier):
    """Judges a step by yes-or-no checks, which a small model can answer where it could not judge the step whole."""

    gives_evidence = True

    def __init__(
        self, name: str, scorer: CheckScorer, reader: Reader, scoring: Scoring, checking: Checking = "every"
    ) -> None:
        self.name = name
        self._scorer, self.reader, self._scoring = scorer, reader, scoring
        self._adaptive = checking in ("auto", "adaptive")

    def judge(self, trajectory: Trajectory) -> Task[Verdict]:
        if unfamiliar := _unfamiliar(trajectory.question, trajectory.passages):
            return unfamiliar
        trajectory = spelled_out(trajectory)
        step, scores = trajectory.steps[-1], list[CheckScore]()
        parts = StepChecks(trajectory, self.reader)
        checks = yield from parts.grounding()
        if self._adaptive:  # a step whose facts fail is settled, whatever its action
            scores, checks = (yield from self.score(checks)), []
        if all(item.passes for item in scores):
            scores += yield from self.score([*checks, *(yield from parts.action())])
        if step.kind == "refusal" and all(item.passes for item in scores):
            return (yield from self._judge_refusal(parts))
        if not scores and (step.declines or step.kind == "small_talk"):
            return Verdict("good", 1.0, {"grounding": 1.0}, "It states nothing that needs a source.")
        return verdict_of(scores, step.thought)

    def screen(self, trajectory: Trajectory, query: str, passages: Sequence[Passage]) -> Task[list[Verdict]]:
        if unfamiliar := _unfamiliar(query, passages):
            return [unfamiliar] * len(passages)
        found = yield from self._helpfulness(query, passages, passages)
        if trajectory.question != query:  # one may miss this search, and yet carry on from what earlier ones found
            pool = list(dict.fromkeys([*passages, *trajectory.passages]))
            found = list(map(max, found, (yield from self._helpfulness(trajectory.question, passages, pool))))
        return [
            Verdict("good", score, by=self.name)
            if helps
            else Verdict("bad", score, reason="It does not help to answer the question.", by=self.name)
            for helps, score in found
        ]

    def score(self, checks: Sequence[Check]) -> Task[list[CheckScore]]:
        """Return each check's score. The model is asked about all but those that are verbatim, or that code refutes."""
        settled = [check.verbatim or bool(check.veto and check.veto.refutes) for check in checks]
        asked = [check for check, done in zip(checks, settled, strict=True) if not done]
        replies = iter((yield from self._scorer.score(asked)) if asked else [])
        return [
            CheckScore(check, float(check.verbatim)) if done else self._weighed(check, next(replies))
            for check, done in zip(checks, settled, strict=True)
        ]

    def _weighed(self, check: Check, reply: Reply) -> CheckScore:
        probability = logistic.predict(self._scoring.weights[check.kind], {**check.signals, "model": reply.logit})
        return CheckScore(check, probability, self._scoring.min_odds.get(check.kind, 1.0), reply.fault)

    def _judge_refusal(self, parts: StepChecks) -> Task[Verdict]:
        """A refusal stands unless the reader finds an answer that would be accepted."""
        reading = yield from self.reader.read_across(parts.trajectory.question, parts.trajectory.before)
        if not reading.value:
            return Verdict("good", 1.0, {"grounding": 1.0}, "No passage gives an answer.")
        (found,) = yield from self.score([(yield from parts.answer(reading.value))])
        score = round(1 - found.score, 4)
        if not found.passes:
            return Verdict("good", score, {"grounding": score}, "No passage gives an answer.")
        quote = found.check.evidence[0]
        reason = f'It gives up, although {quote.passage.id} gives an answer: "{quote.text}"'
        return Verdict("bad", score, {"grounding": score}, reason, doubted=True)

    def _helpfulness(
        self, question: str, passages: Sequence[Passage], pool: Sequence[Passage]
    ) -> Task[list[tuple[bool, float]]]:
        """Whether to keep each passage, and its score among those of the pool.

        One whose subject the best two name is always kept, since a second hop may share no word with the question.
        """
        checks = dict(zip(pool, (yield from passage_checks(question, pool, self.reader)), strict=True))
        best = list((yield from self.reader.rank(question, pool, limit=len(pool))))[:2]
        scores = yield from self.score([checks[passage] for passage in passages])
        linked = (
            any(contains_phrase(other.text, subject(passage.title)) for other in best if other != passage)
            for passage in passages
        )
        return [(item.score >= HELPS or link, item.score) for item, link in zip(scores, linked, strict=True)]


def _unfamiliar(question: str, passages: Sequence[Passage]) -> Verdict | None:
    if is_foreign(question) or 2 * sum(is_foreign(passage.text[:600]) for passage in passages) > len(passages):
        return Verdict("unknown", reason="The text does not look like English, which is all that this verifier knows.")
    return None
