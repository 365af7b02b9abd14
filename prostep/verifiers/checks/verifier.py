"""The CPU verifier: a T5 adapter answers each of a step's checks, and its reply is weighed with the check's signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from prostep.errors import ModelError
from prostep.evidence.reader import Reader
from prostep.models.adapters import Adapter
from prostep.models.local.workers import T5, Judge
from prostep.runtime.tasks import Task, call
from prostep.schema.options import Checking
from prostep.schema.steps import Evidence, Passage, Trajectory, Verdict
from prostep.stats import logistic
from prostep.storage.cache import digest
from prostep.storage.rows import Row
from prostep.text.language import is_foreign
from prostep.text.sentences import excerpt
from prostep.text.words import terms, words
from prostep.verifiers.base import BaseVerifier
from prostep.verifiers.calibration import Calibration
from prostep.verifiers.checks.build import Check, action_checks, grounding_checks, passage_checks

FAULTS = {
    "person": "it is about someone or something else",
    "relation": "the passages relate these things differently",
    "number": "the passages give another number or date",
    "opposite": "the passages say the opposite",
    "missing": "the passages do not give it",
    "early": "a link between the question and this answer is missing",
    "off": "it does not lead towards what the question asks",
}
"""The model's critique is the one word that it writes after "no". Each is a single T5 token."""

GOOD = 0.5
HELPS = 0.04
"""A passage is kept on a small chance that it helps: losing a bridge costs far more than keeping a stray.

One whose subject the best passages name is always kept, since a second hop may share no word with the question.
"""
_SURE = (0.1, 0.9)
"""Outside these scores from the signals alone, adaptive checking does not ask the model."""
_FAULTY = 0.25
"""What a fault leaves of a score: a sure rejection, which still ranks the less bad first."""
CAUTION = {"conclusion": 4.5, "answer": 3.0}
"""An accepted answer ends the search as verified, so it must be this many times likelier right than wrong."""
_UNSTATED_CAUTION = {"conclusion": 3.0, "answer": 2.0}
"""Of an adapter whose manifest gives none. Its scores, and so its calibrations, depend on it."""
_AXES = {"fact": "grounding", "claim": "grounding", "search": "logic", "answer": "logic", "reply": "logic"}
_DEFAULT_FAULT = {"fact": "missing", "claim": "missing", "search": "off", "answer": "early", "reply": "off"}


@dataclass(frozen=True)
class CheckScore:
    check: Check
    score: float
    remark: str = ""
    doubted: bool = False
    """No fault was found, but it is not sure enough to pass."""


class CheckVerifier(BaseVerifier):
    def __init__(self, adapter: Adapter, model: T5, reader: Reader, checking: Checking = "every") -> None:
        self._model, self._reader, self._adaptive = model, reader, checking in ("auto", "adaptive")
        if "weights" not in adapter.manifest:
            raise ModelError(f"{adapter.folder} has no signal weights; make it with `prostep-train verifier`")
        self._weights: Mapping[str, Mapping[str, logistic.Weights]] = adapter.manifest["weights"]
        stated = adapter.manifest.get("caution")
        self._caution: Mapping[str, float] = stated or _UNSTATED_CAUTION
        self.name = f"{adapter.base}+{digest(adapter.version, self._weights, *([stated] if stated else []))}"
        if fitted := adapter.manifest.get("calibration"):
            self.calibration = Calibration.from_row(Row(fitted, str(adapter.folder)))

    def judge(self, trajectory: Trajectory) -> Task[Verdict]:
        if caution := _unfamiliar(trajectory.question, trajectory.passages):
            return caution
        checks = yield from grounding_checks(trajectory, self._reader)
        marks: list[CheckScore] = []
        if self._adaptive:  # a step's first failed check settles it
            marks, checks = (yield from self._mark(checks)), []
        if all(mark.score >= GOOD for mark in marks):
            marks += yield from self._mark([*checks, *(yield from action_checks(trajectory, self._reader))])
        return _verdict(marks, coherence(trajectory.steps[-1].thought))

    def screen(self, trajectory: Trajectory, query: str, passages: Sequence[Passage]) -> Task[list[Verdict]]:
        if caution := _unfamiliar(query, passages):
            return [caution] * len(passages)
        marks = yield from self._mark((yield from passage_checks(query, passages, self._reader)))
        if trajectory.question != query:  # one may miss this search, and yet carry on from what earlier ones found
            pool = [*passages, *(passage for passage in trajectory.passages if passage not in passages)]
            checks = yield from passage_checks(trajectory.question, pool, self._reader)
            overall = yield from self._mark(checks[: len(passages)])
            marks = [
                max(pair, key=lambda mark: (_helps(mark), mark.score)) for pair in zip(marks, overall, strict=True)
            ]
        return [
            Verdict("good", mark.score, by=self.name)
            if _helps(mark)
            else Verdict("bad", mark.score, reason="It does not help to answer the question.", by=self.name)
            for mark in marks
        ]

    def _mark(self, checks: Sequence[Check]) -> Task[list[CheckScore]]:
        marks = [self._without_model(check) for check in checks]
        if asked := [check for check, mark in zip(checks, marks, strict=True) if mark is None]:
            reply = yield from call(self._model, Judge(tuple(check.prompt for check in asked)))
            replies = iter(zip(reply.logits, reply.remarks, strict=True))
        return [
            _cautious(mark or self._with_model(check, *next(replies)), self._caution.get(self._kind(check), 1.0))
            for check, mark in zip(checks, marks, strict=True)
        ]

    def _kind(self, check: Check) -> str:
        """An adapter that was shown no other agent's steps weighs them as the planner's."""
        return check.weighed_as if check.weighed_as in self._weights else check.kind

    def _without_model(self, check: Check) -> CheckScore | None:
        score = logistic.predict(self._weights[self._kind(check)]["signals"], check.signals)
        if check.fault:
            return CheckScore(check, score * _FAULTY)
        passes = score >= _SURE[1] and check.kind != "claim"  # shared words cannot tell a claim from its opposite
        return CheckScore(check, score) if self._adaptive and (passes or score <= _SURE[0]) else None

    def _with_model(self, check: Check, logit: float, remark: str) -> CheckScore:
        weights = self._weights[self._kind(check)]["all"]
        return CheckScore(check, logistic.predict(weights, {**check.signals, "model": logit}), remark)


