"""`prostep show`: what the search did, as a page or as a tree in the terminal."""

import argparse
import sys
from pathlib import Path
from typing import Any, get_args

from prostep.cli.common import positive
from prostep.errors import InputError
from prostep.formats.results import read_results
from prostep.reports import page
from prostep.reports.terminal import field, one_line, result_lines
from prostep.results import outline
from prostep.results.html import Entry
from prostep.results.result import Status


def register(commands: Any) -> None:
    """Add the `show` command."""
    parser = commands.add_parser("show", help="show each result's steps, rejected branches and evidence")
    parser.add_argument("results", type=Path, help="from `prostep ask`, or the folder of `prostep eval`")
    parser.add_argument("--out", type=Path, help="write one self-contained HTML page, and print no tree")
    parser.add_argument("--status", choices=get_args(Status), help="only the results with this status")
    parser.add_argument("--limit", type=positive, help="only the first N of them")
    parser.set_defaults(command=show)


def show(arguments: argparse.Namespace) -> None:
    """Print each result as a tree, or write them all as a page."""
    results = [item for item in read_results(arguments.results) if arguments.status in (None, item.status)]
    if not (results := results[: arguments.limit]):
        raise InputError(f"{arguments.results} holds no result with the status {arguments.status}")
    if arguments.out:
        page.check_free(arguments.out)
        page.write_page(arguments.out, arguments.results.resolve().name, [Entry(item) for item in results])
        print(one_line(f"{arguments.out}: {outline.counted(len(results), 'result')}"), file=sys.stderr)
        return
    for result in results:
        print(*result_lines(result), sep="\n", end="\n\n")
    print(field("", "", outline.CAVEAT))
