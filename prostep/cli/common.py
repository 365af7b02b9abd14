"""What every command shares: how it ends, and how it reports an error."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence

from prostep.errors import ProStepError
from prostep.reports.terminal import one_line


def run(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Run the chosen command, and return its exit status. An error that a user can fix is one line, not a traceback."""
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe has no form for 東京, and the answer must not be lost
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler = logging.getLogger("prostep"), logging.StreamHandler()
    handler.setFormatter(_OneLine())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        return int(arguments.command(arguments) or 0)
    except BrokenPipeError:  # `head` has read enough, and the last flush must not complain either
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ProStepError, OSError) as error:
        print(f"{parser.prog}: error: {one_line(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return one_line(record.getMessage())


def positive(text: str) -> int:
    """Parse a flag's value as a whole number from 1 up."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)
