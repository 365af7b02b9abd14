import pytest

from prostep import Passage, Step, Trajectory
from prostep.evidence.claims import admits_gap, claims_of, unknown_run
from prostep.evidence.facts import facts_of
from prostep.text.words import terms

QUESTION = "How long does the Teskal pump run?"
MANUAL = Passage("The Teskal pump runs for six hours on one charge.", "Manual")
OPENING = Step(search=QUESTION, passages=(MANUAL,))


def claims(thought):
    return claims_of(Trajectory(QUESTION, (OPENING, Step(thought))))


@pytest.mark.parametrize(
    "thought",
    [
        "**Step 2: Identify the maker of the Teskal pump.**",
        "Let's start with Step 1:",
        "Passage 3 is about lamps and is not relevant to the question.",
        "The passages do not give its price.",
        "Therefore, I'm unable to give an exact number of hours.",
        "I can answer now.",
        "Good luck with your garden!",
    ],
)
def test_plans_pleasantries_and_gaps_are_no_claims(thought):
    assert claims(thought) == []


@pytest.mark.parametrize(
    ("thought", "claim"),
    [
        ("It runs for six hours (Passages 1 and 2).", "It runs for six hours ."),
        ("The passages do not say, but pumps usually last a decade.", None),
        ("The passages do not mention that Varnek built it.", None),
        ("Pumps do not have a warranty.", None),
    ],
)
def test_a_statement_is_a_claim_however_it_is_dressed(thought, claim):
    assert claims(thought) == [claim or thought]


def test_a_thought_may_admit_that_a_search_failed():
    assert admits_gap(Step("The search results do not mention its price."))
    assert not admits_gap(Step("The search results give its price."))


@pytest.mark.parametrize(
    ("claim", "run"),
    [
        ("Based on the given passages, you can also run the pump for six hours.", 0),
        ("The pump works for six hours on a single charge.", 1),
        ("The pump runs for six hours, unless frost cracks the rubber seal.", 5),
    ],
)
def test_an_addition_is_a_longer_run_of_new_words_than_a_rewording(claim, run):
    assert unknown_run(claim, terms(MANUAL.whole)) == run


@pytest.mark.parametrize(
    "sentence",
    ["Check valves are made of brass.", "Search results are cached for an hour.", "Open settings → network to fix it."],
)
def test_a_statement_that_looks_like_a_plan_or_a_fact_is_a_claim(sentence):
    assert claims(sentence) == [sentence]


@pytest.mark.parametrize(
    "sentence", ["Check the oil level before every long trip.", "We will refund the whole price in cash."]
)
def test_what_would_be_a_plan_in_a_thought_is_a_claim_in_an_answer(sentence):
    assert claims(sentence) == []
    assert claims_of(Trajectory(QUESTION, (OPENING, Step(answer=sentence)))) == [sentence]


def test_a_fact_follows_a_question_or_an_earlier_search():
    search = Step(search="pump run time", passages=(MANUAL,))
    step = Step("pump run time → six hours\nWho makes it? → Teskal\nsettings → network")
    assert [fact.value for fact in facts_of([search, step])] == ["six hours", "Teskal"]
