"""The public training questions, joined with our model-labelled plans for them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, filterfalse
from pathlib import Path
from random import Random

from prostep.evidence.facts import Fact
from prostep.storage.rows import Row, read_rows
from prostep.text.quantities import compare, same_entity
from prostep_training.data.demonstrations import WORKPLACE, Demonstration
from prostep_training.data.splits import held_out

OURS = Path(__file__).parent.parent / "data"
SETS = ("hotpotqa", "2wiki", "musique")
WORDINGS: dict[str, list[str]] = {
    row.text("relation"): row.get("wordings") for row in read_rows(OURS / "relation_wordings.jsonl")
}


def set_aside(id: str) -> str:
    """An id like this one, under which a question trains no adapter."""
    return next(filter(held_out, (f"{id}-{number}" for number in count())))


def kept_in(id: str) -> str:
    """An id like this one, under which a question is trained on."""
    return next(filterfalse(held_out, (f"{id}-{number}" for number in count())))


def plans(data: Path, name: str, random: Random) -> Iterator[tuple[Row, Demonstration]]:
    """Each training question of a set that has a plan, with that plan. `workplace` is the set that we wrote whole."""
    if name == "workplace":
        yield from ((row, Demonstration.from_row(row)) for row in read_rows(WORKPLACE))
        return
    written = {row.text("id"): row for row in read_rows(OURS / "hotpotqa_plans.jsonl")}
    for row in read_rows(data / "qa" / name / "train" / "questions.jsonl"):
        if name == "musique":
            yield row, _from_decomposition(row, random)
        elif name == "2wiki" and (plan := _from_triples(row, random)):
            yield row, plan
        elif name == "hotpotqa" and (ours := written.get(row.text("id"))):
            yield row, Demonstration.from_row(replace(ours, fields={**ours.fields, "question": row.text("question")}))


def _worded(relation: str, subject: str, random: Random) -> str:
    return random.choices(WORDINGS[relation], weights=[4, 1])[0].format(subject)


def _from_decomposition(row: Row, random: Random) -> Demonstration:
    hops = []
    for hop in row.get("metadata")["decomposition"]:
        subject, _, relation = hop["question"].partition(">>")
        ask = _worded(relation.strip(), subject.strip(), random) if relation else subject.strip(" ?") + "?"
        hops.append(Fact(ask[0].upper() + ask[1:], hop["answer"]))
    return Demonstration(row.text("question"), tuple(hops), f"#{len(hops)}")


def _from_triples(row: Row, random: Random) -> Demonstration | None:
    """Follow the evidence triples from each subject that the question names. None where that misses the answer."""
    question, answer = row.text("question"), row.get("golden_answers")[0]
    triples = row.get("metadata")["evidences"]
    by_subject = {subject: (relation, value) for subject, relation, value in triples}
    values = {value for _, _, value in triples}
    named = {
        subject: re.search(re.escape(subject) + r"( \([^)]*\))?", question, re.IGNORECASE)
        for subject in by_subject
        if subject not in values
    }
    starts = sorted((match.start(), match[0], subject) for subject, match in named.items() if match)
    hops: list[Fact] = []
    ends = []
    for _, spelled, subject in starts:
        while subject in by_subject:
            relation, subject = by_subject.pop(subject)
            hops.append(Fact(_worded(relation, spelled, random), subject))
            spelled = f"#{len(hops)}"
        ends.append(subject)
    if len(hops) != len(triples):
        return None
    options = [spelled for _, spelled, _ in starts]
    if len(ends) == 1:
        finish = f"#{len(hops)}"
    elif len(ends) == 2 and answer in ("yes", "no"):
        finish = "same"
    elif (
        len(ends) == 2
        and (order := compare(*ends))
        and same_entity(answer, options[0]) != same_entity(answer, options[1])
    ):
        finish = (
            f"{'lowest' if (order < 0) == same_entity(answer, options[0]) else 'highest'}: {options[0]} | {options[1]}"
        )
    else:
        return None
    return Demonstration(question, tuple(hops), finish)
