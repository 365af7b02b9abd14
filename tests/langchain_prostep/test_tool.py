import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import ToolException
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from pydantic import ValidationError

from langchain_prostep import ProStepTool
from prostep import InputError
from tests.support import bridge
from tests.support.bridge import ANSWER, FOUNDER, QUESTION
from tests.support.server import Reply


class Standard:
    @pytest.fixture(autouse=True)
    def _parts(self, retriever, chat):
        self.parts = {"retriever": retriever, "llm": chat}

    @property
    def tool_constructor(self):
        return ProStepTool

    @property
    def tool_constructor_params(self):
        return self.parts

    @property
    def tool_invoke_params_example(self):
        return {"question": QUESTION}


class TestUnit(Standard, ToolsUnitTests):
    pass


class TestIntegration(Standard, ToolsIntegrationTests):
    pass


def test_the_text_names_its_sources_and_the_artifact_holds_them(retriever, chat, server):
    server.script = lambda asked: bridge.script(asked).replace(f">{ANSWER}<", f">{FOUNDER.text}<")
    tool = ProStepTool(retriever=retriever, llm=chat, name="firms", description="About firms.", verifier=lambda _: None)
    message = tool.invoke({"type": "tool_call", "id": "1", "name": "firms", "args": {"question": QUESTION}})
    assert message.content == "Unverified: Ida Varnek was born in Łeba in 1902 [2].\n\nSources:\n[2] Ida Varnek"
    assert (message.name, message.artifact["context"][1].id) == ("firms", "founder")


def test_a_source_with_no_title_is_named_by_its_file_and_page(chat, server):
    server.script = lambda asked: bridge.script(asked).replace(f">{ANSWER}<", f">{FOUNDER.text}<")
    page = Document(FOUNDER.text, metadata={"source": "/srv/files/founders.pdf", "page": 3, "page_label": "4"})
    text = ProStepTool(retriever=RunnableLambda(lambda query: [page]), llm=chat).invoke(QUESTION)
    assert text.endswith("[1].\n\nSources:\n[1] founders.pdf, page 4")
    assert "founders.pdf" not in str(server.asked)


@pytest.mark.parametrize("awaits", [False, True])
def test_an_agent_is_told_of_a_bad_call_and_goes_on(retriever, chat, server, awaits):
    calls = [{"question": " "}, {"question": "Why? " * 2000}, {"query": QUESTION}, {"question": QUESTION}]
    replies = iter([*(Reply(calls=[("ask_documents", given)]) for given in calls), ANSWER])
    server.script = lambda asked: next(replies) if "tools" in asked else bridge.script(asked)
    agent, asked = create_agent(chat, [ProStepTool(retriever=retriever, llm=chat)]), {"messages": [("user", QUESTION)]}
    messages = (asyncio.run(agent.ainvoke(asked)) if awaits else agent.invoke(asked))["messages"]
    empty, long, misnamed, good = results = [message for message in messages if message.type == "tool"]
    assert [message.status for message in results] == ["error", "error", "error", "success"]
    assert (empty.text, good.text) == ("the question is empty", ANSWER)
    assert "the limit is 8000" in long.text
    assert "question" in misnamed.text


def test_a_bad_question_can_be_raised_and_a_missing_retriever_always_is(retriever, chat):
    with pytest.raises(ToolException, match="the question is empty") as caught:
        ProStepTool(retriever=retriever, llm=chat, handle_tool_error=False).invoke("")
    assert isinstance(caught.value, InputError)
    with pytest.raises(InputError, match="has no retriever"):
        ProStepTool(retriever=None, llm=chat).invoke(QUESTION)


def test_its_trace_holds_the_whole_search_and_no_key(retriever, chat):
    collector, tool = RunCollectorCallbackHandler(), ProStepTool(retriever=retriever, llm=chat)
    tool.invoke(QUESTION, {"callbacks": [collector]})
    ((inner,),) = [root.child_runs for root in collector.traced_runs]
    assert (inner.name, len(inner.child_runs)) == ("ProStepRunnable", 5)  # two searches, two replies, one verdict
    assert "plain-secret" not in f"{tool!r} {tool.model_dump()}"


def test_a_misspelt_keyword_or_argument_is_named(retriever, chat):
    with pytest.raises(ValidationError, match="descripton"):
        ProStepTool(retriever=retriever, llm=chat, descripton="About firms.")
    with pytest.raises(ValidationError, match="tenant"):
        ProStepTool(retriever=retriever, llm=chat).invoke({"question": QUESTION, "tenant": "a"})
