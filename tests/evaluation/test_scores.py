import pytest

from prostep.evaluation.answer_match import exact_match, f1
from prostep.stats.auroc import auroc


@pytest.mark.parametrize(
    ("answer", "golds", "score"),
    [
        ("New York", ["NYC", "new york", "New York City"], 1.0),
        ("The Orlow Bridge.", ["Orlow"], 2 / 3),
        ("yes it is", ["yes"], 0.0),
        (None, ["Łeba"], 0.0),
    ],
)
def test_f1_is_the_best_over_all_gold_answers(answer, golds, score):
    assert f1(answer, golds) == pytest.approx(score)


@pytest.mark.parametrize(
    ("answer", "gold", "exact", "score"),
    [
        ("Yes.", "yes", True, 1),
        ("no", "yes", False, 0),
        ("yes", "Yes Minister", False, 0),  # a yes or a no on either side gets no part credit
        ("no way", "no", False, 0),
        ("noanswer", "noanswer given", False, 0),
        ("  An apple,  THE pear ", "apple pear", True, 1),
        ("Theatre", "atre", False, 0),
        ("1,000", "1000", True, 1),
        ("well-known", "well known", False, 0),  # punctuation is removed, not turned into a space
        ("1914–18", "1914-18", False, 0),  # and only ASCII's
        ("Lodz", "Łódź", False, 0),
        ("bora bora bora", "bora island", False, 0.4),
        ("The", "a", True, 0),
    ],
)
def test_both_scores_follow_hotpotqas_rules(answer, gold, exact, score):
    assert (exact_match(answer, [gold]), f1(answer, [gold])) == (exact, pytest.approx(score))


def test_auroc_counts_a_tie_as_half():
    assert auroc([0.9, 0.5, 0.5, 0.1], [True, True, False, False]) == 0.875


def test_matched_auroc_gives_size_no_credit():
    sizes, good = [1, 1, 1, 2, 2, 2], [True, False, False, True, True, False]
    assert auroc(sizes, good) > auroc(sizes, good, groups=sizes) == 0.5
