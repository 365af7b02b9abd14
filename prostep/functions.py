"""The three extension points. Each is a plain function, sync or async."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any

from prostep.errors import InputError
from prostep.steps import Passage, Step, Trajectory, Verdict
from prostep.tasks import Service, off_loop

Retriever = Callable[..., Iterable[Passage | str] | Awaitable[Iterable[Passage | str]]]
"""From a query to passages, best first."""
Policy = Callable[[Trajectory], Step | Awaitable[Step | None] | None]
"""From the steps so far to the next one."""
Verifier = Callable[[Trajectory], Verdict | bool | float | Awaitable[Verdict | bool | float | None] | None]
"""From a trajectory to a judgement of its last step: a verdict, pass or fail, a score, or None for "cannot tell"."""


class Function(Service):
    """Calls a user's function. One with a parameter named `context` is given the caller's."""

    inline = True

    def __init__(self, function: Callable[..., Any], *, is_model: bool) -> None:
        super().__init__()
        self._function = function
        self._takes_context = _takes_context(function)
        self.is_model = is_model
        self.name = getattr(function, "__name__", type(function).__name__)

    def call(self, request: Any, context: Any) -> Any:
        reply = self._invoke(request, context)
        if inspect.iscoroutine(reply):
            reply.close()
            raise InputError(f"{self.name} is an async function: use aask or astream")
        return reply

    async def acall(self, request: Any, context: Any) -> Any:
        reply = await off_loop(self._invoke, request, context)
        return await reply if inspect.isawaitable(reply) else reply

    def _invoke(self, request: Any, context: Any) -> Any:
        try:
            reply = self._function(request, context=context) if self._takes_context else self._function(request)
        except StopIteration as error:  # an asyncio future cannot carry one, and would never finish
            raise RuntimeError(f"{self.name} raised StopIteration") from error
        return list(reply) if isinstance(reply, Iterator) else reply  # its work belongs on this thread


def _takes_context(function: Callable[..., Any]) -> bool:
    try:
        return "context" in inspect.signature(function).parameters
    except ValueError:  # a function written in C may have no signature
        return False
