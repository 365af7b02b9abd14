import pytest

from prostep import Result, Step
from prostep.evaluation.answers import measure_answers
from prostep.formats.questions import read_questions
from tests.support.files import write

COVERED, UNCOVERED = {"answer": "Łeba"}, {"type": "unanswerable"}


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
