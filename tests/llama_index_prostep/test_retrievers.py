import asyncio
import json
import threading
from datetime import date

import numpy as np
import pytest
from llama_index.core import StorageContext, VectorStoreIndex
from llama_index.core.indices.query.query_transform import HyDEQueryTransform
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.query_engine import TransformQueryEngine
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.core.vector_stores import SimpleVectorStore

from llama_index_prostep import ProStepQueryEngine
from prostep import InputError, Source
from tests.llama_index_prostep.parts import DECOY, Finder, Local, WordHash, aquery, bridge_nodes, ids, query, scored
from tests.support.bridge import ANSWER, FOUNDER, QUESTION


def test_postprocessors_run_in_order_on_every_hop(index, llm, ask):
    seen = []

    class DropLast(BaseNodePostprocessor):
        def _postprocess_nodes(self, nodes, query_bundle=None):
            seen.append((query_bundle.query_str, len(nodes)))
            return nodes[:-1]

    retriever = index.as_retriever(similarity_top_k=3)
    response = ask(ProStepQueryEngine.from_args(retriever, llm=llm, node_postprocessors=[DropLast(), DropLast()]))
    assert seen == [(QUESTION, 3), (QUESTION, 2), ("Ida Varnek birthplace", 3), ("Ida Varnek birthplace", 2)]
    assert ids(response.source_nodes) == ["bridge", "founder"]


def searches(response):
    return [step["passage_ids"] for step in response.metadata["prostep"]["steps"] if "search" in step]


@pytest.mark.parametrize("as_source", [False, True])
def test_hyde_steers_the_first_search_alone(retriever, llm, server, ask, as_source):
    engine = ProStepQueryEngine([Source("notes", "", retriever)] if as_source else retriever, llm)
    hyde = HyDEQueryTransform(Local(write=lambda prompt: f"{DECOY} Invented."), include_original=False)
    transformed = TransformQueryEngine(engine, hyde)
    assert searches(ask(transformed)) == [["decoy"], ["founder"]]
    assert ids(transformed.retrieve(QueryBundle(QUESTION))) == ["decoy"]
    assert searches(query(engine)) == [["bridge"], ["founder"]]
    assert "Invented" not in str(server.asked)


def test_a_ready_embedding_goes_to_one_retriever_and_a_bundle_is_never_changed(retriever, llm):
    ready, plain = QueryBundle(QUESTION, embedding=WordHash().get_query_embedding(DECOY)), QueryBundle(QUESTION)
    engine = ProStepQueryEngine(retriever, llm)
    assert [searches(engine.query(bundle))[0] for bundle in (ready, plain)] == [["decoy"], ["bridge"]]
    assert plain.embedding is None
    assert ids(engine.with_retriever([Source("notes", "", retriever)]).retrieve(ready)) == ["bridge"]


@pytest.mark.parametrize(
    "retrieve", [ProStepQueryEngine.retrieve, lambda *given: asyncio.run(given[0].aretrieve(given[1]))]
)
def test_retrieve_gives_one_searchs_nodes_and_calls_no_model(llm, server, retrieve):
    class DropDecoy(BaseNodePostprocessor):
        def _postprocess_nodes(self, nodes, query_bundle=None):
            return [node for node in nodes if node.node_id != "decoy"]

    bridge, decoy, founder = bridge_nodes()
    first, second = Finder(lambda query: [decoy, bridge]), Finder(lambda query: [founder])
    engine = ProStepQueryEngine(None, llm, node_postprocessors=[DropDecoy()])
    assert list(map(id, retrieve(engine.with_retriever(first), QUESTION))) == [id(bridge)]
    both = engine.with_retriever([Source("works", "", first), Source("people", "", second)])
    assert ids(retrieve(both, QueryBundle(QUESTION))) == ["bridge", "founder"]
    with pytest.raises(InputError, match="no retriever"):
        retrieve(engine, QUESTION)
    assert server.asked == []


def test_the_questions_embedding_is_not_reused_for_a_later_hop(retriever, llm, ask):
    bundle = QueryBundle(QUESTION, embedding=WordHash().get_query_embedding(QUESTION))
    assert ask(ProStepQueryEngine.from_args(retriever, llm=llm), bundle).response == ANSWER


@pytest.mark.parametrize(("ask", "on_callers_thread"), [(query, True), (aquery, False)])
def test_a_sync_retriever_runs_on_the_callers_thread_unless_that_is_a_loop(llm, ask, on_callers_thread):
    threads = []
    retriever = Finder(lambda query: threads.append(threading.current_thread()) or bridge_nodes())
    ask(ProStepQueryEngine.from_args(retriever, llm=llm))
    assert [thread is threading.current_thread() for thread in threads] == [on_callers_thread]


def test_a_vector_store_without_async_code_is_kept_off_the_loop(retriever, llm, monkeypatch):
    threads, search = [], SimpleVectorStore.query

    def watched(self, query):
        threads.append(threading.current_thread())
        return search(self, query)

    monkeypatch.setattr(SimpleVectorStore, "query", watched)
    aquery(ProStepQueryEngine.from_args(retriever, llm=llm))
    assert [thread is threading.current_thread() for thread in threads] == [False, False]


def test_a_vector_store_with_only_an_async_client_is_awaited(llm):
    class AsyncOnly(SimpleVectorStore):
        def query(self, query):
            raise NotImplementedError

        async def aquery(self, query):
            return super().query(query)

    index = VectorStoreIndex(
        [found.node for found in bridge_nodes()],
        embed_model=WordHash(),
        storage_context=StorageContext.from_defaults(vector_store=AsyncOnly()),
        transformations=[list],
    )
    assert aquery(ProStepQueryEngine.from_args(index.as_retriever(), llm=llm)).response == ANSWER


def test_a_retrievers_own_async_code_is_awaited(llm):
    class Async(Finder):
        async def _aretrieve(self, query_bundle):
            return bridge_nodes()

    assert aquery(ProStepQueryEngine.from_args(Async(None), llm=llm)).response == ANSWER


def test_models_see_only_the_metadata_that_the_node_shows_them(llm, server):
    metadata = {"title": "Case 17", "owner": "Brandt", "shelf": "North"}
    node = scored("founder", FOUNDER.text, metadata=metadata, excluded_llm_metadata_keys=["title", "owner"])
    ProStepQueryEngine.from_args(Finder(lambda query: [node]), llm=llm).query(QUESTION)
    assert [word for word in metadata.values() if word in str(server.asked)] == ["North"]


def test_odd_nodes_give_valid_json(llm):
    metadata = {"title": "Ida", "day": date(1902, 3, 4), "rank": np.float32(0.5)}
    nodes = [scored("empty", ""), NodeWithScore(node=TextNode(id_="founder", text=FOUNDER.text, metadata=metadata))]
    response = ProStepQueryEngine.from_args(Finder(lambda query: nodes), llm=llm).query(QUESTION)
    (source,) = json.loads(json.dumps(response.metadata))["prostep"]["sources"]
    assert (source["id"], source["title"], source["score"]) == ("founder", "Ida", None)
    assert source["metadata"] == {"title": "Ida", "day": "1902-03-04", "rank": 0.5}


def test_a_retrievers_exception_is_raised(llm, ask):
    def find(query):
        raise ConnectionError("the store is down")

    with pytest.raises(ConnectionError, match="the store is down"):
        ask(ProStepQueryEngine.from_args(Finder(find), llm=llm))
