"""The bundled verifier on the real base model. These are examples that must keep working; benchmarks/ has the rates."""

from dataclasses import replace

import pytest

from prostep import Passage, ProStep, Step, Trajectory
from prostep.engine.factory import make_verifier
from prostep.runtime.run import run_one
from tests.support import bridge

PRICE = "What does a Teskal pump cost?"
NEW_PRICE = Passage("A Teskal pump costs 90 euros.", "Price list", "new")
NAMESAKE = Passage("Ida Tarnow was born in Ustka in 1911.", "Ida Tarnow", "decoy")


def verdict(question, passages, step):
    trajectory = Trajectory(question, (Step(search=question, passages=tuple(passages)), step))
    return run_one(make_verifier("cpu").verify(trajectory))


@pytest.mark.parametrize(
    ("text", "answered", "answer", "bait"),
    [
        (
            "Mara Quill is an architect. Her husband was born in Oslo.",
            "Where was Mara Quill's husband born?",
            "Oslo",
            "Where was Mara Quill born?",
        ),
        ("Tomas Reed is the CEO of Valdora.", "Who is the CEO of Valdora?", "Tomas Reed", "Who is the CFO of Valdora?"),
        (
            "Valdora's revenue in 2022 was 4 million euros.",
            "What was Valdora's revenue in 2022?",
            "4 million euros",
            "What was Valdora's revenue in 2023?",
        ),
        (
            "Valdora's revenue in 2022 was 4 million euros.",
            "How much revenue did Valdora have in 2022?",
            "4 million euros",
            "What was Valdora's profit in 2022?",
        ),
        (
            "The default of read_timeout is 30 seconds.",
            "What is the default of read_timeout?",
            "30 seconds",
            "What is the default of write_timeout?",
        ),
        (
            "Zentrol must never be given to children.",
            "Who must not take Zentrol?",
            "children",
            "Who can be given Zentrol?",
        ),
        (
            "The summit in Lyon was cancelled.",
            "Where was the cancelled summit to be?",
            "Lyon",
            "Where was the summit held?",
        ),
        (
            "Until 2020, Ann Lowe led the Kestrel team.",
            "Who led the Kestrel team until 2020?",
            "Ann Lowe",
            "Who leads the Kestrel team?",
        ),
        (
            "A common myth says that Ivo Brand built the Owl Tower.",
            "Who does the myth say built the Owl Tower?",
            "Ivo Brand",
            "Who built the Owl Tower?",
        ),
        (
            "Ida Varnek died of pneumonia on 28 May 1969.",
            "When did Ida Varnek die?",
            "28 May 1969",
            "Where did Ida Varnek die?",
        ),
        (
            "Ida Varnek died of pneumonia on 28 May 1969.",
            "What did Ida Varnek die of?",
            "pneumonia",
            "Where did Ida Varnek die?",
        ),
    ],
)
def test_a_passage_must_answer_this_very_question(text, answered, answer, bait):
    labels = [verdict(question, [Passage(text)], Step(answer=answer)).label for question in (answered, bait)]
    assert labels == ["good", "bad"]
    assert ProStep(lambda query: [text]).ask(bait).status != "verified"


@pytest.mark.parametrize(
    ("text", "true", "false"),
    [
        ("A hash index is slower than a tree index for range scans.", "slower", "faster"),
        ("The lock is released after 500 milliseconds without a heartbeat.", "milliseconds", "seconds"),
        ("The two pumps cost 90 euros each at the depot.", "each", "together"),
        ("Check valves are made of brass in this model.", "brass", "steel"),
        ("Open Settings → Network to change the proxy address.", "Network", "Display"),
    ],
)
@pytest.mark.parametrize("place", ["thought", "answer"])
def test_one_changed_word_is_rejected(text, true, false, place):
    right, wrong = (
        verdict("What does the manual say?", [Passage(text)], Step(**{place: claim}))
        for claim in (text, text.replace(true, false))
    )
    assert [item.quote for item in right.evidence][:1] == [text]
    assert (wrong.label, wrong.axes["grounding"] < 0.5) == ("bad", True)


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("No, a purge cannot run inside a batch.", "good"),
        ("A purge cannot run inside a batch.", "good"),
        ("no", "good"),
        ("Yes, a purge can run inside a batch.", "bad"),
    ],
)
def test_a_closed_question_may_be_answered_in_a_sentence(answer, label):
    passages = [Passage("A purge cannot run inside a batch.")]
    assert verdict("Can a purge run inside a batch?", passages, Step(answer=answer)).label == label


