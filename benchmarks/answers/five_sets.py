"""EM and F1 of `tree` beside `one_shot`, on the three multi-hop sets and on two that no adapter was trained on."""

import argparse
from collections.abc import Iterator, Sequence

from benchmarks.harness import scores
from benchmarks.harness.questions import SETS, Answer, ask, dev_corpus, dev_questions
from benchmarks.harness.report import Table, mean
from prostep import Corpus
from prostep.cli.common import positive
from prostep.evaluation.answer_match import exact_match


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=positive, default=150, help="questions from each set (%(default)s)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    rows = {}
    for name in (*SETS, "popqa", "bamboogle"):
        questions, corpus = dev_questions(options.data, name)[: options.limit], Corpus(dev_corpus(options.data, name))
        plain, tree = (ask(questions, corpus, strategy=strategy) for strategy in ("one_shot", "tree"))
        rows[name] = {
            "questions": len(questions),
            "`one_shot` EM": _exact_match(plain),
            "`tree` EM": _exact_match(tree),
            "`one_shot` F1": scores.f1(plain),
            "`tree` F1": scores.f1(tree),
            "gain in F1": scores.gain(tree, plain),
        }
    yield Table.of("scores", "set", rows)


def _exact_match(answers: Sequence[Answer]) -> str:
    return mean([100 * exact_match(answer.result.best_guess, answer.question.answers) for answer in answers])
