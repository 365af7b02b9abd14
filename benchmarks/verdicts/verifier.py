"""How well the bundled verifier judges other agents' steps, beside what needs no training."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.harness import paths, verifiers
from benchmarks.harness.report import Table, auroc, balanced_accuracy
from prostep.formats.trajectories import trajectory_from_row
from prostep.runtime.tasks import Task
from prostep.schema.steps import UNJUDGED, Trajectory
from prostep.storage.rows import read_rows
from prostep.text.words import coverage, normalize
from prostep.verifiers.calibration import confidence


@dataclass(frozen=True)
class Item:
    """A trajectory's last step, or else its outcome. It is compared only with items of the same `size`."""

    trajectory: Trajectory
    good: bool
    size: int
    outcome: bool = False

    @property
    def text(self) -> str:
        steps = self.trajectory.steps if self.outcome else self.trajectory.steps[-1:]
        return " ".join(f"{step.thought} {step.search or step.answer or ''}" for step in steps)


def agent_steps(folder: Path) -> Iterator[Item]:
    for row in read_rows(folder / "agent_steps.jsonl"):
        for count, step in enumerate(row.rows("steps"), 1):
            if (label := step.text("judge_label")) in ("GOOD", "BAD"):
                yield Item(trajectory_from_row(row).first(count), label == "GOOD", min(count, 5))


def long_answers(folder: Path) -> Iterator[Item]:
    rows = list(read_rows(folder / "long_answers.jsonl"))
    lengths = [len(row.rows("steps")[-1].text("answer").split()) for row in rows]
    fifths = np.digitize(lengths, np.quantile(lengths, [0.2, 0.4, 0.6, 0.8])).tolist()
    for row, fifth in zip(rows, fifths, strict=True):
        yield Item(trajectory_from_row(row), row.rows("steps")[-1].text("judge_label") == "GOOD", fifth)


def rollouts(folder: Path) -> Iterator[Item]:
    """Yield the rollouts of questions that have no labelled step in the verifier's training data."""
    rows = list(read_rows(folder / "rollouts.jsonl"))
    ours = {row.text("trajectory_id") for row in read_rows(paths.ROLLOUT_LABELS)}
    trained = {normalize(row.text("question")) for row in rows if row.text("trajectory_id") in ours}
    for row in rows:
        if normalize(row.text("question")) not in trained:
            yield Item(trajectory_from_row(row), row.get("is_correct"), min(len(row.rows("steps")), 5), outcome=True)


def add_options(parser: argparse.ArgumentParser) -> None:
    verifiers.add_options(parser, "items of each set, drawn at random", limit=1000, base=150, large=80)


def run(options: argparse.Namespace) -> Iterator[Table]:
    rows, baselines = [], []
    for source in (agent_steps, long_answers, rollouts):
        name, items = f"`{source.__name__}`", list(source(options.data / "steps"))
        Random(0).shuffle(items)
        for label, scores in verifiers.compare(options, items, _scores).items():
            good = [item.good for item in items[: len(scores)]]
            accuracy = balanced_accuracy([score > UNJUDGED for score in scores], good)
            rows.append([name, label, f"{len(good)}, {good.count(False)} bad", _matched(scores, items), accuracy])
        cheap = list(map(_overlap, items)), [-len(item.text.split()) for item in items]
        baselines.append([name, *(_matched(values[: options.limit], items) for values in cheap)])
    yield Table("steps", ["set", "verifier", "items", "matched AUROC", "balanced accuracy"], rows)
    yield Table("baselines", ["matched AUROC", "word overlap", "word count"], baselines)


def _scores(name: str, items: Sequence[Item]) -> list[float]:
    verifier = verifiers.load(name)

    def score(item: Item) -> Task[float]:
        if not item.outcome:
            return verifiers.score((yield from verifier.verify(item.trajectory)))
        if item.trajectory.steps[-1].answer is None:
            return 0.0
        found = confidence((yield from verifier.verify_all(item.trajectory)), verifier.calibration)
        return UNJUDGED if found is None else found

    return verifiers.finish(list(map(score, items)))


def _matched(values: Sequence[float], items: Sequence[Item]) -> str:
    """Return the matched AUROC of the values of the first items."""
    scored = items[: len(values)]
    return auroc(values, [item.good for item in scored], sizes=[item.size for item in scored])


def _overlap(item: Item) -> float:
    known = item.trajectory.question, *(passage.whole for passage in item.trajectory.before.passages)
    return coverage(item.text, " ".join(known))
