import pytest

from prostep import Passage, ProStep, Step, Trajectory, Verdict
from prostep.search.mcts import ValueSearch
from prostep.search.nodes import Node
from prostep.search.requests import Propose, Retrieve, Settings
from tests.support import bridge


def grow(options, scores=(), **tuning):
    """Search a tree whose steps after each search are listed in `options`. A capital marks an answer."""
    search = ValueSearch(lambda step: float(step.answer == "Right"), **tuning)
    root, asked = Node(Trajectory("q")), []

    def reply(request):
        asked.append(request)
        if isinstance(request, Retrieve):
            return (Passage(request.query),)
        last = request.trajectory.steps[-1]
        if isinstance(request, Propose):
            texts = options.get(last.search, [])[request.attempt :]
            return Step(**{"answer" if texts[0].istitle() else "search": texts[0]}) if texts else None
        return Verdict("good", dict(scores).get(last.search or last.answer, 1.0))

    running, results = search(root, Settings()), None
    with pytest.raises(StopIteration):
        while True:
            results = [reply(request) for request in running.send(results)]
    return search, {node.step.search or node.step.answer: node for node in root.descendants()}, asked


def test_values_are_the_papers():
    search, nodes, _ = grow({"q": ["a"], "a": ["b", "Wrong"], "b": ["Right"]}, {"a": 0.5, "b": 0.8})
    assert search.mean_worth(nodes["b"]) == pytest.approx(0.9**4)
    assert search.mean_worth(nodes["a"]) == pytest.approx((0.9**4 + 0 + 0.8 * 0.9**3) / 2)  # b is no visit
    assert search.value(nodes["a"]) == pytest.approx(search.mean_worth(nodes["a"]) + 0.3 * 0.5)


def test_an_early_answer_does_not_use_up_the_iterations():
    _, nodes, _ = grow({"q": ["Right", "a"], "a": ["b"], "b": ["Late"]}, iterations=3)
    assert "Late" in nodes


def test_of_visited_steps_the_more_valuable_is_searched_further():
    options = {"q": ["a", "b"], "a": ["Wrong", "c"], "b": ["Right", "d"], "c": ["Under A"], "d": ["Under B"]}
    _, nodes, _ = grow(options, iterations=4)
    assert ("Under A" in nodes, "Under B" in nodes) == (False, True)


def test_a_step_that_was_never_followed_has_no_outcome():
    search, nodes, _ = grow({"q": ["a", "Wrong"], "a": ["Right"]}, iterations=1)
    assert (search.outcome(nodes["a"]), search.value(nodes["a"]), search.outcome(nodes["Wrong"])) == (None, None, 0)


def test_siblings_that_say_the_same_cost_one_retrieval_and_one_verdict():
    _, _, asked = grow({"q": ["a", "a?", "a."]})
    assert [type(request).__name__ for request in asked if not isinstance(request, Propose)] == [
        *["Retrieve"] * 2,
        *["Verify"] * 2,
    ]


def test_without_gold_the_verifier_gives_value(llm):
    result = ProStep(bridge.retriever, llm=llm, strategy="mcts").ask(bridge.QUESTION)
    assert (result.status, result.answer) == ("verified", bridge.ANSWER)
