import numpy as np
import pytest
from scipy.stats import binomtest

from prostep.evaluation.metrics import EvalRun, Metric
from prostep.reports.plots import risk_coverage
from prostep.stats.intervals import bootstrap, wilson


@pytest.mark.parametrize(("hits", "count"), [(0, 5), (1, 1), (7, 20), (198, 450)])
def test_wilsons_interval_is_scipys(hits, count):
    found = wilson(hits, count)
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(hits, count).proportion_ci(method="wilson")))


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = np.random.default_rng(1).random(40)
    copies = values.repeat(5)
    alone = bootstrap(lambda at: values[at].mean(), 40)
    grouped = bootstrap(lambda at: copies[at].mean(), 200, groups=[n // 5 for n in range(200)])
    assert (grouped.low, grouped.high) == pytest.approx((alone.low, alone.high))


def test_pairing_sees_a_small_steady_loss_and_not_an_even_trade():
    figure, before = Metric("f1", "F1", better=1), np.linspace(0.1, 0.9, 100)

    def worse(after):
        new, old = (EvalRun("", [], [{"f1": value} for value in values]) for values in (after, before))
        return figure.is_worse(figure.difference(new, old))

    assert worse(before - 0.02)
    assert not any(map(worse, (before, before + 0.02, before[::-1] - 0.02)))


def test_a_threshold_keeps_equal_confidences_together():
    assert risk_coverage([0.2, 0.9, 0.5, 0.5], [1, 0, 0, 1], 5) == [(20, 0), (60, 100 / 3), (80, 50)]
