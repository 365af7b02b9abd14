"""Adapt a LlamaIndex retriever, and its nodes, to the core."""

import asyncio
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.retrievers import BaseRetriever, VectorIndexRetriever
from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle
from llama_index.core.vector_stores.types import BasePydanticVectorStore

from llama_index_prostep.checks import check
from llama_index_prostep.overrides import inherits
from prostep import InputError, Passage
from prostep.runtime.tasks import Service


class NodeRetriever(Service):
    """A LlamaIndex retriever and its postprocessors, as a service.

    Each search gets a new `QueryBundle`, since a retriever stores the query's embedding in it. A search for `question`
    gets a copy of that bundle, with what a transform such as HyDE has put in it.
    """

    is_model = False
    inline = True

    def __init__(
        self,
        retriever: BaseRetriever,
        postprocessors: Sequence[BaseNodePostprocessor],
        question: QueryBundle | None,
        top_k: int | None,
    ) -> None:
        super().__init__()
        check("retriever", retriever, BaseRetriever, "a LlamaIndex retriever, such as index.as_retriever()")
        retriever = retriever if top_k is None else _with_top_k(retriever, top_k)
        self._retriever, self._postprocessors, self._question = retriever, postprocessors, question

    def call(self, request: str, context: Any) -> list[Passage]:
        bundle = self._bundle(request)
        nodes = self._retriever.retrieve(bundle)
        for postprocessor in self._postprocessors:
            nodes = postprocessor.postprocess_nodes(nodes, query_bundle=bundle)
        return [to_passage(node) for node in nodes]

    async def acall(self, request: str, context: Any) -> list[Passage]:
        bundle = self._bundle(request)
        if _sync_only(self._retriever):
            nodes = await asyncio.to_thread(self._retriever.retrieve, bundle)
        else:
            nodes = await self._retriever.aretrieve(bundle)
        for postprocessor in self._postprocessors:
            nodes = await postprocessor.apostprocess_nodes(nodes, query_bundle=bundle)
        return [to_passage(node) for node in nodes]

    def _bundle(self, query: str) -> QueryBundle:
        return replace(self._question) if self._question and self._question.query_str == query else QueryBundle(query)


def to_passage(found: NodeWithScore) -> Passage:
    """Return a node as a passage, with the text and metadata that LlamaIndex would show to an LLM."""
    node = found.node
    # Models read the title, and a result's record is stored and passed on. Neither may hold what the node hides.
    metadata = {key: value for key, value in node.metadata.items() if key not in node.excluded_llm_metadata_keys}
    return Passage(
        node.get_content(MetadataMode.LLM),
        title=str(metadata.get("title") or ""),
        id=node.node_id,
        score=found.score,
        metadata=metadata,
        original=found,
    )


def _with_top_k(retriever: BaseRetriever, top_k: Any) -> BaseRetriever:
    """Return a copy of a retriever that finds `top_k` nodes. The original may serve other engines."""
    if isinstance(top_k, bool) or not isinstance(top_k, int) or top_k < 1:
        raise InputError(f"similarity_top_k must be a whole number from 1 up, not {top_k!r}")
    changed = copy(retriever)
    if not hasattr(changed, "similarity_top_k"):
        name = type(retriever).__name__
        raise InputError(f"similarity_top_k is not supported: {name} has no such setting, so limit it as you build it")
    changed.similarity_top_k = top_k
    return changed


def _sync_only(retriever: BaseRetriever) -> bool:
    """Return whether `aretrieve` would run sync code on the event loop, as it does for the default vector store."""
    if isinstance(retriever, VectorIndexRetriever) and inherits(retriever, VectorIndexRetriever, "_aretrieve"):
        return inherits(retriever._vector_store, BasePydanticVectorStore, "aquery")
    return inherits(retriever, BaseRetriever, "_aretrieve")
