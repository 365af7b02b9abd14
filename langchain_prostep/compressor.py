"""The verifier as a LangChain document compressor."""

from collections.abc import Sequence

from langchain_core.callbacks import Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document
from langchain_core.runnables import ensure_config

from langchain_prostep.retriever import to_passage
from langchain_prostep.roles import WithVerifier
from prostep import InputError, Trajectory
from prostep.engine.external import filter_passages
from prostep.runtime.run import arun_one, run_one
from prostep.runtime.tasks import Task


class StepVerifierCompressor(WithVerifier, BaseDocumentCompressor):
    """A document compressor that drops the documents that a verifier finds of no help.

    A document that is only a link on the way to the answer helps. One that could not be judged is kept, with a logged
    warning. A chat model is called once for each document.

    Args:
        llm: The chat model that judges. With neither this nor `verifier`, the bundled verifier does, which needs the
            `local` extra.
        verifier: What judges in place of `llm`: a chat model, a function, `"cpu"`, `"cpu-large"`, the folder or
            `"hf:OWNER/NAME"` of an adapter or a grounding cross-encoder, the URL of a `prostep serve`, or a list or
            `prostep.Ensemble` of these.

    Raises:
        ValidationError: From pydantic, if a keyword is unknown or has the wrong type.
        InputError: If a setting is invalid, or conflicts with another.
        ModelError: If a local model or an adapter cannot be loaded.

    Example:
        ```python
        from langchain_prostep import StepVerifierCompressor

        kept = StepVerifierCompressor(llm=chat_model).compress_documents(retriever.invoke(question), question)
        ```
    """

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        """Return the documents that help to answer the query.

        Args:
            documents: The retrieved documents.
            query: The query that found them.
            callbacks: They get the calls to the verifier's chat model.

        Returns:
            The documents that are kept, in order and unchanged.

        Raises:
            InputError: If the query is empty, or `documents` is not a list of Documents.
        """
        return run_one(self._screen(documents, query), ensure_config({"callbacks": callbacks}))

    async def acompress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        """Return the documents that help to answer the query, without blocking the event loop.

        Args:
            documents: The retrieved documents.
            query: The query that found them.
            callbacks: They get the calls to the verifier's chat model.

        Returns:
            The documents that are kept, in order and unchanged.

        Raises:
            InputError: If the query is empty, or `documents` is not a list of Documents.
        """
        return await arun_one(self._screen(documents, query), ensure_config({"callbacks": callbacks}))

    def _screen(self, documents: Sequence[Document], query: str) -> Task[list[Document]]:
        if not isinstance(query, str) or not query.strip():
            raise InputError("documents are judged against a query: give query as a string")
        if not isinstance(documents, list | tuple) or not all(isinstance(item, Document) for item in documents):
            raise InputError("documents must be a list of Documents")
        kept = yield from filter_passages(self._judge, Trajectory(query), query, list(map(to_passage, documents)))
        return [passage.original for passage in kept]
