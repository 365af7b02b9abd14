"""Each trainer on a tiny model, from its input file to an adapter that the engine loads."""

import json

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import AutoTokenizer

from prostep import Passage, ProStep, Step, Trajectory
from prostep.engine.factory import make_verifier
from prostep.formats.labels import LabelledStep, read_labels
from prostep.models.adapters import WEIGHTS, find_adapter
from prostep.runtime.run import run_one
from prostep.verifiers.chat import judging_prompt
from prostep.verifiers.checks.manifest import STEP_FORMAT
from prostep_training.trainers.causal_verifier import tokenized, written_verdict
from tests.support import bridge
from tests.support.files import write
from tests.support.processes import kill_when, start
from tests.support.tiny import DEMONSTRATION, train


def labels(count):
    for n in range(count):
        question = f"When did mill {n} open?"
        start = Trajectory(question, (Step(search=question, passages=(Passage(f"Mill {n} opened in {1800 + n}."),)),))
        yield LabelledStep(start.then(Step(answer=str(1800 + n))), True, "person")
        yield LabelledStep(start.then(Step(answer="mill")), False, "person", ("answer",), "That is no year.")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([label.to_dict() for label in labels(3) if label.good], "all 3 labels are good"),
        ([{"question": "Who?"}], "not a labels file"),
        ([next(labels(1)).to_dict() | {"format": 2}], "format 2 is unknown"),
    ],
)
def test_unusable_labels_are_refused_before_a_model_is_loaded(tmp_path, capsys, rows, cause):
    assert train("verifier", write(tmp_path / "l.jsonl", *rows), "--base", "none", "--out", tmp_path / "out") == 1
    assert cause in capsys.readouterr().err


def test_a_t5_verifier_learns_its_labels_and_can_be_trained_further(tmp_path, tiny_t5):
    file = write(tmp_path / "l.jsonl", *(label.to_dict() for label in labels(120)))
    assert train("verifier", file, "--base", tiny_t5, "--out", tmp_path / "v", "--epochs", 2) == 0
    verifier = make_verifier(tmp_path / "v")
    good, bad = (run_one(verifier.verify(label.trajectory)) for label in list(labels(150))[-2:])
    assert (good.label, bad.label, bad.axes.keys()) == ("good", "bad", {"grounding", "coherence"})
    assert 'The answer "mill" is rejected' in bad.reason
    assert json.loads((tmp_path / "v" / "prostep.json").read_text())["data"]["labels"]["person"] == 240

    assert train("verifier", file, "--verifier", tmp_path / "v", "--out", tmp_path / "more", "--limit", 96) == 0
    first, more = (find_adapter(tmp_path / name, "verifier", STEP_FORMAT) for name in ("v", "more"))
    assert (more.base, [stage["version"] for stage in more.manifest["after"]]) == (first.base, [first.version])
    before, after = (load_file(adapter.folder / WEIGHTS) for adapter in (first, more))
    assert 0 < max((before[name] - after[name]).abs().max() for name in before) < 0.004  # a few small updates


def test_a_causal_verifier_trains_through_trl_and_is_served(tmp_path, tiny_causal):
    file = write(tmp_path / "l.jsonl", *(label.to_dict() for label in labels(2)))
    assert train("verifier", file, "--base", tiny_causal, "--out", tmp_path / "v") == 0
    result = ProStep(bridge.retriever, policy=lambda _: Step(answer="Ida"), verifier=tmp_path / "v").ask("Who?")
    assert result.status == "unverified"  # random weights write no label
    trained_with, _ = judging_prompt(Trajectory("Who?", (Step(answer="Ida"),)), 1000)
    assert trained_with == ("system", make_verifier(tmp_path / "v").prompt)
    assert result.cost.output_tokens > 0


def test_a_causal_verifiers_loss_falls_on_the_verdict_alone(tiny_causal):
    tokenizer, (_, label) = AutoTokenizer.from_pretrained(tiny_causal), labels(1)
    row, _ = tokenized(label, tokenizer, 2048)
    learnt = [id for id, counts in zip(row["input_ids"], row["completion_mask"], strict=True) if counts]
    assert tokenizer.decode(learnt) == written_verdict(label) + tokenizer.eos_token


@pytest.mark.parametrize(("share", "least", "most"), [(0, 0, 0), (5, 10, 20), (1e308, 800, 1000)])
def test_rehearsal_adds_bundled_steps_in_proportion(tmp_path, tiny_t5, share, least, most):
    own = {"question": "Who built it?", "hops": [{"ask": "=", "answer": "Ida"}], "finish": "#1"}
    command = "sft", write(tmp_path / "d.jsonl", own), "--base", tiny_t5, "--batch-size", 256
    assert train(*command, "--rehearse", share, "--out", tmp_path / "p") == 0
    assert least <= json.loads((tmp_path / "p" / "prostep.json").read_text())["data"]["examples"] - 2 <= most


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, tiny_t5, tiny_policy):
    out = tmp_path / "policy"
    command = ["sft", write(tmp_path / "d.jsonl", DEMONSTRATION), "--base", tiny_t5, "--out", out, "--epochs", 150]
    kill_when(start("prostep_training", *command), lambda: any(tmp_path.rglob("whole")))
    assert not out.exists()
    assert train(*command) == 0
    assert_close(load_file(out / WEIGHTS), load_file(tiny_policy / WEIGHTS))


def test_a_finished_adapter_is_never_overwritten(tmp_path, tiny_policy, capsys):
    assert train("sft", write(tmp_path / "d.jsonl", DEMONSTRATION), "--out", tiny_policy) == 1
    assert "already exists" in capsys.readouterr().err


def test_sampling_can_give_a_slow_server_one_question_at_a_time(tmp_path, server):
    questions = write(tmp_path / "q.jsonl", *({"question": f"{bridge.QUESTION} ({n})"} for n in range(3)))
    sources = ["--retriever", "tests.support.bridge:retriever", "--model", "scripted", "--base-url", server.url]
    assert train("sample", questions, *sources, "--concurrency", 1, "--out", tmp_path / "s.jsonl") == 0
    order = [next(n for n in range(3) if f"({n})" in asked.prompt) for asked in server.asked]
    assert order == sorted(order) and len(order) > len(set(order)) == 3


def test_sampled_trajectories_are_labelled_by_gold_evidence(tmp_path, server):
    gold = {"question": bridge.QUESTION, "answer": bridge.ANSWER, "metadata": {"gold_ids": ["bridge", "founder"]}}
    sources = ["--retriever", "tests.support.bridge:retriever", "--model", "scripted", "--base-url", server.url]
    assert (
        train("sample", write(tmp_path / "q.jsonl", gold), *sources, "--withhold", 0, "--out", tmp_path / "s.jsonl")
        == 0
    )
    assert train("label", tmp_path / "s.jsonl", "--out", tmp_path / "l.jsonl") == 0
    first, *_, last = read_labels([tmp_path / "l.jsonl"])
    assert (first.helpful, last.good, last.trajectory.steps[-1].answer) == (("bridge",), True, bridge.ANSWER)
