"""Write the questions for the bundled adapters: to label, and to mine pairs on."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from public_data import SETS, plans, set_aside

from prostep.policies.planner_moves import conclude, read_move, write_move
from prostep.storage.rows import Row, read_rows
from prostep.storage.writing import write_rows
from prostep.text.words import contains_phrase, coverage
from prostep_training.data.demonstrations import Demonstration
from prostep_training.data.splits import held_out

TRAINED = {"hotpotqa": 140, "2wiki": 100, "musique": 160, "workplace": 70}
SET_ASIDE, SPLIT_UP = 50, 12


def as_question(row: Row, plan: Demonstration) -> dict[str, Any]:
    facts = plan.facts
    move = read_move(write_move(plan.finish, len(facts)), plan.question, facts)
    answers = row.get("golden_answers") or [answer for answer in [move and conclude(move, facts)] if answer]
    gold_ids = (row.get("metadata") or {}).get("gold_ids") or [passage["id"] for passage in own_passages(row)]
    hops = [{"question": fact.question, "answer": fact.value} for fact in facts]
    metadata = {"gold_ids": gold_ids, "decomposition": hops}
    return {"id": row.text("id"), "question": plan.question, "golden_answers": answers, "metadata": metadata}


def own_passages(row: Row) -> list[dict[str, str]]:
    return [
        {"id": f"{row.text('id')}-{number}", "title": hop.text("title"), "text": hop.text("passage")}
        for number, hop in enumerate(row.rows("hops"), 1)
    ]


def one_hop(question: dict[str, Any], passages: dict[str, str]) -> Iterator[dict[str, Any]]:
    """Each hop as a question of its own. Without these, a verifier learns that any prompt answer is too early."""
    for hop in question["metadata"]["decomposition"]:
        if holders := [
            id for id in question["metadata"]["gold_ids"] if contains_phrase(passages[id], hop["answer"] or "")
        ]:
            gold_id = max(holders, key=lambda id: coverage(hop["question"], passages[id]))
            id = set_aside(f"{question['id']}-{hop['question']}")
            asked = {"id": id, "question": hop["question"], "golden_answers": [hop["answer"]]}
            yield {**asked, "metadata": {"gold_ids": [gold_id], "decomposition": [hop]}}


def write_held_out(data: Path, name: str, out: Path) -> None:
    """The questions that `sft` does not learn, with a plan or without."""
    rows = read_rows(data / "qa" / name / "train" / "questions.jsonl")
    write_rows(out / f"{name}.held_out.jsonl", (row.fields for row in rows if held_out(row.text("id"))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/NAME/train")
    parser.add_argument("--out", type=Path, required=True, help="a folder")
    arguments, random = parser.parse_args(), Random(0)
    for name in (*SETS, "workplace"):
        found = list(plans(arguments.data, name, random))
        questions = [question for pair in found if (question := as_question(*pair))["golden_answers"]]
        aside = [question for question in questions if held_out(question["id"])]
        rest = [question for question in questions if not held_out(question["id"])]
        if name in SETS:
            corpus = [row.fields for row in read_rows(arguments.data / "qa" / name / "train" / "corpus.jsonl")]
            write_held_out(arguments.data, name, arguments.out)
        else:
            corpus = [item for row, _ in found for item in own_passages(row)]
            write_rows(arguments.out / f"{name}.corpus.jsonl", corpus)
        texts = {passage["id"]: f"{passage['title']} {passage['text']}" for passage in corpus}
        hops = [hop for question in aside[:SPLIT_UP] for hop in one_hop(question, texts)]
        trained = random.sample(rest, TRAINED[name])
        write_rows(arguments.out / f"{name}.jsonl", [*aside[:SET_ASIDE], *hops, *trained])
        if name not in SETS:
            write_rows(arguments.out / f"{name}.spare.jsonl", (item for item in rest if item not in trained))
