"""Read a prompt once for all the steps drawn after it. With its passages, it is several times as long as a step."""

from functools import partial, update_wrapper
from typing import Any

import torch
from transformers import DynamicCache, DynamicLayer


def can_share(model: Any) -> bool:
    """Return whether `share_prompts` is exact for a model.

    Only plain attention keeps all that it has read in its cache, and a loss on routing needs every row's tokens.
    """
    layers = DynamicCache(config=model.config).layers
    return all(type(layer) is DynamicLayer for layer in layers) and not hasattr(model.config, "output_router_logits")


def share_prompts(model: Any) -> None:
    """Make a model read the prefix that a batch's rows share only once.

    Outputs and gradients stay as they were. Activation checkpointing must be off, since it discards the cache.
    """
    decoder = model.base_model
    decoder.forward = update_wrapper(partial(_forward, decoder.forward), decoder.forward)


def _forward(
    forward: Any,
    input_ids: torch.Tensor,
    *,
    attention_mask: torch.Tensor | None = None,
    position_ids: torch.Tensor | None = None,
    cache: Any = None,
    **rest: Any,
) -> Any:
    rows, fresh = len(input_ids), cache is None or not cache.get_seq_length()
    shared = _shared_length(input_ids, attention_mask) if fresh and rows > 1 else 0
    if not shared:
        return forward(input_ids, attention_mask=attention_mask, position_ids=position_ids, cache=cache, **rest)
    before, after = (None, None) if position_ids is None else (position_ids[:1, :shared], position_ids[:, shared:])
    start, rest["use_cache"] = input_ids[:1, :shared], True
    prompt = forward(start, attention_mask=torch.ones_like(start), position_ids=before, cache=cache, **rest)
    prompt.cache.batch_repeat_interleave(rows)
    out = forward(input_ids[:, shared:], attention_mask=attention_mask, position_ids=after, cache=prompt.cache, **rest)
    out.last_hidden_state = torch.cat([prompt.last_hidden_state.expand(rows, -1, -1), out.last_hidden_state], dim=1)
    return out


def _shared_length(ids: torch.Tensor, mask: torch.Tensor | None) -> int:
    """Return how many tokens every row begins with, short of its last. Padding is not shared."""
    same = ids == ids[0] if mask is None else (ids == ids[0]) & mask.bool()
    return int(same.all(dim=0)[:-1].cumprod(dim=0).sum())
