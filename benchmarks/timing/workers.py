"""What a second Ray worker gains when model calls wait on a server. Whole processes are timed, start-up included."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import paths
from benchmarks.harness.report import Table, spread
from benchmarks.timing.processes import PROSTEP, measure
from benchmarks.timing.scripted import TWO_HOPS, scripted_server
from prostep.cli.common import positive
from prostep.storage.writing import write_rows


def seconds(url: str, address: str, workers: int, count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        questions = Path(folder, "questions.jsonl")
        write_rows(questions, ({"question": f"{TWO_HOPS} ({number})"} for number in range(count)))
        job = "ask", "--questions", questions, "--corpus", paths.EXAMPLE_NOTES, "--out", Path(folder, "results.jsonl")
        model = "--model", "scripted", "--base-url", url, "--concurrency", 2
        return measure(PROSTEP, *job, *model, "--ray", address, "--workers", workers).seconds


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ray", default="local", help="or the address of a cluster on this machine")
    parser.add_argument("--limit", type=positive, default=96, help="two-hop questions (%(default)s)")
    parser.add_argument("--repeats", type=positive, default=2)


def run(options: argparse.Namespace) -> Iterator[Table]:
    with scripted_server() as (url, _):
        runs = [[seconds(url, options.ray, n, options.limit) for n in (1, 2)] for _ in range(options.repeats)]
    cells = *(spread(times, 1) for times in zip(*runs, strict=True)), spread([one / two for one, two in runs])
    header = ["questions", "runs", "one worker, s", "two workers, s", "times as fast"]
    yield Table("speedup", header, [[options.limit, options.repeats, *cells]])
