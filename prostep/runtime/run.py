"""Run tasks that are not questions, such as judging finished trajectories, on the same drivers."""

from collections.abc import Generator, Iterable
from contextlib import closing
from typing import Any

from prostep.runtime.drivers import Job, adrive, drive
from prostep.runtime.meter import Meter
from prostep.runtime.tasks import T, Task
from prostep.schema.budget import Budget

AMPLE = Budget(model_calls=10**6, tokens=10**10, seconds=3600)
"""The budget for work whose size is set by its input, so that only a hang needs a limit."""


def run_all(tasks: Iterable[Task[T]], width: int = 32) -> Generator[tuple[int, T], None, None]:
    """Run `width` tasks at a time, and yield each one's position and result as it finishes. An error ends them all."""
    return finished((_job(task, None) for task in tasks), width)


def finished(jobs: Iterable[Job], width: int) -> Generator[tuple[int, Any], None, None]:
    """Run jobs that have their own meters, and yield each one's position and result as it finishes."""
    numbers: dict[Job, int] = {}

    def numbered() -> Iterable[Job]:
        for number, job in enumerate(jobs):
            numbers[job] = number
            yield job

    with closing(drive(numbered(), width)) as progress:
        yield from ((numbers.pop(job), job.outcome()) for job in progress if job.done)


def run_in_order(tasks: Iterable[Task[T]]) -> list[T]:
    """Run tasks concurrently, and return their results in the tasks' order."""
    return by_position(run_all(tasks))


def by_position(numbered: Iterable[tuple[int, T]]) -> list[T]:
    """Return the results of work that finishes in any order, in the order in which it was given."""
    return [result for _, result in sorted(numbered, key=lambda pair: pair[0])]


def run_one(task: Task[T], context: Any = None) -> T:
    """Run one task, and return its result. `context` is passed to each of its calls."""
    *_, job = drive([_job(task, context)])
    result: T = job.outcome()
    return result


async def arun_one(task: Task[T], context: Any = None) -> T:
    """Run one task without blocking the event loop, and return its result."""
    *_, job = [job async for job in adrive(_job(task, context))]
    result: T = job.outcome()
    return result


def _job(task: Task[Any], context: Any) -> Job:
    meter = Meter(AMPLE)
    return Job(meter.charge(task, "verifier_calls"), meter, context)
