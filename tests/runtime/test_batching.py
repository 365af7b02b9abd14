import asyncio
import threading

from prostep.runtime.run import arun_one
from prostep.runtime.tasks import BatchWorker, call


class Doubler(BatchWorker):
    """Its first batch lasts until it is released."""

    def __init__(self):
        self.batches, self.released = [], threading.Event()

    def run(self, requests):
        self.batches.append(sorted(requests))
        self.released.wait()
        if 13 in requests:
            raise ValueError("unlucky")
        return [2 * request for request in requests]


async def behind_a_busy_model(model, numbers, cancel=()):
    first = asyncio.ensure_future(arun_one(call(model, 1)))
    while not model.batches:
        await asyncio.sleep(0.01)
    later = {number: asyncio.ensure_future(arun_one(call(model, number))) for number in numbers}
    await asyncio.sleep(0.5)
    for number in cancel:
        later.pop(number).cancel()
    await asyncio.sleep(0.05)
    model.released.set()
    return await asyncio.gather(first, *later.values(), return_exceptions=True)


def test_tasks_share_a_batch_and_a_cancelled_one_leaves_it():
    model = Doubler()
    assert asyncio.run(behind_a_busy_model(model, [2, 3, 4, 5], cancel=[4])) == [2, 4, 6, 10]
    assert model.batches == [[1], [2, 3, 5]]


def test_a_request_at_fault_fails_alone():
    *before, failed, after = asyncio.run(behind_a_busy_model(Doubler(), [2, 13, 4]))
    assert (before, str(failed), after) == ([2, 4], "unlucky", 8)
