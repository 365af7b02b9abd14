"""What the retriever is worth: `tree` on the CPU profile over BM25, dense and hybrid retrieval."""

import argparse
from collections.abc import Iterator
from typing import get_args

from benchmarks.harness import scores
from benchmarks.harness.questions import SETS, ask, dev_corpus, dev_questions
from benchmarks.harness.report import Table, mean
from prostep.cli.common import positive
from prostep.formats.questions import Question
from prostep.retrieval.corpus import Corpus, RetrievalMode


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=positive, default=40, help="questions from each set, for F1 (%(default)s)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    questions, runs, rows = {name: dev_questions(options.data, name) for name in SETS}, {}, {}
    for mode in get_args(RetrievalMode):
        corpora = {name: Corpus(dev_corpus(options.data, name), retrieval=mode) for name in SETS}
        sets = {name: ask(questions[name][: options.limit], corpora[name]) for name in SETS}
        runs[mode] = scores.pooled(sets)
        rows[f"`{mode}`"] = {name: scores.f1(answers) for name, answers in sets.items()} | {
            f"all {len(runs[mode])}": scores.f1(runs[mode]),
            "less `bm25`": "" if mode == "bm25" else scores.gain(runs[mode], runs["bm25"]),
            "recall, %": mean([_recall(question, corpora[name]) for name in SETS for question in questions[name]]),
        }
    yield Table.of("scores", "`--retrieval`", rows)


def _recall(question: Question, corpus: Corpus) -> float:
    """Return the percentage of a question's gold passages that one search for it finds."""
    gold = set(question.gold_ids)
    return 100 * len(gold & {passage.id for passage in corpus(question.text)}) / len(gold)
