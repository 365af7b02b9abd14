import pytest

from prostep.evidence.facts import Fact
from prostep.policies.planner_moves import conclude, read_move
from prostep.text.transliteration import respell, transliterate


@pytest.mark.parametrize("name", ["Łódź", "東京", "C++ <vector>", "Mía", "a~b {c}", "~/.profile", "${var}"])
def test_a_name_that_t5_cannot_write_gets_its_spelling_back(name):
    assert respell(transliterate(name), f"She wrote about {name}, twice.") == name


@pytest.mark.parametrize(("power", "read"), [("10^6", "10**6"), ("10⁶", "10**6"), ("2⁻¹⁰", "2**-10")])
def test_a_power_does_not_read_as_another_number(power, read):
    assert (transliterate(power), respell(read, f"It holds {power} rows.")) == (read, power)


def test_a_reference_becomes_the_facts_value():
    assert read_move("Who governs #1?", "Q?", [Fact("Where?", "Łeba")]).texts == ("Who governs Łeba?",)


@pytest.mark.parametrize("reply", ["answer #2", "Who governs #1?"])
def test_a_fact_that_was_not_found_cannot_be_used(reply):
    assert read_move(reply, "Q?", [Fact("Where?", None)]) is None


@pytest.mark.parametrize(
    ("reply", "first", "second", "answer"),
    [
        ("lowest A | B", "3 May 1950", "June 2, 1950", "A"),
        ("highest A | B", "900 m", "1.2 km", "B"),
        ("lowest A | B", "1950", "May 1950", None),
        ("same", "India", "Indian", "yes"),
        ("all", "yes", "no", "no"),
    ],
)
def test_code_compares_the_values(reply, first, second, answer):
    facts = [Fact("Of A?", first), Fact("Of B?", second)]
    assert conclude(read_move(reply, "A or B?", facts), facts) == answer
