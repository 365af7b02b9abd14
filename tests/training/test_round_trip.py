"""The whole way round: ask, defer, review, retrain a tiny verifier, and gate it."""

import re

from prostep import Passage, ProStep, Step
from prostep.cli import main
from tests.support.files import read, write
from tests.support.tiny import train


def retriever(query):
    number = int(re.search(r"\d+", query)[0])
    return [Passage(f"Mill {number} opened in {1800 + number % 100}.")]


def policy(trajectory):
    """Right for an even mill, and wrong for an odd one."""
    number = int(re.search(r"\d+", trajectory.question)[0])
    return Step(answer="mill" if number % 2 else str(1800 + number % 100))


def test_a_persons_marks_make_a_verifier_that_passes_the_gate(tmp_path, tiny_t5, server, monkeypatch, capsys):
    def prostep(*arguments):
        return main(list(map(str, arguments)))

    def ask(numbers, verifier):
        engine = ProStep(retriever, policy=policy, verifier=verifier, on_unverified="defer")
        return engine.ask_many(f"When did mill {number} open?" for number in numbers)

    def reviewed(name, numbers):
        results = ask(numbers, lambda _: False)
        assert {result.status for result in results} == {"deferred"}
        write(tmp_path / "results.jsonl", *(result.to_dict() for result in results))
        assert prostep("review", tmp_path / "results.jsonl", "--out", tmp_path / name) == 0
        return tmp_path / name

    monkeypatch.setattr("builtins.input", lambda _: "b 4" if "> answer   mill" in capsys.readouterr().out else "g")
    marks, held_out = reviewed("marks.jsonl", range(200)), reviewed("held-out.jsonl", range(200, 230))
    assert train("verifier", marks, "--base", tiny_t5, "--out", tmp_path / "verifier", "--epochs", 2) == 0

    server.script = lambda asked: "Critique: No.\nLabel: 0"  # the old verifier, which rejects everything
    old, new = ["--model", "old", "--base-url", server.url], ["--verifier", tmp_path / "verifier"]
    assert prostep("eval", held_out, *old, "--out", tmp_path / "old") == 0
    assert prostep("eval", held_out, *new, "--out", tmp_path / "new", "--against", tmp_path / "old") == 0
    assert read(tmp_path / "new" / "summary.json")[0]["gate"][0]["figures"]["balanced_accuracy"]["low"] > 0
    assert prostep("eval", held_out, *old, "--out", tmp_path / "old", "--against", tmp_path / "new") == 3
    statuses = [result.status for result in ask(range(240, 280), tmp_path / "verifier")]
    assert statuses[::2].count("verified") > 10 and set(statuses[1::2]) == {"deferred"}
