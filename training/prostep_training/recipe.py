"""How one adapter is trained, and the flags that every trainer shares."""

import argparse
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prostep.adapters import BASE
from prostep.cli.common import positive

_FLAGS = ("epochs", "learning_rate", "batch_size", "rank", "dropout", "seed")


@dataclass(frozen=True)
class Recipe:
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
    def from_flags(cls, arguments: argparse.Namespace, base: str, **defaults: Any) -> "Recipe":
        given = {name: value for name in _FLAGS if (value := getattr(arguments, name)) is not None}
        return cls(base, **defaults | given)


def add_recipe(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, help="the folder for the adapter; a stopped run resumes")
    parser.add_argument("--epochs", type=positive, default=1)
    parser.add_argument("--learning-rate", type=amount, help="default: by the kind of base")
    parser.add_argument("--batch-size", type=positive, help="examples for one update")
    parser.add_argument("--rank", type=positive, help="of a new adapter; its alpha is twice this")
    parser.add_argument("--dropout", type=fraction, help="of a new adapter")
    parser.add_argument("--seed", type=int, default=0)


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number from 0 up, not {text}")
    return float(text)


def fraction(text: str) -> float:
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 0 and under 1, not {text}")
    return float(text)
