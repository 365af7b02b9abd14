"""The questions that are written from a corpus with no teacher, and the near misses that they give."""

import pytest

from prostep import Passage
from prostep.formats.labels import read_labels
from prostep.storage.rows import read_rows
from prostep_training.data.question_rules import drafts_by_rule
from prostep_training.data.values import shape_of, values_in
from tests.support.files import write
from tests.support.tiny import train

OPTIONS = """\
| option | meaning |
|---|---|
| --retries N | repeat a failed upload several times (default: 3) |
| --quiet | print nothing but fatal errors |"""


@pytest.mark.parametrize(
    ("text", "question", "value"),
    [
        ("Use the --sync flag to flush your queue first.", "Which flag do I use to flush my queue first?", "--sync"),
        ("To close a period, click Books → Close.", "Which menu item do I click to close a period?", "Books → Close"),
        ("The idle timeout (see below) is 30 minutes.", "What is the idle timeout?", "30 minutes"),
        ("The audit log is stored in /var/log/audit.", "Which path is the audit log stored in?", "/var/log/audit"),
        ("The MaxPeers directive limits open connections.", "Which directive limits open connections?", "MaxPeers"),
        ("A float is the cash kept in a till.", "What is the term for the cash kept in a till?", "float"),
        (
            "PUMP_HOME: Sets the folder for saved recipes.",
            "Which variable sets the folder for saved recipes?",
            "PUMP_HOME",
        ),
        ("To reset your password, ask the help desk.", "How do I reset my password?", ""),
        ("The filter must be dried first, because mould grows.", "Why must the filter be dried first?", ""),
        ("If the tank runs empty, the pump will stop.", "What happens if the tank runs empty?", ""),
        (OPTIONS, "Which option will print nothing but fatal errors?", "--quiet"),
        (OPTIONS, "What is the default for --retries?", "3"),
        ("| plan | price |\n|---|---|\n| Basic | 12 euros |", "What is the price for Basic?", "12 euros"),
    ],
)
def test_a_rule_asks_for_what_the_text_says(text, question, value):
    assert (question, value) in [(draft.question, draft.value) for draft in drafts_by_rule(Passage(text))]


@pytest.mark.parametrize(
    "text",
    [
        "This command is rarely needed by anybody.",
        "Never use --force to delete the whole archive.",
        "Pumps need regular service visits.",
        "```\nUse --x to do a thing now.\n```",
    ],
)
def test_a_capital_a_warning_or_code_gives_no_question(text):
    assert drafts_by_rule(Passage(text)) == []


def test_values_have_shapes():
    found = values_in("If the PUMP_HOME is unset, Ida Varnek runs --sync on /etc/pump.d for 5 days.")
    assert {value: shape_of(value) for value in found} == {
        "PUMP_HOME": "variable",
        "Ida Varnek": "term",
        "--sync": "option",
        "/etc/pump.d": "path",
        "5 days": "amount",
    }


@pytest.fixture
def manual(tmp_path):
    things = ["valve", "rotor", "gasket", "nozzle", "piston", "spindle", "washer", "bearing", "flange", "sleeve"]
    rows = [{"id": "options", "title": "Uploads", "text": OPTIONS}]
    rows += [{"id": one, "title": one, "text": f"To replace a worn {one}, drain the {one} housing."} for one in things]
    rows += [{"id": "wait", "title": "Locks", "text": "--wait N: give up on a busy lock after a while (default: 9)."}]
    rows += [{"id": "frost", "title": "Frost", "text": "If the cellar drops under zero, the pump will stop."}]
    return write(tmp_path / "manual.jsonl", *rows)


def test_a_corpus_gives_every_kind_of_question_with_no_teacher(tmp_path, manual, models, monkeypatch):
    monkeypatch.setattr("prostep_training.data.question_drafts._UNCOVERED", 1)
    assert train("questions", "--corpus", manual, "--out", tmp_path / "q.jsonl") == 0
    rows = {row.text("question"): row.fields for row in read_rows(tmp_path / "q.jsonl")}
    assert {row["metadata"]["kind"] for row in rows.values()} == {"table", "two_hops", "how", "why", "uncovered"}
    assert rows["How do I replace a worn rotor?"]["golden_answers"] == [
        "To replace a worn rotor, drain the rotor housing."
    ]
    two = rows["What is the default for the option that will give up on a busy lock after a while?"]
    assert (two["golden_answers"], two["hops"][1]["ask"]) == (["9"], "What is the default for #1?")
    uncovered = [row for row in rows.values() if row["metadata"]["kind"] == "uncovered"]
    assert all((row["golden_answers"], row["metadata"]["type"]) == ([], "unanswerable") for row in uncovered)


def test_near_misses_come_from_the_corpus_and_never_hold_the_answer(tmp_path, manual, models):
    rows = [
        {"question": "Which option will print nothing?", "answer": "--quiet", "gold_ids": ["options"]},
        {"question": "How do I replace a worn rotor?", "answer": "drain the rotor housing", "gold_ids": ["rotor"]},
        {"question": "Who made both?", "answer": "Ida", "gold_ids": ["rotor", "valve"]},
    ]
    models.writes = {"Answer:": "--quiet"}
    assert train("misses", write(tmp_path / "q.jsonl", *rows), "--corpus", manual, "--out", tmp_path / "l.jsonl") == 0
    found = [(label.good, label.trajectory.steps[-1].answer) for label in read_labels([tmp_path / "l.jsonl"])]
    assert found[:3] == [
        (True, "--quiet"),
        (False, "--retries"),
        (True, "To replace a worn rotor, drain the rotor housing."),
    ]
    assert [(good, "rotor" in answer) for good, answer in found[3:]] == [(False, False)]


def test_an_alias_is_no_near_miss_and_an_uncovered_question_has_no_good_answer(tmp_path, manual, models):
    rows = [
        {"question": "Which option will print nothing?", "answers": ["--quiet", "--retries"], "gold_ids": ["options"]},
        {"question": "How do I paint a rotor?", "gold_ids": ["rotor"], "metadata": {"type": "unanswerable"}},
    ]
    models.writes = {"Answer:": "--retries"}
    assert train("misses", write(tmp_path / "q.jsonl", *rows), "--corpus", manual, "--out", tmp_path / "l.jsonl") == 0
    found = [(label.trajectory.question[:3], label.good) for label in read_labels([tmp_path / "l.jsonl"])]
    assert found == [("Whi", True), ("How", False)]


def test_a_question_with_two_answers_is_dropped(tmp_path, models):
    text = "| region | price | plan |\n|---|---|---|\n| Europe | 5 euros | Flat |\n| Europe | 9 euros | Flat |"
    corpus = write(tmp_path / "c.jsonl", {"id": "a", "text": text})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("prostep_training.data.question_drafts._OF_A_KIND", 9)
        assert train("questions", "--corpus", corpus, "--out", tmp_path / "q.jsonl") == 0
    asked = [row.text("question") for row in read_rows(tmp_path / "q.jsonl") if row.get("golden_answers")]
    assert asked == ["What is the plan for Europe?"]
