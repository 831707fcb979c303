import numpy as np
import pytest

from subtlevision import Frame
from subtlevision.adaptation import CameraCentred
from subtlevision.controls import Pixels

LABELS = np.arange(20) % 2


def camera(name, red):
    """Frames whose class adds a little red to the camera's own."""
    noise = np.random.default_rng(red).integers(0, 5, (20, 4, 4, 3))
    pixels = (noise + np.outer(red + 12 * LABELS, (1, 0, 0))[:, None, None]).astype(np.uint8)
    return [Frame(image, camera=name) for image in pixels]


def test_a_new_camera_needs_adapt_and_then_no_batch():
    model = CameraCentred(Pixels(2)).fit(camera("a", 20) + camera("b", 60), np.tile(LABELS, 2))
    new = camera("new", 200)
    assert model.score(new, LABELS) == 0.5
    assert model.adapt(new[:10]).score(new[10:], LABELS[10:]) == 1
    assert model.predict(new[11::2]).tolist() == [1] * 5


@pytest.mark.parametrize("reds", [(20,), (20, 60)], ids=["one camera", "two cameras"])
def test_probabilities_agree_with_the_predictions(reds):
    frames = [frame for red in reds for frame in camera(red, red)]
    model = CameraCentred(Pixels(2)).fit(frames, np.tile(LABELS, len(reds)))
    probabilities = model.predict_proba(frames)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(frames))
    assert probabilities.max(axis=1).mean() > 0.9
