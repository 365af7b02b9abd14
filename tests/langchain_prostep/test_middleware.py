import asyncio
import subprocess
import sys

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from langchain_prostep import StepVerifierMiddleware
from prostep import InputError
from tests.support import bridge
from tests.support.bridge import ANSWER, BAD, GOOD, QUESTION
from tests.support.server import Reply

ASKED = {"messages": [("user", QUESTION)]}
THREAD = {"configurable": {"thread_id": "1"}}


def searching(query, thought=""):
    return Reply(thought, calls=[("search", {"query": query})])


@pytest.fixture
def searched():
    return []


@pytest.fixture
def agent(chat, server, searched):
    """An agent that writes these replies in turn, and a judge that rejects any step about Oslo."""

    @tool
    def search(query: str) -> str:
        """Search the notes."""
        searched.append(query)
        return bridge.retriever(query)[0].text

    def build(*replies, response_format=None, **settings):
        script = iter(replies)
        server.script = lambda asked: (BAD if "Oslo" in asked.prompt else GOOD) if asked.is_judge else next(script)
        middleware = [StepVerifierMiddleware(**{"llm": chat} | settings)]
        return create_agent(
            chat, [search], middleware=middleware, checkpointer=InMemorySaver(), response_format=response_format
        )

    return build


@pytest.mark.parametrize("awaits", [False, True])
def test_a_rejected_step_goes_back_with_its_reason_and_is_never_run_or_kept(agent, server, searched, awaits):
    graph = agent(searching("Orlow Bridge"), searching("Oslo"), searching("Ida Varnek"), "Oslo", ANSWER)
    messages = (asyncio.run(graph.ainvoke(ASKED, THREAD)) if awaits else graph.invoke(ASKED, THREAD))["messages"]
    assert searched == ["Orlow Bridge", "Ida Varnek"]
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai", "tool", "ai"]
    result = messages[-1].response_metadata["prostep"]
    assert (messages[-1].text, result["status"], result["tree"][0]["answer"]) == (ANSWER, "verified", "Oslo")
    assert sum("(No passage says so.)" in asked.prompt for asked in server.asked) == 2
    assert sum(asked.is_judge for asked in server.asked) == result["cost"]["verifier_calls"] == 5


@pytest.mark.parametrize("awaits", [False, True])
def test_feedback_follows_the_models_own_turn_as_mistral_demands(agent, server, awaits):
    graph = agent(searching("Oslo"), searching("Ida Varnek"), "Oslo", "In Oslo", ANSWER)
    state = asyncio.run(graph.ainvoke(ASKED, THREAD)) if awaits else graph.invoke(ASKED, THREAD)
    sent = [asked["messages"] for asked in server.asked if not asked.is_judge]
    assert [" ".join(message["role"] for message in messages) for messages in sent] == [
        "user",
        "user assistant user",
        "user assistant tool",
        *["user assistant tool assistant user"] * 2,
    ]
    assert all(message["content"] or message["tool_calls"] for message in sent[-1])
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai"]


def test_no_draft_or_critique_is_streamed(agent):
    streamed = agent(searching("Ida Varnek"), "Oslo", ANSWER).stream(ASKED, THREAD, stream_mode="messages")
    assert [message.text for message, _ in streamed if message.type != "tool"] == ["", ANSWER]


@pytest.mark.parametrize(
    ("on_unverified", "text"),
    [("answer", "Oslo [1]"), ("flag", "Unverified: Oslo [1]"), ("defer", "held for a person")],
)
def test_after_its_retries_a_step_goes_through_as_unverified(agent, on_unverified, text):
    graph = agent(searching("Ida Varnek"), "Oslo", "Oslo [1]", retries=1, on_unverified=on_unverified)
    last = graph.invoke(ASKED, THREAD)["messages"][-1]
    assert text in last.text
    assert last.response_metadata["prostep"]["status"] == ("deferred" if on_unverified == "defer" else "unverified")


def test_an_answer_from_memory_is_sent_back_but_small_talk_is_not(agent, searched):
    graph = agent(ANSWER, searching("Ida Varnek"), ANSWER, "Gern geschehen!", on_unverified="flag")
    assert (graph.invoke(ASKED, THREAD)["messages"][-1].text, searched) == (ANSWER, ["Ida Varnek"])
    assert graph.invoke({"messages": [("user", "Danke!")]}, THREAD)["messages"][-1].text == "Gern geschehen!"


def test_the_bundled_verifier_sends_an_invented_fact_back(agent, searched):
    invented = searching("Rui Calado birthplace", "Tessel Works was founded by Rui Calado.")
    replies = searching("Tessel Works founder"), invented, searching("Ida Varnek birthplace"), "Tavira", ANSWER
    asked = {"messages": [("user", "Where was the founder of Tessel Works born?")]}
    assert agent(*replies, ANSWER, verifier="cpu").invoke(asked, THREAD)["messages"][-1].text == ANSWER
    assert searched == ["Tessel Works founder", "Ida Varnek birthplace"]


def test_structured_output_passes_unjudged(agent):
    class Town(BaseModel):
        name: str

    graph = agent(Reply(calls=[("Town", {"name": "Oslo"})]), response_format=ToolStrategy(Town))
    assert graph.invoke(ASKED, THREAD)["structured_response"] == Town(name="Oslo")


@pytest.mark.parametrize(("keywords", "error"), [({"retries": -1}, InputError), ({"retrys": 1}, TypeError)])
def test_a_wrong_keyword_is_named(chat, keywords, error):
    with pytest.raises(error, match=next(iter(keywords))):
        StepVerifierMiddleware(chat, **keywords)


def test_only_the_middleware_needs_more_than_langchain_core():
    code = (
        "import sys; sys.modules['langchain'] = None; import langchain_prostep as p; print(1); p.StepVerifierMiddleware"
    )
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (finished.stdout, finished.stderr.endswith('pip install "prostep[langchain]"\n')) == ("1\n", True)
