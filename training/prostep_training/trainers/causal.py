"""Train a decoder-only adapter through TRL. Passages stand only in prompts, so no loss can fall on them."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

from datasets import Dataset
from trl.trainer.dpo_config import DPOConfig
from trl.trainer.dpo_trainer import DPOTrainer
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from prostep.errors import InputError
from prostep.models.adapters import Adapter
from prostep.models.chat.base import MAX_TOKENS
from prostep.models.local.loading import load_causal, load_tokenizer, window_of
from prostep.policies.causal import SAMPLING
from prostep.runtime.patching import patched
from prostep.runtime.tasks import T
from prostep_training.data.demonstrations import Example
from prostep_training.data.preference_pairs import Objective, Pair
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.lora import evaluate, fit, on_one_gpu, save, trainable, trainer_arguments
from prostep_training.trainers.prefix_cache import can_share, share_prompts

WINDOW = 8192
"""The most tokens in one row."""

Tokens = dict[str, list[int]]

scoring_steps_only = patched("trl.trainer.utils._use_triton", lambda _: True, extra="train")
"""A decorator that makes TRL score only a step's tokens. On a CPU it would score the prompt's too, and then mask them.

That module calls `_use_triton` for this choice alone, so no Triton kernel is switched on.
"""


def tokenized(tokenizer: Any, examples: Sequence[Example]) -> list[Tokens]:
    """Return the training rows. Each prompt is tokenized alone, as when served, so no token spans it and the step."""
    return [masked(tokenizer, tokenizer(prompt).input_ids, step) for prompt, step in examples]


def masked(tokenizer: Any, prompt: list[int], reply: str) -> Tokens:
    """Return a row whose loss falls only on the reply and its end-of-sequence token."""
    written = [*tokenizer(reply, add_special_tokens=False).input_ids, tokenizer.eos_token_id]
    return {"input_ids": prompt + written, "completion_mask": [0] * len(prompt) + [1] * len(written)}


def fitting(items: Sequence[T], length: Callable[[T], int], base: str) -> list[T]:
    """Return the items that fit the base's window. TRL would cut a longer row at its end, where the step is."""
    window = min(WINDOW, window_of(base))
    kept = [item for item in items if length(item) <= window]
    if items and not kept:
        raise InputError(f"no step fits the {window} tokens of {base}")
    if len(kept) < len(items):
        print(f"{len(items) - len(kept)} of {len(items)} rows are over {window} tokens, and left out", file=sys.stderr)
    return kept


@scoring_steps_only
def train_sft(rows: Sequence[Tokens], work: Path, config: TrainingConfig, start: Adapter | None = None) -> Path:
    """Fine-tune on tokenized rows, from `start` if given, and return the PEFT folder."""
    trainer = SFTTrainer(
        trainable(load_causal(config.base), config, start),
        on_one_gpu(SFTConfig(**trainer_arguments(config, work, at_once=1), max_length=None, completion_only_loss=True)),
        train_dataset=Dataset.from_list(fitting(rows, lambda row: len(row["input_ids"]), config.base)),
        processing_class=load_tokenizer(config.base),
    )
    fit(trainer, work)
    return save(trainer, work)


@scoring_steps_only
def train_dpo(
    pairs: Sequence[Pair],
    aside: Sequence[Pair],
    work: Path,
    config: TrainingConfig,
    start: Adapter,
    objective: Objective,
) -> tuple[Path, dict[str, float]]:
    """Train by DPO with `start` as the reference, and return the PEFT folder and the figures on `aside`."""
    trainer = dpo_trainer(pairs, aside, work, config, start, objective)
    fit(trainer, work)
    found = evaluate(trainer) if aside else None
    figures = {"margin": found["rewards/margins"], "accuracy": found["rewards/accuracies"]} if found else {}
    return save(trainer, work), figures


