import numpy as np
import pytest

from subtlevision.datasets import load_celeba, load_cub

from .helpers import texture, write_images


@pytest.fixture
def cub(tmp_path):
    root = tmp_path / "CUB"
    write_images(root / "images", [texture(40, 80), texture()[..., 0]], ["a/1.jpg", "a/2.jpg"])
    files = {
        "images.txt": "1 a/1.jpg\n2 a/2.jpg\n",
        "train_test_split.txt": "1 1\n2 0\n",
        "../attributes.txt": "1 has_bill_shape::cone\n2 has_wing_color::red\n",
        "attributes/image_attribute_labels.txt": "1 1 1 4 2\n1 2 0 1 3\n2 1 0 3 0 1\n2 2 1 2 9\n",
        "parts/parts.txt": "1 beak\n2 left wing\n",
        "parts/part_locs.txt": "1 1 20 20 1\n1 2 0 0 0\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    return root


def test_cub_in_its_official_layout(cub):
    data = load_cub(cub, (1, 2))
    assert data.attributes == [("bill", "cone"), ("wing", "red")] and data.is_train.tolist() == [
        True,
        False,
    ]
    np.testing.assert_array_equal(data.labels, [[1, np.nan], [0, 1]])
    assert data.marks == [{"bill": [(0.25, 0.5)]}, {}] and data.images[0].landmarks is None


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("1 1 1 4 0\n", "has 1 rows"),
        ("7 1 1 4 0\n", "unknown image, number 7"),
        ("1 1 1 4 0\n" * 4, "4 different rows"),
    ],
)
def test_bad_cub_labels(cub, labels, message):
    (cub / "attributes/image_attribute_labels.txt").write_text(labels)
    with pytest.raises(ValueError, match=message):
        load_cub(cub, (1, 2))


@pytest.mark.parametrize(
    ("ending", "labels", "partitions"),
    [
        (
            "txt",
            "3\nBig_Nose Young \n1.jpg -1  1\n2.jpg  1  1\n3.jpg  1 -1\n",
            "1.jpg 0\n2.jpg 1\n3.jpg 2\n",
        ),
        (
            "csv",
            "image_id,Big_Nose,Young\n1.jpg,-1,1\n2.jpg,1,1\n3.jpg,1,-1\n",
            "image_id,partition\n1.jpg,0\n2.jpg,1\n3.jpg,2\n",
        ),
    ],
)
def test_celeba_in_both_forms(tmp_path, ending, labels, partitions):
    write_images(tmp_path / "img_align_celeba", [texture()] * 3, ["1.jpg", "2.jpg", "3.jpg"])
    (tmp_path / f"list_attr_celeba.{ending}").write_text(labels)
    (tmp_path / f"list_eval_partition.{ending}").write_text(partitions)
    data = load_celeba(tmp_path)
    assert data.attributes == [("nose", "big_nose"), ("face", "young")]
    assert data.labels.tolist() == [[0, 1], [1, 0]] and data.is_train.tolist() == [True, False]
    (tmp_path / "img_align_celeba" / "2.jpg").unlink()
    with pytest.raises(FileNotFoundError, match="2.jpg"):
        load_celeba(tmp_path)


def test_a_wrong_celeba_count(tmp_path):
    (tmp_path / "list_attr_celeba.txt").write_text("2\nYoung\n1.jpg 1\n")
    with pytest.raises(ValueError, match="has 1 rows, but its count is '2'"):
        load_celeba(tmp_path)
