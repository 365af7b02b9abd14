import pytest

from prostep.text.quantities import compare, in_other_unit, same_entity


@pytest.mark.parametrize(
    ("text", "source", "found"),
    [
        ("1500 seconds", "It waits 1,500 ms.", "1,500 ms"),
        ("25 kilobytes", "The limit is 25 megabytes.", "25 megabytes"),
        ("25 MB", "The limit is 25 megabytes.", None),
    ],
)
def test_the_same_number_in_another_unit_is_found(text, source, found):
    assert in_other_unit(text, source) == found


@pytest.mark.parametrize(
    ("lower", "higher"),
    [
        ("$900K", "$5M"),
        ("€800 million", "€1.2bn"),
        ("900 km", "2 thousand miles"),
        ("31/12/2019", "01/02/2020"),
        ("28.01.2020", "03.02.2020"),
        ("01/28/2020", "14/02/2020"),
        ("45 min", "2 hrs"),
        ("Q4 2023", "Q1 2024"),
        ("9:30 am", "2 p.m."),
        ("12 pm", "1 pm"),
        ("300 BC", "20 AD"),
        ("three members", "5"),
        ("2nd", "11th"),
        ("-5", "3"),
    ],
)
def test_values_are_ordered_as_a_person_would(lower, higher):
    assert (compare(lower, higher), compare(higher, lower)) == (-1, 1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("03/04/2020", "04/03/2020"),
        ("Q1 2024", "Q3 2024"),
        ("$5", "€4"),
        ("3 fortnights", "20 days"),
        ("2.10.1", "2.9.3"),
        ("v2.10", "v2.9"),
        ("5 ft 11 in", "5 ft 2 in"),
        ("soon", "1950"),
    ],
)
def test_what_cannot_be_ordered_surely_is_not_ordered(first, second):
    assert compare(first, second) is None


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("Japan", "Japanese", True),
        ("Paris", "Paris, France", True),
        ("Niger", "Nigeria", False),
        ("York", "New York", False),
        ("North Korea", "South Korea", False),
    ],
)
def test_a_name_inside_another_need_not_be_the_same_thing(first, second, same):
    assert same_entity(first, second) == same
