"""The `prostep-train` command."""

import argparse
from collections.abc import Sequence

from prostep.cli.common import run
from prostep_training import label, sample, sft, verifier


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="prostep-train", description="Train adapters for prostep.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (sft, sample, label, verifier):
        module.register(commands)
    return run(parser, argv)
