"""`ProStepQueryEngine`."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Generator, Iterable, Sequence
from contextlib import aclosing, closing
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from llama_index.core import Settings
from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.response.schema import RESPONSE_TYPE, AsyncStreamingResponse, Response, StreamingResponse
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.events import BaseEvent
from llama_index.core.llms import LLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.prompts import BasePromptTemplate, PromptTemplate
from llama_index.core.prompts.mixin import PromptDictType, PromptMixinType
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import QueryEngineTool

from llama_index_prostep.checks import check, check_each
from llama_index_prostep.llms import adapted, chat_model, configured_llm
from llama_index_prostep.retrievers import NodeRetriever
from prostep import InputError, ProStep, Result, Source, Step
from prostep.engine.tool import TOOL_DESCRIPTION, TOOL_NAME
from prostep.models.chat.base import ChatModel
from prostep.results.result import step_to_dict
from prostep.retrieval.sources import as_retriever
from prostep.runtime.tasks import T
from prostep.schema.steps import Message

Retrievers = BaseRetriever | Sequence[Source]

dispatcher = get_dispatcher(__name__)


class StepEvent(BaseEvent):
    """A step has its verdict, or will get none. Rejected steps are reported too, so its answer is not the answer."""

    question: str
    step: dict[str, Any]

    @classmethod
    def class_name(cls) -> str:
        return "StepEvent"


@dataclass
class FollowUp(QueryBundle):
    """A question, with the conversation that came before it."""

    history: tuple[Message, ...] = ()


class ProStepQueryEngine(BaseQueryEngine):
    """Answers multi-hop questions from a retriever, judging every step. Further keywords are those of `ProStep`.

    The whole result is in `response.metadata["prostep"]`. Threads and tasks can share one engine.
    """

    def __init__(
        self,
        retriever: Retrievers | None,
        llm: LLM | ChatModel | None = None,
        *,
        node_postprocessors: Sequence[BaseNodePostprocessor] | None = None,
        streaming: bool = False,
        callback_manager: CallbackManager | None = None,
        policy: Any = None,
        verifier: Any = None,
        **settings: Any,
    ) -> None:
        check_each("node_postprocessors", node_postprocessors, BaseNodePostprocessor, "a node postprocessor")
        check("streaming", streaming, bool, "True or False")
        check("callback_manager", callback_manager, CallbackManager | None, "a CallbackManager")
        super().__init__(callback_manager or Settings.callback_manager)

        if llm is None and policy != "cpu":
            llm = configured_llm()
        self._postprocessors, self._streaming = tuple(node_postprocessors or ()), streaming
        self._search_with(retriever)
        self._settings = {"llm": chat_model(llm), "policy": adapted(policy), "verifier": adapted(verifier)}
        self._configure(**settings)
        for postprocessor in self._postprocessors:
            postprocessor.callback_manager = self.callback_manager

    @classmethod
    def from_args(cls, retriever: Retrievers | None, llm: LLM | ChatModel | None = None, **keywords: Any) -> Self:
        """The constructor, under the name that `RetrieverQueryEngine` gives it."""
        return cls(retriever, llm, **keywords)

    @property
    def retriever(self) -> Retrievers | None:
        return self._retriever

    def with_retriever(self, retriever: Retrievers) -> Self:
        """A copy that searches elsewhere, such as with one tenant's filter. It is cheap enough for each request."""
        if retriever is None:
            raise InputError("with_retriever needs a retriever, not None")
        engine = copy(self)
        engine._search_with(retriever)
        return engine

    def as_tool(self, name: str = TOOL_NAME, description: str = TOOL_DESCRIPTION) -> QueryEngineTool:
        """The engine as an agent's tool. The agent reads the same text as a person would."""
        return QueryEngineTool.from_defaults(self, name, description)

    def query_many(self, questions: Iterable[str]) -> list[Response]:
        """A response for each question, in order. One that fails or hangs gets the status `error`; the rest go on."""
        results = ProStep(self._service, **self._settings).ask_many(questions, context=threading.Lock())
        return [Response(result.text, **_evidence(result)) for result in results]

    def _search_with(self, retriever: Retrievers | None) -> None:
        wrap = partial(NodeRetriever, postprocessors=self._postprocessors)
        self._service = None if retriever is None else as_retriever(retriever, wrap)
        self._retriever = retriever

    def _configure(self, **changes: Any) -> None:
        self._prostep = ProStep(self._service, **self._settings | changes)
        self._settings = self._settings | changes

    def _query(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        question, history = _read(query_bundle)
        items = self._prostep.stream(question, history=history, retriever=self._service, context=threading.Lock())
        with self.callback_manager.event(CBEventType.QUERY, {EventPayload.QUERY_STR: question}) as event:
            with closing(items):
                while isinstance(item := next(items), Step):
                    dispatcher.event(StepEvent(question=question, step=step_to_dict(item)))
            response: RESPONSE_TYPE
            if self._streaming:
                response = StreamingResponse(one_piece(item.text), **_evidence(item))
            else:
                response = Response(item.text, **_evidence(item))
            event.on_end({EventPayload.RESPONSE: response})
        return response

    async def _aquery(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        question, history = _read(query_bundle)
        items = self._prostep.astream(question, history=history, retriever=self._service, context=asyncio.Lock())
        with self.callback_manager.event(CBEventType.QUERY, {EventPayload.QUERY_STR: question}) as event:
            async with aclosing(items):
                while isinstance(item := await anext(items), Step):
                    dispatcher.event(StepEvent(question=question, step=step_to_dict(item)))
            response: RESPONSE_TYPE
            if self._streaming:
                response = AsyncStreamingResponse(aone_piece(item.text), **_evidence(item))
            else:
                response = Response(item.text, **_evidence(item))
            event.on_end({EventPayload.RESPONSE: response})
        return response

    def _get_prompts(self) -> PromptDictType:
        return {role: PromptTemplate(text) for role, text in self._prostep.prompts.items()}

    def _update_prompts(self, prompts: PromptDictType) -> None:
        texts = {role: _filled(role, template) for role, template in prompts.items()}
        self._configure(prompts=self._prostep.prompts | texts)

    def _get_prompt_modules(self) -> PromptMixinType:
        return {}


def one_piece(item: T) -> Generator[T, None, None]:
    """An answer is judged whole, before any of it is shown."""
    yield item


async def aone_piece(item: T) -> AsyncGenerator[T, None]:
    yield item


def _read(query: QueryBundle) -> tuple[str, tuple[Message, ...]]:
    check("the question", query, QueryBundle, "a string or a QueryBundle")
    return query.query_str, query.history if isinstance(query, FollowUp) else ()


def _filled(role: str, template: BasePromptTemplate) -> str:
    """These are system prompts: the question and the passages follow in a message of their own."""
    check(f"the {role} prompt", template, BasePromptTemplate, "a PromptTemplate")
    text = template.format()
    if unfilled := [name for name in template.template_vars if name.isidentifier() and f"{{{name}}}" in text]:
        raise InputError(f"the {role} prompt has the variable {{{unfilled[0]}}}, and nothing fills it")
    return text


def _evidence(result: Result) -> dict[str, Any]:
    """The winning path's nodes, the cited ones first, and the result. Small talk and refusals rest on none."""
    path = () if result.stop_reason == "direct" or result.status == "no_answer" else result.steps
    passages = dict.fromkeys([*result.sources, *(passage for step in path for passage in step.passages)])
    return {"source_nodes": [passage.original for passage in passages], "metadata": {"prostep": result.to_dict()}}
