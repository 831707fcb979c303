import numpy as np
import pytest
from PIL import Image

from subtlevision import Frame
from subtlevision.datasets import Dataset, load_csv, load_folders, load_temperature

from .helpers import texture


def test_a_mask_selects_frames_that_open_as_paths(class_folders):
    data = load_folders(class_folders)
    chosen = data.images[data.target == "rows"]
    assert len(chosen) == 10
    with Image.open(chosen[0]) as image:
        assert image.size == (56, 48)
    with pytest.raises(TypeError, match="not a file"):
        open(Frame(texture()))  # noqa: SIM115


def test_take_keeps_the_columns_together():
    data = Dataset(
        list("abc"), list("xyx"), groups=[1, 2, 3], is_train=[1, 1, 0], sources=["l.csv"]
    )
    part = data.take([2, 0])
    assert part.names.tolist() == ["c", "a"] and part.groups.tolist() == ["3", "1"]
    assert part.is_train.tolist() == [False, True] and part.files == ["l.csv", "c", "a"]
    with pytest.raises(ValueError, match="3 images but 2 values of groups"):
        data.replace(groups=[1, 2])


def test_the_repr_is_short_and_the_summary_has_the_notes():
    numbers = np.arange(5000)
    data = Dataset([f"{n}.png" for n in numbers], (numbers % 2).astype(str), notes=["A note."])
    assert len(repr(data)) < 200
    assert "0 2,500" in data.summary() and data.summary().endswith("A note.")


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (np.random.default_rng(0).integers(-5, 30, 200), "regress"),
        (np.arange(200) % 4, "classify"),
        (np.arange(600) % 50, "classify"),
        (np.arange(200) % 4 / 8, "regress"),
    ],
)
def test_one_rule_tells_the_task(tmp_path, labels, task):
    lines = [f"{row}.png,{label}" for row, label in enumerate(labels)]
    (tmp_path / "labels.csv").write_text("\n".join(["image,label", *lines]))
    from_table = load_csv(tmp_path / "labels.csv")
    assert from_table.task == Dataset(from_table.images, labels).task == task
    assert from_table.target.tolist() == labels.tolist()


def test_a_regressions_pairs_are_pairs_and_no_cameras(tmp_path):
    lines = [f"{row}.png,{row / 3},p{row // 2},c{row // 2},2020-01-01" for row in range(6)]
    (tmp_path / "labels.csv").write_text("\n".join(["image,label,pair,camera,time", *lines]))
    data = load_csv(tmp_path / "labels.csv")
    assert data.task == "regress" and not data.per_camera
    assert [frame.pair_id for frame in data.images] == ["p0", "p0", "p1", "p1", "p2", "p2"]


def test_a_model_for_each_camera_is_explicit(cameras):
    data = load_temperature(*cameras)
    assert data.per_camera and data.take([0]).per_camera and data.is_train is None
    assert data.has("camera") and all(frame.pair_id is None for frame in data.images)
