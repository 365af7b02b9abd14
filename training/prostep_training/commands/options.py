"""The flags that every trainer shares."""

import argparse
import math
from pathlib import Path

from prostep.cli.common import positive
from prostep_training.data.preference_pairs import PARTS, PolicyPart


def add_training_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--out` and the flags that `TrainingConfig.from_flags` reads."""
    parser.add_argument("--out", type=Path, required=True, help="the folder for the adapter; a stopped run resumes")
    parser.add_argument("--epochs", type=positive, default=1)
    parser.add_argument("--learning-rate", type=amount, help="default: by the kind of base")
    parser.add_argument("--batch-size", type=positive, help="examples for one update")
    parser.add_argument("--rank", type=positive, help="of a new adapter; its alpha is twice this")
    parser.add_argument("--dropout", type=fraction, help="of a new adapter")
    parser.add_argument("--seed", type=int, default=0)


def add_parts(parser: argparse.ArgumentParser) -> None:
    """Add `--parts`."""
    names = ",".join(PARTS)
    parser.add_argument("--parts", type=_parts, default=PARTS, help=f"of a T5 policy, to train (default: {names})")


def _parts(text: str) -> tuple[PolicyPart, ...]:
    given = [name.strip() for name in text.split(",")]
    if not set(given) <= set(PARTS):
        raise argparse.ArgumentTypeError(f"must be some of {','.join(PARTS)}, not {text}")
    return tuple(part for part in PARTS if part in given)


def amount(text: str) -> float:
    """Parse a flag's value as a finite number from 0 up."""
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number from 0 up, not {text}")
    return float(text)


def fraction(text: str) -> float:
    """Parse a flag's value as a number from 0 up to, but not including, 1."""
    if not 0 <= float(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 0 and under 1, not {text}")
    return float(text)
