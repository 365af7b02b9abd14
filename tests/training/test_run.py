"""`run`, and the questions that it starts with."""

import json

import pytest

from prostep import ProStep
from prostep.engine.factory import find_policy
from prostep.formats.questions import Question
from prostep.search.mcts import ValueSearch
from prostep.storage.rows import read_rows
from prostep_training.data.question_writers import described
from prostep_training.data.splits import split_for_test
from prostep_training.pipeline.plan import NAMES, read_recipe
from tests.support import bridge, mills
from tests.support.files import write
from tests.support.server import Reply
from tests.support.tiny import train


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus").mkdir()
    return write(tmp_path / "corpus" / "mills.jsonl", *mills.CORPUS).parent


@pytest.fixture
def teacher(server):
    server.script = mills.teacher
    return ["--model", "m", "--base-url", server.url]


def test_the_whole_pipeline_runs_and_resumes(tmp_path, corpus, teacher, server, guesser, tiny_t5, capsys):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(f"[verifier]\nbase = {json.dumps(str(tiny_t5))}\n[rl]\nlimit = 4\n[ask]\nstrategy = 'greedy'")
    out = corpus / "run"  # inside the corpus, which must not change by that
    command = ["run", "--corpus", corpus, "--out", out, "--recipe", recipe, "--base", guesser, *teacher]
    server.script = lambda asked: 1 / 0 if asked.is_judge else mills.teacher(asked)
    assert train(*command) == 1
    assert (out / "sft").is_dir() and not (out / "verifier").exists()

    server.script, server.asked = mills.teacher, []
    assert train(*command) == 0
    assert all(asked.is_judge for asked in server.asked)  # no question was paid for twice
    card = capsys.readouterr().out
    assert "| 6 test questions, `greedy` | before | after | difference |" in card and "0 took two hops" in card
    assert ProStep(mills.retriever, policy=out / "policy", strategy="greedy").ask("Ashby?").answer in mills.TOWNS
    assert [stage.get("method") for stage in find_policy(out / "rl").manifest["after"]] == ["sft", "dpo"]

    for name, right in (("before", True), ("after", False)):
        rows = [row.fields for row in read_rows(out / f"{name}.jsonl")]
        for row in rows:
            row["answer"] = row["steps"][-1]["answer"] = mills.TOWN_OF[row["question"].split()[2]] if right else "Oz"
        write(out / f"{name}.jsonl", *rows)
    (out / "policy").rename(tmp_path / "first")
    assert train(*command) == 0
    assert "Training made the policy worse" in capsys.readouterr().out
    assert find_policy(out / "policy").version == find_policy(out / "sft").version

    assert train(*command, "--seed", 1) == 1
    assert "holds a run with other settings" in capsys.readouterr().err


@pytest.mark.parametrize("recipe", NAMES)
def test_a_dry_run_tells_what_would_leave_and_does_nothing(
    tmp_path, corpus, teacher, server, recipe, capsys, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("prostep_training.trainers.sizing._TRIAL_SECONDS", 0)
    command = ["run", "--corpus", corpus, "--out", tmp_path / "out", "--recipe", recipe, "--dry-run"]
    assert train(*command) == 0
    assert "Text that leaves this machine: none." in capsys.readouterr().out
    assert train(*command, *teacher) == 0
    told = capsys.readouterr().out
    assert f"to {server.url}: those 24 passages" in told
    assert ("from m, one call each" in told) == ("its gold answers" in told) == (recipe not in ("quick", "verifier"))
    assert (server.asked, (tmp_path / "out").exists()) == ([], False)


def test_the_paper_recipe_holds_the_papers_settings():
    recipe = read_recipe("paper")
    assert recipe["dpo"] == {"beta": 0.1, "learning-rate": 2e-5, "batch-size": 16, "epochs": 1}
    assert (recipe["sft"]["rank"], recipe["sft"]["dropout"], recipe["verifier"]["rank"]) == (64, 0.05, 16)
    assert (recipe["sample"]["samples"], recipe["sample"]["limit"], recipe["pairs"]["rule"]) == (16, 2000, "paper")
    assert recipe["passages"] == 3
    assert ValueSearch(iterations=recipe["pairs"]["iterations"]) == ValueSearch(None, 64, 3, 1.414, 0.9, 0.3, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[dpo]\nbetta = 1", "--betta=1"),
        ("[ppo]", "'ppo' is unknown"),
        ("[", "TOML"),
        ("[questions]\nbase_url = 'x'", "cannot set base_url"),
        ("[questions]\nmod = 'x'", "--mod=x"),
        ("[ask]\nlimit = 1", "cannot set limit"),
        ("policy = 'cpu'\n[rl]", "needs a causal policy"),
    ],
)
def test_a_slip_in_a_recipe_is_refused_before_any_stage(tmp_path, corpus, capsys, text, cause):
    (tmp_path / "r.toml").write_text(text)
    assert train("run", "--corpus", corpus, "--out", tmp_path / "out", "--recipe", tmp_path / "r.toml") == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_corpus_that_is_too_small_is_refused_and_its_questions_kept(tmp_path, teacher, capsys):
    assert (
        train("run", "--corpus", write(tmp_path / "c.jsonl", *mills.CORPUS[:3]), "--out", tmp_path / "o", *teacher) == 1
    )
    assert "the corpus is too small: it gave 3 questions" in capsys.readouterr().err
    assert len(list(read_rows(tmp_path / "o" / "written.jsonl"))) == 3


