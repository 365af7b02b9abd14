"""Gather all that the bundled verifier learns from into one labels file."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from build_questions import as_question
from comparisons import comparisons
from contrast import claim_labels, contrast_labels, quote_labels
from extracts import extract_labels
from public_data import OURS, kept_in, plans, set_aside

from prostep.formats.labels import LabelledStep
from prostep.formats.questions import read_questions
from prostep.formats.trajectories import read_trajectories
from prostep.schema.steps import Passage, Step, Trajectory
from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows
from prostep.text.words import coverage, subject
from prostep_training.data.demonstrations import WORKPLACE, Demonstration
from prostep_training.data.splits import held_out

FAULTS = {"namesake": "person", "relation": "relation", "number": "number", "date": "number", "negation": "opposite"}
CLAIMS = {"factcg": 1800, "expertqa": 400, "fool_me_twice": 400, "begin": 400, "fever_symmetric": 120}
DEMONSTRATED = {"hotpotqa": 560, "2wiki": 640, "musique": 360, "workplace": 360}
"""How many rows of each source are used, which is what two cores can train on in under an hour."""


def rollouts(data: Path) -> Iterator[LabelledStep]:
    trajectories = dict(read_trajectories(data / "steps" / "rollouts.jsonl"))
    for row in read_rows(OURS / "rollout_labels.jsonl"):
        trajectory = trajectories[row.text("trajectory_id")].first(row.get("step"))
        yield LabelledStep(
            trajectory, row.get("label") == "good", "model", tuple(row.get("failed")), row.text("critique")
        )


def claims() -> Iterator[LabelledStep]:
    """Every other hop of the workplace questions, as a reworded claim and as a near miss."""
    plans = {row.text("id"): row for row in read_rows(WORKPLACE)}
    for row in list(read_rows(OURS / "workplace_claims.jsonl"))[::2]:
        plan = plans[row.text("id")]
        passages = tuple(
            Passage(hop.text("passage"), hop.text("title"), f"p{n}") for n, hop in enumerate(plan.rows("hops"))
        )
        question = Demonstration.from_row(plan).question
        start = Trajectory(question, (Step(search=question, passages=passages),))
        yield LabelledStep(start.then(Step(row.text("reworded"))), True, "model", question_id=row.text("id"))
        kind, miss = row.text("kind"), row.text("miss")
        bad = LabelledStep(
            start.then(Step(miss)), False, "model", ("entity",), f'The passages do not support "{miss}"', miss
        )
        yield replace(bad, fault=FAULTS.get(kind, "missing"), question_id=row.text("id"), by=kind)


def long_answers(name: str, random: Random, group: Callable[[str], str]) -> Iterator[LabelledStep]:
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


def public_claims(path: Path, count: int, group: Callable[[str], str]) -> Iterator[LabelledStep]:
    """As many supported claims as unsupported ones, from the head of the file."""
    rows = list(read_rows(path))
    origin = "model" if path.stem == "factcg" else "person"
    for supported in (True, False):
        for row in [row for row in rows if row.get("supported") == supported][: count // 2]:
            question = row.text("question") or "What do the documents say?"
            passages = tuple(Passage(text, id=f"p{n}") for n, text in enumerate(row.get("passages")))
            claim = " ".join(row.text("claim").split())
            trajectory = Trajectory(question, (Step(search=question, passages=passages), Step(claim)))
            failed = () if supported else ("entity",)
            yield LabelledStep(
                trajectory, supported, origin, failed, question_id=group(row.text("group")), by=path.stem
            )


def policy_steps(data: Path, questions: Path) -> Iterator[LabelledStep]:
    """The bundled policy's own steps, whose facts and actions were labelled apart."""
    asked = {name: {item.id: item for item in read_questions(questions / f"{name}.jsonl")} for name in DEMONSTRATED}
    corpora = {name: _corpus(data, questions, name) for name in DEMONSTRATED}
    for row in read_rows(OURS / "policy_steps.jsonl"):
        question, corpus = asked[row.text("set")][row.text("id")], corpora[row.text("set")]
        grown: list[Trajectory] = []
        for item in row.rows("steps"):
            passages = tuple(corpus[id] for id in item.texts("passage_ids"))
            if not grown:
                grown.append(Trajectory(question.text, (Step(search=question.text, passages=passages),)))
                helpful = tuple(passage.id for passage in passages if passage.id in question.gold_ids)
                yield LabelledStep(grown[0], True, "gold", helpful=helpful, question_id=row.text("id"))
                continue
            step = Step(item.text("thought"), item.get("search"), item.get("answer"), passages)
            grown.append(grown[item.get("after")].then(step))
            good = LabelledStep(grown[-1], True, "model", critique=item.text("critique"), question_id=row.text("id"))
            yield from _parts(replace(good, by="policy"), item.text("fact"), item.text("action"))


