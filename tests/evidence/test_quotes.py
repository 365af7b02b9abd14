from prostep import Passage
from prostep.evidence.quotes import QuoteIndex, supporting


def test_a_row_is_read_with_its_tables_header():
    rows = "\n".join(f"| K{number} | {number} kg |" for number in range(80))
    index = QuoteIndex([Passage(f"Weights follow.\n\n| Model | Weight |\n|---|---|\n{rows}", "Kettles")])
    assert index.in_context(index.nearest("K57", 1), 40) == "Kettles: | Model | Weight | Model: K57; Weight: 57 kg."


def test_a_sentence_is_read_with_its_neighbours_but_only_it_is_evidence():
    index = QuoteIndex([Passage("Ann married Bo. He was born in Oslo. That is a myth. The end is far away from here.")])
    chosen = index.nearest("born in Oslo", 2)
    assert index.in_context(chosen, 55) == "Ann married Bo. He was born in Oslo. That is a myth."
    assert [quote.text for quote in supporting("born in Oslo", chosen)] == ["He was born in Oslo."]


def test_among_thousands_of_sentences_the_rare_word_finds_its_own():
    index = QuoteIndex([Passage(" ".join(f"The crate x{number} holds pumps." for number in range(5000)))])
    assert len(index.like("The crate x4321 holds pumps")) <= 200
    assert index.nearest("The crate x4321 holds pumps", 1)[0].text == "The crate x4321 holds pumps."
