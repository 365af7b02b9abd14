"""Before and after `prostep-train run --recipe quick`: on manuals from the corpus alone, and on support questions."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.answers.documents import sample_of
from benchmarks.harness import paths, report, verifiers
from benchmarks.harness.questions import Answer, answers_of, dev_corpus, dev_questions
from benchmarks.harness.report import Table
from benchmarks.timing.processes import Use, measure
from prostep import Corpus, InputError, ProStep
from prostep.cli.common import positive
from prostep.evaluation.correctness import holds_answer
from prostep.formats.questions import Question, read_questions
from prostep.storage.writing import write_rows

MANUALS, SEEN = ("gnucash", "apache"), "borg"


def _right(answer: Answer) -> bool:
    return holds_answer(answer.question, answer.result.best_guess)


Figure = Callable[[Answer], float | None]
"""A value from 0 to 100 for each answer that it applies to."""

_TRUST: dict[str, Figure] = {
    "verified and right, %": lambda item: 100 * (item.verified and _right(item)),
    "verified and wrong, %": lambda item: 100 * (item.verified and not _right(item)),
    "uncovered, declined, %": lambda item: None if item.question.covered else 100 * item.withheld,
}
_OF_MANUALS = _TRUST | {"covered, right, %": lambda item: 100 * _right(item) if item.question.covered else None}
_OF_SUPPORT: dict[str, Figure] = {
    "F1 of the best guess": lambda item: item.f1 if item.question.covered else None,
    "F1 of what is shown": lambda item: item.f1 * (not item.withheld) if item.question.covered else None,
    **_TRUST,
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--manuals", type=Path, help="holds a folder for each manual; see docs/benchmarks.md")
    parser.add_argument("--sets", nargs="+", choices=[*MANUALS, "support"], default=[*MANUALS, "support"])
    parser.add_argument("--limit", type=positive, help="a sample of support's dev questions (all)")
    parser.add_argument("--seen", action="store_true", help=f"use {SEEN}, which is for choosing, and only print")


def run(options: argparse.Namespace) -> Iterator[Table]:
    for name in [SEEN] if options.seen else options.sets:
        if not (options.data if name == "support" else options.manuals):
            raise InputError(f"{name} needs {'--data' if name == 'support' else '--manuals'}")
        yield _support(options.data, options.limit) if name == "support" else _manual(name, options.manuals / name)


def _manual(name: str, corpus: Path) -> Table:
    policy, use = _tuned(name, "--corpus", corpus)
    caption = f"The run took {use.seconds / 60:.0f} minutes, and peaked at {use.megabytes / 1000:.1f} GB."
    return _table(name, read_questions(paths.TUNED_ON / f"{name}.jsonl"), Corpus(corpus), policy, _OF_MANUALS, caption)


def _support(data: Path, limit: int | None) -> Table:
    train = data / "qa" / "support" / "train"
    policy, _ = _tuned("support", "--corpus", train / "corpus.jsonl", "--questions", train / "questions.jsonl")
    questions = sample_of(dev_questions(data, "support"))[:limit]
    return _table("support", questions, Corpus(dev_corpus(data, "support")), policy, _OF_SUPPORT)


def _tuned(name: str, *flags: object) -> tuple[Path, Use]:
    """Return the policy of a run, and what the run took. A finished one is used again."""
    out = paths.RUNS / "quick" / name
    if not (record := out.with_suffix(".json")).exists():
        if out.exists():
            raise InputError(f"{out} holds a run that was stopped, whose time would be too short; delete it")
        write_rows(record, [vars(measure(sys.executable, "-m", "prostep_training", "run", *flags, "--out", out))])
    return out / "policy", Use(**json.loads(record.read_bytes()))


def _table(
    name: str,
    questions: Sequence[Question],
    corpus: Corpus,
    policy: Path,
    figures: dict[str, Figure],
    caption: str = "",
) -> Table:
    """The turns of one conversation are drawn together."""
    runs = [answers_of(ProStep(corpus, policy=one, budget=verifiers.UNHURRIED), questions) for one in ("cpu", policy)]
    rows = {}
    for title, figure in figures.items():
        before, after = ([value for item in run if (value := figure(item)) is not None] for run in runs)
        asked = [item.question for item in runs[0] if figure(item) is not None]
        groups = [question.opening for question in asked]
        columns = {"bundled": before, "tuned": after, "difference": [b - a for a, b in zip(before, after, strict=True)]}
        rows[title] = {"questions": len(asked)} | {key: report.mean(one, groups=groups) for key, one in columns.items()}
    return Table.of(name, f"`{name}`", rows, caption)
