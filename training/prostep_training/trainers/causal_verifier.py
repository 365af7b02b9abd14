"""Train a decoder-only verifier through TRL, on the very prompt that it is served with."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

from prostep.evidence.prompt_text import CONTEXT_CHARS
from prostep.formats.labels import LabelledStep
from prostep.models.adapters import write_manifest
from prostep.models.local.causal import rendered
from prostep.models.local.loading import load_tokenizer, window_of
from prostep.storage.cache import digest
from prostep.verifiers.chat import STEP_FORMAT, judging_prompt
from prostep.verifiers.rules import by_rule
from prostep_training.trainers.causal import Tokens, masked, train_sft
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.output_dir import staging_dir

SETTINGS: dict[str, Any] = {"learning_rate": 1e-4, "rank": 16, "batch_size": 2}
MAX_TOKENS = 4096


def train(
    labels: Sequence[LabelledStep], out: Path, config: TrainingConfig, limit: int, provenance: dict[str, Any]
) -> None:
    """Train a verifier on at most `limit` of the labels, and write its adapter to `out`."""
    tokenizer, window = load_tokenizer(config.base), min(MAX_TOKENS, window_of(config.base))
    fitted = [tokenized(label, tokenizer, window) for label in _balanced(labels, limit, Random(config.seed))]
    rows = [row for row, _ in fitted]
    print(f"Training on {len(rows)} steps; {sum(cut for _, cut in fitted)} were shortened", file=sys.stderr)
    with staging_dir(out, rows, asdict(config)) as work:
        folder = train_sft(rows, work, config)
        facts = {"examples": len(rows), "hash": digest(rows), **provenance}
        write_manifest(folder, "verifier", STEP_FORMAT, config.base, recipe=asdict(config), data=facts)


def tokenized(label: LabelledStep, tokenizer: Any, window: int) -> tuple[Tokens, bool]:
    """Return a row whose loss falls on the verdict alone, and whether its passages were shortened to fit."""
    room = CONTEXT_CHARS
    while True:
        prompt = rendered(tokenizer, judging_prompt(label.trajectory, room))
        row = masked(tokenizer, tokenizer(prompt, add_special_tokens=False).input_ids, written_verdict(label))
        if len(row["input_ids"]) <= window or room < 250:
            return row, room < CONTEXT_CHARS
        room //= 2


def written_verdict(label: LabelledStep) -> str:
    """Return the reply that the verifier should learn to write for a label."""
    failed = set(label.failed)
    grounded = not failed & {"entity", "answer", "overconfidence"}
    logical = label.good or (bool(failed) and not failed & {"search", "reasoning", "answer", "recovery"})
    critique = " ".join(label.critique.split()) or (
        "The step passes every check." if label.good else "The step is flawed."
    )
    return f"Critique: {critique}\nGrounding: {grounded:d}\nLogic: {logical:d}\nCoherence: 1\nLabel: {label.good:d}"


def _balanced(labels: Sequence[LabelledStep], limit: int, random: Random) -> list[LabelledStep]:
    """Return about as many good labels as bad ones, a person's first and near misses last."""
    judged = [label for label in labels if not by_rule(label.trajectory)]
    random.shuffle(judged)
    judged.sort(key=lambda label: (label.origin != "person", label.origin == "near_miss"))
    good, bad = ([label for label in judged if label.good == wanted] for wanted in (True, False))
    return [*good[: max(1, limit // 2)], *bad[: max(1, min(limit // 2, 2 * len(good)))]]
