"""Turn the events of `ProStep.stream_answer` into LlamaIndex's streaming responses."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing
from typing import Any

from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.events import BaseEvent
from llama_index.core.schema import NodeWithScore

from prostep import AnswerDelta, DraftDelta, InputError, Result, Step
from prostep.engine.engine import StreamEvent

dispatcher = get_dispatcher(__name__)


class DraftEvent(BaseEvent):
    """The instrumentation event for tokens that the policy has written, with `stream_sentences=True`.

    Nothing has judged them, so never show them as the answer.

    Attributes:
        question: The question that is being answered.
        tokens: One or more tokens, as the model wrote them, with its thought and its tags.
        reply: The number of the model's reply that they belong to, from 1.
    """

    question: str
    tokens: str
    reply: int

    @classmethod
    def class_name(cls) -> str:
        """Return the name under which LlamaIndex serialises this event."""
        return "DraftEvent"


class SentenceStream:
    """Builds one question's response, and fills in its nodes and metadata as its text is read.

    The response is returned once it has its first piece, so that the search runs, and fails, inside the query's span.
    """

    def __init__(
        self, question: str, report: Callable[[str, Step], None], evidence: Callable[[Result], dict[str, Any]]
    ) -> None:
        self._question, self._report, self._evidence = question, report, evidence
        self._nodes: list[NodeWithScore] = []
        self._metadata: dict[str, Any] = {}

    def response(self, events: Generator[StreamEvent, None, None]) -> StreamingResponse:
        texts = filter(None, map(self._take, events))

        def pieces(first: str) -> Generator[str, None, None]:
            with closing(events):
                yield first
                yield from texts

        return StreamingResponse(pieces(next(texts, "")), self._nodes, self._metadata)

    async def aresponse(self, events: AsyncGenerator[StreamEvent, None]) -> AsyncStreamingResponse:
        loop = asyncio.get_running_loop()
        texts = (text async for event in events if (text := self._take(event)))

        async def pieces(first: str) -> AsyncGenerator[str, None]:
            if asyncio.get_running_loop() is not loop:  # as in `str(response)`, which would wait for a blocked loop
                raise InputError(
                    "with stream_sentences, read an async response in the event loop that asked for it: "
                    "use `await response.get_response()`, or engine.as_tool() for an agent"
                )
            async with aclosing(events):
                yield first
                async for text in texts:
                    yield text

        return AsyncStreamingResponse(pieces(await anext(texts, "")), self._nodes, self._metadata)

    def _take(self, event: StreamEvent) -> str:
        """Send an event where it belongs, and return the text that it adds for the reader."""
        match event:
            case Step():
                self._report(self._question, event)
            case DraftDelta():
                dispatcher.event(DraftEvent(question=self._question, tokens=event.tokens, reply=event.reply))
            case AnswerDelta():
                self._nodes[:] = [passage.original for passage in event.sources]
                return event.text
            case Result():
                evidence = self._evidence(event)
                self._nodes[:] = evidence["source_nodes"]
                self._metadata.update(evidence["metadata"])
        return ""
