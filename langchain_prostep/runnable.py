"""`ProStepRunnable`: the engine as a LangChain Runnable."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import AddableDict, Runnable, RunnableConfig, RunnableSerializable
from pydantic import ConfigDict, Field, PrivateAttr

from langchain_prostep.chat import LangChainChat
from langchain_prostep.inputs import Input, read_input
from langchain_prostep.retriever import LangChainRetriever
from langchain_prostep.wrappers import unwrapped
from prostep import Budget, Ensemble, InputError, ProStep, Result, Step
from prostep.policies.prompted import AnswerStyle
from prostep.release import OnUnverified
from prostep.results import step_to_dict
from prostep.search.requests import Density

STEP_EVENT = "prostep_step"

Output = dict[str, Any]


class ProStepRunnable(RunnableSerializable[Input, Output]):
    """Answers multi-hop questions from a retriever, judging every step. The keywords are those of `prostep.ProStep`.

    It takes a question, a list of messages, or a dict of `input` (or `question`) and `chat_history`. It returns
    `input`, `answer`, `context` (the cited Documents) and `prostep` (the whole result). See docs/langchain.md.
    """

    # Frozen, since the engine is built once: a field assigned later would have no effect.
    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True, hide_input_in_errors=True)

    # Any of these four may hold a key in plain text, so they stay out of `repr` and of every serialised form.
    retriever: Runnable[str, Any] = Field(repr=False, exclude=True)
    llm: Any = Field(default=None, repr=False, exclude=True)
    policy: Any = Field(default=None, repr=False, exclude=True)
    verifier: Any = Field(default=None, repr=False, exclude=True)
    strategy: str = "tree"
    checking: Density = "auto"
    budget: Budget | None = None
    instructions: str = ""
    answer_style: AnswerStyle = "full"
    min_confidence: float | None = None
    calibration: str | Path | None = None
    on_unverified: OnUnverified = "answer"
    seed: int = 0
    citations: bool = True
    prompts: Mapping[str, str] | None = None

    _engine: ProStep = PrivateAttr()

    def __init__(self, **fields: Any) -> None:
        # Not in a validator, where pydantic would wrap the engine's one-line errors in its own.
        super().__init__(**fields)
        self._engine = self._new_engine()

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Pydantic's own copy would go on answering from the original's retriever and settings."""
        copy = super().model_copy(update=update, deep=deep)
        copy._engine = copy._new_engine()
        return copy

    def _new_engine(self) -> ProStep:
        return ProStep(
            LangChainRetriever(self.retriever),
            llm=LangChainChat(self.llm) if isinstance(self.llm, Runnable) else self.llm,
            policy=_for_role(self.policy, "policy"),
            verifier=_for_role(self.verifier, "verifier"),
            strategy=self.strategy,
            checking=self.checking,
            budget=self.budget,
            instructions=self.instructions,
            answer_style=self.answer_style,
            min_confidence=self.min_confidence,
            calibration=self.calibration,
            on_unverified=self.on_unverified,
            seed=self.seed,
            citations=self.citations,
            prompts=self.prompts,
        )

    def invoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        return self._call_with_config(self._answer, input, config, **kwargs)

    async def ainvoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        return await self._acall_with_config(self._aanswer, input, config, **kwargs)

    def stream(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Output]:
        return self._transform_stream_with_config(iter([input]), self._chunks, config, **kwargs)

    def astream(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Output]:
        async def inputs() -> AsyncIterator[Input]:
            yield input

        return self._atransform_stream_with_config(inputs(), self._achunks, config, **kwargs)

    def _answer(self, input: Input, run_manager: object, config: RunnableConfig) -> Output:
        question, history = read_input(input)
        with closing(self._engine.stream(question, history=history, context=config)) as items:
            while isinstance(item := next(items), Step):
                dispatch_custom_event(STEP_EVENT, step_to_dict(item), config=config)
        return _output(item)

    async def _aanswer(self, input: Input, run_manager: object, config: RunnableConfig) -> Output:
        question, history = read_input(input)
        async with aclosing(self._engine.astream(question, history=history, context=config)) as items:
            while isinstance(item := await anext(items), Step):
                await adispatch_custom_event(STEP_EVENT, step_to_dict(item), config=config)
        return _output(item)

    def _chunks(self, inputs: Iterator[Input], run_manager: object, config: RunnableConfig) -> Iterator[Output]:
        for key, value in self._answer(next(inputs), run_manager, config).items():
            yield AddableDict({key: value})

    async def _achunks(
        self, inputs: AsyncIterator[Input], run_manager: object, config: RunnableConfig
    ) -> AsyncIterator[Output]:
        for key, value in (await self._aanswer(await anext(inputs), run_manager, config)).items():
            yield AddableDict({key: value})


def _output(result: Result) -> Output:
    context = [passage.original for passage in result.sources]
    return {"input": result.question, "context": context, "answer": result.text, "prostep": result.to_dict()}


def _for_role(value: Any, role: str) -> Any:
    """A policy or a verifier, with each LangChain chat model in it as one of ours."""
    if isinstance(value, Ensemble):
        return replace(value, members=_for_role(list(value.members), role))
    if isinstance(value, list | tuple):
        return [_for_role(member, role) for member in value]
    if not isinstance(value, Runnable):
        return value
    if not isinstance(unwrapped(value)[0], BaseChatModel):
        raise InputError(f"a Runnable given as {role} must be a chat model, not {type(value).__name__}")
    return LangChainChat(value)
