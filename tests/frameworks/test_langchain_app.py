"""The LangChain components among the framework's own, over Qdrant and sentence-transformers."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.runnables import ConfigurableField, RunnablePassthrough
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_huggingface import HuggingFaceEmbeddings
from langchain_qdrant import QdrantVectorStore
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from qdrant_client.models import FieldCondition, Filter, MatchValue

from langchain_prostep import ProStepRunnable, ProStepTool, StepVerifierCompressor, StepVerifierRunnable
from prostep.results.result import NOTICES
from tests.frameworks import firms
from tests.frameworks.fronts import LangChain
from tests.support.bridge import BAD, QUESTION
from tests.support.server import Reply


def as_tenant(tenant, count=1):
    only = Filter(must=[FieldCondition(key="metadata.tenant", match=MatchValue(value=tenant))])
    return {"configurable": {"search": {"k": count, "filter": only}}}


@pytest.fixture(scope="module")
def retriever():
    texts, metadata = zip(*((text, {"tenant": tenant}) for tenant, text in firms.NOTES), strict=True)
    model = HuggingFaceEmbeddings(model_name=firms.EMBEDDINGS)
    store = QdrantVectorStore.from_texts(texts, model, metadata, location=":memory:")
    return store.as_retriever().configurable_fields(search_kwargs=ConfigurableField("search"))


@pytest.fixture
def chat(server):
    server.script = firms.script
    return LangChain.client(server)


@pytest.fixture
def chain(retriever, chat):
    return ProStepRunnable(retriever=retriever, llm=chat)


@pytest.mark.parametrize("caller", ["threads", "tasks", "batch", "abatch"])
def test_two_tenants_at_once_see_nothing_of_each_other(chain, caller):
    tenants, questions = list(firms.TENANTS) * 4, [QUESTION] * 8
    tracers = [RunCollectorCallbackHandler() for _ in tenants]
    configs = [as_tenant(tenant) | {"callbacks": [tracer]} for tenant, tracer in zip(tenants, tracers, strict=True)]

    async def gathered():
        return await asyncio.gather(*map(chain.ainvoke, questions, configs))

    with ThreadPoolExecutor(8) as pool:
        outputs = {
            "threads": lambda: list(pool.map(chain.invoke, questions, configs)),
            "tasks": lambda: asyncio.run(gathered()),
            "batch": lambda: chain.batch(questions, configs),
            "abatch": lambda: asyncio.run(chain.abatch(questions, configs)),
        }[caller]()
    assert [output["answer"] for output in outputs] == ["Łeba", "Tavira"] * 4
    roots = [root for tracer in tracers for root in tracer.traced_runs]
    assert [len(root.child_runs) for root in roots] == [5] * 8  # two searches, two replies, one verdict
    traces = [[(run.inputs, run.outputs, run.events) for run in (root, *root.child_runs)] for root in roots]
    assert [firms.tenants_in(pair) for pair in zip(outputs, traces, strict=True)] == [{tenant} for tenant in tenants]


def test_a_filter_reaches_it_through_a_chain(chain):
    whole = {"input": RunnablePassthrough()} | chain.pick("answer")
    assert whole.invoke(QUESTION, as_tenant("south")) == "Tavira"


def test_a_graph_keeps_the_conversation_and_streams_only_the_answer(chain, server):
    node = (lambda state: state["messages"]) | chain | (lambda output: {"messages": [AIMessage(output["answer"])]})
    graph = StateGraph(MessagesState).add_node("answer", node).add_edge(START, "answer").compile(InMemorySaver())
    config = {"configurable": {"thread_id": "1", **as_tenant("north")["configurable"]}}
    for _ in range(2):
        streamed = graph.stream({"messages": [("user", QUESTION)]}, config, stream_mode="messages")
        assert [message.text for message, _ in streamed] == ["Łeba"]
    assert "assistant: Łeba" in server.asked[-1].prompt


@pytest.mark.parametrize(("accepts", "heard"), [(True, "Tavira"), (False, NOTICES["rejected"])])
@pytest.mark.parametrize("run", [lambda agent, *given: agent.invoke(*given), lambda a, *g: asyncio.run(a.ainvoke(*g))])
def test_an_agent_can_tell_a_rejected_answer_from_a_verified_one(retriever, chat, server, accepts, heard, run):
    def script(asked):
        if "tools" not in asked:
            return BAD if asked.is_judge and not accepts and "<answer>" in asked.prompt else firms.script(asked)
        if asked["messages"][-1]["role"] == "tool":
            return f"The tool said: {asked.prompt}"
        return Reply(calls=[("ask_documents", {"question": QUESTION})])

    server.script = script
    agent = create_agent(chat, [ProStepTool(retriever=retriever, llm=chat)])
    state = run(agent, {"messages": [("user", QUESTION)]}, as_tenant("south"))
    assert state["messages"][-1].text == f"The tool said: {heard}"
    evidence = StepVerifierRunnable(verifier=lambda _: True).invoke(state)["prostep"]
    cited = ["Rui Calado was born in Tavira."] if accepts else []
    assert [item["text"] for item in evidence["sources"] + evidence["passages"]] == cited


def test_the_bundled_verifier_compresses(retriever):
    question = "Where was Ida Varnek born?"
    kept = StepVerifierCompressor().compress_documents(retriever.invoke(question, as_tenant("north", 3)), question)
    assert ("Łeba" in str(kept), "soup" in str(kept)) == (True, False)
