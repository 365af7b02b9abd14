"""`prostep serve` under load, beside `prostep verify` on the same steps. Run it on an idle machine."""

import argparse
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import httpx2
import numpy as np

from benchmarks.harness.report import Table, bootstrap
from benchmarks.timing.processes import PROSTEP
from prostep import Trajectory, cli
from prostep.cli.common import positive
from prostep.formats.trajectories import read_trajectories, trajectory_to_dict
from prostep.storage.rows import read_rows
from prostep.storage.writing import write_rows

CLIENTS = 16
IN_FLIGHT = "prostep_requests_in_hand"


@contextmanager
def serving(warm_up: Trajectory) -> Iterator[tuple[httpx2.Client, subprocess.Popen[str]]]:
    with subprocess.Popen([PROSTEP, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
            with httpx2.Client(base_url=url, timeout=300, limits=httpx2.Limits(max_connections=None)) as client:
                client.post("/v1/verify", json=trajectory_to_dict(warm_up)).raise_for_status()
                yield client, process
        finally:
            process.terminate()


def here(trajectories: list[Trajectory], warm_up: Trajectory) -> tuple[float, list[float | None]]:
    """Return the seconds that `prostep verify` takes once its models are loaded, and its scores."""
    with tempfile.TemporaryDirectory() as folder:
        for number, batch in enumerate([[warm_up], trajectories]):
            source, out = Path(folder, f"in{number}.jsonl"), Path(folder, f"out{number}.jsonl")
            write_rows(source, map(trajectory_to_dict, batch))
            started = time.perf_counter()
            cli.main(["verify", str(source), "--out", str(out)])
        seconds = time.perf_counter() - started
        return seconds, [step["verdict"]["score"] for row in read_rows(out) for step in row.get("steps")]


def served(path: str, requests: list[Trajectory], warm_up: Trajectory) -> tuple[float, list[float | None], np.ndarray]:
    with serving(warm_up) as (client, _), ThreadPoolExecutor(CLIENTS) as pool:
        started = time.perf_counter()
        replies = list(pool.map(lambda item: client.post(path, json=trajectory_to_dict(item)), requests))
        seconds = time.perf_counter() - started
    scores = [verdict["score"] for reply in replies for verdict in reply.raise_for_status().json()["verdicts"]]
    return seconds, scores, np.array([reply.elapsed.total_seconds() for reply in replies])


def percentile(latencies: np.ndarray, rank: int) -> str:
    return bootstrap(lambda sample: np.percentile(latencies[sample], rank), len(latencies))


def throughput(trajectories: list[Trajectory], warm_up: Trajectory, each: str) -> Table:
    local, wanted = here(trajectories, warm_up)
    path, requests = ("/v1/verify/last", each_step(trajectories)) if each == "step" else ("/v1/verify", trajectories)
    seconds, scores, latencies = served(path, requests, warm_up)
    gap = max(abs(one - other) if one != other else 0 for one, other in zip(scores, wanted, strict=True))
    row = {
        "a request holds": f"a {each}",
        "requests": len(requests),
        "steps a second": f"{len(scores) / seconds:.2f}",
        "`prostep verify`": f"{len(wanted) / local:.2f}",
        "ratio": f"{local / seconds:.0%}",
        "median, s": percentile(latencies, 50),
        "95th percentile, s": percentile(latencies, 95),
        "largest gap in score": f"{gap:.4f}",
    }
    return Table("throughput", list(row), [list(row.values())])


def overload(trajectories: list[Trajectory], warm_up: Trajectory, seconds: int) -> Table:
    """Run ten times the clients, which return sooner than Retry-After asks, and then SIGTERM with a full queue."""
    steps, outcomes, stop = each_step(trajectories), list[str](), threading.Event()

    def keep_asking(number: int) -> None:
        for step in islice(cycle(steps), number, None):
            if stop.is_set():
                return
            try:
                reply = client.post("/v1/verify/last", json=trajectory_to_dict(step))
                outcome = f"{reply.status_code}{' with Retry-After' * ('Retry-After' in reply.headers)}"
            except httpx2.TransportError as error:
                outcome = type(error).__name__
            outcomes.append(outcome)
            if outcome != "200":
                stop.wait(2)

    def metric(name: str) -> float:
        lines = client.get("/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(name))

    with serving(warm_up) as (client, process), ThreadPoolExecutor(10 * CLIENTS) as pool:
        pool.map(keep_asking, range(10 * CLIENTS))
        held, megabytes = [], []
        for _ in range(6):
            time.sleep(seconds / 6)
            held.append(metric(IN_FLIGHT))
            megabytes.append(metric("process_resident_memory_bytes") // 2**20)
        stop.set()
        time.sleep(0.5)  # so that no request is on its way to a port that is closing
        at_the_end = metric(IN_FLIGHT)
        process.send_signal(signal.SIGTERM)
        status = process.wait()
    rows = [
        ["requests in flight", f"{min(held):.0f} to {max(held):.0f}"],
        ["resident MB", f"{min(megabytes):,.0f} to {max(megabytes):,.0f}"],
        *([f"answered {outcome}", f"{count:,}"] for outcome, count in Counter(outcomes).most_common()),
        [f"exit status, on SIGTERM with {at_the_end:.0f} in flight", status],
    ]
    return Table("overload", [f"{10 * CLIENTS} clients for {seconds} s", "result"], rows)


def each_step(trajectories: list[Trajectory]) -> list[Trajectory]:
    return [item.first(count + 1) for item in trajectories for count in range(len(item.steps))]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", type=positive, default=32, help="trajectories (%(default)s)")
    parser.add_argument("--each", choices=["trajectory", "step"], default="trajectory", help="what a request holds")
    parser.add_argument("--overload", type=positive, metavar="SECONDS", help="run ten times the clients instead")


def run(options: argparse.Namespace) -> Iterator[Table]:
    *found, last = (item for _, item in read_trajectories(options.data / "steps" / "rollouts.jsonl"))
    if options.overload:
        yield overload(found[: options.limit], last, options.overload)
    else:
        yield throughput(found[: options.limit], last, options.each)
