"""`prostep-train dpo`: train a policy to prefer the chosen step of each pair."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prostep.cli import options
from prostep.cli.common import positive
from prostep.engine.factory import find_policy
from prostep.errors import InputError, needs_extra
from prostep.policies.causal import TextForm
from prostep.storage.cache import digest
from prostep_training.commands.options import add_parts, add_training_flags, amount
from prostep_training.data.preference_pairs import Objective, read_pairs
from prostep_training.data.splits import set_aside
from prostep_training.trainers.config import TrainingConfig
from prostep_training.trainers.manifest import write_policy_manifest
from prostep_training.trainers.output_dir import check_free, staging_dir

_T5: dict[str, Any] = {"learning_rate": 1e-4, "batch_size": 8}
_CAUSAL: dict[str, Any] = {"learning_rate": 2e-5, "rank": 16}


def register(commands: Any) -> None:
    """Add the `dpo` command and its flags."""
    parser = commands.add_parser("dpo", help="train a policy on step pairs")
    parser.add_argument("pairs", type=Path, nargs="+", help="from `pairs`, or any file in TRL's preference format")
    options.add_adapter(parser, "policy")
    add_training_flags(parser)
    add_parts(parser)
    parser.add_argument("--beta", type=amount, default=Objective.beta, help="default: %(default)s")
    parser.add_argument("--sft-weight", type=amount, default=Objective.sft_weight, help="of the chosen step's own loss")
    parser.add_argument("--limit", type=positive, help="use only the first N pairs")
    parser.set_defaults(command=train)


def train(arguments: argparse.Namespace) -> None:
    """Train the policy by DPO, and write its adapter to `--out`."""
    check_free(arguments.out)
    start = find_policy(arguments.policy or "cpu")
    found = [pair for path in arguments.pairs for pair in read_pairs(path, start)]
    if not (found := [pair for pair in found if pair.part in arguments.parts][: arguments.limit]):
        raise InputError(f"no pair is for the {' or the '.join(arguments.parts)}")
    pairs, aside = set_aside(found, lambda pair: pair.group)
    with needs_extra("train"):
        from prostep_training.trainers import causal, t5_policy

    print(f"Training on {len(pairs)} pairs, with {len(aside)} set aside", file=sys.stderr)
    config = TrainingConfig.from_flags(arguments, start.base, **(_CAUSAL if start.is_causal else _T5))
    objective = Objective(arguments.beta, arguments.sft_weight)
    data = {"pairs": len(pairs), "hash": digest([vars(pair) for pair in found])}
    with staging_dir(arguments.out, data, asdict(config), vars(objective), start.version) as work:
        prefer = causal.train_dpo if start.is_causal else t5_policy.train_dpo
        folder, figures = prefer(pairs, aside, work, config, start, objective)
        scores = {"held_out_pairs": len(aside), **figures}
        form = TextForm.of(start) if start.is_causal else None
        write_policy_manifest(folder, "dpo", config, start, form, objective=vars(objective), data=data, scores=scores)
    print(arguments.out)
