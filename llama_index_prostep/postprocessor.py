"""`StepVerifierPostprocessor`."""

import asyncio
import threading
from typing import Any

from llama_index.core.bridge.pydantic import Field, PrivateAttr
from llama_index.core.callbacks import CallbackManager
from llama_index.core.llms import LLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import NodeWithScore, QueryBundle

from llama_index_prostep.llms import verifier_for
from llama_index_prostep.retrievers import to_passage
from prostep import InputError, Trajectory
from prostep.engine.external import filter_passages
from prostep.models.chat.base import ChatModel
from prostep.runtime.run import arun_one, run_one
from prostep.runtime.tasks import Task
from prostep.verifiers.base import BaseVerifier


class StepVerifierPostprocessor(BaseNodePostprocessor):
    """Drops the nodes that a verifier finds of no help. A node that is only a link on the way to the answer helps.

    Alone, it judges each node as the result of searching for the query. Given a `trajectory`, it judges each as the
    result of that search after those steps, towards that trajectory's question.
    """

    # Either may hold an API key.
    llm: Any = Field(default=None, exclude=True, repr=False, frozen=True)
    verifier: Any = Field(default=None, exclude=True, repr=False, frozen=True)
    _judge: BaseVerifier = PrivateAttr()

    def __init__(
        self,
        llm: LLM | ChatModel | None = None,
        *,
        verifier: Any = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        fields: dict[str, Any] = {"llm": llm, "verifier": verifier}
        super().__init__(callback_manager=callback_manager or CallbackManager(), **fields)
        self._judge = verifier_for(llm, verifier)

    @classmethod
    def class_name(cls) -> str:
        return "StepVerifierPostprocessor"

    def postprocess_nodes(
        self,
        nodes: list[NodeWithScore],
        query_bundle: QueryBundle | None = None,
        query_str: str | None = None,
        trajectory: Trajectory | None = None,
    ) -> list[NodeWithScore]:
        return self._postprocess_nodes(nodes, _bundle(query_bundle, query_str), trajectory)

    async def apostprocess_nodes(
        self,
        nodes: list[NodeWithScore],
        query_bundle: QueryBundle | None = None,
        query_str: str | None = None,
        trajectory: Trajectory | None = None,
    ) -> list[NodeWithScore]:
        return await self._apostprocess_nodes(nodes, _bundle(query_bundle, query_str), trajectory)

    def _postprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None, trajectory: Trajectory | None = None
    ) -> list[NodeWithScore]:
        return run_one(self._screen(nodes, query_bundle, trajectory), threading.Lock())

    async def _apostprocess_nodes(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None = None, trajectory: Trajectory | None = None
    ) -> list[NodeWithScore]:
        return await arun_one(self._screen(nodes, query_bundle, trajectory), asyncio.Lock())

    def _screen(
        self, nodes: list[NodeWithScore], query_bundle: QueryBundle | None, trajectory: Trajectory | None
    ) -> Task[list[NodeWithScore]]:
        if not isinstance(query_bundle, QueryBundle) or not query_bundle.query_str.strip():
            raise InputError("nodes are judged against a query: give query_str, or a QueryBundle as query_bundle")
        if not isinstance(trajectory, Trajectory | None):
            raise InputError(f"trajectory must be a prostep.Trajectory, not {type(trajectory).__name__}")
        for node in nodes:
            if not isinstance(node, NodeWithScore):
                raise InputError(f"nodes must be a list of NodeWithScore, not of {type(node).__name__}")

        query = query_bundle.query_str
        kept = yield from filter_passages(
            self._judge, trajectory or Trajectory(query), query, list(map(to_passage, nodes))
        )
        return [passage.original for passage in kept]


def _bundle(query_bundle: QueryBundle | None, query_str: str | None) -> QueryBundle | None:
    if query_bundle is not None and query_str is not None:
        raise InputError("give query_str or query_bundle, not both")
    return query_bundle if query_str is None else QueryBundle(query_str)
