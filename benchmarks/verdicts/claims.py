"""The check of single sentences, on people's labels from WiCE, a source that trains no adapter."""

import argparse
from collections.abc import Iterator, Sequence
from random import Random

from benchmarks.harness import verifiers
from benchmarks.harness.report import Table, auroc, balanced_accuracy, share
from prostep import Passage, Step, Trajectory, Verdict
from prostep.storage.rows import Row, read_rows

FITTED = 150
"""The first supported rows, and as many unsupported ones, fit the verifier's weights."""


def add_options(parser: argparse.ArgumentParser) -> None:
    verifiers.add_options(parser, "claims, drawn at random", limit=1000, base=400, large=200)


def run(options: argparse.Namespace) -> Iterator[Table]:
    rows = unfitted(list(read_rows(options.data / "claims" / "wice.jsonl")))
    Random(0).shuffle(rows)
    compared = verifiers.compare(options, rows, lambda name, some: verifiers.judge(name, map(_trajectory, some)))
    yield Table.of("wice", "verifier", {label: _cells(found, rows[: len(found)]) for label, found in compared.items()})


def unfitted(rows: Sequence[Row]) -> list[Row]:
    """Return the rows that share no group with one that the weights were fitted on."""
    sides = ([row for row in rows if row.get("supported") == supported] for supported in (True, False))
    fitted = {row.text("group") for side in sides for row in side[:FITTED]}
    return [row for row in rows if row.text("group") not in fitted]


def _trajectory(row: Row) -> Trajectory:
    question = row.text("question") or "What do the documents say?"
    passages = tuple(Passage(text, id=f"p{number}") for number, text in enumerate(row.get("passages")))
    return Trajectory(question, (Step(search=question, passages=passages), Step(" ".join(row.text("claim").split()))))


def _cells(verdicts: Sequence[Verdict], rows: Sequence[Row]) -> dict[str, str]:
    good, groups = [row.get("supported") for row in rows], [row.text("group") for row in rows]
    accepted = [verdict.label == "good" for verdict in verdicts]
    return {
        "AUROC": auroc(list(map(verifiers.score, verdicts)), good, groups=groups),
        "balanced accuracy": balanced_accuracy(accepted, good, groups),
        "supported, accepted": share([flag for flag, label in zip(accepted, good, strict=True) if label]),
        "unsupported, accepted": share([flag for flag, label in zip(accepted, good, strict=True) if not label]),
    }
