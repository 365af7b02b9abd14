"""The CPU profile on notes that are not Wikipedia, with made-up names."""

import argparse
from collections.abc import Iterator

from benchmarks.harness import paths, scores
from benchmarks.harness.questions import ask
from benchmarks.harness.report import Table
from prostep import Corpus
from prostep.cli.common import positive
from prostep.formats.questions import read_questions


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=positive, help="questions (all)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    questions, corpus = read_questions(paths.NOTES / "questions.jsonl")[: options.limit], Corpus(paths.NOTES / "corpus")
    rows = []
    for strategy in ("one_shot", "greedy", "tree"):
        answers = ask(questions, corpus, strategy=strategy)
        verdicts = scores.verified(answers).values() if strategy == "tree" else ("", "")
        rows.append([f"`{strategy}`", scores.f1(answers), *verdicts])
    yield Table("scores", ["strategy", "F1", "verified", "right, of those"], rows)
