import asyncio

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from langchain_prostep import StepVerifierRunnable
from prostep import InputError, Result
from tests.support.bridge import ANSWER, BAD, BRIDGE, FOUNDER, GOOD, QUESTION


def calling(thought, *calls):
    return AIMessage(thought, tool_calls=[{"id": str(n), "name": name, "args": a} for n, (name, a) in enumerate(calls)])


SEARCHES = [
    HumanMessage(QUESTION),
    calling("", ("notes", {"query": "Orlow Bridge builder"})),
    ToolMessage(BRIDGE.text, tool_call_id="0", name="notes"),
    calling("Ida Varnek founded it.", ("notes", {"query": "Ida Varnek"}), ("people", {"name": "Ida Varnek", "k": 2})),
    ToolMessage("The index is down.", tool_call_id="0", status="error"),
    ToolMessage("One hit.", tool_call_id="1", artifact=[Document(FOUNDER.text, id="founder")]),
]


def judge(messages, **settings):
    output = StepVerifierRunnable(**settings or {"verifier": lambda _: True}).invoke(messages)
    return Result.from_dict(output["prostep"])


def test_an_agents_messages_become_a_standard_result(chat):
    judge, state = StepVerifierRunnable(llm=chat), {"messages": [*SEARCHES, AIMessage(ANSWER)], "other": 1}
    for output in (judge.invoke(state), asyncio.run(judge.ainvoke(state))):
        result = Result.from_dict(output["prostep"])
        assert (output["answer"], result.status, result.cost.verifier_calls) == (ANSWER, "verified", 4)
        assert [item.page_content for item in output["context"]] == [BRIDGE.text, FOUNDER.text]
        assert [(step.source, step.search, [item.text for item in step.passages]) for step in result.steps] == [
            ("notes", "Orlow Bridge builder", [BRIDGE.text]),
            ("notes", "Ida Varnek", []),
            ("people", '{"name": "Ida Varnek", "k": 2}', [FOUNDER.text]),
            (None, None, []),
        ]


def test_a_rejected_step_is_named(chat, server):
    server.script = lambda asked: BAD if "Oslo" in asked.prompt else GOOD
    result = judge([*SEARCHES, AIMessage("Oslo")], llm=chat, on_unverified="flag")
    assert (result.answer, result.warnings) == ("Unverified: Oslo", ("step s4 was rejected: No passage says so.",))


def test_a_call_that_has_not_run_is_not_shown_as_having_found_nothing(chat, server):
    result = judge(SEARCHES[:2], llm=chat)
    assert (result.status, result.stop_reason, result.steps[0].label) == ("no_answer", "unfinished", "good")
    assert "<documents>" not in server.asked[0].prompt


@pytest.mark.parametrize(("first", "labels"), [("error", ["good", "good"]), ("success", ["good", "bad", "good"])])
def test_a_call_may_be_made_again_only_if_it_failed(first, labels):
    question, call, found = SEARCHES[:3]
    messages = [question, call, ToolMessage("Timed out.", tool_call_id="0", status=first), call, found]
    assert [step.label for step in judge([*messages, AIMessage(ANSWER)]).steps] == labels


def test_a_follow_up_may_rest_on_an_earlier_turns_passages():
    seen = []
    messages = [*SEARCHES, AIMessage(ANSWER), HumanMessage("In which year?"), AIMessage("1902")]
    result = judge(messages, verifier=lambda trajectory: seen.append(trajectory) or True)
    assert (result.status, result.sources[0].id) == ("verified", "founder")
    assert [(item.question, item.history[-1]) for item in seen] == [("In which year?", ("assistant", ANSWER))]


@pytest.mark.parametrize("wrap", [lambda found: found, lambda found: {"context": found, "prostep": {}}])
def test_after_a_checkpoint_the_evidence_is_still_the_documents_and_not_the_tools_own_words(wrap):
    found = ToolMessage("Unverified: Oslo", tool_call_id="0", artifact=wrap([Document(FOUNDER.text, id="founder")]))
    store = JsonPlusSerializer()
    messages = store.loads_typed(store.dumps_typed([*SEARCHES[:2], found, AIMessage(ANSWER)]))
    assert [(item.id, item.text) for item in judge(messages).steps[0].passages] == [("founder", FOUNDER.text)]


@pytest.mark.parametrize(
    ("question", "status", "label"), [(QUESTION, "no_answer", "bad"), ("Thanks!", "unverified", "good")]
)
def test_only_small_talk_may_be_answered_with_no_search(question, status, label):
    result = judge([("user", question), ("assistant", "Of course.")])
    assert (result.status, result.steps[0].label) == (status, label)


@pytest.mark.parametrize(("town", "status"), [("Łeba", "verified"), ("Oslo", "no_answer")])
def test_the_bundled_verifier_judges_an_agent(town, status):
    search = calling("", ("notes", {"query": "Ida Varnek birthplace"})), ToolMessage(FOUNDER.text, tool_call_id="0")
    messages = [HumanMessage("Where was Ida Varnek born?"), *search, AIMessage(f"Ida Varnek was born in {town}.")]
    assert judge(messages, verifier="cpu").status == status


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (QUESTION, "must be a list of messages, not str"),
        ({"mesages": SEARCHES}, "needs the key 'messages', and has 'mesages'"),
        ([AIMessage(ANSWER)], "need a human message"),
        ([HumanMessage(QUESTION)], "after it the agent's steps"),
        ([HumanMessage(QUESTION), *[AIMessage("Hm.")] * 257], "the limit is 256"),
    ],
)
def test_a_bad_input_is_named(given, cause):
    with pytest.raises(InputError, match=cause):
        judge(given)
