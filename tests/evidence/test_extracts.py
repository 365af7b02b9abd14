import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prostep import Passage
from prostep.evidence.extracts import EXTRACT_CHARACTERS, LONGEST, extracts, source_of

FILLER = " ".join(f"Crate {number} holds spare bolts for the conveyor." for number in range(30))
STEPS = "To drain the tank:\n\n" + "\n".join(f"{n}. Open valve {n}. Wait until its gauge falls." for n in range(1, 20))
CODE = "Run this:\n\n```sh\n" + "pumpctl flush --all\n\n" * 40 + "```"
HEADER = "| model | weight |\n|---|---|"
TABLE = "\n".join([HEADER, *(f"| Heron {number} | {number + 100} kg |" for number in range(60))])


def test_a_short_passage_is_quoted_whole():
    assert extracts(Passage("Stop the pump. Drain it.")) == ["Stop the pump. Drain it."]


@pytest.mark.parametrize(("block", "word"), [(STEPS, "valve"), (CODE, "pumpctl")])
def test_a_procedure_is_quoted_whole_with_its_lead_in(block, word):
    assert [text for text in extracts(Passage(f"{FILLER} {block}\n\n{FILLER}")) if word in text] == [block]


def test_a_long_tables_row_comes_with_its_lead_in_and_header():
    found = extracts(Passage(f"These are no longer sold:\n\n{TABLE}"))
    assert (len(found), found[7]) == (60, f"These are no longer sold:\n\n{HEADER}\n| Heron 7 | 107 kg |")


def test_a_list_too_long_to_quote_is_cut_between_its_items():
    items = [f"- Open valve {number}. Wait until its gauge falls." for number in range(60)]
    found = extracts(Passage("\n".join(items)))
    assert len(found) > 1 and {line for text in found for line in text.splitlines()} == set(items)


def test_every_part_of_a_long_list_keeps_its_lead_in():
    items = "\n".join(f"- Open valve {number} while the pump runs." for number in range(60))
    passage = Passage(f"Never do these:\n\n{items}\n\nThe pump is blue.")
    found = [text for text in extracts(passage) if "Open valve" in text]
    assert len(found) > 1 and all(text.count("Never do these:\n\n- Open") == 1 for text in found)
    assert source_of(found[-1], [passage]) == passage


def test_an_extract_keeps_to_its_section_and_a_bare_heading_is_none():
    text = "## Reset\n\nHold the button.\n\n## Cleaning\n\n### Filter\n\nRinse it.\n\n## Storage"
    assert extracts(Passage(text)) == ["## Reset\n\nHold the button.", "## Cleaning\n\n### Filter\n\nRinse it."]


def test_a_question_stays_with_its_answer():
    found = extracts(Passage(f"{FILLER} Is the pump waterproof? Only the outdoor model is. {FILLER}"))
    assert {("waterproof?" in text, "outdoor model" in text) for text in found} == {(True, True), (False, False)}


def test_a_frameworks_lines_of_metadata_are_never_quoted():
    metadata = {"page_label": 4, "file_path": "/srv/private/pump.pdf"}
    passage = Passage("page_label: 4\nfile_path: /srv/private/pump.pdf\n\nHold the button.", metadata=metadata)
    assert extracts(passage) == ["Hold the button."]


@pytest.mark.parametrize(
    "text",
    ["press the red button.", "- The pump is waterproof.", "Never press the red button.\n- It needs no oil.", ""],
)
def test_words_that_stand_in_a_passage_are_no_extract_once_they_are_cut_from_their_context(text):
    passage = Passage("Never press the red button. These are myths:\n\n- The pump is waterproof.\n- It needs no oil.")
    assert (source_of(text, [passage]), source_of(passage.text, [passage])) == (None, passage)


PARTS = [FILLER, STEPS, CODE, TABLE, "# Title", "Why?", "Note:", "```", "---", "> Quoted.", "    code", "x" * 2500, "|"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(PARTS), st.sampled_from([" ", "\n", "\n\n", "\r\n"])), max_size=6))
def test_every_extract_is_bounded_and_in_the_sources_own_letters(parts):
    passage = Passage("".join(part + gap for part, gap in parts))
    for text in extracts(passage):
        head, _, row = text.rpartition("\n")
        lead_in, _, items = text.partition(":\n\n")
        assert 0 < len(text) <= LONGEST
        assert any(all(part in passage.text for part in cut) for cut in ([text], [head, row], [f"{lead_in}:", items]))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=30))
def test_every_sentence_of_prose_is_in_an_extract_and_none_is_cut(lengths):
    sentences = [f"Valve {number} is{' very' * length} tight." for number, length in enumerate(lengths)]
    found = extracts(Passage(" ".join(sentences)))
    assert all(any(sentence in text for text in found) for sentence in sentences)
    assert all(text.startswith("Valve") and text.endswith(".") and len(text) <= EXTRACT_CHARACTERS for text in found)
