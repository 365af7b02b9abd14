"""Policies side by side on the same questions, each against the first.

A right answer is flawed if gold evidence faults a step on the way to it. No verifier has a say in that.
"""

import argparse
from collections.abc import Iterator
from itertools import pairwise

from benchmarks.harness import scores
from benchmarks.harness.questions import Answer, ask_sets
from benchmarks.harness.report import Table, share
from prostep import Trajectory
from prostep.cli.common import positive
from prostep_training.data.gold_labels import gold_label


def flawed(answer: Answer) -> bool:
    whole = Trajectory(answer.question.text, answer.result.steps)
    labels = (gold_label(whole.first(count + 1), answer.question) for count in range(len(whole.steps)))
    return any(label and not label.good for label in labels)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policies", nargs="+", required=True, metavar="NAME=POLICY")
    parser.add_argument("--limit", type=positive, default=150, help="questions from each set (%(default)s)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    runs = {
        name: scores.pooled(ask_sets(options.data, options.limit, policy=policy, strategy="greedy"))
        for name, _, policy in (given.partition("=") for given in options.policies)
    }
    first = next(iter(runs.values()))
    rows = {
        f"`{name}`": {
            "F1": scores.f1(answers),
            "gain": "" if answers is first else scores.gain(answers, first),
            "right answers with a flawed step": share([flawed(answer) for answer in answers if answer.right]),
        }
        for name, answers in runs.items()
    }
    leads = [f"`{b}` leads `{a}` by {scores.gain(runs[b], runs[a])}." for a, b in pairwise(list(runs)[1:])]
    yield Table.of("scores", f"policy, {len(first)} questions", rows, " ".join(leads))
