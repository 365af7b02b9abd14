"""The verifier as a LlamaIndex node postprocessor."""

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
    """A node postprocessor that drops the nodes that a verifier finds of no help.

    A node that is only a link on the way to the answer helps. A node with no text is kept. So is one that could not be
    judged, with a logged warning. An LLM is called once for each node.

    `to_dict()` and `repr` leave the models out, since they may hold a key. Restore with `from_dict(data, llm=llm)`.

    Args:
        llm: The LLM that judges. With neither this nor `verifier`, it is `Settings.llm` if you have set one, and
            otherwise the bundled verifier judges, which needs the `local` extra.
        verifier: What judges in place of `llm`: a chat model, a function, `"cpu"`, `"cpu-large"`, the folder or
            `"hf:OWNER/NAME"` of an adapter or a grounding cross-encoder, the URL of a `prostep serve`, or a list or
            `prostep.Ensemble` of these.
        callback_manager: The callback manager that every LlamaIndex postprocessor has.

    Raises:
        InputError: If a setting is invalid, or conflicts with another.
        ModelError: If a local model or an adapter cannot be loaded.

    Example:
        ```python
        from llama_index_prostep import StepVerifierPostprocessor

        engine = index.as_query_engine(node_postprocessors=[StepVerifierPostprocessor(llm=llm)])
        ```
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
        """Return the name under which LlamaIndex serialises this component."""
        return "StepVerifierPostprocessor"

    def postprocess_nodes(
        self,
        nodes: list[NodeWithScore],
        query_bundle: QueryBundle | None = None,
        query_str: str | None = None,
        trajectory: Trajectory | None = None,
    ) -> list[NodeWithScore]:
        """Return the nodes that help to answer the query or, given a trajectory, that trajectory's question.

        Args:
            nodes: The retrieved nodes.
            query_bundle: The query that found them.
            query_str: The same as a string. Give one of the two.
            trajectory: The question and the steps so far, if this search is a later hop.

        Returns:
            The nodes that are kept, in order and unchanged.

        Raises:
            InputError: If there is no query, or both forms of it, or an argument has the wrong type.
        """
        return self._postprocess_nodes(nodes, _bundle(query_bundle, query_str), trajectory)

    async def apostprocess_nodes(
        self,
        nodes: list[NodeWithScore],
        query_bundle: QueryBundle | None = None,
        query_str: str | None = None,
        trajectory: Trajectory | None = None,
    ) -> list[NodeWithScore]:
        """Return the nodes that help, as `postprocess_nodes` does, without blocking the event loop.

        Args:
            nodes: The retrieved nodes.
            query_bundle: The query that found them.
            query_str: The same as a string. Give one of the two.
            trajectory: The question and the steps so far, if this search is a later hop.

        Returns:
            The nodes that are kept, in order and unchanged.

        Raises:
            InputError: If there is no query, or both forms of it, or an argument has the wrong type.
        """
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
