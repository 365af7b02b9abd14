"""Write what the bundled planner learns in one round: its corrected rollouts, new plans, and some to rehearse."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from build_demonstrations import demonstrations
from comparisons import compared
from public_data import OURS, SETS, plans

from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows
from prostep_training.data.demonstrations import Demonstration
from prostep_training.data.rollouts import Rollout
from prostep_training.data.splits import held_out

NEW_PLANS = {1: ("e", "f", "g"), 2: ("d",)}
"""How the ids begin of those of our own plans that a round is the first to teach."""
REHEARSED = {1: 330, 2: 150}
TURNED_ROUND = {1: 130, 2: 40}

_OPPOSITES = {"first": "later", "earlier": "more recently", "older": "younger"}
_OPPOSITES |= {value: key for key, value in _OPPOSITES.items()}
_COMPARATIVE = re.compile(rf"\b(?:{'|'.join(_OPPOSITES)})\b")


def corrected(data: Path, number: int) -> Iterator[Rollout]:
    """A round's rollouts in which a move was corrected, joined with their questions."""
    files = {name: data / "qa" / name / "train" / "questions.jsonl" for name in SETS}
    files["natural"] = OURS / "natural_plans.jsonl"
    asked = {(name, row.text("id")): row.text("question") for name, path in files.items() for row in read_rows(path)}
    for row in read_rows(OURS / "corrections" / f"round{number}.jsonl"):
        yield Rollout.from_row(replace(row, fields={**row.fields, "question": asked[row.text("set"), row.text("id")]}))


def new_plans(number: int) -> Iterator[Demonstration]:
    for name in ("natural_plans.jsonl", "chain_plans.jsonl"):
        for row in read_rows(OURS / name):
            if row.text("id").startswith(NEW_PLANS[number]) and not held_out(row.text("id")):
                yield Demonstration.from_row(row)


def both_ways(data: Path, count: int, random: Random) -> Iterator[Rollout]:
    """The last move of some comparisons, and of their opposites.

    Three in four of the public ones ask for the lower value, so a planner learns to say `lowest` whatever is asked.
    """
    found = [
        plan
        for row, plan in plans(data, "2wiki", random)
        if "|" in plan.finish and len(_COMPARATIVE.findall(plan.question)) == 1 and not held_out(row.text("id"))
    ]
    for plan in random.sample(found, count):
        order, _, options = plan.finish.partition(":")
        question = _COMPARATIVE.sub(lambda match: _OPPOSITES[match[0]], plan.question)
        opposite = f"{'highest' if order == 'lowest' else 'lowest'}:{options}"
        for asked, finish in ((plan.question, plan.finish), (question, opposite)):
            yield Rollout(asked, tuple(plan.facts), (*[None] * len(plan.hops), finish))


def rollouts(data: Path, number: int) -> Iterator[Rollout]:
    random = Random(number)
    yield from corrected(data, number)
    yield from both_ways(data, TURNED_ROUND[number], random)
    rehearsed = random.sample(list(demonstrations(data, random)), REHEARSED[number])
    yield from map(Rollout.following, (*new_plans(number), *compared(random), *rehearsed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/NAME/train")
    parser.add_argument("round", type=int, choices=NEW_PLANS)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    write_rows(arguments.out, (item.to_dict() for item in rollouts(arguments.data, arguments.round)))
