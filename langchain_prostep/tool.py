"""The engine as a LangChain tool."""

from collections.abc import Callable
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ArgsSchema, BaseTool, ToolException
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from langchain_prostep.runnable import Output, ProStepRunnable
from langchain_prostep.scope import with_scope
from prostep import InputError, Result
from prostep.engine.engine import check_question
from prostep.engine.tool import TOOL_DESCRIPTION, TOOL_NAME
from prostep.results.source_names import with_source_list


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str = Field(description="The whole question, clear without the conversation.")


class QuestionError(ToolException, InputError):
    """A question that the agent can put right, such as an empty one."""


class ProStepTool(BaseTool):
    """A tool that lets an agent ask a multi-hop question of your documents, with every step judged.

    The agent reads the same text as a person would, followed by the names of the sources that it cites. The message's
    `artifact` is the output of `ProStepRunnable`.

    Args:
        name: The name by which the agent calls the tool. The default is `ask_documents`.
        description: What the agent is told about it. The default asks it to say when an answer is unverified.
        args_schema: The schema of a call, which has the one argument `question`.
        response_format: Leave it at `"content_and_artifact"`, which is what the tool returns.
        handle_tool_error: By default, an empty or overlong question goes back to the agent as an error message. With
            False, it raises a `ToolException` that is also an `InputError`. Any other failure is always raised.
        **keywords: Those of any tool, such as `tags` or `return_direct`, and those of `ProStepRunnable` below.

    Keyword Args:
        retriever: Any Runnable from a string to a list of Documents, or a list of `prostep.Source`s that each hold one.
            With None, each call must bring its own.
        llm: The chat model that writes and judges the steps. With none, the bundled models run on the CPU, which needs
            the `local` extra.
        retriever_key: The key in a config's `configurable` under which a call may bring its own retriever, such as a
            tenant's. The default is `"prostep_retriever"`.
        stream_sentences: Ignored, since an agent reads a tool's text whole.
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
        notices: Your own sentences for the cases `unverified`, `rejected`, `not_covered`, `no_answer`, `deferred` and
            `error`.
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
        from langchain.agents import create_agent
        from langchain_prostep import ProStepTool

        agent = create_agent(chat_model, [ProStepTool(retriever=retriever, llm=chat_model)])
        ```
    """

    name: str = TOOL_NAME
    description: str = TOOL_DESCRIPTION
    args_schema: ArgsSchema | None = Question
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"
    handle_tool_error: bool | str | Callable[[ToolException], Any] | None = True

    _chain: ProStepRunnable = PrivateAttr()

    def __init__(self, **keywords: Any) -> None:
        own = {name: keywords.pop(name) for name in list(keywords) if name in type(self).model_fields}
        super().__init__(**own)
        self._chain = ProStepRunnable(**keywords)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        """Answer one question.

        Args:
            input: The question, a dict with the key `question`, or a model's tool call.
            config: It reaches every retriever and model call, and may hold a retriever under `retriever_key`.
            **kwargs: `retriever`, a retriever for this call alone, and the keywords of any tool's `invoke`.

        Returns:
            For a tool call, a `ToolMessage` with its artifact; otherwise the text alone.
        """
        return super().invoke(input, self._scoped(config, kwargs), **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        """Answer one question, without blocking the event loop.

        Args:
            input: The question, a dict with the key `question`, or a model's tool call.
            config: It reaches every retriever and model call, and may hold a retriever under `retriever_key`.
            **kwargs: `retriever`, a retriever for this call alone, and the keywords of any tool's `invoke`.

        Returns:
            For a tool call, a `ToolMessage` with its artifact; otherwise the text alone.
        """
        return await super().ainvoke(input, self._scoped(config, kwargs), **kwargs)

    def _scoped(self, config: RunnableConfig | None, kwargs: dict[str, Any]) -> RunnableConfig | None:
        return with_scope(config, self._chain.retriever_key, kwargs.pop("retriever", None))

    def _run(self, question: str) -> tuple[str, Output]:
        return _reply(self._chain.invoke(_checked(question)))

    async def _arun(self, question: str) -> tuple[str, Output]:
        return _reply(await self._chain.ainvoke(_checked(question)))


def _checked(question: str) -> str:
    """Return a usable question. Other input errors, such as a missing retriever, are not the agent's to correct."""
    try:
        check_question(question)
    except InputError as error:
        raise QuestionError(str(error)) from None
    return question


def _reply(output: Output) -> tuple[str, Output]:
    """Return the tool's text and its artifact."""
    return with_source_list(Result.from_dict(output["prostep"])), output
