from pathlib import Path

import numpy as np
import pytest

from subtlevision.datasets import load_data, load_folders, read_images

from .helpers import texture, write_images


def tree(root, *names):
    return write_images(root, [texture(16, 16, seed) for seed in range(len(names))], names)


def sides(data):
    return list(zip(data.target.tolist(), data.is_train.tolist()))


def test_folders_with_clutter(tmp_path):
    tree(tmp_path, "Train/cat/1.JPG", "Train/dog/deep/2.png", "test/Cat/3.png")
    tree(tmp_path, "Train/cat/._1.png", "Train/.hidden/4.png")
    for name in (".DS_Store", "Train/cat/Thumbs.db", "Train/cat/notes.txt"):
        (tmp_path / name).write_text("x")
    assert sides(load_folders(tmp_path)) == [("cat", True), ("dog", True), ("cat", False)]
    with pytest.raises(ValueError, match="Put each class in a folder"):
        load_data(tmp_path / "test" / "Cat")


@pytest.mark.parametrize("root", [".", "./", "../data", "../data/"])
def test_relative_roots(tmp_path, monkeypatch, root):
    tree(tmp_path / "data", "a/p_1.png", "b/q_1.png")
    monkeypatch.chdir(tmp_path / "data")
    data = load_data(root, group_pattern="^./(.)")
    assert data.target.tolist() == ["a", "b"] and data.groups.tolist() == ["p", "q"]


def test_folders_side_by_side_are_distinct(tmp_path):
    tree(tmp_path, "AA/1.png", "Aa/2.png", "aa/3.png", "01/4.png", "1/5.png")
    names = sorted(path.name for path in tmp_path.iterdir())
    assert sorted(set(load_folders(tmp_path).target)) == names


def test_a_class_may_be_called_train(tmp_path):
    tree(tmp_path, "train/images/1.png", "freight_train/day/2.png", "car/images/3.png")
    assert load_folders(tmp_path).target.tolist() == ["car", "freight_train", "train"]


def test_decorated_sides_in_a_wrapper(tmp_path):
    names = ["seg_train/seg_train/sea/1.png", "seg_train/seg_train/ice/2.png"]
    tree(tmp_path / "archive", *names, "seg_test/seg_test/sea/3.png", "seg_pred/seg_pred/4.png")
    data = load_folders(tmp_path)
    assert sides(data) == [("sea", False), ("ice", True), ("sea", True)]
    assert "Left out 1 images" in data.notes[0] and "seg_pred" in data.notes[0]


def test_tiny_imagenets_layout(tmp_path):
    tree(tmp_path, "train/n1/images/1.png", "train/n2/images/2.png")
    tree(tmp_path, "val/images/3.png", "test/images/4.png")
    data = load_folders(tmp_path)
    assert data.target.tolist() == ["n1", "n2"] and data.is_train is None
    (tmp_path / "val" / "val_annotations.txt").write_text("3.png\tn2\t0\t0\t9\t9\n")
    data = load_folders(tmp_path)
    assert sides(data) == [("n1", True), ("n2", True), ("n2", False)]
    assert len(data.files) == 5


def test_nested_classes(tmp_path):
    tree(tmp_path / "sun", "a/airfield/1.png", "a/alley/2.png", "b/beach/3.png")
    assert load_folders(tmp_path / "sun").target.tolist() == ["airfield", "alley", "beach"]
    tree(tmp_path / "zoo", "cats/lion/1.png", "cats/lynx/2.png", "dogs/wolf/3.png")
    data = load_folders(tmp_path / "zoo")
    assert data.target.tolist() == ["cats", "cats", "dogs"] and "--class-depth 2" in data.notes[0]
    assert load_data(tmp_path / "zoo", class_depth=2).target.tolist() == ["lion", "lynx", "wolf"]


@pytest.mark.parametrize("mask", ["Imgs/x.png", "Imgs/x_mask.png", "masks/x.png"])
def test_masks_are_left_out(tmp_path, mask):
    images = tree(tmp_path, "MT_Crack/Imgs/x.jpg", "MT_Free/Imgs/x.jpg")
    masks = [255 * np.eye(16, dtype=np.uint8), np.zeros((16, 16), np.uint8)]
    write_images(tmp_path, masks, [f"MT_Crack/{mask}", f"MT_Free/{mask}"])
    data = load_data(tmp_path)
    assert [frame.path for frame in data.images] == images
    assert len(data.notes) == 1 and "Left out 2 masks" in data.notes[0] and len(data.files) == 4
    assert [frame.path for frame in read_images([tmp_path]).frames] == images


def test_photographs_are_not_taken_for_masks(tmp_path):
    tree(tmp_path, "mask/1.jpg", "mask/1.png", "no_mask/1.jpg", "no_mask/2_mask.jpg")
    assert len(load_folders(tmp_path)) == 4


def test_groups_from_the_paths(tmp_path):
    tree(tmp_path / "run9", "a/run1_x.png", "a/run2_x.png", "b/run1_y.png")
    data = load_data(tmp_path / "run9", group_pattern=r"run\d")
    assert (
        data.groups.tolist() == [frame.group for frame in data.images] == ["run1", "run2", "run1"]
    )
    with pytest.raises(ValueError, match="does not match 1 of the 3 paths: b/run1_y.png"):
        load_data(tmp_path / "run9", group_pattern=r"(\d)_x")
    with pytest.raises(ValueError, match="no regular expression"):
        load_data(tmp_path / "run9", group_pattern="(")


def test_an_option_that_does_not_apply_is_refused(class_folders):
    with pytest.raises(ValueError, match="--label-column does not apply to class folders"):
        load_data(class_folders, label_column="kind")


def test_loose_files_folders_and_lists(tmp_path):
    paths = tree(tmp_path, "a/20200101.png", "b/2.png", "3.png")
    (tmp_path / "list.txt").write_text("b\\2.png\n\n")
    found = read_images([paths[2], tmp_path / "a", tmp_path / "list.txt"])
    assert [Path(frame).name for frame in found.frames] == ["3.png", "20200101.png", "2.png"]
    assert found.frames[1].time.year == 2020 and str(tmp_path / "list.txt") in found.files


def test_a_tables_store_of_images_is_no_class(tmp_path):
    tree(tmp_path, "train_images/1.png", "test_images/2.png")
    (tmp_path / "train.csv").write_text("image,label\n1,a\n")
    with pytest.raises(ValueError, match="test_images is no class.*train.csv"):
        load_data(tmp_path)