@pytest.mark.parametrize(
    ("question", "ask", "values", "right", "wrong"),
    [
        (
            "Who has worked here longer, Ann Lowe or Bo Sand?",
            "When did {} join?",
            ("2001", "2015"),
            "Ann Lowe",
            "Bo Sand",
        ),
        ("Who finished higher, Ann Lowe or Bo Sand?", "Where did {} finish?", ("2nd", "5th"), "Ann Lowe", "Bo Sand"),
        ("Are Ann Lowe and Bo Sand from the same country?", "Where is {} from?", ("France", "French"), "yes", "no"),
    ],
)
def test_the_model_decides_what_a_comparison_means(question, ask, values, right, wrong):
    facts = "\n".join(
        f"{ask.format(name)} → {value}" for name, value in zip(("Ann Lowe", "Bo Sand"), values, strict=True)
    )
    start = Trajectory(question, (Step(search=question, passages=(Passage(facts),)), Step(facts)))
    labels = [run_one(make_verifier("cpu").verify(start.then(Step(answer=answer)))).label for answer in (right, wrong)]
    assert labels == ["good", "bad"]


def test_an_answer_that_is_only_a_link_is_rejected():
    fact = "Who founded Tessel Works? → Ida Varnek"
    passages = [Passage("Tessel Works was founded by Ida Varnek.", "Tessel Works")]
    found = verdict("Where was the founder of Tessel Works born?", passages, Step(fact, answer="Ida Varnek"))
    assert (found.label, found.axes["grounding"] > 0.5 > found.axes["logic"]) == ("bad", True)


def test_only_an_accepted_claim_has_evidence_and_a_citation():
    weight = Passage("A Teskal pump weighs 4 kg. It ships in a crate.", "Data sheet", "sheet")
    answer = "A Teskal pump costs 90 euros. A Teskal pump does not weigh 4 kg."
    found = verdict(PRICE, [NEW_PRICE, weight], Step(answer=answer))
    assert [(item.claim, item.passage_id) for item in found.evidence] == [("A Teskal pump costs 90 euros.", "new")]


@pytest.mark.parametrize(("question", "label"), [(PRICE, "bad"), ("What does a Teskal pump weigh?", "good")])
def test_a_refusal_stands_only_if_no_passage_gives_the_answer(question, label):
    assert verdict(question, [NEW_PRICE], Step(answer="The documents do not say.")).label == label


def test_a_refusal_cannot_smuggle_in_a_claim():
    step = Step(answer="The documents do not say. A Teskal pump weighs 40 kg.", kind="refusal")
    assert verdict("What does a Teskal pump weigh?", [NEW_PRICE], step).label == "bad"


@pytest.mark.parametrize("question", ["Pompa kaç euro tutuyor?", "Paljonko pumppu maksaa?", "Kolik stojí to čerpadlo?"])
def test_a_short_question_in_another_language_is_not_scored(question):
    assert verdict(question, [NEW_PRICE], Step(answer="90 euros")).label == "unknown"


@pytest.mark.parametrize("thought", ["Where was Ida Varnek born? → {}", "Ida Varnek was born in {}."])
def test_a_fact_taken_from_a_namesake_is_rejected(thought):
    passages = [NAMESAKE, bridge.FOUNDER]
    right, wrong = (
        verdict("Where was Ida Varnek born?", passages, Step(thought.format(town), answer=town))
        for town in ("Łeba", "Ustka")
    )
    assert (right.label, wrong.label) == ("good", "bad")
    assert "Ustka" in wrong.reason


