import pytest
from llama_index.core import PromptTemplate, Settings
from llama_index.core.base.response.schema import PydanticResponse
from pydantic import BaseModel

from llama_index_prostep import ProStepChatEngine, ProStepQueryEngine, StepVerifierEvaluator
from prostep import InputError
from tests.llama_index_prostep.parts import ids
from tests.support.bridge import ANSWER, QUESTION
from tests.support.structured import RIGHT, WRONG_YEAR, Birth, extracting, looks_up


@pytest.fixture
def engine(retriever, llm, server):
    server.script = extracting(RIGHT)
    return ProStepQueryEngine.from_args(retriever, llm, output_cls=Birth, verifier=looks_up)


def test_output_cls_gives_the_response_that_llama_index_would(engine, ask):
    response = ask(engine)
    assert isinstance(response, PydanticResponse)
    assert (response.response, response.year) == (Birth(**RIGHT), 1902)
    assert str(response) == response.get_response().response == Birth(**RIGHT).model_dump_json()
    assert sorted(ids(response.source_nodes)) == ["bridge", "founder"]
    assert response.metadata["prostep"]["status"] == "verified"


def test_a_structured_llm_does_the_same_also_from_settings(retriever, llm, server):
    server.script = extracting(RIGHT)
    assert ProStepQueryEngine(retriever, llm.as_structured_llm(Birth)).query(QUESTION).response == Birth(**RIGHT)
    Settings.llm = llm.as_structured_llm(Birth)
    assert ProStepQueryEngine(retriever, output_cls=Birth).query(QUESTION).response == Birth(**RIGHT)


def test_an_unsupported_value_reaches_no_reader(engine, server, ask):
    server.script = extracting(WRONG_YEAR)
    response = ask(engine)
    assert (response.response, response.year) == (None, None)
    assert str(response) == response.get_response().response == f"Unverified: {ANSWER}"
    result = response.metadata["prostep"]
    assert (result["status"], result["structured"]["unsupported"]) == ("unverified", ["year"])
    assert result["structured"]["draft"] == WRONG_YEAR


def test_a_refusal_is_the_text_of_a_response_with_no_value(engine, server, ask):
    server.script = lambda asked: "<decline>The notes do not name the founder.</decline>"
    response = ask(engine)
    assert (response.response, str(response), response.source_nodes) == (None, "The notes do not name the founder.", [])


def test_an_agent_reads_the_value_or_else_the_marked_text(engine, server):
    assert engine.as_tool()(QUESTION).content == Birth(**RIGHT).model_dump_json()
    server.script = extracting(WRONG_YEAR)
    assert engine.as_tool()(QUESTION).content == f"Unverified: {ANSWER}"


def test_a_batch_goes_on_past_a_failure(engine):
    good, failed = engine.query_many([QUESTION, " "])
    assert (good.response, failed.response) == (Birth(**RIGHT), None)
    assert failed.metadata["prostep"]["status"] == "error" and failed.metadata["prostep"]["structured"]["reason"]


def test_the_schema_outlives_a_new_retriever_and_a_new_prompt(engine, retriever, server):
    engine.update_prompts({"policy": PromptTemplate("Write one step.")})
    assert engine.with_retriever(retriever).query(QUESTION).response == Birth(**RIGHT)
    assert server.asked[0]["messages"][0]["content"].count("- town") == 1


def test_the_evaluator_judges_a_structured_response(engine, llm, server):
    assert StepVerifierEvaluator(llm=llm).evaluate_response(QUESTION, engine.query(QUESTION)).passing
    assert '"year":1902' in server.asked[-1].prompt


def test_what_cannot_work_is_refused_when_the_engine_is_built(retriever, llm):
    class Other(BaseModel):
        name: str

    with pytest.raises(InputError, match="need an llm"):
        ProStepQueryEngine(retriever, output_cls=Birth)
    with pytest.raises(InputError, match="cannot be streamed"):
        ProStepQueryEngine(retriever, llm, output_cls=Birth, streaming=True)
    with pytest.raises(InputError, match="cannot be streamed"):
        ProStepQueryEngine(retriever, llm, output_cls=Birth, stream_sentences=True)
    with pytest.raises(InputError, match="different classes"):
        ProStepQueryEngine(retriever, llm.as_structured_llm(Other), output_cls=Birth)
    with pytest.raises(InputError, match="not supported in a chat; use ProStepQueryEngine"):
        ProStepChatEngine(retriever, llm.as_structured_llm(Birth))
