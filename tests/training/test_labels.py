import pytest

from prostep import Passage, Step, Trajectory
from prostep.formats.labels import LabelledStep, read_labels
from prostep.formats.questions import Question
from prostep.formats.trajectories import trajectory_to_dict
from prostep_training.data.gold_labels import gold_label
from prostep_training.data.near_misses import KINDS, near_misses
from tests.support import bridge
from tests.support.files import read, write
from tests.support.processes import kill_when, lines, start
from tests.support.server import Reply
from tests.support.tiny import train

HOPS = [
    {"question": "Who founded the firm?", "answer": "Ida Varnek"},
    {"question": "Where was Ida born?", "answer": "Łeba"},
]
GOLD = Question(bridge.QUESTION, "q", ("Łeba",), {"gold_ids": ["bridge", "founder"], "decomposition": HOPS})
FOUNDER = Passage("Ida Varnek was born in Łeba in 1902, 3 years after Tomas Reel.", "Ida Varnek", "founder")
PATH = Trajectory(
    bridge.QUESTION,
    (
        Step(search=bridge.QUESTION, passages=(bridge.BRIDGE,)),
        Step(search="Who founded the firm?", passages=(bridge.BRIDGE,)),
        Step("Who founded the firm? → Ida Varnek", search="Where was Ida Varnek born?", passages=(FOUNDER,)),
        Step("Where was Ida Varnek born? → Łeba", answer="Łeba"),
    ),
)
TAUGHT = "Critique: No passage names that town.\nFailed: entity, answer\nLabel: 0"


@pytest.mark.parametrize(
    ("trajectory", "good", "fault"),
    [
        (PATH, True, ""),
        (PATH.first(3), True, ""),
        (PATH.first(2).then(Step(answer="Łeba")), False, "missing"),  # right by luck
        (PATH.first(2).then(Step(answer="Ida Varnek")), False, "early"),
        (PATH.first(1).then(Step(search="weather", passages=(Passage("Rain.", id="x"),))), False, "off"),
    ],
)
def test_gold_evidence_labels_a_step(trajectory, good, fault):
    label = gold_label(trajectory, GOLD)
    assert (label.good, label.fault, label.origin) == (good, fault, "gold")


def test_every_kind_of_near_miss_changes_a_good_step():
    years = "When was Ida Varnek born? → 1902\nWhen was Tomas Reel born? → 1899"
    found = Step(search="Ida Varnek and Tomas Reel", passages=(FOUNDER, Passage("Tomas Reel was born in 1899.")))
    compared = Trajectory("Who was born first, Ida Varnek or Tomas Reel?", (found, Step(years, answer="Tomas Reel")))
    dated = PATH.first(3).then(Step("When was Ida Varnek born? → 1902"))
    steps = [PATH, PATH.first(3), PATH.first(3).then(Step(FOUNDER.text)), compared, dated]
    made = list(near_misses([LabelledStep(trajectory, True, "gold") for trajectory in steps]))
    assert {label.by for label in made} == set(KINDS)
    assert all(not label.good and label.critique and label.trajectory not in steps for label in made)


def test_a_persons_label_wins_and_unknown_is_no_label(tmp_path):
    person = LabelledStep(PATH, False, "person", critique="Wrong town.")
    unknown = LabelledStep(PATH.first(2), True, "teacher").to_dict() | {"label": "unknown"}
    path = write(tmp_path / "l.jsonl", person.to_dict(), LabelledStep(PATH, True, "teacher").to_dict(), unknown)
    assert read_labels([path]) == [person]


def test_a_correction_drops_the_critique_that_it_overturns_or_withdraws_the_label(tmp_path):
    taught = LabelledStep(PATH, False, "teacher", ("answer",), "Wrong town.").to_dict()
    (label,) = read_labels([write(tmp_path / "a.jsonl", taught, taught | {"label": "good", "origin": "person"})])
    assert (label.good, label.critique, label.failed) == (True, "", ())
    assert read_labels([write(tmp_path / "b.jsonl", taught, taught | {"label": "unknown", "origin": "person"})]) == []


def test_gold_hops_in_another_form_are_refused(tmp_path, capsys):
    row = trajectory_to_dict(PATH) | {"golden_answers": ["Łeba"], "metadata": {"decomposition": ["Who?"]}}
    assert train("label", write(tmp_path / "in.jsonl", row), "--out", tmp_path / "out.jsonl") == 1
    assert "line 1: metadata.decomposition must" in capsys.readouterr().err


