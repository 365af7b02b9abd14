"""How good the CPU profile's multi-hop answers are, what `verified` is worth, and what the reader is shown."""

import argparse
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness import scores, verifiers
from benchmarks.harness.questions import SEEN, SETS, Answer, ask, dev_corpus, dev_questions, interleaved
from benchmarks.harness.report import Table, share
from prostep import Corpus, InputError
from prostep.formats.questions import Question
from prostep.verifiers.calibration import calibrate, confidence

ERROR_RATES = 0.15, 0.25, 0.35

Item = tuple[str, Question]
"""A question, after the name of its set."""


def add_options(parser: argparse.ArgumentParser) -> None:
    verifiers.add_options(parser, "questions from each set", limit=350, base=50, large=30)
    parser.add_argument("--seen", action="store_true", help=f"use each set's first {SEEN} instead, and only print")


def run(options: argparse.Namespace) -> Iterator[Table]:
    items = interleaved(
        [(name, question) for question in dev_questions(options.data, name, seen=options.seen)[: options.limit]]
        for name in SETS
    )
    runs = {name: _ask(options.data, items, strategy=name) for name in ("one_shot", "greedy", "tree")}
    yield _strategies(runs, [name for name, _ in items])

    def tree(verifier: str, some: Sequence[Item]) -> list[Answer]:
        return runs["tree"] if verifier == verifiers.DEFAULT else _ask(options.data, some, verifier=verifier)

    compared = verifiers.compare(options, items, tree, per_unit=len(SETS))
    yield Table.of("search", "verifier", {label: _search(one, runs["greedy"]) for label, one in compared.items()})
    yield Table.of("verified", "verifier", {label: _verified(one) for label, one in compared.items()})
    yield Table.of("shown", "verifier", {label: shown(one) for label, one in compared.items()})
    try:
        yield _thresholds(runs["tree"])
    except InputError as error:
        print(f"No thresholds were fitted: {error}", file=sys.stderr)


def shown(answers: Sequence[Answer]) -> dict[str, str]:
    """Return what the reader gets of right and of wrong best guesses. A question that left no guess is neither."""
    right = [answer for answer in answers if answer.right]
    wrong = [answer for answer in answers if answer.result.best_guess and not answer.right]
    return {
        "right, but withheld": share([answer.withheld for answer in right]),
        "wrong, and withheld": share([answer.withheld for answer in wrong]),
        "wrong, and marked": share([answer.result.marked for answer in wrong]),
        "wrong, and shown unmarked": share([not answer.withheld and not answer.result.marked for answer in wrong]),
    }


def _ask(data: Path, items: Sequence[Item], **settings: Any) -> list[Answer]:
    """Return the answers in the items' order, each from its own set's corpus."""
    sets = {name: [question for own, question in items if own == name] for name in SETS}
    answers = {name: iter(ask(some, Corpus(dev_corpus(data, name)), **settings)) for name, some in sets.items()}
    return [next(answers[name]) for name, _ in items]


def _strategies(runs: Mapping[str, Sequence[Answer]], sets: Sequence[str]) -> Table:
    def columns(answers: Sequence[Answer]) -> list[Sequence[Answer]]:
        return [*([one for one, own in zip(answers, sets, strict=True) if own == name] for name in SETS), answers]

    rows = [[f"`{name}`", *map(scores.f1, columns(one)), f"{scores.tokens(one):,.0f}"] for name, one in runs.items()]
    for other in ("one_shot", "greedy"):
        gains = map(scores.gain, columns(runs["tree"]), columns(runs[other]))
        rows.append([f"`tree` − `{other}`", *gains, _ratio(runs["tree"], runs[other])])
    return Table("f1", [f"F1, {len(sets):,} questions", *SETS, "all", "tokens a question"], rows)


def _search(tree: Sequence[Answer], greedy: Sequence[Answer]) -> dict[str, object]:
    same = greedy[: len(tree)]
    return {
        "questions": f"{len(tree):,}",
        "`tree`'s F1": scores.f1(tree),
        "`tree` − `greedy`": scores.gain(tree, same),
        "tokens, against `greedy`": _ratio(tree, same),
    }


def _ratio(answers: Sequence[Answer], baseline: Sequence[Answer]) -> str:
    return f"× {scores.tokens(answers) / scores.tokens(baseline):.2f}"


def _verified(answers: Sequence[Answer]) -> dict[str, str]:
    return scores.verified(answers) | {
        "right, of the rest": share([answer.right for answer in answers if not answer.verified]),
        "calibration error": scores.calibration_error(answers),
    }


def _thresholds(answers: Sequence[Answer]) -> Table:
    """Return whether a threshold that is fitted to each half of the answers holds its error rate on the other."""
    halves, rows = (answers[1::2], answers[::2]), []
    for rate in ERROR_RATES:
        fits = [calibrate("", [a.result.steps for a in half], [a.right for a in half], rate) for half in halves]
        wrong = [
            not answer.right
            for fit, other in zip(fits, reversed(halves), strict=True)
            for answer in other
            if fit.min_confidence and (confidence(answer.result.steps, fit) or 0.0) >= fit.min_confidence
        ]
        rows.append([f"{rate:.0%}", f"{sum(fit.min_confidence is not None for fit in fits)} of 2", share(wrong)])
    return Table("thresholds", ["error rate asked for", "halves that get a threshold", "wrong, of those kept"], rows)
