"""What a reader is shown, by prostep and by the baseline that quotes a passage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.harness import quoting
from benchmarks.harness.questions import Answer
from prostep import Passage
from prostep.formats.questions import Question


@dataclass(frozen=True)
class Shown:
    """What the reader of a question is shown: an answer, without its mark and citation markers, or else None."""

    question: Question
    text: str | None = None
    cited: Sequence[Passage] = ()
    verified: bool = False


def by_prostep(answers: Sequence[Answer]) -> list[Shown]:
    return [
        Shown(item.question)
        if item.withheld
        else Shown(item.question, item.result.best_guess, item.result.sources, item.verified)
        for item in answers
    ]


def by_baseline(answers: Sequence[Answer], quotes: Sequence[quoting.Quote], cutoff: float) -> list[Shown]:
    """Return what the baseline shows for the same questions, if it declines up to the score `cutoff`."""
    return [
        Shown(answer.question, quote.text, [quote.passage])
        if quote.passage and quote.score > cutoff
        else Shown(answer.question)
        for answer, quote in zip(answers, quotes, strict=True)
    ]


def matched_cutoff(answers: Sequence[Answer], quotes: Sequence[quoting.Quote]) -> float:
    """Return the cutoff at which the baseline declines as many uncovered questions as prostep did."""
    uncovered = [(answer, quote) for answer, quote in zip(answers, quotes, strict=True) if not answer.question.covered]
    return quoting.cutoff([quote for _, quote in uncovered], sum(answer.withheld for answer, _ in uncovered))


def caption(cutoff: float) -> str:
    """Return the sentence under a table that says where the baseline declines."""
    sentence = f"The baseline declines up to a reranker score of {cutoff:.2f}.".replace("-", "−")
    return sentence if math.isfinite(cutoff) else ""
