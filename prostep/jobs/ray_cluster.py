"""Run a job on Ray actors. Only the command writes, so a part that Ray runs again is still written once."""

import logging
import math
import os
import socket
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from prostep.errors import InputError, ProStepError, UnreachableError, needs_extra
from prostep.jobs.work import Work
from prostep.runtime.patching import patched
from prostep.storage.cache import digest

_LOG = logging.getLogger("prostep")
_RESTARTS = 5
"""The most restarts of one worker. An item that kills every process that takes it must not be tried for ever."""
_SHARED = ("OPENAI_API_KEY", "OPENAI_BASE_URL", "PROSTEP_API_KEY", "PROSTEP_RUNTIME")


@dataclass
class _Report:
    """What a worker sends back for one part of the items."""

    host: str
    settings: Any = None
    rows: list[tuple[int, dict[str, Any]]] = field(default_factory=list)
    error: Exception | None = None
    """What stopped the part. It is returned, not raised, so that the rows finished before it are kept."""


class Worker:
    """A Ray actor that loads the job's models once, and then computes the rows of each part that it is sent."""

    def __init__(self, prepare: Callable[[], Work], folder: Path, environment: Mapping[str, str]) -> None:
        with suppress(OSError):  # a node need not have the folder, unless a flag names a path in it
            os.chdir(folder)
        os.environ.update(environment)
        self._prepare = prepare
        self._work: Work | None = None

    def run(self, items: Sequence[Any]) -> _Report:
        report = _Report(socket.gethostname())
        try:
            self._work = self._work or self._prepare()
            report.settings = self._work.settings
            for row in self._work.rows(items):
                report.rows.append(row)
        except (ProStepError, OSError) as error:
            report.error = error if self._work else ProStepError(f"the worker on {report.host} cannot start: {error}")
        return report


class _WorkerPool:
    """Hands parts to workers. Each is first sent an empty part, so that only one that is ready gets any items."""

    def __init__(self, ray: Any, workers: Sequence[Any], width: int) -> None:
        self._ray, self._width = ray, width
        self._busy = {worker.run.remote([]): (worker, range(0)) for worker in workers}

    def start(self) -> Work:
        """Wait for the first worker to be ready, and return the job with that worker's settings."""
        first = self._report(self._next_done())
        if first.error:
            raise first.error
        return Work(first.settings, partial(self._rows, digest(first.settings)))

    def dismiss(self) -> None:
        """Kill the busy workers. Left to itself, Ray would try to redo their tasks as it shuts down, and complain."""
        for worker, _ in self._busy.values():
            self._ray.kill(worker)
        self._ray.wait(list(self._busy), num_returns=len(self._busy), timeout=10)

    def _rows(self, settings: str, items: Sequence[Any]) -> Iterator[tuple[int, dict[str, Any]]]:
        size = min(self._width, math.ceil(len(items) / len(self._busy))) or 1
        parts = deque(range(len(items))[start : start + size] for start in range(0, len(items), size))
        error = None
        while (parts and not error) or any(part for _, part in self._busy.values()):
            report = self._report(done := self._next_done())
            worker, part = self._busy.pop(done)
            if report.settings is None or digest(report.settings) == settings:
                yield from ((part[number], row) for number, row in report.rows)
            else:
                report.error = InputError(f"the worker on {report.host} has other models or another corpus")
            error = error or report.error
            if parts and not error:
                part = parts.popleft()
                self._busy[worker.run.remote(items[part.start : part.stop])] = worker, part
            else:
                self._ray.kill(worker)  # one that lost its node may be waiting for this CPU
        if error:
            raise error

    def _next_done(self) -> Any:
        return self._ray.wait(list(self._busy))[0][0]

    def _report(self, done: Any) -> _Report:
        try:
            report: _Report = self._ray.get(done)
        except self._ray.exceptions.RayActorError as error:
            return _Report("", error=ProStepError(f"Ray gave up on a worker; the rows so far are kept. {error}"))
        return report


@contextmanager
def on_ray(prepare: Callable[[], Work], address: str, count: int | None, gpus: float, width: int) -> Iterator[Work]:
    """Yield a job whose rows are computed on Ray, and shut Ray down afterwards.

    Args:
        prepare: Loads the job's models. It runs once in each worker.
        address: A cluster's address, or `local` to start one.
        count: The number of workers. None is one for each node, and at least two.
        gpus: The share of a GPU for each worker. A worker that reserves none sees none.
        width: The most items that a worker has in flight.
    """
    ray = _start() if address == "local" else _join(address)
    with ExitStack() as ending:
        ending.callback(ray.shutdown)
        count = count or max(2, sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes()))
        actor = ray.remote(
            num_cpus=1, num_gpus=gpus, scheduling_strategy="SPREAD", max_restarts=_RESTARTS, max_task_retries=-1
        )(Worker)
        environment = {name: os.environ[name] for name in _SHARED if name in os.environ}
        if not gpus:  # Ray would leave every GPU visible, and all of a node's workers would load onto the first
            environment["CUDA_VISIBLE_DEVICES"] = ""
            if ray.cluster_resources().get("GPU"):
                _LOG.warning("The cluster has GPUs, but local models will run on its CPUs; --worker-gpus changes that.")
        pool = _WorkerPool(ray, [actor.remote(prepare, Path.cwd(), environment) for _ in range(count)], width)
        ending.callback(pool.dismiss)
        yield pool.start()


def _start() -> Any:
    """Start a local Ray that listens only on loopback and calls no other host, and return the `ray` module."""
    # Whatever its name says, the first is what keeps Ray from trading 127.0.0.1 for the machine's outer address.
    os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
    with needs_extra("ray"):
        import ray
    # Even with the dashboard and usage statistics off, that server would probe the clouds' metadata addresses.
    with patched("ray._private.node.Node.start_api_server", lambda *args, **kwargs: None, extra="ray"):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR)
    return ray


def _join(address: str) -> Any:
    """Connect to a running cluster, and return the `ray` module."""
    with needs_extra("ray"):
        import ray
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise UnreachableError(f"cannot join the Ray cluster at {address}: {error}") from error
    return ray
