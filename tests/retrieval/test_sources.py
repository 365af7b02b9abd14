import asyncio

import pytest

from prostep import InputError, Passage, ProStep, Result, Source, Step, Trajectory
from prostep.formats.trajectories import trajectory_from_row, trajectory_to_dict
from prostep.storage.rows import Row
from tests.support import bridge
from tests.support.bridge import ANSWER, BRIDGE, FOUNDER, QUESTION


@pytest.fixture
def searched():
    return []


@pytest.fixture
def sources(searched):
    def source(name, description, find):
        return Source(name, description, lambda query: searched.append(name) or find(query))

    return [
        source("works", "Bridges and roads", lambda query: [BRIDGE]),
        source("People", "Who was born where", lambda query: [FOUNDER] if "Varnek" in query else []),
    ]


def picking(tag):
    return lambda asked: bridge.script(asked).replace("<search>", tag)


@pytest.mark.parametrize("tag", ['<search source="People">', "<search source='people' >", "<SEARCH source=People>"])
@pytest.mark.parametrize("ask", [ProStep.ask, lambda engine, question: asyncio.run(engine.aask(question))])
def test_a_prompted_policy_picks_a_source_for_each_hop(server, llm, sources, searched, tag, ask):
    server.script = picking(tag)
    result = ask(ProStep(sources, llm=llm), QUESTION)
    assert (result.answer, result.status, result.cost.retrievals) == (ANSWER, "verified", 2)
    assert (sorted(searched[:2]), searched[2:]) == (["People", "works"], ["People"])
    assert [passage.source for passage in result.sources] == ["works", "People"]
    assert "- People: Who was born where" in server.asked[0].prompt
    assert [step.source for step in Result.from_dict(result.to_dict()).steps] == [None, "People", None]


@pytest.mark.parametrize("tag", ["<search>", '<search source="web">'])
def test_a_search_that_names_no_known_source_goes_to_all(server, llm, sources, searched, tag):
    server.script = picking(tag)
    assert ProStep(sources, llm=llm).ask(QUESTION).status == "verified"
    assert searched == ["works", "People"] * 2


def test_the_same_query_in_another_source_is_a_new_search(sources, searched):
    steps = [Step(search="Varnek", source="works"), Step(search="Varnek", source="People"), Step(answer=ANSWER)]
    engine = ProStep(sources, policy=lambda trajectory: steps[len(trajectory.steps) - 1], verifier=lambda _: True)
    assert (engine.ask(QUESTION).status, searched[2:]) == ("verified", ["works", "People"])


def test_sources_take_turns_whatever_their_scores_and_ids_stay_unique():
    def source(name, score):
        return Source(name, "", lambda query: [Passage(f"{name}{n}", id=str(n), score=score) for n in (1, 2)])

    engine = ProStep(lambda query: [], policy=lambda _: Step(answer="a1"), strategy="greedy")
    found = engine.ask(QUESTION, retriever=[source("a", 0.1), source("b", 90.0)]).steps[0].passages
    assert [(item.text, item.id) for item in found] == [("a1", "1"), ("b1", "1#2"), ("a2", "2"), ("b2", "2#2")]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (list, "one or more of Source"),
        (lambda: [bridge.retriever], "one or more of Source"),
        (lambda: [Source("a", "", len), Source("A", "", len)], "two sources share a name: a, A"),
        (lambda: [Source("a", "", "docs/")], "retriever must be a function .* not str"),
        (lambda: [Source('a"', "", len)], "a source's name must be"),
        (lambda: [Source("a", len, len)], "the description of a must be a string"),
    ],
)
def test_unusable_sources_are_named(llm, make, cause):
    with pytest.raises(InputError, match=cause):
        ProStep(make(), llm=llm)


def test_a_function_that_picks_a_missing_source_is_told_the_names(sources):
    with pytest.raises(InputError, match="no source 'web'; the sources are works, People"):
        ProStep(sources, policy=lambda _: Step(search="Ida", source="web"), strategy="greedy").ask(QUESTION)


def test_a_stored_search_keeps_its_source(sources, llm, server):
    server.script = picking('<search source="People">')
    result = ProStep(sources, llm=llm).ask(QUESTION)
    for row in (result.to_dict(), trajectory_to_dict(Trajectory(QUESTION, result.steps))):
        assert [step.source for step in trajectory_from_row(Row(row, "")).steps] == [None, "People", None]
