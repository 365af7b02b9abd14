"""`prostep show`: what the search did, as a page or as a tree in the terminal."""

import argparse
import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from prostep.audit import outline, page
from prostep.cli.common import one_line, positive
from prostep.errors import InputError
from prostep.records import read_results
from prostep.results import Result, Status
from prostep.steps import Step

_MARKS = {"good": "✓", "bad": "✗", "unknown": "?"}


def register(commands: Any) -> None:
    parser = commands.add_parser("show", help="show each result's steps, rejected branches and evidence")
    parser.add_argument("results", type=Path, help="from `prostep ask`, or the folder of `prostep eval`")
    parser.add_argument("--out", type=Path, help="write one self-contained HTML page, and print no tree")
    parser.add_argument("--status", choices=get_args(Status), help="only the results with this status")
    parser.add_argument("--limit", type=positive, help="only the first N of them")
    parser.set_defaults(command=show)


def show(arguments: argparse.Namespace) -> None:
    results = [item for item in read_results(arguments.results) if arguments.status in (None, item.status)]
    if not (results := results[: arguments.limit]):
        raise InputError(f"{arguments.results} holds no result with the status {arguments.status}")
    if arguments.out:
        page.check_free(arguments.out)
        page.write_page(arguments.out, arguments.results.resolve().name, [page.Entry(item) for item in results])
        print(one_line(f"{arguments.out}: {outline.counted(len(results), 'result')}"), file=sys.stderr)
        return
    for result in results:
        print(*_tree(result), sep="\n", end="\n\n")
    print(field("", "", outline.CAVEAT))


def field(margin: str, name: str, text: str) -> str:
    """A named text, made safe for a terminal. It is wrapped to fit one, but stays a line for `grep`."""
    head = f"{margin}{name:<8} " if name else margin
    if not sys.stdout.isatty():
        return head + one_line(text)
    width = max(shutil.get_terminal_size().columns, len(head) + 20)
    return textwrap.fill(one_line(text), width, initial_indent=head, subsequent_indent=margin.ljust(len(head)))


def action_lines(margin: str, step: Step) -> Iterator[str]:
    yield from (field(margin, "think", line) for line in step.thought.splitlines() if line.strip())
    yield from (field(margin, name, text) for name, text in outline.action(step))


def _tree(result: Result) -> Iterator[str]:
    titles = outline.titles(result)
    yield field("", "", result.question)
    for fork in outline.forks(result):
        for depth, step in fork.others:
            margin = "│  " * (depth + 1)
            yield from _step(f"{margin[:-3]}│  ├─ ", f"{margin}│    ", step, titles)
        if fork.taken:
            yield from _step("├─ ", "│    ", fork.taken, titles)
    yield f"└─ {outline.status_text(result)}"
    yield field("     ", "notice" if result.answer is None else "answer", result.text)
    if result.draft is not None:
        yield field("     ", "draft", result.draft)
    yield from (field("     ", "warning", warning) for warning in result.warnings)
    yield field("     ", "cost", outline.cost_text(result.cost))


def _step(head: str, margin: str, step: Step, titles: Mapping[str, str]) -> Iterator[str]:
    mark = "?" if step.label == "bad" and not step.refuted else _MARKS.get(step.label or "", "·")
    yield f"{head}{mark} {one_line(step.id)} {outline.verdict_text(step)}"
    yield from action_lines(margin, step)
    if step.verdict and step.label != "good":
        yield field(margin, "reason", step.verdict.reason)
    for item in step.verdict.evidence if step.verdict else ():
        yield field(margin, "claim", item.claim)
        yield field(margin, "quote", f"{item.quote} ({titles.get(item.passage_id, item.passage_id)})")
