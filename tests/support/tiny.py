"""Real architectures with real tokenizers, random weights and a few thousand parameters a layer, as fixtures."""

from functools import cache

import pytest

from prostep.models.adapters import BASE
from prostep_training.cli import main
from tests.support import bridge, mills
from tests.support.files import write

CHAT_TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"

DEMONSTRATION = {
    "question": bridge.QUESTION,
    "hops": [{"ask": "Who built it?", "answer": "Ida Varnek"}, {"ask": "Where was #1 born?", "answer": "Łeba"}],
    "finish": "#2",
}
_ROW = ("input_ids", "completion_mask")
_T5_WORDS = "Who built it? Where was #1 born? answer #2 yes no missing"


def train(*arguments):
    """Run `prostep-train` in this process, and return its exit status."""
    return main(list(map(str, arguments)))


@cache
def make_t5(folder, **changes):
    import torch
    from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration

    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_ff": 32, "d_kv": 8, "num_heads": 2, "num_layers": 2, "num_decoder_layers": 2}
    tokenizer = AutoTokenizer.from_pretrained(BASE)
    model = T5ForConditionalGeneration(T5Config.from_pretrained(BASE, **sizes | changes))
    # LoRA leaves the output layer alone. One that favours a few words lets an adapter learn in seconds.
    head, words = torch.zeros_like(model.shared.weight), tokenizer(_T5_WORDS).input_ids
    head[words] = torch.randn(len(words), head.shape[1])
    model.lm_head.weight = torch.nn.Parameter(head)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@cache
def make_causal(folder):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(CHAT_TOKENIZER)
    _causal(tokenizer, "qwen3").save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@cache
def make_guesser(folder, family="qwen3"):
    """A causal base that reads nothing, and answers with one of `mills.TOWNS`. Its small vocabulary makes it fast."""
    import torch
    from transformers import AutoTokenizer

    from prostep.policies.causal import TextForm
    from prostep_training.trainers.causal import tokenized

    form = TextForm.of_base(CHAT_TOKENIZER)
    examples = [
        [form.example(mills.answered(name, town, n % 7)) for town in mills.TOWNS] for n, name in enumerate(mills.NAMES)
    ]
    texts = [text for three in examples for example in three for text in example]
    AutoTokenizer.from_pretrained(CHAT_TOKENIZER).train_new_from_iterator(texts, 600).save_pretrained(folder)
    model = _causal(AutoTokenizer.from_pretrained(folder), family)
    model.save_pretrained(folder)
    tokenizer, optimizer = AutoTokenizer.from_pretrained(folder), torch.optim.Adam(model.parameters(), 0.02)
    for three in examples * 5:
        ids, mask = (torch.tensor([row[key] for row in tokenized(tokenizer, three)]) for key in _ROW)
        model(ids, labels=ids.masked_fill(mask == 0, -100)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return folder


def _causal(tokenizer, family):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "head_dim": 8}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    words = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id, "max_position_embeddings": 2048}
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **words, **sizes, **heads))


@cache
def _make_policy(folder, base):
    demonstrations = write(folder.with_suffix(".jsonl"), DEMONSTRATION)
    assert train("sft", demonstrations, "--base", base, "--out", folder, "--epochs", 150) == 0
    return folder


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    return make_t5(tmp_path_factory.getbasetemp() / "tiny-t5")


@pytest.fixture(scope="session")
def tiny_causal(tmp_path_factory):
    return make_causal(tmp_path_factory.getbasetemp() / "tiny-causal")


@pytest.fixture(scope="session")
def guesser(tmp_path_factory):
    return make_guesser(tmp_path_factory.getbasetemp() / "guesser")


@pytest.fixture(scope="session")
def tiny_policy(tmp_path_factory, tiny_t5):
    """An adapter that `prostep-train sft` has taught `DEMONSTRATION` by heart."""
    return _make_policy(tmp_path_factory.getbasetemp() / "tiny-policy", tiny_t5)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Conversions stay out of the user's cache, and only a test that asks for one waits for it."""
    monkeypatch.setenv("PROSTEP_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("PROSTEP_RUNTIME", "transformers")
