"""The `prostep-train` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from prostep.adapters import BASE
from prostep.cli.common import positive, run
from prostep.errors import needs_extra
from prostep.policies.plan import STEP_FORMAT
from prostep_training import sample
from prostep_training.demonstrations import read_demonstrations


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="prostep-train", description="Train adapters for prostep.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    sft = commands.add_parser("sft", help="train a policy on demonstrations")
    sft.add_argument("demonstrations", type=Path, nargs="+", help="JSON Lines files of questions and their hops")
    sft.add_argument("--out", type=Path, required=True, help="the folder for the adapter")
    sft.add_argument("--base", default=BASE, help="a T5 model (default: %(default)s)")
    sft.add_argument("--epochs", type=positive, default=1)
    sft.add_argument("--limit", type=positive, help="use only the first N demonstrations")
    sft.add_argument("--seed", type=int, default=0)
    sft.set_defaults(command=_sft)
    for module in (sample,):
        module.register(commands)
    return run(parser, argv)


def _sft(arguments: argparse.Namespace) -> None:
    found = [item for path in arguments.demonstrations for item in read_demonstrations(path)][: arguments.limit]
    examples = list(dict.fromkeys(example for item in found for example in item.examples()))
    with needs_extra("train"):
        from prostep_training.lora import Recipe, train_adapter

    print(f"{len(found)} demonstrations, {len(examples)} steps", file=sys.stderr)
    recipe = Recipe(base=arguments.base, epochs=arguments.epochs, seed=arguments.seed)
    train_adapter(examples, arguments.out, "policy", STEP_FORMAT, recipe)
    print(arguments.out)
