"""What matters on a GPU, as far as a CPU can show it. Devices are patched, and no test here runs CUDA."""

import json
import shutil
from types import SimpleNamespace

import pytest
import torch
from accelerate import PartialState
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import AutoConfig, AutoModelForImageTextToText, AutoTokenizer, GenerationConfig, Trainer

from prostep import ProStep
from prostep.engine.factory import find_policy
from prostep.formats.trajectories import trajectory_to_dict
from prostep.models.adapters import WEIGHTS
from prostep.models.chat.base import ChatRequest
from prostep.models.local.causal import CausalText
from prostep.models.local.loading import load_causal, window_of, with_adapter
from prostep.models.local.torch_backend import TorchT5
from prostep.policies.causal import TextForm
from prostep_training.commands import rl
from prostep_training.trainers import causal, lora, t5
from prostep_training.trainers.config import TrainingConfig
from tests.support import mills
from tests.support.files import write
from tests.support.tiny import DEMONSTRATION, train

IDS = torch.arange(5, 45)[None]


@pytest.fixture
def gpu(monkeypatch):
    """Return a function that makes torch report a GPU of some generation. A model that is sent there stays put."""

    def plug_in(major):
        to = torch.nn.Module.to
        monkeypatch.setattr("torch.cuda.is_available", lambda: True)
        monkeypatch.setattr("torch.cuda.current_device", lambda: 0)
        monkeypatch.setattr("torch.cuda.get_device_properties", lambda _: SimpleNamespace(major=major))
        monkeypatch.setattr("torch.cuda._check_bf16_tensor_supported", lambda _: True)  # every GPU can emulate it
        monkeypatch.setattr(
            "torch.nn.Module.to",
            lambda self, *how, **more: to(self, *("cpu" if x == "cuda" else x for x in how), **more),
        )

    return plug_in


@pytest.fixture
def commands(tmp_path, server, monkeypatch):
    """The arguments of a short run of each trainer, less the model to start from."""
    steps = write(tmp_path / "s.jsonl", *(trajectory_to_dict(mills.answered(name, "Rome")) for name in mills.NAMES[:2]))
    pairs = write(tmp_path / "p.jsonl", *({"prompt": name, "chosen": "Rome", "rejected": "Paris"} for name in "AB"))
    server.script = mills.judge
    monkeypatch.setattr(causal, "MAX_TOKENS", 8)
    judged = "--retriever", "tests.support.mills:retriever", "--model", "m", "--base-url", server.url
    return {"sft": ["sft", steps], "dpo": ["dpo", pairs], "rl": ["rl", steps, *judged, "--samples", 2]}


@pytest.fixture(scope="module")
def nudged(tmp_path_factory, guesser):
    """An adapter whose update is as small beside its base's weights as that of a short DPO run."""
    model = lora.trainable(load_causal(str(guesser)), TrainingConfig(str(guesser)))
    for name, weights in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weights, std=1e-4)
    model.save_pretrained(folder := tmp_path_factory.mktemp("nudged"))
    return find_policy(folder)


@pytest.mark.parametrize("stage", ["sft", "dpo", "rl"])
def test_a_process_that_sees_several_gpus_trains_on_one(tmp_path, guesser, commands, monkeypatch, stage):
    seen, arguments = [], lora.trainer_arguments
    as_on_gpus = {"use_cpu": False, "bf16": False}  # the Trainer then counts the GPUs, though it stays on the CPU
    monkeypatch.setattr(causal, "trainer_arguments", lambda *given, **more: arguments(*given, **more) | as_on_gpus)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 4)
    monkeypatch.setattr(Trainer, "train", lambda self, **_: seen.append(self.get_total_train_batch_size(self.args)))
    assert train(*commands[stage], "--policy", guesser, "--batch-size", 2, "--out", tmp_path / "a") == 0
    assert seen == [2]


def test_several_gpus_do_not_multiply_a_t5s_batch(tmp_path, tiny_t5, commands, monkeypatch):
    seen, arguments = [], lora.trainer_arguments
    monkeypatch.setattr(t5, "trainer_arguments", lambda *given: arguments(*given) | {"use_cpu": False, "bf16": False})
    monkeypatch.setattr("torch.cuda.device_count", lambda: 4)
    monkeypatch.setattr(Trainer, "train", lambda self, **_: seen.append(self.get_total_train_batch_size(self.args)))
    shown = write(tmp_path / "d.jsonl", DEMONSTRATION)
    assert train("sft", shown, "--base", tiny_t5, "--batch-size", 2, "--out", tmp_path / "a") == 0
    assert train(*commands["dpo"], "--policy", tmp_path / "a", "--batch-size", 2, "--out", tmp_path / "b") == 0
    assert seen == [2, 2]


@pytest.mark.parametrize("major", [7, 8])
def test_a_t5_is_served_in_float32(gpu, tiny_t5, major):
    gpu(major)
    assert TorchT5(str(tiny_t5), None)._model.dtype == torch.float32


