import asyncio

import pytest

from llama_index_prostep import ProStepChatEngine, ProStepQueryEngine, StepVerifierEvaluator
from prostep import InputError
from tests.llama_index_prostep.parts import Finder
from tests.support.bridge import BAD, FOUNDER, GOOD, QUESTION


@pytest.mark.parametrize(
    ("reply", "expected", "feedback"),
    [
        (GOOD, (True, 1.0, False), "Every step was accepted."),
        (BAD, (False, 0.0, False), "No passage says so."),
        ("Hard to say.", (None, None, True), "gave no readable label"),
    ],
)
def test_a_verdict_becomes_an_evaluation(llm, server, reply, expected, feedback):
    server.script, evaluator = lambda asked: reply, StepVerifierEvaluator(llm)
    given = QUESTION, "She was born in Łeba [4].", [FOUNDER.text]
    for result in (evaluator.evaluate(*given), asyncio.run(evaluator.aevaluate(*given))):
        assert (result.passing, result.score, result.invalid_result) == expected
        assert (result.query, result.response, result.contexts) == given
        assert feedback in result.feedback
    assert "<answer>She was born in Łeba.</answer>" in server.asked[0].prompt


@pytest.mark.parametrize("streaming", [False, True])
def test_every_step_of_our_own_response_is_judged_afresh(retriever, llm, streaming):
    engine = ProStepQueryEngine.from_args(retriever, llm=llm, streaming=streaming)
    evaluator = StepVerifierEvaluator(verifier=lambda trajectory: trajectory.steps[-1].answer is not None)

    async def awaited():
        return await evaluator.aevaluate_response(QUESTION, await engine.aquery(QUESTION))

    for result in (evaluator.evaluate_response(QUESTION, engine.query(QUESTION)), asyncio.run(awaited())):
        assert (result.passing, result.feedback) == (False, "step s2 was rejected: It fails <lambda>.")


@pytest.mark.parametrize("way", ["chat", "stream_chat"])
def test_a_chat_reply_is_evaluated_too(retriever, llm, way):
    reply = getattr(ProStepChatEngine(retriever, llm), way)(QUESTION)
    evaluator = StepVerifierEvaluator(verifier=lambda trajectory: trajectory.steps[-1].answer is not None)
    assert evaluator.evaluate_response(QUESTION, reply).feedback == "step s2 was rejected: It fails <lambda>."


def test_a_text_that_was_changed_afterwards_is_what_is_judged(retriever, llm):
    response = ProStepQueryEngine.from_args(retriever, llm=llm).query(QUESTION)
    response.response = "Oslo"
    evaluator = StepVerifierEvaluator(verifier=lambda trajectory: trajectory.steps[-1].answer != "Oslo")
    assert evaluator.evaluate_response(QUESTION, response).passing is False


def test_no_answer_does_not_pass(llm):
    response = ProStepQueryEngine.from_args(Finder(lambda query: []), llm=llm).query(QUESTION)
    assert StepVerifierEvaluator(verifier=lambda _: True).evaluate_response(QUESTION, response).passing is False


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((None, "Łeba", []), "give query"),
        ((QUESTION, None, []), "response must be a string, not NoneType"),
        ((QUESTION, "Łeba", FOUNDER.text), "contexts must be a list of strings, not str"),
    ],
)
def test_a_wrong_argument_is_named(llm, given, cause):
    with pytest.raises(InputError, match=cause):
        StepVerifierEvaluator(llm).evaluate(*given)
