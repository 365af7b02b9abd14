"""The engine as a LangChain Runnable."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.runnables import AddableDict, ConfigurableField, Runnable, RunnableConfig, RunnableSerializable
from langchain_core.runnables.utils import AnyConfigurableField
from pydantic import Field, InstanceOf, PrivateAttr

from langchain_prostep.configurable import ConfigurableAlternatives, ConfigurableFields
from langchain_prostep.inputs import Input, read_input
from langchain_prostep.retriever import LangChainRetriever
from langchain_prostep.roles import WithModels, chat_model, for_role
from langchain_prostep.scope import RETRIEVER_KEY, take_scope
from langchain_prostep.structured import VALUE_KEY, output_schema, value_only, with_raw
from prostep import AnswerDelta, Budget, DraftDelta, InputError, ProStep, Result, Source, Step
from prostep.engine.engine import for_batches
from prostep.engine.structured import StructuredProStep
from prostep.results.result import step_to_dict
from prostep.retrieval.sources import as_retriever
from prostep.schema.options import AnswerStyle, Checking, OnUnverified
from prostep.schema.output import OutputSchema

STEP_EVENT = "prostep_step"
DRAFT_EVENT = "prostep_draft"

Output = dict[str, Any]
Configs = RunnableConfig | list[RunnableConfig] | None


class ProStepRunnable(WithModels, RunnableSerializable[Input, Output]):
    """A Runnable that answers multi-hop questions from a retriever, and judges every step on the way.

    It stands in for `create_retrieval_chain`. The input is a question, a prompt or a list of messages that ends with
    it, or a dict of `input` (or `question`) and an optional `chat_history`. The output is a dict of these keys, and of
    any others that the input had:

    - `input` is the question.
    - `answer` is the text to show: the answer, marked if it is unverified, or a sentence that says why there is none.
    - `context` holds the cited Documents, so `[2]` stands for the second.
    - `prostep` is the whole `prostep.Result` as a dict, with the `status`, steps, verdicts and cost.

    Each step, rejected ones too, is also sent as a custom event named `prostep_step`. Settings are fixed once the chain
    is built. `prostep.ProStep` describes them in full.

    Args:
        retriever: Any Runnable from a string to a list of Documents, or a list of `prostep.Source`s that each hold one.
            With None, each call must bring its own.
        llm: The chat model that writes and judges the steps. With none, the bundled models run on the CPU, which needs
            the `local` extra.
        retriever_key: The key in a config's `configurable` under which a call may bring its own retriever, such as a
            tenant's. The default is `"prostep_retriever"`.
        stream_sentences: Whether `stream` and `astream` send `answer` sentence by sentence, as
            `prostep.ProStep.stream_answer` does. The model's tokens are then custom events named `prostep_draft`.
        policy: What writes the steps in place of `llm`: a chat model, a function, `"cpu"`, an adapter's folder,
            `"hf:OWNER/NAME"` or a `prostep.ServedPolicy`.
        verifier: What judges in place of `llm`: a chat model, a function, `"cpu"`, `"cpu-large"`, the folder or
            `"hf:OWNER/NAME"` of an adapter or a grounding cross-encoder, the URL of a `prostep serve`, or a list or
            `prostep.Ensemble` of these.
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
        ValidationError: From pydantic, if a keyword is unknown or has the wrong type.
        InputError: If a setting is invalid, or conflicts with another.
        ModelError: If a local model or an adapter cannot be loaded.

    Example:
        ```python
        from langchain_prostep import ProStepRunnable

        chain = ProStepRunnable(retriever=vector_store.as_retriever(), llm=chat_model)
        output = chain.invoke("Where was the founder of the firm that built the Orlow Bridge born?")
        print(output["answer"], output["prostep"]["status"])
        ```
    """

    model_config = WithModels.model_config

    retriever: Runnable[str, Any] | list[InstanceOf[Source]] | None = Field(repr=False, exclude=True)
    retriever_key: str = RETRIEVER_KEY
    stream_sentences: bool = False
    policy: Any = Field(default=None, repr=False, exclude=True)
    strategy: str = "tree"
    checking: Checking = "auto"
    budget: Budget | None = None
    instructions: str = ""
    answer_style: AnswerStyle = "full"
    min_confidence: float | None = None
    calibration: str | Path | None = None
    on_unverified: OnUnverified = "mark"
    notices: Mapping[str, str] | None = None
    seed: int = 0
    citations: bool = True
    prompts: Mapping[str, str] | None = None
    reranker: str | Path | None = None

    _engine: ProStep = PrivateAttr()
    _schema: OutputSchema | None = PrivateAttr(None)

    def _set_up(self) -> None:
        build: Callable[..., ProStep] = partial(StructuredProStep, schema=self._schema) if self._schema else ProStep
        self._engine = build(
            None if self.retriever is None else as_retriever(self.retriever, LangChainRetriever),
            llm=chat_model(self.llm),
            policy=for_role(self.policy, "policy"),
            verifier=for_role(self.verifier, "verifier"),
            strategy=self.strategy,
            checking=self.checking,
            budget=self.budget,
            instructions=self.instructions,
            answer_style=self.answer_style,
            min_confidence=self.min_confidence,
            calibration=self.calibration,
            on_unverified=self.on_unverified,
            notices=self.notices,
            seed=self.seed,
            citations=self.citations,
            prompts=self.prompts,
            reranker=self.reranker,
        )

    def with_structured_output(
        self,
        schema: dict[str, Any] | type,
        *,
        include_raw: bool = False,
        method: str | None = None,
        strict: bool | None = None,
        config: RunnableConfig | None = None,
    ) -> Runnable[Input, Any]:
        """Return a Runnable that gives each answer as a value of a schema, with every field judged as an answer is.

        By default there is a value only if the answer is verified, and each of its fields is accepted too. Otherwise
        the Runnable raises `StructuredOutputError`, which says why.

        Args:
            schema: A pydantic class, whose instances are returned. Or a `TypedDict`, a JSON schema or a tool's schema,
                for which dicts are.
            include_raw: Whether to return a dict of `raw` (this chain's usual output), `parsed` (the value or None) and
                `parsing_error` (None, or the `StructuredOutputError`, which is then not raised).
            method: Ignored. The model is shown the schema, so it needs neither tools nor a JSON mode.
            strict: Ignored. The value is always validated.
            config: LangChain passes it when this method is called after `with_config` or `bind`, and it is kept. What
                `bind` holds is not passed, so a chain with its own retriever is refused unless this has the request's.

        Returns:
            A Runnable that takes the same input, config and keywords as this one.

        Raises:
            InputError: If the schema cannot be used, the chain has no chat model, or its settings verify no answer.
                Also if a wrapper that came before this call may hold a retriever that would be lost.
        """
        if config is not None and self.retriever is not None and take_scope(config, self.retriever_key)[0] is None:
            raise InputError(
                "with_structured_output must come before bind, with_config and the like: a retriever that was bound "
                "would be lost, and the chain's own searched in its place"
            )
        chain = self.model_copy(update={"stream_sentences": False})  # a value comes whole
        chain._schema = output_schema(schema)
        chain._set_up()
        structured: Runnable[Input, Any] = chain | (with_raw if include_raw else value_only)
        return structured.with_config(config) if config else structured

    def configurable_fields(self, **kwargs: AnyConfigurableField) -> RunnableSerializable[Input, Output]:
        """Return a Runnable whose settings each call may change. It refuses `with_structured_output`.

        Args:
            **kwargs: A `ConfigurableField` for each keyword of this class that may change.

        Returns:
            A Runnable that builds a chain for each call whose config sets one of them.
        """
        return ConfigurableFields(**vars(super().configurable_fields(**kwargs)))

    def configurable_alternatives(self, which: ConfigurableField, **kwargs: Any) -> RunnableSerializable[Input, Output]:
        """Return a Runnable in which each call may choose another chain. It refuses `with_structured_output`.

        Args:
            which: The field of the config that holds the choice.
            **kwargs: The other chains by name, and LangChain's `default_key` and `prefix_keys`.

        Returns:
            A Runnable that runs the chosen chain, or else this one.
        """
        return ConfigurableAlternatives(**vars(super().configurable_alternatives(which, **kwargs)))

    def invoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        """Answer one question.

        Args:
            input: The question, in any of the forms that the class describes.
            config: It reaches every retriever and model call, and may hold a retriever under `retriever_key`.
            **kwargs: Only `retriever`, a retriever for this call alone.

        Returns:
            A dict of `input`, `answer`, `context` and `prostep`, and of the input's other keys.

        Raises:
            InputError: If the input has the wrong shape, or the call has no retriever.
            ModelError: If a model refuses the call, as for a wrong key or model name.
            UnreachableError: If the policy's server stayed down and there is no answer.
        """
        return self._call_with_config(self._answer, input, config, **kwargs)

    async def ainvoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        """Answer one question, without blocking the event loop.

        Args:
            input: The question, in any of the forms that the class describes.
            config: It reaches every retriever and model call, and may hold a retriever under `retriever_key`.
            **kwargs: Only `retriever`, a retriever for this call alone.

        Returns:
            A dict of `input`, `answer`, `context` and `prostep`, and of the input's other keys.

        Raises:
            InputError: If the input has the wrong shape, or the call has no retriever.
            ModelError: If a model refuses the call, as for a wrong key or model name.
            UnreachableError: If the policy's server stayed down and there is no answer.
        """
        return await self._acall_with_config(self._aanswer, input, config, **kwargs)

    def batch(
        self, inputs: list[Input], config: Configs = None, *, return_exceptions: bool = False, **kwargs: Any
    ) -> list[Output]:
        """Answer many questions at once. One that fails or hangs gets the status `error`, and the rest go on.

        Args:
            inputs: The questions, each as `invoke` takes it.
            config: One config for them all, or one for each.
            return_exceptions: Whether a question that fails gives its exception in place of the status `error`.
            **kwargs: Only `retriever`, a retriever for this batch alone.

        Returns:
            An output for each input, in order.

        Raises:
            InputError: If an input has the wrong shape, unless `return_exceptions` is set.
            ModelError: If a model refuses every call, unless `return_exceptions` is set.
        """
        kwargs["_engine"] = for_batches(self._engine, raises=return_exceptions)
        return super().batch(inputs, config, return_exceptions=return_exceptions, **kwargs)

    async def abatch(
        self, inputs: list[Input], config: Configs = None, *, return_exceptions: bool = False, **kwargs: Any
    ) -> list[Output]:
        """Answer many questions at once, as `batch` does, without blocking the event loop.

        Args:
            inputs: The questions, each as `invoke` takes it.
            config: One config for them all, or one for each.
            return_exceptions: Whether a question that fails gives its exception in place of the status `error`.
            **kwargs: Only `retriever`, a retriever for this batch alone.

        Returns:
            An output for each input, in order.

        Raises:
            InputError: If an input has the wrong shape, unless `return_exceptions` is set.
            ModelError: If a model refuses every call, unless `return_exceptions` is set.
        """
        kwargs["_engine"] = for_batches(self._engine, raises=return_exceptions)
        return await super().abatch(inputs, config, return_exceptions=return_exceptions, **kwargs)

    def stream(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Output]:
        """Answer one question in chunks, which come once the search has ended. For progress, use `astream_events`.

        With `stream_sentences`, a chunk of `answer` comes for each sentence that is accepted, and the others after.

        Args:
            input: The question, in any of the forms that the class describes.
            config: It reaches every retriever and model call, and may hold a retriever under `retriever_key`.
            **kwargs: Only `retriever`, a retriever for this call alone.

        Returns:
            An iterator of one chunk for each key of the output. The chunks add up to what `invoke` returns.
        """
        return self._transform_stream_with_config(iter([input]), self._chunks, config, **kwargs)

    def astream(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Output]:
        """Answer one question in chunks, as `stream` does, without blocking the event loop.

        Args:
            input: The question, in any of the forms that the class describes.
            config: It reaches every retriever and model call, and may hold a retriever under `retriever_key`.
            **kwargs: Only `retriever`, a retriever for this call alone.

        Returns:
            An async iterator of one chunk for each key of the output.
        """

        async def inputs() -> AsyncIterator[Input]:
            yield input

        return self._atransform_stream_with_config(inputs(), self._achunks, config, **kwargs)

    def _answer(self, input: Input, run_manager: object, config: RunnableConfig, **kwargs: Any) -> Output:
        engine, question, keywords = self._read(input, config, **kwargs)
        with closing(engine.stream(question, **keywords)) as items:
            while isinstance(item := next(items), Step):
                dispatch_custom_event(STEP_EVENT, step_to_dict(item), config=config)
        return _passed_through(input) | to_output(item)

    async def _aanswer(self, input: Input, run_manager: object, config: RunnableConfig, **kwargs: Any) -> Output:
        engine, question, keywords = self._read(input, config, **kwargs)
        async with aclosing(engine.astream(question, **keywords)) as items:
            while isinstance(item := await anext(items), Step):
                await adispatch_custom_event(STEP_EVENT, step_to_dict(item), config=config)
        return _passed_through(input) | to_output(item)

    def _read(
        self, input: Input, config: RunnableConfig, retriever: Any = None, _engine: ProStep | None = None
    ) -> tuple[ProStep, str, dict[str, Any]]:
        question, history = read_input(input)
        scoped, inner = take_scope(config, self.retriever_key)
        if scoped is not None and retriever is not None:
            raise InputError(f"the call has both retriever= and the config's {self.retriever_key!r}; give one")
        retriever = scoped if retriever is None else retriever
        if retriever is None and self.retriever is None:
            raise InputError(
                f"this chain has no retriever, so each call needs one in the config's {self.retriever_key!r}"
            )
        own = None if retriever is None else as_retriever(retriever, LangChainRetriever)
        return _engine or self._engine, question, {"history": history, "retriever": own, "context": inner}

    def _chunks(
        self, inputs: Iterator[Input], run_manager: object, config: RunnableConfig, **kwargs: Any
    ) -> Iterator[Output]:
        if self.stream_sentences:
            yield from self._sentences(next(inputs), config, **kwargs)
            return
        for key, value in self._answer(next(inputs), run_manager, config, **kwargs).items():
            yield AddableDict({key: value})

    async def _achunks(
        self, inputs: AsyncIterator[Input], run_manager: object, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[Output]:
        if self.stream_sentences:
            async with aclosing(self._asentences(await anext(inputs), config, **kwargs)) as chunks:
                async for chunk in chunks:
                    yield chunk
            return
        for key, value in (await self._aanswer(await anext(inputs), run_manager, config, **kwargs)).items():
            yield AddableDict({key: value})

    def _sentences(self, input: Input, config: RunnableConfig, **kwargs: Any) -> Iterator[Output]:
        engine, question, keywords = self._read(input, config, **kwargs)
        with closing(engine.stream_answer(question, **keywords)) as events:
            for event in events:
                if isinstance(event, Step | DraftDelta):
                    dispatch_custom_event(*_custom_event(event), config=config)
                else:
                    yield from _chunks_of(event, input)

    async def _asentences(self, input: Input, config: RunnableConfig, **kwargs: Any) -> AsyncGenerator[Output, None]:
        engine, question, keywords = self._read(input, config, **kwargs)
        async with aclosing(engine.astream_answer(question, **keywords)) as events:
            async for event in events:
                if isinstance(event, Step | DraftDelta):
                    await adispatch_custom_event(*_custom_event(event), config=config)
                else:
                    for chunk in _chunks_of(event, input):
                        yield chunk


def _custom_event(event: Step | DraftDelta) -> tuple[str, Output]:
    return (STEP_EVENT, step_to_dict(event)) if isinstance(event, Step) else (DRAFT_EVENT, asdict(event))


def _chunks_of(event: AnswerDelta | Result, input: Input) -> list[Output]:
    """Return the chunk for a piece of the answer, or those for a result's other keys."""
    if isinstance(event, AnswerDelta):
        return [AddableDict(answer=event.text)]
    output = _passed_through(input) | to_output(event)
    return [AddableDict({key: value}) for key, value in output.items() if key != "answer"]


def _passed_through(input: Input) -> Output:
    return dict(input) if isinstance(input, Mapping) else {}


def to_output(result: Result) -> Output:
    """Return a result as the dict that the Runnables give."""
    context = [passage.original for passage in result.sources]
    output = {"input": result.question, "context": context, "answer": result.text, "prostep": result.to_dict()}
    return output | ({VALUE_KEY: result.structured.value} if result.structured else {})
