"""The engine as a LlamaIndex query engine."""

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
from llama_index.core.base.response.schema import (
    RESPONSE_TYPE,
    AsyncStreamingResponse,
    PydanticResponse,
    Response,
    StreamingResponse,
)
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.events import BaseEvent
from llama_index.core.llms import LLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.prompts import BasePromptTemplate, PromptTemplate
from llama_index.core.prompts.mixin import PromptDictType, PromptMixinType
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, QueryType
from llama_index.core.tools import QueryEngineTool
from pydantic import BaseModel

from llama_index_prostep.checks import check, check_each
from llama_index_prostep.llms import adapted, chat_model, configured_llm
from llama_index_prostep.retrievers import NodeRetriever
from llama_index_prostep.stock_keywords import check_response_mode, with_template, without_stock_keywords
from llama_index_prostep.streaming import SentenceStream
from llama_index_prostep.structured import StructuredResponse, with_schema
from llama_index_prostep.tool import CitingTool
from prostep import InputError, ProStep, Result, Source, Step
from prostep.engine.structured import StructuredProStep
from prostep.engine.tool import TOOL_DESCRIPTION, TOOL_NAME
from prostep.models.chat.base import ChatModel
from prostep.reports.terminal import action_lines, field
from prostep.results.outline import verdict_text
from prostep.results.result import step_to_dict
from prostep.retrieval.sources import Sources, as_retriever
from prostep.runtime.tasks import Service, T
from prostep.schema.steps import Message

Retrievers = BaseRetriever | Sequence[Source]

dispatcher = get_dispatcher(__name__)


class StepEvent(BaseEvent):
    """The instrumentation event for a step that has its verdict, or will get none.

    Rejected steps are reported too, so never show a step's answer as the answer.

    Attributes:
        question: The question that is being answered.
        step: The step as a JSON-ready dict: `id`, `parent`, `thought`, `search` or `answer`, `passage_ids` and
            `verdict`.
    """

    question: str
    step: dict[str, Any]

    @classmethod
    def class_name(cls) -> str:
        """Return the name under which LlamaIndex serialises this event."""
        return "StepEvent"


@dataclass
class FollowUp(QueryBundle):
    """A question, with the conversation that came before it."""

    history: tuple[Message, ...] = ()
    stream_sentences: bool = False


