import json

import pytest

from prostep.engine.factory import find_policy, make_verifier
from prostep.storage.rows import read_rows
from prostep_training.data.preference_pairs import Sibling, preferred, read_pairs
from tests.support import mills
from tests.support.files import write
from tests.support.processes import kill_when, lines, start
from tests.support.server import Reply
from tests.support.tiny import train


def step(text, f1, label, value=None):
    return Sibling(text, "answer", f1, f1 if value is None else value, None, label)


@pytest.mark.parametrize(
    ("first", "second", "winners"),
    [
        (step("a", 1, "good"), step("b", 0, "good"), "aaa"),
        (step("a", 1, "bad"), step("b", 0, "good"), "-aa"),  # luck never beats an accepted step
        (step("a", 1, "bad"), step("b", 1, "good"), "b--"),  # and loses to one that is right too
        (step("a", 1, "bad"), step("b", 0, "bad"), "aaa"),  # the verdicts cannot tell them apart
        (step("a", 1, "bad"), step("b", 0, "unknown"), "-aa"),
        (step("a", 1, "bad"), Sibling("b", "search", 1, 1, None, "good"), "---"),
        (step("a", 0.6, "good"), step("b", 0.4, "good"), "aaa"),
        (step("a", 0.5, "good"), step("b", 0.4, "good"), "---"),
        (step("a", 1, "good", 0.5), step("b", 0, "good", 0.495), "--a"),
    ],
)
def test_the_rules(first, second, winners):
    found = (preferred([first, second], rule) for rule in ("verified", "paper", "outcome"))
    assert "".join("".join(chosen.text for chosen, _ in pairs) or "-" for pairs in found) == winners


@pytest.fixture
def mine(tmp_path, server, llm, guesser, monkeypatch):
    """The policy and the verifier are both the scripted server, which guesses a town by the draw's seed."""
    server.script = lambda asked: (
        mills.judge(asked) if asked.is_judge else f"<answer>{mills.TOWNS[asked.get('seed', 0) % 3]}"
    )
    monkeypatch.setattr("prostep_training.commands.pairs.make_verifier", lambda name, *_: make_verifier(name or llm))
    questions = [row | {"answer": ["Zyzzyva", row["answer"]]} for row in mills.QUESTIONS[:6]]
    given = ["--retriever", "tests.support.mills:retriever", "--policy", guesser, "--concurrency", 1]
    return ["pairs", write(tmp_path / "q.jsonl", *questions), *given, "--base-url", server.url]


def test_pairs_are_siblings_in_trls_format_and_no_model_sees_gold(tmp_path, server, mine):
    assert train(*mine, "--out", tmp_path / "p.jsonl") == 0
    rows = [row.fields for row in read_rows(tmp_path / "p.jsonl")]
    assert [(row["chosen"], row["rejected"]) for row in rows[:2]] == [
        ("<answer>Paris</answer>", "<answer>London</answer>"),
        ("<answer>Paris</answer>", "<answer>Rome</answer>"),
    ]
    assert (len(rows), rows[0]["prompt"], rows[0]["chosen_f1"]) == (12, server.asked[0]["prompt"], 1)  # its best gold
    assert "Zyzzyva" not in json.dumps(server.asked)


def test_another_rule_costs_no_second_search(tmp_path, server, mine):
    assert train(*mine, "--out", tmp_path / "p.jsonl") == 0
    server.asked.clear()
    assert train(*mine, "--trees", tmp_path / "p.trees.jsonl", "--rule", "outcome", "--out", tmp_path / "o.jsonl") == 0
    assert (lines(tmp_path / "o.jsonl"), server.asked) == (12, [])


def test_no_pairs_is_an_error_that_keeps_the_search(tmp_path, server, mine, capsys):
    server.script = lambda asked: mills.judge(asked) if asked.is_judge else "<answer>Paris"
    assert train(*mine, "--out", tmp_path / "p.jsonl") == 1
    assert "no pairs were found" in capsys.readouterr().err
    assert (lines(tmp_path / "p.trees.jsonl"), (tmp_path / "p.jsonl").exists()) == (6, False)


