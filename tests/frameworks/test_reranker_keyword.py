"""`reranker` reaches the engine from every integration and command.

An LLM's policy uses none, so the engine's refusal shows that it arrived, and no model has to load.
"""

import pytest
from langchain_core.runnables import RunnableLambda
from llama_index.core import SummaryIndex

from langchain_prostep import ProStepRunnable, ProStepTool
from llama_index_prostep import ProStepChatEngine, ProStepQueryEngine
from prostep import InputError
from prostep.cli import ask, main
from tests.support import bridge
from tests.support.files import write

REFUSAL = "reranker would have no effect"


@pytest.mark.parametrize("engine", [ProStepQueryEngine, ProStepChatEngine])
def test_llama_index_passes_it_on(engine, llm):
    with pytest.raises(InputError, match=REFUSAL):
        engine(SummaryIndex([]).as_retriever(), llm, reranker="mine")


@pytest.mark.parametrize("engine", [ProStepRunnable, ProStepTool])
def test_langchain_passes_it_on(engine, llm):
    with pytest.raises(InputError, match=REFUSAL):
        engine(retriever=RunnableLambda(lambda query: []), llm=llm, reranker="mine")


@pytest.fixture
def flags(server):
    model = "--model", "scripted", "--base-url", server.url
    return [*model, "--retriever", "tests.support.bridge:retriever", "--reranker", "mine"]


@pytest.fixture
def evaluate(tmp_path):
    questions = write(tmp_path / "questions.jsonl", {"question": bridge.QUESTION, "answer": "Łeba"})
    return ["eval", str(questions), "--out", str(tmp_path / "run")]


def test_the_commands_pass_it_on(flags, evaluate, capsys):
    for command in (["ask", bridge.QUESTION], ["serve", "--port", "0"], evaluate):
        assert main([*command, *flags]) == 1
        assert REFUSAL in capsys.readouterr().err


def test_eval_keeps_it_from_the_one_shot_baseline(flags, evaluate, server, monkeypatch):
    server.script = lambda asked: bridge.GOOD if asked.is_judge else "<answer>Łeba</answer>"
    given, engine = {}, ask.ProStep

    def recorded(*arguments, reranker, **keywords):
        given[keywords["strategy"]] = reranker
        return engine(*arguments, **keywords)

    monkeypatch.setattr(ask, "ProStep", recorded)
    assert main([*evaluate, *flags, "--strategy", "tree", "--strategy", "one_shot"]) == 0
    assert given == {"tree": "mine", "one_shot": None}
