import numpy as np
import pytest
import torch
from sklearn.base import clone
from torch import nn

from subtlevision import FeatureStore, Frame
from subtlevision.deepnets import DeepFeatures, PatchClassifier, PatchRegressor
from subtlevision.deepnets.backbones import load_backbone
from subtlevision.deepnets.device import choose_runtime
from subtlevision.deepnets.patches.extraction import PatchPass
from subtlevision.deepnets.patches.novelty import fill_bags, fit_whitening, leverage
from subtlevision.deepnets.patches.sources import _training_bags
from subtlevision.deepnets.patches.views import View, plan_views, read_tiles

from .helpers import cosines, texture, tiny, two_classes, write_images

pytestmark = pytest.mark.filterwarnings("ignore:.*has random weights")


class Extremes(nn.Module):
    """Describes each cell of 16 pixels by its brightest and darkest values."""

    def forward(self, x):
        return nn.functional.max_pool2d(torch.cat([x, -x], 1), 16)


def spotted(count, height=96, width=160, side=4, levels=(0, 255), tints=40):
    """Tinted noise, where a red spot takes the levels in turn. Also each spot's (y, x)."""
    rng = np.random.default_rng(0)
    frames = []
    places = rng.integers((height - side, width - side), size=(count, 2))
    for number, (y, x) in enumerate(places):
        image = rng.integers(40, size=(height, width, 3), dtype=np.uint8)
        image += rng.integers(60, 60 + tints, 3, dtype=np.uint8)
        spot = image[y : y + side, x : x + side, 0]
        np.maximum(spot, levels[number % len(levels)], out=spot)
        frames.append(Frame(image, group=number))
    return frames, np.arange(count) % len(levels), places + side / 2


def peak(evidence, height, width):
    cell = np.unravel_index(evidence.argmax(), evidence.shape)
    return (np.array(cell) + 0.5) / evidence.shape * (height, width)


def small(kind=PatchClassifier, **more):
    return kind(**{"backbone": Extremes(), "precision": "float32", "epochs": 25} | more)


def test_it_finds_a_spot_and_shows_where():
    frames, labels, places = spotted(60)
    names = np.array(["clean", "spot"])[labels]
    model = small(size=128).fit(frames[:40], names[:40])
    assert model.score(frames[40:], names[40:]) == 1 and model.local_share_ > 0.5
    probabilities = model.predict_proba(frames[40:])
    np.testing.assert_array_equal(model.classes_[probabilities.argmax(axis=1)], names[40:])
    maps = model.evidence(frames[41::2], names[41::2])
    assert maps[0].shape == (6, 10) and maps[0].dtype == np.float32
    peaks = [peak(each, 96, 160) for each in maps]
    np.testing.assert_allclose(peaks, places[41::2], atol=12)
    with pytest.raises(ValueError, match="'clean', 'spot', not 'dent'"):
        model.evidence(frames[:1], ["dent"])


def test_a_tiny_spot_in_a_large_image_brings_finer_tiles_within_the_budget():
    frames, labels, places = spotted(30, 500, 700, side=2, levels=(0, 160), tints=1)
    model = small().fit(frames[:20], labels[:20])
    assert model.size_ >= 448 and "tiles" in model.facts()["size"]
    assert model.score(frames[20:], labels[20:]) == 1
    (evidence,) = model.evidence(frames[21:22], [1])
    np.testing.assert_allclose(peak(evidence, 500, 700), places[21], atol=20)
    assert small(budget=1, epochs=1).fit(frames[:20], labels[:20]).size_ == 224


def test_a_few_training_images_look_as_novel_as_new_ones_will():
    patches = list(np.random.default_rng(0).standard_normal((40, 32, 200)).astype(np.float16))
    runtime = choose_runtime("cpu", "float32")
    whitening = fit_whitening(patches[:20])
    new = fill_bags(patches[20:], whitening, runtime).features[..., -1].mean()
    seen = fill_bags(patches[:20], whitening, runtime).features[..., -1].mean()
    held_out = _training_bags([patches[:20]], np.arange(20) % 5, whitening, runtime)[..., -1].mean()
    assert new - seen > 0.3
    assert held_out == pytest.approx(new, abs=0.15)


def test_the_regressor_reads_a_spots_strength_in_any_unit():
    frames, labels, _ = spotted(80, side=8, levels=(140, 170, 200, 230, 255))
    model = small(PatchRegressor, size=128, epochs=60).fit(frames[:60], labels[:60])
    assert model.score(frames[60:], labels[60:]) > 0.4
    scaled = clone(model).fit(frames[:60], 1024.0 * labels[:60])
    np.testing.assert_allclose(scaled.predict(frames), 1024 * model.predict(frames), rtol=1e-6)
    assert model.evidence(frames[:1], [0.0])[0].shape == (6, 10)


