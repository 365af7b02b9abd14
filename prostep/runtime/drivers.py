"""The drivers, which do all of a task's I/O: one on threads, for one job or many, and one on an event loop."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from prostep.runtime.batching import in_next_batch, run_batch
from prostep.runtime.meter import Meter
from prostep.runtime.tasks import BatchWorker, Call, OutOfBudget, Service, Task, fill, off_loop, start_thread


@dataclass(eq=False)
class Job:
    """A task, its meter, and the caller's context for its calls. Once `done`, it has a `result` or an `error`."""

    task: Task[Any]
    meter: Meter
    context: Any = None
    done: bool = False
    result: Any = None
    error: Exception | None = None
    calls: list[Call] = field(default_factory=list)

    def advance(self, outcomes: Any) -> None:
        """Send the task its calls' outcomes, and record its next calls, its result or its error."""
        try:
            self.calls = self.task.send(outcomes)
        except StopIteration as finished:
            self.done, self.result, self.calls = True, finished.value, []
        except Exception as error:
            self.done, self.error, self.calls = True, error, []

    def outcome(self) -> Any:
        """Return a finished job's result, or raise its error."""
        if self.error:
            raise self.error
        return self.result


def drive(jobs: Iterable[Job], width: int = 1) -> Generator[Job, None, None]:
    """Run up to `width` jobs at a time, and yield a job whenever it has moved on. Closing this stops all calls.

    Calls to services wait on threads, so a slow one holds up only its own job. Calls to a local model are collected
    from all jobs and run as one batch.
    """
    queue = iter(jobs)
    active: dict[Job, list[Future[Any]]] = {}
    try:
        while True:
            # Listed before the rounds are looked at, so that a call which ends in between still ends the wait.
            pending = [future for futures in active.values() for future in futures if not future.done()]
            moved = dict.fromkeys(islice(queue, width - len(active))) | _finished_rounds(active)
            for job, outcomes in moved.items():
                active.pop(job, None)
                job.advance(outcomes)
                yield job
                if not job.done:
                    active[job] = [_start(item, job.context, alone=width == 1) for item in job.calls]
            if not moved and not active:
                return
            if not moved and not _run_largest_batch(active):
                wait(pending, min(job.meter.deadline for job in active) - time.monotonic(), FIRST_COMPLETED)
    finally:
        for futures in active.values():
            for future in futures:
                future.cancel()


async def adrive(job: Job) -> AsyncGenerator[Job, None]:
    """Run one job without blocking the event loop, and yield it whenever it has moved on."""
    await off_loop(job.advance, None)
    yield job
    while not job.done:
        waiting = [asyncio.ensure_future(_acall(item, job.context)) for item in job.calls]
        try:
            await asyncio.wait(waiting, timeout=job.meter.deadline - time.monotonic())
            outcomes = [_outcome(future) for future in waiting]
        finally:
            for future in waiting:
                future.cancel()
        await off_loop(job.advance, outcomes)  # cutting long passages down to a prompt is real work
        yield job


def _finished_rounds(active: dict[Job, list[Future[Any]]]) -> dict[Job, Any]:
    now = time.monotonic()
    return {
        job: [_outcome(future) for future in futures]
        for job, futures in active.items()
        if all(future.done() for future in futures) or now >= job.meter.deadline
    }


def _outcome(future: Future[Any] | asyncio.Future[Any]) -> Any:
    if future.done():
        return future.exception() or future.result()
    future.cancel()
    return OutOfBudget("seconds")


def _start(item: Call, context: Any, *, alone: bool) -> Future[Any]:
    future: Future[Any] = Future()
    if isinstance(service := item.worker, Service):

        def run() -> None:
            with service.slots:
                fill(future, service.call, item.request, context)

        if alone and service.inline:
            run()
        else:
            start_thread(run)
    return future


def _run_largest_batch(active: dict[Job, list[Future[Any]]]) -> bool:
    """Run the local model that most calls wait for, while the others' batches grow. Return False if none waits."""
    batches = defaultdict(list)
    for job, futures in active.items():
        for item, future in zip(job.calls, futures, strict=True):
            if isinstance(item.worker, BatchWorker) and not future.done():
                batches[item.worker].append((job, item.request, future))
    if not batches:
        return False
    worker = max(batches, key=lambda worker: len(batches[worker]))
    owners, requests, waiting = zip(*batches[worker], strict=True)
    started = time.monotonic()
    for future, outcome in zip(waiting, run_batch(worker, requests), strict=True):
        (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)
    seconds = time.monotonic() - started
    for job in active:
        job.meter.excuse(seconds * (1 - owners.count(job) / len(owners)))
    return True


async def _acall(item: Call, context: Any) -> Any:
    if isinstance(item.worker, BatchWorker):
        return await in_next_batch(item.worker, item.request)
    async with item.worker.async_slots():
        return await item.worker.acall(item.request, context)
