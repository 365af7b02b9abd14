"""How well the bundled verifier judges other agents' steps, beside what needs no training."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import numpy as np
from report import bootstrap, table

from prostep.engine.factory import make_verifier
from prostep.evidence.reader import Reader
from prostep.formats.trajectories import trajectory_from_row, trajectory_to_dict
from prostep.jobs.run import run_job
from prostep.jobs.work import Work
from prostep.models.adapters import find_adapter
from prostep.models.local import registry
from prostep.runtime.run import run_all
from prostep.runtime.tasks import Task
from prostep.schema.steps import UNJUDGED, Trajectory
from prostep.stats.auroc import auroc
from prostep.storage.rows import read_rows
from prostep.text.words import coverage, normalize
from prostep.verifiers.base import BaseVerifier
from prostep.verifiers.calibration import confidence
from prostep.verifiers.checks.manifest import STEP_FORMAT
from prostep.verifiers.checks.verifier import CheckVerifier

LABELLED = Path(__file__).parent.parent / "training" / "data" / "rollout_labels.jsonl"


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
    """Those of questions that have no labelled step in the verifier's training data."""
    rows, ours = list(read_rows(folder / "rollouts.jsonl")), {row.text("trajectory_id") for row in read_rows(LABELLED)}
    trained = {normalize(row.text("question")) for row in rows if row.text("trajectory_id") in ours}
    for row in rows:
        if normalize(row.text("question")) not in trained:
            yield Item(trajectory_from_row(row), row.get("is_correct"), min(len(row.rows("steps")), 5), outcome=True)


def untrained() -> BaseVerifier:
    """The same checks and rules, with the base model's own yes or no in place of the adapter and the signals."""
    adapter, base = find_adapter("cpu", "verifier", STEP_FORMAT), registry.t5()
    alone = {"all": {"bias": 0.0, "model": 1.0}, "signals": {"bias": 0.0}}
    manifest = {"weights": dict.fromkeys(adapter.manifest["weights"], alone), "caution": adapter.manifest["caution"]}
    return CheckVerifier(replace(adapter, version="", manifest=manifest), base, Reader(base, registry.ranker()))


def scores(verifier: BaseVerifier, items: Sequence[Item], limit: int, out: Path) -> list[float]:
    def score(item: Item) -> Task[float | None]:
        if not item.outcome:
            return (yield from verifier.verify(item.trajectory)).score
        if item.trajectory.steps[-1].answer is None:
            return 0.0
        return confidence((yield from verifier.verify_all(item.trajectory)), verifier.calibration)

    def rows(some: Sequence[Item]) -> Iterator[tuple[int, dict[str, float]]]:
        for number, found in run_all(map(score, some)):
            yield number, {"format": 1, "score": UNJUDGED if found is None else found}

    inputs = [trajectory_to_dict(item.trajectory) for item in items]
    run_job(Work(verifier.name, rows), items, out, inputs=inputs, limit=limit)
    return [row.get("score") for row in read_rows(out)][:limit]


def matched(values: Sequence[float], items: Sequence[Item]) -> str:
    columns = np.array(values), np.array([item.good for item in items]), np.array([item.size for item in items])
    return bootstrap(lambda at: auroc(*(column[at].tolist() for column in columns)), len(items), digits=2)


def balanced_accuracy(values: Sequence[float], items: Sequence[Item]) -> str:
    passed, good = np.array(values) > UNJUDGED, np.array([item.good for item in items])
    return bootstrap(lambda at: (passed[at][good[at]].mean() + 1 - passed[at][~good[at]].mean()) / 2, len(items), 2)


def overlap(item: Item) -> float:
    known = item.trajectory.question, *(passage.whole for passage in item.trajectory.before.passages)
    return coverage(item.text, " ".join(known))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds steps/")
    parser.add_argument("--limit", type=int, default=1000, help="judge a random N items of each set")
    parser.add_argument("--base-limit", type=int, default=1000, help="and N of those with the untrained base")
    parser.add_argument("--out", type=Path, default=Path("runs/verifier"))
    arguments, rows = parser.parse_args(), []
    for source in (agent_steps, long_answers, rollouts):
        name, everything = source.__name__, list(source(arguments.data / "steps"))
        Random(0).shuffle(everything)
        ours = scores(make_verifier("cpu"), everything, arguments.limit, arguments.out / f"{name}.jsonl")
        base = scores(untrained(), everything, arguments.base_limit, arguments.out / f"{name}.base.jsonl")
        items = everything[: len(ours)]
        cheap = [overlap(item) for item in items], [-len(item.text.split()) for item in items]
        own = (
            f"{len(items)}, {sum(not item.good for item in items)} bad",
            matched(ours, items),
            balanced_accuracy(ours, items),
        )
        base_figure = matched(base, everything[: len(base)]) + (f", on {len(base)}" if len(base) != len(ours) else "")
        rows.append([name, *own, base_figure, *(matched(values, items) for values in cheap)])
    table(["set", "items", "matched AUROC", "balanced accuracy", "untrained base", "word overlap", "word count"], rows)