class ProStepQueryEngine(BaseQueryEngine):
    """A query engine that answers multi-hop questions from a retriever, and judges every step on the way.

    It stands in for `index.as_query_engine()`. `query` and `aquery` return a response with these parts:

    - `response` is the text to show: the answer, marked if it is unverified, or a sentence that says why there is none.
    - `source_nodes` are the winning path's nodes, the cited ones first, so `[2]` stands for the second.
    - `metadata["prostep"]` is the whole `prostep.Result` as a dict, with the `status`, steps, verdicts and cost.

    Each step is also sent to the instrumentation dispatcher as a `StepEvent`. Threads and tasks can share one engine.

    Args:
        retriever: A LlamaIndex retriever, or a list of `prostep.Source`s that each hold one. With None, use
            `with_retriever` for each request.
        llm: The LLM that writes and judges the steps. The default is `Settings.llm` if you have set one and `policy` is
            not `"cpu"`. With no LLM, the bundled models run on the CPU, which needs the `local` extra.
        node_postprocessors: They run after every search, with that search's query. Their model calls are outside the
            budget.
        streaming: Whether to return a streaming response. The search ends first, and the answer comes as one piece.
        stream_sentences: Whether to return a streaming response whose sentences come as they are accepted, as in
            `prostep.ProStep.stream_answer`. Its `metadata` is filled in once it has been read to its end, and the
            model's tokens are sent as `DraftEvent`s.
        callback_manager: It gets the `QUERY` event. The default is `Settings.callback_manager`.
        response_mode: `"compact"` (the default) or `"simple_summarize"`. Either way, the passages go to the LLM in one
            prompt. The other modes are refused.
        output_cls: A pydantic class; an `llm` from `as_structured_llm` does the same. `response` is then the answer as
            an instance of it, with every field judged as an answer is. By default it is None unless the status is
            `verified`, and `metadata["prostep"]["structured"]` says why. It needs an LLM, and cannot be streamed.
        text_qa_template: A template whose wording is added to `instructions`. The question and the passages keep their
            own places in the prompt.
        similarity_top_k: The number of nodes that each search asks for. It is set on a copy of the retriever.
        use_async: Ignored. The async methods make async calls, and the others start no event loop.
        verbose: Whether to print each step with its verdict, rejected ones too.
        policy: What writes the steps in place of `llm`: a chat model, a function, `"cpu"`, an adapter's folder,
            `"hf:OWNER/NAME"` or a `prostep.ServedPolicy`.
        verifier: What judges in place of `llm`: a chat model, a function, `"cpu"`, `"cpu-large"`, the folder or
            `"hf:OWNER/NAME"` of an adapter or a grounding cross-encoder, the URL of a `prostep serve`, or a list or
            `prostep.Ensemble` of these.
        **settings: The keywords below. `prostep.ProStep` describes each in full.

    Keyword Args:
        strategy: `"tree"` (the default), `"mcts"` or `"best_of_n"`; or `"greedy"` or `"one_shot"`, with no verifier.
        checking: How much is judged: `"auto"` (the default), `"path"`, `"every"`, `"adaptive"` or `"answer"`.
        budget: A `prostep.Budget` with the limits for one question.
        instructions: Your application's persona and style. They need an LLM.
        answer_style: `"full"` (the default) for sentences, or `"short"` for just the name, date or number.
        min_confidence: From 0 to 1. An answer whose confidence is lower is withheld, with the status `deferred`.
        calibration: A file from `prostep calibrate`. Its threshold becomes the default `min_confidence`.
        on_unverified: What a reader gets of an answer that is not verified. `"mark"` (the default) marks it, or
            withholds it if it was found wrong. `"flag"` always marks it, `"defer"` always withholds it, and `"answer"`
            gives it with no mark.
        notices: Your own sentences for the cases `unverified`, `rejected`, `not_covered`, `no_answer`, `deferred`,
            `error` and `withdrawn`.
        seed: The seed for the strategies that sample steps.
        citations: Whether full answers carry markers such as `[2]`, as they do by default.
        prompts: System prompts to use in place of the built-in ones, under the keys `policy` and `verifier`.
        reranker: The Hub name or folder of the cross-encoder with which the CPU policy chooses the passage to read.

    Raises:
        InputError: If a setting is invalid, or conflicts with another. Also for a keyword of `as_query_engine` that has
            no meaning here, such as `refine_template`; the message says what to use in its place.
        ModelError: If a local model or an adapter cannot be loaded.

    Example:
        ```python
        from llama_index_prostep import ProStepQueryEngine

        engine = ProStepQueryEngine.from_args(index.as_retriever(), llm=llm)
        response = engine.query("Where was the founder of the firm that built the Orlow Bridge born?")
        print(response, response.metadata["prostep"]["status"])
        ```
    """

    def __init__(
        self,
        retriever: Retrievers | None,
        llm: LLM | ChatModel | None = None,
        *,
        node_postprocessors: Sequence[BaseNodePostprocessor] | None = None,
        streaming: bool = False,
        stream_sentences: bool = False,
        callback_manager: CallbackManager | None = None,
        response_mode: str = "compact",
        output_cls: type[BaseModel] | None = None,
        text_qa_template: BasePromptTemplate | None = None,
        similarity_top_k: int | None = None,
        use_async: bool = False,
        verbose: bool = False,
        policy: Any = None,
        verifier: Any = None,
        **settings: Any,
    ) -> None:
        check_each("node_postprocessors", node_postprocessors, BaseNodePostprocessor, "a node postprocessor")
        check("streaming", streaming, bool, "True or False")
        check("stream_sentences", stream_sentences, bool, "True or False")
        check("callback_manager", callback_manager, CallbackManager | None, "a CallbackManager")
        check("use_async", use_async, bool, "True or False")
        check("verbose", verbose, bool, "True or False")
        check_response_mode(response_mode)
        settings = without_stock_keywords(settings)
        super().__init__(callback_manager or Settings.callback_manager)

        if llm is None and policy != "cpu":
            llm = configured_llm()
        llm, self._schema = with_schema(llm, output_cls)
        if self._schema and (streaming or stream_sentences):
            raise InputError("a structured answer cannot be streamed; leave out streaming and stream_sentences")
        if text_qa_template is not None:
            if llm is None and not isinstance(policy, LLM | ChatModel):
                raise InputError("text_qa_template needs an llm: without one, answers are quotes from the passages")
            settings["instructions"] = with_template(settings.get("instructions", ""), text_qa_template)
        self._top_k = similarity_top_k
        self._postprocessors, self._streaming, self._verbose = tuple(node_postprocessors or ()), streaming, verbose
        self._stream_sentences = stream_sentences
        self._search_with(retriever)
        self._settings = {"llm": chat_model(llm), "policy": adapted(policy), "verifier": adapted(verifier)}
        self._configure(**settings)
        for postprocessor in self._postprocessors:
            postprocessor.callback_manager = self.callback_manager

    @classmethod
    def from_args(cls, retriever: Retrievers | None, llm: LLM | ChatModel | None = None, **keywords: Any) -> Self:
        """Build an engine. This is the constructor, under the name that `RetrieverQueryEngine` gives it.

        Args:
            retriever: A LlamaIndex retriever, or a list of `prostep.Source`s that each hold one.
            llm: The LLM that writes and judges the steps. The default is `Settings.llm` if you have set one and
                `policy` is not `"cpu"`. With no LLM, the bundled models run on the CPU, which needs the `local` extra.
            **keywords: Any other keyword of `ProStepQueryEngine`, such as `verifier`, `budget` or
                `node_postprocessors`.

        Returns:
            The engine.
        """
        return cls(retriever, llm, **keywords)

    @property
    def retriever(self) -> Retrievers | None:
        """The retriever or the list of sources, as it was given."""
        return self._retriever

    def with_retriever(self, retriever: Retrievers) -> Self:
        """Return a copy that uses another retriever. It loads no model, so it is cheap enough for each request.

        Args:
            retriever: The retriever for every hop, such as one with a tenant's filter, or a list of sources.

        Returns:
            An engine with the same models, settings and postprocessors.

        Raises:
            InputError: If `retriever` is None, or is not a LlamaIndex retriever.
        """
        if retriever is None:
            raise InputError("with_retriever needs a retriever, not None")
        engine = copy(self)
        engine._search_with(retriever)
        return engine

    def as_tool(self, name: str = TOOL_NAME, description: str = TOOL_DESCRIPTION) -> QueryEngineTool:
        """Return the engine as an agent's tool. The agent reads the reader's text, and the sources that it cites.

        Args:
            name: The name by which the agent calls the tool.
            description: What the agent is told about it. The default asks it to say when an answer is unverified.

        Returns:
            A tool that takes a question.
        """
        engine = copy(self) if self._stream_sentences else self
        engine._stream_sentences = False  # an agent reads the text whole, so it need never read a withdrawn start
        return CitingTool.from_defaults(engine, name, description)

    def retrieve(self, query_bundle: QueryType) -> list[NodeWithScore]:
        """Return the nodes of a question's first search, after the postprocessors. No step is written or judged.

        Args:
            query_bundle: The question, as a string or a `QueryBundle`.

        Returns:
            The retriever's own nodes. Those of several sources take turns, each source's best first.

        Raises:
            InputError: If the engine has no retriever.
        """
        service, request = self._first_search(query_bundle)
        return [passage.original for passage in service.call(request, None)]

    async def aretrieve(self, query_bundle: QueryType) -> list[NodeWithScore]:
        """Return the nodes of a question's first search, as `retrieve` does, without blocking the event loop.

        Args:
            query_bundle: The question, as a string or a `QueryBundle`.

        Returns:
            The retriever's own nodes.
        """
        service, request = self._first_search(query_bundle)
        return [passage.original for passage in await service.acall(request, None)]

    def query_many(self, questions: Iterable[str]) -> list[Response | PydanticResponse]:
        """Answer many questions at once. Local models run them in shared batches, and no query or step event is sent.

        Args:
            questions: The questions.

        Returns:
            A response for each, in order. One that fails or hangs has the status `error`, and the rest go on.

        Raises:
            InputError: If `questions` is a single string, or the engine has no retriever.
            ModelError: If a model refuses every call, as for a wrong key or model name.
        """
        results = self._core(self._settings).ask_many(questions, context=threading.Lock())
        return list(map(_response, results))

    def _search_with(self, retriever: Retrievers | None) -> None:
        self._retriever = retriever
        self._service = self._service_for(None)

    def _service_for(self, query: QueryBundle | None) -> Service | None:
        """Return the retriever as a service, whose search for the question gets all that `query` holds."""
        if self._retriever is None:
            return None
        if query is not None:
            # Sources may each have an embedding model of their own, and a ready embedding fits only one.
            embedding = query.embedding if isinstance(self._retriever, BaseRetriever) else None
            query = QueryBundle(query.query_str, query.image_path, query.custom_embedding_strs, embedding)
        wrap = partial(NodeRetriever, postprocessors=self._postprocessors, question=query, top_k=self._top_k)
        return as_retriever(self._retriever, wrap)

    def _first_search(self, query: QueryType) -> tuple[Service, Any]:
        """Return the service and the request that search for a question."""
        bundle = QueryBundle(query) if isinstance(query, str) else query
        question, _ = _read(bundle)
        if (service := self._service_for(bundle)) is None:
            raise InputError("this engine was built with no retriever, so use with_retriever")
        return service, (question, None) if isinstance(service, Sources) else question

    def _report(self, question: str, step: Step) -> None:
        dispatcher.event(StepEvent(question=question, step=step_to_dict(step)))
        if self._verbose:
            reason = [field("  ", "reason", step.verdict.reason)] if step.verdict and step.label != "good" else []
            print(f"{step.id} {verdict_text(step)}", *action_lines("  ", step), *reason, sep="\n")

    def _core(self, settings: dict[str, Any]) -> ProStep:
        if self._schema:
            return StructuredProStep(self._service, schema=self._schema, **settings)
        return ProStep(self._service, **settings)

    def _configure(self, **changes: Any) -> None:
        self._prostep = self._core(self._settings | changes)
        self._settings = self._settings | changes

    def _by_sentence(self, query: QueryBundle) -> bool:
        return self._stream_sentences or (isinstance(query, FollowUp) and query.stream_sentences)

    def _query_by_sentence(self, query: QueryBundle) -> StreamingResponse:
        (question, history), service = _read(query), self._service_for(query)
        events = self._prostep.stream_answer(question, history=history, retriever=service, context=threading.Lock())
        with self.callback_manager.event(CBEventType.QUERY, {EventPayload.QUERY_STR: question}) as event:
            response = SentenceStream(question, self._report, _evidence).response(events)
            event.on_end({EventPayload.RESPONSE: response})
        return response

    async def _aquery_by_sentence(self, query: QueryBundle) -> AsyncStreamingResponse:
        (question, history), service = _read(query), self._service_for(query)
        events = self._prostep.astream_answer(question, history=history, retriever=service, context=asyncio.Lock())
        with self.callback_manager.event(CBEventType.QUERY, {EventPayload.QUERY_STR: question}) as event:
            response = await SentenceStream(question, self._report, _evidence).aresponse(events)
            event.on_end({EventPayload.RESPONSE: response})
        return response

    def _query(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        if self._by_sentence(query_bundle):
            return self._query_by_sentence(query_bundle)
        question, history = _read(query_bundle)
        service = self._service_for(query_bundle)
        items = self._prostep.stream(question, history=history, retriever=service, context=threading.Lock())
        with self.callback_manager.event(CBEventType.QUERY, {EventPayload.QUERY_STR: question}) as event:
            with closing(items):
                while isinstance(item := next(items), Step):
                    self._report(question, item)
            response: RESPONSE_TYPE
            if self._streaming:
                response = StreamingResponse(one_piece(item.text), **_evidence(item))
            else:
                response = _response(item)
            event.on_end({EventPayload.RESPONSE: response})
        return response

    async def _aquery(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        if self._by_sentence(query_bundle):
            return await self._aquery_by_sentence(query_bundle)
        question, history = _read(query_bundle)
        service = self._service_for(query_bundle)
        items = self._prostep.astream(question, history=history, retriever=service, context=asyncio.Lock())
        with self.callback_manager.event(CBEventType.QUERY, {EventPayload.QUERY_STR: question}) as event:
            async with aclosing(items):
                while isinstance(item := await anext(items), Step):
                    self._report(question, item)
            response: RESPONSE_TYPE
            if self._streaming:
                response = AsyncStreamingResponse(aone_piece(item.text), **_evidence(item))
            else:
                response = _response(item)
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
    """Yield an answer as a stream of one piece, since it is judged whole before any of it is shown."""
    yield item


async def aone_piece(item: T) -> AsyncGenerator[T, None]:
    """Yield an answer as an async stream of one piece."""
    yield item


def _read(query: QueryBundle) -> tuple[str, tuple[Message, ...]]:
    check("the question", query, QueryBundle, "a string or a QueryBundle")
    return query.query_str, query.history if isinstance(query, FollowUp) else ()


def _filled(role: str, template: BasePromptTemplate) -> str:
    """Return a template's text as a system prompt. It takes no variables: the question follows in its own message."""
    check(f"the {role} prompt", template, BasePromptTemplate, "a PromptTemplate")
    text = template.format()
    if unfilled := [name for name in template.template_vars if name.isidentifier() and f"{{{name}}}" in text]:
        raise InputError(f"the {role} prompt has the variable {{{unfilled[0]}}}, and nothing fills it")
    return text


def _response(result: Result) -> Response | PydanticResponse:
    if result.structured:
        return StructuredResponse(result.structured.value, **_evidence(result))
    return Response(result.text, **_evidence(result))


def _evidence(result: Result) -> dict[str, Any]:
    """Return a response's metadata, and the winning path's nodes, the cited ones first. A refusal has none."""
    path = () if result.stop_reason == "direct" or result.status == "no_answer" else result.steps
    passages = dict.fromkeys([*result.sources, *(passage for step in path for passage in step.passages)])
    return {"source_nodes": [passage.original for passage in passages], "metadata": {"prostep": result.to_dict()}}
