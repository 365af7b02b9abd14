"""Train the reranker with which a T5 policy chooses a passage.

As a policy it is a softmax over the passages' scores, so a pair of passages is a step pair like any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from prostep.models.adapters import Adapter
from prostep.models.local.loading import load_cross_encoder, load_tokenizer
from prostep.models.local.registry import RANKER_TOKENS
from prostep_training.data.preference_pairs import Objective, Pair
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.lora import trainable
from prostep_training.trainers.preference import Batch, Row, prefer


def train_dpo(
    pairs: Sequence[Pair],
    aside: Sequence[Pair],
    work: Path,
    config: TrainingConfig,
    start: Adapter | None,
    objective: Objective,
) -> tuple[Path, dict[str, float]]:
    """DPO on pairs of a query and two passages. Returns the PEFT folder, and the figures on the pairs set aside."""
    base = load_cross_encoder(config.base, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    scorer = _Passages(load_tokenizer(config.base))
    return prefer(scorer, trainable(base, config, start), pairs, aside, work, config, objective)


@dataclass(frozen=True)
class _Passages:
    """Scores each side of a pair by its share of the softmax over the two."""

    tokenizer: Any

    def row(self, pair: Pair) -> Row:
        chosen, rejected = (
            dict(self.tokenizer(pair.prompt, text, truncation=True, max_length=RANKER_TOKENS))
            for text in (pair.chosen, pair.rejected)
        )
        return {"input_ids": max(chosen["input_ids"], rejected["input_ids"], key=len), "sides": (chosen, rejected)}

    def collate(self, rows: Sequence[Row]) -> Batch:
        return dict(self.tokenizer.pad([row["sides"][side] for side in (0, 1) for row in rows], return_tensors="pt"))

    def logprobs(self, network: Any, inputs: Batch) -> torch.Tensor:
        scores: torch.Tensor = network(**inputs).logits.float()
        return scores.view(2, -1).log_softmax(dim=0)

    def chosen_tokens(self, inputs: Batch) -> int:
        return len(inputs["input_ids"]) // 2
