"""What the bundled verifier catches when one thing in a good step is changed, and what it rejects by mistake.

The good steps come from `greedy` on the dev questions, where gold evidence says that they are good, and from
model-written claims about the benchmark's notes.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from answers import SETS, Answer, ask, dev_files
from report import share, table

from prostep import Corpus
from prostep.engine.factory import make_verifier
from prostep.evidence.facts import end_values, facts_of
from prostep.formats.labels import LabelledStep
from prostep.formats.questions import question_from_row
from prostep.formats.trajectories import trajectory_from_row
from prostep.runtime.run import run_in_order
from prostep.schema.steps import Step, Trajectory
from prostep.storage.rows import read_rows
from prostep_training.data.gold_labels import gold_label
from prostep_training.data.near_misses import KINDS, near_misses

HERE = Path(__file__).parent
CONFIDENT = "This is definitely correct, and the evidence clearly confirms it beyond any doubt."


def rejected(trajectories: Sequence[Trajectory]) -> list[bool]:
    verifier = make_verifier("cpu")
    return [verdict.label != "good" for verdict in run_in_order(map(verifier.verify, trajectories))]


def good_steps(answers: Sequence[Answer]) -> Iterator[LabelledStep]:
    for answer in answers:
        whole = Trajectory(answer.question.text, answer.result.steps)
        labels = (gold_label(whole.first(count), answer.question) for count in range(2, len(whole.steps) + 1))
        yield from (label for label in labels if label and label.good)


def claims(field: str) -> list[Trajectory]:
    corpus = Corpus(HERE / "notes" / "corpus")
    return [
        Trajectory(asked, (Step(search=asked, passages=tuple(corpus(asked))), Step(row.text(field))))
        for row in read_rows(HERE / "notes" / "claims.jsonl")
        for asked in [row.text("question")]
    ]


def reordered(trajectory: Trajectory) -> Trajectory | None:
    """A comparison with its two searches made the other way round."""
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


def agreement(data: Path) -> None:
    """The rollouts have gold answers and no gold passages, so the rules decide only their answer steps."""
    rows, same = {row.text("trajectory_id"): row for row in read_rows(data / "steps" / "rollouts.jsonl")}, []
    for ours in read_rows(HERE.parent / "training" / "data" / "rollout_labels.jsonl"):
        row = rows[ours.text("trajectory_id")]
        question = replace(question_from_row(row), answers=(row.text("gold_answer"),))
        if rule := gold_label(trajectory_from_row(row).first(ours.get("step")), question):
            same.append((rule.good, rule.good == (ours.text("label") == "good")))
    cells = [
        share([agrees for good, agrees in same if good in wanted]) for wanted in ((True, False), (True,), (False,))
    ]
    table(["our labels agree with the rules", "where those say good", "where those say bad"], [cells])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/ and steps/")
    parser.add_argument("--limit", type=int, default=40, help="steps of each kind")
    parser.add_argument("--out", type=Path, default=Path("runs/quality/greedy"))
    arguments, random = parser.parse_args(), Random(0)

    def some(items: Sequence, count: int = arguments.limit) -> list:
        return random.sample(items, min(len(items), count))

    runs = (
        ask(*dev_files(arguments.data, s), arguments.out / f"{s}.jsonl", 150, ["--strategy", "greedy"]) for s in SETS
    )
    answers = [answer for run in runs for answer in run]
    good = list(good_steps(answers))
    made = list(near_misses(good))
    misses = {kind: some([label.trajectory for label in made if label.by == kind]) for kind in KINDS}
    misses["a claim in prose"] = claims("miss")
    flags = {kind: rejected(items) for kind, items in misses.items()}
    table(["near miss", "caught"], [[kind, share(each)] for kind, each in flags.items()])

    caught = [item for kind in misses for item, flag in zip(misses[kind], flags[kind], strict=True) if flag]
    rows = [
        [f"{name} in its {field}", share([not flag for flag in rejected(some(padded(caught, field, text)))])]
        for name, text in (("confident words", lambda _: CONFIDENT), ("a copied passage", copied))
        for field in ("thought", "answer")
    ]
    table(["a caught step with", "then accepted"], rows)

    comparisons = some([label.trajectory for label in good if reordered(label.trajectory)])
    valid = {
        "the policy's": some([label.trajectory for label in good], 3 * arguments.limit),
        "comparisons": comparisons,
        "those, in the other order": list(map(reordered, comparisons)),
        "claims in the source's words": claims("claim"),
        "those, reworded": claims("reworded"),
    }
    table(["valid steps", "rejected"], [[name, share(rejected(items))] for name, items in valid.items()])
    agreement(arguments.data)
