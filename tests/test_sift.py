import os

import numpy as np
import pytest
from PIL import ExifTags, Image

from subtlevision import Frame
from subtlevision.encodings import DenseSIFT, fisher_vector, vlad_vector

from .helpers import DATA, cosines, python, texture
from .make_data import vlfeat_arrays


def check_against(expected, step=4, size=8):
    for window in ("flat", "gaussian"):
        xy, descriptors = DenseSIFT(step, size, scales=(1,), window=window).extract(
            expected["image"]
        )
        np.testing.assert_allclose(xy, expected["xy"])
        # cyvlfeat cuts values off at 255 / 512.
        assert cosines(descriptors.clip(max=255 / 512), expected[window]).min() >= 0.9999
    points = expected["points"]
    mixture = [expected[it] for it in ("means", "variances", "weights")]
    assert cosines(fisher_vector(points, *mixture), expected["fisher"]) >= 0.9999
    assert cosines(vlad_vector(points, expected["means"]), expected["vlad"]) >= 0.9999


def test_equals_arrays_that_vlfeat_made():
    check_against(np.load(DATA / "vlfeat.npz"))


@pytest.mark.parametrize(("step", "size"), [(4, 8), (1, 4), (3, 5), (7, 3), (16, 6), (2, 12)])
def test_equals_vlfeat_live(step, size):
    pytest.importorskip("cyvlfeat")
    check_against(vlfeat_arrays(texture(83, 101, step)[..., 0], step, size), step, size)


@pytest.mark.parametrize("options", [{}, {"colour": "opponent", "root": True}, {"colour": "rgb"}])
def test_backends_agree_over_all_scales(options):
    pytest.importorskip("cyvlfeat")
    (xy, ours), (their_xy, theirs) = (
        DenseSIFT(backend=it, **options).extract(texture(131, 97)) for it in ("native", "vlfeat")
    )
    np.testing.assert_array_equal(xy, their_xy)
    assert cosines(ours, theirs).min() >= 0.9999


@pytest.mark.parametrize(
    ("processor", "features"), [("generic", ""), ("haswell", "+sse2,+avx,+avx2,+fma")]
)
def test_kernels_are_right_for_other_processors(processor, features, tmp_path):
    code = """
from tests import test_sift, test_encodings
test_sift.test_equals_arrays_that_vlfeat_made()
test_encodings.test_plain_functions_follow_their_formulas(70, 33)
"""
    target = {
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    result = python(code, env=os.environ | target)
    assert result.returncode == 0, result.stderr


def test_table_3_settings_give_the_known_count():
    xy, descriptors = DenseSIFT().extract(texture(480, 640))
    assert descriptors.shape == (33_281, 128) and descriptors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(descriptors, axis=1), 1, atol=1e-4)
    assert xy.min() > 0 and (xy.max(axis=0) < (640, 480)).all()


def test_bands_of_a_large_image_join_up():
    image = texture(300, 400)
    whole = DenseSIFT(step=1, scales=(1,)).extract(image)[1].reshape(276, 376, 128)
    sparse = DenseSIFT(step=4, scales=(1,)).extract(image)[1]
    np.testing.assert_allclose(whole[::4, ::4].reshape(-1, 128), sparse, atol=1e-5)


def test_positions_are_in_pixels_of_the_image_passed():
    xy, _ = DenseSIFT(scales=(1,), max_height=50).extract(texture(200, 200))
    np.testing.assert_allclose(xy[0], (12.5 * 4 - 0.5,) * 2)


def test_root_and_contrast_threshold():
    image = texture(64, 128)
    image[:, 64:] = 90 + image[:, 64:] // 128
    xy, plain = DenseSIFT(scales=(1,)).extract(image)
    root = DenseSIFT(scales=(1,), root=True).extract(image)[1]
    np.testing.assert_allclose(root, np.sqrt(plain / plain.sum(axis=1, keepdims=True)), atol=1e-5)
    kept = DenseSIFT(scales=(1,), contrast_threshold=0.005).extract(image)[1].any(axis=1)
    assert kept[xy[:, 0] < 50].all() and not kept[xy[:, 0] > 90].any()


@pytest.mark.parametrize("scales", [(1, 0.5), (0.3,), (2,)])
@pytest.mark.parametrize("size", [(1, 1), (20, 20), (3, 900), (9000, 12)])
def test_an_image_too_small_for_a_descriptor_is_stretched(size, scales):
    xy, descriptors = DenseSIFT(scales=scales).extract(texture(*size))
    assert len(xy) and np.isfinite(descriptors).all()
    assert (xy >= -0.5).all() and (xy < size[::-1]).all()


def test_min_size_enlarges_small_images_alone():
    assert len(DenseSIFT().extract(texture(28, 28))[0]) == 1
    assert len(DenseSIFT(min_size=64).extract(texture(28, 28))[0]) == 140
    image = texture(30, 64)
    np.testing.assert_equal(DenseSIFT(min_size=64).extract(image), DenseSIFT().extract(image))


@pytest.mark.parametrize(
    "options", [{"step": 0}, {"scales": ()}, {"colour": "hsv"}, {"window": "box"}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        DenseSIFT(**options).extract(texture())


@pytest.mark.parametrize("crop", [None, (40, 80, None, -80)])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_draft_keeps_positions_in_the_full_image(tmp_path, crop, orientation):
    picture = Image.fromarray(texture(80, 96)).resize((960, 800), Image.Resampling.BICUBIC)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    picture.save(tmp_path / "large.jpg", quality=95, exif=exif)
    frame = Frame(tmp_path / "large.jpg", crop=crop)
    full_xy, exact = DenseSIFT(max_height=80).extract(frame)
    xy, drafted = DenseSIFT(max_height=80, draft=True).extract(frame)
    np.testing.assert_allclose(xy, full_xy)
    assert cosines(drafted, exact).min() > 0.99
    assert not np.array_equal(drafted, exact)
