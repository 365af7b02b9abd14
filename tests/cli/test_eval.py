import re
import sys

import pytest

from prostep import Passage, Step, Trajectory
from prostep.formats.labels import LabelledStep
from tests.support import bridge
from tests.support.files import read, write
from tests.support.processes import kill_when, lines, start
from tests.support.server import Reply

WITHOUT_CODECARBON = "sys.modules['codecarbon'] = None"


@pytest.fixture(autouse=True)
def _no_energy_meter(monkeypatch):
    """It takes a second to start."""
    monkeypatch.setitem(sys.modules, "codecarbon", None)


@pytest.fixture
def command(tmp_path, corpus, model):
    """Ten questions that the script answers alike. The gold says that it is right on eight."""
    rows = (
        {
            "id": n,
            "question": f"Where was Ida born, take {n}?",
            "answer": "Łeba" if n < 7 else "Łeba town" if n == 7 else "Oslo",
            "metadata": {"gold_ids": ["founder", "absent"]},
        }
        for n in range(10)
    )
    return ["eval", write(tmp_path / "q.jsonl", *rows), "--corpus", corpus, "--out", tmp_path / "new", *model]


def values(folder, run=0):
    return {name: found["value"] for name, found in read(folder / "summary.json")[0]["runs"][run]["figures"].items()}


def test_each_figure_is_right_and_has_an_interval(prostep, command, server, tmp_path):
    rejected = "take [019]"
    server.script = lambda asked: (
        bridge.BAD if asked.is_judge and re.search(rejected, asked.prompt) else bridge.script(asked)
    )
    status, out, _ = prostep(*command, "--prices", 2, 10)
    found, costs = values(tmp_path / "new"), [row["cost"] for row in read(tmp_path / "new" / "results.jsonl")]
    expected = {
        "em": 0.7,
        "f1": (7 + 2 / 3) / 10,
        "evidence_recall": 0.5,
        "verified": 0.7,
        "verified_precision": 6 / 7,
        "verified_wrong": 0.1,
        "right_but_flawed": 2 / 8,
        "money": sum(2 * cost["input_tokens"] + 10 * cost["output_tokens"] for cost in costs) / 10**7,
    }
    assert (status, {name: found[name] for name in expected}) == (0, pytest.approx(expected))
    assert found["cpu_seconds"] > 0
    assert re.search(r"exact match, % +70.0 \(39.7 to 89.2\)", out)


def test_the_summarys_fields_are_pinned(prostep, command, tmp_path):
    prostep(*command)
    (summary,) = read(tmp_path / "new" / "summary.json")
    (run,) = summary["runs"]
    assert [" ".join(part) for part in (summary, run, run["figures"]["f1"], run["figures"])] == [
        "format version kind count runs differences gate",
        "name results run figures items",
        "value low high",
        "em f1 accuracy declined_covered wrong_unmarked evidence_recall cites_gold answered verified "
        "verified_precision verified_right verified_wrong right_but_flawed model_calls retrievals tokens cpu_seconds",
    ]


@pytest.mark.parametrize(("policy", "declined"), [("flag", 0), ("defer", 1), ("mark", 1)])
def test_the_best_guess_is_scored_and_withholding_is_counted(prostep, command, server, tmp_path, policy, declined):
    server.script = lambda asked: bridge.BAD if asked.is_judge else bridge.script(asked)
    prostep(*command, "--on-unverified", policy)
    figures = values(tmp_path / "new")
    assert (figures["em"], figures["declined_covered"]) == (0.7, declined)


def test_strategies_stand_side_by_side_with_their_difference(prostep, command, tmp_path):
    out = prostep(*command, "--strategy", "tree", "--strategy", "greedy")[1]
    assert re.split(r"  +", out.splitlines()[0]) == ["10 questions", "tree", "greedy", "greedy − tree"]
    (difference,) = read(tmp_path / "new" / "summary.json")[0]["differences"]
    assert difference["figures"]["model_calls"] == {"value": -1, "low": -1, "high": -1}
    assert "verified" not in values(tmp_path / "new", 1)
    assert len(read(tmp_path / "new" / "results-greedy.jsonl")) == 10


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        (bridge.script, 0, "is not worse"),
        (
            lambda asked: bridge.script(asked).replace("Łeba", "Oslo" if "take 0" in asked.prompt else "Łeba"),
            0,
            "is not",
        ),
        (lambda asked: bridge.script(asked).replace("Łeba", "Rome"), 3, "is worse than the baseline. F1: -76.7"),
        (lambda asked: bridge.BAD if asked.is_judge else bridge.script(asked), 3, "verified and right, %: -80.0"),
    ],
    ids=["same", "one slip", "worse policy", "worse verifier"],
)
def test_the_gate_fails_only_beyond_noise(prostep, command, server, tmp_path, script, status, said):
    prostep(*command, "--out", tmp_path / "old")
    server.script = script
    found, out, _ = prostep(*command, "--against", tmp_path / "old")
    assert (found, said in out, said in (tmp_path / "new" / "report.html").read_text()) == (status, True, True)


