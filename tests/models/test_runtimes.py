"""The int8 runtime against transformers in float32, on the real models."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertForSequenceClassification

from prostep.models.adapters import find_adapter
from prostep.models.local import registry
from prostep.models.local.loading import load_cross_encoder
from prostep.models.local.workers import Generate, Judge, Rank
from prostep.verifiers.checks.check import Check
from prostep.verifiers.checks.manifest import STEP_FORMAT

TEXTS = (
    "Ida Varnek: Ida Varnek was born in Leba in 1902. She founded Tessel Works.",
    "Ida Tarnow: Ida Tarnow was born in Ustka in 1911.",
    "Her husband, a ship's doctor, came from Leba and met Ida Varnek in Ustka.",
    "The canteen serves soup on Fridays.",
)
QUESTION = "Where was Ida Varnek born?"
PROMPTS = tuple(Check("fact", "", text, town, QUESTION).prompt for text in TEXTS for town in ("Leba", "Ustka", "1902"))
TOLERANCE = 0.25
"""In log-odds, on average. The logits span over ten, and the adapter alone moves them by more than four times this."""


@pytest.fixture
def on_both(monkeypatch):
    def run(load, request):
        replies = []
        for runtime in ("transformers", "ctranslate2"):
            monkeypatch.setenv("PROSTEP_RUNTIME", runtime)
            replies += load().run([request])
        return replies

    return run


def gap(first, second):
    return np.abs(np.subtract(first.logits, second.logits))


def test_the_verifiers_logits_agree_and_would_not_without_its_adapter(on_both):
    plain, fast = on_both(lambda: registry.t5(find_adapter("cpu", "verifier", STEP_FORMAT)), Judge(PROMPTS))
    (untrained,) = registry.t5().run([Judge(PROMPTS)])
    assert gap(plain, fast).mean() < TOLERANCE
    assert gap(plain, fast).max() < 3 * TOLERANCE
    assert gap(plain, untrained).mean() > 4 * TOLERANCE


def test_the_rerankers_scores_agree(on_both):
    plain, fast = on_both(registry.ranker, Rank(QUESTION, TEXTS))
    assert gap(plain, fast).max() < TOLERANCE
    assert np.ptp(plain.logits) > 10


def test_the_reader_writes_the_same_with_the_same_probability(on_both):
    plain, fast = on_both(registry.t5, Generate(f"Text: {TEXTS[0]} Question: {QUESTION} Answer:"))
    assert (plain.text, plain.cut_off) == (fast.text, fast.cut_off) == ("Leba", False)
    assert fast.probability == pytest.approx(plain.probability, abs=0.03)


def test_loading_the_fast_runtime_leaves_torch_its_threads():
    code = (
        "import torch; from prostep.models.local import registry; torch.set_num_threads(2); "
        "registry.ranker(), registry.t5(); print(torch.get_num_threads())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "2"


def test_a_cross_encoder_that_was_saved_in_half_precision_is_loaded_in_full(tmp_path):
    """Most CPUs have no arithmetic in float16, and take many times as long over it."""
    config = BertConfig(vocab_size=8, hidden_size=4, num_hidden_layers=1, num_attention_heads=1, intermediate_size=4)
    BertForSequenceClassification(config).half().save_pretrained(tmp_path)
    assert load_cross_encoder(str(tmp_path)).dtype == torch.float32
