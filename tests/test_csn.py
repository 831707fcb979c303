import numpy as np
import pytest
import torch
from scipy.special import expit, logit, softmax

from experiments.pointing import pointing
from subtlevision import FeatureStore, LinearSVM
from subtlevision.datasets import simulate_creatures, with_landmarks
from subtlevision.deepnets import AttributeBaseline, ConceptSharingNetwork, DeepFeatures
from subtlevision.deepnets.training.objectives import KnownAttributes

from .helpers import tiny

CREATURES = simulate_creatures(24, 32)
ATTRIBUTES = [(part, colour) for part in ("left", "right") for colour in ("red", "green")]


def network(kind=ConceptSharingNetwork, attributes=CREATURES.attributes, **more):
    return kind(attributes, **tiny(**{"top_layer": "high", "epochs": 2} | more))


def marked_blobs(count):
    """Two blobs, told apart by their blue, each red or green. The backbone only averages."""
    rng, images, labels, marks = (
        np.random.default_rng(0),
        np.zeros((count, 24, 24, 3), np.uint8),
        [],
        [],
    )
    for image in images:
        cells, is_red = rng.choice(36, 2, replace=False), rng.random(2) < 0.5
        for cell, red, blue in zip(cells, is_red, (255, 0)):
            y, x = divmod(cell, 6)
            image[4 * y : 4 * y + 4, 4 * x : 4 * x + 4] = (255 * red, 255 * ~red, blue)
        labels.append([is_red[0], ~is_red[0], is_red[1], ~is_red[1]])
        marks.append(
            {
                part: [((cell % 6 + 0.5) / 6, (cell // 6 + 0.5) / 6)]
                for part, cell in zip(("left", "right"), cells)
            }
        )
    return images, np.array(labels, float), marks


def test_it_finds_parts_and_composes_a_pair_that_had_no_labels():
    images, labels, marks = marked_blobs(120)
    hidden = np.where([0, 0, 0, 1], np.nan, labels)
    options = {
        "backbone": torch.nn.AvgPool2d(4),
        "top_layer": "embedding",
        "learning_rate": 0.03,
        "final_rate": 0.01,
        "weight_decay": 0,
    }
    model = network(attributes=ATTRIBUTES, epochs=40, attention_rate=1, **options).fit(
        images[:80], hidden[:80]
    )
    assert model.score(images[80:], labels[80:]) > 0.98
    assert min(pointing(model, images[80:], marks[80:]).values()) > 0.9
    baseline = network(AttributeBaseline, ATTRIBUTES, epochs=40, **options).fit(
        images[:80], labels[:80]
    )
    assert baseline.score(images[80:], labels[80:]) < 0.95


@pytest.mark.parametrize("soft", [None, "one-hot", "ones"])
def test_equations_1_to_4_and_8(soft):
    model = network(soft=soft, learning_rate=0.02).fit(CREATURES.images, CREATURES.labels)
    maps = (
        DeepFeatures(layer="high", **tiny()).fit_transform(CREATURES.images[:1]).reshape(12, 36).T
    )
    head = model.head_
    maps = (maps - head["mean"]) * head["scale"]
    for column, (part, pattern) in enumerate([(p, c) for p in range(3) for c in range(4)]):
        mixture = head["mixtures"][column] if soft else np.eye(3)[part]
        pooled = softmax(maps @ head["part_vectors"].T @ mixture) @ maps
        expected = expit(pooled @ head["classifiers"][pattern] + head["bias"][column])
        assert model.predict_proba(CREATURES.images[:1])[0, column] == pytest.approx(
            expected, abs=1e-3
        )


def test_equation_5_leaves_unknown_labels_out():
    logits = torch.tensor([[0.3, 5.0, -1.0]], requires_grad=True)
    objective = KnownAttributes(np.array([[1, np.nan, 0]]), np.array([2.0, 1, 1]), ATTRIBUTES[:3])
    loss = objective.losses(logits, np.array([[0]]))
    loss.sum().backward()
    assert loss.item() == pytest.approx(-2 * np.log(expit(0.3)) - np.log(1 - expit(-1)))
    np.testing.assert_allclose(logits.grad, [[2 * (expit(0.3) - 1), 0, expit(-1)]], atol=1e-6)


def test_an_unseen_pair_leaves_no_trace_in_training():
    hidden = CREATURES.labels.copy()
    hidden[:, 5] = np.nan
    listed = network(positive_weight="sqrt").fit(CREATURES.images, hidden)
    others = CREATURES.attributes[:5] + CREATURES.attributes[6:]
    unlisted = network(attributes=others, positive_weight="sqrt").fit(
        CREATURES.images, np.delete(hidden, 5, 1)
    )
    np.testing.assert_equal(listed.head_, unlisted.head_)
    named_later = unlisted.predict_proba(CREATURES.images, [CREATURES.attributes[5]])
    np.testing.assert_allclose(listed.predict_proba(CREATURES.images)[:, 5:6], named_later)


@pytest.mark.parametrize(
    ("sharing", "attribute", "message"),
    [
        ("both", ("beak", "red"), "part 'beak'"),
        ("both", ("head", "pink"), "pattern 'pink'"),
        ("parts", ("tail", "yellow"), 'sharing="both"'),
    ],
)
def test_what_cannot_be_scored_is_named(sharing, attribute, message):
    model = network(attributes=CREATURES.attributes[:-1], sharing=sharing).fit(
        CREATURES.images, CREATURES.labels[:, :-1]
    )
    with pytest.raises(ValueError, match=message):
        model.predict_proba(CREATURES.images, [attribute])


def test_bad_labels():
    for labels, message in (
        (CREATURES.labels[:5], "24 images but 5"),
        (CREATURES.labels[:, :3], "column"),
        (2 * CREATURES.labels - 1, "not -1"),
    ):
        with pytest.raises(ValueError, match=message):
            network().fit(CREATURES.images, labels)
    with pytest.warns(UserWarning, match="no positives.*head::red"):
        network().fit(CREATURES.images, CREATURES.labels * (np.arange(12) > 0))


@pytest.mark.parametrize("sharing", ["none", "parts", "both"])
def test_attention_heat_maps_and_features(sharing, tmp_path):
    model = network(sharing=sharing, store=tmp_path).fit(CREATURES.images, CREATURES.labels)
    attention = model.attention(CREATURES.images[:2], "wing")
    assert attention.shape == (2, 6, 6) and np.allclose(attention.sum(axis=(1, 2)), 1)
    assert model.heat_maps(CREATURES.images[:1], "wing")[0].shape == (32, 32, 3)
    features = model.transform(CREATURES.images)
    assert LinearSVM().fit(features, CREATURES.labels[:, 0]).coef_.shape == (1, 3 * 12)
    assert (
        FeatureStore(tmp_path).info()["entries"] == 2 * 24 + 1
    )  # Each image, its mirror, the fit.
    assert model.set_params(layer="low").transform(CREATURES.images[:1]).shape == (1, 8 * 12 * 12)


@pytest.mark.parametrize("method", ["multitask", "cam", "stn", "part-crops"])
def test_baselines_learn(method):
    images = with_landmarks(CREATURES.images, CREATURES.marks)
    model = network(AttributeBaseline, method=method, epochs=20, learning_rate=0.05).fit(
        images, CREATURES.labels
    )
    assert (
        model.history_[-1] < 0.98 * model.history_[0]
        and model.score(images, CREATURES.labels) > 0.45
    )


def test_a_whole_network_trains_on_random_crops():
    model = network(freeze_below=None, augment="crop", epochs=6, learning_rate=0.02)
    assert model.fit(CREATURES.images, CREATURES.labels).history_[-1] < model.history_[0]


@pytest.mark.parametrize(
    ("part", "views"),
    [("upright", 2), ("cleft_chin", 2), ("Bright", 2), ("left_eye", 1), ("earRight", 1)],
)
def test_only_a_named_side_turns_mirrors_off(part, views, tmp_path):
    model = network(attributes=[(part, "red")], store=tmp_path, epochs=1)
    model.fit(CREATURES.images[:4], [[0], [1], [0], [1]])
    assert FeatureStore(tmp_path).info()["entries"] == views * 4 + 1


@pytest.mark.parametrize("options", [{}, {"sharing": "none"}, {"soft": "ones"}])
def test_evidence_adds_up_to_the_score(options):
    model = network(learning_rate=0.02, **options).fit(CREATURES.images, CREATURES.labels)
    columns = [7, 0, 7]
    maps = model.evidence(CREATURES.images[:3], [CREATURES.attributes[n] for n in columns])
    scores = logit(model.predict_proba(CREATURES.images[:3]))[range(3), columns]
    assert maps[0].shape == (6, 6)
    sums = np.sum(maps, axis=(1, 2))
    np.testing.assert_allclose(sums + model.head_["bias"][columns], scores, atol=1e-4)
