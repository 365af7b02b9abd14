import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from llama_index.core import PromptTemplate, Settings
from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse
from llama_index.core.callbacks import CallbackManager, CBEventType, EventPayload, LlamaDebugHandler
from llama_index.core.tools import QueryEngineTool

from llama_index_prostep import ProStepQueryEngine
from prostep import Budget, InputError
from tests.llama_index_prostep.parts import KEY, Finder, bridge_nodes, ids
from tests.support.bridge import ANSWER, BAD, QUESTION, script

NO_ANSWER = "No answer was found in the available documents."
DEFERRED = "The answer could not be confirmed, so it is held for a person to review."


def test_a_two_hop_question_is_answered_from_a_vector_index(retriever, llm, ask):
    response = ask(ProStepQueryEngine.from_args(retriever, llm=llm))
    result = response.metadata["prostep"]
    assert (response.response, result["status"]) == (ANSWER, "verified")
    assert [step["passage_ids"] for step in result["steps"]] == [["bridge"], ["founder"], []]
    assert ids(response.source_nodes) == ["bridge", "founder"]
    assert json.loads(json.dumps(result)) == result


def test_source_nodes_are_the_retrievers_own_once_each_and_the_cited_first(llm):
    bridge, decoy, founder = nodes = bridge_nodes()
    retriever = Finder(lambda query: [decoy, founder, bridge] if "Varnek" in query else [decoy, bridge])
    response = ProStepQueryEngine.from_args(retriever, llm=llm).query(QUESTION)
    assert list(map(id, response.source_nodes)) == [id(bridge), id(founder), id(decoy)]
    assert nodes == bridge_nodes()


def test_small_talk_has_no_source_nodes(retriever, llm, server):
    server.script = lambda asked: "<reply>Hello!</reply>"
    response = ProStepQueryEngine.from_args(retriever, llm=llm).query("Hi")
    assert (response.response, response.source_nodes) == ("Hello!", [])


def test_no_answer_is_a_plain_sentence(llm, ask):
    response = ask(ProStepQueryEngine.from_args(Finder(lambda query: []), llm=llm))
    assert (str(response), response.source_nodes, response.metadata["prostep"]["answer"]) == (NO_ANSWER, [], None)


@pytest.mark.parametrize(
    ("on_unverified", "text"), [("answer", ANSWER), ("flag", f"Unverified: {ANSWER}"), ("defer", DEFERRED)]
)
def test_an_unverified_answer_is_given_flagged_or_held_back(llm, server, on_unverified, text):
    server.script = lambda asked: BAD if asked.is_judge else script(asked)
    engine = ProStepQueryEngine.from_args(Finder(lambda query: bridge_nodes()), llm=llm, on_unverified=on_unverified)
    assert engine.query(QUESTION).response == text


def test_the_keywords_of_the_core_reach_it(retriever, llm, server):
    engine = ProStepQueryEngine.from_args(
        retriever, llm=llm, strategy="greedy", budget=Budget(retrievals=3), instructions="Be brief."
    )
    settings = engine.query(QUESTION).metadata["prostep"]["run"]["settings"]
    assert (settings["strategy"], settings["budget"]["retrievals"]) == ("greedy", 3)
    assert server.asked[0]["messages"][0]["content"].endswith("Be brief.")


@pytest.mark.parametrize(("found", "text", "sources"), [(bridge_nodes()[2:], ANSWER, ["founder"]), ([], NO_ANSWER, [])])
def test_a_stream_comes_with_its_sources_for_every_status(llm, found, text, sources):
    engine = ProStepQueryEngine.from_args(Finder(lambda query: found), llm=llm, streaming=True)

    async def read():
        response = await engine.aquery(QUESTION)
        return type(response), ids(response.source_nodes), [piece async for piece in response.async_response_gen()]

    response = engine.query(QUESTION)
    assert (type(response), ids(response.source_nodes)) == (StreamingResponse, sources)
    assert list(response.response_gen) == [text]
    assert asyncio.run(read()) == (AsyncStreamingResponse, sources, [text])


def test_the_sync_call_works_inside_a_running_loop(retriever, llm):
    async def notebook_cell():
        return ProStepQueryEngine.from_args(retriever, llm=llm).query(QUESTION)

    assert asyncio.run(notebook_cell()).response == ANSWER


def test_threads_and_tasks_can_share_an_engine(retriever, llm):
    engine = ProStepQueryEngine.from_args(retriever, llm=llm)
    questions = [f"{QUESTION} ({number})" for number in range(8)]

    async def together():
        return await asyncio.gather(*map(engine.aquery, questions))

    with ThreadPoolExecutor(8) as pool:
        responses = [*pool.map(engine.query, questions), *asyncio.run(together())]
    paths = [[step.get("search") or step["answer"] for step in r.metadata["prostep"]["steps"]] for r in responses]
    assert paths == [[question, "Ida Varnek birthplace", ANSWER] for question in questions] * 2


