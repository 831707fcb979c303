from datetime import datetime
from itertools import permutations

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from benchmarks.verdicts import DESIGNS, noise_rates
from subtlevision import Dataset, Frame
from subtlevision.evaluation import Split
from subtlevision.evaluation.scoring import Scorer
from subtlevision.intervals import Jackknife
from subtlevision.tasks import Answers
from subtlevision.tasks.classification import calibration_error


def scorer_of(y, blocks=None, groups=None, frames=None, average_groups=False):
    """Tests on all of `y`, after training on a further copy of the first image."""
    rows = np.append(np.arange(len(y)), 0)
    frames = frames or [Frame("unread")] * len(y)
    groups = None if groups is None else [*groups, "training"]
    data = Dataset([frames[row] for row in rows], y[rows], groups=groups)
    blocks = np.append(np.arange(len(y)) if blocks is None else blocks, -1)
    split = Split([(np.array([len(y)]), np.arange(len(y)))], blocks, "")
    return Scorer(data, split, average_groups)


def score(y, predictions, ranks=None, is_chance=False, **options):
    return scorer_of(y, **options).score(Answers(predictions, ranks=ranks), is_chance)["all"]


def test_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    y, guesses = rng.integers(3, size=(2, 90))
    expected = 100 * metrics.balanced_accuracy_score(y, guesses)
    assert score(y, guesses)["macc"].value == pytest.approx(expected)
    parts = (slice(20), slice(20, None))
    by_group = [metrics.balanced_accuracy_score(y[rows], guesses[rows]) for rows in parts]
    averaged = score(y, guesses, groups=np.arange(90) < 20, average_groups=True)
    assert averaged["macc"].value == pytest.approx(100 * np.mean(by_group))

    y, guesses = rng.normal(size=(2, 90))
    scores = score(y, guesses)
    assert 0 > scores["r2"].value == pytest.approx(metrics.r2_score(y, guesses))
    assert scores["rmse"].value == pytest.approx(metrics.root_mean_squared_error(y, guesses))

    y = rng.random((90, 4)) < 0.3
    guesses = rng.random((90, 4)).round(1)
    expected = 100 * metrics.average_precision_score(y, guesses)
    assert score(y, guesses)["map"].value == pytest.approx(expected)


def test_pair_accuracy():
    y = np.arange(8) % 2
    ranks = np.array([0, 1, 2, 3, 14, 15, 17, 16.0])
    frames = [
        Frame("unread", pair_id=n // 2, camera=n // 4, time=datetime(2020, 1, 1 + n // 2 % 2))
        for n in range(8)
    ]
    scores = score(y, y, ranks=ranks, frames=frames)
    assert scores["pair_random"].value == pytest.approx(100 * metrics.roc_auc_score(y, ranks))
    assert scores["pair_same_day_and_place"].value == 75
    assert scores["pair_same_place"].value == 62.5
    assert scores["pair_same_day"].value == 62.5


def test_a_difference_of_means_has_students_paired_interval():
    first, second = np.random.default_rng(0).random((2, 12))
    sample = Jackknife.over(np.arange(12), is_cross_validated=False)
    means = [
        sample.score(sample.sum(values) / sample.sum(1), "error") for values in (first, second)
    ]
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert means[0].minus(means[1])[1:] == pytest.approx(expected)


def test_a_perfect_score_has_wilsons_interval():
    y = np.arange(20) % 2
    expected = stats.binomtest(20, 20).proportion_ci(method="wilson")
    assert score(y, y)["macc"].interval()[1:] == pytest.approx(100 * np.array(expected))


@pytest.mark.parametrize("unit", ["blocks", "groups"])
def test_intervals_leave_out_whole_units_however_few(unit):
    y = np.arange(400) % 2
    units = np.arange(400) // 100
    guesses = np.where(units % 2, y, 1 - y)
    _, low, high = score(y, guesses)["macc"].interval()
    assert 9 < high - low < 11
    _, low, high = score(y, guesses, **{unit: units})["macc"].interval()
    assert high - low > 80


def test_a_unit_of_one_class_is_one_trial():
    subjects = np.arange(120) // 15
    assert score(subjects % 2, subjects % 2, groups=subjects)["macc"].trials == pytest.approx(8)
    mixed = np.arange(120) % 2
    assert score(mixed, mixed, groups=np.arange(120) // 20)["macc"].trials == pytest.approx(120)


def test_one_test_group_has_no_interval_and_says_what_would_do():
    y = np.arange(40) % 2
    assert np.isnan(score(y, y, groups=np.zeros(40))["macc"].interval()[1:]).all()
    assert "rest on 1 test group" in scorer_of(y, groups=np.zeros(40)).shortage()
    assert "class 1 has 2 test images" in scorer_of(np.repeat([0, 1], [38, 2])).shortage()
    assert scorer_of(y).shortage() is None


def test_chance_is_its_expectation():
    y = np.repeat([0, 1, 2], [20, 20, 1])
    assert score(y, 0 * y, is_chance=True)["macc"].interval() == pytest.approx([100 / 3] * 3)
    marks = np.array([1, 1, 0, 0, 0.0])
    orders = [metrics.average_precision_score(marks, order) for order in permutations(range(5))]
    Y = np.column_stack([marks, marks])
    assert score(Y, 0 * Y, is_chance=True)["map"].value == pytest.approx(100 * np.mean(orders))


def test_calibration_error():
    confidence = np.repeat([0.65, 0.95], 10)
    is_right = np.arange(20) >= 5
    assert calibration_error(confidence, is_right) == pytest.approx((0.15 + 0.05) / 2)


@pytest.mark.parametrize("design", ["38:2", "8 subjects of 15"])
def test_noise_seldom_beats_chance_and_intervals_cover_it(design):
    rates = noise_rates(DESIGNS[design], runs=12)
    assert rates.wins <= 1 / 12
    assert rates.covered >= 10 / 12
