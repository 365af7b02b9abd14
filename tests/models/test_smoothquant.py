import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, BartConfig, T5Config

from prostep.models.adapters import BASE
from prostep.models.local.loading import load_tokenizer
from prostep.models.local.smoothquant import smooth

SIZES = {"vocab_size": 32128, "d_model": 32, "decoder_start_token_id": 0}
T5_SIZES = {**SIZES, "d_ff": 32, "d_kv": 8, "num_heads": 2, "num_layers": 2}


def made(config):
    torch.manual_seed(0)
    return AutoModelForSeq2SeqLM.from_config(config).eval()


@pytest.mark.parametrize(
    "config",
    [
        *(T5Config(**T5_SIZES, feed_forward_proj=kind) for kind in ("gated-gelu", "relu", "gelu")),
        BartConfig(**SIZES, encoder_layers=1, decoder_layers=1),
    ],
)
def test_smoothing_changes_no_output(config):
    model, tokenizer = made(config), load_tokenizer(BASE)
    ids = tokenizer("Where was Ida Varnek born?", return_tensors="pt").input_ids
    before = model(input_ids=ids, labels=ids).logits
    smooth(model, tokenizer)
    torch.testing.assert_close(model(input_ids=ids, labels=ids).logits, before, atol=1e-4, rtol=1e-4)


def test_a_channel_that_stands_out_is_brought_down():
    model = made(T5Config(**T5_SIZES))
    norm = model.encoder.block[0].layer[0].layer_norm
    norm.weight.data[3] = 400
    smooth(model, load_tokenizer(BASE))
    assert norm.weight[3] < 40 * norm.weight.median()
