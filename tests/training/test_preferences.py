"""DPO and RL on tiny models."""

import json
import math
import os
import socket
import subprocess
import sys

import pytest
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from prostep import ProStep, Verdict
from prostep.engine.factory import find_policy, make_verifier
from prostep.formats.trajectories import trajectory_to_dict
from prostep.models.adapters import MANIFEST, WEIGHTS
from prostep.policies.causal import TextForm
from prostep.policies.planner_moves import planner_input
from prostep_training.data.preference_pairs import Objective, read_pairs
from prostep_training.trainers.causal import dpo_trainer, scoring_steps_only, tokenized
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.preference import dpo_loss
from prostep_training.trainers.rewards import StepReward, verdict_reward
from tests.frameworks.fronts import LangChain, LlamaIndex
from tests.support import bridge, mills
from tests.support.files import write
from tests.support.processes import kill_when, start
from tests.support.tiny import make_guesser, train


def scores(adapter):
    return json.loads((adapter / MANIFEST).read_text())["scores"]


def answer(policy):
    """It is the same in all three front ends."""
    fronts = (front(mills.retriever, policy=policy, strategy="greedy") for front in (ProStep, LlamaIndex, LangChain))
    ours, *theirs = (front.ask(mills.question("Ashby")) for front in fronts)
    assert [reply.text for reply in theirs] == [ours.answer] * 2
    return ours.answer


def pairs_for(town, base, path):
    form = TextForm.of_base(str(base))
    rows = [
        {"prompt": prompt, "chosen": f"<answer>{town}</answer>", "rejected": step, "question_id": name}
        for name in mills.NAMES
        for prompt, step in (form.example(mills.answered(name, other)) for other in mills.TOWNS if other != town)
    ]
    return write(path, *rows)


@pytest.mark.parametrize("family", ["qwen2", "qwen3"])
def test_dpo_raises_the_held_out_margin_and_changes_the_answer(tmp_path_factory, tmp_path, guesser, family):
    base = guesser if family == "qwen3" else make_guesser(tmp_path_factory.getbasetemp() / family, family)
    town = next(town for town in mills.TOWNS if town != answer(base))
    settings = ["--learning-rate", 0.01, "--batch-size", 4, "--sft-weight", 1]
    assert (
        train("dpo", pairs_for(town, base, tmp_path / "p.jsonl"), "--policy", base, *settings, "--out", tmp_path / "a")
        == 0
    )
    assert (answer(tmp_path / "a"), scores(tmp_path / "a")["accuracy"]) == (town, 1)
    assert {file.name for file in (tmp_path / "a").iterdir()} == {MANIFEST, WEIGHTS, "adapter_config.json"}


def test_the_t5_loss_is_trls_and_the_reference_is_the_adapter(tmp_path, guesser):
    file, objective = pairs_for("Rome", guesser, tmp_path / "p.jsonl"), Objective(0.3, 0.5)
    settings = ["--limit", 4, "--batch-size", 1, "--learning-rate", 0.01]
    assert train("dpo", file, "--policy", guesser, *settings, "--out", tmp_path / "a") == 0
    start = find_policy(tmp_path / "a")
    trainer = dpo_trainer(read_pairs(file, start)[:2], [], tmp_path, TrainingConfig(start.base), start, objective)
    batch = trainer.data_collator(list(trainer.train_dataset))
    mask = batch["completion_mask"][:, 1:]

    def logprobs():
        logits = trainer.model(batch["input_ids"], attention_mask=batch["attention_mask"]).logits[:, :-1]
        return (logits.log_softmax(-1).gather(2, batch["input_ids"][:, 1:, None])[..., 0] * mask).sum(1).view(2, -1)

    with torch.no_grad():
        reference, tokens = logprobs(), mask[:2].sum()
        first = math.log(2) - 0.5 * reference[0].sum() / tokens
        assert trainer.compute_loss(trainer.model, batch).item() == pytest.approx(first.item(), abs=0.01)
        for name, weights in trainer.model.named_parameters():
            if "lora_B.default" in name:
                weights.neg_()
        ours = dpo_loss(logprobs(), reference, tokens, objective)
        assert trainer.compute_loss(trainer.model, batch).item() == pytest.approx(ours.item(), rel=0.02) != first.item()