def dpo_trainer(
    pairs: Sequence[Pair],
    aside: Sequence[Pair],
    work: Path,
    config: TrainingConfig,
    start: Adapter,
    objective: Objective,
) -> Any:
    """Return TRL's trainer for the pairs that fit the base's window."""
    tokenizer = load_tokenizer(config.base)

    def length(pair: Pair) -> int:
        return max(map(len, tokenizer([pair.prompt + pair.chosen, pair.prompt + pair.rejected]).input_ids)) + 1

    def data(some: Sequence[Pair]) -> Dataset:
        kept = fitting(some, length, config.base)
        return Dataset.from_dict({side: [getattr(pair, side) for pair in kept] for side in Pair.SIDES})

    arguments = DPOConfig(
        **trainer_arguments(config, work, at_once=1),
        max_length=None,
        disable_dropout=False,  # the adapter's own setting holds
        beta=objective.beta,
        loss_type=["sigmoid", "sft"],
        loss_weights=[1.0, objective.sft_weight],
    )
    model = trainable(load_causal(config.base), config, start)
    held_out = data(aside) if aside else None
    return DPOTrainer(
        model, args=on_one_gpu(arguments), train_dataset=data(pairs), eval_dataset=held_out, processing_class=tokenizer
    )


@scoring_steps_only
def train_grpo(
    prompts: Sequence[dict[str, Any]],
    aside: Sequence[dict[str, Any]],
    work: Path,
    config: TrainingConfig,
    start: Adapter,
    reward: Callable[..., list[float | None]],
    *,
    group: int,
    kl: float,
) -> tuple[Path, dict[str, float | None]]:
    """Train by GRPO with one row for each step, and return the PEFT folder and the figures.

    `reward` is given each row's other fields by name. `group` steps are sampled for each prompt, and `kl` weighs the
    penalty for leaving `start`.
    """
    tokenizer = load_tokenizer(config.base)
    tokenizer.padding_side = "left"

    def data(rows: Sequence[dict[str, Any]]) -> Dataset:
        return Dataset.from_list(
            fitting(rows, lambda row: len(tokenizer(row["prompt"]).input_ids) + MAX_TOKENS, config.base)
        )

    rows = data(prompts).shuffle(config.seed)
    config = replace(config, batch_size=min(config.batch_size, group * len(rows)))  # TRL drops a batch that is not full
    arguments: dict[str, Any] = trainer_arguments(config, work, at_once=group) | SAMPLING
    dtype = "bfloat16" if arguments["bf16"] else None  # or every weight is rounded anew for each token drawn
    base = load_causal(config.base, dtype=dtype)
    if not arguments["activation_checkpointing"] and can_share(base):
        share_prompts(base)
        arguments["steps_per_generation"] = 1  # or TRL would mix the rows of several prompts
    grpo = GRPOConfig(
        **arguments,
        num_generations=group,
        max_completion_length=MAX_TOKENS,
        beta=kl,
        shuffle_dataset=False,  # TRL's own order would be another after a resume
        scale_rewards="none",  # or of two bad steps, 0.02 against 0.01 would teach as much as 1 against 0
    )
    trainer = GRPOTrainer(
        trainable(base, config, start),
        reward,
        on_one_gpu(grpo),
        train_dataset=rows,
        eval_dataset=data(aside) if aside else None,
        processing_class=tokenizer,
    )
    figures = {"reward_before": evaluate(trainer)["reward"]} if aside else {}
    fit(trainer, work)
    if aside:
        figures["reward_after"] = evaluate(trainer)["reward"]
    return save(trainer, work), {**figures, "share_of_groups_with_equal_rewards": _flat(trainer.state.log_history)}


def _flat(history: Sequence[dict[str, float]]) -> float | None:
    """Return the share of groups with equal rewards. It is read from the Trainer's log, which outlives a kill."""
    means = {entry["step"]: entry["frac_reward_zero_std"] for entry in history if "frac_reward_zero_std" in entry}
    return round(fmean(means.values(), [end - start for start, end in pairwise([0, *means])]), 4) if means else None
