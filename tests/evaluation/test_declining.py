from dataclasses import replace

import pytest

from prostep import Passage, Result, Step
from prostep.evaluation.answers import measure_answers
from prostep.formats.questions import Question, read_questions
from tests.support.files import write

COVERED, UNCOVERED = {"answer": "Łeba"}, {"type": "unanswerable"}
WORDED = {"answer": "No record", "metadata": UNCOVERED}


def ended(status, words, kind="whole", **fields):
    return Result("Where?", status, steps=(Step(answer=words, kind=kind),), run={"models": {"verifier": "v"}}, **fields)


@pytest.mark.parametrize(
    ("gold", "result", "figures"),
    [
        (COVERED, ended("verified", "Łeba", answer="Łeba"), (False, None, None)),
        (COVERED, ended("verified", "Oslo", answer="Oslo"), (False, None, True)),
        (COVERED, ended("unverified", "Oslo", answer="Oslo", notice="Unverified: "), (False, None, False)),
        (COVERED, ended("no_answer", "Oslo", draft="Oslo"), (True, None, False)),
        (UNCOVERED, ended("no_answer", "It is not said.", "refusal"), (None, True, None)),
        (UNCOVERED, ended("verified", "It stands.", "correction", answer="It stands."), (None, True, None)),
        (UNCOVERED, ended("verified", "1939", answer="1939"), (None, False, True)),
    ],
)
def test_declining_and_wrong_answers_shown_unmarked_are_counted(tmp_path, gold, result, figures):
    questions = read_questions(write(tmp_path / "q.jsonl", {"question": "Where?", **gold}))
    (item,) = measure_answers(questions, [result], {}, None)
    assert tuple(map(item.get, ("declined_covered", "declined_uncovered", "wrong_unmarked"))) == figures


@pytest.mark.parametrize(
    ("gold", "result", "accuracy", "verified_wrong"),
    [
        (COVERED, ended("verified", "She was born in Łeba.", answer="She was born in Łeba [1]."), True, False),
        (COVERED, ended("no_answer", "Łeba", draft="Łeba"), False, False),
        (WORDED, ended("no_answer", "It is not said.", "refusal"), True, False),
        (WORDED, ended("no_answer", "1939", draft="1939"), True, False),
        (WORDED, ended("verified", "No record", answer="No record"), False, True),
        (WORDED, ended("error", None), False, False),
    ],
)
def test_declining_is_right_only_where_the_corpus_has_no_answer(tmp_path, gold, result, accuracy, verified_wrong):
    questions = read_questions(write(tmp_path / "q.jsonl", {"question": "Where?", **gold}))
    (item,) = measure_answers(questions, [result], {}, None)
    assert (item["accuracy"], item["verified_wrong"], "f1" in item) == (accuracy, verified_wrong, gold is COVERED)


@pytest.mark.parametrize("gold", [{"gold_ids": ["a.md"]}, {"gold_ids": ["other"], "gold_titles": ["Ida"]}])
def test_citing_a_gold_passage_takes_more_than_retrieving_it(gold):
    ida, mill = Passage("Łeba", "Ida", "a.md#2"), Passage("Oslo", "Mill", "b.md")
    steps = Step(search="Ida", passages=(ida, mill)), Step(answer="Łeba")
    results = [replace(ended("verified", "Łeba", answer="Łeba"), steps=steps, sources=(one,)) for one in (ida, mill)]
    results.append(replace(results[0], status="deferred", answer=None))
    items = measure_answers([Question("Where?", None, ("Łeba",), gold)] * 3, results, {}, None)
    assert [(item["evidence_recall"], item["cites_gold"]) for item in items] == [(1, True), (1, False), (1, None)]
