"""Work that is written once and then run in sync, async or in batches.

A task is a generator. It yields a list of calls that may run at the same time, and is sent their outcomes: for each,
the reply or the exception. Only a driver (`prostep.runtime.drivers`) does any I/O.
"""

import asyncio
import contextvars
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Usage:
    """A number of tokens in and out. It is the base class of every model's reply."""

    input_tokens: int = 0
    output_tokens: int = 0


class Worker:
    """Something that answers calls: a model, a retriever or a user's function."""

    name = ""
    is_model = True
    """Whether its calls count as model calls."""
    takes_prompts = False
    """Whether its requests are prompts, which their sender can shorten."""

    def estimate(self, request: Any) -> Usage:
        """Return the most that a request should cost. It is sent only if the budget allows that much."""
        return Usage()

    def overflows(self, error: Exception) -> bool:
        """Return whether an error says that the request was too large."""
        return False


class BatchWorker(Worker, ABC):
    """A deterministic model in this process, which is fastest when it gets many requests at once."""

    @abstractmethod
    def run(self, requests: Sequence[Any]) -> list[Any]:
        """Return a reply for each request, in order."""


class Service(Worker, ABC):
    """A worker that takes one request a call, and is waited for: a server, or the user's own code."""

    inline = False
    """Whether a lone question calls it on the caller's thread, as code that holds a database connection may need."""

    def __init__(self, max_concurrency: int = 1024) -> None:
        self.slots = threading.BoundedSemaphore(max_concurrency)
        self._max_concurrency = max_concurrency
        self._async_slots: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakValueDictionary()

    @abstractmethod
    def call(self, request: Any, context: Any) -> Any:
        """Return the reply to one request. `context` is the value that the caller gave with the question."""

    async def acall(self, request: Any, context: Any) -> Any:
        """Return the reply without blocking the event loop. By default, `call` runs on a thread."""
        return await asyncio.to_thread(self.call, request, context)

    def async_slots(self) -> asyncio.Semaphore:
        """Return the running loop's semaphore for this service. It lives while a call holds it or waits for it."""
        return self._async_slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(self._max_concurrency))


@dataclass(frozen=True)
class Call:
    """One request to one worker."""

    worker: BatchWorker | Service
    request: Any
    retry: bool = False
    """Whether it repeats a failed call, and so counts against the question's limit on retries."""
    warning: str = ""
    """What the result should say if this call is answered."""


Task = Generator[list[Call], list[Any], T]


class CallFailed(Exception):
    """A model gave no usable reply. The search goes on without it."""


class Unreachable(CallFailed):
    """A model did not reply at all."""


class OutOfBudget(Exception):
    """A call was not made, since it would pass a limit."""

    def __init__(self, limit: str, *, last: bool = False) -> None:
        super().__init__(limit)
        self.limit = limit
        self.last = last
        """Whether the reserve has been released already, so that only a smaller call can still be made."""


class PromptOverLimit(Exception):
    """A call was not made, since its prompt is over the budget's limit, or as large as one that was refused."""

    def __init__(self, tokens: int, limit: int) -> None:
        super().__init__(f"its prompt has about {tokens} tokens, and there is room for {limit}")
        self.fits = limit / tokens
        """The share of the prompt that would fit."""


class OutOfRetries(Exception):
    """A retry was not made, since the question has used all of its retries."""


def call(worker: BatchWorker | Service, request: Any, *, retry: bool = False, warning: str = "") -> Task[Any]:
    """Make one call, and return its reply or raise its exception."""
    outcome = yield from outcome_of(Call(worker, request, retry, warning))
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def outcome_of(item: Call) -> Task[Any]:
    """Make one call, and return its reply or its exception."""
    (outcome,) = yield [item]
    return outcome


def intercept(task: Task[T], answer: Callable[[Call], Task[Any]]) -> Task[T]:
    """Run a task, with the outcome of each of its calls supplied by a task that `answer` makes for it."""
    outcomes: Any = None
    while True:
        try:
            calls = task.send(outcomes)
        except StopIteration as finished:
            result: T = finished.value
            return result
        outcomes = yield from gather(map(answer, calls))


def gather(tasks: Iterable[Task[T]]) -> Task[list[T]]:
    """Run tasks side by side, with their calls merged into one list a round."""
    running = dict(enumerate(tasks))
    results: list[Any] = [None] * len(running)
    inbox: dict[int, Any] = dict.fromkeys(running)
    while True:
        waiting = {}
        for index, outcomes in inbox.items():
            try:
                waiting[index] = running[index].send(outcomes)
            except StopIteration as finished:
                results[index] = finished.value
        if not waiting:
            return results
        merged = iter((yield [item for calls in waiting.values() for item in calls]))
        inbox = {index: [next(merged) for _ in calls] for index, calls in waiting.items()}


def start_thread(work: Callable[[], None]) -> None:
    """Run `work` on a new daemon thread. Unlike a pool's, one that hangs blocks neither other work nor the exit."""
    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()


def fill(future: Future[T], function: Callable[..., T], *arguments: Any) -> None:
    """Give a future the outcome of a function, unless it has been cancelled."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)


async def off_loop(function: Callable[..., T], *arguments: Any) -> T:
    """Run a function as `asyncio.to_thread` does, but on a new daemon thread, so that a hang cannot fill a pool."""
    future: Future[T] = Future()
    start_thread(lambda: fill(future, function, *arguments))
    return await asyncio.wrap_future(future)
