"""Rescale a T5 model so that int8 hurts it less, without changing what it computes (SmoothQuant, Xiao et al., 2023).

A few channels of T5's activations are hundreds of times larger than the rest. int8 has one scale for all of a token's
channels, so the rest are rounded to nothing. Dividing such a channel where it is made, and multiplying it back where it
is read, shares the range between activations and weights.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

# The same channels stand out for any text, so a few lines are enough to find them.
_SAMPLES = (
    "Answer the question. The Harlow Bridge, opened on 4 May 1921, was built by Fenn & Sons (a firm of 300 people). "
    "Question: Who built the bridge?",
    "question: Where was the director of film Green Hours born? facts: #1 Who directed Green Hours? Ann Lee. next:",
    "Does the passage support the claim, yes or no? Passage: Refunds take 14 days. Claim: A refund takes a month.",
)
_TINY = 1e-5


@torch.no_grad()
def smooth(model: Any, tokenizer: Any) -> None:
    """In place. A model of another architecture is left as it is."""
    peaks = _input_peaks(model.eval(), tokenizer)
    for maker, readers in _links(model):
        weights = torch.cat([reader.weight for reader in readers]).abs()
        spread = (weights / weights.amax(dim=1, keepdim=True).clamp(min=_TINY)).amax(dim=0).clamp(min=_TINY)
        scale = (peaks[readers[0]].clamp(min=_TINY) / spread).sqrt()
        scale /= scale.median()
        maker.weight /= scale[:, None] if isinstance(maker, nn.Linear) else scale
        for reader in readers:
            reader.weight *= scale


def _input_peaks(model: Any, tokenizer: Any) -> dict[nn.Module, torch.Tensor]:
    """For each linear layer, the largest value that each of its input channels takes."""
    peaks: dict[nn.Module, torch.Tensor] = {}

    def note(layer: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        peak = inputs[0].abs().flatten(0, -2).amax(dim=0)
        peaks[layer] = torch.maximum(peaks.get(layer, peak), peak)

    hooks = [layer.register_forward_pre_hook(note) for layer in model.modules() if isinstance(layer, nn.Linear)]
    for text in _SAMPLES:
        ids = tokenizer(text, return_tensors="pt").input_ids
        model(input_ids=ids, labels=ids)
    for hook in hooks:
        hook.remove()
    return peaks


def _links(model: Any) -> Iterator[tuple[Any, list[Any]]]:
    """Each layer whose output channels can be scaled one by one, with all the layers that read them."""
    across = []
    for layer in model.modules():
        if feed := getattr(layer, "DenseReluDense", None):
            gated = hasattr(feed, "wi_1")
            if gated or isinstance(feed.act, nn.ReLU):  # no other activation lets a scale through
                yield feed.wi_1 if gated else feed.wi, [feed.wo]
            yield layer.layer_norm, [feed.wi_0, feed.wi_1] if gated else [feed.wi]
        elif attention := getattr(layer, "SelfAttention", None):
            yield attention.v, [attention.o]
            yield layer.layer_norm, [attention.q, attention.k, attention.v]
        elif attention := getattr(layer, "EncDecAttention", None):
            yield attention.v, [attention.o]
            yield layer.layer_norm, [attention.q]
            across += [attention.k, attention.v]
    if across:
        yield model.encoder.final_layer_norm, across
        if model.lm_head.weight is not model.shared.weight:
            yield model.decoder.final_layer_norm, [model.lm_head]
