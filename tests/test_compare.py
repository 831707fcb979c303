import io
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from subtlevision import Frame, LinearSVM, compare, make_method
from subtlevision.controls import ChanceAttributes
from subtlevision.evaluation.problem import Problem
from subtlevision.evaluation.runs import tune
from subtlevision.evaluation.scores import Scorer, interval
from subtlevision.evaluation.splits import given_split, honest_split
from subtlevision.evaluation.survey import survey
from subtlevision.temperature import PerCamera

from .helpers import texture, two_classes


def split_of(frames, y, groups=None):
    return honest_split(problem := Problem.of(frames, y, groups), survey(problem.frames))


def is_whole(labels, split):
    labels = np.asarray(labels)
    return not any(set(labels[train]) & set(labels[test]) for train, test in split.folds)


def resaved(image, size):
    file = io.BytesIO()
    Image.fromarray(image).resize(size).save(file, "JPEG", quality=70)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("seed", range(4))
def test_groups_pairs_and_copies_stay_whole(seed):
    originals = [texture(120, 160, 100 * seed + n) for n in range(40)]
    images = originals + [resaved(it, (110, 80)) for it in originals[:6]]
    y, sources = np.arange(46) % 2, [*range(40), *range(6)]
    assert is_whole(sources, split_of(images, y))
    groups = np.random.default_rng(seed).integers(30, size=46)
    split = split_of([Frame(it, pair_id=n // 2) for n, it in enumerate(images)], y, groups)
    assert (
        is_whole(groups, split) and is_whole(np.arange(46) // 2, split) and is_whole(sources, split)
    )
    assert sorted(split.tested) == list(range(46))


def test_a_copy_in_another_of_two_groups_is_not_trained_on():
    images = [texture(120, 160, n) for n in range(11)] + [resaved(texture(120, 160), (110, 80))]
    split = split_of(images, np.arange(12) % 2, np.arange(12) // 6)
    assert is_whole([*range(11), 0], split) and len(split.tested) == 12


def test_timed_images_are_split_in_blocks_of_time():
    days = [datetime(2020, 1, 1) + timedelta(days=5 * n) for n in range(80)]
    frames = [Frame(texture(seed=n), time=day) for n, day in enumerate(days)]
    for y in (np.arange(80) % 2, np.arange(80) / 3):
        assert is_whole([f"{day:%Y%m}" for day in days], split_of(frames, y))


def test_a_given_split_loses_its_training_copies_and_may_not_cut_a_group():
    images = [texture(seed=n) for n in range(10)] + [resaved(texture(seed=3), (112, 96))]
    problem, is_train = Problem.of(images, np.arange(11) % 2), np.arange(11) < 8
    train, test = given_split(problem, survey(problem.frames), is_train).folds[0]
    assert train.tolist() == [0, 1, 2, 4, 5, 6, 7] and test.tolist() == [8, 9, 10]
    problem.groups = np.arange(11) // 3
    with pytest.raises(ValueError, match="its group is trained on"):
        given_split(problem, survey(problem.frames), is_train)


def score(y, predictions, blocks=None, groups=None, ranks=None, frames=None):
    problem = Problem.of(frames or ["unread"] * len(y), y, groups)
    blocks = np.arange(len(y)) if blocks is None else blocks
    return Scorer(problem, blocks, groups is not None, 1).score(predictions, ranks)["all"]


def test_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    y, guesses = rng.integers(3, size=(2, 90))
    assert score(y, guesses)["macc"][0] == pytest.approx(
        100 * metrics.balanced_accuracy_score(y, guesses)
    )
    by_group = [
        metrics.balanced_accuracy_score(y[rows], guesses[rows])
        for rows in (slice(20), slice(20, None))
    ]
    assert score(y, guesses, groups=np.arange(90) < 20)["macc"][0] == pytest.approx(
        100 * np.mean(by_group)
    )
    y, guesses = rng.normal(size=(2, 90))
    assert (
        score(y, guesses)["r2"][0] == pytest.approx(metrics.r2_score(y, guesses))
        and score(y, guesses)["r2"][0] < 0
    )
    assert score(y, guesses)["rmse"][0] == pytest.approx(
        metrics.root_mean_squared_error(y, guesses)
    )
    y, guesses = rng.random((90, 4)) < 0.3, rng.random((90, 4)).round(1)
    assert score(y, guesses)["map"][0] == pytest.approx(
        100 * metrics.average_precision_score(y, guesses)
    )


def test_pair_accuracy():
    y, ranks = np.arange(8) % 2, np.array([0, 1, 2, 3, 14, 15, 17, 16.0])
    frames = [
        Frame("unread", pair_id=n // 2, camera=n // 4, time=datetime(2020, 1, 1 + n // 2 % 2))
        for n in range(8)
    ]
    scores = {name: it[0] for name, it in score(y, y, ranks=ranks, frames=frames).items()}
    assert scores["pair_random"] == pytest.approx(100 * metrics.roc_auc_score(y, ranks))
    assert (
        scores["pair_same_day_and_place"],
        scores["pair_same_place"],
        scores["pair_same_day"],
    ) == (75, 62.5, 62.5)


def test_intervals_resample_whole_blocks_and_are_never_a_point():
    y, blocks = np.arange(400) % 2, np.arange(400) // 40
    guesses = np.where(blocks % 2, y, 1 - y)
    (_, low, high), (_, block_low, block_high) = (
        interval(score(y, guesses, it)["macc"]) for it in (None, blocks)
    )
    assert 8 < high - low < 12 and block_high - block_low > 45
    assert 70 < interval(score(y[:20], y[:20])["macc"])[1] < 90


def test_a_comparison_with_the_users_estimator_seeds_and_tuning():
    own = make_pipeline(
        FunctionTransformer(lambda X: [it.mean(axis=(0, 1)) / 99 for it in X]), LinearSVM()
    )
    result = compare(
        {"mine": own, "chance": "chance", "pixels": "pixels"}, *two_classes(40), seeds=2, tune=True
    )
    verdicts = {it.entry["method"]: it.verdict for it in result.ranking().places()}
    assert (
        verdicts["mine"].startswith("best") and "cannot be told from chance" not in verdicts["mine"]
    )
    assert (
        "cannot be told from the best" in verdicts["pixels"]
        and "tuned svm__C" in verdicts["pixels"]
    )
    assert "best" not in verdicts["chance"] and "not tuned" in verdicts["chance"]
    assert list(result.predictions) == ["method", "image", "group", "truth", "prediction", "seed"]
    assert list(result.results) == ["method", "group", "metric", "value", "low", "high"]


def test_an_attribute_with_no_positives_is_named_not_averaged():
    images, labels = two_classes()
    result = compare(
        {"chance": ChanceAttributes()},
        images,
        np.c_[labels, 0 * labels],
        attributes=[("a", "b"), ("c", "d")],
    )
    assert np.isfinite(
        result.score("chance")
    ).all() and "no positives in the test images: c::d" in str(result)


def test_methods_by_name():
    assert make_method("FV_SP", C=1).get_params()["svm__C"] == 1
    assert make_method("fv", extractor__step=8)[0].extractor.step == 8
    assert (make_method("pool4").steps[-1][0], make_method("pool4", "classify").steps[-1][0]) == (
        "svr",
        "svm",
    )
    paper = make_method("csn", profile="paper")
    assert (paper.size, paper.freeze_below, paper.epochs, paper.learning_rate) == (
        448,
        None,
        100,
        1e-4,
    )
    for arguments, params, message in (
        (["sosnett"], {}, "mean sosnet"),
        (["fv"], {"words": 1}, "no parameter"),
        (["csn", "regress"], {}, "is for"),
    ):
        with pytest.raises(ValueError, match=message):
            make_method(*arguments, **params)


def test_tuning_reaches_the_model_of_each_camera():
    images, labels = two_classes(48)
    frames = [Frame(image, camera=n // 24) for n, image in enumerate(images)]
    model = PerCamera(make_method("pixels", "regress", C=7))
    problem = Problem.of(frames, labels + np.arange(48) / 99, np.arange(48), "regress", None)
    (note,) = tune(model, problem, survey(frames))
    assert note == f"tuned svr__C={model.estimator[-1].C:g}" and model.estimator[-1].C != 7
