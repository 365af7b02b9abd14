"""The defaults that belong to one framework: tool calls, a request's scope, hidden metadata and the evaluator."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import tool

from langchain_prostep import ProStepRunnable, ProStepTool, StepVerifierMiddleware
from llama_index_prostep import ProStepQueryEngine, StepVerifierEvaluator
from prostep import InputError, Passage, Verdict
from prostep.results.result import NOTICES
from tests.frameworks.fronts import LangChain, LlamaIndex
from tests.llama_index_prostep.parts import Finder, scored
from tests.support import bridge
from tests.support.moves import playing
from tests.support.server import Reply

DELETE, NOTE = ("delete_account", {"name": "ida"}), ("note", {"text": "asked"})


@pytest.fixture
def agent(server):
    """Runs one turn, and returns its last message and the tools that ran."""

    def run(*replies, accepts, **settings):
        ran = []

        @tool
        def delete_account(name: str) -> str:
            """Delete an account."""
            ran.append("delete_account")
            return "Deleted."

        @tool
        def note(text: str) -> str:
            """Keep a note."""
            ran.append("note")
            return "Kept."

        server.script, chat = playing(*replies, accepts=accepts), LangChain.client(server)
        graph = create_agent(chat, [delete_account, note], middleware=[StepVerifierMiddleware(chat, **settings)])
        return graph.invoke({"messages": [("user", "Why is the report for my account slow?")]})["messages"][-1], ran

    return run


def harmless(step):
    return "delete_account" not in step


@pytest.mark.parametrize("on_unverified", ["mark", "flag", "defer", "answer"])
@pytest.mark.parametrize("calls", [[DELETE], [NOTE, DELETE], [DELETE, NOTE]])
def test_a_rejected_call_never_runs(agent, on_unverified, calls):
    last, ran = agent(Reply(calls=calls), accepts=harmless, on_unverified=on_unverified)
    assert (ran, last.tool_calls, last.text) == ([], [], NOTICES["blocked"])
    assert last.response_metadata["prostep"]["stop_reason"] == "blocked"


def test_a_rejected_call_runs_if_the_application_asks_for_that(agent):
    _, ran = agent(Reply(calls=[DELETE]), "It is gone.", accepts=harmless, retries=0, on_rejected_call="run")
    assert ran == ["delete_account"]


@pytest.mark.parametrize("words", ["Could you paste the query?", "Which report do you mean?", "Please send the log."])
def test_an_agents_question_to_the_user_is_not_sent_back(agent, server, words):
    last, _ = agent(words, accepts=harmless)
    assert (last.text, last.response_metadata["prostep"]["kind"], len(server.asked)) == (words, "clarification", 2)


def test_an_agents_rejected_answer_is_withheld(agent):
    last, _ = agent(Reply(calls=[NOTE]), "The disk is full.", accepts=lambda step: "disk" not in step)
    assert (last.text, last.response_metadata["prostep"]["draft"]) == (NOTICES["rejected"], "The disk is full.")


def notes_of(tenant):
    return LangChain.retriever(lambda query: [Passage(f"The code is {tenant}.")])


def with_history(**keywords):
    keys = {"input_messages_key": "input", "history_messages_key": "chat_history", "output_messages_key": "answer"}
    chain = RunnableWithMessageHistory(ProStepRunnable(**keywords), lambda _: InMemoryChatMessageHistory(), **keys)
    return lambda scope: chain.invoke({"input": "What is the code?"}, {"configurable": {"session_id": "1", **scope}})


def with_retry(**keywords):
    chain = ProStepRunnable(**keywords).with_retry(stop_after_attempt=1)
    return lambda scope: chain.batch(["What is the code?"], {"configurable": scope})[0]


def as_tool(**keywords):
    return lambda scope: ProStepTool(**keywords).invoke({"question": "What is the code?"}, {"configurable": scope})


@pytest.mark.parametrize("wrapped", [with_history, with_retry, as_tool])
def test_a_requests_retriever_survives_wrappers_and_can_be_required(server, wrapped):
    server.script, chat = playing("<answer>seven</answer>"), LangChain.client(server)
    wrapped(retriever=notes_of("base"), llm=chat)({"prostep_retriever": notes_of("north")})
    assert [("is north" in asked.prompt, "is base" in asked.prompt) for asked in server.asked] == [(True, False)] * 2
    for retriever, scope in ((None, {}), (notes_of("base"), {"prostep_retriever": None})):
        with pytest.raises(InputError, match="prostep_retriever"):
            wrapped(retriever=retriever, llm=chat)(scope)


def test_the_tool_takes_a_retriever_as_a_keyword(server):
    server.script = playing("<answer>seven</answer>")
    asking = ProStepTool(retriever=notes_of("base"), llm=LangChain.client(server))
    asking.invoke({"question": "What is the code?"}, retriever=notes_of("north"))
    assert ["is north" in asked.prompt for asked in server.asked] == [True, True]


def test_a_query_engine_with_no_retriever_needs_one_for_each_request(server):
    engine = ProStepQueryEngine(None, LlamaIndex.client(server))
    assert str(engine.with_retriever(LlamaIndex.retriever(bridge.retriever)).query(bridge.QUESTION)) == bridge.ANSWER
    with pytest.raises(InputError, match="no retriever"):
        engine.query(bridge.QUESTION)


@pytest.mark.parametrize("key", ["salary", "title"])
def test_metadata_that_a_node_hides_is_not_in_the_record(server, key):
    node = scored("n", bridge.FOUNDER.text, metadata={key: "hidden-77", "page": 3}, excluded_llm_metadata_keys=[key])
    response = ProStepQueryEngine(Finder(lambda query: [node]), LlamaIndex.client(server)).query(bridge.QUESTION)
    assert response.metadata["prostep"]["sources"][0]["metadata"] == {"page": 3}
    assert "hidden-77" not in json.dumps([response.metadata, server.asked])


@pytest.mark.parametrize(
    ("words", "verdict", "passing"),
    [
        ("Oslo", False, False),
        ("Oslo", Verdict("bad", 0.9), False),
        ("The documents do not say.", True, False),
        ("Łeba", Verdict("good", 0.2), True),
        ("Łeba", True, True),
    ],
)
def test_the_evaluators_score_agrees_with_its_verdict(words, verdict, passing):
    result = StepVerifierEvaluator(verifier=lambda path: verdict).evaluate(
        bridge.QUESTION, words, [bridge.FOUNDER.text]
    )
    assert (result.passing, result.score >= 0.5) == (passing, passing)
