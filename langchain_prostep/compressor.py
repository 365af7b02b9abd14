"""`StepVerifierCompressor`."""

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
    """Drops the documents that a verifier finds of no help. One that is only a link on the way to the answer helps."""

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        return run_one(self._screen(documents, query), ensure_config({"callbacks": callbacks}))

    async def acompress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks | None = None
    ) -> list[Document]:
        return await arun_one(self._screen(documents, query), ensure_config({"callbacks": callbacks}))

    def _screen(self, documents: Sequence[Document], query: str) -> Task[list[Document]]:
        if not isinstance(query, str) or not query.strip():
            raise InputError("documents are judged against a query: give query as a string")
        if not isinstance(documents, list | tuple) or not all(isinstance(item, Document) for item in documents):
            raise InputError("documents must be a list of Documents")
        kept = yield from filter_passages(self._judge, Trajectory(query), query, list(map(to_passage, documents)))
        return [passage.original for passage in kept]