def test_noise_labels_that_groups_give_away_bring_no_confidence():
    frames = [Frame(texture(seed=n // 4), group=n // 4) for n in range(120)]
    labels = np.random.default_rng(0).permutation(30).repeat(4) % 2
    model = PatchClassifier(**tiny(size=48, epochs=20)).fit(frames, labels)
    assert model.predict_proba([texture(seed=n) for n in range(50, 90)]).max(axis=1).mean() < 0.7


def test_a_rare_class_is_predicted():
    frames, labels, _ = spotted(160, levels=(255, *[0] * 19))
    model = small(size=128).fit(frames[:100], labels[:100] == 0)
    predicted = model.predict(frames[100:])
    assert predicted[labels[100:] == 0].all() and predicted.mean() < 0.1


@pytest.mark.parametrize("groups", [[0] * 12, [0, 1] * 6, [0, 1, 0, 2] * 3, range(2)])
def test_sets_that_cannot_be_cut_into_good_folds(groups):
    images, labels = two_classes(len(groups))
    frames = [Frame(image, group=group) for image, group in zip(images, groups)]
    model = PatchClassifier(**tiny(epochs=10)).fit(frames, labels)
    assert model.score(images, labels) == 1
    assert np.isfinite(PatchRegressor(**tiny(epochs=2)).fit(frames, labels).predict(images)).all()


def test_folds_and_seeds_share_the_frozen_passes(tmp_path, monkeypatch):
    images, labels = two_classes(12)
    paths = [Frame(path, group=path) for path in write_images(tmp_path, images)]
    model = PatchClassifier(**tiny(store=tmp_path / "store", epochs=3))
    expected = model.fit(paths, labels).predict_proba(paths)
    monkeypatch.delattr(PatchPass, "maps")
    np.testing.assert_array_equal(model.fit(paths, labels).predict_proba(paths), expected)
    model.set_params(random_state=1).fit(paths[:8], labels[:8]).predict(paths)
    assert FeatureStore(tmp_path / "store").info()["entries"] == 12 + 2


@pytest.mark.parametrize(
    "name", ["test_vit", "test_vit3", "test_resnet", "test_convnext", "test_efficientnet"]
)
def test_timm_backbones_take_any_shape(name):
    images = [texture(*shape, seed) for seed in range(2) for shape in ((40, 90), (300, 1))]
    frames = [Frame(image, group=0) for image in images]
    model = PatchClassifier(name, size=64, weights="random", epochs=1).fit(frames, [0, 0, 1, 1])
    assert np.isfinite(model.predict_proba([*images, np.zeros((5, 5))])).all()
    assert model.evidence(images[:1], [0])[0].ndim == 2


def test_the_whole_image_is_described_as_deep_features_does():
    images = [texture(224, 224, seed) for seed in range(2)]
    options = {"backbone": "test_vit", "weights": "random", "precision": "float32"}
    rows = PatchClassifier(epochs=1, size=224, **options).fit_transform(images, [0, 1])
    expected = DeepFeatures(layer="tokens", pooling="class+avg", **options).fit_transform(images)
    assert cosines(rows, expected).min() > 0.99999


@pytest.mark.parametrize("turned", [False, True])
def test_tiles_join_into_the_map_of_the_upright_image(turned):
    image = texture(448, 672)
    backbone = load_backbone(nn.AvgPool2d(16), None, 224)
    view = View(549, turned)
    assert read_tiles(Frame(image), view, backbone).shape == (2, 3, 224, 224, 3)
    frozen = PatchPass(backbone, ["embedding"], view, FeatureStore(None), "cpu", "float32")
    whole = backbone.module(backbone.normalise(torch.tensor(image).permute(2, 0, 1)[None]))
    torch.testing.assert_close(frozen.maps(Frame(image)).layers[0], whole[0].permute(1, 2, 0))


@pytest.mark.parametrize("count", [5, 30])
def test_leverage_is_the_regularised_mahalanobis_distance(count):
    cells = np.random.default_rng(0).normal(size=(count, 10))
    scatter = cells.T @ cells
    inverse = np.linalg.inv(scatter + 3 * np.trace(scatter) / 10 * np.eye(10))
    expected = np.einsum("ij,jk,ik->i", cells, inverse, cells)
    np.testing.assert_allclose(leverage(torch.tensor(cells)), expected, atol=1e-6)


@pytest.mark.parametrize(("count", "finest"), [(40, 2534), (600, 630), (3000, 224)])
def test_the_plan_keeps_to_its_budget(count, finest, monkeypatch):
    monkeypatch.setattr("subtlevision.deepnets.patches.views._own_size", lambda frames: 4899)
    views = set().union(*plan_views([None] * count, budget=1e6))
    assert max(view.size for view in views) == finest
    assert count * sum(view.tokens for view in views) <= 1e6


@pytest.mark.parametrize(
    ("options", "message"),
    [({"layers": ["flat"]}, "with positions"), ({"size": 0}, "size"), ({"budget": 0}, "budget")],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        PatchClassifier(**tiny(**options)).fit(*two_classes(4))
