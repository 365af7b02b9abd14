"""The LlamaIndex components among the framework's own, over Qdrant and sentence-transformers."""

import asyncio
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from llama_index.core import VectorStoreIndex
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.evaluation import BatchEvalRunner
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.dispatcher import instrument_tags
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.query_engine import RetrieverQueryEngine, RouterQueryEngine
from llama_index.core.schema import TextNode
from llama_index.core.selectors import LLMSingleSelector
from llama_index.core.tools import QueryEngineTool
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from llama_index.embeddings.huggingface import HuggingFaceEmbedding
from llama_index.vector_stores.qdrant import QdrantVectorStore
from qdrant_client import AsyncQdrantClient, QdrantClient

from llama_index_prostep import ProStepQueryEngine, StepEvent, StepVerifierEvaluator, StepVerifierPostprocessor
from prostep.results.result import NOTICES
from tests.frameworks import firms
from tests.llama_index_prostep.parts import KEY, Local, aquery, openai_like, query
from tests.support.bridge import BAD, QUESTION
from tests.support.server import Reply

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")


@pytest.fixture(scope="module")
def retriever_for():
    """Embedded, Qdrant's sync and async clients share no data, so each is given the notes."""
    model = HuggingFaceEmbedding(firms.EMBEDDINGS)
    nodes = [TextNode(text=text, metadata={"tenant": tenant}) for tenant, text in firms.NOTES]
    for node in nodes:
        node.embedding = model.get_text_embedding(node.text)
    client, aclient = QdrantClient(":memory:"), AsyncQdrantClient(":memory:")
    QdrantVectorStore("notes", client).add(nodes)
    asyncio.run(QdrantVectorStore("notes", aclient=aclient).async_add(nodes))
    index = VectorStoreIndex.from_vector_store(QdrantVectorStore("notes", client, aclient), model)

    def retriever(tenant, count=1):
        filters = MetadataFilters(filters=[MetadataFilter(key="tenant", value=tenant)])
        return index.as_retriever(similarity_top_k=count, filters=filters)

    return retriever


@pytest.fixture
def engine(retriever_for, server):
    server.script = firms.script
    return ProStepQueryEngine.from_args(retriever_for("north"), llm=openai_like(server))


@pytest.fixture
def events(monkeypatch):
    seen = []

    class Collector(BaseEventHandler):
        def handle(self, event, **kwargs):
            seen.append(event)

    monkeypatch.setattr(get_dispatcher(), "event_handlers", [Collector()])
    return seen


@pytest.mark.parametrize("caller", ["threads", "tasks"])
def test_two_tenants_at_once_see_nothing_of_each_other(engine, retriever_for, events, caller):
    tenants = list(firms.TENANTS) * 4

    def ask(tenant):
        with instrument_tags({"tenant": tenant}):
            return engine.with_retriever(retriever_for(tenant)).query(QUESTION)

    async def aask(tenant):
        with instrument_tags({"tenant": tenant}):
            return await engine.with_retriever(retriever_for(tenant)).aquery(QUESTION)

    async def gathered():
        return await asyncio.gather(*map(aask, tenants))

    with ThreadPoolExecutor(8) as pool:
        responses = asyncio.run(gathered()) if caller == "tasks" else list(pool.map(ask, tenants))
    assert [response.response for response in responses] == ["Łeba", "Tavira"] * 4
    assert [firms.tenants_in(vars(response)) for response in responses] == [{tenant} for tenant in tenants]
    traces = defaultdict(list)
    for event in events:
        traces[event.tags["tenant"]].append(event)
    assert {tenant: firms.tenants_in(trace) for tenant, trace in traces.items()} == {t: {t} for t in tenants}


@pytest.mark.parametrize("ask", [query, aquery])
def test_each_step_is_an_event_in_the_querys_span(engine, events, ask):
    steps = ask(engine).metadata["prostep"]["steps"]
    ours = [event for event in events if isinstance(event, StepEvent)]
    assert [(event.question, event.step) for event in ours] == [(QUESTION, step) for step in steps]
    assert all(event.span_id.startswith("ProStepQueryEngine.") for event in ours)
    assert KEY not in str(ours)


@pytest.mark.parametrize("ask", [query, aquery])
def test_a_router_sends_a_question_to_it(engine, retriever_for, ask):
    stock = RetrieverQueryEngine.from_args(retriever_for("north"), llm=Local(write=lambda prompt: "Soup."))
    tools = [
        QueryEngineTool.from_defaults(one, description=text) for one, text in ((stock, "Menus"), (engine, "Firms"))
    ]
    chooser = Local(write=lambda prompt: '[{"choice": 2, "reason": "It is about a firm."}]')
    response = ask(RouterQueryEngine(LLMSingleSelector.from_defaults(llm=chooser), tools, llm=chooser))
    assert (response.response, response.metadata["prostep"]["status"]) == ("Łeba", "verified")


@pytest.mark.parametrize(("accepts", "heard"), [(True, "Łeba"), (False, NOTICES["rejected"])])
def test_an_agent_can_tell_a_rejected_answer_from_a_verified_one(engine, server, accepts, heard):
    def script(asked):
        if "tools" not in asked:
            return BAD if asked.is_judge and not accepts and "<answer>" in asked.prompt else firms.script(asked)
        if asked["messages"][-1]["role"] == "tool":
            return f"The tool said: {asked.prompt}"
        return Reply(calls=[("ask_documents", {"input": QUESTION})])

    async def run():
        agent = FunctionAgent(tools=[engine.as_tool()], llm=openai_like(server, is_function_calling_model=True))
        return await agent.run(QUESTION)

    server.script = script
    assert str(asyncio.run(run())) == f"The tool said: {heard}"


def test_the_bundled_verifier_screens_for_a_stock_engine(retriever_for):
    stock = RetrieverQueryEngine.from_args(
        retriever_for("north", 3), llm=Local(write=str), node_postprocessors=[StepVerifierPostprocessor()]
    )
    response = stock.query("Where was Ida Varnek born?")
    assert ("Łeba" in response.response, "soup" in response.response) == (True, False)


def test_a_batch_runner_evaluates_it_beside_a_stock_engine(engine, retriever_for):
    def judge(trajectory):
        return trajectory.steps[-1].answer != "Oslo"

    stock = RetrieverQueryEngine.from_args(retriever_for("north"), llm=Local(write=lambda prompt: "Oslo"))
    runner = BatchEvalRunner({"steps": StepVerifierEvaluator(verifier=judge)})
    results = [runner.evaluate_queries(one, [QUESTION], reference=["Łeba"])["steps"][0] for one in (engine, stock)]
    assert [(item.passing, item.score, item.response) for item in results] == [(True, 1, "Łeba"), (False, 0, "Oslo")]
