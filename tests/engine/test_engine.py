"""What a caller can do."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from prostep import Budget, InputError, ModelError, Passage, ProStep, Result, Step
from prostep.engine.engine import MAX_QUESTION
from tests.support import bridge
from tests.support.moves import is_about_a_search
from tests.support.server import Reply


@pytest.fixture
def engine(llm):
    return ProStep(bridge.retriever, llm=llm)


def numbered(query):
    return [Passage(f"The code of {query}")]


def echo(asked):
    return bridge.GOOD if asked.is_judge else f"<answer>{asked.prompt.split()[1]}</answer>"


def test_a_two_hop_answer_comes_with_its_steps_sources_and_cost(engine):
    result = engine.ask(bridge.QUESTION)
    assert (result.answer, result.status, result.confidence) == ("Łeba", "verified", 1.0)
    assert [(step.id, step.parent) for step in result.steps] == [("s1", None), ("s2", "s1"), ("s3", "s2")]
    assert result.sources == (bridge.BRIDGE, bridge.FOUNDER)
    assert (result.cost.policy_calls, result.cost.verifier_calls, result.cost.retrievals) == (2, 1, 2)


def test_a_result_survives_json_and_unknown_fields(engine):
    result = engine.ask(bridge.QUESTION)
    assert Result.from_dict(json.loads(json.dumps(result.to_dict())) | {"later": 1}) == result


def test_a_result_of_a_later_format_is_refused(engine):
    with pytest.raises(InputError, match="format 2"):
        Result.from_dict(engine.ask(bridge.QUESTION).to_dict() | {"format": 2})


def test_the_sync_api_works_inside_a_running_loop(engine):
    async def notebook_cell():
        return engine.ask(bridge.QUESTION)

    assert asyncio.run(notebook_cell()).answer == bridge.ANSWER


@pytest.mark.parametrize("caller", ["threads", "tasks", "batch"])
def test_32_callers_share_one_engine(server, llm, caller):
    server.script, engine, questions = echo, ProStep(numbered, llm=llm), [f"q{n}z" for n in range(32)]

    async def gathered():
        return await asyncio.gather(*map(engine.aask, questions))

    with ThreadPoolExecutor(32) as pool:
        ways = {"threads": lambda: pool.map(engine.ask, questions), "tasks": lambda: asyncio.run(gathered())}
        results = list(ways.get(caller, lambda: engine.ask_many(questions))())
    for question, result in zip(questions, results, strict=True):
        assert [step.search or step.answer for step in (*result.steps, *result.tree)] == [question, question]


def test_in_a_batch_a_question_that_raises_or_hangs_fails_alone(server, llm):
    def retriever(query):
        time.sleep(60 * (query == "hangs"))
        return 1 / 0 if query == "raises" else numbered(query)

    server.script = echo
    results = ProStep(retriever, llm=llm, budget=Budget(seconds=2)).ask_many(["raises", "fine", "hangs", ""])
    assert [result.status for result in results] == ["error", "verified", "error", "error"]
    assert "ZeroDivisionError" in results[0].warnings[0]


def test_a_stream_that_is_closed_makes_no_more_calls(server, engine):
    stream = engine.stream(bridge.QUESTION)
    assert next(stream).search == bridge.QUESTION
    stream.close()
    time.sleep(0.2)
    assert server.asked == []


def test_a_cancelled_task_makes_no_more_calls(server, engine):
    server.script = lambda asked: Reply(bridge.script(asked), delay=0.3)

    async def cancel():
        task = asyncio.create_task(engine.aask(bridge.QUESTION))
        while not server.asked:
            await asyncio.sleep(0.005)
        task.cancel()
        await asyncio.sleep(0.6)

    asyncio.run(cancel())
    assert len(server.asked) == 1


def test_a_blocking_retriever_does_not_block_the_loop(llm):
    loop_ran = threading.Event()

    async def main():
        loop = asyncio.get_running_loop()

        def retriever(query):
            loop.call_soon_threadsafe(loop_ran.set)
            return bridge.retriever(query) if loop_ran.wait(5) else []

        return await ProStep(retriever, llm=llm).aask(bridge.QUESTION)

    assert asyncio.run(main()).status == "verified"


def test_a_stream_marks_a_rejected_draft_and_ends_in_the_result(server, engine):
    def script(asked):
        if asked.is_judge:
            return bridge.BAD if "Oslo" in asked.prompt else bridge.GOOD
        return "<answer>Oslo</answer>" if len(server.asked) == 1 else bridge.script(asked)

    server.script = script
    *steps, result = engine.stream(bridge.QUESTION)
    assert [(step.answer, step.label) for step in steps if step.answer] == [("Oslo", "bad"), ("Łeba", "good")]
    assert result.answer == "Łeba"


@pytest.mark.parametrize("question", ["", " \n", None, "x" * (MAX_QUESTION + 1)])
def test_an_unusable_question_is_refused_before_any_call(server, engine, question):
    with pytest.raises(InputError, match="the question"):
        engine.ask(question)
    assert server.asked == []


@pytest.mark.parametrize(
    "settings",
    [
        {"strategy": "beam"},
        {"checking": 1},
        {"on_unverified": "drop"},
        {"min_confidence": 2},
        {"budget": 5},
        {"verifier": 3},
    ],
)
def test_a_wrong_setting_is_named(llm, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        ProStep(bridge.retriever, llm=llm, **settings)


def test_a_verifier_that_does_not_load_is_an_error(llm, tmp_path):
    with pytest.raises(ModelError, match="not a verifier adapter"):
        ProStep(bridge.retriever, llm=llm, verifier=tmp_path)


@pytest.mark.parametrize(
    ("settings", "status", "answer", "draft"),
    [
        ({"verifier": lambda _: 0.2}, "no_answer", None, "Łeba"),
        ({"verifier": lambda _: None}, "unverified", "Łeba", None),
        ({"verifier": lambda _: 0.2, "on_unverified": "answer"}, "unverified", "Łeba", None),
        ({"verifier": lambda _: 0.2, "on_unverified": "flag"}, "unverified", "Unverified: Łeba", None),
        ({"verifier": lambda _: 0.2, "on_unverified": "defer"}, "deferred", None, "Łeba"),
        ({"verifier": lambda _: 0.7, "min_confidence": 0.8}, "deferred", None, "Łeba"),
        ({"verifier": lambda _: 0.7, "min_confidence": 0.7}, "verified", "Łeba", None),
    ],
)
def test_a_doubtful_answer_is_given_flagged_or_held(settings, status, answer, draft):
    result = ProStep(bridge.retriever, policy=lambda _: Step(answer="Łeba"), **settings).ask(bridge.QUESTION)
    assert (result.status, result.answer, result.draft) == (status, answer, draft)


def test_history_instructions_context_and_a_retriever_for_one_call_arrive(server, llm):
    contexts = []

    def retriever(query, context):
        contexts.append(context)
        return bridge.retriever(query)

    engine = ProStep(lambda query: [], llm=llm, instructions="Speak like a pirate.")
    engine.ask("Where was she born?", history=[("user", "Who built it?")], retriever=retriever, context="tenant")
    assert contexts == ["tenant", "tenant"]
    assert "user: Who built it?" in server.asked[0].prompt
    assert "Speak like a pirate." in server.asked[0]["messages"][0]["content"]


def test_each_question_of_a_batch_may_have_its_own_history():
    engine = ProStep(bridge.retriever, policy=lambda path: Step(answer=str(path.history)), strategy="greedy")
    results = engine.ask_many(["Who?", ("When?", [("human", "On bridges.")])])
    assert [result.best_guess for result in results] == ["()", "(('user', 'On bridges.'),)"]
    with pytest.raises(InputError, match="history must be a list"):
        engine.ask_many([("Who?", "When?")])


def test_with_a_policy_the_llm_words_the_answer_which_is_then_judged(server, llm):
    server.script = lambda asked: bridge.GOOD if asked.is_judge else "<answer>She was born in Łeba.</answer>"
    result = ProStep(bridge.retriever, llm=llm, policy=lambda _: Step(answer="Łeba")).ask("Where was Varnek born?")
    assert (result.status, result.answer) == ("verified", "She was born in Łeba [1].")
    assert "<answer>She was born in Łeba.</answer>" in server.asked[-1].prompt


def test_a_chat_policys_answer_is_worded_by_the_llm_too(server, llm):
    server.script = lambda asked: "<answer>In Łeba.</answer>" if "Word that" in asked.prompt else bridge.script(asked)
    assert ProStep(bridge.retriever, llm=llm, policy=llm).ask(bridge.QUESTION).answer == "In Łeba [2]."


def test_an_answer_that_the_llm_fails_to_word_is_kept(server, llm):
    server.script = lambda asked: bridge.GOOD if asked.is_judge else ""
    assert ProStep(bridge.retriever, llm=llm, policy=lambda _: Step(answer="Łeba")).ask("Where?").answer == "Łeba"


def test_an_answer_passed_off_as_small_talk_is_still_held_back(server, llm):
    server.script = lambda asked: "<reply>Oslo</reply>"
    result = ProStep(bridge.retriever, llm=llm, on_unverified="defer").ask(bridge.QUESTION)
    assert (result.status, result.draft) == ("deferred", "Oslo")


def test_min_confidence_needs_a_strategy_that_judges(llm):
    with pytest.raises(InputError, match="greedy uses no verifier"):
        ProStep(bridge.retriever, llm=llm, strategy="greedy", min_confidence=0.5)


def test_a_step_that_the_judge_refuses_is_unknown_and_lowers_confidence(server, engine):
    def script(asked):
        return Reply("filtered", status=400) if is_about_a_search(asked) else bridge.script(asked)

    server.script = script
    result = engine.ask(bridge.QUESTION)
    assert (result.answer, result.status, result.confidence) == ("Łeba", "unverified", 0.5)
    assert "filtered" in result.warnings[0]


def test_a_budget_with_no_room_for_an_answer_is_named(llm):
    result = ProStep(bridge.retriever, llm=llm, budget=Budget(tokens=50)).ask(bridge.QUESTION)
    assert (result.status, result.warnings) == (
        "no_answer",
        ("the budget's tokens ran out before there was an answer",),
    )


@pytest.mark.parametrize("message", ["Danke!", "thanks, that helps", "ありがとうございます", "How are you?", "👍"])
@pytest.mark.parametrize("policy", [None, lambda _: Step(answer="Łeba")])
def test_small_talk_costs_one_call_and_no_search(server, llm, message, policy):
    server.script = lambda asked: "<reply>Gern geschehen!</reply>"
    result = ProStep(lambda query: 1 / 0, llm=llm, policy=policy).ask(message)
    assert (result.answer, result.status, result.stop_reason) == ("Gern geschehen!", "unverified", "direct")
    assert (result.cost.retrievals, len(server.asked)) == (0, 1)


@pytest.mark.parametrize(("question", "calls"), [("Varnek birthplace!", 3), ("Varnek birthplace", 2)])
def test_a_question_that_only_looks_like_small_talk_is_searched_for(server, engine, question, calls):
    result = engine.ask(question)
    assert (result.status, result.steps[0].search, len(server.asked)) == ("verified", question, calls)


def test_a_memorys_summary_outlasts_a_long_history(server, engine):
    engine.ask(bridge.QUESTION, history=[("system", "She studies bridges."), *[("user", "More.")] * 30])
    assert "system: She studies bridges." in server.asked[0].prompt


def test_replaced_prompts_are_sent_and_recorded(server, llm, engine):
    prompts = {"policy": "Find it.", "verifier": "Judge it. Label: 1 or 0"}
    own = ProStep(bridge.retriever, llm=llm, verifier=[llm], prompts=prompts)
    assert (own.ask(bridge.QUESTION).status, own.prompts) == ("verified", prompts)
    assert {asked["messages"][0]["content"].split("\n")[0] for asked in server.asked} == set(prompts.values())
    assert own.run["prompts"]["policy"] != engine.run["prompts"]["policy"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"prompts": {"polcy": "Find it."}}, "not 'polcy'"),
        ({"prompts": {"policy": " "}}, "the policy prompt must be a string"),
        ({"prompts": "Find it."}, "prompts must be a dict"),
        ({"prompts": {"verifier": "Judge it."}, "verifier": lambda _: True}, "verifier prompt would have no effect"),
        ({"citations": "no"}, "citations must be True or False"),
        ({"instructions": ["Be brief."]}, "instructions must be a string"),
        ({"calibration": 0.5}, "calibration must be a file's path"),
    ],
)
def test_an_unusable_setting_is_refused_with_its_cause(llm, settings, cause):
    with pytest.raises(InputError, match=cause):
        ProStep(bridge.retriever, llm=llm, **settings)
