"""`output_cls` and `as_structured_llm`, and the response that they give."""

from typing import Any

from llama_index.core.base.response.schema import PydanticResponse, Response
from llama_index.core.llms.structured_llm import StructuredLLM

from prostep import InputError
from prostep.schema.output import OutputSchema


class StructuredResponse(PydanticResponse):
    """A response whose value may be None. Its text is then the reader's text, where LlamaIndex's would be "None"."""

    def __str__(self) -> str:
        if self.response is not None:
            return self.response.model_dump_json()
        return str((self.metadata or {})["prostep"]["text"])

    def get_response(self) -> Response:
        return Response(str(self), self.source_nodes, self.metadata)


def with_schema(llm: Any, output_cls: Any) -> tuple[Any, OutputSchema | None]:
    """Return the plain LLM, and the schema that either argument asks for, if any."""
    if isinstance(llm, StructuredLLM):
        if output_cls not in (None, llm.output_cls):
            raise InputError("output_cls and as_structured_llm name different classes; give only one")
        llm, output_cls = llm.llm, llm.output_cls
    return llm, None if output_cls is None else OutputSchema.of_model(output_cls, "output_cls")
