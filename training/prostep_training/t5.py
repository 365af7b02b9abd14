"""Train a T5 adapter. TRL takes no encoder-decoder model, so DPO is a loss for transformers' own trainer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cross_entropy, logsigmoid
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments
from transformers.activations import NewGELUActivation

from prostep.adapters import WEIGHTS, Adapter
from prostep.cli.common import progress
from prostep.models.loading import load_t5, load_tokenizer
from prostep_training.demonstrations import Example
from prostep_training.lora import fit, save, trainable, trainer_arguments
from prostep_training.outputs import ADAPTER
from prostep_training.preferences import Objective, Pair
from prostep_training.recipe import Recipe

_IGNORED = -100


def train_t5(examples: Sequence[Example], work: Path, recipe: Recipe, start: Adapter | None = None) -> Path:
    """Train, unless that is done already, and return the PEFT folder."""
    if (work / ADAPTER / WEIGHTS).exists():
        return work / ADAPTER
    tokenizer = load_tokenizer(recipe.base)
    rows: Any = [_row(tokenizer, *example) for example in examples]
    trainer = Seq2SeqTrainer(
        model=_model(recipe, start),
        args=Seq2SeqTrainingArguments(**trainer_arguments(recipe, work), train_sampling_strategy="group_by_length"),
        train_dataset=rows,
        data_collator=DataCollatorForSeq2Seq(tokenizer),
    )
    fit(trainer, work)
    return save(trainer, work)


def prefer(
    pairs: Sequence[Pair], aside: Sequence[Pair], work: Path, recipe: Recipe, start: Adapter, objective: Objective
) -> tuple[Path, dict[str, float]]:
    """DPO, with `start` as the reference. Returns the PEFT folder, and the figures on the pairs set aside."""
    tokenizer = load_tokenizer(recipe.base)
    pad = DataCollatorForSeq2Seq(tokenizer)

    def padded(some: Sequence[Pair]) -> Any:
        sides = [(pair.prompt, pair.chosen) for pair in some] + [(pair.prompt, pair.rejected) for pair in some]
        return pad([_row(tokenizer, *side) for side in sides])

    def collate(batch: list[tuple[Pair, torch.Tensor]]) -> dict[str, Any]:
        return {**padded([pair for pair, _ in batch]), "reference": torch.stack([known for _, known in batch], dim=1)}

    @torch.no_grad()
    def scored(some: Sequence[Pair]) -> torch.Tensor:
        batches = [some[n : n + recipe.batch_size] for n in range(0, len(some), recipe.batch_size)]
        model.eval()
        found = [_logprobs(model, padded(batch).to(model.device)) for batch in progress(batches, len(batches))]
        return torch.cat(found, dim=1).cpu()

    class Preferring(Seq2SeqTrainer):
        def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
            reference = inputs.pop("reference")
            tokens = (inputs["labels"] != _IGNORED).chunk(2)[0].sum()
            return dpo_loss(_logprobs(model, inputs), reference, tokens, objective)

    arguments = Seq2SeqTrainingArguments(**trainer_arguments(recipe, work), remove_unused_columns=False)
    model = _model(recipe, start).to(arguments.device)
    rows: Any = list(zip(pairs, scored(pairs).T, strict=True))
    before = scored(aside) if aside else None
    trainer = Preferring(model=model, args=arguments, train_dataset=rows, data_collator=collate)
    trainer.model_accepts_loss_kwargs = False  # the loss is a mean over pairs, and not a sum over tokens
    fit(trainer, work)
    figures = {}
    if before is not None:
        margins = _margins(scored(aside), before, objective.beta)
        figures = {"margin": round(margins.mean().item(), 4), "accuracy": round((margins > 0).float().mean().item(), 4)}
    return save(trainer, work), figures


def dpo_loss(logprobs: torch.Tensor, reference: torch.Tensor, tokens: Any, objective: Objective) -> torch.Tensor:
    """Both tensors hold a row for the chosen steps and one for the rejected. `tokens` counts the chosen steps'."""
    preference = -logsigmoid(_margins(logprobs, reference, objective.beta)).mean()
    loss: torch.Tensor = preference - objective.sft_weight * logprobs[0].sum() / tokens
    return loss


def _margins(logprobs: torch.Tensor, reference: torch.Tensor, beta: float) -> torch.Tensor:
    chosen, rejected = logprobs - reference
    return beta * (chosen - rejected)


def _logprobs(model: Any, inputs: Any) -> torch.Tensor:
    logits = model(**inputs).logits.float().transpose(1, 2)
    logprobs: torch.Tensor = -cross_entropy(logits, inputs["labels"], reduction="none").sum(dim=1)
    return logprobs.view(2, -1)


def _row(tokenizer: Any, source: str, target: str) -> dict[str, list[int]]:
    return dict(tokenizer(source, text_target=target, truncation=True, max_length=512))


def _model(recipe: Recipe, start: Adapter | None) -> Any:
    # Dropout is slow on a CPU, and a run of one or two epochs does not need it.
    base = load_t5(recipe.base, dropout_rate=0.0, attn_implementation="eager")
    for module in base.modules():
        if isinstance(getattr(module, "act", None), NewGELUActivation):
            module.act = torch.nn.GELU(approximate="tanh")  # the same function, in one kernel
    return trainable(base, recipe, start)
