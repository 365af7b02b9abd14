"""`ProStepQueryEngine`."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Generator, Sequence
from typing import Any, Self

from llama_index.core import Settings
from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.response.schema import RESPONSE_TYPE, AsyncStreamingResponse, Response, StreamingResponse
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.llms import LLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.prompts.mixin import PromptMixinType
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import QueryBundle

from llama_index_prostep.llms import adapted, chat_model, configured_llm
from llama_index_prostep.retrievers import NodeRetriever
from prostep import InputError, ProStep, Result
from prostep.models.chat import ChatModel


class ProStepQueryEngine(BaseQueryEngine):
    """Answers multi-hop questions from a retriever, judging every step. Further keywords are those of `ProStep`.

    The whole result is in `response.metadata["prostep"]`. Threads and tasks can share one engine.
    """

    def __init__(
        self,
        retriever: BaseRetriever,
        llm: LLM | ChatModel | None = None,
        *,
        node_postprocessors: Sequence[BaseNodePostprocessor] | None = None,
        streaming: bool = False,
        callback_manager: CallbackManager | None = None,
        policy: Any = None,
        verifier: Any = None,
        **settings: Any,
    ) -> None:
        postprocessors = () if node_postprocessors is None else node_postprocessors
        _check("retriever", retriever, BaseRetriever, "a LlamaIndex retriever, such as index.as_retriever()")
        _check("node_postprocessors", postprocessors, list | tuple, "a list")
        for postprocessor in postprocessors:
            _check("each of node_postprocessors", postprocessor, BaseNodePostprocessor, "a node postprocessor")
        _check("streaming", streaming, bool, "True or False")
        _check("callback_manager", callback_manager, CallbackManager | None, "a CallbackManager")
        super().__init__(callback_manager or Settings.callback_manager)

        if llm is None and policy != "cpu":
            llm = configured_llm()
        self._retriever, self._streaming = retriever, streaming
        self._prostep = ProStep(
            NodeRetriever(retriever, tuple(postprocessors)),
            llm=chat_model(llm),
            policy=adapted(policy),
            verifier=adapted(verifier),
            **settings,
        )
        for postprocessor in postprocessors:
            postprocessor.callback_manager = self.callback_manager

    @classmethod
    def from_args(cls, retriever: BaseRetriever, llm: LLM | ChatModel | None = None, **keywords: Any) -> Self:
        """The constructor, under the name that `RetrieverQueryEngine` gives it."""
        return cls(retriever, llm, **keywords)

    @property
    def retriever(self) -> BaseRetriever:
        return self._retriever

    def _query(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        question = _question(query_bundle)
        with self.callback_manager.event(CBEventType.QUERY, {EventPayload.QUERY_STR: question}) as event:
            result = self._prostep.ask(question, context=threading.Lock())
            response: RESPONSE_TYPE
            if self._streaming:
                response = StreamingResponse(_stream(result.text), **_evidence(result))
            else:
                response = Response(result.text, **_evidence(result))
            event.on_end({EventPayload.RESPONSE: response})
        return response

    async def _aquery(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        question = _question(query_bundle)
        with self.callback_manager.event(CBEventType.QUERY, {EventPayload.QUERY_STR: question}) as event:
            result = await self._prostep.aask(question, context=asyncio.Lock())
            response: RESPONSE_TYPE
            if self._streaming:
                response = AsyncStreamingResponse(_astream(result.text), **_evidence(result))
            else:
                response = Response(result.text, **_evidence(result))
            event.on_end({EventPayload.RESPONSE: response})
        return response

    def _get_prompt_modules(self) -> PromptMixinType:
        return {}


def _check(name: str, value: Any, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {wanted}, not {type(value).__name__}")


def _question(query: QueryBundle) -> str:
    _check("the question", query, QueryBundle, "a string or a QueryBundle")
    return query.query_str


def _evidence(result: Result) -> dict[str, Any]:
    """The winning path's nodes, the cited ones first, and the result. Small talk rests on no node."""
    path = () if result.stop_reason == "direct" else result.steps
    passages = dict.fromkeys([*result.sources, *(passage for step in path for passage in step.passages)])
    return {"source_nodes": [passage.original for passage in passages], "metadata": {"prostep": result.to_dict()}}


def _stream(text: str) -> Generator[str, None, None]:
    """One piece: an answer is judged whole, before any of it is shown."""
    yield text


async def _astream(text: str) -> AsyncGenerator[str, None]:
    yield text
