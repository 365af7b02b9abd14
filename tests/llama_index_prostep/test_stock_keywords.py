import inspect

import pytest
from llama_index.core import ChatPromptTemplate, PromptTemplate, get_response_synthesizer
from llama_index.core.chat_engine import CondensePlusContextChatEngine, ContextChatEngine
from llama_index.core.prompts import RichPromptTemplate
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.response_synthesizers import ResponseMode
from llama_index.core.retrievers import VectorIndexRetriever
from pydantic import BaseModel

from llama_index_prostep import ProStepChatEngine, ProStepQueryEngine
from prostep import InputError, Source
from tests.llama_index_prostep.parts import Finder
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
        ("alpha", 0.5, "index.as_retriever"),
        ("doc_ids", [], "index.as_retriever"),
        ("refine_template", PromptTemplate("{context_str} {query_str}"), "instructions="),
        ("program_factory", print, "output_cls="),
        ("response_mode", "tree_summarize", "prompt_tokens"),
        ("response_mode", ResponseMode.NO_TEXT, "engine.retrieve"),
        ("response_mode", "brief", "compact or simple_summarize"),
    ],
)
def test_a_refusal_says_what_to_use(retriever, llm, engine, name, value, advice):
    with pytest.raises(InputError, match=f"^{name}.* is not supported: .*{advice}"):
        engine(retriever, llm, **{name: value})


@pytest.mark.parametrize("role", ["policy", "verifier"])
def test_a_structured_llm_is_refused_in_any_role_but_llm(retriever, llm, role):
    with pytest.raises(InputError, match="as_structured_llm is supported only as the llm"):
        ProStepQueryEngine(retriever, **{"llm": llm, role: llm.as_structured_llm(Town)})


def test_verbose_prints_each_step_and_obeys_no_escape_code(retriever, llm, server, ask, capsys):
    server.script = lambda asked: BAD.replace("passage", "\x1b[2Jpassage") if asked.is_judge else script(asked)
    ProStepQueryEngine(retriever, llm, use_async=True, response_mode="simple_summarize").query(QUESTION)
    assert capsys.readouterr().out == ""
    ask(ProStepQueryEngine(retriever, llm, verbose=True))
    printed = capsys.readouterr().out
    assert "  search   Ida Varnek birthplace\n  reason   No \\x1b[2Jpassage says so." in printed
    assert "\x1b" not in printed


def test_similarity_top_k_holds_for_every_retriever_and_changes_none(index, retriever, llm, ask):
    engine = ProStepQueryEngine(retriever, llm, similarity_top_k=3)
    assert len(ask(engine).metadata["prostep"]["steps"][0]["passage_ids"]) == 3
    assert len(engine.with_retriever([Source("notes", "Notes", index.as_retriever())]).retrieve(QUESTION)) == 3
    assert len(retriever.retrieve(QUESTION)) == 1
    with pytest.raises(InputError, match="similarity_top_k is not supported: Finder has no such setting"):
        ProStepQueryEngine(Finder(list), llm, similarity_top_k=3)
    with pytest.raises(InputError, match="from 1 up, not 0"):
        ProStepQueryEngine(retriever, llm, similarity_top_k=0)


@pytest.mark.parametrize(
    "template",
    [
        PromptTemplate("{context_str} As {who}, answer {query_str}").partial_format(who="a pirate"),
        PromptTemplate(
            "{docs} As a pirate, answer {q}", template_var_mappings={"context_str": "docs", "query_str": "q"}
        ),
        ChatPromptTemplate.from_messages([("user", "{context_str} As a pirate, answer {query_str}")]),
        RichPromptTemplate("{{ context_str }} As a pirate, answer {{ query_str }}"),
    ],
    ids=["partial", "renamed", "chat", "rich"],
)
def test_a_text_qa_template_instructs_the_policy_and_not_the_judge(retriever, llm, server, template):
    engine = ProStepQueryEngine(retriever, llm, text_qa_template=template, instructions="Be brief.")
    assert engine.query(QUESTION).response == ANSWER
    for asked in server.asked:
        system = asked["messages"][0]["content"]
        has_both = "Be brief." in system and "(the documents) As a pirate, answer (the question)" in system
        assert has_both != asked.is_judge


def test_a_text_qa_template_that_cannot_work_is_refused(retriever, llm):
    with pytest.raises(InputError, match=r"has the variable \{tone\}"):
        ProStepQueryEngine(retriever, llm, text_qa_template=PromptTemplate("{tone} {query_str}"))
    with pytest.raises(InputError, match="cannot have function_mappings"):
        ProStepQueryEngine(retriever, llm, text_qa_template=PromptTemplate("{a}", function_mappings={"a": dict}))
    with pytest.raises(InputError, match="text_qa_template needs an llm"):
        ProStepQueryEngine(retriever, text_qa_template=PromptTemplate("{query_str}"))
