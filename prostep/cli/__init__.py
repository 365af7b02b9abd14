"""The `prostep` command."""

import argparse
from collections.abc import Sequence

from prostep.cli import ask, calibrate, eval, review, serve, show, verify
from prostep.cli.common import run
from prostep.version import __version__


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `prostep` command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="prostep", description="Answer multi-hop questions with verified steps.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (ask, verify, show, eval, review, calibrate, serve):
        module.register(commands)
    return run(parser, argv)
