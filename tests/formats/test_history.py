import csv
import json

import pytest

from prostep import InputError
from prostep.formats.questions import read_questions
from tests.support.files import write

TURNS = (("user", "Who built it?"), ("assistant", "Ida."))


@pytest.mark.parametrize(
    "fields",
    [
        {"history": TURNS},
        {"history": [{"role": role, "text": text} for role, text in TURNS]},
        {"chat_history": [{"role": role.title(), "content": text} for role, text in TURNS]},
    ],
)
def test_a_questions_history_is_read(tmp_path, fields):
    assert read_questions(write(tmp_path / "q.jsonl", {"question": "When?", **fields}))[0].history == TURNS


def test_a_cell_may_hold_a_history_or_be_blank(tmp_path):
    with (tmp_path / "q.csv").open("w", newline="") as file:
        cells = json.dumps(TURNS), str(list(TURNS)), "", "[]"
        csv.writer(file).writerows([("question", "history"), *(("When?", cell) for cell in cells)])
    assert [question.history for question in read_questions(tmp_path / "q.csv")] == [TURNS, TURNS, (), ()]


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        ("Asthma since 2019", "'history' must be a list of turns"),
        (["Who built it?"], "turn 1 of 'history' must have a 'role' and a 'text'"),
        ([TURNS[0], {"role": "assistant", "text": None}], "turn 2 of 'history' must have"),
        ([["Who built it?", "Ida."]], "turn 1 of 'history' has the role 'Who built it"),
    ],
)
def test_a_malformed_history_is_named_with_its_line(tmp_path, history, cause):
    with pytest.raises(InputError, match=f"line 2: {cause}"):
        read_questions(write(tmp_path / "q.jsonl", {"question": "Who?"}, {"question": "When?", "history": history}))