def test_an_unfit_baseline_is_refused_before_any_question(prostep, command, server, tmp_path):
    prostep(*command, "--out", tmp_path / "old", "--limit", 4)
    server.asked = []
    assert "lacks 6 of these 10 items" in prostep(*command, "--against", tmp_path / "old")[2]
    assert "is not a summary" in prostep(*command, "--against", tmp_path / "q.jsonl")[2]
    assert "replace the baseline" in prostep(*command, "--against", tmp_path / "old", "--out", tmp_path / "old")[2]
    assert not server.asked


def test_a_killed_run_resumes_and_never_mixes_settings(prostep, command, server, tmp_path):
    results = tmp_path / "new" / "results.jsonl"
    server.script = lambda asked: Reply(bridge.script(asked), delay=60 * ("take 2" in asked.prompt))
    kill_when(start("prostep", *command, first=WITHOUT_CODECARBON), lambda: lines(results) == 9)
    server.script, server.asked = bridge.script, []
    assert "other settings" in prostep(*command, "--seed", 1)[2]
    assert prostep(*command)[0] == 0
    assert ["take 2" in asked.prompt for asked in server.asked] == [True, True]
    first = values(tmp_path / "new")
    prostep(*command)
    assert (first["em"], values(tmp_path / "new")) == (0.7, first)


def test_a_failed_question_scores_nothing_and_fails_the_command(prostep, command, server, tmp_path):
    server.script = lambda asked: Reply("filtered", status=400) if "take 2" in asked.prompt else bridge.script(asked)
    assert (prostep(*command)[0], values(tmp_path / "new")["em"]) == (1, 0.6)


@pytest.mark.parametrize("name", ["summary.json", "report.html", "results.jsonl"])
def test_another_programs_file_is_never_overwritten(prostep, command, tmp_path, name):
    (tmp_path / "new").mkdir()
    theirs = write(tmp_path / "new" / name, {"mine": 1})
    assert (prostep(*command)[0], read(theirs)) == (1, [{"mine": 1}])


def test_energy_is_measured_with_no_network(command, tmp_path, server, monkeypatch):
    monkeypatch.setenv("CODECARBON_EMISSIONS_ENDPOINT", f"{server.url}/emissions")
    only_the_model = (
        "import os; sys.addaudithook(lambda event, a: event == 'socket.getaddrinfo' "
        f"and a[:2] != ('127.0.0.1', {server.server_port}) and os._exit(9))"
    )
    process = start("prostep", *command, first=only_the_model)
    assert (len(process.communicate()[1].splitlines()), process.returncode) == (2, 0)
    assert values(tmp_path / "new")["kwh"] > 0
    assert all("messages" in asked for asked in server.asked)


class TestLabelledSteps:
    @pytest.fixture(params=["labels", "trajectories"])
    def command(self, request, tmp_path, model, server):
        """Twenty steps. The script's judge is right on all but one."""
        rows = []
        for n in range(20):
            search, answer = Step(search="mill", passages=(Passage("It opened."),)), "sound" if n <= 10 else "rotten"
            row = LabelledStep(Trajectory(f"Mill {n}?", (search, Step(answer=answer))), n < 10, "person").to_dict()
            if request.param == "trajectories":
                row["steps"][-1]["judge_label"] = row["label"].upper()
                row = {name: row[name] for name in ("question", "steps")}
            rows.append(row)
        server.script = lambda asked: bridge.BAD if "rotten" in asked.prompt else bridge.GOOD
        return ["eval", write(tmp_path / "steps.jsonl", *rows), *model, "--out"]

    @pytest.mark.parametrize(("worse", "status"), [(bridge.GOOD, 3), ("no label", 1)], ids=["accepts all", "is down"])
    def test_a_verifier_is_measured_and_gated(self, prostep, command, server, tmp_path, worse, status):
        assert prostep(*command, tmp_path / "old")[0] == 0
        assert values(tmp_path / "old") == pytest.approx(
            {"auroc": 0.95, "balanced_accuracy": 0.95, "good_accepted": 1, "bad_rejected": 0.9, "unknown": 0}
        )
        assert "no 'status' field" in prostep("show", tmp_path / "old")[2]
        assert prostep(*command, tmp_path / "same", "--against", tmp_path / "old" / "summary.json")[0] == 0
        server.script = lambda asked: worse
        assert prostep(*command, tmp_path / "new", "--against", tmp_path / "old")[0] == status


def test_a_file_with_nothing_to_score_against_is_refused(prostep, tmp_path, corpus, model):
    command = ["eval", write(tmp_path / "q.jsonl", {"question": "Who?"}), "--out", tmp_path / "new", *model]
    assert "give --corpus" in prostep(*command)[2]
    assert "no gold answers" in prostep(*command, "--corpus", corpus)[2]
    (tmp_path / "q.csv").write_text("question,answer\nWho?,Ida")
    assert "give --corpus" in prostep("eval", tmp_path / "q.csv", *command[2:])[2]
