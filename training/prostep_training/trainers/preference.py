"""DPO for the models that TRL does not take, T5 and cross-encoders, as a loss for transformers' own trainer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from torch.nn.functional import logsigmoid
from transformers import Trainer, TrainingArguments

from prostep.jobs.progress import progress
from prostep_training.data.preference_pairs import Objective, Pair
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.lora import fit, on_one_gpu, trainer_arguments, write_adapter

Row = dict[str, Any]
Batch = dict[str, torch.Tensor]


class PairScorer(Protocol):
    """How one kind of model reads pairs, and how likely it finds each side."""

    def row(self, pair: Pair) -> Row:
        """Return a pair's tokens. Rows are batched by the length of their `input_ids`."""

    def collate(self, rows: Sequence[Row]) -> Batch: ...

    def logprobs(self, network: Any, inputs: Batch) -> torch.Tensor:
        """Return a row for the chosen sides, and one for the rejected."""

    def chosen_tokens(self, inputs: Batch) -> torch.Tensor | int:
        """Return the count over which the chosen sides' own loss is averaged."""


def prefer(
    scorer: PairScorer,
    model: Any,
    pairs: Sequence[Pair],
    aside: Sequence[Pair],
    work: Path,
    config: TrainingConfig,
    objective: Objective,
) -> tuple[Path, dict[str, float]]:
    """Train, with the model as it comes as the reference. Returns the PEFT folder, and the figures on `aside`."""
    settings: dict[str, Any] = {"train_sampling_strategy": "group_by_length", "remove_unused_columns": False}
    arguments = on_one_gpu(TrainingArguments(**trainer_arguments(config, work), **settings))
    model.to(arguments.device)

    def logprobs(network: Any, inputs: Batch) -> torch.Tensor:
        with torch.autocast(model.device.type, torch.bfloat16, enabled=arguments.bf16):
            return scorer.logprobs(network, {name: value.to(model.device) for name, value in inputs.items()})

    @torch.no_grad()
    def scored(rows: Sequence[Row]) -> torch.Tensor:
        batches = [scorer.collate(rows[n : n + config.batch_size]) for n in range(0, len(rows), config.batch_size)]
        model.eval()
        return torch.cat([logprobs(model, batch) for batch in progress(batches, len(batches))], dim=1).cpu()

    def with_reference(rows: Sequence[Row]) -> Batch:
        return {**scorer.collate(rows), "reference": torch.stack([row["reference"] for row in rows], dim=1)}

    class Preferring(Trainer):
        def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
            reference = inputs.pop("reference")
            return dpo_loss(logprobs(model, inputs), reference, scorer.chosen_tokens(inputs), objective)

    training, held_out = (
        sorted(map(scorer.row, some), key=lambda row: len(row["input_ids"])) for some in (pairs, aside)
    )
    references = scored(training) if objective.beta else torch.zeros(2, len(training))
    rows: Any = [row | {"reference": known} for row, known in zip(training, references.T, strict=True)]
    before = scored(held_out) if aside else None
    trainer = Preferring(model=model, args=arguments, train_dataset=rows, data_collator=with_reference)
    trainer.model_accepts_loss_kwargs = False  # the loss is a mean over pairs, and not a sum over tokens
    fit(trainer, work)
    figures = {}
    if before is not None:
        margins = _margins(scored(held_out), before, objective.beta)
        figures = {"margin": round(margins.mean().item(), 4), "accuracy": round((margins > 0).float().mean().item(), 4)}
    return write_adapter(trainer, work), figures


def dpo_loss(logprobs: torch.Tensor, reference: torch.Tensor, tokens: Any, objective: Objective) -> torch.Tensor:
    """Both tensors hold a row for the chosen steps and one for the rejected. `tokens` counts the chosen steps'."""
    preference = -logsigmoid(_margins(logprobs, reference, objective.beta)).mean()
    loss: torch.Tensor = preference - objective.sft_weight * logprobs[0].sum() / tokens
    return loss


def _margins(logprobs: torch.Tensor, reference: torch.Tensor, beta: float) -> torch.Tensor:
    gains = logprobs - reference
    return beta * (gains[0] - gains[1])
