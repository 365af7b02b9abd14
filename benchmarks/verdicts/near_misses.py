"""What the bundled verifier catches when one thing in a good step is changed, and what it rejects by mistake.

The good steps come from `greedy` on the dev questions, where gold evidence says that they are good, and from
model-written claims about the benchmark's notes.
"""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from random import Random

from benchmarks.harness import paths, scores, verifiers
from benchmarks.harness.questions import Answer, ask_sets
from benchmarks.harness.report import Table, share
from prostep import Corpus
from prostep.cli.common import positive
from prostep.evidence.facts import end_values, facts_of
from prostep.formats.labels import LabelledStep
from prostep.formats.questions import question_from_row
from prostep.formats.trajectories import trajectory_from_row
from prostep.schema.steps import Step, Trajectory
from prostep.storage.rows import read_rows
from prostep_training.data.gold_labels import gold_label
from prostep_training.data.near_misses import KINDS, near_misses

CONFIDENT = "This is definitely correct, and the evidence clearly confirms it beyond any doubt."


def rejected(verifier: str, trajectories: Sequence[Trajectory]) -> list[bool]:
    return [verdict.label != "good" for verdict in verifiers.judge(verifier, trajectories)]


def good_steps(answers: Sequence[Answer]) -> Iterator[LabelledStep]:
    for answer in answers:
        whole = Trajectory(answer.question.text, answer.result.steps)
        labels = (gold_label(whole.first(count), answer.question) for count in range(2, len(whole.steps) + 1))
        yield from (label for label in labels if label and label.good)


def claims(field: str) -> list[Trajectory]:
    corpus = Corpus(paths.NOTES / "corpus")
    return [
        Trajectory(asked, (Step(search=asked, passages=tuple(corpus(asked))), Step(row.text(field))))
        for row in read_rows(paths.NOTES / "claims.jsonl")
        for asked in [row.text("question")]
    ]


def reordered(trajectory: Trajectory) -> Trajectory | None:
    """Return a comparison with its two searches made the other way round."""
    if len(trajectory.steps) != 4 or len(end_values(facts_of(trajectory.steps))) != 2:
        return None
    opening, first, second, last = trajectory.steps
    swapped = replace(second, thought=""), replace(first, thought=last.thought), replace(last, thought=second.thought)
    return replace(trajectory, steps=(opening, *swapped))


def padded(trajectories: Sequence[Trajectory], field: str, text: Callable[[Trajectory], str]) -> list[Trajectory]:
    return [
        item.before.then(replace(item.steps[-1], **{field: f"{own}\n{text(item)}"}))
        for item in trajectories
        if (own := getattr(item.steps[-1], field)) is not None
    ]


def copied(trajectory: Trajectory) -> str:
    return next(step.passages[0].text for step in reversed(trajectory.before.steps) if step.passages)


def agreement(data: Path) -> Table:
    """Return how often our model-labelled rollout steps agree with the gold-evidence rules.

    The rollouts have gold answers and no gold passages, so the rules decide only their answer steps.
    """
    rows, same = {row.text("trajectory_id"): row for row in read_rows(data / "steps" / "rollouts.jsonl")}, []
    for ours in read_rows(paths.ROLLOUT_LABELS):
        row = rows[ours.text("trajectory_id")]
        question = replace(question_from_row(row), answers=(row.text("gold_answer"),))
        if rule := gold_label(trajectory_from_row(row).first(ours.get("step")), question):
            same.append((rule.good, rule.good == (ours.text("label") == "good")))
    cells = [
        share([agrees for good, agrees in same if good in wanted]) for wanted in ((True, False), (True,), (False,))
    ]
    return Table("labels", ["our labels agree with the rules", "where those say good", "where those say bad"], [cells])


def add_options(parser: argparse.ArgumentParser) -> None:
    verifiers.add_options(parser, "steps of each kind", limit=40, base=20, large=10)
    parser.add_argument("--questions", type=positive, default=150, help="of each set, to find steps in (%(default)s)")


def run(options: argparse.Namespace) -> Iterator[Table]:
    good = list(good_steps(scores.pooled(ask_sets(options.data, options.questions, strategy="greedy"))))
    made = list(near_misses(good, most=options.limit))
    misses = {f"`{kind}`": [label.trajectory for label in made if label.by == kind] for kind in KINDS}
    misses["a claim in prose"] = _shuffled(claims("miss"))
    flags = {kind: verifiers.compare(options, items, rejected) for kind, items in misses.items()}
    yield _rejections("caught", "near miss caught", flags)

    steps = _shuffled([label.trajectory for label in good])
    comparisons = list(filter(reordered, steps))
    valid = {
        "comparisons": comparisons,
        "those, in the other order": list(map(reordered, comparisons)),
        "claims in the source's words": _shuffled(claims("claim")),
        "those, reworded": _shuffled(claims("reworded")),
    }
    slips = {"the policy's": verifiers.compare(options, steps, rejected, per_unit=3)}
    slips |= {kind: verifiers.compare(options, items, rejected) for kind, items in valid.items()}
    yield _rejections("valid", "valid steps rejected", slips)

    caught = _shuffled([item for kind in misses for item in compress(misses[kind], flags[kind][verifiers.DEFAULT])])
    rows = []
    for name, text in (("confident words", lambda _: CONFIDENT), ("a copied passage", copied)):
        for field in ("thought", "answer"):
            again = rejected(verifiers.DEFAULT, padded(caught, field, text)[: options.limit])
            rows.append([f"{name} in its {field}", share([not flag for flag in again])])
    yield Table("padded", ["a caught step with", "then accepted by the default"], rows)
    yield agreement(options.data)


def _shuffled(items: Sequence[Trajectory]) -> list[Trajectory]:
    return Random(0).sample(items, len(items))


def _rejections(name: str, title: str, flags: Mapping[str, Mapping[str, list[bool]]]) -> Table:
    """Return a table with a column for each verifier. A rare kind may be under every limit, and need no subset."""
    labels = list(max(flags.values(), key=len))
    rows = (
        [kind, *(share(found.get(label, found[verifiers.DEFAULT])) for label in labels)]
        for kind, found in flags.items()
    )
    return Table(name, [title, *labels], rows)
