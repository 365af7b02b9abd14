import threading

import pytest

from prostep import Passage, ProStep, Step
from tests.support import bridge


def ask(llm, **settings):
    return ProStep(bridge.retriever, llm=llm, **settings).ask(bridge.QUESTION)


def test_a_clean_one_hop_answer_takes_two_calls(server, llm):
    result = ProStep(bridge.retriever, llm=llm).ask("Where was Ida Varnek born?")
    assert (result.status, len(server.asked), result.cost.retrievals) == ("verified", 2, 1)


def test_the_next_step_is_written_while_this_one_is_judged(server, llm):
    both = threading.Barrier(2, timeout=10)

    def script(asked):
        if len(server.asked) in (2, 3):
            both.wait()
        return bridge.script(asked)

    server.script = script
    assert (ask(llm, checking="every").status, len(server.asked), both.broken) == ("verified", 4, False)


def test_a_prompt_only_grows_at_its_end(server, llm):
    ask(llm)
    first, second = (asked for asked in server.asked if not asked.is_judge)
    assert first["messages"][:-1] == second["messages"][:-1]
    assert second.prompt.startswith(first.prompt.removesuffix("Searches left: 6. Write the next step."))


def test_the_tree_backtracks_when_all_children_of_a_node_fail():
    options = {
        bridge.QUESTION: ["a dead end", "Ida Varnek"],
        "a dead end": ["Oslo", "Rome", "Bern"],
        "Ida Varnek": ["Łeba"],
    }

    def policy(trajectory):
        left = options[trajectory.steps[-1].search]
        return (left and Step(**{"search" if len(trajectory.steps) == 1 else "answer": left.pop(0)})) or None

    result = ask(None, policy=policy, verifier=lambda trajectory: trajectory.steps[-1].answer in (None, "Łeba"))
    assert (result.status, [step.search or step.answer for step in result.steps[1:]]) == (
        "verified",
        ["Ida Varnek", "Łeba"],
    )
    assert (result.tree[0].search, result.tree[1].label) == ("a dead end", "bad")


@pytest.mark.parametrize(("first", "second", "chosen"), [(0.3, 0.2, "Oslo"), (0.21, 0.4, "Oslo"), (0.19, 0.4, "Rome")])
def test_of_rejected_answers_the_first_wins_unless_a_later_one_scores_over_twice_as_well(first, second, chosen):
    answers, scores = iter(["Oslo", "Rome"]), {"Oslo": first, "Rome": second}
    result = ask(
        None,
        policy=lambda trajectory: Step(answer=next(answers, "Oslo")),
        verifier=lambda trajectory: scores.get(trajectory.steps[-1].answer, 1.0),
        checking="answer",
    )
    assert (result.answer, result.draft) == (None, chosen)


def test_a_rejection_is_shown_to_the_next_attempt(server, llm):
    server.script = lambda asked: bridge.BAD if asked.is_judge else "<answer>Oslo</answer>"
    ask(llm)
    assert "rejected (No passage says so.):\n<answer>Oslo</answer>" in server.asked[2].prompt


@pytest.mark.parametrize("checking", ["path", "every"])
def test_a_third_attempt_is_shown_both_before_it(server, llm, checking):
    towns = iter(["Oslo", "Bergen"])
    server.script = lambda asked: bridge.BAD if asked.is_judge else f"<answer>{next(towns, 'Bodø')}</answer>"
    ask(llm, checking=checking)
    third = next(asked.prompt for asked in server.asked if "This is attempt 3" in asked.prompt)
    assert "<answer>Oslo</answer>" in third
    assert "<answer>Bergen</answer>" in third


@pytest.mark.parametrize(("checking", "calls"), [("auto", 1), ("every", 2)])
def test_siblings_that_say_the_same_cost_one_retrieval_and_one_verdict(server, llm, checking, calls):
    result = ask(llm, strategy="best_of_n", checking=checking)
    assert (result.status, result.tree) == ("verified", ())
    assert (result.cost.policy_calls, result.cost.verifier_calls, result.cost.retrievals) == (8, calls, 2)


def test_best_of_n_votes_by_the_lowest_score():
    answers = iter(["Oslo", "Oslo", "Oslo", "Łeba"])
    result = ask(
        None,
        strategy="best_of_n",
        policy=lambda trajectory: Step(answer=next(answers)),
        verifier=lambda trajectory: 0.9 if trajectory.steps[-1].answer == "Łeba" else 0.2,
    )
    assert result.answer == "Łeba"


def test_greedy_uses_no_verifier(server, llm):
    result = ask(llm, strategy="greedy")
    assert (result.status, result.answer, result.confidence) == ("unverified", bridge.ANSWER, None)
    assert [(asked.is_judge, asked["temperature"]) for asked in server.asked] == [(False, 0)] * 2


def test_one_shot_reads_the_top_three_passages_once(server, llm):
    server.script = lambda asked: "<answer>Oslo</answer>"
    ProStep(lambda query: [Passage(f"Note {n}.") for n in range(6)], llm=llm, strategy="one_shot").ask("Where?")
    (asked,) = server.asked
    assert asked.prompt.count("Note ") == 3


def test_checking_only_the_answer_never_verifies(llm):
    result = ask(llm, checking="answer")
    assert (result.status, result.stop_reason, result.cost.verifier_calls) == ("unverified", "accepted", 1)


def test_adaptive_checking_spares_the_model_a_plain_search(server, llm):
    server.script = lambda asked: bridge.script(asked).replace(bridge.SEARCH_STEP, "<search>Varnek born</search>")
    result = ask(llm, checking="adaptive")
    assert (result.status, result.cost.verifier_calls) == ("verified", 1)


def test_an_answer_from_memory_is_not_verified(server, llm):
    server.script = lambda asked: bridge.GOOD if asked.is_judge else "<answer>Oslo</answer>"
    assert ProStep(lambda query: [], llm=llm).ask(bridge.QUESTION).status == "no_answer"


@pytest.mark.parametrize("on_unverified", ["answer", "flag", "defer"])
def test_small_talk_is_answered_at_once(server, llm, on_unverified):
    server.script = lambda asked: "<reply>Hello!</reply>"
    result = ProStep(bridge.retriever, llm=llm, on_unverified=on_unverified).ask("How are you?")
    assert (result.answer, result.status, result.stop_reason, result.sources) == ("Hello!", "unverified", "direct", ())
