from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from subtlevision import Frame, LinearNuSVR, compare, load_image
from subtlevision.controls import ChanceRegressor, Pixels
from subtlevision.datasets import load_temperature
from subtlevision.deepnets import DeepFeatures, SiameseNet, SoSNetRegressor
from subtlevision.encodings import FisherVector
from subtlevision.temperature import (
    CalendarRegressor,
    FrameAligner,
    LocalRegression,
    PerCamera,
    RangeScaler,
    Thermometer,
    TransientAttributes,
)

from .helpers import texture, tiny

DAYS = [datetime(2020, 1, 1, 11) + timedelta(days=9 * n) for n in range(40)]


def thermometers():
    """Noise, but for one corner whose brightness is the target."""
    y = np.random.default_rng(0).uniform(0, 25, 40)
    frames = []
    for n, degrees in enumerate(y):
        image = texture(48, 48, n)
        image[:8, 40:] = 10 * degrees
        frames.append(Frame(image, time=DAYS[n], previous=tuple(frames[-1:])))
    return frames, y


@pytest.mark.parametrize("size", [(96, 128), (75, 135), (600, 700)])
def test_alignment_undoes_drift_in_any_light(size):
    scene = texture(size[0] + 20, size[1] + 20)
    moves = [(0, 0)] * 4 + [(3, -2), (-4, 1), (2, 5)]
    frames = [
        scene[10 + dy :, 10 + dx :][: size[0], : size[1]] // (1 + n % 2)
        for n, (dx, dy) in enumerate(moves)
    ]
    aligned = FrameAligner().fit(frames[:5]).transform([*frames, np.zeros_like(frames[0])])
    assert [it.shift or (0, 0) for it in aligned] == [*moves, (0, 0)]
    np.testing.assert_array_equal(load_image(aligned[4])[9:-9, 9:-9], frames[0][9:-9, 9:-9])


def test_nearly_dead_features_cannot_blow_a_prediction_up():
    rng = np.random.default_rng(0)
    y = rng.uniform(0, 20, 60)
    X = np.column_stack([y, rng.random((60, 500)) * 1e-6])
    woken = X.copy()
    woken[:, 1:] = 50 * rng.random((60, 500))
    assert (
        np.abs(make_pipeline(RangeScaler(), LinearNuSVR()).fit(X, y).predict(woken) - y).max() < 1
    )


@pytest.mark.parametrize("window", [0, 1])
def test_local_regression_finds_the_region(window):
    frames, y = thermometers()
    model = LocalRegression(24, window=window).fit(frames[:30], y[:30])
    assert model.score(frames[30:], y[30:]) > 0.99
    row, column = np.divide(
        np.unravel_index(model.signal_.argmax(), model.signal_.shape), model.signal_.shape
    )
    assert row < 1 / 6 and column >= 5 / 6


def test_a_temporal_window_takes_only_earlier_frames():
    frames, y = thermometers()
    with pytest.raises(ValueError, match="not earlier"):
        LocalRegression(window=1).fit([frames[0].with_(previous=frames[1]), *frames[1:]], y)
    with pytest.raises(ValueError, match="needs each image's previous"):
        LocalRegression(window=1).fit([it.source for it in frames], y)


def test_no_fit_sees_a_test_frame_and_no_prediction_a_test_reading(cameras):
    data = load_temperature(*cameras)
    seen = []

    class Spy(ChanceRegressor):
        def fit(self, X, y):
            seen.append(
                {it.path for frame in X for it in (frame, *frame.previous, *dict(frame.same_day))}
            )
            return super().fit(X, y)

        def predict(self, X):
            assert not seen[-1] & {it.path for it in X}
            assert all(it.scores is None and it.same_day is None for it in X)
            return super().predict(X)

    hourly = [it.with_(previous=tuple(data.images[:n])) for n, it in enumerate(data.images)]
    assert list(compare({"spy": Spy()}, data.replace(images=hourly)).runs) == ["spy"]
    assert len(seen) == 5


def test_the_calendar_sees_only_the_date():
    frames = [Frame("absent.jpg", time=day) for day in DAYS]
    y = 10 - 8 * np.cos(2 * np.pi * np.array([it.timetuple().tm_yday for it in DAYS]) / 365.25)
    np.testing.assert_allclose(CalendarRegressor().fit(frames[::2], y[::2]).predict(frames), y)


