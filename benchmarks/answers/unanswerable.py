"""What `tree` verifies once each question's last gold passage is taken out of the corpus."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.harness import paths, scores
from benchmarks.harness.questions import SETS, Answer, ask, ask_sets, corpus_without, dev_corpus, dev_questions
from benchmarks.harness.report import Table, share
from prostep.cli.common import positive


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=positive, default=150, help="questions from each set (%(default)s)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    whole = scores.pooled(ask_sets(options.data, options.limit))
    cut = [answer for name in SETS for answer in _without_last_gold(options.data, name, options.limit)]
    rows = {"with the whole corpus": _cells(whole), "without each question's last gold passage": _cells(cut)}
    yield Table.of("verified", f"`tree`, {len(whole)} questions", rows)


def _without_last_gold(data: Path, name: str, limit: int) -> list[Answer]:
    questions, corpus = dev_questions(data, name)[:limit], paths.RUNS / "unanswerable" / f"{name}.jsonl"
    hidden = {question.gold_ids[-1] for question in questions}
    return ask(questions, corpus_without(dev_corpus(data, name), hidden, corpus))


def _cells(answers: Sequence[Answer]) -> dict[str, str]:
    return scores.verified(answers) | {
        "right, of the rest": share([answer.right for answer in answers if not answer.verified]),
        "verified but wrong": share([answer.verified and not answer.right for answer in answers]),
    }
