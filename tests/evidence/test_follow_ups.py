import pytest

from prostep import Step, Trajectory
from prostep.evidence.follow_ups import needs_context, search_in_context, standalone
from prostep.verifiers.rules import by_rule


def conversation(*turns):
    *earlier, question = turns
    history = tuple((("user", "assistant")[number % 2], text) for number, text in enumerate(earlier))
    return Trajectory(question, history=history)


def rewritten(*turns):
    return standalone(conversation(*turns)).question


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (("Who runs Pellam Mill?", "Ann", "And the Town Library?"), "Who runs the Town Library?"),
        (("When did the Owl Tower open?", "1900", "what about the Goose Fair"), "When did the Goose Fair open?"),
        (("What was the revenue in 2022?", "4 million", "And in 2023?"), "What was the revenue in 2023?"),
        (("What was the revenue in 2022?", "4 million", "And 2023?"), "What was the revenue in 2023?"),
        (("Who runs Pellam Mill?", "Ann Lowe", "Where was she born?"), "Where was Ann Lowe born?"),
        (("Who runs Pellam Mill?", "Unverified: Ann Lowe", "Who is her deputy?"), "Who is Ann Lowe's deputy?"),
        (("Who runs Pellam Mill?", "Ann Lowe", "And who built it?"), "Who built Pellam Mill?"),
        (("Which firm built the Owl Tower?", "Tessel Works", "Who founded it?"), "Who founded Tessel Works?"),
        (("Where was Ida Varnek born?", "Leba", "When did she die?"), "When did Ida Varnek die?"),
        (
            ("Who runs Pellam Mill?", "Ann", "And the Owl Tower?", "Bo", "When was it built?"),
            "When was the Owl Tower built?",
        ),
    ],
)
def test_a_follow_up_is_spelled_out(turns, expected):
    assert rewritten(*turns) == expected


@pytest.mark.parametrize(
    "turns",
    [
        ("Who built it?",),
        ("Who runs Pellam Mill?", "Ann", "And ?"),
        ("Who runs Pellam Mill?", "Ann", "Can employees carry over their leave?"),
        ("Who runs Pellam Mill?", "Ann", "Does the pump stop when it overheats?"),
        ("Who runs Pellam Mill?", "Ann", "Does the pump keep its settings?"),
        ("Who runs Pellam Mill?", "Ann Lee runs Pellam Mill [1].", "Where was she born?"),
        ("What is the dose of Zentrol for adults?", "400 mg", "And for children?"),
        ("Who is the husband of Ann Lee?", "Bo Kim", "Where was she born?"),
        ("Who runs Pellam Mill?", "Ann", "Who runs the Town Library?"),
        ("Who runs Pellam Mill?", "Ann", "When did the Owl Tower get its clock?"),
        ("Who runs Pellam Mill?", "Ann", "Is it possible to carry leave over?"),
        ("Who runs Pellam Mill?", "Ann", "How long does it take to get a refund?"),
        ("Who runs Pellam Mill?", "Ann", "Can an employee bring their dog?"),
        ("Is Pellam Mill older than the Owl Tower?", "yes", "Who built it?"),
        ("how do refunds work?", "They take 14 days.", "Who approves them?"),
    ],
)
def test_one_that_stands_alone_or_is_ambiguous_is_left_as_it_is(turns):
    assert rewritten(*turns) == turns[-1]


@pytest.mark.parametrize(
    ("turns", "query"),
    [
        (("How do I reset it?",), "How do I reset it?"),
        (("Who runs Pellam Mill?", "Ann", "How do I visit it?"), "How do I visit Pellam Mill?"),
        (("how do refunds work?", "Slowly.", "Can I cancel them?"), "Can I cancel them? (refunds work)"),
        (("What's the adult dose?", "4 mg", "And the dose for children?"), "And the dose for children? (adult)"),
        (
            ("rent", "Monthly.", "deposit rules", "Two months.", "Why?", "By law.", "Since when?"),
            "Since when? (deposit rules)",
        ),
        (("Can you tell me more?", "Of what?", "pumps"), "pumps"),
    ],
)
def test_a_search_in_context_adds_the_topic_and_never_the_earlier_question(turns, query):
    assert search_in_context(conversation(*turns)) == query


@pytest.mark.parametrize(
    ("question", "needs"),
    [
        ("Why?", True),
        ("pricing", True),
        ("How do I cancel them?", True),
        ("what about students?", True),
        ("pump reset", False),
        ("How do I get help with a header?", False),
        ("Is there a limit on the file size?", False),
        ("How do I clean the filter when it is blocked?", False),
    ],
)
def test_only_a_question_with_no_topic_of_its_own_needs_its_context(question, needs):
    assert needs_context(conversation("how do refunds work?", "Slowly.", question)) == needs
    assert not needs_context(conversation(question))


@pytest.mark.parametrize(
    ("step", "label"),
    [
        (Step(search="Why? (refunds slow)"), "good"),
        (Step("Refunds take a year.", search="Why? (refunds slow)"), None),
        (Step(search="Why? (refunds fast)"), None),
        (Step(search="Why?"), "bad"),
    ],
)
def test_a_rule_accepts_the_search_in_context_if_it_claims_nothing(step, label):
    start = conversation("Are refunds slow?", "Yes.", "Why?").then(Step(search="Why?"))
    verdict = by_rule(start.then(step))
    assert (verdict and verdict.label) == label
