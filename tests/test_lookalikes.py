import io
import uuid
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance

from subtlevision.images import Frame
from subtlevision.lookalikes import find_look_alikes, is_repeat, search, signatures
from subtlevision.lookalikes.copies import is_copy
from subtlevision.lookalikes.hints import read_hints

from .helpers import write_images

NOON = datetime(2024, 1, 1, 12)


def photograph(seed, side=96):
    """Colour clouds with detail at several scales."""
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(
            rng.normal(0, 22, (cells, cells, 3)), (side, side), interpolation=cv2.INTER_CUBIC
        )
        for cells in (4, 10, 24)
    ]
    return as_bytes(120 + sum(layers))


def as_bytes(pixels):
    return pixels.clip(0, 255).round().astype(np.uint8)


def shot(view, seed, noise=3.0, *, is_faulty=False):
    pixels = view + np.random.default_rng(seed).normal(0, noise, view.shape)
    if is_faulty:
        pixels[40:45, 40:45] = 0
    return as_bytes(pixels)


def compressed(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80)
    return np.asarray(Image.open(file))


def pairs_up(partition):
    return partition.tolist() == [row // 2 for row in range(len(partition))]


CHANGES = {
    "mirror": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "quarter turn": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "turn": lambda image: image.rotate(25, Image.Resampling.BILINEAR),
    "crop": lambda image: image.crop((20, 8, 92, 80)),
    "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.4),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.5),
    "all": lambda image: CHANGES["darker"](CHANGES["crop"](CHANGES["mirror"](image.rotate(9)))),
}


def with_changes(images, changes):
    changed = [compressed(change(Image.fromarray(image))) for image, change in zip(images, changes)]
    return [image for pair in zip(images, changed) for image in pair]


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_photograph_stays_with_its_original(name):
    found = find_look_alikes(with_changes(list(map(photograph, range(8))), [CHANGES[name]] * 8))
    assert pairs_up(found.sets)
    assert found.copies.tolist() == list(range(16))
    assert found.reasons == {"appearance": 16}


def test_small_crops_of_smooth_images_are_found():
    rng = np.random.default_rng(0)
    coarse = rng.integers(30, 225, (12, 6, 6), np.uint8)
    images = [cv2.resize(each, (64, 64), interpolation=cv2.INTER_CUBIC) for each in coarse]
    crops = [crop for image in images for crop in (image[:58, 1:59], image[4:62, 5:63])]
    assert pairs_up(find_look_alikes(crops).sets)


def test_a_large_family_is_not_left_in_pieces():
    first = Image.fromarray(photograph(0))
    halves = np.asarray(first), np.asarray(CHANGES["crop"](first))
    family = [shot(half, seed, 1) for half in halves for seed in range(7)]
    sets = find_look_alikes(family + [photograph(seed, 48) for seed in range(1, 50)]).sets
    assert np.bincount(sets).tolist() == [14] + [1] * 49


def test_a_shared_caption_links_nothing():
    images = [photograph(seed) for seed in range(30)]
    for image in images[:6]:
        image[80:] = 0
        cv2.putText(image, "stock 24", (2, 92), 0, 0.5, (255, 255, 255))
    assert find_look_alikes(images).reasons == {}


@pytest.mark.parametrize("count", [6, 40])
def test_good_and_faulty_shots_of_one_view_stay_apart(count):
    view = photograph(0)
    found = find_look_alikes([shot(view, seed, is_faulty=seed % 2) for seed in range(count)])
    assert found.sets.tolist() == found.copies.tolist() == list(range(count))


def test_each_object_on_one_rig_is_a_set():
    objects = [0.75 * photograph(0) + 0.25 * photograph(seed) for seed in range(1, 13)]
    images = [shot(each * gain, int(gain * 10), 1) for each in objects for gain in (0.7, 1, 1.2)]
    assert find_look_alikes(images).sets.tolist() == [row // 3 for row in range(36)]


def test_odd_clusters_do_not_loosen_the_rest():
    photographs = with_changes(list(map(photograph, range(7))), CHANGES.values())
    camera = [shot(photograph(99), seed) for seed in range(20)]
    blanks = [np.zeros((96, 96, 3), np.uint8)] * 20
    sets = find_look_alikes(photographs + camera + blanks).sets
    assert np.bincount(sets).tolist() == [2] * 7 + [1] * 20 + [20]


def test_a_set_that_is_a_whole_class_can_be_opened():
    images = [shot(photograph(view, 64), seed) for view in range(6) for seed in range(10)]
    images[1] = images[0][:, ::-1]
    found = find_look_alikes(images)
    views = np.arange(60) // 10
    assert found.sets.tolist() == found.sets_for(views % 2).tolist() == views.tolist()
    opened = found.sets_for(np.minimum(views, 1))
    assert np.bincount(opened).tolist() == [2] + [1] * 8 + [10] * 5


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (16, 16, 3)])
def test_any_size_and_blank_images_are_accepted(shape):
    noise = np.random.default_rng(0).integers(9, 255, shape, np.uint8)
    images = [noise, noise.copy(), np.zeros(shape, np.uint8), np.ones(shape, np.uint8)]
    assert find_look_alikes(images).sets.tolist() == [0, 0, 1, 2]
    assert find_look_alikes(images[:1]).sets.tolist() == [0]