class TestTeacher:
    @pytest.fixture
    def command(self, tmp_path, server):
        server.script = lambda asked: TAUGHT
        paths = (PATH.first(1).then(Step(answer=f"Town{n}")) for n in range(5))
        rows = write(tmp_path / "in.jsonl", *(trajectory_to_dict(path) | {"gold_answer": "Łeba"} for path in paths))
        return ["label", rows, "--out", tmp_path / "labels.jsonl", "--model", "teacher", "--base-url", server.url]

    def test_it_sees_the_gold_answer_and_names_the_failed_checks(self, command, server, tmp_path):
        assert train(*command) == 0
        label = read_labels([tmp_path / "labels.jsonl"])[0]
        assert (label.origin, label.by, label.failed) == ("teacher", "teacher", ("entity", "answer"))
        assert label.critique == "No passage names that town."
        assert "Reference answer: Łeba" in server.asked[0].prompt

    @pytest.mark.parametrize("reply", ["Hmm.", Reply("filtered", status=400)])
    def test_a_missing_verdict_is_never_a_training_label(self, command, server, tmp_path, reply):
        server.script = lambda asked: reply if "Town2" in asked.prompt else TAUGHT
        train(*command)
        assert (read(tmp_path / "labels.jsonl")[2]["label"], len(read_labels([tmp_path / "labels.jsonl"]))) == (
            "unknown",
            4,
        )

    @pytest.mark.parametrize("fault", ["killed", "rate-limited"])
    def test_a_stopped_run_resumes_without_paying_twice(self, command, server, tmp_path, fault):
        stuck = Reply(delay=60) if fault == "killed" else Reply("slow down", status=429, headers={"Retry-After": "0"})
        server.script = lambda asked: stuck if "Town2" in asked.prompt else TAUGHT
        if fault == "killed":
            kill_when(start("prostep_training", *command), lambda: lines(tmp_path / "labels.jsonl") == 4)
        else:
            assert train(*command) == 1
        server.script, server.asked = lambda asked: TAUGHT, []
        assert train(*command) == 0
        assert (len(server.asked), len(read_labels([tmp_path / "labels.jsonl"]))) == (1, 5)

    @pytest.mark.parametrize(("reply", "redone"), [("Hmm.", 1), (Reply("filtered", status=400), 0)])
    def test_an_unknown_is_redone_unless_it_lasts(self, command, server, reply, redone):
        server.script = lambda asked: reply if "Town2" in asked.prompt else TAUGHT
        assert train(*command) == redone
        server.script, server.asked = lambda asked: TAUGHT, []
        assert (train(*command), len(server.asked)) == (0, redone)

    def test_one_step_that_always_fails_is_given_up_for_good(self, command, server, tmp_path, capsys):
        server.script = lambda asked: "Hmm." if "Town2" in asked.prompt else TAUGHT
        assert [train(*command) for _ in range(3)] == [1, 1, 0]
        assert "going on without redoing 1 of 5 rows" in capsys.readouterr().err
        kept, server.asked = read(tmp_path / "labels.jsonl"), []
        assert (train(*command), server.asked, read(tmp_path / "labels.jsonl"), len(kept)) == (0, [], kept, 5)

    def test_a_teacher_that_fails_on_many_steps_is_never_given_up_on(self, command, server):
        server.script = lambda asked: "Hmm." if "Town2" in asked.prompt or "Town3" in asked.prompt else TAUGHT
        assert [train(*command) for _ in range(4)] == [1] * 4

    def test_a_step_that_a_person_withdrew_stays_so(self, command, tmp_path):
        train(*command)
        rows = [row | {"label": "unknown", "origin": "person"} for row in read(tmp_path / "labels.jsonl")]
        write(tmp_path / "labels.jsonl", *rows)
        assert (train(*command), read(tmp_path / "labels.jsonl")) == (0, rows)


@pytest.mark.parametrize(
    "reply", [Reply("slow down", status=429, headers={"Retry-After": "0"}), Reply("filtered", status=400), ""]
)
def test_a_question_whose_sampling_failed_is_sampled_again(tmp_path, server, capsys, reply):
    questions = write(tmp_path / "q.jsonl", *({"question": f"Where was Ida Varnek born, take {n}?"} for n in range(3)))
    flags = "--retriever", "tests.support.bridge:retriever", "--model", "m", "--base-url", server.url
    command = "sample", questions, *flags, "--concurrency", 1, "--out", tmp_path / "s.jsonl"
    server.script = lambda asked: reply if "take 2" in asked.prompt else bridge.script(asked)
    assert train(*command) == 1
    assert "1 of 3 rows are unjudged or incomplete, the first because: m " in capsys.readouterr().err
    server.script, server.asked = bridge.script, []
    assert (train(*command), {"take 2" in asked.prompt for asked in server.asked}) == (0, {True})
    assert [row["trajectories"][0]["steps"][-1]["answer"] for row in read(tmp_path / "s.jsonl")] == ["Łeba"] * 3