@pytest.mark.skipif(torch.cuda.is_available(), reason="on a GPU, TRL leaves the prompt out by itself")
def test_scoring_only_the_steps_gives_the_same_loss_for_less_arithmetic(tmp_path, guesser):
    start = find_policy(guesser)
    pairs = read_pairs(pairs_for("Rome", guesser, tmp_path / "p.jsonl"), start)[:2]
    trainer = dpo_trainer(pairs, [], tmp_path, TrainingConfig(start.base), start, Objective())
    batch = trainer.data_collator(list(trainer.train_dataset))

    def measure():
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            return trainer.compute_loss(trainer.model.eval(), batch).item(), counter.get_total_flops()

    (loss, work), (our_loss, our_work) = measure(), scoring_steps_only(measure)()
    assert our_loss == pytest.approx(loss, rel=0.01)
    assert our_work < work


def test_dpo_trains_on_the_tokens_that_are_served(tmp_path, tiny_causal):
    start = find_policy(tiny_causal)
    pair = read_pairs(pairs_for("Rome", tiny_causal, tmp_path / "p.jsonl"), start)[0]
    trainer = dpo_trainer([pair], [], tmp_path, TrainingConfig(start.base), start, Objective())
    batch = trainer.data_collator(list(trainer.train_dataset))
    (served,) = tokenized(trainer.processing_class, [(pair.prompt, pair.chosen)])
    assert {key: batch[key][0][batch["attention_mask"][0] == 1].tolist() for key in served} == served


def test_dpo_teaches_a_t5_planner_another_plan(tmp_path, tiny_policy):
    rows = [
        {"prompt": planner_input(f"{bridge.QUESTION} {n}", []), "chosen": "Where was it?", "rejected": "Who built it?"}
        for n in range(40)
    ]
    command = ["dpo", write(tmp_path / "p.jsonl", *rows), "--policy", tiny_policy, "--learning-rate", 0.003]
    assert train(*command, "--out", tmp_path / "a") == 0
    assert scores(tmp_path / "a")["margin"] > 0.05
    assert [stage["method"] for stage in find_policy(tmp_path / "a").manifest["after"]] == ["sft"]


