"""What a second Ray worker gains when model calls wait on a server. Whole processes are timed, start-up included."""

import argparse
import tempfile
from pathlib import Path

from processes import PROSTEP, measure
from report import spread, table
from scripted import TWO_HOPS, scripted_server

from prostep.cli.common import positive
from prostep.storage.writing import write_rows

NOTES = Path(__file__).parent.parent / "examples" / "notes"


def seconds(url: str, address: str, workers: int, count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        questions = Path(folder, "questions.jsonl")
        write_rows(questions, ({"question": f"{TWO_HOPS} ({number})"} for number in range(count)))
        job = "ask", "--questions", questions, "--corpus", NOTES, "--out", Path(folder, "results.jsonl")
        model = "--model", "scripted", "--base-url", url, "--concurrency", 2
        return measure(PROSTEP, *job, *model, "--ray", address, "--workers", workers).seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ray", default="local", help="or the address of a cluster on this machine")
    parser.add_argument("--limit", type=positive, default=128, help="two-hop questions")
    parser.add_argument("--repeats", type=positive, default=2)
    arguments = parser.parse_args()
    with scripted_server() as (url, _):
        runs = [[seconds(url, arguments.ray, n, arguments.limit) for n in (1, 2)] for _ in range(arguments.repeats)]
    cells = *(spread(times, 1) for times in zip(*runs, strict=True)), spread([one / two for one, two in runs])
    table(["one worker, s", "two workers, s", "ratio"], [cells])
