import pytest
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from pydantic import ValidationError

from langchain_prostep import ProStepTool
from tests.support import bridge
from tests.support.bridge import ANSWER, FOUNDER, QUESTION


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


def test_its_trace_holds_the_whole_search_and_no_key(retriever, chat):
    collector, tool = RunCollectorCallbackHandler(), ProStepTool(retriever=retriever, llm=chat)
    tool.invoke(QUESTION, {"callbacks": [collector]})
    ((inner,),) = [root.child_runs for root in collector.traced_runs]
    assert (inner.name, len(inner.child_runs)) == ("ProStepRunnable", 6)
    assert "plain-secret" not in f"{tool!r} {tool.model_dump()}"


def test_a_misspelt_keyword_or_argument_is_named(retriever, chat):
    with pytest.raises(ValidationError, match="descripton"):
        ProStepTool(retriever=retriever, llm=chat, descripton="About firms.")
    with pytest.raises(ValidationError, match="tenant"):
        ProStepTool(retriever=retriever, llm=chat).invoke({"question": QUESTION, "tenant": "a"})
