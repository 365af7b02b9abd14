import pytest

from prostep import Trajectory
from prostep.evidence.follow_ups import standalone


def rewritten(*turns):
    *earlier, question = turns
    history = tuple((("user", "assistant")[number % 2], text) for number, text in enumerate(earlier))
    return standalone(Trajectory(question, history=history)).question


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
