"""Call a user's function, sync or async, as a worker."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from prostep.errors import InputError
from prostep.runtime.tasks import Service, off_loop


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
