"""Let a task read a chat model's reply while it is being written."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

from prostep.models.chat.base import ChatModel, ChatReply, ChatRequest
from prostep.models.chat.failures import Cause, ErrorInReply, classify, message_of
from prostep.models.chat.replies import has_ending, token_counts
from prostep.runtime.tasks import Call, Service, Task, outcome_of, start_thread

_OPTIONS = ("stream_options", "stream")
"""What a server may refuse, in the order in which it is given up."""

_Arrival = str | ChatReply | Exception


class Chunks:
    """Adds the chunks of a provider's stream up to one reply, and passes their text on as it comes."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self.fields: dict[str, Any] = {}
        """The latest value of each field of the response."""
        self._on_text = on_text
        self._parts: list[str] = []

    def add(self, text: str, fields: Mapping[str, Any]) -> None:
        if fields.get("error"):
            raise ErrorInReply(fields["error"])
        self.fields |= {name: value for name, value in fields.items() if value}
        self._parts.append(text)
        self._on_text(text)

    def reply(self, model: ChatModel, request: ChatRequest) -> ChatReply:
        """Return the whole reply. A stream that just stops, with no reason given, counts as cut off."""
        if not self._parts:
            raise NotImplementedError("the reply was not a stream")
        fields = self.fields if has_ending(self.fields) else {**self.fields, "status": "incomplete"}
        return model.reply(request, "".join(self._parts), fields, token_counts(fields))


class ReplyStream(Service):
    """One call to a chat model, which runs on a thread or a task of its own while the reader does other work.

    The reader waits for it through the driver, as for any worker. A server that refuses to stream is asked again for a
    whole reply.
    """

    is_model = False

    def __init__(self, model: ChatModel, request: ChatRequest) -> None:
        super().__init__()
        self.outcome: ChatReply | Exception | None = None
        """What the call came to, once all of its text has been read."""
        self._model, self._request = model, request
        self._refused = set(model.learned.refused)
        self._lesson: set[str] = set()
        self._arrivals: SimpleQueue[_Arrival] = SimpleQueue()
        self._news = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._has_thread = self._has_text = self._is_over = False

    def read(self) -> Task[str]:
        """Wait for more of the reply, and return all the text that has come since the last read."""
        arrivals = yield from outcome_of(Call(self, None))
        arrivals = [arrivals] if isinstance(arrivals, Exception) else arrivals  # the deadline has passed
        if not isinstance(arrivals[-1], str):
            self.outcome = arrivals.pop()
            self.close()
        return "".join(arrivals)

    def close(self) -> None:
        """Drop the call. On a thread, it ends at the next chunk."""
        self._is_over = True
        if self._task:
            self._on_loop(self._task.cancel)

    def call(self, request: None, context: Any) -> list[_Arrival]:
        if not self._has_thread:
            self._has_thread = True
            start_thread(lambda: self._write(context))
        return [self._arrivals.get(), *self._backlog()]

    async def acall(self, request: None, context: Any) -> list[_Arrival]:
        self._task = self._task or asyncio.create_task(self._awrite(context))
        while self._arrivals.empty():
            await self._news.wait()
            self._news.clear()
        return self._backlog()

    def _write(self, context: Any) -> None:
        with self._model.slots:
            while True:
                try:
                    return self._end(self._model.call(self._next_request(), context))
                except Exception as error:
                    if not self._gives_way(error):
                        return self._end(error)

    async def _awrite(self, context: Any) -> None:
        async with self._model.async_slots():
            while True:
                try:
                    return self._end(await self._model.acall(self._next_request(), context))
                except Exception as error:
                    if not self._gives_way(error):
                        return self._end(error)

    def _next_request(self) -> ChatRequest:
        self._receive("")  # the reader may have left while this call waited for its turn
        if "stream" in self._refused:
            return self._request
        usage = self._model.accepted({"stream_options": {"include_usage": True}}, self._refused & set(_OPTIONS))
        return replace(self._request, options={**self._request.options, **usage}, on_text=self._receive)

    def _gives_way(self, error: Exception) -> bool:
        """Give up what may have made a call fail before its first token. Return False if nothing is left to."""
        if self._has_text or self._is_over or "stream" in self._refused:
            return False
        failure = classify(error, set(_OPTIONS) - self._refused)
        if failure.cause not in (Cause.OPTION, Cause.OTHER):
            return False
        if classify(error, self._request.options).cause is Cause.OPTION and not failure.options:
            return False  # it names an option of the exchange's, which will ask again without it
        option = next((name for name in _OPTIONS if name in failure.options), "stream")
        self._refused.add(option)
        if failure.options or isinstance(error, NotImplementedError):
            self._lesson.add(option)
        return True

    def _receive(self, text: str) -> None:
        if self._is_over:
            raise ConnectionAbortedError("the reply is no longer wanted")
        if text:
            self._has_text = True
            self._put(text)

    def _end(self, outcome: ChatReply | Exception) -> None:
        if isinstance(outcome, ChatReply):
            self._model.learned.refused |= self._lesson
        elif self._has_text and classify(outcome).cause is Cause.OTHER:  # the request was taken, so it is not at fault
            outcome = ErrorInReply(message_of(outcome))
        self._put(outcome)

    def _put(self, arrival: _Arrival) -> None:
        self._arrivals.put(arrival)
        self._on_loop(self._news.set)

    def _backlog(self) -> list[_Arrival]:
        return [self._arrivals.get() for _ in range(self._arrivals.qsize())]

    def _on_loop(self, function: Callable[[], object]) -> None:
        if self._task:
            with suppress(RuntimeError):  # the loop has closed
                self._task.get_loop().call_soon_threadsafe(function)