@pytest.mark.parametrize(
    "deepen",
    [
        lambda image: image.astype(np.uint16) * 4,
        lambda image: image.astype(np.uint16) + 7000,
        lambda image: image.astype(np.float32) / 10 - 40,
    ],
)
def test_deep_images_do_as_their_8_bit_twins(deepen):
    images = with_changes(list(map(photograph, range(7))), CHANGES.values())
    found = find_look_alikes([deepen(image[..., 1]) for image in images])
    assert pairs_up(found.sets)
    assert found.copies.max() == 13


def test_resized_and_recompressed_files_are_copies(tmp_path):
    paths = []
    for seed, (side, suffix) in enumerate([(96, "jpg"), (64, "png"), (1100, "jpg"), (96, "webp")]):
        paths += [tmp_path / f"{seed}.png", tmp_path / f"other {seed}.{suffix}"]
        Image.fromarray(photograph(seed)).save(paths[-2])
        Image.open(paths[-2]).resize((side, side)).save(paths[-1])
    paths += [tmp_path / "once.jpg", tmp_path / "twice.jpg"]
    Image.fromarray(photograph(9)).save(paths[-2])
    Image.open(paths[-2]).save(paths[-1])
    assert pairs_up(find_look_alikes(paths).copies)


@pytest.mark.parametrize(
    ("names", "noise", "is_faulty"),
    [
        (["a.png", "b.png"], 0.5, False),
        (["a.jpg", "b.jpg"], 2, False),
        (["a.jpg", "b.jpg"], 0, True),
        (["a.png", "b.jpg"], 0, True),
    ],
)
def test_another_shot_is_no_copy(tmp_path, names, noise, is_faulty):
    shots = [shot(photograph(0), 0, noise), shot(photograph(0), 1, noise, is_faulty=is_faulty)]
    assert not is_copy(*map(Frame, write_images(tmp_path, shots, names)))


def test_a_repeat_may_have_a_new_stamp():
    stamped = photograph(0)
    stamped[:6] = 255
    assert is_repeat(photograph(0), stamped)
    assert not is_repeat(photograph(0), shot(photograph(0), 0))


def test_a_second_search_and_a_subset_decode_nothing(tmp_path, monkeypatch):
    images = with_changes(list(map(photograph, range(4))), CHANGES.values())
    paths = write_images(tmp_path, images)
    find_look_alikes(paths, tmp_path / "store")
    monkeypatch.setattr(signatures, "read_pixels", None)
    assert pairs_up(find_look_alikes(paths[2:], tmp_path / "store").sets)
    monkeypatch.setattr(search, "distance", None)
    assert pairs_up(find_look_alikes(paths, tmp_path / "store").sets)


def test_comparisons_grow_linearly_in_one_view(monkeypatch):
    compared = []
    monkeypatch.setattr(search, "distance", lambda *pair: compared.append(pair) or 0.1)
    find_look_alikes([shot(photograph(0, 24), seed) for seed in range(300)])
    assert 300 < len(compared) < 300 * 12


