import numpy as np
import pytest
from sklearn.preprocessing import FunctionTransformer

from subtlevision import Frame
from subtlevision.joining import JoinedFeatures

COUNT = 120
RNG = np.random.default_rng(0)
PIXELS = RNG.random((COUNT, 2, 30))
SIGNAL = PIXELS[:, 0, :5].sum(axis=1)
MARKS = np.column_stack([SIGNAL > 2.5, np.where(np.arange(COUNT) % 2, SIGNAL < 2, np.nan)])
LABELS = {"classify": (SIGNAL > 2.8).astype(int), "regress": SIGNAL, "attributes": MARKS}


def line(number, unit=1):
    """An encoder that gives one line of an image's pixels."""
    return FunctionTransformer(lambda X: unit * np.array([frame.source[number] for frame in X]))


def frames(pixels, shots=1):
    return [Frame(image, group=n // shots) for n, image in enumerate(pixels)]


@pytest.mark.parametrize("task", LABELS)
def test_the_encoder_that_predicts_gets_the_say_whatever_its_scale(task):
    useful = line(0, unit=1e-3)
    noise = line(1, unit=1e3)
    model = JoinedFeatures(useful, noise, task=task)
    rows = model.fit_transform(frames(PIXELS), LABELS[task])
    assert model.share_ >= 0.9
    np.testing.assert_allclose(rows[:, :30].var(axis=0).sum(), model.share_, rtol=1e-3)
    np.testing.assert_array_equal(model.transform(frames(PIXELS)), rows)
    assert JoinedFeatures(noise, useful, task=task).fit(frames(PIXELS), LABELS[task]).share_ <= 0.1


def test_two_useful_encoders_share_the_say():
    model = JoinedFeatures(line(0), line(1), task="regress")
    assert 0.25 <= model.fit(frames(PIXELS), PIXELS[..., :5].sum(axis=(1, 2))).share_ <= 0.75


def test_an_encoder_that_only_knows_each_object_is_not_favoured():
    objects = np.arange(COUNT) // 6
    y = RNG.normal(size=COUNT)[objects]
    pixels = PIXELS.copy()
    pixels[:, 0] += 0.15 * y[:, None]
    pixels[:, 1] = PIXELS[objects, 1]
    model = JoinedFeatures(line(0), line(1), task="regress")
    assert model.fit(frames(pixels), y).share_ < 0.5 < model.fit(frames(pixels, shots=6), y).share_
