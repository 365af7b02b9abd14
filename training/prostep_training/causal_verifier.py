"""Train a decoder-only verifier through TRL, on the very prompt that it is served with."""

import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

from prostep.adapters import write_manifest
from prostep.errors import InputError
from prostep.files import digest
from prostep.models.causal import rendered
from prostep.models.exchange import ROOM
from prostep.models.loading import load_causal, load_tokenizer
from prostep.verifiers.base import by_rule
from prostep.verifiers.prompted import STEP_FORMAT, judging_prompt
from prostep_training.labels import Label
from prostep_training.lora import Recipe, finish
from prostep_training.outputs import ADAPTER, workshop

SETTINGS: dict[str, Any] = {"learning_rate": 1e-4, "rank": 16, "batch_size": 2}
MAX_TOKENS = 4096


def train(labels: Sequence[Label], out: Path, recipe: Recipe, limit: int, provenance: dict[str, Any]) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from datasets import Dataset
    from trl.trainer.sft_config import SFTConfig
    from trl.trainer.sft_trainer import SFTTrainer

    tokenizer, model = load_tokenizer(recipe.base), load_causal(recipe.base)
    if not tokenizer.chat_template:
        raise InputError(f"{recipe.base} has no chat template; choose an instruction-tuned base")
    window = min(MAX_TOKENS, model.config.max_position_embeddings)
    fitted = [tokenized(label, tokenizer, window) for label in _balanced(labels, limit, Random(recipe.seed))]
    rows = [row for row, _ in fitted if len(row["input_ids"]) <= window]
    if not rows:
        raise InputError(f"no labelled step fits the {window} tokens of {recipe.base}")
    shortened = sum(cut for _, cut in fitted)
    print(
        f"Training on {len(rows)} steps; {shortened} were shortened, {len(fitted) - len(rows)} too long",
        file=sys.stderr,
    )

    with workshop(out, rows, asdict(recipe)) as work:
        if not (work / ADAPTER).exists():
            config = SFTConfig(**recipe.arguments(work), max_length=None, completion_only_loss=True)
            lora, data = recipe.lora("CAUSAL_LM"), Dataset.from_list(rows)
            finish(SFTTrainer(model, config, train_dataset=data, processing_class=tokenizer, peft_config=lora), work)
        facts = {"examples": len(rows), "hash": digest(rows), **provenance}
        write_manifest(work / ADAPTER, "verifier", STEP_FORMAT, recipe.base, recipe=asdict(recipe), data=facts)


def tokenized(label: Label, tokenizer: Any, window: int) -> tuple[dict[str, list[int]], bool]:
    """A row whose loss falls on the verdict alone, and whether its passages had to be shortened to fit."""
    verdict = tokenizer(written_verdict(label) + tokenizer.eos_token, add_special_tokens=False).input_ids
    room = ROOM
    while True:
        prompt = tokenizer(
            rendered(tokenizer, judging_prompt(label.trajectory, room)), add_special_tokens=False
        ).input_ids
        if len(prompt) + len(verdict) <= window or room < 250:
            return {
                "input_ids": prompt + verdict,
                "completion_mask": [0] * len(prompt) + [1] * len(verdict),
            }, room < ROOM
        room //= 2


def written_verdict(label: Label) -> str:
    failed = set(label.failed)
    grounded = not failed & {"entity", "answer", "overconfidence"}
    logical = label.good or (bool(failed) and not failed & {"search", "reasoning", "answer", "recovery"})
    critique = " ".join(label.critique.split()) or (
        "The step passes every check." if label.good else "The step is flawed."
    )
    return f"Critique: {critique}\nGrounding: {grounded:d}\nLogic: {logical:d}\nCoherence: 1\nLabel: {label.good:d}"


def _balanced(labels: Sequence[Label], limit: int, random: Random) -> list[Label]:
    """As many of either verdict, where there are; a person's labels first, and near misses last."""
    judged = [label for label in labels if not by_rule(label.trajectory)]
    random.shuffle(judged)
    judged.sort(key=lambda label: (label.origin != "person", label.origin == "near_miss"))
    good, bad = ([label for label in judged if label.good == wanted] for wanted in (True, False))
    return [*good[: max(1, limit // 2)], *bad[: max(1, min(limit // 2, 2 * len(good)))]]