def _helps(mark: CheckScore) -> bool:
    return mark.score >= HELPS or bool(mark.check.signals["linked"])


def _cautious(mark: CheckScore, odds: float) -> CheckScore:
    score = mark.score / (mark.score + odds * (1 - mark.score))
    return replace(mark, score=score, doubted=score < GOOD <= mark.score)


def coherence(thought: str) -> float:
    """Near 0 for a thought that loops: the share of its runs of four words that are new, squared."""
    found = words(thought)
    runs = list(zip(found, found[1:], found[2:], found[3:], strict=False))
    return 1.0 if len(runs) < 12 else min(1.0, (len(set(runs)) / len(runs) / 0.6) ** 2)


def _unfamiliar(question: str, passages: Sequence[Passage]) -> Verdict | None:
    if is_foreign(question) or 2 * sum(is_foreign(passage.text[:600]) for passage in passages) > len(passages):
        return Verdict("unknown", reason="The text does not look like English, which is all that this verifier knows.")
    return None


def _verdict(marks: Sequence[CheckScore], coherent: float) -> Verdict:
    if coherent < GOOD:
        return Verdict("bad", round(coherent, 4), {"coherence": coherent}, "The thought repeats itself.")
    if not marks:
        return Verdict("unknown", reason="The step makes no claim and takes no action, so there is nothing to check.")
    axes = {
        axis: round(min(scores), 4)
        for axis in ("grounding", "logic")
        if (scores := [mark.score for mark in marks if _AXES[mark.check.kind] == axis])
    }
    evidence = tuple(
        Evidence(mark.check.subject, quote.passage.id, quote.text)
        for mark in marks
        if mark.score >= GOOD and (quote := mark.check.quote)
    )
    worst = min(marks, key=lambda mark: mark.score)
    good = worst.score >= GOOD
    reason = "Every check passed." if good else _critique(worst)
    return Verdict("good" if good else "bad", round(worst.score, 4), {**axes, "coherence": coherent}, reason, evidence)


def _critique(mark: CheckScore) -> str:
    """Which claim fails and why, with the words that the nearest sentence lacks, and that sentence."""
    check, quote = mark.check, mark.check.quote
    kind = {"fact": "claim", "reply": "answer"}.get(check.kind, check.kind)
    cause = check.fault or FAULTS.get(mark.remark) or FAULTS[_DEFAULT_FAULT[check.kind]]
    outcome = "may be right, but the evidence is too weak to verify it" if mark.doubted else f"is rejected: {cause}"
    text = f'The {kind} "{excerpt(check.subject, "", 300)}" {outcome}.'
    if quote and not check.fault:
        lacking = dict.fromkeys(word.strip('.,?"') for word in check.subject.split() if terms(word) - quote.terms)
        text += f' The nearest sentence, in {quote.passage.id}, is "{quote.text}"'
        text += f"; it lacks: {', '.join(list(lacking)[:6])}." if lacking else "."
    elif check.weakest_link and not check.fault:
        text += f' The least certain fact that it rests on is "{excerpt(check.weakest_link, "", 300)}".'
    return text
