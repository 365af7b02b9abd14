"""Turn the scores of a step's checks into its verdict, with the evidence or the reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from prostep.schema.steps import Evidence, Verdict
from prostep.text.sentences import excerpt
from prostep.text.words import terms, words
from prostep.verifiers.checks.check import FAULTS, GROUNDING, Check, Kind

GOOD = 0.5
"""The score at which a check passes, whatever odds its kind must reach."""
REFUTED: dict[Kind, float] = {**dict.fromkeys(get_args(Kind), 0.2), "extract": 0.3}
"""The probability under which a failed check withholds the answer. Above it, the answer is shown as unverified.

Every search finds something to quote, so an extract must reach more.
"""

_VETOED = 0.25
"""What a veto leaves of a score: a sure failure, which still ranks the less bad first."""
_NOUNS = {"fact": "claim", "conclusion": "answer", "reply": "answer", "extract": "answer"}
_USUAL_FAULTS = {"search": "off", "conclusion": "early", "reply": "off", "extract": "off"}


@dataclass(frozen=True)
class CheckScore:
    """How a check came out."""

    check: Check
    probability: float
    """That the right reply is yes."""
    min_odds: float = 1.0
    fault: str = ""

    @property
    def score(self) -> float:
        """The probability, rescaled so that it is `GOOD` at the odds that this kind of check must reach."""
        score = self.probability / (self.probability + self.min_odds * (1 - self.probability))
        return score * _VETOED if self.check.veto else score

    @property
    def passes(self) -> bool:
        return self.score >= GOOD

    @property
    def refutes(self) -> bool:
        """Whether it shows something to be unsupported, and not just weakly supported. A poor search never does."""
        unlikely = self.probability < REFUTED[self.check.kind]
        if veto := self.check.veto:
            return self.probability < 0.5 if veto.refutes is None else veto.refutes or unlikely
        invented = self.check.signals.get("invented")
        return not self.passes and self.check.kind != "search" and (unlikely or bool(invented))


def verdict_of(scores: Sequence[CheckScore], thought: str) -> Verdict:
    """Return the verdict on a step. It scores as its worst check, so that padding cannot lift it."""
    if (coherent := coherence(thought)) < GOOD:
        return Verdict("bad", round(coherent, 4), {"coherence": coherent}, "The thought repeats itself.", doubted=True)
    if not scores:
        return Verdict("unknown", reason="The step makes no claim and takes no action, so there is nothing to check.")
    axes: dict[str, float] = {}
    for item in scores:
        axis = "grounding" if item.check.kind in GROUNDING else "logic"
        axes[axis] = min(axes.get(axis, 1.0), round(item.score, 4))
    evidence = dict.fromkeys(
        Evidence(item.check.subject, quote.passage.id, quote.text)
        for item in scores
        if item.passes
        for quote in item.check.evidence
    )
    worst = min(scores, key=lambda item: (not item.refutes, item.score))
    return Verdict(
        "good" if worst.passes else "bad",
        min(axes.values()),
        {**axes, "coherence": coherent},
        "Every check passed." if worst.passes else _critique(worst),
        tuple(evidence),
        doubted=not worst.passes and not worst.refutes,
    )


def coherence(thought: str) -> float:
    """Return a score that is near 0 for a thought that loops: the share of its runs of four words that are new."""
    found = words(thought)
    runs = list(zip(found, found[1:], found[2:], found[3:], strict=False))
    return 1.0 if len(runs) < 12 else min(1.0, (len(set(runs)) / len(runs) / 0.6) ** 2)


def _critique(item: CheckScore) -> str:
    """Which check fails and why, with the nearest sentence and the words that it lacks."""
    check = item.check
    is_bare_answer = check.kind == "fact" and check.subject == check.statement
    noun = "answer" if is_bare_answer else _NOUNS.get(check.kind, check.kind)
    text = f'The {noun} "{excerpt(check.subject, "", 300)}"'
    if check.veto:
        return f"{text} is {'rejected' if item.refutes else 'in doubt'}: {check.veto.reason}."
    cause = FAULTS.get(item.fault) or FAULTS[_USUAL_FAULTS.get(check.kind, "missing")]
    sure = item.refutes or check.kind == "search"
    text += f" is rejected: {cause}." if sure else " may be right, but the evidence is too weak to verify it."
    for quote in check.evidence[:1]:
        wanted = f"{check.question} {check.statement}" if check.kind != "claim" else check.statement
        lacking = dict.fromkeys(word.strip('.,?"') for word in wanted.split() if terms(word) - quote.terms)
        place = f", in {quote.passage.id}," if quote.passage.id else ""
        text += f' The nearest sentence{place} is "{quote.text}"'
        text += f"; it lacks: {', '.join(list(lacking)[:6])}." if lacking else "."
    return text
