"""F1 against tokens a question, for each strategy and each density of checking."""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.harness import paths, scores
from benchmarks.harness.questions import Answer, ask_sets
from benchmarks.harness.report import Table
from prostep.cli.common import positive

SETTINGS = {
    "`one_shot`": {"strategy": "one_shot"},
    "`greedy`": {"strategy": "greedy"},
    '`tree`, `checking="answer"`': {"checking": "answer"},
    "`tree`": {},
    '`tree`, `checking="every"`': {"checking": "every"},
    "`best_of_n`": {"strategy": "best_of_n"},
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=positive, default=40, help="questions from each set (%(default)s)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    runs = {label: scores.pooled(ask_sets(options.data, options.limit, **own)) for label, own in SETTINGS.items()}
    rows = ([label, scores.f1(answers), f"{scores.tokens(answers):,.0f}"] for label, answers in runs.items())
    yield Table("f1", [f"{len(runs['`tree`'])} questions", "F1", "tokens a question"], rows)
    if not options.no_write:
        _plot(runs, paths.PAGE.with_name("f1-tokens.png"))


def _plot(runs: Mapping[str, Sequence[Answer]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for label, answers in runs.items():
        f1 = np.array([answer.f1 for answer in answers])
        margin = 1.96 * f1.std() / np.sqrt(len(f1))
        axes.errorbar(scores.tokens(answers), f1.mean(), margin, fmt="o", capsize=3, label=label.replace("`", ""))
    axes.set(xlabel="tokens a question, the reranker's included", ylabel="F1, with its 95% interval", xlim=0)
    axes.legend(loc="lower right", ncols=2, frameon=False)
    figure.savefig(path, dpi=130)