@pytest.mark.parametrize("reply", [Reply("slow down", status=429, headers={"Retry-After": "0"}), "Hmm."])
def test_a_passage_whose_calls_failed_is_written_from_again(tmp_path, corpus, teacher, server, capsys, reply):
    command = "questions", "--corpus", corpus, "--out", tmp_path / "q.jsonl", *teacher
    server.script = lambda asked: reply if "<documents>Ashby" in asked.prompt else mills.teacher(asked)
    assert (train(*command), (tmp_path / "q.jsonl").exists()) == (1, False)
    assert "1 of 24 rows are unjudged or incomplete" in capsys.readouterr().err
    server.script, server.asked = mills.teacher, []
    assert train(*command) == 0
    assert all("Ashby" in asked.prompt for asked in server.asked)
    assert len(list(read_rows(tmp_path / "q.jsonl"))) == 24


def test_one_passage_that_always_fails_does_not_block_a_run(tmp_path, teacher, server, capsys):
    server.script = lambda asked: "Hmm." if "<documents>Ashby" in asked.prompt else mills.teacher(asked)
    command = "run", "--corpus", write(tmp_path / "c.jsonl", *mills.CORPUS[:3]), "--out", tmp_path / "o", *teacher
    for said in ("1 of 3 rows are unjudged", "1 of 3 rows are unjudged", "[2/"):
        train(*command)
        assert said in capsys.readouterr().err


def test_no_training_question_shares_a_hop_with_a_test_question():
    hops = [
        [{"question": f"Who is {n}?", "answer": "A"}, {"question": f"Who is {n + 1}?", "answer": "B"}]
        for n in range(20)
    ]
    train_part, test = split_for_test(
        [Question(str(n), metadata={"decomposition": own}) for n, own in enumerate(hops)], 3
    )
    assert len(test) == 3 and len(train_part) >= 11
    assert all(abs(int(one.text) - int(other.text)) > 1 for one in train_part for other in test)


def test_two_passages_give_a_question_of_two_hops(tmp_path, server, teacher):
    def script(asked):
        replies = {
            "no longer names": bridge.QUESTION,
            'must be "Ida Varnek"': "Who founded the firm that built the Orlow Bridge?",
            'must be "Łeba"': "Where was Ida Varnek born?",
            'must be "1902"': "When was Ida Varnek born?",
            "memory, in a few words.\nQuestion: When": "1902",  # needs no search, so it is dropped
            "document.\nQuestion: Who": "Ida Varnek",
            "document.\nQuestion: Where": "Łeba",
            "document.\nQuestion: When": "1902",
        }
        return f"<reply>{next((reply for cue, reply in replies.items() if cue in asked.prompt), '')}</reply>"

    server.script = script
    rows = [{"id": item.id, "title": item.title, "text": item.text} for item in (bridge.BRIDGE, bridge.FOUNDER)]
    assert (
        train("questions", "--corpus", write(tmp_path / "c.jsonl", *rows), "--out", tmp_path / "q.jsonl", *teacher) == 0
    )
    found = {row.text("question"): row.fields for row in read_rows(tmp_path / "q.jsonl")}
    assert "When was Ida Varnek born?" not in found
    row = found[bridge.QUESTION]
    assert (row["golden_answers"], row["metadata"]["gold_ids"]) == (["Łeba"], ["bridge", "founder"])
    assert (row["hops"][1]["ask"], row["finish"]) == ("Where was #1 born?", "#2")


@pytest.mark.parametrize(
    ("question", "phrase"),
    [
        ("Who designed the bridge?", "the one who designed the bridge"),
        ("What is the name of the firm that built it?", "the firm that built it"),
        ("Which firm makes Heron?", "the firm that makes Heron"),
        ("Where was Ida born?", "the place where Ida was born"),
        ("How long is it?", None),
    ],
)
def test_a_question_becomes_a_description(question, phrase):
    assert described(question) == phrase
