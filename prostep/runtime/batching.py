"""Run calls to a local model in batches."""

import asyncio
from collections.abc import Sequence
from typing import Any

from prostep.runtime.tasks import BatchWorker

_Waiting = list[tuple[Any, asyncio.Future[Any]]]
_queues: dict[tuple[asyncio.AbstractEventLoop, BatchWorker], tuple[_Waiting, asyncio.Task[None]]] = {}


def run_batch(worker: BatchWorker, requests: Sequence[Any]) -> list[Any]:
    """Return each request's reply or exception. A batch that fails is halved, so that a bad request fails alone."""
    try:
        return worker.run(requests)
    except Exception as error:
        half = len(requests) // 2
        return run_batch(worker, requests[:half]) + run_batch(worker, requests[half:]) if half else [error]


async def in_next_batch(worker: BatchWorker, request: Any) -> Any:
    """Return a model's reply to one request, which is batched with the others from this event loop.

    Requests that arrive while the model is busy form its next batch, so a lone call waits for nothing.
    """
    loop = asyncio.get_running_loop()
    if (loop, worker) not in _queues:
        waiting: _Waiting = []
        _queues[loop, worker] = waiting, loop.create_task(_drain(worker, waiting))
    future = loop.create_future()
    _queues[loop, worker][0].append((request, future))
    if isinstance(outcome := await future, Exception):
        raise outcome
    return outcome


async def _drain(worker: BatchWorker, waiting: _Waiting) -> None:
    key = asyncio.get_running_loop(), worker
    try:
        while batch := [item for item in waiting if not item[1].cancelled()]:
            waiting.clear()
            outcomes = await asyncio.to_thread(run_batch, worker, [request for request, _ in batch])
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if not future.cancelled():
                    future.set_result(outcome)
    finally:
        del _queues[key]
