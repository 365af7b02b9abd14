"""The CPU profile on Debian's manuals, with questions that they cover and questions that they do not."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.harness import paths, scores, verifiers
from benchmarks.harness.questions import Answer, ask, interleaved
from benchmarks.harness.report import Table, share
from prostep import Corpus
from prostep.formats.questions import Question, read_questions

CHOOSING_STRIDE, CHOOSING_UNCOVERED = 3, 30
"""Every third covered question from the first, and the first uncovered ones, are for choosing settings."""


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--corpus", type=Path, required=True, help="the manuals; see docs/benchmarks.md")
    verifiers.add_options(parser, "questions, covered or not", limit=150, base=75, large=45)
    parser.add_argument("--seen", action="store_true", help="use the questions for choosing instead, and only print")


def run(options: argparse.Namespace) -> Iterator[Table]:
    corpus = Corpus(options.corpus)
    compared = verifiers.compare(options, split(seen=options.seen), lambda name, some: ask(some, corpus, name))
    yield Table.of("verified", "verifier", {label: verified(answers) for label, answers in compared.items()})
    yield Table.of("uncovered", "verifier", {label: uncovered(answers) for label, answers in compared.items()})


def split(*, seen: bool) -> list[Question]:
    """Return the questions for choosing, or else those to report on, with the two kinds mixed evenly."""
    covered, others = (read_questions(paths.MANUAL / f"{name}.jsonl") for name in ("questions", "uncovered"))
    if seen:
        return interleaved([covered[::CHOOSING_STRIDE], others[:CHOOSING_UNCOVERED]])
    return interleaved([[one for n, one in enumerate(covered) if n % CHOOSING_STRIDE], others[CHOOSING_UNCOVERED:]])


def verified(answers: Sequence[Answer]) -> dict[str, str]:
    """Return what `verified` is worth. Any answer to an uncovered question is wrong."""
    covered = [answer for answer in answers if answer.question.covered]
    return {
        "covered, verified": share([answer.verified for answer in covered]),
        "right, of all verified": share([answer.right for answer in answers if answer.verified]),
        "F1 on covered": scores.f1(covered),
        "calibration error": scores.calibration_error(answers),
    }


def uncovered(answers: Sequence[Answer]) -> dict[str, str]:
    """Return what the reader gets for questions that the manuals do not cover."""
    others = [answer for answer in answers if not answer.question.covered]
    return {
        "uncovered, declined": share([answer.withheld for answer in others]),
        "marked": share([answer.result.marked for answer in others]),
        "verified": share([answer.verified for answer in others]),
    }