def in_two_processes(*command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"launch --multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}".split()
    words = [sys.executable, "-m", "accelerate.commands.accelerate_cli", *launch, "-m", "prostep_training", *command]
    subprocess.run(list(map(str, words)), check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, timeout=300)


def test_two_processes_train_one_part_of_a_t5_policy_after_another(tmp_path, tiny_policy):
    sides = {"chosen": "yes", "rejected": "no"}
    rows = ({"part": part, "prompt": name, **sides} for name in mills.NAMES for part in ("planner", "reader"))
    in_two_processes("dpo", write(tmp_path / "p.jsonl", *rows), "--policy", tiny_policy, "--out", tmp_path / "two")
    assert list(find_policy(tmp_path / "two").parts) == ["reader"]
    assert {"margin", "reader_margin"} <= scores(tmp_path / "two").keys()


def test_dpo_in_two_processes_trains_what_one_does(tmp_path, guesser):
    command = ["dpo", pairs_for("Rome", guesser, tmp_path / "p.jsonl"), "--policy", guesser, "--limit", 16]
    command += ["--batch-size", 16, "--epochs", 3, "--learning-rate", 0.001]
    in_two_processes(*command, "--out", tmp_path / "two")
    assert train(*command, "--out", tmp_path / "one") == 0
    one, two = (
        torch.cat([w.flatten() for n, w in load_file(tmp_path / name / WEIGHTS).items() if "lora_B" in n])
        for name in ("one", "two")
    )
    assert torch.cosine_similarity(one.float(), two.float(), dim=0) > 0.9


def test_pairs_for_another_base_are_refused(tmp_path, guesser, capsys):
    file = write(tmp_path / "p.jsonl", {"prompt": "p", "chosen": "a", "rejected": "b", "base": "other/base"})
    assert train("dpo", file, "--policy", guesser, "--out", tmp_path / "a") == 1
    assert "is for the base 'other/base', but the policy has" in capsys.readouterr().err


def test_a_full_disk_is_a_clear_error_and_the_run_resumes(tmp_path, guesser, capsys, monkeypatch):
    def full(*_, **__):
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    command = ["dpo", pairs_for("Rome", guesser, tmp_path / "p.jsonl"), "--policy", guesser, "--limit", 2]
    with monkeypatch.context() as patch:
        patch.setattr("peft.peft_model.safe_save_file", full)
        assert train(*command, "--out", tmp_path / "a") == 1
    assert "make room and run again" in capsys.readouterr().err
    assert train(*command, "--out", tmp_path / "a") == 0


@pytest.fixture
def points(tmp_path, server):
    """The input of `rl`, its retriever, and `server` as its verifier."""
    states = write(tmp_path / "s.jsonl", *(trajectory_to_dict(mills.answered(name, "Paris")) for name in mills.NAMES))
    return [states, "--retriever", "tests.support.mills:retriever", "--model", "m", "--base-url", server.url]


def test_rl_raises_the_held_out_reward(tmp_path, server, guesser, points):
    server.script = lambda asked: f"Label: {int('<answer>Rome' in asked.prompt)}"
    settings = ["--learning-rate", 0.004, "--batch-size", 4, "--epochs", 2, "--token-cost", 0.001]
    assert train("rl", *points, "--policy", guesser, *settings, "--out", tmp_path / "a") == 0
    assert scores(tmp_path / "a")["reward_after"] > scores(tmp_path / "a")["reward_before"]
    assert answer(tmp_path / "a") == "Rome"


def test_rl_reports_that_a_verifier_which_rejects_all_teaches_nothing(tmp_path, server, guesser, points):
    server.script = lambda asked: "Label: 0"
    assert train("rl", *points, "--policy", guesser, "--limit", 4, "--out", tmp_path / "a") == 0
    assert scores(tmp_path / "a")["share_of_groups_with_equal_rewards"] == 1


@pytest.mark.parametrize("stage", ["dpo", "rl"])
def test_a_killed_run_resumes_to_the_same_weights(tmp_path, server, guesser, points, stage):
    """It starts from an adapter, so each checkpoint also holds a reference that must stay as it was."""
    pairs = pairs_for("Rome", guesser, tmp_path / "p.jsonl")
    assert train("dpo", pairs, "--policy", guesser, "--limit", 2, "--out", tmp_path / "start") == 0
    server.script = lambda asked: f"Label: {int('<answer>Rome' in asked.prompt)}"
    inputs = {"dpo": [pairs, "--batch-size", 1], "rl": [*points, "--batch-size", 4]}[stage]
    command = [stage, *inputs, "--policy", tmp_path / "start", "--limit", 7, "--epochs", 12, "--learning-rate", 0.001]
    resumed, unbroken = tmp_path / "resumed", tmp_path / "unbroken"
    kill_when(start("prostep_training", *command, "--out", resumed), lambda: any(tmp_path.rglob("whole")))
    assert not resumed.exists()
    assert train(*command, "--out", resumed) == train(*command, "--out", unbroken) == 0
    assert_close(load_file(resumed / WEIGHTS), load_file(unbroken / WEIGHTS))
    assert scores(resumed) == scores(unbroken)


def test_writing_nothing_is_no_way_to_save_tokens():
    state, verifier = mills.answered("Ashby", "Rome").before, make_verifier(lambda trajectory: False)
    reward = StepReward([state], verifier, mills.retriever, token_cost=0.01).reward
    nothing, rejected = reward(["", "<answer>Rome</answer>"], [[0], [0] * 300], [0, 0])
    assert nothing < rejected == -3


def test_text_that_is_no_step_is_last_in_a_large_group():
    state = mills.answered("Ashby", "Rome").before
    verifier = make_verifier(lambda trajectory: trajectory.steps[-1].answer == "Paris")
    steps = ["", "<answer>Rome</answer>", *["<answer>Paris</answer>"] * 8, *["<search>Elmton</search>"] * 30]
    nothing, wrong, *others = StepReward([state], verifier, mills.retriever).reward(steps, [[0]] * 40, [0] * 40)
    assert nothing < wrong < min(others)
    assert wrong == pytest.approx(8 / 39 - 8 / 9)


def test_a_search_that_finds_nothing_new_earns_nothing():
    state, verifier = mills.answered("Ashby", "Rome").before, make_verifier(lambda trajectory: True)
    steps = [f"<search>{query}</search>" for query in ("Is Ashby a mill?", "Nowhere", "Ashby or Elmton?")]
    assert StepReward([state], verifier, mills.retriever).reward(steps, [[0]] * 3, [0] * 3) == pytest.approx([0, 0, 1])


def test_a_search_is_never_preferred_to_an_answer_for_being_safer():
    state = mills.answered("Ashby", "Rome").before
    verifier = make_verifier(lambda trajectory: trajectory.steps[-1].answer != "Rome")
    reward = StepReward([state, state], verifier, mills.retriever)
    search, right, wrong = "<search>Elmton</search>", "<answer>Paris</answer>", "<answer>Rome</answer>"
    found = reward.reward([search, search, right, wrong, search, wrong], [[0]] * 6, [0, 0, 0, 0, 1, 1])
    assert found == pytest.approx([0.75, 0.75, 1.25, 0.25, 0.5, 0.5])


def test_no_axis_makes_up_for_another_and_unknown_is_no_reward():
    assert verdict_reward(Verdict("bad", 0.4, {"grounding": 0.0, "logic": 1.0})) == 0
    assert verdict_reward(Verdict("good", 0.9)) == 0.9
    assert verdict_reward(Verdict("unknown")) is None