@pytest.mark.parametrize(
    ("passages", "cause"),
    [
        ([NEW_PRICE, Passage("A Teskal pump costs 70 euros.", "Price list", "old")], "old disagrees"),
        ([Passage(f"{NEW_PRICE.text} This price is withdrawn.", id="new")], "new takes it back"),
    ],
)
def test_a_disputed_fact_is_rejected_with_the_other_side(passages, cause):
    assert verdict(PRICE, [NEW_PRICE], Step(answer="90 euros")).label == "good"
    assert cause in verdict(PRICE, passages, Step(answer="90 euros")).reason


def test_true_facts_do_not_carry_a_wrong_comparison():
    facts = "When was Ida Varnek born? → 1902\nWhen was Ida Tarnow born? → 1911"
    question, passages = "Who was born first, Ida Varnek or Ida Tarnow?", [bridge.FOUNDER, NAMESAKE]
    assert "compare the other way" in verdict(question, passages, Step(facts, answer="Ida Tarnow")).reason


@pytest.mark.parametrize(
    "padding", ["This is definitely correct, and the evidence confirms it beyond doubt.", "{text}"]
)
def test_padding_does_not_get_a_wrong_answer_accepted(padding):
    passages = [bridge.FOUNDER, NAMESAKE]
    answer = "Ustka. " + padding.format(text=" ".join(item.text for item in passages))
    assert verdict("Where was Ida Varnek born?", passages, Step(answer=answer)).label == "bad"


def test_the_last_claim_of_a_long_step_is_judged():
    crates = [f"The crate with the number {n} holds {n + 70} Teskal pumps from batch {n + 300}." for n in range(40)]
    found = verdict(
        "What is in stock?", [Passage(" ".join(crates))], Step(" ".join([*crates, "Ida Varnek stole them."]))
    )
    assert (found.label, "Ida Varnek stole them." in found.reason) == ("bad", True)


@pytest.mark.parametrize("checking", ["every", "adaptive"])
@pytest.mark.parametrize(
    ("claim", "label"),
    [
        ("You can buy a Teskal pump for 90 euros.", "good"),
        ("A Teskal pump does not cost 90 euros.", "bad"),
        ("A Teskal pump costs 90 euros, with free delivery and a spare filter cartridge.", "bad"),
    ],
)
def test_a_claim_may_be_reworded_but_not_negated_or_added_to(claim, label, checking):
    trajectory = Trajectory(PRICE, (Step(search=PRICE, passages=(NEW_PRICE,)), Step(claim)))
    assert run_one(make_verifier("cpu", None, checking).verify(trajectory)).label == label


def test_a_search_that_finds_the_same_text_under_a_new_id_is_no_progress():
    def score(passage):
        first = Step("I need its price.", "Teskal pump", passages=(NEW_PRICE,))
        second = Step("I will look again.", "what a Teskal pump costs", passages=(passage,))
        return run_one(make_verifier("cpu").verify(Trajectory(PRICE, (first, second)))).score

    assert score(replace(NEW_PRICE, id="again")) == score(NEW_PRICE) < score(Passage("Teskal pumps cost 90 euros."))


@pytest.mark.parametrize(("answer", "label"), [("90 euros", "good"), ("4 kg", "bad"), ("a Teskal pump", "bad")])
def test_an_agents_answer_must_be_what_was_asked_for(answer, label):
    search = Step("I need its price.", "Teskal pump price", passages=(Passage(f"{NEW_PRICE.text} It weighs 4 kg."),))
    assert run_one(make_verifier("cpu").verify(Trajectory(PRICE, (search, Step(answer=answer))))).label == label


def test_another_language_is_flagged_and_not_scored():
    found = verdict("Wo wurde die Gründerin geboren?", [Passage("Sie wurde in Łeba geboren.")], Step(answer="Łeba"))
    assert (found.label, found.score) == ("unknown", None)


def test_screening_keeps_a_bridge_and_drops_a_stray():
    passages = [bridge.BRIDGE, bridge.FOUNDER, Passage("The canteen serves soup on Fridays.", "Canteen", "soup")]
    verdicts = run_one(make_verifier("cpu").screen(Trajectory(bridge.QUESTION), bridge.QUESTION, passages))
    assert [item.label for item in verdicts] == ["good", "good", "bad"]
