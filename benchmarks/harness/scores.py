"""The columns that several tables of answers share."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from benchmarks.harness import report
from benchmarks.harness.questions import Answer

Run = Mapping[str, Sequence[Answer]]
"""One engine's answers, by set."""


def pooled(run: Run) -> list[Answer]:
    return [answer for answers in run.values() for answer in answers]


def f1(answers: Sequence[Answer]) -> str:
    return report.mean([answer.f1 for answer in answers])


def gain(answers: Sequence[Answer], baseline: Sequence[Answer]) -> str:
    """Return the paired difference in F1 between two engines' answers to the same questions."""
    return report.mean([ours.f1 - theirs.f1 for ours, theirs in zip(answers, baseline, strict=True)])


def tokens(answers: Sequence[Answer]) -> float:
    """Return the tokens a question, the reranker's included."""
    return fmean(answer.tokens for answer in answers)


def verified(answers: Sequence[Answer]) -> dict[str, str]:
    """Return the share that is verified, and the share of those that is right."""
    return {
        "verified": report.share([answer.verified for answer in answers]),
        "right, of those": report.share([answer.right for answer in answers if answer.verified]),
    }


def calibration_error(answers: Sequence[Answer]) -> str:
    return report.calibration_error([item.result.confidence for item in answers], [item.right for item in answers])
