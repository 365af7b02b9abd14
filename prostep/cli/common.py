"""What every command shares: how it ends, and how it prints text that it did not write."""

import argparse
import re
import sys
from collections.abc import Sequence

from prostep.errors import ProStepError

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def run(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Run the chosen command. A fault that the user can mend ends in one line, not in a traceback."""
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.command(arguments) or 0)
    except (ProStepError, OSError) as error:
        print(f"{parser.prog}: error: {one_line(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def one_line(text: str) -> str:
    """Text for a terminal: on one line, and with escape codes shown, not obeyed."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], " ".join(text.split()))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)
