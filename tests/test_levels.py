"""Images of more than 8 bits are read in the range of the training images."""

import cv2
import numpy as np
import pytest
import tifffile

from subtlevision import Frame, load, load_image, save
from subtlevision.controls import Pixels
from subtlevision.encodings import FisherVector
from subtlevision.images import image_key, learn_levels, with_learnt_levels, with_levels

from .helpers import cosines, texture

ENCODINGS = {
    "10 bits in 16": lambda grey: (4 * grey).astype(np.uint16),
    "a narrow band": lambda grey: (7168 + grey).astype(np.uint16),
    "signed": lambda grey: (8 * grey - 1024).astype(np.int16),
    "32 bits": lambda grey: (1024 * grey).astype(np.int32),
    "kelvin": lambda grey: (272 + grey / 8).astype(np.float32),
    "small floats": lambda grey: grey / 2**20,
}


def write_tiffs(folder, images, **options):
    paths = [folder / f"{number}.tif" for number in range(len(images))]
    for path, image in zip(paths, images):
        tifffile.imwrite(path, image, **options)
    return paths


def counts(seed=0):
    return 7000 + texture(seed=seed)[..., 0].astype(np.uint16) // 2


@pytest.mark.parametrize("is_colour", [False, True])
@pytest.mark.parametrize("name", ENCODINGS)
def test_deep_files_look_like_their_8_bit_twins(tmp_path, name, is_colour):
    twins = [texture(seed=n) if is_colour else texture(seed=n)[..., 0] for n in range(4)]
    stored = [ENCODINGS[name](twin.astype(float)) for twin in twins]
    photometric = "rgb" if is_colour else "minisblack"
    paths = write_tiffs(tmp_path, stored, photometric=photometric, compression="lzw")
    for frame, twin in zip(with_learnt_levels([Frame(path) for path in paths]), twins):
        np.testing.assert_allclose(load_image(frame), load_image(twin).astype(int), atol=1)


def test_a_colour_png_keeps_its_low_bits(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), 4 * texture()[..., ::-1].astype(np.uint16))
    (frame,) = with_learnt_levels([Frame(tmp_path / "a.png")])
    np.testing.assert_allclose(load_image(frame), texture().astype(int), atol=1)


def test_faults_do_not_stretch_the_range():
    images = [counts(seed) for seed in range(30)]
    expected = learn_levels([Frame(image) for image in images])
    for image in images:
        image[20, 20] = 65535
        image[:4] = 0
    images[7][:] = 65535
    assert learn_levels([Frame(image) for image in images]) == expected == (7000, 7128)


def test_unknown_floats_are_black():
    image = counts().astype(np.float32)
    image[:8] = np.nan
    pixels = load_image(with_learnt_levels([Frame(image)])[0])
    assert pixels[:8].max() == 0 and pixels.max() > 240


def test_a_faint_channel_gets_its_own_range():
    image = texture().astype(np.uint16) * np.array([200, 1, 16], np.uint16)
    pixels = load_image(with_learnt_levels([Frame(image)])[0])
    assert (np.ptp(pixels, axis=(0, 1)) > 230).all()


def test_ordinary_pictures_are_left_alone():
    dim = texture() // 3
    for image in (dim, dim / 255, dim.astype(np.uint16) * 257, texture().astype(np.uint16) * 256):
        assert learn_levels([Frame(image)]) is None


def test_levels_reach_the_key_and_earlier_frames(tmp_path):
    first, second = write_tiffs(tmp_path, [counts(0), counts(1)])
    frame = Frame(second, previous=[first], same_day=[(Frame(first), 1.0)])
    (stamped,) = with_levels([frame], (7000, 7128))
    assert stamped.previous[0].levels == stamped.same_day[0][0].levels == (7000, 7128)
    assert image_key(stamped) != image_key(frame)
    assert learn_levels([stamped]) == (7000, 7128)


def pixels():
    return Pixels(8)


def fisher_vectors():
    return FisherVector(n_words=4, n_components=6, random_state=0)


def network():
    from subtlevision.deepnets import DeepFeatures

    return DeepFeatures("test_resnet", weights="random", size=32, precision="float32")


@pytest.mark.filterwarnings("ignore:.*random weights")
@pytest.mark.parametrize("make", [pixels, fisher_vectors, network])
def test_a_model_keeps_its_range_whatever_the_batch(tmp_path, make):
    twins = [texture(seed=seed)[..., 0] for seed in range(6)]
    paths = write_tiffs(tmp_path, [(272 + twin / 8).astype(np.float32) for twin in twins])
    encoder = make().fit(paths)
    rows = encoder.transform(paths)
    assert encoder.levels_ == (272, 304)
    assert cosines(rows, encoder.transform(twins)).min() > 0.99
    save(encoder, tmp_path / "model")
    alone = load(tmp_path / "model").transform(paths[:1])
    np.testing.assert_allclose(alone, rows[:1], atol=1e-5)


def test_absolute_levels_survive():
    cold, warm = counts(), counts() + 100
    rows = [load_image(frame).mean() for frame in with_learnt_levels([Frame(cold), Frame(warm)])]
    assert rows[1] - rows[0] > 100
