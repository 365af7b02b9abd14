"""`ProStepTool`."""

from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ArgsSchema, BaseTool
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from langchain_prostep.runnable import Output, ProStepRunnable
from langchain_prostep.scope import with_scope
from prostep.engine.tool import TOOL_DESCRIPTION, TOOL_NAME


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str = Field(description="The whole question, clear without the conversation.")


class ProStepTool(BaseTool):
    """The engine as an agent's tool. It takes the keywords of any tool, and those of `ProStepRunnable`.

    The agent reads the same text as a person, and the titles that it cites. The artifact is the Runnable's output.
    """

    name: str = TOOL_NAME
    description: str = TOOL_DESCRIPTION
    args_schema: ArgsSchema | None = Question
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    _chain: ProStepRunnable = PrivateAttr()

    def __init__(self, **keywords: Any) -> None:
        own = {name: keywords.pop(name) for name in list(keywords) if name in type(self).model_fields}
        super().__init__(**own)
        self._chain = ProStepRunnable(**keywords)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        """Run the tool. It takes `retriever=` as the Runnable does, where any other tool would drop it."""
        return super().invoke(input, self._scoped(config, kwargs), **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        """Run the tool, as `invoke` does, without blocking the event loop."""
        return await super().ainvoke(input, self._scoped(config, kwargs), **kwargs)

    def _scoped(self, config: RunnableConfig | None, kwargs: dict[str, Any]) -> RunnableConfig | None:
        return with_scope(config, self._chain.retriever_key, kwargs.pop("retriever", None))

    def _run(self, question: str) -> tuple[str, Output]:
        return _reply(self._chain.invoke(question))

    async def _arun(self, question: str) -> tuple[str, Output]:
        return _reply(await self._chain.ainvoke(question))


def _reply(output: Output) -> tuple[str, Output]:
    """The agent cannot read the artifact, so the text says what its markers stand for."""
    legend = [
        f"[{number}] {' '.join((source['title'] or source['id']).split())}"
        for number, source in enumerate(output["prostep"]["sources"], 1)
        if f"[{number}]" in output["answer"]
    ]
    return "\n".join([output["answer"], *(["", "Sources:", *legend] if legend else [])]), output