def test_transient_attributes_from_frames_or_from_a_table():
    images = [np.full((8, 8), 6 * n, np.uint8) for n in range(40)]
    table = pd.DataFrame(
        {"bright": np.arange(40) / 40, "rain": np.where(np.arange(40) < 20, np.nan, 1.0)}
    )
    frames = [Frame(image, scores=row) for image, row in zip(images, table.to_dict("records"))]
    for model in (
        TransientAttributes(Pixels(2)).fit(frames),
        TransientAttributes(Pixels(2), images, table).fit(images[:2]),
    ):
        np.testing.assert_allclose(model.transform(images), table.fillna(1), atol=0.01)


def test_any_encoder_fits_the_same_head():
    y = np.linspace(0, 20, 24)
    images = [
        (texture(seed=n) * (0.2 + it / 40) + 6 * it).astype(np.uint8) for n, it in enumerate(y)
    ]
    siamese = SiameseNet(**tiny(epochs=2)).fit(images, y > 10)
    encoders = [
        FisherVector(4, n_components=6),
        DeepFeatures(**tiny()),
        SoSNetRegressor(**tiny(layer="high", freeze_below="low", epochs=2)),
    ]
    for rows in [siamese.transform(images), *(it.fit_transform(images, y) for it in encoders)]:
        assert make_pipeline(RangeScaler(), LinearNuSVR()).fit(rows, y).score(rows, y) > 0.9


def test_a_model_for_each_camera():
    frames = [Frame(texture(), camera=name) for name in "aabb"]
    model = PerCamera(ChanceRegressor()).fit(frames, [1, 3, 10, 20])
    assert model.predict(frames[::-1]).tolist() == [15, 15, 2, 2]
    with pytest.raises(ValueError, match="no model for 'c'"):
        model.predict([Frame(texture(), camera="c")])


def test_the_thermometer_learns_from_other_frames_of_the_day():
    def scene(degrees):
        image = texture(64, 64)
        image[:16] = 40 + 8 * degrees
        return Frame(image)

    others = [*((scene(10 + gap), gap) for gap in (-8, 8)), (Frame("absent.jpg"), 1)]
    frames = [scene(10).with_(time=day, same_day=others) for day in DAYS[:12]]
    model = Thermometer(Pixels(8)).fit(frames, [10.0] * 12)
    np.testing.assert_allclose(model.predict([scene(3), scene(17)]), [3, 17], atol=1.5)


def skies(days, seed):
    """Frames whose brightness in the top rows is at random, with that brightness from -1 to 1."""
    clearness = np.random.default_rng(seed).uniform(-1, 1, len(days))
    images = np.stack([texture(64, 64)] * len(days))
    images[:, :16] = (128 + 60 * clearness)[:, None, None, None]
    times = [datetime(2021, 1, 1, 11) + timedelta(days=int(day)) for day in days]
    return [Frame(image, time=time) for image, time in zip(images, times)], clearness


def test_the_thermometer_learns_that_a_clear_sky_is_warm_in_summer_and_cold_in_winter():
    def year(days, seed):
        frames, clearness = skies(days, seed)
        summer = -np.cos(2 * np.pi * days / 365.25)
        return frames, 10 + summer * (8 + 5 * clearness)

    model = Thermometer(Pixels(4), use_date=True).fit(*year(np.arange(0, 365, 4), seed=0))
    frames, degrees = year(np.arange(365, 730, 15), seed=1)
    np.testing.assert_allclose(model.predict(frames), degrees, atol=1)


def test_the_thermometer_makes_no_yearly_cycle_of_one_months_weather():
    days = np.arange(28)
    warm_spell = 10 + 4 * np.sin(np.pi * days / 28)
    model = Thermometer(Pixels(4), use_date=True).fit(skies(days, seed=0)[0], warm_spell)
    later, _ = skies(np.arange(50, 90, 5), seed=1)
    np.testing.assert_allclose(model.predict(later), warm_spell.mean(), atol=3)


def test_the_calendar_learns_the_hour_only_from_frames_of_several_hours():
    times = [datetime(2020, 1, 1) + timedelta(hours=7 * n) for n in range(1200)]
    frames = [Frame("unread", time=time) for time in times]
    y = np.array([10 + 4 * np.cos((time.hour - 15) * np.pi / 12) for time in times])
    np.testing.assert_allclose(CalendarRegressor().fit(frames, y).predict(frames), y, atol=1e-6)
    at_eleven = [frame for frame in frames if frame.time.hour == 11]
    assert CalendarRegressor().fit(at_eleven, np.ones(len(at_eleven))).daily_coef_ is None
