import numpy as np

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
