"""A planner's own moves are written down, corrected, and trained on."""

import pytest

from prostep import InputError
from prostep.engine.factory import find_policy
from prostep.models.local import registry
from prostep.models.local.workers import Generate
from prostep.storage.rows import Row, read_rows
from prostep_training.data.rollouts import Rollout
from tests.support.files import write
from tests.support.tiny import train

ASKED = "Where was the founder of Pellam Mill born?"
CORPUS = [
    {"id": "mill", "title": "Pellam Mill", "text": "The founder of Pellam Mill is Ida Voss."},
    {"id": "ida", "title": "Ida Voss", "text": "Ida Voss was born in 1901, in Tarn."},
]
FACTS = [{"ask": "Who founded Pellam Mill?", "answer": "Ida Voss"}, {"ask": "Where was Ida Voss born?", "answer": None}]


def rolled_out(tmp_path, question, *flags):
    given = [write(tmp_path / "q.jsonl", question), "--corpus", write(tmp_path / "c.jsonl", *CORPUS)]
    assert train("rollouts", *given, *flags, "--out", tmp_path / "r.jsonl") == 0
    (row,) = read_rows(tmp_path / "r.jsonl")
    return row


def test_a_rollout_holds_each_move_with_the_facts_that_were_really_found(tmp_path, models):
    models.writes = {"facts: next:": "Who founded Pellam Mill?", "Ida Voss. next:": "Where was #1 born?"}
    models.writes |= {"next:": "answer #2", "Question: Who": "Ida Voss", "Question: Where": "1901"}
    row = rolled_out(tmp_path, {"id": "q", "question": ASKED, "answer": "Tarn"})
    assert (row.get("id"), row.get("best_guess")) == ("q", "1901")
    assert row.get("facts") == [FACTS[0], FACTS[1] | {"answer": "1901"}]
    assert row.get("moves") == ["Who founded Pellam Mill?", "Where was #1 born?", "answer #2"]


def test_the_examples_of_a_rollout_are_the_prompts_that_the_planner_was_served(tmp_path, models, monkeypatch):
    served, reply = [], models._reply
    monkeypatch.setattr(models, "_reply", lambda request: served.append(getattr(request, "text", "")) or reply(request))
    models.writes = {"facts: next:": "=", "next:": "answer #1", "Question:": "Tarn"}
    history = [["user", "Who founded Pellam Mill?"], ["assistant", "Ida Voss"]]
    row = rolled_out(tmp_path, {"question": "Where was she born?", "history": history})
    examples = list(Rollout.from_row(row).examples())
    assert [move for _, move in examples] == ["=", "answer #1"]
    assert {prompt for prompt, _ in examples} == {text for text in served if text.endswith("next:")}


def test_a_null_move_teaches_nothing():
    row = Row({"question": ASKED, "facts": FACTS, "moves": [None, None, "In which town was #1 born?"]}, "r")
    ((prompt, move),) = Rollout.from_row(row).examples()
    assert prompt.endswith("#2 Where was Ida Voss born? nothing found. next:")
    assert move == "In which town was #1 born?"


@pytest.mark.parametrize(
    ("moves", "fault"),
    [
        (["read"], "'read' after 0 facts"),
        (["Where was #1 born?"], "after 0 facts"),
        ([None, "answer #2"], "after 1 facts"),
        ([None, "#2"], "after 1 facts"),
        ([None, None, "answer #2"], "after 2 facts"),  # nothing was found for it
        ([None, ""], "after 1 facts"),
        ([None, "Answer #1"], "after 1 facts"),
        ([None, "answer Ida Voss"], "after 1 facts"),
        ([None, None, "lowest: A or B"], "after 2 facts"),
        (["null"], "after 0 facts"),
        ([7], "after 0 facts"),
        (["="] * 4, "must be a list"),
        ("=", "must be a list"),
    ],
)
def test_a_move_that_the_planner_could_not_make_is_refused(moves, fault):
    with pytest.raises(InputError, match=fault):
        Rollout.from_row(Row({"question": ASKED, "facts": FACTS, "moves": moves}, "r"))


@pytest.mark.parametrize("move", ["Who closed ticket #4 and #4821?", "Who closed ticket ®4 and #4821?"])
def test_a_number_sign_of_the_question_is_no_reference(move):
    row = Row({"question": "Who leads the team that closed ticket #4?", "moves": [move]}, "r")
    assert [target for _, target in Rollout.from_row(row).examples()] == ["Who closed ticket ®4 and #4821?"]


def test_a_runner_up_plan_is_not_written_down_as_the_planners_move(tmp_path, models):
    models.writes = {"facts: next:": "=", "next:": "read", "Question:": "unanswerable"}
    models.runners_up = {"next:": "decline"}
    assert rolled_out(tmp_path, {"question": ASKED}).get("moves") == ["=", "read"]


def test_a_move_that_led_nowhere_is_written_as_null_so_that_sft_takes_the_row(tmp_path, models):
    models.writes = {"facts: next:": "=", "next:": "answer #1", "Question:": "unanswerable"}
    assert Rollout.from_row(rolled_out(tmp_path, {"question": ASKED})).moves == ("=", None)


def test_a_run_that_was_killed_in_the_middle_of_a_line_goes_on(tmp_path, models):
    models.writes = {"facts: next:": "=", "next:": "answer #1", "Question:": "Tarn"}
    whole = rolled_out(tmp_path, {"question": ASKED}).fields
    (tmp_path / "r.jsonl").write_bytes((tmp_path / "r.jsonl").read_bytes()[:40])
    assert rolled_out(tmp_path, {"question": ASKED}).fields == whole


def test_sft_teaches_a_corrected_move(tmp_path, tiny_policy):
    row = {"question": ASKED, "facts": FACTS, "moves": [None, None, "Who built it?"]}
    ((prompt, _),) = Rollout.from_row(Row(row, "r")).examples()
    settings = ["--policy", tiny_policy, "--learning-rate", 0.02, "--epochs", 60, "--out", tmp_path / "sft"]
    assert train("sft", write(tmp_path / "r.jsonl", row), *settings) == 0

    def move(policy):
        return registry.t5(find_policy(policy)).run([Generate(prompt, 8)])[0].text

    assert move(tiny_policy) != "Who built it?"
    assert move(tmp_path / "sft") == "Who built it?"


def test_a_causal_policy_has_no_moves_to_correct(tmp_path, tiny_causal, capsys):
    rows = write(tmp_path / "r.jsonl", {"question": ASKED, "moves": ["="]})
    assert train("sft", rows, "--base", tiny_causal, "--out", tmp_path / "sft") != 0
    assert "for a T5 planner" in capsys.readouterr().err
