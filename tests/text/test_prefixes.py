import pytest

from prostep.text.prefixes import continues, finished_prefix


@pytest.mark.parametrize(
    ("finished", "rest"),
    [
        ("", "It is old."),
        ("It is old.", " I"),
        ("It is old. It is tall.", "\n\nSo"),
        ("", "Ask Dr. Varnek"),
        ("", "It costs 5.5"),
        ("水車は古い。", "屋根"),
        ("", "Do this:\n\n1. Tu"),
        ("Do this:\n\n1. Turn it", "\n2. Sto"),
        ("", "# Mill\n\nIt"),
        ("", "**It is old. It"),
        ("", "Run `a. B"),
        ("It is old.", "\n\n| A. B | C |\n|-"),
        ("It is old.", "\n\n| A | B |\n|---|---|\n| 1 | 2 |\n| 3"),
        ("It is old.", "\n\n```\nStop. Go.\n\nStop. Go"),
        ("", '{"a": "Stop. Go'),
    ],
)
def test_only_finished_prose_is_a_prefix(finished, rest):
    assert finished_prefix(finished + rest) == finished


@pytest.mark.parametrize(
    ("text", "prefix", "expected"),
    [
        ("It is 5. So", "It is 5.", True),
        ("It is 5.", "It is 5.", True),
        ("It is 5.", "", True),
        ("古い。屋根", "古い。", True),
        ("It is 5.5", "It is 5.", False),
        ("", "It is 5.", False),
    ],
)
def test_a_text_continues_a_prefix_only_if_it_leaves_it_whole(text, prefix, expected):
    assert continues(text, prefix) is expected
