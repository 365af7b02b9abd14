"""`prostep-train sft`: train the CPU policy's planner on demonstrations."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prostep.adapters import BASE, write_manifest
from prostep.cli.common import positive
from prostep.errors import InputError, needs_extra
from prostep.files import digest
from prostep.policies.plan import STEP_FORMAT
from prostep_training.demonstrations import read_demonstrations
from prostep_training.outputs import check_free, workshop


def register(commands: Any) -> None:
    parser = commands.add_parser("sft", help="train a policy on demonstrations")
    parser.add_argument("demonstrations", type=Path, nargs="+", help="JSON Lines files of questions and their hops")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the adapter")
    parser.add_argument("--base", default=BASE, help="a T5 model (default: %(default)s)")
    parser.add_argument("--epochs", type=positive, default=1)
    parser.add_argument("--limit", type=positive, help="use only the first N demonstrations")
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(command=train)


def train(arguments: argparse.Namespace) -> None:
    check_free(arguments.out)
    found = [item for path in arguments.demonstrations for item in read_demonstrations(path)][: arguments.limit]
    examples = list(dict.fromkeys(example for item in found for example in item.examples()))
    if not examples:
        raise InputError(f"{arguments.demonstrations[0]} holds no demonstrations")
    with needs_extra("train"):
        from prostep_training.lora import Recipe, train_t5

    print(f"{len(found)} demonstrations, {len(examples)} steps", file=sys.stderr)
    recipe = Recipe(base=arguments.base, epochs=arguments.epochs, seed=arguments.seed)
    with workshop(arguments.out, examples, asdict(recipe)) as work:
        folder = train_t5(examples, work, recipe)
        data = {"examples": len(examples), "hash": digest(examples)}
        write_manifest(folder, "policy", STEP_FORMAT, recipe.base, recipe=asdict(recipe), data=data)
    print(arguments.out)
