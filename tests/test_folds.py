import numpy as np
import pytest

from subtlevision.folds import held_out_folds, training_blocks
from subtlevision.images import Frame

from .helpers import texture, write_images


def held_out(*args, **options):
    return [rows for _, rows in held_out_folds(*args, **options)]


def test_each_row_is_held_out_once_with_its_block():
    rng = np.random.default_rng(0)
    blocks = rng.integers(0, 40, 300)
    folds = held_out_folds(blocks, 5, rng.choice(["a", "b", "c"], 300))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(300))
    for train, test in folds:
        assert len(train) + len(test) == 300
        assert not set(blocks[train]) & set(blocks[test])
        assert 45 <= len(test) <= 75


def test_classes_are_spread_evenly():
    labels = np.repeat([0, 1, 2], [20_000, 50, 5])
    for rows in held_out(np.arange(len(labels)), 5, labels):
        assert np.bincount(labels[rows]).tolist() == [4000, 10, 1]


@pytest.mark.parametrize("seed", range(10))
def test_a_class_in_two_blocks_is_always_trained_on(seed):
    blocks = np.repeat(np.arange(20), 6)
    labels = np.zeros(120, int)
    labels[[0, 6]] = 1
    assert all(labels[train].any() for train, _ in held_out_folds(blocks, 5, labels, seed=seed))


def test_classes_smaller_than_the_count_still_fill_every_fold():
    labels = np.arange(40) // 2
    for rows in held_out(np.arange(40), 5, labels):
        assert len(set(labels[rows])) == len(rows) == 8


def test_every_fold_spans_a_real_label():
    labels = np.random.default_rng(0).permutation(100) / 10
    for rows in held_out(np.arange(100), 5, labels):
        assert np.bincount(labels[rows].astype(int)).tolist() == [2] * 10


def test_a_rare_attribute_reaches_every_fold():
    labels = np.ones((50, 3), int)
    labels[5:, 2] = 0
    assert [labels[rows, 2].sum() for rows in held_out(np.arange(50), 5, labels)] == [1] * 5


def test_few_blocks_give_a_fold_each():
    blocks = np.array(["x"] * 50 + ["y", "z"])
    assert sorted(map(len, held_out(blocks, 5, np.arange(52) % 2))) == [1, 1, 50]
    assert held_out(np.zeros(9), 5) == []


def test_the_seed_chooses_the_split():
    blocks = np.repeat(np.arange(20), np.arange(1, 21))
    first, again, other = (
        {tuple(rows) for rows in held_out(blocks, 4, seed=seed)} for seed in (0, 0, 1)
    )
    assert first == again != other


def test_training_blocks_search_only_without_groups():
    one, two, three = np.random.default_rng(0).integers(0, 256, (3, 32, 32), np.uint8)
    frames = [Frame(one), Frame(one), Frame(two, pair_id=1), Frame(three, pair_id=1)]
    assert training_blocks(frames).tolist() == [0, 0, 1, 1]
    grouped = [frame.with_(group=row) for row, frame in enumerate(frames)]
    assert training_blocks(grouped).tolist() == [0, 1, 2, 2]


def test_subfolders_that_are_the_classes_are_divided(tmp_path):
    classes = np.arange(12) // 3
    names = [f"{label // 2}/{label}/{row}.png" for row, label in enumerate(classes)]
    paths = write_images(tmp_path, [texture(seed=row) for row in range(12)], names)
    frames = list(map(Frame, paths))
    assert training_blocks(frames).tolist() == classes.tolist()
    assert training_blocks(frames, classes=classes).tolist() == list(range(12))
