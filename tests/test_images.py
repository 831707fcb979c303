import struct
import zlib

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms

from subtlevision import Frame, ImageError, load_image
from subtlevision.controls import Pixels
from subtlevision.images import load_resized, time_in_exif

from .helpers import texture, write_images


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tiff", "ünï 画像.PNG"])
def test_lossless_files_give_their_pixels(tmp_path, name):
    (path,) = write_images(tmp_path, [texture()], [name])
    np.testing.assert_array_equal(load_image(path), texture())


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_undone(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(texture(), turns)).save(
        tmp_path / "a.jpg", exif=exif, quality=98, subsampling=0
    )
    assert np.abs(load_image(tmp_path / "a.jpg") - texture().astype(int)).mean() < 3


def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path):
    Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16)).save(tmp_path / "a.png")
    assert load_image(tmp_path / "a.png")[0, :, 0].tolist() == [0, 100, 255]


def test_alpha_is_laid_over_white():
    assert load_image(np.array([[[0, 0, 0, 0], [0, 100, 255, 128]]], np.uint8)).tolist() == [
        [[255, 255, 255], [127, 177, 255]]
    ]


@pytest.mark.parametrize(("mode", "name"), [("P", "a.png"), ("CMYK", "a.jpg"), ("CMYK", "a.tiff")])
def test_palette_and_cmyk(tmp_path, mode, name):
    Image.new("RGB", (16, 16), (204, 51, 0)).convert(mode).save(tmp_path / name)
    np.testing.assert_allclose(load_image(tmp_path / name)[8, 8], (204, 51, 0), atol=3)


def test_crop_then_shift():
    moved = load_image(Frame(texture(), crop=(0, 10, None, None), shift=(2, 1)))
    np.testing.assert_array_equal(moved[1:, 2:], texture()[10:-1, :-2])


def test_every_container_gives_the_same_rows(tmp_path):
    images = [texture(seed=n) for n in range(3)]
    paths, encoder = write_images(tmp_path, images), Pixels(4).fit()
    forms = [
        paths,
        np.array(paths),
        pd.Series(paths, index=[7, 3, 5]),
        np.stack(images),
        np.stack(images) / 255,
    ]
    forms += [
        [Image.fromarray(it) for it in images],
        [Frame(it) for it in paths],
        np.stack(images).astype("u2") * 257,
    ]
    for form in forms:
        np.testing.assert_array_equal(encoder.transform(form), encoder.transform(images))


def test_bad_files_are_named(tmp_path):
    (whole,) = write_images(tmp_path, [texture(200, 200)], ["whole.jpg"])
    (tmp_path / "cut.jpg").write_bytes((tmp_path / whole).read_bytes()[:2000])
    (tmp_path / "text.jpg").write_text("not an image")
    for name in ("cut.jpg", "text.jpg", "absent.jpg"):
        with pytest.raises(ImageError, match=name):
            load_image(tmp_path / name)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side):
    (path,) = write_images(tmp_path, [texture()], ["huge.png"])
    data = bytearray((tmp_path / path).read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / path).write_bytes(data)
    with pytest.raises(ImageError, match="huge.png.*limit"):
        load_image(path)


@pytest.mark.parametrize(
    "pixels", [np.full((4, 4), 255.0), np.full((4, 4), np.nan), np.ones((4, 4, 5), "u1")]
)
def test_bad_arrays_are_refused(pixels):
    with pytest.raises(ImageError):
        load_image(pixels)


@pytest.mark.parametrize("X", [texture(), texture()[..., 0], texture()[..., :1]])
def test_one_array_is_not_an_image_for_each_row(X):
    with pytest.raises(ValueError, match="put a single image in a list"):
        Pixels(4).fit().transform(X)


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
def test_phone_formats_open(tmp_path, name):
    picture = cv2.resize(texture(8, 8), (64, 48))
    Image.fromarray(picture).save(tmp_path / name, quality=100)
    assert np.abs(load_image(tmp_path / name) - picture.astype(int)).mean() < 4


def swapped_profile():
    """A profile whose first primary is blue, and whose third is red."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace("sRGB".encode("utf-16-be"), "Swap".encode("utf-16-be"))
    return profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")


@pytest.mark.parametrize(("mode", "name"), [("RGB", "a.jpg"), ("RGBA", "a.png"), ("RGB", "a.tif")])
def test_a_colour_profile_is_applied(tmp_path, mode, name):
    image = Image.new(mode, (16, 16), (200, 100, 30))
    image.save(tmp_path / name, icc_profile=swapped_profile())
    np.testing.assert_allclose(load_image(tmp_path / name)[8, 8], (30, 100, 200), atol=3)
    image.save(tmp_path / name, icc_profile=b"damaged")
    np.testing.assert_allclose(load_image(tmp_path / name)[8, 8], (200, 100, 30), atol=3)


@pytest.mark.parametrize("count", [2, 3])
def test_pages_are_channels(tmp_path, count):
    first, *rest = [Image.fromarray(texture()[..., page]) for page in range(count)]
    preview = first.resize((8, 8))
    first.save(tmp_path / "a.tif", save_all=True, append_images=[*rest, preview])
    expected = texture()
    expected[..., count:] = 0
    np.testing.assert_array_equal(load_image(tmp_path / "a.tif"), expected)


@pytest.mark.parametrize("layout", [{}, {"planarconfig": "separate"}])
def test_a_deeper_stack_is_refused_by_name(tmp_path, layout):
    stack = np.zeros((5, 8, 8), np.uint16)
    tifffile.imwrite(tmp_path / "stack.tif", stack, photometric="minisblack", **layout)
    with pytest.raises(ImageError, match="stack.tif: a stack of 5 channels"):
        load_image(tmp_path / "stack.tif")


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_min_is_white_is_not_inverted(tmp_path, dtype):
    stored = np.array([[0, np.iinfo(dtype).max]], dtype)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    assert load_image(tmp_path / "a.tif")[0, :, 0].tolist() == [255, 0]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_tiffs_are_turned_like_others(tmp_path, orientation):
    tag = [(274, "H", 1, orientation)]
    tifffile.imwrite(
        tmp_path / "float.tif", texture() / np.float32(255), photometric="rgb", extratags=tag
    )
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(texture()).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(
        load_image(tmp_path / "float.tif"), load_image(tmp_path / "a.png")
    )


def test_exif_times_keep_their_offset(tmp_path):
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.DateTimeOriginal] = "2023:01:14 11:00:00"
    tags[ExifTags.Base.OffsetTimeOriginal] = "-08:00"
    Image.fromarray(texture()).save(tmp_path / "a.jpg", exif=exif)
    assert time_in_exif(tmp_path / "a.jpg").isoformat() == "2023-01-14T11:00:00-08:00"
    assert time_in_exif(tmp_path / "absent.jpg") is None


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1)])
def test_a_large_jpeg_is_decoded_smaller(tmp_path, orientation, turns):
    picture = cv2.resize(texture(8, 8), (403, 301))
    picture[:20] = 255  # A burnt-in clock.
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.rot90(picture, turns)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    frame = Frame(tmp_path / "a.jpg", crop=(0, 22, None, -3))
    reduced = load_image(frame, min_height=60)
    assert reduced.shape == (69, 101, 3)
    assert np.abs(reduced - load_resized(frame, 101, 69).astype(int)).mean(axis=(1, 2)).max() < 4
    assert load_image(frame, min_width=150).shape[1] == 202
    for whole in (
        load_image(frame, min_height=140),
        load_image(frame.with_(shift=(1, 0)), min_height=9),
    ):
        assert whole.shape == (276, 403, 3)