def test_the_search_never_goes_on_unguided(tmp_path, server, mine, capsys):
    assert train(*mine, "--verifier", tmp_path / "none", "--out", tmp_path / "p.jsonl") == 1
    assert "is not a verifier adapter" in capsys.readouterr().err
    sound, server.script = server.script, lambda asked: Reply("Hmm.") if asked.is_judge else sound(asked)
    assert train(*mine, "--out", tmp_path / "p.jsonl") == 1
    assert "6 of 6 rows are unjudged or incomplete, the first because: scripted gave no" in capsys.readouterr().err
    server.script = sound
    assert train(*mine, "--out", tmp_path / "p.jsonl") == 0


def test_a_killed_search_resumes_to_the_same_pairs(tmp_path, server, guesser):
    server.script = mills.judge
    given = [write(tmp_path / "q.jsonl", *mills.QUESTIONS), "--retriever", "tests.support.mills:retriever"]
    command = ["pairs", *given, "--policy", guesser, "--model", "m", "--base-url", server.url, "--concurrency", 1]
    killed = start("prostep_training", *command, "--out", tmp_path / "a.jsonl")
    kill_when(killed, lambda: lines(tmp_path / "a.trees.jsonl") > 1)
    assert [train(*command, "--out", tmp_path / name) for name in ("a.jsonl", "b.jsonl")] == [0, 0]
    assert (tmp_path / "a.jsonl").read_bytes() == (tmp_path / "b.jsonl").read_bytes()


def test_the_papers_pairs_are_read_as_messages_too(tmp_path, guesser):
    turns = {"system": "Theirs.", "user": "Question: Who?", "assistant": "<search>a</search>\n"}
    row = {
        "prompt": [{"role": role, "content": text} for role, text in turns.items()],
        "chosen": [{"role": "assistant", "content": "<answer>Ida</answer>"}],
        "rejected": "<search>Bo</search>\n<documents>Doc 1(Title: Bo) Bo.</documents>",
    }
    (pair,) = read_pairs(write(tmp_path / "p.jsonl", row), find_policy(guesser))
    assert pair.prompt.endswith("user\nQuestion: Who?<|im_end|>\n<|im_start|>assistant\n<search>a</search>\n")
    assert (pair.chosen, pair.rejected) == ("<answer>Ida</answer>", "<search>Bo</search>")


def test_a_tree_with_one_unjudged_step_is_searched_again(tmp_path, server, mine):
    down, sound = Reply("slow down", status=429, headers={"Retry-After": "0"}), server.script
    server.script = lambda asked: (
        down if asked.is_judge and "Ashby" in asked.prompt and "<answer>Rome" in asked.prompt else sound(asked)
    )
    assert (train(*mine, "--out", tmp_path / "p.jsonl"), (tmp_path / "p.jsonl").exists()) == (1, False)
    server.script, server.asked = sound, []
    assert train(*mine, "--out", tmp_path / "p.jsonl") == 0
    assert {"Ashby" in asked.prompt for asked in server.asked} == {True}


def test_a_step_in_every_tree_that_is_never_judged_does_not_block_for_ever(tmp_path, server, mine):
    sound = server.script
    server.script = lambda asked: "Hmm." if asked.is_judge and "<answer>Rome" in asked.prompt else sound(asked)
    assert [train(*mine, "--limit", 3, "--out", tmp_path / "p.jsonl") for _ in range(3)] == [1, 1, 0]


def test_a_lasting_unknown_does_not_fail_the_search(tmp_path, server, mine, capsys):
    sound = server.script
    server.script = lambda asked: Reply("filtered", status=400) if asked.is_judge else sound(asked)
    assert train(*mine, "--out", tmp_path / "p.jsonl") == 0
    assert "of them could not be judged" in capsys.readouterr().err
