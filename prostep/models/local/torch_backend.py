"""The plain runtime: transformers, on a GPU where there is one. The fast runtime is tested against it."""

from collections.abc import Sequence

import torch
from torch.nn.utils.rnn import pad_sequence

from prostep.errors import ModelError
from prostep.models.adapters import Adapter
from prostep.models.local.loading import load_cross_encoder, load_t5, load_tokenizer, placed
from prostep.models.local.workers import Decoded, Ids

_SUPPORTS = ("entail", "support", "consistent", "grounded")


class TorchT5:
    def __init__(self, base: str, adapter: Adapter | None) -> None:
        self.tokenizer = load_tokenizer(base).backend_tokenizer
        self._model = placed(load_t5(base, adapter.folder if adapter else None))

    def decode(self, batches: Sequence[Sequence[Ids]], limit: int, watch: Ids, beams: int) -> list[list[Decoded]]:
        return [row for batch in batches for row in self._decode(batch, limit, watch, beams)]

    @torch.inference_mode()
    def _decode(self, batch: Sequence[Ids], limit: int, watch: Ids, beams: int) -> list[list[Decoded]]:
        model = self._model
        search = {"num_beams": beams, "num_return_sequences": beams, "length_penalty": 0.0} if beams > 1 else {}
        inputs = _padded(batch, model.device)
        output = model.generate(
            **inputs, **search, max_new_tokens=limit, do_sample=False, return_dict_in_generate=True, output_logits=True
        )
        logits = tuple(step.float() for step in output.logits)
        origins = getattr(output, "beam_indices", None)
        logprobs = model.compute_transition_scores(output.sequences, logits, origins, normalize_logits=True)
        decoded = []
        for row, ids in enumerate(output.sequences[:, 1:].tolist()):
            length = ids.index(model.config.eos_token_id) + 1 if model.config.eos_token_id in ids else len(ids)
            first = tuple(logits[0][row, list(watch)].tolist())
            decoded.append(Decoded(tuple(ids[:length]), logprobs[row, :length].sum().item(), first))
        return [decoded[start : start + beams] for start in range(0, len(decoded), beams)]


class TorchRanker:
    """A cross-encoder with one logit, or with labels of which one means that the first text supports the second."""

    def __init__(self, name: str, adapter: Adapter | None = None) -> None:
        tokenizer = load_tokenizer(name)
        self.tokenizer = tokenizer.backend_tokenizer
        self._takes_segments = "token_type_ids" in tokenizer.model_input_names
        self._model = placed(load_cross_encoder(name, adapter.folder if adapter else None))
        labels = self._model.config.id2label
        self._yes = torch.tensor([label.lower().startswith(_SUPPORTS) for _, label in sorted(labels.items())])
        if len(labels) > 1 and self._yes.sum() != 1:
            raise ModelError(f"cannot tell which of the labels of {name} means support: {', '.join(labels.values())}")

    @torch.inference_mode()
    def score(self, batches: Sequence[Sequence[tuple[Ids, Ids]]]) -> list[float]:
        scores: list[float] = []
        for batch in batches:
            ids, segments = (_padded(rows, self._model.device) for rows in zip(*batch, strict=True))
            more = {"token_type_ids": segments["input_ids"]} if self._takes_segments else {}
            logits = self._model(**ids, **more).logits.float().cpu()
            if len(self._yes) > 1:
                logits = logits[:, self._yes] - logits[:, ~self._yes].logsumexp(dim=1, keepdim=True)
            scores += logits[:, 0].tolist()
        return scores


def _padded(rows: Sequence[Ids], device: torch.device) -> dict[str, torch.Tensor]:
    tensors = [torch.tensor(row, device=device) for row in rows]
    return {
        "input_ids": pad_sequence(tensors, batch_first=True),
        "attention_mask": pad_sequence([torch.ones_like(row) for row in tensors], batch_first=True),
    }
