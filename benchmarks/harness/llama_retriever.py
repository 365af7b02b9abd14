"""A LlamaIndex retriever over a prostep corpus."""

from collections.abc import Callable, Iterable

from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from prostep import Passage


class CorpusRetriever(BaseRetriever):
    """Gives LlamaIndex the same passages as prostep gets."""

    def __init__(self, corpus: Callable[[str], Iterable[Passage]]) -> None:
        super().__init__()
        self._corpus = corpus

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        passages = self._corpus(query_bundle.query_str)
        return [NodeWithScore(node=TextNode(text=item.text, metadata={"title": item.title})) for item in passages]
