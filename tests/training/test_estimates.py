"""The time, memory and disk that `run --dry-run` estimates."""

import json
import re
from dataclasses import replace

import pytest
import torch
from transformers import AutoConfig

from prostep.models.adapters import BASE
from prostep.models.local.loading import load_causal, load_t5
from prostep_training.trainers import sizing
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.lora import trainable
from tests.support.files import write
from tests.support.tiny import CHAT_TOKENIZER, train

TWO_CORES = sizing.Machine("two cores", False, 190e9, 190e9, 20e9, causal_bytes=4, int8=True, threads=2)
GPU = sizing.Machine("a GPU", True, 30e12, 100e12, 900e9, causal_bytes=2, int8=False, threads=8)
UNITS = {"min": 60, "h": 3600, "days": 86400, "MB": 1e6, "GB": 1e9}


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """More passages than `quick` reads, of about the length of those in the measured runs."""
    rows = ({"id": str(n), "text": f"Section {n}. " + "A package names its maintainer. " * 17} for n in range(2000))
    return write(tmp_path_factory.mktemp("manual") / "corpus.jsonl", *rows)


@pytest.fixture
def dry_run(tmp_path, manual, capsys, monkeypatch):
    """Return a function that gives the table's rows by their names, in seconds and bytes."""

    def estimates(*flags, recipe=None, machine=TWO_CORES):
        if machine:
            monkeypatch.setattr(sizing, "measure_machine", lambda: machine)
        if recipe:
            (tmp_path / "r.toml").write_text(recipe)
            flags += "--recipe", tmp_path / "r.toml"
        assert train("run", "--corpus", manual, "--out", tmp_path / "out", "--dry-run", *flags) == 0
        estimates.told = capsys.readouterr().out
        rows = re.findall(r"^  (\S+ \S+) +(?:< )?" + r" +".join([r"([\d.,]+) (\w+)"] * 3) + "$", estimates.told, re.M)
        return {name: [float(row[n].replace(",", "")) * UNITS[row[n + 1]] for n in (0, 2, 4)] for name, *row in rows}

    return estimates


@pytest.mark.parametrize(("fixture", "load"), [("tiny_t5", load_t5), ("guesser", load_causal)])
def test_a_config_gives_the_counts_of_the_real_model_and_its_adapter(request, fixture, load):
    base = str(request.getfixturevalue(fixture))
    size, model = sizing.size_of(base), load(base)
    assert size.parameters == model.num_parameters()
    assert 4 * size.widths == trainable(model, TrainingConfig(base, rank=4)).get_nb_trainable_parameters()[0]


def test_the_estimate_for_the_measured_run_is_near_it(dry_run):
    """The run of `quick` on GnuCash's guide took 1,046 s, and peaked at 5.9 GB."""
    rows = dry_run()
    (seconds, memory, disk), stages = rows.pop("in all"), list(rows.values())
    assert 0.5 < seconds / 1046 < 2 and 0.75 < memory / 5.9e9 < 1.33
    assert seconds == pytest.approx(sum(stage[0] for stage in stages), abs=30 * len(stages))
    assert memory == max(stage[1] for stage in stages)
    assert disk == pytest.approx(sum(stage[2] for stage in stages), rel=0.1)
    assert "Rough estimates for two cores" in dry_run.told


def test_estimates_follow_the_recipe_and_the_machine(dry_run):
    recipe = "policy = 'cpu'\nquestions = {limit = 2000}\n"
    plain, longer = dry_run(recipe=recipe), dry_run(recipe=recipe + "dpo = {epochs = 4, batch-size = 64}")
    assert longer["dpo: dpo"][0] == pytest.approx(4 * plain["dpo: dpo"][0], rel=0.15)
    assert longer["dpo: dpo"][1] > plain["dpo: dpo"][1] and longer["sft: sft"] == plain["sft: sft"]
    slower = dry_run(recipe=recipe, machine=replace(TWO_CORES, flops=19e9, training_flops=19e9))
    assert slower["in all"][0] == pytest.approx(10 * plain["in all"][0], rel=0.1)


def test_every_stage_of_a_large_model_is_estimated_from_its_config_alone(dry_run, tmp_path):
    sizes = {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36, "num_key_value_heads": 8}
    AutoConfig.for_model("qwen3", **sizes, tie_word_embeddings=True).save_pretrained(base := tmp_path / "base")
    assert sizing.size_of(str(base)).parameters == pytest.approx(4.02e9, rel=0.01)
    rows = dry_run("--base", base, recipe=f"[verifier]\nbase = {json.dumps(str(base))}\n[rl]", machine=GPU)
    assert (
        " ".join(name.split(":")[0] for name in rows)
        == "questions sft sample label verifier pairs dpo rl ask ask in all"
    )
    assert 8e9 < rows["sft: sft"][1] < 16e9 < rows["pairs: pairs.jsonl"][1]  # one model in bfloat16, and then two
    assert "GPU memory" in dry_run.told


def test_weights_are_counted_as_a_download_once_and_are_not_fetched(dry_run, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", None)
    monkeypatch.setattr("transformers.PreTrainedModel.from_pretrained", None)
    totals = []
    for is_here in (lambda name: True, lambda name: name == BASE):
        monkeypatch.setattr(sizing, "_is_here", is_here)
        totals.append(dry_run("--policy", f"hf:{CHAT_TOKENIZER}")["in all"][2])
    assert totals[1] - totals[0] == pytest.approx(2 * 134.5e6, rel=0.2)


def test_this_machine_is_measured(dry_run):
    assert all(value > 0 for value in dry_run(machine=None)["in all"])
    assert ("for this CPU" in dry_run.told) != torch.cuda.is_available()


def test_a_config_that_cannot_be_read_leaves_the_rest(dry_run, tmp_path):
    assert dry_run("--base", tmp_path) == {}
    assert f"cannot be estimated: cannot load {tmp_path}" in dry_run.told and "Text that leaves" in dry_run.told
