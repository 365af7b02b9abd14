"""Share a run's questions out among its stages, so that none trains on a test question."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from prostep.errors import InputError
from prostep.formats.questions import Question, question_with_history
from prostep.storage.rows import Row, read_rows
from prostep.storage.writing import write_rows
from prostep.text.words import normalize
from prostep_training.data.demonstrations import history_rows
from prostep_training.data.splits import apart_from, split_for_test
from prostep_training.pipeline.plan import FORMAT, Plan

MIN_QUESTIONS = 8

_TO_CALIBRATE = 3
"""Where the verifier's model trains, one passage in so many is kept from it, to set its thresholds."""


def write_splits(plan: Plan) -> None:
    """Write each stage's questions. `test.jsonl` is written last, and so marks this as done."""
    written = [row.fields for row in read_rows(plan.file("written.jsonl"))] if plan.writes_questions else []
    questions = list(plan.own) or _questions(written)
    train, test = split_for_test(questions, plan.recipe["test_questions"])
    if len(questions) < MIN_QUESTIONS or not train:
        raise InputError(
            f"the corpus is too small: it gave {len(questions)} questions, and a run needs at least "
            f"{MIN_QUESTIONS} different ones. Add documents, or give --questions, and choose another --out"
        )
    fed_back, tested = _apart([*test, *train], plan.feedback.questions), {normalize(item.text) for item in test}
    files: dict[str, Iterable[dict[str, Any]]] = {"train": _in_turn(map(_row, train), fed_back)}
    if plan.imitates:
        files["demonstrations"] = _in_turn(_apart(test, written) or map(_row, train), fed_back)
    if plan.feedback.labels:
        marks = (label for label in plan.feedback.labels if normalize(label.trajectory.question) not in tested)
        files["marks"] = (label.to_dict() for label in marks)
    for_thresholds = set(list(dict.fromkeys(map(_passage, train)))[:: _TO_CALIBRATE if plan.adapts_to_misses else 1])
    if plan.adapts_to_misses:
        files["to_adapt"] = (_row(question) for question in train if _passage(question) not in for_thresholds)
    if plan.calibrates:
        files["to_calibrate"] = (_row(question) for question in train if _passage(question) in for_thresholds)
    for name, rows in (*files.items(), ("test", map(_row, test))):
        write_rows(plan.file(f"{name}.jsonl"), rows)


def _passage(question: Question) -> str:
    return str(question.metadata.get("written_from") or question.gold_ids or question.text)


def _in_turn(*groups: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the groups' rows alternately, so that a stage with a limit gets its share of each."""
    return [row for turn in zip_longest(*groups) for row in turn if row]


def _questions(rows: Sequence[dict[str, Any]]) -> list[Question]:
    return [question_with_history(Row(row, str(row["id"]))) for row in rows]


def _apart(test: Sequence[Question], rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    usable = {question.id for question in apart_from(test, _questions(rows))}
    return [row for row in rows if row["id"] in usable]


def _row(question: Question) -> dict[str, Any]:
    history = {"history": history_rows(question.history)} if question.history else {}
    gold = {"golden_answers": question.answers, "metadata": question.metadata}
    return {"format": FORMAT, "id": question.id, "question": question.text, **history, **gold}
