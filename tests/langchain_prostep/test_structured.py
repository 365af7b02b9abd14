import asyncio
import pickle
from typing import Annotated, TypedDict

import pytest
from langchain_core.documents import Document
from langchain_core.exceptions import OutputParserException
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_prostep import ProStepRunnable, StructuredOutputError
from prostep import InputError
from tests.support.bridge import ANSWER, QUESTION
from tests.support.structured import RIGHT, WRONG_YEAR, Birth, extracting, is_extraction, looks_up


class BirthDict(TypedDict):
    town: str
    year: Annotated[int | None, ..., "The year of birth"]


async def last_chunk(runnable, input):
    (chunk,) = [chunk async for chunk in runnable.astream(input)]
    return chunk


WAYS = {
    "invoke": lambda runnable, input: runnable.invoke(input),
    "ainvoke": lambda runnable, input: asyncio.run(runnable.ainvoke(input)),
    "batch": lambda runnable, input: runnable.batch([input])[0],
    "abatch": lambda runnable, input: asyncio.run(runnable.abatch([input]))[0],
    "stream": lambda runnable, input: next(runnable.stream(input)),
    "astream": lambda runnable, input: asyncio.run(last_chunk(runnable, input)),
}


@pytest.fixture
def chain(retriever, chat, server):
    server.script = extracting(RIGHT)
    return ProStepRunnable(retriever=retriever, llm=chat, verifier=looks_up)


@pytest.mark.parametrize("way", WAYS)
def test_a_supported_value_is_returned(chain, way):
    assert WAYS[way](chain.with_structured_output(Birth), QUESTION) == Birth(**RIGHT)


@pytest.mark.parametrize("way", WAYS)
def test_an_unsupported_value_raises(chain, server, way):
    structured = chain.with_structured_output(Birth)
    server.script = extracting(WRONG_YEAR)
    with pytest.raises(OutputParserException, match=r"^there is no structured answer: no support .* year$") as raised:
        WAYS[way](structured, QUESTION)
    error = pickle.loads(pickle.dumps(raised.value))  # as a task queue would pass it on
    assert isinstance(error, StructuredOutputError) and error.output["answer"] == f"Unverified: {ANSWER}"
    assert error.output["prostep"]["structured"]["unsupported"] == ["year"]


@pytest.mark.parametrize("way", ["invoke", "ainvoke", "stream"])
def test_include_raw_gives_the_usual_output(chain, way):
    structured = chain.with_structured_output(Birth, include_raw=True, method="json_schema", strict=True)
    output = WAYS[way](structured, {"input": QUESTION, "ticket": 7})
    assert list(output) == ["raw", "parsed", "parsing_error"]
    assert (output["parsed"], output["parsing_error"]) == (Birth(**RIGHT), None)
    assert set(output["raw"]) == {"input", "ticket", "context", "answer", "prostep"}


def test_include_raw_returns_the_error(chain, server):
    server.script = lambda asked: "<decline>The notes do not name the founder.</decline>"
    output = chain.with_structured_output(Birth, include_raw=True).invoke(QUESTION)
    assert (output["parsed"], output["raw"]["answer"]) == (None, "The notes do not name the founder.")
    assert isinstance(output["parsing_error"], StructuredOutputError)


def test_the_plain_chain_is_unchanged(chain, server):
    chain.with_structured_output(Birth)
    assert set(chain.invoke(QUESTION)) == {"input", "context", "answer", "prostep"}
    assert not any(map(is_extraction, server.asked))


@pytest.mark.parametrize(
    "schema", [BirthDict, Birth.model_json_schema(), convert_to_openai_tool(Birth)], ids=["typed", "json", "tool"]
)
def test_other_kinds_of_schema_give_dicts_that_are_validated_and_judged(chain, server, schema):
    structured = chain.with_structured_output(schema, include_raw=True)
    assert structured.invoke(QUESTION)["parsed"] == RIGHT
    assert "year (The year of birth)" in server.asked[0]["messages"][0]["content"]
    server.script = extracting({"town": "Łeba", "year": None})
    assert structured.invoke(QUESTION)["parsed"] == {"town": "Łeba", "year": None}
    server.script = extracting(RIGHT | {"mother": "Eva"})
    assert structured.invoke(QUESTION)["raw"]["prostep"]["structured"]["unsupported"] == ["mother"]
    server.script = extracting(RIGHT | {"Ida was a spy": None})
    assert structured.invoke(QUESTION)["raw"]["prostep"]["structured"]["unsupported"] == ["Ida was a spy"]
    server.script = extracting({"town": None, "year": 1902})
    assert structured.invoke(QUESTION)["raw"]["prostep"]["structured"]["unsupported"] == ["town"]
    server.script = extracting({"town": 1902, "year": 1902})
    assert "(town: it must meet type='string')" in str(structured.invoke(QUESTION)["parsing_error"])


def test_a_typed_dict_takes_none_only_where_its_types_say_so(chain, server):
    class Births(TypedDict):
        births: list[BirthDict] | None

    structured = chain.with_structured_output(Births, include_raw=True)
    value = {"births": [{"town": "Łeba", "year": None}]}
    server.script = extracting(value)
    assert structured.invoke(QUESTION)["parsed"] == value
    server.script = extracting({"births": [{"town": None, "year": 1902}]})
    assert structured.invoke(QUESTION)["raw"]["prostep"]["structured"]["unsupported"] == ["births[0].town"]


