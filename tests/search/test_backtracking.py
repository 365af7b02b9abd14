"""The default search with an LLM: one call judges a finished path, and the search backs up to its first bad step."""

import pytest

from prostep import Budget, Passage, ProStep
from tests.support import bridge
from tests.support.moves import playing
from tests.support.server import Reply


def search(name, thought="So far, so good."):
    return f"<thought>{thought}</thought><search>{name}</search>"


def notes(query):
    return [Passage(f"A note on {query}.")]


@pytest.fixture
def ask(server, llm):
    def run(*replies, rejects="Wrong", retriever=notes, **settings):
        server.script = playing(*replies, accepts=lambda step: rejects not in step)
        return ProStep(retriever, llm=llm, **settings).ask("Where is it?")

    return run


def reviews(server):
    return [asked.steps for asked in server.asked if asked.is_judge]


@pytest.mark.parametrize("searches", [0, 1, 3, 6])
def test_a_clean_path_costs_one_call_whatever_its_length(ask, server, searches):
    result = ask(*map(search, "abcdef"[:searches]), "<answer>Oslo</answer>")
    assert (result.status, result.cost.policy_calls, result.cost.verifier_calls) == ("verified", searches + 1, 1)
    assert reviews(server) == [list(range(2, searches + 3))]
    assert {step.label for step in result.steps} == {"good"}


def test_the_search_backs_up_to_the_first_bad_step_and_judges_only_what_is_new(ask, server):
    first = search("a"), search("b", "Wrong."), search("c"), "<answer>Wrong town</answer>"
    result = ask(*first, search("d"), "<answer>Oslo</answer>")
    assert (result.status, [step.search or step.answer for step in result.steps[1:]]) == (
        "verified",
        ["a", "d", "Oslo"],
    )
    assert reviews(server) == [[2, 3, 4, 5], [3, 4]]
    assert "rejected (No passage says so.):\n<thought>Wrong.</thought>" in server.asked[5].prompt


def test_a_good_answer_after_a_wrong_fact_is_withheld(ask):
    result = ask(search("a", "Wrong."), "<answer>Oslo</answer>", search("a", "Wrong."))
    assert (result.status, result.draft) == ("no_answer", "Oslo")
    assert [step.label for step in result.steps] == ["good", "bad", "good"]


def test_a_refusal_that_follows_a_wrong_fact_does_not_end_the_search(ask):
    result = ask(search("a", "Wrong."), "<decline>It is not covered.</decline>", "<answer>Oslo</answer>")
    assert (result.status, result.answer) == ("verified", "Oslo")


def test_a_repeated_search_is_stopped_with_no_call_to_the_judge(ask, server):
    result = ask(search("a"), search("a"), "<answer>Oslo</answer>")
    assert (result.status, [step.label for step in result.tree], reviews(server)) == ("verified", ["bad"], [[2, 3]])


def test_the_search_goes_further_back_when_no_step_after_a_good_one_is_accepted(ask):
    wrong = (f"<answer>Wrong {name}</answer>" for name in "xyz")
    result = ask(search("a"), *wrong, search("b"), "<answer>Oslo</answer>")
    assert (result.status, result.steps[1].search) == ("verified", "b")


def test_a_judge_that_is_down_is_not_asked_about_each_step_or_another_path(server, llm):
    down = Reply("down", status=503, headers={"Retry-After": "0"})
    server.script = lambda asked: down if asked.is_judge else bridge.script(asked)
    result = ProStep(bridge.retriever, llm=llm).ask(bridge.QUESTION)
    assert (result.text, reviews(server)) == ("Unverified: Łeba", [[2, 3]] * 3)
    assert [step.verdict.retryable for step in result.steps[1:]] == [True, True]


@pytest.mark.parametrize(("calls", "status"), [(2, "unverified"), (3, "verified")])
def test_a_path_that_the_budget_cannot_judge_is_not_verified(llm, calls, status):
    result = ProStep(bridge.retriever, llm=llm, budget=Budget(model_calls=calls)).ask(bridge.QUESTION)
    assert (result.status, result.answer) == (status, bridge.ANSWER)


@pytest.mark.parametrize("strategy", ["tree", "best_of_n", "mcts"])
def test_a_streamed_step_has_its_verdict(llm, strategy):
    *steps, result = ProStep(bridge.retriever, llm=llm, strategy=strategy).stream(bridge.QUESTION)
    assert (tuple(steps), result.status, result.cost.verifier_calls) == (result.steps, "verified", 1)


@pytest.mark.parametrize("calls", [48, 3])  # with 3, the budget has room for only one of the two
def test_a_users_check_beside_the_llm_withholds_an_answer(ask, llm, calls):
    result = ask("<answer>4000 mg</answer>", verifier=[lambda path: False, llm], budget=Budget(model_calls=calls))
    assert (result.status, [step.label for step in result.steps]) == ("no_answer", ["good", "bad"])


def test_any_verifier_can_wait_for_the_path_to_end(server, llm):
    seen = []
    engine = ProStep(
        bridge.retriever, llm=llm, verifier=lambda _: seen.append(len(server.asked)) or True, checking="path"
    )
    assert (engine.ask(bridge.QUESTION).status, seen) == ("verified", [2, 2])


def test_paths_that_end_together_judge_a_shared_step_once(server, llm):
    def script(asked):
        return bridge.script(asked).replace("<answer>", f"<answer>{asked.get('seed', 0) % 2} ")

    server.script = script
    result = ProStep(bridge.retriever, llm=llm, strategy="best_of_n").ask(bridge.QUESTION)
    assert (result.status, sorted(reviews(server))) == ("verified", [[2, 3], [3]])