@pytest.mark.parametrize("streaming", [False, True])
def test_it_serves_as_a_tool(retriever, llm, streaming):
    tool = QueryEngineTool.from_defaults(ProStepQueryEngine.from_args(retriever, llm=llm, streaming=streaming))
    assert tool.call(QUESTION).content == ANSWER
    assert asyncio.run(tool.acall(input=QUESTION)).content == ANSWER


def test_one_query_event_holds_the_retrievals_and_model_calls(retriever, llm, ask):
    handler = LlamaDebugHandler(print_trace_on_end=False)
    Settings.callback_manager = retriever.callback_manager = CallbackManager([handler])
    Settings.llm = llm
    response = ask(ProStepQueryEngine.from_args(retriever))

    ((start, end),) = handler.get_event_pairs(CBEventType.QUERY)
    assert (start.payload, end.payload) == ({EventPayload.QUERY_STR: QUESTION}, {EventPayload.RESPONSE: response})
    inner = [handler.get_event_pairs(kind) for kind in (CBEventType.RETRIEVE, CBEventType.LLM)]
    assert list(map(len, inner)) == [2, 3]
    assert {pair[0].id_ for pairs in inner for pair in pairs} == set(Settings.callback_manager.trace_map[start.id_])
    assert KEY not in str(handler.sequential_events)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"stratgy": "tree"}, TypeError, "unexpected keyword argument 'stratgy'"),
        ({"strategy": "beam"}, InputError, "strategy must be one of"),
        ({"retriever": "docs/"}, InputError, r"retriever must be .*index.as_retriever\(\), not str"),
        ({"llm": "gpt-4o"}, InputError, "llm must be a LlamaIndex LLM, not str"),
        ({"policy": 3}, InputError, "policy must be .* not int"),
        ({"verifier": 3}, InputError, "verifier must be .* not int"),
        ({"streaming": "no"}, InputError, "streaming must be True or False, not str"),
        ({"node_postprocessors": len}, InputError, "node_postprocessors must be a list"),
        ({"node_postprocessors": [3]}, InputError, "node_postprocessors must be a node postprocessor, not int"),
        ({"callback_manager": []}, InputError, "callback_manager must be a CallbackManager, not list"),
    ],
)
def test_a_wrong_keyword_is_named(retriever, llm, keywords, error, message):
    with pytest.raises(error, match=message):
        ProStepQueryEngine.from_args(**{"retriever": retriever, "llm": llm} | keywords)


def test_an_empty_question_is_refused_before_any_model_call(retriever, llm, server, ask):
    with pytest.raises(InputError, match="the question is empty"):
        ask(ProStepQueryEngine.from_args(retriever, llm=llm), " ")
    assert server.asked == []


def test_a_prompt_can_be_read_and_replaced(retriever, llm, server):
    engine = ProStepQueryEngine.from_args(retriever, llm=llm)
    before = {role: prompt.get_template() for role, prompt in engine.get_prompts().items()}
    stricter = PromptTemplate(before["verifier"] + ' Distrust {what}, and {"json": 1}.').partial_format(what="rumours")
    engine.update_prompts({"verifier": stricter})
    assert engine.query(QUESTION).response == ANSWER
    assert server.asked[0]["messages"][0]["content"].startswith(before["policy"])
    assert server.asked[-1]["messages"][0]["content"].endswith('Distrust rumours, and {"json": 1}.')
    assert engine.get_prompts()["verifier"].get_template().endswith('rumours, and {"json": 1}.')


@pytest.mark.parametrize(
    ("prompts", "cause"),
    [
        ({"text_qa_template": PromptTemplate("Answer.")}, "policy, verifier, not 'text_qa_template'"),
        ({"policy": PromptTemplate("Use {context_str}.")}, "the variable {context_str}"),
        ({"policy": "Answer."}, "must be a PromptTemplate, not str"),
    ],
)
def test_a_prompt_that_cannot_be_used_is_refused_and_changes_nothing(retriever, llm, prompts, cause):
    engine = ProStepQueryEngine.from_args(retriever, llm=llm)
    before = engine.get_prompts()
    with pytest.raises(InputError, match=cause):
        engine.update_prompts(prompts)
    assert engine.get_prompts() == before


@pytest.mark.parametrize(("settings", "text"), [({}, f"Unverified: {ANSWER}"), ({"on_unverified": "defer"}, DEFERRED)])
def test_its_tool_marks_unless_told_otherwise(retriever, llm, settings, text):
    engine = ProStepQueryEngine.from_args(retriever, llm=llm, verifier=lambda _: None, **settings)
    assert engine.as_tool().call(QUESTION).content == text
