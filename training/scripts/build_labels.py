"""Turn our model-labelled steps, claims and long answers into a labels file."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from public_data import OURS, set_aside

from prostep.formats.labels import LabelledStep
from prostep.formats.trajectories import read_trajectories
from prostep.schema.steps import Passage, Step, Trajectory
from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows
from prostep_training.data.demonstrations import WORKPLACE, Demonstration

FAULTS = {"namesake": "person", "relation": "relation", "number": "number", "date": "number", "negation": "opposite"}


def rollouts(data: Path) -> Iterator[LabelledStep]:
    trajectories = dict(read_trajectories(data / "steps" / "rollouts.jsonl"))
    for row in read_rows(OURS / "rollout_labels.jsonl"):
        trajectory = trajectories[row.text("trajectory_id")].first(row.get("step"))
        yield LabelledStep(
            trajectory, row.get("label") == "good", "model", tuple(row.get("failed")), row.text("critique")
        )


def claims() -> Iterator[LabelledStep]:
    """Each hop of the workplace questions as a plain claim, a reworded one and a near miss. `by` says which."""
    plans = {row.text("id"): row for row in read_rows(WORKPLACE)}
    for row in read_rows(OURS / "workplace_claims.jsonl"):
        plan = plans[row.text("id")]
        passages = tuple(
            Passage(hop.text("passage"), hop.text("title"), f"p{n}") for n, hop in enumerate(plan.rows("hops"))
        )
        question = Demonstration.from_row(plan).question
        start = Trajectory(question, (Step(search=question, passages=passages),))
        for field in ("claim", "reworded"):
            yield LabelledStep(start.then(Step(row.text(field))), True, "model", question_id=row.text("id"), by=field)
        kind, miss = row.text("kind"), row.text("miss")
        bad = LabelledStep(
            start.then(Step(miss)), False, "model", ("entity",), f'The passages do not support "{miss}"', miss
        )
        yield replace(bad, fault=FAULTS.get(kind, "missing"), question_id=row.text("id"), by=kind)


def long_answers(name: str, random: Random, group: Callable[[str], str] = str) -> Iterator[LabelledStep]:
    """Each sentence alone; and the supported sentences as an answer, to their own question and to another."""
    rows = list(read_rows(OURS / name))
    for row in rows:
        passages = tuple(Passage(text, id=f"p{n}") for n, text in enumerate(row.get("passages")))
        start = Trajectory(row.text("question"), (Step(search=row.text("question"), passages=passages),))
        good = LabelledStep(start, True, "model", question_id=group(row.text("id")))
        bad = replace(good, good=False, failed=("entity",))
        for sentence in row.rows("sentences"):
            label = good if sentence.get("supported") else replace(bad, critique=sentence.text("critique"))
            yield replace(label, trajectory=start.then(Step(sentence.text("text"))))
        answer = Step(answer=" ".join(item.text("text") for item in row.rows("sentences") if item.get("supported")))
        yield replace(good, trajectory=start.then(answer))
        other = replace(start, question=random.choice([item for item in rows if item != row]).text("question"))
        yield replace(bad, trajectory=other.then(answer), failed=("answer",), critique="It answers another question.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds steps/rollouts.jsonl")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    labels = [*rollouts(arguments.data), *claims(), *long_answers("long_answers.jsonl", Random(0))]
    labels += long_answers("chat_answers.jsonl", Random(0), set_aside)  # the true-to-life ones fit the weights
    write_rows(arguments.out, (label.to_dict() for label in labels))
