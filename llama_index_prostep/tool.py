"""The query engine as a LlamaIndex tool."""

from typing import Any

from llama_index.core.tools import QueryEngineTool, ToolOutput

from prostep import Result
from prostep.results.source_names import with_source_list


class CitingTool(QueryEngineTool):
    """A tool over a `ProStepQueryEngine`, whose text ends with the sources that its markers stand for."""

    def call(self, *args: Any, **kwargs: Any) -> ToolOutput:
        return _with_sources(super().call(*args, **kwargs))

    async def acall(self, *args: Any, **kwargs: Any) -> ToolOutput:
        return _with_sources(await super().acall(*args, **kwargs))


def _with_sources(output: ToolOutput) -> ToolOutput:
    result = Result.from_dict(output.raw_output.metadata["prostep"])
    if result.structured is None or result.structured.value is None:  # a value is given as JSON, and has no markers
        output.content = with_source_list(result)
    return output
