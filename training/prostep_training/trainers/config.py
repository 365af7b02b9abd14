"""The settings with which one adapter is trained."""

import argparse
from dataclasses import dataclass
from typing import Any

from prostep.models.adapters import BASE

_FLAGS = ("epochs", "learning_rate", "batch_size", "rank", "dropout", "seed")


@dataclass(frozen=True)
class TrainingConfig:
    """The base model and the hyperparameters. A manifest stores them as `recipe`."""

    base: str = BASE
    epochs: float = 1.0
    learning_rate: float = 1e-3
    batch_size: int = 16
    """Examples for one update, over all processes."""
    rank: int = 8  # on every linear layer of flan-t5-base, that is 7 MB of float16 weights
    dropout: float = 0.0
    seed: int = 0
    save_steps: int = 50
    frozen: str | None = None
    """A pattern for the modules that get no LoRA weights."""

    @classmethod
    def from_flags(cls, arguments: argparse.Namespace, base: str, **defaults: Any) -> "TrainingConfig":
        """Return the settings of a command, where a flag that was given wins over `defaults`."""
        given = {name: value for name in _FLAGS if (value := getattr(arguments, name)) is not None}
        return cls(base, **defaults | given)
