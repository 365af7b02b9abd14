"""Train a T5 adapter. TRL takes no encoder-decoder model, so DPO is a loss for transformers' own trainer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import cross_entropy, logsigmoid
from torch.nn.utils.rnn import pad_sequence
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments
from transformers.activations import NewGELUActivation

from prostep.jobs.progress import progress
from prostep.models.adapters import WEIGHTS, Adapter
from prostep.models.local.loading import load_t5, load_tokenizer
from prostep_training.data.demonstrations import Example
from prostep_training.data.preference_pairs import Objective, Pair
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.lora import fit, has_bf16, on_one_gpu, save, trainable, trainer_arguments
from prostep_training.trainers.output_dir import ADAPTER

_IGNORED = -100


def train_t5(examples: Sequence[Example], work: Path, config: TrainingConfig, start: Adapter | None = None) -> Path:
    """Train, unless that is done already, and return the PEFT folder."""
    if (work / ADAPTER / WEIGHTS).exists():
        return work / ADAPTER
    tokenizer = load_tokenizer(config.base)
    rows: Any = [_row(tokenizer, *example) for example in examples]
    trainer = Seq2SeqTrainer(
        model=_model(config, start),
        args=on_one_gpu(Seq2SeqTrainingArguments(**_arguments(config, work))),
        train_dataset=rows,
        data_collator=DataCollatorForSeq2Seq(tokenizer),
    )
    fit(trainer, work)
    return save(trainer, work)


def train_dpo(
    pairs: Sequence[Pair],
    aside: Sequence[Pair],
    work: Path,
    config: TrainingConfig,
    start: Adapter,
    objective: Objective,
) -> tuple[Path, dict[str, float]]:
    """DPO, with `start` as the reference. Returns the PEFT folder, and the figures on the pairs set aside."""
    tokenizer = load_tokenizer(config.base)
    arguments = on_one_gpu(Seq2SeqTrainingArguments(**_arguments(config, work), remove_unused_columns=False))
    model = _model(config, start).to(arguments.device)

    def collate(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
        steps = [row[side] for side in ("chosen", "rejected") for row in rows]
        return {
            **tokenizer.pad([{"input_ids": row["input_ids"]} for row in rows], return_tensors="pt").to(model.device),
            "labels": pad_sequence(steps, batch_first=True, padding_value=_IGNORED).to(model.device),
        }

    def logprobs(network: Any, inputs: dict[str, Any]) -> torch.Tensor:
        """Both steps of a pair share one pass of the encoder, which is most of the work."""
        with torch.autocast(model.device.type, torch.bfloat16, enabled=arguments.bf16):
            mask, labels = inputs["attention_mask"], inputs["labels"]
            read = model.get_encoder()(inputs["input_ids"], mask).last_hidden_state.repeat(2, 1, 1)
            logits = network(encoder_outputs=(read,), attention_mask=mask.repeat(2, 1), labels=labels).logits
        return -cross_entropy(logits.float().transpose(1, 2), labels, reduction="none").sum(dim=1).view(2, -1)

    @torch.no_grad()
    def scored(rows: Sequence[dict[str, Any]]) -> torch.Tensor:
        batches = [rows[n : n + config.batch_size] for n in range(0, len(rows), config.batch_size)]
        model.eval()
        return torch.cat([logprobs(model, collate(batch)) for batch in progress(batches, len(batches))], dim=1).cpu()

    def with_reference(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
        return {**collate(rows), "reference": torch.stack([row["reference"] for row in rows], dim=1)}

    class Preferring(Seq2SeqTrainer):
        def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
            tokens = (inputs["labels"] != _IGNORED).chunk(2)[0].sum()
            return dpo_loss(logprobs(model, inputs), inputs["reference"], tokens, objective)

    training, held_out = _pair_rows(tokenizer, pairs), _pair_rows(tokenizer, aside)
    rows: Any = [row | {"reference": known} for row, known in zip(training, scored(training).T, strict=True)]
    before = scored(held_out) if aside else None
    trainer = Preferring(model=model, args=arguments, train_dataset=rows, data_collator=with_reference)
    trainer.model_accepts_loss_kwargs = False  # the loss is a mean over pairs, and not a sum over tokens
    fit(trainer, work)
    figures = {}
    if before is not None:
        margins = _margins(scored(held_out), before, objective.beta)
        figures = {"margin": round(margins.mean().item(), 4), "accuracy": round((margins > 0).float().mean().item(), 4)}
    return save(trainer, work), figures


def dpo_loss(logprobs: torch.Tensor, reference: torch.Tensor, tokens: Any, objective: Objective) -> torch.Tensor:
    """Both tensors hold a row for the chosen steps and one for the rejected. `tokens` counts the chosen steps'."""
    preference = -logsigmoid(_margins(logprobs, reference, objective.beta)).mean()
    loss: torch.Tensor = preference - objective.sft_weight * logprobs[0].sum() / tokens
    return loss


def _margins(logprobs: torch.Tensor, reference: torch.Tensor, beta: float) -> torch.Tensor:
    gains = logprobs - reference
    return beta * (gains[0] - gains[1])


def _arguments(config: TrainingConfig, work: Path) -> dict[str, Any]:
    return {**trainer_arguments(config, work), "train_sampling_strategy": "group_by_length"}


def _pair_rows(tokenizer: Any, pairs: Sequence[Pair]) -> list[dict[str, Any]]:
    """Shortest first, so that a batch needs little padding."""
    rows: list[dict[str, Any]] = []
    for pair in pairs:
        chosen, rejected = (_row(tokenizer, pair.prompt, step) for step in (pair.chosen, pair.rejected))
        steps = {"chosen": torch.tensor(chosen["labels"]), "rejected": torch.tensor(rejected["labels"])}
        rows.append({"input_ids": chosen["input_ids"], **steps})
    return sorted(rows, key=lambda row: len(row["input_ids"]))


def _row(tokenizer: Any, source: str, target: str) -> dict[str, list[int]]:
    return dict(tokenizer(source, text_target=target, truncation=True, max_length=512))


def _model(config: TrainingConfig, start: Adapter | None) -> Any:
    # Dropout is slow on a CPU, and a run of one or two epochs does not need it.
    base = load_t5(config.base, dropout_rate=0.0, attn_implementation="eager")
    for module in base.modules():
        if isinstance(getattr(module, "act", None), NewGELUActivation):
            module.act = torch.nn.GELU(approximate="tanh")  # the same function, in one kernel
    model = trainable(base, config, start)
    if has_bf16():  # autocast would convert the frozen weights anew at every step
        for weight in (weight for weight in model.parameters() if not weight.requires_grad):
            weight.data = weight.data.bfloat16()
    return model
