import inspect

import pytest
from llama_index.core import PromptTemplate, get_response_synthesizer
from llama_index.core.chat_engine import CondensePlusContextChatEngine, ContextChatEngine
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.response_synthesizers import ResponseMode
from llama_index.core.retrievers import VectorIndexRetriever
from pydantic import BaseModel

from llama_index_prostep import ProStepChatEngine, ProStepQueryEngine
from prostep import InputError
from tests.support.bridge import ANSWER, BAD, QUESTION, script

STOCK = {
    RetrieverQueryEngine.from_args: ProStepQueryEngine,
    get_response_synthesizer: ProStepQueryEngine,
    VectorIndexRetriever: ProStepQueryEngine,
    ContextChatEngine.from_defaults: ProStepChatEngine,
    CondensePlusContextChatEngine.from_defaults: ProStepChatEngine,
}


class Town(BaseModel):
    name: str


@pytest.mark.parametrize("stock", STOCK, ids=lambda stock: stock.__qualname__)
def test_no_stock_keyword_is_unknown_or_takes_any_value_in_silence(retriever, llm, stock):
    for name in inspect.signature(stock).parameters.keys() - {"index", "object_map", "kwargs"}:
        with pytest.raises(InputError, match=name):
            STOCK[stock](**{"retriever": retriever, "llm": llm, name: object()})


def test_the_stock_defaults_are_accepted(retriever, llm):
    parameters = inspect.signature(RetrieverQueryEngine.from_args).parameters.values()
    defaults = {item.name: item.default for item in parameters if item.default is not item.empty}
    assert ProStepQueryEngine.from_args(retriever, **defaults | {"llm": llm}).query(QUESTION).response == ANSWER


@pytest.mark.parametrize("engine", [ProStepQueryEngine, ProStepChatEngine])
@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("similarity_top_k", 5, "index.as_retriever"),
        ("doc_ids", [], "index.as_retriever"),
        ("text_qa_template", PromptTemplate("{context_str} {query_str}"), "instructions="),
        ("output_cls", Town, "llm.structured_predict"),
        ("response_mode", "tree_summarize", "prompt_tokens"),
        ("response_mode", ResponseMode.NO_TEXT, "engine.retrieve"),
        ("response_mode", "brief", "compact or simple_summarize"),
    ],
)
def test_a_refusal_says_what_to_use(retriever, llm, engine, name, value, advice):
    with pytest.raises(InputError, match=f"^{name}.* is not supported: .*{advice}"):
        engine(retriever, llm, **{name: value})


@pytest.mark.parametrize("role", ["llm", "policy", "verifier"])
def test_a_structured_llm_is_refused_when_the_engine_is_built(retriever, llm, role):
    with pytest.raises(InputError, match="as_structured_llm is not supported; give the plain LLM"):
        ProStepQueryEngine(retriever, **{"llm": llm, role: llm.as_structured_llm(Town)})


def test_verbose_prints_each_step_and_obeys_no_escape_code(retriever, llm, server, ask, capsys):
    server.script = lambda asked: BAD.replace("passage", "\x1b[2Jpassage") if asked.is_judge else script(asked)
    ProStepQueryEngine(retriever, llm, use_async=True, response_mode="simple_summarize").query(QUESTION)
    assert capsys.readouterr().out == ""
    ask(ProStepQueryEngine(retriever, llm, verbose=True))
    printed = capsys.readouterr().out
    assert "  search   Ida Varnek birthplace\n  reason   No \\x1b[2Jpassage says so." in printed
    assert "\x1b" not in printed
