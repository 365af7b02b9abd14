import json

import pytest

from tests.support import bridge
from tests.support.files import read, write
from tests.support.processes import kill_when, lines, start
from tests.support.server import Reply


def test_steps_go_to_stderr_and_the_answer_to_stdout(prostep, corpus, model):
    status, out, err = prostep("ask", bridge.QUESTION, "--corpus", corpus, *model)
    assert (status, out.splitlines()[:2]) == (0, ["Łeba", "status: verified, confidence 1.00"])
    assert "verdict  good" in err


def test_json_is_the_whole_result(prostep, corpus, model):
    result = json.loads(prostep("ask", bridge.QUESTION, "--corpus", corpus, "--json", *model)[1])
    assert (result["format"], result["answer"], result["run"]["models"]["policy"]) == (1, "Łeba", "scripted")


def test_a_models_escape_codes_are_shown_and_not_obeyed(prostep, corpus, model, server):
    server.script = lambda asked: bridge.GOOD if asked.is_judge else "<answer>\x1b[2Jgone</answer>"
    _, out, err = prostep("ask", bridge.QUESTION, "--corpus", corpus, *model)
    assert "\x1b" not in out + err
    assert out.startswith("\\x1b[2Jgone")


def test_your_own_retriever_stands_in_for_a_corpus(prostep, model):
    assert prostep("ask", bridge.QUESTION, "--retriever", "tests.support.bridge:retriever", *model)[1].startswith(
        "Łeba"
    )


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("Bad key sk-abc123", status=401), "refused the API key"),
        (Reply("No such model", status=404), "not found"),
    ],
)
def test_a_wrong_key_or_model_ends_in_one_line(prostep, corpus, model, server, monkeypatch, reply, cause):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-abc123")
    server.script = lambda asked: reply
    status, out, err = prostep("ask", bridge.QUESTION, "--corpus", corpus, *model)
    assert (status, out) == (1, "")
    assert cause in err.splitlines()[-1]
    assert "abc123" not in err


@pytest.mark.parametrize(
    ("name", "cause"), [("missing", "does not exist"), ("folder", "is empty"), ("a.jsonl", "is empty")]
)
def test_a_missing_or_empty_corpus_ends_in_one_line(prostep, tmp_path, cache, model, name, cause):
    (tmp_path / "folder").mkdir()
    (tmp_path / "a.jsonl").touch()
    status, _, err = prostep("ask", "Who?", "--corpus", tmp_path / name, *model)
    assert (status, len(err.splitlines())) == (1, 1)
    assert cause in err


def test_a_missing_extra_ends_in_the_install_command(corpus):
    process = start("prostep", "ask", "Who?", "--corpus", corpus, first="sys.modules['ctranslate2'] = None")
    (line,) = process.communicate()[1].splitlines()
    assert process.returncode == 1
    assert line.endswith('pip install "prostep[local]"')


class TestManyQuestions:
    @pytest.fixture
    def command(self, tmp_path, corpus, model):
        gold = {"golden_answers": ["GOLD-SECRET"], "metadata": {"gold_ids": ["GOLD-ID"]}}
        rows = ({"id": f"q{n}", "question": f"Where was Ida Varnek born, take {n}?", **gold} for n in range(6))
        questions = write(tmp_path / "questions.jsonl", *rows)
        return ["ask", "--questions", questions, "--corpus", corpus, "--out", tmp_path / "out.jsonl", *model]

    def test_no_gold_answer_reaches_a_model(self, prostep, command, server):
        assert prostep(*command)[0] == 0
        assert len(server.asked) == 12
        assert "GOLD" not in str(server.asked)

    def test_a_killed_run_keeps_what_it_finished_and_resumes(self, prostep, command, server, tmp_path):
        out = tmp_path / "out.jsonl"
        server.script = lambda asked: Reply(bridge.script(asked), delay=60 * ("take 2" in asked.prompt))
        kill_when(start("prostep", *command), lambda: lines(out) == 5)
        with out.open("a") as file:
            file.write('{"format": 1, "id": "q2", "quest')
        server.script, server.asked = bridge.script, []
        assert prostep(*command)[0] == 0
        assert [(row["id"], row["status"]) for row in read(out)] == [(f"q{n}", "verified") for n in range(6)]
        assert ["take 2" in asked.prompt for asked in server.asked] == [True, True]

    def test_a_failed_question_is_asked_again(self, prostep, command, server, tmp_path):
        server.script = lambda asked: (
            Reply("filtered", status=400) if "take 2" in asked.prompt else bridge.script(asked)
        )
        assert prostep(*command)[0] == 1
        assert [row["status"] == "error" for row in read(tmp_path / "out.jsonl")] == [n == 2 for n in range(6)]
        server.script = bridge.script
        assert prostep(*command)[2].endswith("1 verified, 5 kept from an earlier run\n")

    def test_a_line_that_was_damaged_by_editing_is_never_dropped(self, prostep, command, tmp_path):
        prostep(*command)
        out = tmp_path / "out.jsonl"
        out.write_bytes(edited := out.read_bytes().replace(b'"id": "q2"', b'"correct": True, "id": "q2"'))
        assert "line 3: not valid JSON" in prostep(*command)[2]
        assert out.read_bytes() == edited

    def test_a_judge_that_is_down_is_named(self, prostep, command, server):
        server.script = lambda asked: "" if asked.is_judge else bridge.script(asked)
        assert "6 steps could not be judged, the first because: scripted gave no" in prostep(*command)[2]

    def test_a_changed_setting_or_input_is_refused(self, prostep, command, tmp_path):
        prostep(*command)
        kept = (tmp_path / "out.jsonl").read_bytes()
        assert "other settings" in prostep(*command, "--strategy", "greedy")[2]
        write(tmp_path / "questions.jsonl", {"question": "Who?"})
        assert "other input" in prostep(*command)[2]
        assert (tmp_path / "out.jsonl").read_bytes() == kept

    @pytest.mark.parametrize("name", ["questions.jsonl", "corpus.jsonl", "diary.txt"])
    def test_no_other_file_is_overwritten(self, prostep, command, tmp_path, name):
        (tmp_path / "diary.txt").write_text("Dear diary")
        kept = (tmp_path / name).read_bytes()
        assert prostep(*command, "--out", tmp_path / name)[0] == 1
        assert (tmp_path / name).read_bytes() == kept

    def test_questions_and_results_may_lie_in_the_corpus_folder(self, prostep, command, tmp_path):
        assert prostep(*command, "--corpus", tmp_path, "--limit", 1)[0] == 0
        assert prostep(*command, "--corpus", tmp_path)[0] == 0
        found = {item["id"] for row in read(tmp_path / "out.jsonl") for item in row["sources"] + row["passages"]}
        assert found == {"bridge", "founder"}


def test_the_timeout_flag_reaches_the_servers_client(prostep, corpus, model, server):
    server.script = lambda asked: Reply(delay=30) if len(server.asked) == 1 else bridge.script(asked)
    status, out, _ = prostep("ask", bridge.QUESTION, "--corpus", corpus, *model, "--timeout", 1, "--max-seconds", 20)
    assert status == 0
    assert "status: verified" in out


def test_a_rejected_answer_gives_way_to_your_own_notice(prostep, corpus, model, server):
    server.script = lambda asked: bridge.BAD if asked.is_judge else "<answer>Oslo</answer>"
    out = prostep("ask", bridge.QUESTION, "--corpus", corpus, *model, "--notice", "rejected", "Nicht belegt.")[1]
    assert out.startswith("Nicht belegt.\nstatus: no_answer (answer withheld)")