def hinted(kind, names):
    return read_hints([Frame(name) for name in names])[kind].parts.tolist()


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("file names", f"train/a/s#_jpg.rf.{'0a' * 16}.jpg", f"valid/a/s#_jpg.rf.{'1b' * 16}.jpg"),
        ("file names", "a/s#.png", f"a/output/a_original_s#.png_{uuid.UUID(int=7)}.png"),
        ("file names", "a/aug_#_4821.png", "a/aug_#_977.png"),
        ("file names", "a/img#.png", "a/img#_flip_rot90.png"),
        ("file names", "a/img#_aug1.png", "a/aug_2_img#.png"),
        ("clips", "a/take#_frame0001.jpg", "a/take#_frame0250.jpg"),
        ("clips", "#/frame_1.jpg", "#/frame_2.jpg"),
        ("clips", "a/video#_0001.jpg", "a/video#_0031.jpg"),
        ("clips", f"#_mp4-1_jpg.rf.{'0a' * 16}.jpg", f"#_mp4-2_jpg.rf.{'1b' * 16}.jpg"),
        ("subfolders", "d/class#/patient/left.jpg", "d/class#/patient/right.jpg"),
        ("bursts", "IMG_2024010#_120000.jpg", "IMG_2024010#_120002.jpg"),
    ],
)
def test_names_that_tie(kind, first, second):
    names = [name.replace("#", number) for number in "123" for name in (first, second)]
    assert hinted(kind, names) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    "names",
    [
        ["train/a/1.jpg", "train/a/2.jpg", "test/a/1.jpg", "test/b/1.jpg"],
        ["seg_train/a/x.jpg", "seg_train/a/y.jpg", "seg_test/a/x.jpg", "seg_test/b/x.jpg"],
        ["MT_A/Imgs/x.jpg", "MT_A/Imgs/y.jpg", "MT_B/Imgs/x.jpg", "MT_B/Imgs/y.jpg"],
        ["class_1_100.jpg", "class_1_101.jpg", "class_2_102.jpg", "class_2_103.jpg"],
        ["a/aug_0_4821.png", "a/aug_0_977.png", "b/aug_0_12.png", "b/aug_0_7000.png"],
        ["leaf_rot_1.jpg", "leaf_rot_2.jpg", "crop_1.jpg", "crop_2.jpg"],
        ["cat (1).jpg", "cat (2).jpg", "mainframe1.jpg", "mainframe2.jpg"],
        [f"cam_20240101_{hour}0000.jpg" for hour in range(10, 14)],
    ],
)
def test_ordinary_names_tie_nothing(names):
    for kind in ("file names", "clips", "subfolders", "bursts"):
        assert hinted(kind, names) == [0, 1, 2, 3]


def test_exif_times_tie_unlike_shots(tmp_path):
    paths = [tmp_path / f"{row}.jpg" for row in range(8)]
    for row, path in enumerate(paths):
        exif = Image.Exif()
        exif[0x0132] = f"{NOON + timedelta(hours=row // 2, seconds=20 * row):%Y:%m:%d %H:%M:%S}"
        Image.fromarray(photograph(row, 32)).save(path, exif=exif)
    found = find_look_alikes(paths)
    assert pairs_up(found.sets)
    assert found.reasons == {"bursts": 8}


@pytest.mark.parametrize(("name", "length"), [("{row}", 3), ("take{take}_frame{row}", 5)])
def test_a_burst_that_is_too_long_is_cut_into_runs_or_clips(tmp_path, name, length):
    start = NOON.replace(tzinfo=UTC)
    names = [name.format(row=row, take=row // 5) + ".png" for row in range(60)]
    paths = write_images(tmp_path, [photograph(row, 24) for row in range(60)], names)
    frames = [Frame(path, time=start + timedelta(seconds=row)) for row, path in enumerate(paths)]
    assert find_look_alikes(frames).sets.tolist() == [row // length for row in range(60)]


def test_one_long_clip_with_no_names_is_cut_into_runs():
    rng = np.random.default_rng(0)
    drift = np.zeros((48, 48, 3))
    frames = []
    for _ in range(60):
        drift = 0.9 * drift + cv2.resize(rng.normal(0, 3, (24, 24, 3)), (48, 48))
        frames.append(as_bytes(photograph(0, 48) + drift))
    found = find_look_alikes(frames)
    assert found.sets.tolist() == [row // 3 for row in range(60)]
    assert found.reasons == {"consecutive frames": 60}


def test_a_subfolder_that_is_too_large_ties_nothing(tmp_path):
    folders = ["a/most"] * 12 + ["b/one"] * 2 + ["b/two"] * 2
    names = [f"{folder}/{row}.png" for row, folder in enumerate(folders)]
    found = find_look_alikes(write_images(tmp_path, [photograph(n, 32) for n in range(16)], names))
    assert np.bincount(found.sets).tolist() == [1] * 12 + [2, 2]
    assert found.reasons == {"subfolders": 4}