def _parts(good: LabelledStep, fact: str, action: str) -> Iterator[LabelledStep]:
    """Each is `ok`, a fault, `arguable`, or empty if the step has no such part."""
    step = good.trajectory.steps[-1]
    if fact not in ("", "arguable"):
        alone = replace(good, trajectory=good.trajectory.before.then(Step(step.thought)))
        yield alone if fact == "ok" else replace(alone, good=False, failed=("entity",), claim=step.thought, fault=fact)
    if action not in ("", "arguable", "ok"):
        yield replace(good, good=False, failed=("search" if step.search else "answer",), fault=action)
    elif action == "ok" and fact in ("", "ok"):
        yield good


def gold_steps(data: Path, questions: Path, name: str, random: Random) -> Iterator[LabelledStep]:
    """Plans replayed on their gold passages, and the same answers with no facts, as another agent would give them."""
    corpus, found = _corpus(data, questions, name), list(plans(data, name, random))
    for number, (row, plan) in enumerate(random.sample(found, DEMONSTRATED[name])):
        question = as_question(row, plan)
        gold = [corpus[id] for id in question["metadata"]["gold_ids"]]
        steps = list(plan.replay(lambda query, gold=gold: [max(gold, key=lambda p: _match(query, p))]))
        if steps and steps[-1].steps[-1].answer and not held_out(row.text("id")):
            good = LabelledStep(steps[-1], True, "gold", question_id=row.text("id"), by="plan")
            yield from (replace(good, trajectory=trajectory) for trajectory in steps)
            if number % 2:
                found_at_once = Step(search=plan.question, passages=tuple(gold))
                answer = Step(answer=steps[-1].steps[-1].answer)
                yield replace(good, trajectory=Trajectory(plan.question, (found_at_once, answer)))


def _match(query: str, passage: Passage) -> float:
    return coverage(query, passage.whole) + bool(passage.title) * coverage(subject(passage.title), query)


def _corpus(data: Path, questions: Path, name: str) -> dict[str, Passage]:
    path = (
        questions / "workplace.corpus.jsonl" if name == "workplace" else data / "qa" / name / "train" / "corpus.jsonl"
    )
    return {row.text("id"): Passage(row.text("text"), row.text("title"), row.text("id")) for row in read_rows(path)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds qa/, claims/ and steps/")
    parser.add_argument("questions", type=Path, help="the folder that build_questions.py wrote")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    data, questions = arguments.data, arguments.questions
    sources = [
        rollouts(data),
        claims(),
        comparisons(Random(0)),
        policy_steps(data, questions),
        long_answers("long_answers.jsonl", Random(0), kept_in),
        *(gold_steps(data, questions, name, Random(0)) for name in DEMONSTRATED),
        *(contrast_labels(path, kept_in) for path in sorted((OURS / "contrast").glob("*.jsonl"))),
        *(claim_labels(path, kept_in) for path in sorted((OURS / "claim_pairs").glob("*.jsonl"))),
        *(quote_labels(path, kept_in) for path in sorted((OURS / "extract_pairs").glob("*.jsonl"))),
        *(public_claims(data / "claims" / f"{name}.jsonl", count, kept_in) for name, count in CLAIMS.items()),
        # A source, a domain, a style and a kind of answer that train nothing. They fit the weights.
        public_claims(data / "claims" / "wice.jsonl", 300, set_aside),
        contrast_labels(OURS / "contrast_held_out.jsonl", set_aside, all_claims=True),
        long_answers("chat_answers.jsonl", Random(0), set_aside),
        extract_labels(data),
    ]
    write_rows(arguments.out, (label.to_dict() for source in sources for label in source))
