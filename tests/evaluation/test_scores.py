import pytest

from prostep.evaluation.metrics import f1
from prostep.evaluation.ranking import auroc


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


def test_auroc_counts_a_tie_as_half():
    assert auroc([0.9, 0.5, 0.5, 0.1], [True, True, False, False]) == 0.875


def test_matched_auroc_gives_size_no_credit():
    sizes, good = [1, 1, 1, 2, 2, 2], [True, False, False, True, True, False]
    assert auroc(sizes, good) > auroc(sizes, good, groups=sizes) == 0.5
