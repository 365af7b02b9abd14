"""Train a T5 adapter, on examples or on pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import extract_model_from_parallel
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments
from transformers.activations import NewGELUActivation

from prostep.models.adapters import WEIGHTS, Adapter
from prostep.models.local.loading import load_t5, load_tokenizer
from prostep_training.data.demonstrations import Example
from prostep_training.data.preference_pairs import Objective, Pair
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.lora import fit, has_bf16, on_one_gpu, trainable, trainer_arguments, write_adapter
from prostep_training.trainers.output_dir import ADAPTER
from prostep_training.trainers.preference import prefer

LOWER_ENCODER = r"encoder\.block\.[0-5]\..*"
"""With the encoder's first six layers frozen no gradient passes through them, which saves a fifth of the arithmetic."""

_IGNORED = -100


def train_t5(examples: Sequence[Example], work: Path, config: TrainingConfig, start: Adapter | None = None) -> Path:
    """Train, unless that is done already, and return the PEFT folder."""
    if (work / ADAPTER / WEIGHTS).exists():
        return work / ADAPTER
    tokenizer = load_tokenizer(config.base)
    rows: Any = [_row(tokenizer, *example) for example in examples]
    trainer = Seq2SeqTrainer(
        model=_model(config, start),
        args=on_one_gpu(
            Seq2SeqTrainingArguments(**trainer_arguments(config, work), train_sampling_strategy="group_by_length")
        ),
        train_dataset=rows,
        data_collator=DataCollatorForSeq2Seq(tokenizer),
    )
    fit(trainer, work)
    return write_adapter(trainer, work)


def train_dpo(
    pairs: Sequence[Pair],
    aside: Sequence[Pair],
    work: Path,
    config: TrainingConfig,
    start: Adapter | None,
    objective: Objective,
) -> tuple[Path, dict[str, float]]:
    """DPO, with `start` as the reference. Returns the PEFT folder, and the figures on the pairs set aside."""
    return prefer(_Steps(load_tokenizer(config.base)), _model(config, start), pairs, aside, work, config, objective)


@dataclass(frozen=True)
class _Steps:
    """Scores each side of a pair by the log-probability of its text."""

    tokenizer: Any

    def row(self, pair: Pair) -> dict[str, Any]:
        chosen, rejected = (_row(self.tokenizer, pair.prompt, step) for step in (pair.chosen, pair.rejected))
        steps = {"chosen": torch.tensor(chosen["labels"]), "rejected": torch.tensor(rejected["labels"])}
        return {"input_ids": chosen["input_ids"], **steps}

    def collate(self, rows: Sequence[dict[str, Any]]) -> dict[str, torch.Tensor]:
        steps = [row[side] for side in ("chosen", "rejected") for row in rows]
        return {
            **self.tokenizer.pad([{"input_ids": row["input_ids"]} for row in rows], return_tensors="pt"),
            "labels": pad_sequence(steps, batch_first=True, padding_value=_IGNORED),
        }

    def logprobs(self, network: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        """Both steps of a pair share one pass of the encoder, which is most of the work."""
        mask, labels = inputs["attention_mask"], inputs["labels"]
        encoder = extract_model_from_parallel(network).get_encoder()
        read = encoder(inputs["input_ids"], mask).last_hidden_state.repeat(2, 1, 1)
        logits = network(encoder_outputs=(read,), attention_mask=mask.repeat(2, 1), labels=labels).logits
        return -cross_entropy(logits.float().transpose(1, 2), labels, reduction="none").sum(dim=1).view(2, -1)

    def chosen_tokens(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        return (inputs["labels"] != _IGNORED).chunk(2)[0].sum()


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