def test_run_is_refused_under_a_launcher(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert train("run", "--corpus", write(tmp_path / "c.jsonl", *mills.CORPUS), "--out", tmp_path / "o") == 1
    assert "run works in one process" in capsys.readouterr().err and not (tmp_path / "o").exists()


def test_rl_selects_its_own_gpu_before_it_loads_the_verifier(tmp_path, guesser, commands, monkeypatch):
    """Accelerate selects a process's GPU when its state is first made."""
    joined, make_verifier = [], rl.make_verifier
    PartialState._reset_state()
    monkeypatch.setattr(
        rl, "make_verifier", lambda *given: joined.append(bool(PartialState._shared_state)) or make_verifier(*given)
    )
    monkeypatch.setattr(Trainer, "train", lambda self, **_: None)
    assert train(*commands["rl"], "--policy", guesser, "--out", tmp_path / "a") == 0
    assert joined == [True]


@pytest.mark.parametrize(("major", "dtype"), [(7, torch.float32), (8, torch.bfloat16)])
def test_a_model_is_served_as_it_is_trained(gpu, nudged, major, dtype):
    """That is, in bfloat16 only where the GPU has it, with exact positions, and with the whole of its update."""
    exact = load_causal(nudged.base).model.rotary_emb.inv_freq
    trained = with_adapter(load_causal(nudged.base, dtype=dtype), nudged.lora).eval()
    gpu(major)
    served = CausalText(nudged)._model
    assert (served.dtype, lora.has_bf16()) == (dtype, major >= 8)
    assert_close(served.get_decoder().rotary_emb.inv_freq, exact, rtol=0, atol=0)
    assert any("lora_B" in name for name in served.state_dict()) == (dtype == torch.bfloat16)
    assert_close(served(IDS).logits, trained(IDS).logits, rtol=0, atol=1e-4)


def test_merge_keeps_a_small_update_to_a_bfloat16_base(tmp_path, nudged):
    shutil.copytree(nudged.base, base := tmp_path / "base")
    load_causal(nudged.base, dtype="bfloat16").save_pretrained(base)
    settings = shutil.copytree(nudged.folder, tmp_path / "adapter") / "adapter_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"base_model_name_or_path": str(base)}))

    def weights(model):
        return torch.cat([value.flatten() for value in model.state_dict().values()])

    def share_lost(name, *flags):
        assert train("merge", settings.parent, "--out", tmp_path / name, *flags) == 0
        return ((weights(load_causal(str(tmp_path / name))) - exact).norm() / (exact - before).norm()).item()

    before, exact = weights(load_causal(str(base))), weights(load_causal(str(base), settings.parent))
    assert share_lost("default") < 0.001
    assert share_lost("half", "--dtype", "float16") < share_lost("brain", "--dtype", "bfloat16") > 0.5


def test_a_publishers_decoding_settings_are_neither_used_nor_exported(tmp_path, guesser):
    base = shutil.copytree(guesser, tmp_path / "base")
    shipped = GenerationConfig.from_pretrained(base, repetition_penalty=50.0)
    shipped.save_pretrained(base)
    state = mills.answered("Ashby", "Rome", others=3).before
    request = ChatRequest([("user", TextForm.of_base(str(base)).prompt(state))], {"max_tokens": 8})
    plain, penalized = (CausalText(find_policy(folder)).call(request, None).text for folder in (guesser, base))
    assert penalized == plain
    assert train("merge", base, "--out", tmp_path / "whole") == 0
    exported = GenerationConfig.from_pretrained(tmp_path / "whole")
    assert (exported.repetition_penalty, exported.eos_token_id) == (None, shipped.eos_token_id)


@pytest.mark.parametrize("family", ["gemma3", "qwen3_5"])
def test_a_multimodal_base_trains_and_answers(tmp_path, guesser, commands, family):
    tokenizer, base = AutoTokenizer.from_pretrained(guesser), tmp_path / "base"
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    text = {"num_hidden_layers": 1, "layer_types": ["full_attention"], "head_dim": 32, "num_key_value_heads": 2}
    words = {"vocab_size": len(tokenizer), "max_position_embeddings": 999}
    vision = {
        "gemma3": {"num_hidden_layers": 1, "image_size": 28, "patch_size": 14},
        "qwen3_5": {"depth": 1, "num_heads": 2, "out_hidden_size": 16},
    }[family]
    config = AutoConfig.for_model(family, text_config=sizes | text | words, vision_config=sizes | vision)
    model = AutoModelForImageTextToText.from_config(config)
    model.generation_config.eos_token_id = list(range(len(tokenizer)))  # random weights would write on and on
    model.save_pretrained(base)
    tokenizer.save_pretrained(base)
    assert window_of(str(base)) == 999

    assert train(*commands["sft"], "--base", base, "--epochs", 2, "--out", tmp_path / "sft") == 0
    assert all(value.any() for value in load_file(tmp_path / "sft" / WEIGHTS).values())  # each got a gradient
    assert train(*commands["dpo"], "--policy", tmp_path / "sft", "--out", tmp_path / "dpo") == 0
    assert train(*commands["rl"], "--policy", tmp_path / "dpo", "--out", tmp_path / "rl") == 0
    assert train("merge", tmp_path / "rl", "--out", tmp_path / "whole") == 0
    for policy in (tmp_path / "rl", tmp_path / "whole"):
        assert ProStep(mills.retriever, policy=policy, strategy="greedy").ask("Ashby?").cost.output_tokens > 0


def test_a_recurrent_model_has_no_window(tmp_path):
    AutoConfig.for_model("mamba").save_pretrained(tmp_path)
    assert window_of(str(tmp_path)) > 10**9