def test_a_property_that_is_not_required_is_left_out_if_it_was_not_found(chain, server):
    schema = {"properties": {"town": {"type": "string"}, "year": {"type": "integer"}}, "required": ["town"]}
    structured = chain.with_structured_output(schema, include_raw=True)
    server.script = extracting({"town": "Łeba", "year": None})
    assert structured.invoke(QUESTION)["parsed"] == {"town": "Łeba"}
    server.script = extracting({"town": None, "year": None})
    assert structured.invoke(QUESTION)["raw"]["prostep"]["structured"]["unsupported"] == ["town"]


def test_a_batch_goes_on_past_a_failure(chain):
    good, failed = chain.with_structured_output(Birth, include_raw=True).batch([QUESTION, " "])
    assert (good["parsed"], failed["parsed"], failed["raw"]["prostep"]["status"]) == (Birth(**RIGHT), None, "error")
    good, failed = chain.with_structured_output(Birth).batch([QUESTION, " "], return_exceptions=True)
    assert good == Birth(**RIGHT) and isinstance(failed, InputError)


def test_a_request_brings_its_own_retriever(chat, retriever, server):
    server.script = extracting(RIGHT)
    structured = ProStepRunnable(retriever=None, llm=chat).with_structured_output(Birth)
    piped = ChatPromptTemplate([("human", "{text}")]) | structured
    assert piped.invoke({"text": QUESTION}, {"configurable": {"prostep_retriever": retriever}}) == Birth(**RIGHT)
    assert structured.invoke(QUESTION, retriever=retriever) == Birth(**RIGHT)


def test_a_scope_that_was_bound_earlier_is_kept(chat, retriever, server):
    server.script = extracting(RIGHT)
    scoped = ProStepRunnable(retriever=None, llm=chat).with_config(configurable={"prostep_retriever": retriever})
    assert scoped.with_structured_output(Birth).invoke(QUESTION) == Birth(**RIGHT)


WRAPPERS = {
    "bind": lambda chain, own: chain.bind(retriever=own),
    "bind after with_config": lambda chain, own: chain.with_config(tags=["mine"]).bind(retriever=own),
    "fields": lambda chain, own: chain.configurable_fields(retriever=ConfigurableField("own")).with_config(
        configurable={"own": own}
    ),
    "alternatives": lambda chain, own: chain.configurable_alternatives(
        ConfigurableField("tenant"), other=chain.model_copy(update={"retriever": own})
    ).with_config(configurable={"tenant": "other"}),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapper_whose_retriever_would_be_lost_is_refused(chain, wrapper):
    wrapped = WRAPPERS[wrapper](chain, RunnableLambda(lambda query: [Document("Ours alone.", id="ours")]))
    result = wrapped.invoke(QUESTION)["prostep"]
    assert [passage["id"] for passage in result["sources"] + result["passages"]] == ["ours"]
    with pytest.raises(InputError, match=r"would (be lost|lose)"):
        wrapped.with_structured_output(Birth)


def test_a_scope_replaces_the_chains_own_retriever_before_or_after_the_schema(chat, retriever, server):
    server.script = extracting(RIGHT)
    chain = ProStepRunnable(retriever=RunnableLambda(lambda query: []), llm=chat)
    before = chain.with_config(configurable={"prostep_retriever": retriever}).with_structured_output(Birth)
    after = chain.with_structured_output(Birth).bind(retriever=retriever)
    assert before.invoke(QUESTION) == after.invoke(QUESTION) == Birth(**RIGHT)


def test_a_filter_of_the_retriever_is_kept(chat, retriever, server):
    server.script = extracting(RIGHT)
    scoped = retriever.configurable_fields(search_kwargs=ConfigurableField("search"))
    structured = ProStepRunnable(retriever=scoped, llm=chat).with_structured_output(Birth, include_raw=True)
    search = {"filter": lambda document: document.id == "founder"}
    result = structured.invoke(QUESTION, {"configurable": {"search": search}})["raw"]["prostep"]
    assert [passage["id"] for passage in result["sources"] + result["passages"]] == ["founder"]


async def test_the_call_for_the_value_is_traced_and_is_not_streamed(chain, server):
    events = [event async for event in chain.with_structured_output(Birth).astream_events(QUESTION)]
    calls = [event for event in events if event["event"] == "on_chat_model_start"]
    assert len(calls) == len(server.asked) and all("nostream" in event["tags"] for event in calls)
    assert "on_chat_model_stream" not in {event["event"] for event in events}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (str, "must be a subclass of pydantic's BaseModel"),
        ({"type": "string"}, "cannot be used"),
        ({"title": "Town", "type": "string"}, "named properties"),
        ({"properties": {"town": {"type": "place"}}}, "cannot be used"),
        ({"properties": {"town": {"$ref": "#/$defs/missing"}}}, "cannot be used"),
        ({"properties": {"town": {"$ref": "other.json"}}}, "cannot be used"),
    ],
)
def test_a_schema_that_cannot_be_used_is_refused_at_once(chain, schema, message):
    with pytest.raises(InputError, match=message):
        chain.with_structured_output(schema)


def test_a_chain_with_no_chat_model_is_refused_at_once(retriever):
    chain = ProStepRunnable(retriever=retriever, policy=lambda path: None, verifier=looks_up)
    with pytest.raises(InputError, match="structured answers need an llm"):
        chain.with_structured_output(Birth)
