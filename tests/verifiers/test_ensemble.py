import pytest

from prostep import Ensemble, InputError, ProStep, Step, Trajectory, Verdict
from prostep.engine.factory import make_verifier
from prostep.runtime.run import run_one
from tests.support import bridge

ANSWERED = Trajectory(bridge.QUESTION, (Step(search="Ida", passages=(bridge.FOUNDER,)), Step(answer="Łeba")))


def verdict(*scores, **settings):
    members = [lambda trajectory, score=score: score for score in scores]
    return run_one(make_verifier(Ensemble(members, **settings)).verify(ANSWERED))


def test_by_minimum_one_member_can_reject():
    assert verdict(0.9, 0.4).label == "bad"


def test_by_mean_the_weights_decide():
    assert verdict(0.9, 0.2, combine="mean", weights=[3, 1]).label == "good"
    assert verdict(0.9, 0.2, combine="mean", weights=[1, 3]).label == "bad"


def test_disagreement_lowers_the_score():
    assert verdict(1.0, 0.6, combine="mean").score < verdict(0.8, 0.8, combine="mean").score == 0.8


def test_a_member_that_cannot_tell_leaves_no_step_good():
    assert (verdict(0.9, None).label, verdict(0.1, None).label) == ("unknown", "bad")


def test_a_function_joins_a_model(llm):
    def no_towns(trajectory):
        return trajectory.steps[-1].answer != "Łeba"

    result = ProStep(bridge.retriever, llm=llm, verifier=[llm, no_towns]).ask(bridge.QUESTION)
    assert (result.status, result.draft) == ("no_answer", "Łeba")
    assert "no_towns" in result.steps[-1].verdict.reason


@pytest.mark.parametrize("settings", [{"combine": "max"}, {"weights": [1]}, {"combine": "mean", "weights": [1, 0]}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError):
        verdict(1, 1, **settings)


def test_a_function_that_returns_no_judgement_is_named():
    with pytest.raises(InputError, match="<lambda> must return"):
        verdict("fine")


DOUBT = Verdict("bad", 0.4, doubted=True)


@pytest.mark.parametrize(
    ("on_search", "on_answer", "status", "reviews"),
    [
        (True, True, "verified", []),
        (DOUBT, True, "verified", [[2]]),
        (DOUBT, None, "verified", [[2, 3]]),
        (True, False, "no_answer", []),
    ],
)
def test_in_a_cascade_the_llm_is_asked_only_about_what_is_in_doubt(server, llm, on_search, on_answer, status, reviews):
    def first(trajectory):
        return on_search if trajectory.steps[-1].search else on_answer

    result = ProStep(bridge.retriever, llm=llm, verifier=Ensemble([first, llm], "cascade")).ask(bridge.QUESTION)
    assert (result.status, [asked.steps for asked in server.asked if asked.is_judge]) == (status, reviews)
    assert result.steps[1].verdict.by.startswith("scripted/") == bool(reviews)


def test_in_a_cascade_the_last_member_that_is_asked_decides():
    assert [verdict(DOUBT, last, combine="cascade").label for last in (0.9, 0.1, None)] == ["good", "bad", "unknown"]


def test_a_cascade_screens_passages_too():
    members = [lambda path: path.steps[-1].passages == (bridge.BRIDGE,) or None, lambda path: False]
    screening = make_verifier(Ensemble(members, "cascade")).screen(
        ANSWERED.first(0), "?", [bridge.FOUNDER, bridge.BRIDGE]
    )
    assert [found.label for found in run_one(screening)] == ["bad", "good"]
