"""The CPU profile on an HTML manual and a PDF manual, asked as their users would, beside quoting a passage."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.harness import paths, quoting, shown
from benchmarks.harness.questions import Answer, ask
from benchmarks.harness.report import Table, share
from benchmarks.harness.shown import Shown
from prostep import Corpus
from prostep.cli.common import positive
from prostep.evaluation.correctness import holds_answer
from prostep.formats.questions import read_questions

MANUALS = ("html", "pdf")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--corpus", type=Path, required=True, help="holds html/ and pdf/; see docs/benchmarks.md")
    parser.add_argument("--limit", type=positive, help="the first questions about each manual (all)")
    parser.add_argument("--no-llama-index", action="store_true", help="leave out the row for LlamaIndex's chunks")


def run(options: argparse.Namespace) -> Iterator[Table]:
    corpora = {name: Corpus(options.corpus / name) for name in MANUALS}
    answers, chunked, quotes = [], [], []
    for name, corpus in corpora.items():
        questions = read_questions(paths.GUIDES / f"{name}.jsonl")[: options.limit]
        answers += ask(questions, corpus, answer_style="full")
        quotes += quoting.quote(questions, corpus)
        if not options.no_llama_index:
            from benchmarks.harness import llama_chunks  # slow to import

            chunked += llama_chunks.ask(questions, corpus)
    yield table(answers, chunked, quotes)


def table(answers: Sequence[Answer], chunked: Sequence[Answer], quotes: Sequence[quoting.Quote]) -> Table:
    """Return prostep's figures, and the baseline's when it declines as many uncovered questions as the first row."""
    cutoff = shown.matched_cutoff(answers, quotes)
    runs = {
        "prostep": shown.by_prostep(answers),
        "prostep, on LlamaIndex's chunks": shown.by_prostep(chunked),
        "baseline": shown.by_baseline(answers, quotes, cutoff),
    }
    rows = {label: _figures(run) for label, run in runs.items() if run}
    return Table.of("scores", f"{len(answers)} questions", rows, shown.caption(cutoff))


def _figures(run: Sequence[Shown]) -> dict[str, str]:
    return {
        "covered, right": share([holds_answer(item.question, item.text) for item in run if item.question.covered]),
        "uncovered, declined": share([item.text is None for item in run if not item.question.covered]),
        "verified": share([item.verified for item in run]),
        "right, of verified": share([holds_answer(item.question, item.text) for item in run if item.verified]),
    }
