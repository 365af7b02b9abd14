"""The `prostep-train` command."""

import argparse
from collections.abc import Sequence

from prostep.cli import common
from prostep_training.commands import merge, rollouts, run


def main(argv: Sequence[str] | None = None) -> int:
    """Run `prostep-train`, and return its exit status."""
    parser = argparse.ArgumentParser(prog="prostep-train", description="Train adapters for prostep.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (run, *run.STAGES, rollouts, merge):
        module.register(commands)
    return common.run(parser, argv)
