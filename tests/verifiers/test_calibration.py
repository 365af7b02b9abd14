from random import Random

import pytest

from prostep import InputError, Step, Verdict
from prostep.stats.intervals import error_bound
from prostep.verifiers.calibration import calibrate, confidence


def sample(count, seed):
    """An overconfident verifier: an answer with score s is right with chance s squared."""
    random = Random(seed)
    scores = [random.random() ** 0.3 for _ in range(count)]
    return [[Step(answer="a", verdict=Verdict("good", s))] for s in scores], [random.random() < s * s for s in scores]


def test_a_fitted_threshold_holds_its_error_rate_on_other_answers():
    fitted, (paths, right) = calibrate("v", *sample(1000, 0), error_rate=0.15), sample(3000, 1)
    kept = [
        label for path, label in zip(paths, right, strict=True) if confidence(path, fitted) >= fitted.min_confidence
    ]
    assert len(kept) > 600
    assert kept.count(False) / len(kept) <= fitted.error_bound <= 0.15


def test_confidence_is_corrected():
    fitted = calibrate("v", *sample(2000, 0), error_rate=0.15)
    assert confidence([Step(answer="a", verdict=Verdict("good", 0.7))], fitted) == pytest.approx(0.49, abs=0.05)


def test_a_rate_that_the_sample_cannot_show_gives_no_threshold():
    assert calibrate("v", *sample(30, 0), error_rate=0.01).min_confidence is None


def test_the_bound_with_no_errors_has_its_closed_form():
    assert error_bound(0, 30, 0.05) == pytest.approx(1 - 0.05 ** (1 / 30), abs=1e-5)


def test_a_small_or_one_sided_sample_is_refused():
    with pytest.raises(InputError, match="at least 20"):
        calibrate("v", *sample(5, 0), error_rate=0.1)
    with pytest.raises(InputError, match="both kinds"):
        calibrate("v", sample(30, 0)[0], [True] * 30, error_rate=0.1)


def test_a_weaker_step_never_raises_confidence():
    def path(first):
        return [Step(search="q", verdict=Verdict("good", first)), Step(answer="a", verdict=Verdict("good", 0.99))]

    fitted = calibrate("v", [path(0.6), path(0.9)] * 15, [True, False] * 15, error_rate=0.15)
    assert confidence(path(0.6), fitted) <= confidence(path(0.9), fitted)
