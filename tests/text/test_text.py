import textwrap

import pytest

from prostep.text.sentences import pieces, sentences

PROSE = ["The mill by the old northern harbour wall was built for Dr. Ida Varnek of Łeba in 1902.", "It burnt down."]


@pytest.mark.parametrize("width", range(50, 81, 5))
def test_hard_wrapped_prose_keeps_its_sentences(width):
    assert [" ".join(found.split()) for found in sentences(textwrap.fill(" ".join(PROSE), width))] == PROSE


@pytest.mark.parametrize("form", ["- {}", "1. {}", "Owner: {}", "| {} |", "## {}", "{}\n", "{} → yes"])
def test_the_lines_of_a_list_or_a_table_stay_apart(form):
    line = form.format("the platform team in the office by the northern harbour")
    assert sentences(f"{line}\n{line}") == [line.strip()] * 2


def test_a_long_wrapped_sentence_loses_no_word_when_it_is_cut():
    text = textwrap.fill(" ".join(f"w{n}" for n in range(200)))
    assert " ".join(pieces(text, 100)).split() == text.split()


def test_no_is_a_sentence_of_its_own_unless_it_stands_for_number():
    expected = ["No.", "It is not covered.", "No. 5 is, and so is Order No. A7."]
    assert sentences(" ".join(expected)) == expected
