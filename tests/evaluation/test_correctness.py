import pytest

from prostep.evaluation.correctness import is_right

WHERE = "Where was Ida Varnek born?"
SENTENCE = "The engineer Ida Varnek was born in the town of Łeba in 1902."
FILLER = " Trains ran daily along the coast, carrying timber, fish and summer visitors."
HOW = "How do I reset the pump?"
STEPS = "To reset the pump, unplug it, hold the red button for ten seconds, and plug it in again."
REWORDED = "Unplugging comes first. Holding a red button, which takes several seconds, then resets most pumps."


@pytest.mark.parametrize(
    ("question", "answer", "gold", "right"),
    [
        (WHERE, "Łeba town", "Łeba", True),
        (WHERE, SENTENCE, "Łeba", True),
        (WHERE, "| name | born in |\n|---|---|\n| Ida Varnek | Łeba |", "Łeba", True),
        (WHERE, SENTENCE, "Oslo", False),
        (WHERE, None, "Łeba", False),
        (WHERE, "Oslo, Rome, Łeba or Paris", "Łeba", None),
        ("Was she born in Oslo or Łeba?", SENTENCE, "Łeba", None),
        ("Who built it?", "It was built by an old firm, Tessel Works, in 1931.", "The Tessel Works", True),
        ("What is the fee?", "Each member pays a yearly fee of $1,500.", "1500", True),
        ("What is the fee?", "Each member pays a yearly fee of $1,500.", "500", False),
        ("What is the voltage?", "The board runs on a supply of 3.5 volts.", "5", False),
        ("Is it open?", "Yes. The bridge opened to traffic in 1931.", "yes", True),
        ("Is it open?", "No. The sign says yes, but it is closed.", "yes", False),
        ("Is it open?", "The bridge opened to traffic in 1931.", "yes", None),
        ("Is it open?", "No, it is not.", "Yes, it is.", False),
    ],
)
def test_a_short_gold_answer_may_stand_in_a_sentence(question, answer, gold, right):
    assert is_right(question, answer, [gold]) is right


@pytest.mark.parametrize(
    ("answer", "gold", "right"),
    [
        (STEPS, STEPS, True),
        (REWORDED, STEPS, True),
        ("The pump is in the shed, and it is to be oiled for the winter, and again in May.", STEPS, False),
        ("the button", STEPS, False),
        (f"No, {STEPS}", f"Yes, {STEPS}", False),
        (f"No tools are needed. {STEPS}", f"Yes, {STEPS}", True),
    ],
)
def test_a_prose_gold_answer_is_matched_by_the_words_that_carry_meaning(answer, gold, right):
    assert is_right(HOW, answer, [gold]) is right


def test_repeating_the_question_earns_nothing():
    question = "How do I reset the garden pump's pressure switch?"
    gold = "To reset the garden pump's pressure switch, unplug it, hold its red button for ten seconds, and plug it in."
    assert is_right(question, "Resetting garden pumps and pressure switches takes a plumber.", [gold]) is False


@pytest.mark.parametrize(("question", "answer", "gold"), [(WHERE, SENTENCE, "Łeba"), (HOW, STEPS, STEPS)])
def test_a_whole_passage_is_not_right_for_holding_the_answer(question, answer, gold):
    assert [is_right(question, answer + FILLER * count, [gold]) for count in (0, 1, 12)] == [True, True, False]


def test_the_limit_on_length_can_be_lifted_and_any_gold_answer_will_do():
    assert is_right(WHERE, SENTENCE + FILLER * 12, ["Oslo", STEPS, "Łeba"], any_length=True)
