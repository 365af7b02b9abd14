"""`ProStepRunnable`: the engine as a LangChain Runnable."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing
from pathlib import Path
from typing import Any

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.runnables import AddableDict, Runnable, RunnableConfig, RunnableSerializable
from pydantic import Field, InstanceOf, PrivateAttr

from langchain_prostep.inputs import Input, read_input
from langchain_prostep.retriever import LangChainRetriever
from langchain_prostep.roles import WithModels, chat_model, for_role
from langchain_prostep.scope import RETRIEVER_KEY, take_scope
from prostep import Budget, InputError, ProStep, Result, Source, Step
from prostep.engine.engine import for_batches
from prostep.results.result import step_to_dict
from prostep.retrieval.sources import as_retriever
from prostep.schema.options import AnswerStyle, Checking, OnUnverified

STEP_EVENT = "prostep_step"

Output = dict[str, Any]
Configs = RunnableConfig | list[RunnableConfig] | None


class ProStepRunnable(WithModels, RunnableSerializable[Input, Output]):
    """Answers multi-hop questions from a retriever, judging every step. The keywords are those of `prostep.ProStep`.

    It takes a question, a list of messages, or a dict of `input` (or `question`) and `chat_history`. It returns
    `input`, `answer`, `context` (the cited Documents) and `prostep` (the whole result). See docs/langchain.md.
    """

    model_config = WithModels.model_config

    retriever: Runnable[str, Any] | list[InstanceOf[Source]] | None = Field(repr=False, exclude=True)
    retriever_key: str = RETRIEVER_KEY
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

    _engine: ProStep = PrivateAttr()

    def _set_up(self) -> None:
        self._engine = ProStep(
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
        )

    def invoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        """Answer one question. A retriever for this call alone goes in the config, under `retriever_key`."""
        return self._call_with_config(self._answer, input, config, **kwargs)

    async def ainvoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        return await self._acall_with_config(self._aanswer, input, config, **kwargs)

    def batch(
        self, inputs: list[Input], config: Configs = None, *, return_exceptions: bool = False, **kwargs: Any
    ) -> list[Output]:
        """A question that fails gets the status `error`, or its exception if that is asked for. The rest go on."""
        kwargs["_engine"] = for_batches(self._engine, raises=return_exceptions)
        return super().batch(inputs, config, return_exceptions=return_exceptions, **kwargs)

    async def abatch(
        self, inputs: list[Input], config: Configs = None, *, return_exceptions: bool = False, **kwargs: Any
    ) -> list[Output]:
        kwargs["_engine"] = for_batches(self._engine, raises=return_exceptions)
        return await super().abatch(inputs, config, return_exceptions=return_exceptions, **kwargs)

    def stream(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Output]:
        return self._transform_stream_with_config(iter([input]), self._chunks, config, **kwargs)

    def astream(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Output]:
        async def inputs() -> AsyncIterator[Input]:
            yield input

        return self._atransform_stream_with_config(inputs(), self._achunks, config, **kwargs)

    def _answer(self, input: Input, run_manager: object, config: RunnableConfig, **kwargs: Any) -> Output:
        engine, question, keywords = self._read(input, config, **kwargs)
        with closing(engine.stream(question, **keywords)) as items:
            while isinstance(item := next(items), Step):
                dispatch_custom_event(STEP_EVENT, step_to_dict(item), config=config)
        return to_output(item)

    async def _aanswer(self, input: Input, run_manager: object, config: RunnableConfig, **kwargs: Any) -> Output:
        engine, question, keywords = self._read(input, config, **kwargs)
        async with aclosing(engine.astream(question, **keywords)) as items:
            while isinstance(item := await anext(items), Step):
                await adispatch_custom_event(STEP_EVENT, step_to_dict(item), config=config)
        return to_output(item)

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
        for key, value in self._answer(next(inputs), run_manager, config, **kwargs).items():
            yield AddableDict({key: value})

    async def _achunks(
        self, inputs: AsyncIterator[Input], run_manager: object, config: RunnableConfig, **kwargs: Any
    ) -> AsyncIterator[Output]:
        for key, value in (await self._aanswer(await anext(inputs), run_manager, config, **kwargs)).items():
            yield AddableDict({key: value})


def to_output(result: Result) -> Output:
    context = [passage.original for passage in result.sources]
    return {"input": result.question, "context": context, "answer": result.text, "prostep": result.to_dict()}
