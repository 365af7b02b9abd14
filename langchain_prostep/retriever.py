"""Adapt a LangChain retriever, and its Documents, to the core."""

from numbers import Real
from typing import Any

from langchain_core.documents import Document
from langchain_core.runnables import Runnable, RunnableConfig

from prostep.errors import InputError
from prostep.runtime.tasks import Service
from prostep.schema.steps import Passage


class LangChainRetriever(Service):
    """Any Runnable from a string to Documents, as a service. A call's context is its config."""

    is_model = False
    inline = True

    def __init__(self, retriever: Runnable[str, Any]) -> None:
        super().__init__()
        if not isinstance(retriever, Runnable):
            raise InputError(
                f"retriever must be a Runnable, such as store.as_retriever(), not {type(retriever).__name__}"
            )
        self._retriever = retriever

    def call(self, request: str, context: RunnableConfig) -> list[Passage]:
        return _passages(self._retriever.invoke(request, context))

    async def acall(self, request: str, context: RunnableConfig) -> list[Passage]:
        return _passages(await self._retriever.ainvoke(request, context))


def _passages(found: Any) -> list[Passage]:
    if not isinstance(found, list | tuple):
        raise InputError(f"the retriever must return a list of Documents, not {type(found).__name__}")
    return [to_passage(document) for document in found]


def to_passage(document: Any) -> Passage:
    """Return a Document as a passage, with the title, id and score that its metadata gives."""
    if not isinstance(document, Document):
        raise InputError(f"the retriever must return a list of Documents, not of {type(document).__name__}")
    metadata = document.metadata
    score = metadata.get("relevance_score", metadata.get("score"))  # rerankers write the first, stores the second
    id = document.id or metadata.get("id")
    return Passage(
        document.page_content,
        title=str(metadata.get("title") or ""),
        id="" if id is None else str(id),
        score=float(score) if isinstance(score, Real) else None,
        metadata=metadata,
        original=document,
    )
