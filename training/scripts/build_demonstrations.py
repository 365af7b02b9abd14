"""Write the demonstrations that the bundled policy is trained on."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from public_data import SETS, plans

from prostep.evidence.facts import Fact
from prostep.policies.planner_moves import ITSELF
from prostep.storage.writing import write_rows
from prostep_training.data.demonstrations import Demonstration
from prostep_training.data.splits import held_out

ONE_HOP, RECOVERIES, FOLLOW_UPS, NEW_TOPICS = 350, 150, 150, 50


def thinned(found: list[Demonstration], random: Random) -> list[Demonstration]:
    """Fewer of each shape of plan, the rare ones kept. All of 2wiki would crowd out the freely worded questions."""
    shapes = defaultdict(list)
    for plan in found:
        shapes[len(plan.hops), plan.finish.partition(":")[0]].append(plan)
    return [plan for alike in shapes.values() for plan in random.sample(alike, min(len(alike), 50 + len(alike) // 6))]


def one_hop(plan: Demonstration, random: Random) -> Demonstration:
    """Any hop is a one-hop question, whose plan is the question itself."""
    fact = random.choice(plan.facts)
    return Demonstration(fact.question, (Fact(ITSELF, fact.value),), "#1")


def recovery(plan: Demonstration, random: Random) -> Demonstration:
    """After a search that found nothing, do not build on it: read what has been found."""
    failed = random.randrange(len(plan.hops))
    return replace(plan, hops=(*plan.hops[:failed], Fact(plan.hops[failed].question, None)), finish="read")


def follow_up(plan: Demonstration, random: Random) -> Demonstration:
    """Two hops as two turns of a conversation, the second with a pronoun."""
    first, second = plan.facts[:2]
    person = first.question.startswith("Who")
    subject, owner = random.choice([("he", "his"), ("she", "her"), ("they", "their")]) if person else ("it", "its")
    question = plan.hops[1].question.replace("#1's", owner).replace("#1", subject)
    return Demonstration(question, (second,), "#1", (("user", first.question), ("assistant", first.value or "")))


def demonstrations(data: Path, random: Random) -> Iterator[Demonstration]:
    whole = []
    for name in (*SETS, "workplace"):
        found = [plan for row, plan in plans(data, name, random) if not held_out(row.text("id"))]
        whole += thinned(found, random) if name == "2wiki" else found
    yield from whole
    yield from (one_hop(plan, random) for plan in random.sample(whole, ONE_HOP))
    yield from (recovery(plan, random) for plan in random.sample(whole, RECOVERIES))
    bridges = [plan for plan in whole if len(plan.hops) > 1 and "#1" in plan.hops[1].question]
    turns = [follow_up(plan, random) for plan in random.sample(bridges, FOLLOW_UPS)]
    yield from turns
    yield from (replace(plan, history=random.choice(turns).history) for plan in random.sample(whole, NEW_TOPICS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/NAME/train")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    write_rows(arguments.out, map(Demonstration.to_dict, demonstrations(arguments.data, Random(0))))
