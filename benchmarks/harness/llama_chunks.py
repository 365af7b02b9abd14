"""Ask through LlamaIndex, over the chunks of its default splitter. Text and search are as in `Corpus`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import bm25s
from llama_index.core import Document
from llama_index.core.node_parser import SentenceSplitter
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle

from benchmarks.harness.questions import Answer, paired
from benchmarks.harness.verifiers import UNHURRIED
from llama_index_prostep import ProStepQueryEngine
from prostep import Corpus, Result
from prostep.formats.questions import Question
from prostep.retrieval.corpus import PASSAGES
from prostep.retrieval.tokens import search_terms


class ChunkRetriever(BaseRetriever):
    """BM25 over a corpus's files, cut into chunks of 1,024 tokens."""

    def __init__(self, corpus: Corpus) -> None:
        super().__init__()
        self._nodes = SentenceSplitter().get_nodes_from_documents(list(_documents(corpus)))
        self._index = bm25s.BM25()
        self._index.index([search_terms(node.get_content()) for node in self._nodes], show_progress=False)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        tokens = self._index.get_tokens_ids(list(dict.fromkeys(search_terms(query_bundle.query_str))))
        scores = enumerate(self._index.get_scores_from_ids(tokens) if tokens else ())
        best = sorted(scores, key=lambda pair: -pair[1])[:PASSAGES]
        return [NodeWithScore(node=self._nodes[number], score=float(score)) for number, score in best if score > 0]


def ask(questions: Sequence[Question], corpus: Corpus) -> list[Answer]:
    """Return the answers of a query engine on the CPU profile, at its default settings."""
    engine = ProStepQueryEngine.from_args(ChunkRetriever(corpus), policy="cpu", budget=UNHURRIED)
    responses = engine.query_many(question.text for question in questions)
    return paired(questions, [Result.from_dict(response.metadata["prostep"]) for response in responses])


def _documents(corpus: Corpus) -> Iterator[Document]:
    """Yield each file's text, with its titles as headings. As from LlamaIndex's own readers, it has its path."""
    for file, passages in groupby(corpus, lambda passage: passage.metadata["file"]):
        parts = []
        for title, section in groupby(passages, lambda passage: passage.title):
            parts += [*([f"# {title}"] if title else []), *(passage.text for passage in section)]
        yield Document(text="\n\n".join(parts), metadata={"file_path": file})
