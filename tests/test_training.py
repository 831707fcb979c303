import pickle
import socket
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV

from subtlevision import Frame
from subtlevision.deepnets import (
    DeepFeatures,
    DivergenceError,
    FineTunedClassifier,
    SiameseNet,
    SoSNetClassifier,
    SoSNetRegressor,
    contrastive_loss,
)
from subtlevision.deepnets.backbones import FrozenPass
from subtlevision.deepnets.backbones.views import squash
from subtlevision.deepnets.device import Runtime
from subtlevision.deepnets.training.heads import DenseOutputs
from subtlevision.deepnets.training.inputs import TrainingViews
from subtlevision.deepnets.training.objectives import Paired, Softmax, SquareError
from subtlevision.deepnets.training.pairs import draw_pairs
from subtlevision.deepnets.training.trainer import Trainer

from .helpers import ROOT, striped, texture, tiny, tiny_network, two_classes

IMAGES, LABELS = two_classes(18)
FRAMES = [Frame(image, pair_id=n // 2) for n, image in enumerate(IMAGES)]


def trained_whole(**more):
    """Four pairs a batch leave one pair in the last, and so one worker of two without any."""
    options = {
        "freeze_below": None,
        "epochs": 3,
        "batch_size": 4,
        "optimizer": "sgd",
        "backbone_rate": 1,
    }
    return SoSNetClassifier(**tiny(**options | more))


def test_equations_1_and_2_and_their_gradients():
    values = torch.randn(
        6, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True
    )
    labels = np.arange(6) % 2
    objective = Paired(labels, Softmax(labels, np.ones(2)), None, "ranking", pair_weight=0.7)
    loss = objective.losses(DenseOutputs(values, None), np.array([[1, 0], [3, 2], [5, 4]])).mean()
    loss.backward()
    outputs, onehot = values.detach().numpy(), np.eye(2)[[1, 1, 1, 0, 0, 0]]
    p = np.exp(outputs[:, :2]) / np.exp(outputs[:, :2]).sum(axis=1, keepdims=True)
    ranking = 1 / (1 + np.exp(outputs[:3, 2] - outputs[3:, 2]))
    assert loss.item() == pytest.approx((-np.log(p[onehot == 1]).sum() + 0.7 * ranking.sum()) / 3)
    slope = 0.7 * ranking * (1 - ranking)
    np.testing.assert_allclose(values.grad, np.column_stack([p - onehot, np.r_[-slope, slope]]) / 3)


def test_equation_3_and_its_gradient():
    first = torch.tensor([[0.3, 0.4], [0.3, 0.4], [3.0, 4.0]], requires_grad=True)
    losses = contrastive_loss(first, torch.zeros(3, 2), torch.tensor([True, False, False]))
    losses.sum().backward()
    np.testing.assert_allclose(losses.detach(), [0.25, 0.75, 0], atol=1e-6)
    np.testing.assert_allclose(first.grad, [[0.6, 0.8], [-0.6, -0.8], [0, 0]], atol=1e-6)


def test_the_regressors_loss_and_its_gradient():
    values = torch.tensor([[0.5, 1.0], [0.0, 1.0]], requires_grad=True)
    targets = np.array([1.0, -1.0])
    objective = Paired(targets, SquareError(targets), None, "ranking", pair_weight=1)
    loss = objective.losses(DenseOutputs(values, None), np.array([[0, 1]]))
    loss.sum().backward()
    assert loss.item() == pytest.approx(0.25 + 1 + 0.5)
    np.testing.assert_allclose(values.grad, [[-1, -0.25], [2, 0.25]])


@pytest.mark.parametrize("seed", range(12))
def test_pairs_stay_in_their_group_and_cover_every_image(seed):
    rng = np.random.default_rng(seed)
    targets, groups = rng.integers(2 + seed % 3 * 3, size=41), rng.integers(1 + seed, size=41)
    higher, lower = draw_pairs(targets, groups, rng).T
    assert (groups[higher] == groups[lower]).all() and {*higher, *lower} == set(range(41))
    assert ((targets[higher] > targets[lower]) | (higher == lower)).all()


@pytest.mark.parametrize("pairing", ["selective", "random"])
@pytest.mark.parametrize("pair_loss", ["ranking", "contrastive", None])
def test_every_pairing_and_loss_learns(pairing, pair_loss):
    names = np.array(["dawn", "dusk"])[LABELS]
    model = SoSNetClassifier(**tiny(pairing=pairing, pair_loss=pair_loss)).fit(
        FRAMES[:12], names[:12]
    )
    assert model.score(IMAGES[12:], names[12:]) == 1 and model.history_[-1] < model.history_[0]
    ranks = model.rank(IMAGES[12:])
    assert ranks[1::2].min() > ranks[::2].max()
    np.testing.assert_allclose(model.predict_proba(IMAGES).sum(axis=1), 1)


def test_the_regressor_learns_and_ranks():
    images, y = [np.full((24, 24, 3), 10 * n, np.uint8) for n in range(24)], 50.0 + np.arange(24)
    model = SoSNetRegressor(**tiny(epochs=40, batch_size=4)).fit(images[::2], y[::2])
    assert model.score(images[1::2], y[1::2]) > 0.8
    assert np.corrcoef(model.rank(images), y)[0, 1] > 0.9


def test_scene_pairing_goes_by_camera_whatever_the_pair_ids():
    y = np.arange(18.0)
    by_camera = [Frame(image, camera=n // 9) for n, image in enumerate(IMAGES)]
    with_ids = [frame.with_(pair_id=n // 2) for n, frame in enumerate(by_camera)]
    first, second, no_cameras = (
        SoSNetRegressor(**tiny(epochs=2)).fit(X, y).rank(IMAGES)
        for X in (by_camera, with_ids, IMAGES)
    )
    np.testing.assert_array_equal(first, second)
    assert np.abs(first - no_cameras).max() > 1e-4


@pytest.mark.parametrize("kind", [FineTunedClassifier, SiameseNet])
def test_three_classes(kind):
    y = np.arange(18) % 3
    images = [
        image // 4 + np.uint8(150) * (np.arange(3) == label) for image, label in zip(IMAGES, y)
    ]
    assert kind(**tiny(epochs=30)).fit(images[:12], y[:12]).score(images[12:], y[12:]) == 1


@pytest.mark.parametrize("kind", [FineTunedClassifier, SiameseNet, SoSNetClassifier])
def test_class_weights_and_calibration(kind):
    same = [Frame(IMAGES[0], pair_id=0)] * 8
    for favoured in (0, 1):
        model = kind(**tiny(class_weight={favoured: 20, 1 - favoured: 1}))
        assert model.fit(same, LABELS[:8]).predict(same[:1]) == favoured
    assert (
        CalibratedClassifierCV(kind(**tiny()), cv=2).fit(FRAMES, LABELS).score(FRAMES, LABELS) == 1
    )


@pytest.mark.parametrize("kind", [FineTunedClassifier, SiameseNet, SoSNetClassifier])
def test_learning_noise_by_heart_brings_no_confidence(kind):
    frames = [Frame(texture(seed=n), group=n // 2, pair_id=n // 2) for n in range(40)]
    labels = np.arange(40) % 2
    model = kind(**tiny(top_layer="low", epochs=15, batch_size=8)).fit(frames, labels)
    assert model.score(frames, labels) > 0.9
    new = [texture(seed=n) for n in range(40, 80)]
    probabilities = model.predict_proba(new)
    assert probabilities.max(axis=1).mean() < 0.65
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(new))


def test_a_rare_class_is_predicted_with_no_second_pass(monkeypatch):
    labels = (np.arange(100) % 20 == 0).astype(int)
    frames = [Frame(striped(label, n), group=n) for n, label in enumerate(labels)]
    new = [striped(n % 2, 100 + n) for n in range(20)]
    passes = count_passes(monkeypatch)
    model = FineTunedClassifier(**tiny(epochs=5)).fit(frames, labels)
    assert len(passes) == len(frames)
    assert model.score(new, np.arange(20) % 2) == 1


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, IMAGES, LABELS, "needs each image's pair_id"),
        ({}, FRAMES, np.arange(18) // 2 % 2, "no pairs"),
        ({}, FRAMES, np.arange(18) % 3, "two classes"),
        ({"layer": "low", "freeze_below": "high"}, FRAMES, LABELS, "would not be trained"),
        ({"top_layer": "low", "freeze_below": "high"}, FRAMES, LABELS, "does not lie under"),
    ],
)
def test_mistakes_are_explained(options, X, y, message):
    with pytest.raises(ValueError, match=message):
        SoSNetClassifier(**tiny(**options)).fit(X, y)


def test_divergence_is_an_error():
    with pytest.raises(DivergenceError, match="Lower learning_rate"):
        trained_whole(learning_rate=1e4, final_rate=1e4).fit(FRAMES, LABELS)


def count_passes(monkeypatch):
    """A list that gains a layer's name for each image that is run up to it."""
    passes = []
    run = FrozenPass.run

    def counted(frozen, frames, **options):
        passes.extend([frozen.layer] * len(frames))
        return run(frozen, frames, **options)

    monkeypatch.setattr(FrozenPass, "run", counted)
    return passes


def test_the_frozen_part_runs_once_per_image_and_stays_as_it_was(tmp_path, monkeypatch):
    passes = count_passes(monkeypatch)
    for seed in (0, 1):
        model = SoSNetClassifier(**tiny(freeze_below="low", store=tmp_path, random_state=seed)).fit(
            FRAMES, LABELS
        )
        model.predict(FRAMES)
    assert passes.count("low") == len(FRAMES)
    before = model.backbone.state_dict()
    changed = [
        name
        for name, it in model.backbone_.arrays.items()
        if (it != before[name[4:]].numpy()).any()
    ]
    assert changed == ["net.high.0.weight", "net.high.0.bias"]


def test_stored_features_are_never_served_for_other_weights(tmp_path):
    seen = [DeepFeatures(layer="high", store=tmp_path, **tiny()).fit_transform(IMAGES)]
    for labels in (LABELS, 1 - LABELS):
        model = SoSNetClassifier(
            **tiny(layer="high", freeze_below="low", backbone_rate=1, epochs=2)
        )
        stored = clone(model).set_params(store=tmp_path).fit(FRAMES, labels).transform(IMAGES)
        np.testing.assert_allclose(stored, model.fit(FRAMES, labels).transform(IMAGES), atol=1e-6)
        assert all(np.abs(stored - other).max() > 1e-3 for other in seen)
        seen.append(stored)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_stopped_run_resumes_from_its_last_epoch(tmp_path, monkeypatch, optimizer):
    whole, epochs, epoch = (
        trained_whole(optimizer=optimizer).fit(FRAMES, LABELS),
        [],
        Trainer._epoch,
    )

    def interrupted_once(trainer, number, *more):
        epochs.append(number)
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        return epoch(trainer, number, *more)

    monkeypatch.setattr(Trainer, "_epoch", interrupted_once)
    model = trained_whole(optimizer=optimizer, store=tmp_path, calibrate=False)
    with pytest.raises(KeyboardInterrupt):
        model.fit(FRAMES, LABELS)
    model.fit(FRAMES, LABELS).fit(FRAMES, LABELS)
    assert epochs == [0, 1, 2, 2]
    np.testing.assert_allclose(model.rank(IMAGES), whole.rank(IMAGES), atol=1e-6)


def test_two_workers_under_torchrun_equal_one(tmp_path):
    (tmp_path / "fit.py").write_text(
        "import os, pickle, sys\n"
        f"sys.path.insert(0, {str(ROOT)!r})\n"
        "from tests.test_training import FRAMES, LABELS, trained_whole\n"
        "model = trained_whole(store='store', device='cpu').fit(FRAMES, LABELS)\n"
        "pickle.dump(model.set_params(store=None), open(os.environ['RANK'], 'wb'))\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        *address,
        "fit.py",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
    alone = trained_whole(device="cpu").fit(FRAMES, LABELS)
    for rank in "01":
        model = pickle.loads((tmp_path / rank).read_bytes())
        np.testing.assert_allclose(model.history_, alone.history_, rtol=1e-4)
        np.testing.assert_allclose(model.rank(IMAGES), alone.rank(IMAGES), atol=2e-3)


def test_batches_prepared_in_threads_as_for_a_gpu_give_the_same_result(monkeypatch):
    def ranks():
        options = tiny(backbone=tiny_network(5), epochs=2, freeze_below="low")
        fitted = SoSNetClassifier(**options).fit(FRAMES, LABELS)
        return pickle.loads(pickle.dumps(fitted)).rank(IMAGES * 8)

    expected = ranks()
    monkeypatch.setattr(Runtime, "readers", 4)
    np.testing.assert_allclose(ranks(), expected, atol=1e-5)


@pytest.mark.parametrize(("free_bytes", "decodes"), [(10**9, 4), (0, 12)])
def test_training_images_are_decoded_once_if_they_fit(monkeypatch, free_bytes, decodes):
    expected = TrainingViews(FRAMES, 24, "crop", 0).batch(np.arange(4), 2)
    monkeypatch.setattr("psutil.virtual_memory", lambda: Mock(available=free_bytes))
    monkeypatch.setattr("subtlevision.deepnets.training.inputs.squash", spy := Mock(wraps=squash))
    views = TrainingViews(FRAMES, 24, "crop", 0)
    batches = [views.batch(np.arange(4), epoch) for epoch in range(3)]
    assert spy.call_count == decodes and (batches[0] != batches[1]).any()
    np.testing.assert_array_equal(batches[2], expected)


def test_siamesenet_learns_under_the_papers_sgd():
    options = {"optimizer": "sgd", "learning_rate": 1e-3, "final_rate": 1e-3, "epochs": 30}
    model = SiameseNet(**tiny(**options, batch_size=2, calibrate=False)).fit(IMAGES, LABELS)
    assert np.mean(model.history_[-5:]) < 0.06
