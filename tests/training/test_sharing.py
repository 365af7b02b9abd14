import copy

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from prostep_training.trainers.prefix_cache import can_share, share_prompts

SMALL = {"vocab_size": 50, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
PROMPT = [5, 6, 7, 8, 9]
BATCHES = {
    "steps of three lengths": [[*PROMPT, 10, 11, 12], [*PROMPT, 13, 14, 0], [*PROMPT, 10, 0, 0]],
    "the same step": [[*PROMPT, 10], [*PROMPT, 10]],
    "the same padded step": [[*PROMPT, 10, 0, 0], [*PROMPT, 10, 0, 0]],
    "other prompts": [[0, 0, 7, 8, 9], [0, 6, 7, 8, 9]],
}


def tiny(kind, **settings):
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **SMALL, num_key_value_heads=2, pad_token_id=0, **settings)
    return AutoModelForCausalLM.from_config(config).eval()


@pytest.fixture(params=["llama", "qwen3", "phi3", "gpt2", "gpt_neox"])
def models(request):
    plain = tiny(request.param)
    sharing = copy.deepcopy(plain)
    assert can_share(sharing)
    share_prompts(sharing)
    return plain, sharing


@pytest.mark.parametrize("batch", BATCHES)
def test_sharing_changes_no_logit_and_no_gradient(models, batch):
    ids = torch.tensor(BATCHES[batch])

    def learn(model):
        out = model(ids, attention_mask=(ids != 0).long(), labels=ids.masked_fill(ids == 0, -100), use_cache=False)
        out.loss.backward()
        return out.logits[ids != 0], [weight.grad for weight in model.parameters()]

    torch.testing.assert_close(*map(learn, models))


def test_the_same_steps_are_drawn_from_one_reading_of_the_prompt(models):
    ids, read = torch.tensor([PROMPT] * 4), []
    models[1].get_input_embeddings().register_forward_pre_hook(lambda _, given: read.append(tuple(given[0].shape)))

    def draw(model):
        torch.manual_seed(0)
        return model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=True, max_new_tokens=3).tolist()

    assert draw(models[0]) == draw(models[1])
    assert read == [(1, 4), (4, 1), (4, 1), (4, 1)]


@pytest.mark.parametrize("kind", ["mistral", "mixtral", "mamba"])
def test_a_sliding_window_experts_or_a_recurrent_state_are_not_shared(kind):
    assert not can_share(tiny(kind))
