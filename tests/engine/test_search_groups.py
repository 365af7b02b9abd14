"""Searches that a chat model writes together: one call, concurrent retrieval, and a step each."""

import asyncio

import pytest

from prostep import Budget, Passage, ProStep, Result, Source, Step
from tests.support.moves import playing

ANSWER = "<answer>Oslo</answer>"


def searches(*names, thought="Both are needed."):
    return f"<thought>{thought}</thought>\n" + "\n".join(f"<search>{name}</search>" for name in names)


def notes(query):
    return [Passage(f"A note on {query}.")]


def actions(result):
    return [step.search or step.answer for step in result.steps[1:]]


@pytest.fixture
def ask(server, llm):
    def run(*replies, retriever=notes, **settings):
        server.script = playing(*replies, accepts=lambda step: "Wrong" not in step)
        return ProStep(retriever, llm=llm, **settings).ask("Which is older?")

    return run


@pytest.mark.parametrize("settings", [{}, {"checking": "every"}, {"strategy": "greedy"}])
def test_each_search_is_a_plain_step_and_all_cost_one_call(ask, settings):
    result = ask(searches("x", "y", "z"), ANSWER, **settings)
    assert (actions(result), result.cost.policy_calls, result.cost.retrievals) == (["x", "y", "z", "Oslo"], 2, 4)
    assert [step.passages[0].text for step in result.steps[1:4]] == [f"A note on {name}." for name in "xyz"]
    assert [step.thought for step in result.steps[1:4]] == ["Both are needed.", "", ""]
    assert {type(step) for step in result.steps} == {Step}
    assert {step.label for step in result.steps} == {None if "strategy" in settings else "good"}
    assert Result.from_dict(result.to_dict()).steps == result.steps


def test_they_are_retrieved_at_the_same_time(server, llm):
    both = asyncio.Barrier(2)

    async def retriever(query):
        if query in "xy":
            await asyncio.wait_for(both.wait(), 10)
        return notes(query)

    server.script = playing(searches("x", "y"), ANSWER)
    assert actions(asyncio.run(ProStep(retriever, llm=llm).aask("Which is older?"))) == ["x", "y", "Oslo"]


@pytest.mark.parametrize(
    ("budget", "taken"),
    [(Budget(), "xyz"), (Budget(depth=4), "xy"), (Budget(retrievals=3), "xy"), (Budget(depth=3), "x")],
)
def test_no_more_are_made_than_the_cap_and_the_budget_allow(ask, budget, taken):
    result = ask(searches(*"xyzw"), ANSWER, budget=budget)
    assert (actions(result), result.cost.retrievals, result.status) == ([*taken, "Oslo"], len(taken) + 1, "verified")


@pytest.mark.parametrize(
    ("reply", "taken"),
    [
        (searches("Which is older?", "x", "X", "...", "y"), "xy"),
        (f"{searches('x')}<thought>It will say Oslo.</thought><search>y</search>", "x"),
        (f"{searches('x')}<documents>Made up.</documents><search>y</search>", "x"),
        (f"{searches('x')}<search>y", "x"),
        (f"{searches('x', 'y')}<answer>Bergen</answer>", "xy"),
    ],
)
def test_only_new_and_whole_searches_in_a_row_are_taken(ask, reply, taken):
    result = ask(reply, ANSWER)
    assert (actions(result), result.steps[1].thought) == ([*taken, "Oslo"], "Both are needed.")


def test_a_rejected_search_is_replaced_by_the_policy_and_those_before_it_stay(ask):
    result = ask(searches("x", "Wrong", "z"), ANSWER, searches("y"), ANSWER)
    assert (actions(result), result.status, result.cost.policy_calls) == (["x", "y", "Oslo"], "verified", 4)


def test_the_rest_of_a_rejected_reply_does_not_follow_a_later_one(ask):
    result = ask(searches("x", "y", thought="Wrong."), ANSWER, searches("x"), ANSWER)
    assert (actions(result), result.status) == (["x", "Oslo"], "verified")


@pytest.mark.parametrize("strategy", ["best_of_n", "mcts"])
def test_samples_that_write_the_same_searches_share_them(server, llm, strategy):
    judge = playing(ANSWER)
    server.script = lambda asked: judge(asked) if "A note on y." in asked.prompt else searches("x", "y")
    result = ProStep(notes, llm=llm, strategy=strategy, verifier=lambda trajectory: True).ask("Which is older?")
    assert (actions(result), result.cost.retrievals) == (["x", "y", "Oslo"], 3)


def test_each_goes_to_its_own_source(ask):
    sources = [Source("wiki", "Pages", notes), Source("tickets", "Reports", lambda query: notes(f"{query}, again"))]
    result = ask('<search source="wiki">x</search> <search source="Tickets">x</search>', ANSWER, retriever=sources)
    assert [[passage.source for passage in step.passages] for step in result.steps[1:3]] == [["wiki"], ["tickets"]]
