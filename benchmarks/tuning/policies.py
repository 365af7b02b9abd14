"""Policies side by side on the same questions, each against the first.

A right answer is flawed if gold evidence faults a step on the way to it. No verifier has a say in that.
"""

import argparse
from pathlib import Path

import numpy as np
from answers import SETS, Answer, ask, dev_files
from report import mean, share, table

from prostep import Trajectory
from prostep_training.data.gold_labels import gold_label


def flawed(answer: Answer) -> bool:
    whole = Trajectory(answer.question.text, answer.result.steps)
    labels = (gold_label(whole.first(count + 1), answer.question) for count in range(len(whole.steps)))
    return any(label and not label.good for label in labels)


def run(name: str, policy: str, arguments: argparse.Namespace) -> list[list[Answer]]:
    flags, out = ["--policy", policy, "--strategy", arguments.strategy], arguments.out / name / arguments.strategy
    return [ask(*dev_files(arguments.data, one), out / f"{one}.jsonl", arguments.limit, flags) for one in SETS]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/NAME/dev")
    parser.add_argument("policies", nargs="+", metavar="NAME=POLICY")
    parser.add_argument("--strategy", default="greedy")
    parser.add_argument("--limit", type=int, default=150, help="questions from each set")
    parser.add_argument("--out", type=Path, default=Path("runs/policies"))
    arguments, rows, first = parser.parse_args(), [], None
    for name, _, policy in (given.partition("=") for given in arguments.policies):
        sets = run(name, policy, arguments)
        answers = [answer for one in sets for answer in one]
        f1 = np.array([answer.f1 for answer in answers])
        gain, first = ("", f1) if first is None else (mean(f1 - first), first)
        each = (f"{np.mean([answer.f1 for answer in one]):.1f}" for one in sets)
        rows.append([name, *each, mean(f1), gain, share([flawed(answer) for answer in answers if answer.right])])
    table(["policy", *SETS, "F1", "gain", "right answers with a flawed step"], rows)
